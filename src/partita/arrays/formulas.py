"""The matrix's methods that are more than one operation. Each takes the algebra, then its values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from partita.algebra import Algebra, LazyMatrix, Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, from_sparse, is_sparse, shape_text
from partita.blocks.room import check_dense
from partita.graph import aggregates, cellwise as ops
from partita.graph.aggregates import AXES, Axis, Summary
from partita.graph.operation import Operation
from partita.graph.structure import POSITIONS, TRANSPOSE
from partita.numerics import decompositions
from partita.numerics.cumulative import accumulate


def apply(algebra: Algebra, op: Operation, *values: Any) -> Matrix:
    return algebra.matrix_result(op, values)


def log_to_base(algebra: Algebra, x: Matrix, base: Any) -> Matrix:
    return apply(algebra, ops.DIVIDE, apply(algebra, ops.LOG, x), apply(algebra, ops.LOG, base))


def times_power_of_two(algebra: Algebra, x: Matrix, exponent: Any) -> Matrix:
    return apply(algebra, ops.MULTIPLY, x, apply(algebra, ops.POWER, 2.0, exponent))


def summarise(algebra: Algebra, family: Sequence[Summary], axis: Axis, x: Matrix) -> Matrix:
    return apply(algebra, family[AXES.index(axis)], x)


def variance(algebra: Algebra, axis: Axis, ddof: float, x: Matrix) -> Matrix:
    """The centred squares over n - `ddof`."""
    cells = aggregates.count(x.shape, axis)
    factor = float(np.float64(cells - 1) / max(0, cells - ddof))
    return apply(algebra, ops.MULTIPLY, summarise(algebra, aggregates.VARS, axis, x), factor)


def central_moment(algebra: Algebra, order: int, axis: Axis, x: Matrix) -> Matrix:
    centred = apply(algebra, ops.SUBTRACT, x, summarise(algebra, aggregates.MEANS, axis, x))
    return summarise(algebra, aggregates.MEANS, axis, apply(algebra, ops.POWER, centred, order))


def first_position(algebra: Algebra, extremes: Sequence[Summary], axis: Axis, x: Matrix) -> Matrix:
    """Where the first extreme or the first NaN is, from 0, as NumPy finds it."""
    if not aggregates.count(x.shape, axis):
        raise ValueError(f"a {shape_text(x.shape)} matrix has no cell to choose")
    rows, cols = x.shape
    if x.node.is_sparse if isinstance(x, LazyMatrix) else is_sparse(x):
        block: Any = algebra.local(x)
        if not np.isnan(block.data).any():  # SciPy visits only the stored cells, but passes over some NaN
            found = block.argmax(axis) if extremes is aggregates.MAXS else block.argmin(axis)
            return np.array(found, np.float64).reshape(extremes[AXES.index(axis)].shape([x.shape]))
    is_extreme = apply(algebra, ops.EQUAL, x, summarise(algebra, extremes, axis, x))
    is_chosen = apply(algebra, ops.OR, is_extreme, apply(algebra, ops.IS_NAN, x))
    positions = algebra.matrix_result(POSITIONS, (), (1 if axis == 1 else rows, 1 if axis == 0 else cols))
    candidates = apply(algebra, ops.IF_ELSE, is_chosen, positions, math.inf)
    return summarise(algebra, aggregates.MINS, axis, candidates)


def running_sum(algebra: Algebra, axis: Axis, x: Matrix) -> Block:
    if axis is None:
        return np.cumsum(algebra.dense(x))[:, None]
    if axis == 0:
        return accumulate(np.add, algebra.local(x))
    return TRANSPOSE.evaluate([running_sum(algebra, 0, apply(algebra, TRANSPOSE, x))])


def trace(algebra: Algebra, x: Matrix) -> Block:
    return np.full((1, 1), algebra.local(x).diagonal().sum())


def reshape(algebra: Algebra, shape: tuple[int, ...], x: Matrix) -> Block:
    return _as_block(algebra.local(x).reshape(shape))


def take(algebra: Algebra, indexes: Any, axis: int, x: Matrix) -> Block:
    """The rows (axis 0) or columns that an array of integers or booleans selects."""
    block = algebra.local(x)
    if isinstance(block, np.ndarray):
        check_dense((len(block), len(indexes)) if axis else (len(indexes), block.shape[1]))
    return _as_block(block[:, indexes] if axis else block[indexes])


def without_empty(algebra: Algebra, axis: int, x: Matrix) -> Matrix:
    """Without the rows (axis 0) or columns of zeros. As in DML, one is left if all are such."""
    nonzeros = summarise(algebra, aggregates.SUMS, 1 - axis, apply(algebra, ops.NOT_EQUAL, x, 0.0))
    kept = np.flatnonzero(algebra.dense(nonzeros))
    return take(algebra, kept if len(kept) or not x.shape[axis] else [0], axis, x)


def solve(algebra: Algebra, a: Matrix, b: Matrix) -> Block:
    if isinstance(a, float) or isinstance(b, float):
        raise TypeError("solve needs two matrices")
    if not a.shape[0] == a.shape[1] == b.shape[0]:
        shapes = f"{shape_text(a.shape)} and {shape_text(b.shape)}"
        raise PartitaError(
            f"solve needs a square matrix and a right-hand side with as many rows, not {shapes}"
        )
    algebra.force(a, b)
    return decompositions.solve(algebra.dense(a), algebra.dense(b))


def _as_block(result: Any) -> Block:
    return result if isinstance(result, np.ndarray) else from_sparse(result.tocsr(copy=True))
