"""The nearest row, the nearest few, or all the distances."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.rows.columns import DataError, read_only
from partita.kernels.distances import WIDEST_VECTOR
from partita.kernels.memory import aligned_zeros
from partita.kernels.sparse_whole import sparse_times
from partita.kernels.stage import round_up
from partita.ml.distances import loops, screening

NOWHERE = np.iinfo(np.int64).max
_TABLE_CELLS = 1 << 18
_WORK_A_CALL = 1 << 32  # pairs of cells; Ctrl-C is heard only between calls of a loop
_LEAST_QUERIES = 512

Measure = float | Callable[[Dense, Dense], Dense]  # a power, or what gives the table for two dense blocks


def nearest_row(queries: Any, rows: Any) -> tuple[Any, Dense]:
    """For each query, the int32 place of its nearest row, and their squared Euclidean distance."""
    places, least = np.empty(queries.shape[0], np.int32), np.empty(queries.shape[0])
    if _is_native(queries, rows, 2):
        queries, rows = _plain(queries), _plain(rows)
        loops.find_nearest(*loops.workspace(queries, rows, 2, False), len(rows), places, least)
    else:
        for span, table in _tables(queries, rows, 2):
            places[span] = table.argmin(axis=1)
            least[span] = table[np.arange(len(table)), places[span]]
    check_finite(least)
    return places, least


def sums_by_nearest(queries: Dense, weights: Dense | None, rows: Dense) -> tuple[Dense, Dense, Dense]:
    """For each row, weighted sums over the dense queries nearest to it: of 1, their ranks and their gaps."""
    _check_shapes(queries, rows)
    if weights is not None and len(weights) != len(queries):
        raise DataError("each query needs a weight")
    queries, rows, (count, width) = _plain(queries), _plain(rows), rows.shape
    lines, totals = aligned_zeros((2 * count, round_up(width, WIDEST_VECTOR))), np.zeros((2, count))
    lines[:count, :width] = rows
    summing = loops.summing_frame(width, lines[:count], lines[count:])
    weights = read_only(np.empty(0) if weights is None else _plain(weights))
    loops.sum_by_nearest(*loops.workspace(queries, rows, 2, False), summing, len(queries), weights, totals)
    check_finite(totals)
    return totals[0], totals[1], lines[count:, :width].copy()


def check_finite(ranks: Dense) -> None:
    if not ranks.max(initial=0) < math.inf:
        raise DataError("the squared distances from a row of X overflow; scale its values down")


def all_distances(queries: Any, rows: Any, measure: Measure = 2) -> Dense:
    """A line for each query, with a column for each row."""
    result = np.empty((queries.shape[0], rows.shape[0]))
    if _is_native(queries, rows, measure):
        queries, rows = _plain(queries), _plain(rows)
        loops.find_all(*loops.workspace(queries, rows, measure, True), result)
    else:
        for span, table in _tables(queries, rows, measure):
            result[span] = table
    return result


class Heaps:
    """For each of some queries, the `count` nearest of the rows that have been offered, in any order."""

    def __init__(self, queries: int, count: int) -> None:
        if count < 1:
            raise DataError(f"a search must be for at least one row, not {count}")
        self._ranks = np.full((queries, count), np.inf)
        self._places = np.full((queries, count), NOWHERE)

    def offer(self, queries: Any, owners: Any, rows: Any, positions: Any, measure: Measure) -> None:
        """`owners` has the number of each query's heap, and `positions` that of each row."""
        if (len(owners), len(positions)) != (queries.shape[0], rows.shape[0]):
            raise DataError("each query needs a heap, and each row a position")
        positions, heaps = read_only(positions), (self._ranks, self._places)
        if _is_native(queries, rows, measure):
            queries, rows = _plain(queries), _plain(rows)
            screens = measure == 2 and screening.pays(queries, rows, self._ranks.shape[1])
            work = _WORK_A_CALL * (8 if screens else 1)
            height = round_up(1 + work // max(1, rows.size), _LEAST_QUERIES)
            for first in range(0, len(queries), height):
                some, own = queries[first : first + height], owners[first : first + height]
                if screens:
                    screening.offer_screened(read_only(some), read_only(rows), positions, own, *heaps)
                else:
                    loops.offer_rows(*loops.workspace(some, rows, measure, True), positions, own, *heaps)
        else:
            for span, table in _tables(queries, rows, measure):
                loops.offer_table(table, positions, owners[span], *heaps)

    def offer_table(self, table: Dense, first: int) -> None:
        """Ranks that the caller has worked out, with a line for each query from `first` on."""
        owners, positions = np.arange(first, first + len(table)), read_only(np.arange(table.shape[1]))
        if not 0 <= first <= len(self._ranks) - len(table):
            raise DataError("each query needs a heap")
        loops.offer_table(table, positions, owners, self._ranks, self._places)

    def nearest_first(self) -> tuple[Dense, Any]:
        """Distances and positions. Where too few rows were offered, they end in infinity and NOWHERE."""
        return in_order(self._ranks, self._places)


def in_order(ranks: Dense, places: Any) -> tuple[Dense, Any]:
    order = np.lexsort((places, ranks))
    return np.take_along_axis(ranks, order, 1), np.take_along_axis(places, order, 1)


@np.errstate(over="ignore")
def row_squares(X: Any) -> Dense:
    return _row_sums(X.data * X.data, X.indptr) if is_sparse(X) else np.einsum("ij,ij->i", X, X)


def _row_sums(values: Dense, starts: Any) -> Dense:
    sums, filled = np.zeros(len(starts) - 1), np.flatnonzero(np.diff(starts))
    sums[filled] = np.add.reduceat(values, starts[filled])
    return sums


def _check_shapes(queries: Any, rows: Any) -> None:
    if queries.ndim != 2 or rows.ndim != 2 or queries.shape[1] != rows.shape[1] or not rows.shape[0]:
        raise DataError(
            f"there are no distances between blocks of the shapes {queries.shape} and {rows.shape}"
        )


def _is_native(queries: Any, rows: Any, measure: Measure) -> bool:
    _check_shapes(queries, rows)
    return measure in (1, 2, math.inf) and not (is_sparse(queries) or is_sparse(rows))


def _plain(block: Dense) -> Dense:
    return np.ascontiguousarray(block, np.float64)


def _tables(queries: Any, rows: Any, measure: Measure) -> Iterator[tuple[slice, Dense]]:
    """The distances of a few queries at a time."""
    height = max(1, _TABLE_CELLS // rows.shape[0])
    spans = [slice(start, start + height) for start in range(0, queries.shape[0], height)]
    if is_sparse(queries) or is_sparse(rows):
        if callable(measure):
            raise DataError(
                "this metric does not take sparse features; use a Minkowski or the cosine distance"
            )
        return zip(spans, _sparse_tables(queries, spans, rows, measure), strict=True)
    if callable(measure):
        return ((span, measure(queries[span], rows)) for span in spans)
    from scipy.spatial.distance import cdist

    return ((span, cdist(queries[span], rows, "minkowski", p=measure) ** measure) for span in spans)


def _sparse_tables(queries: Any, spans: list[slice], rows: Any, power: float) -> Iterator[Dense]:
    """For the powers 1 and 2, only the columns that two rows share are visited, unless too much cancels."""
    stored, by_product = cache(lambda: _arrays(csr_array(rows))), power == 2 and not is_sparse(rows)
    if power in (1, 2):
        by_column: Any = _plain(rows.T) if by_product else _arrays(csr_array(rows).tocsc())
        sizes = row_squares(rows) if power == 2 else _sizes(stored(), power)
    for span in spans:
        some = csr_array(queries if len(spans) == 1 else queries[span])
        own, shape = _arrays(some), (some.shape[0], rows.shape[0])
        if power not in (1, 2):
            table = np.full(shape, -1.0)
        elif by_product:
            table = _plain(sparse_times(some, by_column))
        else:
            loops.add_overlaps(own, by_column, power == 2, table := np.zeros(shape))
        if power not in (1, 2) or loops.from_overlaps(table, _sizes(own, power), sizes):
            loops.fill_sparse(own, stored(), float(power), table)
        yield table


@np.errstate(over="ignore")
def _sizes(arrays: tuple[Any, ...], power: float) -> Dense:
    starts, _, values = arrays
    return _row_sums(values * values if power == 2 else np.abs(values), starts)


def _arrays(block: Any) -> tuple[Any, ...]:
    return block.indptr.astype(np.int64), block.indices.astype(np.int64), block.data.astype(np.float64)
