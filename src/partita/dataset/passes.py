"""A pass: one sweep over row partitions, whose partial results merge in a fixed order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from partita.blocks.matrices import Dense
from partita.blocks.sparse import SparseRows
from partita.engines import Engine, Part, Partial

_USUAL_PARTITIONS = 32
# Work is counted in cells read. Less is not worth waking a thread for; more would delay Ctrl-C.
_LEAST_WORK = 1 << 19
_MOST_WORK = 1 << 29


class Partition(NamedTuple):
    """Rows `start` to `stop`: their share of each input, and of each result that stays with the rows."""

    start: int
    stop: int
    inputs: tuple[Dense | SparseRows, ...]
    outputs: tuple[Dense, ...]


def partition_bounds(rows: range, work_per_row: float, partial_cells: int, tile_rows: int) -> list[range]:
    """Split rows into runs of whole tiles. The engine has no say, so every engine adds in the same order."""
    work = len(rows) * work_per_row
    count = min(_USUAL_PARTITIONS, work // max(_LEAST_WORK, 128 * partial_cells))
    count = int(max(1, count, work // max(_MOST_WORK, 4096 * partial_cells)))
    size = -(-len(rows) // (count * tile_rows)) * tile_rows
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def run_pass(
    engine: Engine,
    task: Callable[[Part], Partial],
    partitions: Sequence[Part],
    merge: Callable[[Partial, Partial], Partial],
) -> Partial:
    """Map a picklable task over at least one partition, and fold the partials in a tree fixed by index."""
    partials = engine.map(task, partitions)
    while len(partials) > 1:
        merged = [merge(a, b) for a, b in zip(partials[0::2], partials[1::2], strict=False)]
        partials = merged + partials[2 * len(merged) :]
    return partials[0]
