"""Contingency tables, and summaries of groups of rows."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, is_sparse, shape_text, to_dense
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import vector
from partita.numerics import grouping


@builtin("table", "ctable")
def table(A: Block | float, B: Block | float, weights: Block | float = 1.0, /) -> Block:
    """Cell [i, j] counts, or sums the weights of, the places where A is i and B is j. NaN is skipped."""
    return weighted_table_of_size(A, B, weights, -1, -1)


@builtin("table", "ctable")
def table_of_size(A: Block | float, B: Block | float, odim1: int, odim2: int, /) -> Block:
    """The table of counts, padded or cut to a size."""
    return weighted_table_of_size(A, B, 1.0, odim1, odim2)


@builtin("table", "ctable")
def weighted_table_of_size(
    A: Block | float,
    B: Block | float,
    weights: Block | float,
    odim1: int,
    odim2: int,
    outputEmptyBlocks: bool = True,
    /,
) -> Block:
    """The table of weights, padded or cut to a size; -1 is as large as needed. The flag has no effect."""
    if is_sparse(A) or is_sparse(B):
        raise PartitaError("the values of table's first two arguments must be from 1, but some are 0")
    if isinstance(A, np.ndarray) and isinstance(B, np.ndarray) and A.shape == (len(B), 1):
        B = B[:, :1]  # Apache's decision trees pair a column with the first of a wider matrix
    shapes = [x.shape for x in (A, B, weights) if not isinstance(x, float) and x.shape != (1, 1)]
    if len({(math.prod(shape), 1) if 1 in shape else shape for shape in shapes}) > 1:
        raise PartitaError(f"table needs matrices of one shape, not {' and '.join(map(shape_text, shapes))}")
    cells = math.prod(shapes[0]) if shapes else 1
    rows, cols = (None if extent < 0 else extent for extent in (odim1, odim2))
    return grouping.table(_cells(A, cells), _cells(B, cells), _cells(weights, cells), rows, cols)


def _cells(x: Block | float, cells: int) -> Dense:
    values = np.array([x]) if isinstance(x, float) else to_dense(x).ravel()
    return values if len(values) == cells else values.repeat(cells)


@builtin("aggregate", "groupedAggregate")
def aggregate(
    target: Block, groups: Block, fn: str, weights: Block | None = None, ngroups: int = -1, order: int = 2
) -> Block:
    """A row for each group: the sum, count, mean, variance, min, max or centralmoment of each column."""
    statistics = grouping.STATISTICS.copy()
    statistics["centralmoment"] = partial(grouping.central_moment, order=order)
    if fn.lower() not in statistics:
        raise PartitaError(f'the fn of aggregate must be one of {", ".join(statistics)}, not "{fn}"')
    if order < 0:
        raise PartitaError(f"the order of a moment cannot be negative, as {order} is")
    if target.shape[0] == 1 and target.shape[::-1] == groups.shape:
        target = to_dense(target).T
    rows = target.shape[0]
    labels = vector(groups, "the groups of aggregate", rows)
    counts = None if weights is None else vector(weights, "the weights of aggregate", rows)
    return grouping.aggregate(
        statistics[fn.lower()], target, labels, counts, None if ngroups < 0 else ngroups
    )


# SystemDS's script for this runs only thanks to a rewrite of (X < 1) == 0 that is wrong for NaN.
@builtin("imputeByMode")
def impute_by_mode(X: Dense) -> tuple[Dense, Dense]:
    """[X, modes]: each column's commonest label from 1, the largest if several tie, in place of its NaNs."""
    modes = np.array([grouping.commonest_label(column) for column in X.T]).reshape(1, X.shape[1])
    return np.where(np.isnan(X), modes, X), modes
