"""What a run remembers so that a loop which grows a matrix, or walks a sparse one by column, is linear."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Dense, Shape, Sparse, from_sparse, should_be_sparse
from partita.blocks.sparse import as_csr
from partita.dataset.runtime import Runtime

_LEAST_GROWN_CELLS = 1 << 13  # copying fewer costs less than keeping count
_LEAST_GROWN_LENGTH = 1 << 9  # the same for a column, whose cells may be objects
_MOST_GROWN_SHARE = 1 / 8
_WIDENINGS_OF_A_LOOP = 16
_WIDENINGS_BEFORE_RETRY = 256
_MOST_WATCHED = 64
_SCANS_PER_TRANSPOSE = 8


class Growth:
    """Arrays that `rbind` or `cbind` has left room behind. Each is a view of its buffer's first corner."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._longest: weakref.WeakValueDictionary[int, Dense] = weakref.WeakValueDictionary()  # by buffer
        self._widenings: dict[Shape, int] = {}  # how many calls of `cbind` in a row have led to a shape

    def keeps_widening(self, first: Any, shape: Shape, was_planned: bool) -> bool:
        """Note a `cbind`, and say whether it is one of many. A lone one is better left to the planner.

        So are those of a matrix that passes read meanwhile, since each would copy it into rows.
        """
        if len(self._widenings) > _MOST_WATCHED:
            del self._widenings[next(iter(self._widenings))]
        count = self._widenings.pop(first.shape, 0) + 1
        if was_planned and self._is_longest(first):
            count = -_WIDENINGS_BEFORE_RETRY
        self._widenings[shape] = count
        return count >= _WIDENINGS_OF_A_LOOP

    def suits(self, first: Dense, shape: Shape) -> bool:
        """Whether growing it to this shape adds a few cells to many, and fits the budget."""
        few = _adds_few(first.size, shape[0] * shape[1], _LEAST_GROWN_CELLS)
        return few and (self._has_room(first, shape) or self._runtime.stays_on_driver(2 * first.nbytes))

    def suits_sparse(self, first: Sparse, shape: Shape, size: int) -> bool:
        """The same for a sparse block and rows below it, which take `size` bytes together."""
        few = _adds_few(first.shape[0], shape[0], 0)
        return few and self._runtime.stays_on_driver(2 * size)

    def _is_longest(self, first: Any) -> bool:
        return type(first) is np.ndarray and self._longest.get(id(first.base)) is first

    def _has_room(self, first: Any, shape: Shape) -> bool:
        """Only the longest view may grow, since no other matrix can see the cells beyond it."""
        return self._is_longest(first) and shape[0] <= len(first.base) and shape[1] <= first.base.shape[1]

    def appended(self, first: Dense, more: Sequence[Dense], shape: Shape) -> Dense:
        (rows, cols), (old_rows, old_cols) = shape, first.shape
        below = rows > old_rows
        buffer: Any = first.base
        if not self._has_room(first, shape):
            # The room is at the end of the buffer, where it costs no memory until it is written.
            buffer = np.empty((2 * rows, cols)) if below else np.empty((rows, 2 * cols), order="F")
            self._runtime.charge(buffer, buffer.nbytes // 2)
            buffer[:old_rows, :old_cols] = first
        grown = self._longest[id(buffer)] = buffer[:rows, :cols]
        np.concatenate(more, 0 if below else 1, out=grown[old_rows:] if below else grown[:, old_cols:])
        return grown

    def joined(self, pieces: Sequence[Any]) -> Any:
        """1-D arrays of one type, end to end. A few cells after many take the room behind those."""
        first, *more = pieces
        length, buffer = sum(map(len, pieces)), first.base
        if length == len(first):
            return first
        if not _adds_few(len(first), length, _LEAST_GROWN_LENGTH):
            return np.concatenate(pieces)
        if not (self._is_longest(first) and length <= len(buffer)):
            buffer = np.empty(2 * length, first.dtype)
            buffer[: len(first)] = first
        grown = self._longest[id(buffer)] = buffer[:length]
        np.concatenate(more, out=grown[len(first) :])
        return grown

    def below_sparse(self, first: Sparse, more: Sequence[Block], shape: Shape) -> Sparse | None:
        """A sparse block with more rows, unless it would then be dense or need wider indices."""
        blocks, index = [first, *map(as_csr, more)], first.indices.dtype
        ends = list(accumulate(block.nnz for block in blocks))
        if not should_be_sparse(shape, ends[-1]) or max(ends[-1], shape[0]) > np.iinfo(index).max:
            return None
        data = self.joined([block.data for block in blocks])
        indices = self.joined([block.indices.astype(index, copy=False) for block in blocks])
        later = (block.indptr[1:].astype(index) + end for block, end in zip(blocks[1:], ends, strict=False))
        indptr = self.joined([first.indptr, *later])
        grown = type(first)((data, indices, indptr), shape=shape)
        grown.data, grown.indices, grown.indptr = data, indices, indptr  # SciPy has made other views of them
        grown.has_canonical_format = True
        return grown


def _adds_few(before: int, after: int, least: int) -> bool:
    return before >= least and 0 < after - before <= _MOST_GROWN_SHARE * before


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
        size = 12 * block.nnz + 8 * block.shape[1]
        if self._scans[address] == _SCANS_PER_TRANSPOSE and self._runtime.has_room(size):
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
