"""Leading products of two large matrices to the strategies of `plan.across`, which loads only if they run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from partita.blocks import sparse
from partita.blocks.matrices import Block, Dense, Shape
from partita.dataset.runtime import Runtime
from partita.graph.nodes import Node
from partita.graph.operation import Kind, Operation
from partita.graph.products import CROSS, MATMUL
from partita.graph.structure import TRANSPOSE

_PARTIALS_HELD = 8  # about one for each level of the merge tree


class TimesTranspose(Operation):
    """A %*% t(B), which reads B as it lies."""

    @staticmethod
    def eager(left: Dense, right: Dense) -> Dense:
        return left @ right.T

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        return shapes[0][0], shapes[1][0]

    def defers_sparse(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> bool:
        return not all(sparse)

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        return sparse.product(blocks[0], blocks[1].T)


TIMES_TRANSPOSE = TimesTranspose("tcrossprod")


def is_forced(node: Node, runtime: Runtime) -> bool:
    """Whether it multiplies two large matrices, and the user has named the strategy for that."""
    return (
        runtime.product is not None
        and node.op in (MATMUL, CROSS, TIMES_TRANSPOSE)
        and all(operand.size > runtime.lazy_cells for operand in node.inputs)
    )


def _factor_must_stay(node: Node, runtime: Runtime) -> bool:
    """A pass needs the right factor whole. That one may not fit, or be the bulk of the data on the engine."""
    if node.op is not MATMUL or node.kind is not Kind.ROW_LOCAL:
        return False
    left, right = node.inputs
    is_bulk = MATMUL.kind([left.shape, right.shape]) is Kind.GATHER and right.bytes > left.bytes + node.bytes
    return right.bytes > runtime.memory or (is_bulk and not runtime.stays_on_driver(right.bytes))


def partials_overflow(node: Node, runtime: Runtime) -> bool:
    """A pass for t(A) %*% B holds several partials, each as large as the result."""
    if node.op is not CROSS:
        return False
    if CROSS.kind([operand.shape for operand in node.inputs]) is Kind.GATHER:
        return not runtime.stays_on_driver(node.bytes)
    return _PARTIALS_HELD * node.bytes > runtime.memory


def keep_large_out_of_passes(settled: Sequence[Node], runtime: Runtime) -> None:
    for node in settled:
        if is_forced(node, runtime) or _factor_must_stay(node, runtime) or partials_overflow(node, runtime):
            node.kind, node.aligned = Kind.GATHER, (False,) * len(node.inputs)


def fold_transposes(needed: Sequence[Node]) -> bool:
    """Spare products that run in no pass the shuffle of a transpose, and say whether there was one.

    It is no rewrite rule because other rules must see the product as written until it is about to run.
    """
    folded = False
    for node in needed:
        if node.op is MATMUL and node.kind is Kind.GATHER:
            left, right = node.inputs
            if right.op is TRANSPOSE and right.value is None and right.inputs[0].is_partitioned:
                node.op, node.inputs, folded = TIMES_TRANSPOSE, (left, right.inputs[0]), True
    return folded
