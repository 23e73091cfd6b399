"""The loops around the native `Distances` kernel, and the heaps that keep the nearest rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.kernels.distances import PANEL, WIDEST_VECTOR, Distances, Transposed
from partita.kernels.groups import GroupSums
from partita.kernels.ir import DOUBLE
from partita.kernels.jit import host_address
from partita.kernels.memory import address_of, aligned_zeros
from partita.ml.calling import call_kernel
from partita.ml.native import kernel

_STEP = 64  # rows whose distances stay in the first cache level
_CHUNK = 32 * _STEP  # rows that stay in the second while every panel visits them


def workspace(queries: Dense, rows: Dense, power: Any, keeps_all: bool) -> tuple[Any, Dense]:
    """The kernels' addresses and frames, and the result. The caller keeps both contiguous blocks alive."""
    width = rows.shape[1]
    result = aligned_zeros((2 + _STEP + width + WIDEST_VECTOR, PANEL))
    panel = address_of(result) + (2 + _STEP) * PANEL * DOUBLE
    filling = host_address(Transposed()), width, address_of(queries), panel
    measuring = host_address(Distances(power, keeps_all)), width, panel, address_of(rows), address_of(result)
    return np.array([*filling, *measuring], np.int64), result


def summing_frame(width: int, origins: Dense, sums: Dense) -> Any:
    """The address and frame of `GroupSums`. `sum_by_nearest` fills in the rows, groups and weights."""
    lines = address_of(origins), address_of(sums)
    return np.array([host_address(GroupSums()), width, sums.shape[1], 0, 0, 0, *lines], np.int64)


@kernel
def _fill(frames: Any, first: int, queries: int) -> int:
    count = min(PANEL, queries - first)
    call_kernel(frames[0], frames.ctypes.data + DOUBLE, first, count)
    return count


@kernel
def _measure(frames: Any, start: Any, height: int) -> None:
    call_kernel(frames[4], frames.ctypes.data + 5 * DOUBLE, start, height)


@kernel
def find_nearest(frames: Any, result: Dense, rows: int, places: Any, least: Dense) -> None:
    for first in range(0, len(places), PANEL):
        count = _fill(frames, first, len(places))
        _measure(frames, np.int64(0), rows)
        own_least, own_places = least[first:], places[first:]
        for lane in range(count):
            own_least[lane], own_places[lane] = result[0, lane], result[1, lane]


@kernel
def sum_by_nearest(
    frames: Any, result: Dense, summing: Any, queries: int, weights: Dense, totals: Dense
) -> None:
    """A panel is measured and summed while it is in the first cache level. No `weights` stand for ones."""
    places, own_weights = np.empty(PANEL, np.int32), np.ones(PANEL)
    summing[4], summing[5] = places.ctypes.data, own_weights.ctypes.data
    for first in range(0, queries, PANEL):
        count = _fill(frames, first, queries)
        _measure(frames, np.int64(0), totals.shape[1])
        if len(weights):
            for lane in range(count):
                own_weights[lane] = weights[first + lane]
        for lane in range(count):
            places[lane] = result[1, lane]
        summing[3] = frames[2] + first * frames[1] * DOUBLE
        call_kernel(summing[0], summing.ctypes.data + DOUBLE, np.int64(0), count)
        for lane in range(count):
            place = np.uint32(places[lane])
            totals[0, place] += own_weights[lane]
            totals[1, place] += own_weights[lane] * result[0, lane]


@kernel
def find_all(frames: Any, result: Dense, table: Dense) -> None:
    for first in range(0, len(table), PANEL):
        count = _fill(frames, first, len(table))
        for start in range(0, table.shape[1], _STEP):
            height = min(_STEP, table.shape[1] - start)
            _measure(frames, start, height)
            for lane in range(count):
                line = table[first + lane, start:]
                for i in range(height):
                    line[i] = result[2 + i, lane]


@kernel
def offer_rows(frames: Any, result: Dense, positions: Any, owners: Any, ranks: Dense, places: Any) -> None:
    for chunk in range(0, len(positions), _CHUNK):
        for first in range(0, len(owners), PANEL):
            count = _fill(frames, first, len(owners))
            for start in range(chunk, min(chunk + _CHUNK, len(positions)), _STEP):
                height = min(_STEP, len(positions) - start)
                _measure(frames, start, height)
                for lane in range(count):
                    heap = owners[first + lane]
                    if result[0, lane] <= ranks[heap, 0]:
                        for i in range(height):
                            if result[2 + i, lane] <= ranks[heap, 0]:
                                push(ranks, places, heap, result[2 + i, lane], positions[start + i])


@kernel
def offer_table(table: Dense, positions: Any, owners: Any, ranks: Dense, places: Any) -> None:
    for query in range(len(table)):
        heap = owners[query]
        for i in range(len(positions)):
            if table[query, i] <= ranks[heap, 0]:
                push(ranks, places, heap, table[query, i], positions[i])


@kernel
def push(ranks: Dense, places: Any, heap: int, rank: float, place: int) -> None:
    """Replace the root, which is the farthest and then the latest, if this comes before it."""
    if rank == ranks[heap, 0] and place > places[heap, 0]:
        return
    node, size = np.int64(0), ranks.shape[1]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size:
            left, right = ranks[heap, child], ranks[heap, child + 1]
            child += (right > left) | ((right == left) & (places[heap, child + 1] > places[heap, child]))
        if ranks[heap, child] < rank or (ranks[heap, child] == rank and places[heap, child] < place):
            break
        ranks[heap, node], places[heap, node] = ranks[heap, child], places[heap, child]
        node = child
    ranks[heap, node], places[heap, node] = rank, place


@kernel
def add_overlaps(queries: Any, by_column: Any, squared: bool, table: Dense) -> None:
    """Half of what the columns that two sparse rows share take off their sizes: their dot, if `squared`."""
    (own_starts, own_columns, own_values), (starts, rows, values) = queries, by_column
    for query in range(len(table)):
        line = table[query]
        for i in range(own_starts[query], own_starts[query + 1]):
            own, first, last = own_values[i], starts[own_columns[i]], starts[own_columns[i] + 1]
            for j in range(np.uint64(first), np.uint64(last)):  # unsigned, which spares a test of the sign
                value = values[j]
                overlap = own * value if squared else max(min(own, value), min(-own, -value), 0.0)
                line[np.uint64(rows[j])] += overlap


@kernel
def from_overlaps(table: Dense, query_sizes: Dense, row_sizes: Dense) -> bool:
    """Turn overlaps into ranks, or into -1 where too much cancels. Whether any did."""
    unsure = False
    for query in range(len(table)):
        line = table[query]
        for i in range(len(line)):
            size = query_sizes[query] + row_sizes[i]
            rank = size - 2 * line[i]
            sure = rank >= 1e-5 * size
            line[i] = rank if sure else -1.0
            unsure |= not sure
    return unsure


@kernel
def fill_sparse(queries: Any, rows: Any, power: float, table: Dense) -> None:
    """Work out the negative cells, from the (starts, sorted columns, values) of two CSR blocks."""
    (own_starts, own_columns, own_values), (starts, columns, values) = queries, rows
    for query in range(len(table)):
        for row in range(table.shape[1]):
            if table[query, row] < 0:
                i, own_stop, j, stop = own_starts[query], own_starts[query + 1], starts[row], starts[row + 1]
                total = 0.0
                while i < own_stop or j < stop:
                    left = j == stop or (i < own_stop and own_columns[i] <= columns[j])
                    right = i == own_stop or (j < stop and columns[j] <= own_columns[i])
                    gap = abs((own_values[i] if left else 0.0) - (values[j] if right else 0.0))
                    i, j = i + left, j + right
                    if power == np.inf:
                        total = max(total, gap)
                    else:
                        total += gap if power == 1 else gap * gap if power == 2 else gap**power
                table[query, row] = total
