"""Each operation's form for partitioned matrices. One that has none gathers its inputs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from partita.blocks.matrices import Block, from_sparse, is_sparse
from partita.dataset.matrix import map_blocks
from partita.dataset.orders import Made, Site
from partita.dataset.parts import run_pass
from partita.graph.nodes import Node
from partita.graph.operation import Kind, Operation, Parameters
from partita.graph.products import CROSS
from partita.plan.placement import Placement

Form = TypeVar("Form", bound=Callable[[Placement, Node], Any])

_FORMS: dict[Operation, Callable[[Placement, Node], Any]] = {}


def across(*ops: Operation) -> Callable[[Form], Form]:
    """Declare how these operations run on the engine. The form gives the node's value, or None to decline."""

    def declare(form: Form) -> Form:
        _FORMS.update(dict.fromkeys(ops, form))
        return form

    return declare


def on_engine(placement: Placement, node: Node) -> Any:
    """The value of a node whose inputs are stored, or None if they must be gathered."""
    value = _FORMS[node.op](placement, node) if node.op in _FORMS else None
    return by_partition(placement, node) if value is None else value


def by_partition(placement: Placement, node: Node) -> Any:
    """The eager form on each partition, which suits any operation that works along rows."""
    op, shapes = node.op, [operand.shape for operand in node.inputs]
    kind, aligned = op.kind(shapes), op.aligned(shapes, node.shape)
    sources = [operand for operand, by_row in zip(node.inputs, aligned, strict=True) if by_row]
    if kind is Kind.GATHER or not sources:
        return None
    row_cells = sum(operand.row_cells() for operand in sources)
    stays_sparse = any(operand.is_sparse for operand in node.inputs)
    row_cells += node.shape[1] * (kind is Kind.ROW_LOCAL and not stays_sparse)
    bounds = placement.bounds_for(sources, sources[0].shape[0], 8 * row_cells)
    matrices = [placement.partitioned(source, bounds) for source in sources]
    whole = [None if by_row else placement.whole(x) for x, by_row in zip(node.inputs, aligned, strict=True)]
    evaluate = partial(_evaluate, op, node.parameters, whole, node.shape[1])
    if kind is Kind.ROW_LOCAL:
        dense = op.defers_sparse(shapes, [operand.is_sparse for operand in node.inputs])
        return map_blocks(evaluate, matrices, stays_sparse and not dense)
    _, total = run_pass(
        partial(_partial, evaluate), [matrix.parts for matrix in matrices], merge=partial(_merge, op)
    )
    both_sparse = op is CROSS and all(operand.is_sparse for operand in node.inputs)
    return from_sparse(total) if both_sparse or is_sparse(total) else total


def _evaluate(
    op: Operation, parameters: Parameters, whole: list[Block | None], cols: int, site: Site, *blocks: Block
) -> Block:
    if not blocks[0].shape[0]:
        return np.empty((0, cols))
    by_row = iter(blocks)
    with np.errstate(all="ignore"):
        return op.evaluate([next(by_row) if block is None else block for block in whole], *parameters)


def _partial(evaluate: Callable[..., Block], site: Site, *blocks: Block) -> Made:
    return Made(partial=evaluate(site, *blocks) if blocks[0].shape[0] else None)


@np.errstate(all="ignore")
def _merge(op: Operation, first: Any, second: Any) -> Any:
    return op.merge(first, second)
