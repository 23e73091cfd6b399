"""Applying an operation to a sparse matrix: whether the result is sparse must be known at once."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from partita.algebra.values import LazyMatrix, Matrix
from partita.blocks.matrices import Shape, to_dense
from partita.graph.aggregates import MAX, MIN
from partita.graph.cellwise import ADD, DIVIDE, MULTIPLY, Cellwise
from partita.graph.nodes import Node
from partita.graph.operation import Operation, Parameters
from partita.graph.products import MATMUL
from partita.graph.sparsity import TO_DENSE
from partita.graph.structure import TRANSPOSE

if TYPE_CHECKING:
    from partita.algebra.core import Algebra

_DEEPEST_PROOF = 6


def apply(algebra: Algebra, op: Operation, inputs: tuple[Node, ...], parameters: Parameters) -> Matrix:
    """A result whose non-zeros decide how it is stored, and so how it behaves, is computed now."""
    shapes = [node.shape for node in inputs]
    if op.defers_sparse(shapes, [node.is_sparse for node in inputs]):
        return algebra.defer(op, inputs, parameters)
    if isinstance(op, Cellwise):
        shape = op.shape(shapes)
        if all(x.size == 1 or (x.op is TRANSPOSE and x.value is None and x.is_sparse) for x in inputs):
            # As in -t(X) %*% y: building a sparse transpose is dear, and a product may fold it.
            inner = tuple(x if x.size == 1 else x.inputs[0] for x in inputs)
            return algebra.apply(TRANSPOSE, apply(algebra, op, inner, parameters))
        if not _keeps_zeros(algebra, op, inputs, shape):
            dense = [algebra.node(algebra.defer(TO_DENSE, (x,), ())) if x.is_sparse else x for x in inputs]
            return algebra.defer(op, tuple(dense), parameters)
        stored = [x for x in inputs if x.is_sparse and x.shape == shape]
        algebra.planner.compute([x for x in stored if x.pattern is None])
        pattern, *others = [x.pattern or x for x in stored]
        if pattern.large and all(other.stores_cells_of(pattern) for other in others):
            return algebra.defer(op, inputs, parameters, pattern)
    node = algebra.graph.apply(op, inputs, parameters)
    node.position = node.position or algebra.locate()
    algebra.planner.compute([node])
    return LazyMatrix(node, algebra.graph.held) if node.is_partitioned else node.value


def _keeps_zeros(algebra: Algebra, op: Cellwise, inputs: tuple[Node, ...], shape: Shape) -> bool:
    """Whether the result is zero wherever the sparse inputs of its shape are."""
    stored = [node.is_sparse for node in inputs if node.shape == shape]
    if op is DIVIDE and stored == [True, False]:
        lowest, highest = _bounds(algebra, inputs[1], _DEEPEST_PROOF)
        return lowest > 0 and highest < math.inf
    if op.annihilates or not stored or not all(stored):
        return op.annihilates and any(stored)
    algebra.planner.compute([node for node in inputs if node.shape != shape])
    whole = algebra.planner.placement.whole
    return not np.any(op.eager(*(0.0 if x.shape == shape else to_dense(whole(x)) for x in inputs)))


def _bounds(algebra: Algebra, node: Node, depth: int) -> tuple[float, float]:
    """Bounds on every cell, or NaN. Those of sums and products of non-negative matrices need no cells."""
    if node.value is None and depth and node.op in (ADD, MULTIPLY, MATMUL, TRANSPOSE):
        op, inner = node.op, node.inputs[0].shape[1]
        lows, highs = zip(*[_bounds(algebra, operand, depth - 1) for operand in node.inputs], strict=True)
        if all(low >= 0 for low in lows):
            if op is ADD:
                return sum(lows), sum(highs)
            return math.prod(lows), math.prod(highs) * (2 * inner if op is MATMUL else 1)
    matrix = LazyMatrix(node, algebra.graph.held)
    lowest, highest = algebra.apply(MIN, matrix), algebra.apply(MAX, matrix)
    return algebra.scalar(lowest), algebra.scalar(highest)
