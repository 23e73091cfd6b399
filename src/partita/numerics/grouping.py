"""Contingency tables and summaries of groups. A label is a number from 1, cut to a whole one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import (
    Block,
    Dense,
    from_cells,
    from_sparse,
    is_sparse,
    should_be_sparse,
    to_dense,
)
from partita.blocks.room import MOST_CELLS, check_cells, check_dense
from partita.blocks.sparse import concatenate, product
from partita.blocks.spelling import scalar_text
from partita.numerics.sorting import Places

TABLE_SUBJECTS = "the values of table's first argument", "the values of table's second argument"
GROUPS_SUBJECT = "the groups of aggregate"
_CELLS_AT_ONCE = 1 << 20


def extent(labels: Dense, given: int | None, subject: str, before: int = 0) -> tuple[int, bool]:
    """How many labels there are room for, and whether all fit. NaN never fits.

    `before` counts the cells ahead of these, for the place of a mistake.
    """
    if not len(labels):
        return given or 0, True
    lowest, highest = labels.min(), labels.max()
    complete = lowest == lowest
    if not complete:
        lowest, highest = np.fmin.reduce(labels, initial=1.0), np.fmax.reduce(labels, initial=0.0)
    if lowest < 1 or (given is None and highest > MOST_CELLS):
        place = int(np.argmax(labels == (lowest if lowest < 1 else highest)))
        found = f"cell {before + place + 1:,} is {scalar_text(float(labels[place]))}"
        raise PartitaError(f"{subject} must be from 1 to 2^52, but {found}")
    count = int(highest) if given is None else given
    return count, bool(complete and highest < count + 1)


def _places(labels: Dense) -> Places:
    places = labels.astype(np.intp)
    places -= 1
    return places


def table(a: Dense, b: Dense, weights: Dense, rows: int | None, cols: int | None) -> Block:
    """The total weight of each pair of labels. A pair with NaN, or outside a given size, is left out."""
    rows, all_rows_fit = extent(a, rows, TABLE_SUBJECTS[0])
    cols, all_cols_fit = extent(b, cols, TABLE_SUBJECTS[1])
    check_cells((rows, cols))
    if not (all_rows_fit and all_cols_fit):
        inside = (a < rows + 1) & (b < cols + 1)
        a, b, weights = a[inside], b[inside], weights[inside]
    return from_cells((rows, cols), _places(a), _places(b), weights)


def commonest_label(values: Dense) -> float:
    """The largest of the commonest labels, or 0 if no value is a label."""
    labels, counts = np.unique(np.floor(values[values >= 1]), return_counts=True)
    return float(labels[counts == counts.max()][-1]) if len(labels) else 0.0


class Groups(NamedTuple):
    """The group of each value, from 0, and how often the value counts: once, if `weights` is None."""

    places: Places
    total: int
    weights: Dense | None

    def sums(self, values: Dense | None) -> Dense:
        if self.weights is not None:
            values = self.weights if values is None else self.weights * values
        return np.bincount(self.places, values, self.total).astype(np.float64, copy=False)

    def of_cells(self, cols: int) -> Groups:
        """The groups of a matrix's cells, when each column is grouped on its own."""
        if cols == 1:
            return self
        places = (self.places[:, None] * cols + np.arange(cols)).ravel()
        return Groups(places, self.total * cols, None if self.weights is None else self.weights.repeat(cols))


Statistic = Callable[[Groups, Dense], Dense]


def _ratio(totals: Dense, counts: Dense) -> Dense:
    return np.divide(totals, counts, out=np.zeros(len(totals)), where=counts > 0)


def count(groups: Groups, values: Dense) -> Dense:
    return groups.sums(None)


def mean(groups: Groups, values: Dense) -> Dense:
    return _ratio(groups.sums(values), groups.sums(None))


def central_moment(groups: Groups, values: Dense, order: int, fewer: int = 0) -> Dense:
    """The sums of centred powers, each divided by its count less `fewer`."""
    counts = groups.sums(None)
    centred = values - _ratio(groups.sums(values), counts).take(groups.places)
    return _ratio(groups.sums(centred**order), counts - fewer)


def variance(groups: Groups, values: Dense) -> Dense:
    return central_moment(groups, values, 2, fewer=1)


def _extreme(ufunc: np.ufunc) -> Statistic:
    def find(groups: Groups, values: Dense) -> Dense:
        result = np.zeros(groups.total)
        result[groups.places] = values  # any member is a start, and an empty group stays 0
        ufunc.at(result, groups.places, values)
        return result

    return find


STATISTICS: dict[str, Statistic] = {
    "sum": Groups.sums,
    "count": count,
    "mean": mean,
    "variance": variance,
    "min": _extreme(np.minimum),
    "max": _extreme(np.maximum),
}


def statistic_named(name: str, order: int) -> Statistic:
    statistics: dict[str, Statistic] = {**STATISTICS, "centralmoment": partial(central_moment, order=order)}
    if name.lower() not in statistics:
        raise PartitaError(f'the fn of aggregate must be one of {", ".join(statistics)}, not "{name}"')
    if order < 0:
        raise PartitaError(f"the order of a moment cannot be negative, as {order} is")
    return statistics[name.lower()]


def aggregate(
    statistic: Statistic, block: Any, labels: Dense, weights: Dense | None, total: int | None
) -> Block:
    """The statistic of each column in each group of rows. Rows outside `total` groups are left out."""
    total, all_fit = extent(labels, total, GROUPS_SUBJECT)
    cols = block.shape[1]
    check_cells((total, cols))
    check_dense((total, 1 if is_sparse(block) else cols), "a summary of {} groups and columns", copies=3)
    if not all_fit or (weights is not None and not weights.all()):
        (inside,) = np.nonzero((labels < total + 1) & (weights is None or weights != 0))
        block, labels, weights = block[inside], labels[inside], None if weights is None else weights[inside]
    groups = Groups(_places(labels), total, weights)
    if statistic is Groups.sums and is_sparse(block) and total * cols <= min(block.nnz, _CELLS_AT_ONCE):
        return _sums_of_cells(groups, block)
    if statistic is Groups.sums and should_be_sparse(block.shape, 0):
        return product(_membership(groups), block)
    step = max(1, _CELLS_AT_ONCE // max(1, len(labels), total))
    if cols <= step:
        return _of_columns(statistic, groups, block)
    block = block if isinstance(block, np.ndarray) else block.tocsc()
    bands = [_of_columns(statistic, groups, block[:, left : left + step]) for left in range(0, cols, step)]
    return np.hstack(bands) if isinstance(block, np.ndarray) else concatenate(bands, 1)


def _of_columns(statistic: Statistic, groups: Groups, block: Block) -> Dense:
    cols = block.shape[1]
    return statistic(groups.of_cells(cols), to_dense(block).ravel()).reshape(groups.total, cols)


def _sums_of_cells(groups: Groups, block: Any) -> Block:
    """For a result small enough to add to in place, which is far quicker than a sparse product."""
    rows, cols = block.shape
    sums, step = np.zeros(groups.total * cols), max(1, _CELLS_AT_ONCE * rows // block.nnz)
    for top in range(0, rows, step):
        pointers = block.indptr[top : top + step + 1]
        cells, counts = slice(pointers[0], pointers[-1]), np.diff(pointers)
        places = (groups.places[top : top + step] * cols).repeat(counts)
        places += block.indices[cells]
        weights = 1.0 if groups.weights is None else groups.weights[top : top + step].repeat(counts)
        sums += np.bincount(places, block.data[cells] * weights, len(sums))
    result = sums.reshape(groups.total, cols)
    return from_sparse(result) if should_be_sparse(result.shape, int(np.count_nonzero(sums))) else result


def _membership(groups: Groups) -> Any:
    """A sparse matrix with each value's weight in its group's row."""
    from scipy.sparse import csc_array

    values = len(groups.places)
    weights = np.ones(values) if groups.weights is None else groups.weights
    return csc_array((weights, groups.places, np.arange(values + 1)), shape=(groups.total, values))
