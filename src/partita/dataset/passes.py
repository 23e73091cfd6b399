"""A pass: one sweep over row partitions, whose partial results merge in a fixed order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from partita.blocks.matrices import Dense
from partita.blocks.sparse import SparseRows

Item = TypeVar("Item")
Run = TypeVar("Run", bound=Sequence[Any])

_USUAL_PARTITIONS = 32
_FEW_PARTITIONS = 16
# Work is counted in cells read. Less is not worth waking a thread for; more would delay Ctrl-C.
_LEAST_WORK = 1 << 19
_WORK_FOR_MANY = 4  # times that: beyond a few partitions, each must also repay setting it up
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
    count = min(_USUAL_PARTITIONS, work // max(_LEAST_WORK, 256 * partial_cells))
    count = min(count, max(_FEW_PARTITIONS, work // (_WORK_FOR_MANY * _LEAST_WORK)))
    count = max(
        count, 2 * (work >= max(2 * _LEAST_WORK, 16 * partial_cells))
    )  # a large partial is dear to merge
    count -= count % 2 if count > 1 else 0
    count = int(max(1, count, work // max(_MOST_WORK, 4096 * partial_cells)))
    size = -(-len(rows) // (count * tile_rows)) * tile_rows
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def halves(run: Run) -> tuple[Run, Run]:
    middle = (len(run) + 1) // 2
    return run[:middle], run[middle:]  # type: ignore[return-value]


def fold(run: Sequence[Item], partial_of: Callable[[Item], Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Merge partials in a tree that the count alone fixes, so any number of workers gives the same bits.

    A partial of None counts for nothing.
    """
    if len(run) == 1:
        return partial_of(run[0])
    return merge_pair(merge, *(fold(half, partial_of, merge) for half in halves(run)))


def merge_pair(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else merge(first, second)
