"""Products of two large matrices, by the strategy that is predicted to move least."""

from __future__ import annotations

from typing import NamedTuple

from partita.blocks.spelling import bytes_text
from partita.dataset.matrix import PartitionedMatrix, assemble
from partita.dataset.runtime import Runtime
from partita.graph.nodes import Node
from partita.graph.operation import Kind
from partita.graph.products import CROSS, MATMUL
from partita.graph.structure import TRANSPOSE
from partita.plan.across.registry import across
from partita.plan.across.strategies import STRATEGIES, Plan, Problem
from partita.plan.across.tiles import Stage, predicted_traffic, run_stages
from partita.plan.large_products import TIMES_TRANSPOSE, is_forced, partials_overflow
from partita.plan.placement import Placement


class Prediction(NamedTuple):
    bytes: int
    plan: Plan


def predict(runtime: Runtime, left: Stage, right: Stage) -> dict[str, Prediction]:
    """The best plan of each strategy, with the bytes that it would move between workers."""
    problem = Problem(runtime, left, right)
    return {
        name: min(
            (Prediction(predicted_traffic(plan, problem.slots), plan) for plan in strategy(problem)),
            key=lambda prediction: prediction.bytes,
        )
        for name, strategy in STRATEGIES.items()
    }


@across(MATMUL, CROSS, TIMES_TRANSPOSE)
def multiply(placement: Placement, node: Node) -> PartitionedMatrix | None:
    runtime, left, right = placement.runtime, node.inputs[0], node.inputs[-1]
    by_row = node.op.kind([operand.shape for operand in node.inputs]) is not Kind.GATHER
    is_small = not partials_overflow(node, runtime) if node.op is CROSS else not right.is_partitioned
    if by_row and is_small and not is_forced(node, runtime):
        return None  # the factor or the partials are small, and the driver's to send or to add
    factors = (
        _factor(placement, left, node.op is CROSS),
        _factor(placement, right, node.op is TIMES_TRANSPOSE),
    )
    predictions = predict(runtime, *factors)
    ranked = sorted(predictions, key=lambda name: predictions[name].bytes)
    chosen = runtime.product or ranked[0]
    if placement.report is not None:
        why = "it was asked for" if runtime.product else "it moves least between workers"
        sizes = ", ".join(f"{name} {bytes_text(predictions[name].bytes)}" for name in ranked)
        placement.report.moved(node, f"the result of a product by {chosen}", f"{why}; predicted: {sizes}")
    plan = predictions[chosen].plan
    return assemble(*run_stages(plan), plan[-1].density is not None)


def _factor(placement: Placement, node: Node, flipped: bool) -> Stage:
    """A transposed view on the driver is read from its original, which the engine may hold already."""
    if node.op is TRANSPOSE and not node.is_partitioned and node.inputs[0].partitions is not None:
        node, flipped = node.inputs[0], not flipped
    return Stage.of(placement.partitioned(node), flipped)
