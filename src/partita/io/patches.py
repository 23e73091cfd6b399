"""Parts of a matrix that know their place in it, and can be shared out among its partitions."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from partita.blocks.matrices import Dense

CELL_BYTES = 24

Bounds = Sequence[int]  # the first row of each partition, and then the number of rows


class Patch(Protocol):
    """Some cells, which know their place in the whole."""

    @property
    def nbytes(self) -> int: ...

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Self]]:
        """What each partition gets of it."""


class Remark(NamedTuple):
    """A small patch with no cells, for `settle`."""

    content: Any
    nbytes: int = 0

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Remark]]:
        yield 0, self


def overlaps(bounds: Bounds, top: int, height: int) -> Iterator[tuple[int, int, int]]:
    """Each partition that has some of these rows, and which of them, counting from `top`."""
    start = 0
    while start < height:
        number = bisect_right(bounds, top + start) - 1
        stop = min(height, bounds[number + 1] - top)
        yield number, start, stop
        start = stop


class Tile(NamedTuple):
    """A dense rectangle."""

    top: int
    left: int
    cells: Dense

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Tile]]:
        for number, start, stop in overlaps(bounds, self.top, len(self.cells)):
            yield number, Tile(self.top + start, self.left, self.cells[start:stop])

    def place(self, band: Dense, top: int) -> None:
        rows, cols = self.cells.shape
        band[self.top - top : self.top - top + rows, self.left : self.left + cols] = self.cells


class Cells(NamedTuple):
    rows: NDArray[Any]  # from 0
    cols: NDArray[Any]
    values: Dense

    @property
    def nbytes(self) -> int:
        return CELL_BYTES * len(self.values)

    def take(self, which: Any) -> Cells:
        return Cells(self.rows[which], self.cols[which], self.values[which])

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Cells]]:
        homes = np.searchsorted(bounds, self.rows, "right") - 1
        order = np.argsort(homes.astype(np.min_scalar_type(len(bounds))), kind="stable")
        numbers, starts = np.unique(homes[order], return_index=True)
        for number, (start, stop) in zip(numbers.tolist(), pairwise([*starts, len(order)]), strict=True):
            yield number, self.take(order[start:stop])


def joined_cells(patches: Iterable[Cells], top: int) -> Cells:
    """All of them in order, with rows that count from `top`."""
    nothing = Cells(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    rows, cols, values = map(np.concatenate, zip(nothing, *patches, strict=True))
    rows -= top
    return Cells(rows, cols, values)
