"""Contingency tables, and summaries of groups of rows."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from partita import partitioned
from partita.algebra import Algebra, Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, is_sparse, shape_text, to_dense
from partita.language.builtins.placing import on_engine
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import vector
from partita.language.kinds import SELECTOR
from partita.numerics import grouping

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("table", "ctable", kind=lambda _: SELECTOR)
def table(session: Session, A: Matrix | float, B: Matrix | float, weights: Matrix | float = 1.0, /) -> Matrix:
    """Cell [i, j] counts, or sums the weights of, the places where A is i and B is j. NaN is skipped."""
    return weighted_table_of_size(session, A, B, weights, -1, -1, True)


@builtin("table", "ctable", kind=lambda _: SELECTOR)
def table_of_size(
    session: Session, A: Matrix | float, B: Matrix | float, odim1: int, odim2: int, /
) -> Matrix:
    """The table of counts, padded or cut to a size."""
    return weighted_table_of_size(session, A, B, 1.0, odim1, odim2, True)


def _table_on_engine(algebra: Algebra, A: Any, B: Any, weights: Any, rows: int, cols: int, _: bool) -> Any:
    operands = [
        x if isinstance(x, float) or x.shape != (1, 1) else algebra.scalar(algebra.cell(x))
        for x in (A, B, weights)
    ]
    if len({x.shape for x in operands if not isinstance(x, float)}) != 1:
        return None
    return partitioned.grouping.table(algebra, operands, *(None if n < 0 else n for n in (rows, cols)))


@builtin("table", "ctable", kind=lambda _: SELECTOR)
@on_engine("A B weights", _table_on_engine)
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


def _aggregate_on_engine(
    algebra: Algebra,
    target: Matrix,
    groups: Matrix,
    fn: str,
    weights: Matrix | None,
    ngroups: int,
    order: int,
) -> Any:
    grouping.statistic_named(fn, order)
    columns = [groups] if weights is None else [groups, weights]
    if any(column.shape != (target.shape[0], 1) for column in columns):
        return None
    total = None if ngroups < 0 else ngroups
    return partitioned.grouping.aggregate(algebra, fn.lower(), order, [target, *columns], total)


@builtin("aggregate", "groupedAggregate")
@on_engine("target groups weights", _aggregate_on_engine)
def aggregate(
    target: Block, groups: Block, fn: str, weights: Block | None = None, ngroups: int = -1, order: int = 2
) -> Block:
    """A row for each group: the sum, count, mean, variance, min, max or centralmoment of each column."""
    statistic = grouping.statistic_named(fn, order)
    if target.shape[0] == 1 and target.shape[::-1] == groups.shape:
        target = to_dense(target).T
    rows = target.shape[0]
    labels = vector(groups, "the groups of aggregate", rows)
    counts = None if weights is None else vector(weights, "the weights of aggregate", rows)
    return grouping.aggregate(statistic, target, labels, counts, None if ngroups < 0 else ngroups)


# SystemDS's script for this runs only thanks to a rewrite of (X < 1) == 0 that is wrong for NaN.
@builtin("imputeByMode")
def impute_by_mode(X: Dense) -> tuple[Dense, Dense]:
    """[X, modes]: each column's commonest label from 1, the largest if several tie, in place of its NaNs."""
    modes = np.array([grouping.commonest_label(column) for column in X.T]).reshape(1, X.shape[1])
    return np.where(np.isnan(X), modes, X), modes
