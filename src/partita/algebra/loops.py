"""What a run remembers so that a loop which grows a matrix, or walks a sparse one by column, is linear."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Dense, from_sparse, should_be_sparse
from partita.dataset.runtime import Runtime

_LEAST_GROWN_CELLS = 1 << 13  # copying fewer costs less than keeping count
_MOST_GROWN_SHARE = 1 / 8
_SCANS_PER_TRANSPOSE = 8


class Growth:
    """Matrices that `rbind` has left room behind. Each is a view of the first rows of its buffer."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._longest: weakref.WeakValueDictionary[int, Dense] = weakref.WeakValueDictionary()  # by buffer

    def suits(self, first: Dense, rows: int) -> bool:
        """Whether growing it to so many rows adds a few to many, and fits the budget."""
        few = first.size >= _LEAST_GROWN_CELLS and 0 < rows - len(first) <= _MOST_GROWN_SHARE * len(first)
        return few and (self._has_room(first, rows) or self._runtime.stays_on_driver(2 * first.nbytes))

    def _has_room(self, first: Any, rows: int) -> bool:
        """Only the longest view may grow, since no other matrix can see the rows beyond it."""
        buffer = first.base
        return self._longest.get(id(buffer)) is first and rows <= len(buffer)

    def appended(self, first: Dense, more: Sequence[Dense]) -> Dense:
        used, cols = first.shape
        rows = used + sum(map(len, more))
        buffer: Any = first.base
        if not self._has_room(first, rows):
            buffer = np.empty((2 * rows, cols))  # rows cost no memory until they are written
            self._runtime.charge(buffer, buffer.nbytes // 2)
            buffer[:used] = first
        np.concatenate(more, out=buffer[used:rows])
        grown = self._longest[id(buffer)] = buffer[:rows]
        return grown


class ColumnReads:
    """Taking columns scans a whole sparse block, so the one that is scanned again and again is transposed."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._scans: dict[int, int] = {}
        self._by_column: dict[int, Any] = {}

    def read(self, block: Any, left: int, right: int) -> Block:
        address = id(block)
        if address not in self._scans:
            weakref.finalize(block, _drop, weakref.ref(self), address)
        self._scans[address] = self._scans.get(address, 0) + 1
        if self._scans[address] == _SCANS_PER_TRANSPOSE and self._runtime.has_room(size := 12 * block.nnz):
            self._by_column[address] = block.tocsc()
            self._runtime.charge(self._by_column[address], size)
        part = self._by_column.get(address, block)[:, left:right]
        return from_sparse(part) if should_be_sparse(part.shape, part.nnz) else part.toarray(order="C")

    def forget(self, address: int) -> None:
        self._scans.pop(address, None)
        self._by_column.pop(address, None)


def _drop(reads: weakref.ref[ColumnReads], address: int) -> None:
    if (alive := reads()) is not None:
        alive.forget(address)
