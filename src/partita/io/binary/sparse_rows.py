"""Native loops that turn sparse blocks into CSR arrays.

A row of a block is a count and then its entries, so a block can only be walked row by row. A walk takes
no more entries than the block's length allows, whatever the counts say.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.matrices import Dense, Shape
from partita.io.resources import on_threads
from partita.kernels.ir import Function, Int
from partita.kernels.jit import as_function, host_compiler
from partita.kernels.memory import address_of

if TYPE_CHECKING:
    from partita.io.binary.blocks import Stored

# The words of a block's line in the table. The last two are the kernels' to write.
_ADDRESS, _TOP, _LEFT, _ROWS, _COLS, _LISTED, _PLACE, _FOUND = range(8)
_LINE_BYTES = 64
_ENTRY_BYTES = 12
_OUTSIDE = 1 << 32  # a record has fewer entries than this
_ENTRIES_A_TASK = 1 << 19


def _word(fn: Function, address: Int) -> Int:
    """An unsigned big-endian 32-bit number."""
    raw = fn.emit(f"trunc i64 {fn.load_int(address, 4).name} to i32")
    return Int(fn, fn.emit(f"zext i32 {fn.call('i32', 'llvm.bswap.i32', raw)} to i64"))


def _store(fn: Function, address: Int, value: Int, size: int = 8) -> None:
    bits = 8 * size
    narrow = value.name if size == 8 else fn.emit(f"trunc i64 {value.name} to i{bits}")
    lane = f"<1 x i{bits}>", fn.emit(f"bitcast i{bits} {narrow} to <1 x i{bits}>")
    where = ("ptr", fn.emit(f"inttoptr i64 {address.name} to ptr")), ("i32", "1"), ("<1 x i1>", "<i1 1>")
    fn.call("void", f"llvm.masked.store.v1i{bits}.p0", lane, *where)


def _flag(fn: Function, test: str, left: Int, right: Int) -> Int:
    return Int(fn, fn.emit(f"zext i1 {fn.emit(f'icmp {test} i64 {left.name}, {right.name}')} to i64"))


class _Count(NamedTuple):
    """Adds each row's count to its length, and leaves the sum of a block's counts in `_FOUND`."""

    def write(self, fn: Function) -> None:
        table, lengths = fn.next_constant(), fn.next_constant()
        with fn.loop(fn.row, fn.row + fn.rows) as block:
            line = table + block * _LINE_BYTES
            start, top, rows, listed = (fn.load_int(line + 8 * i) for i in (_ADDRESS, _TOP, _ROWS, _LISTED))
            with fn.loop(0, rows) as row:
                found, length = fn.load_int(line + 8 * _FOUND), lengths + (top + row) * 8
                count = _word(fn, start + row * 4 + found.min(listed) * _ENTRY_BYTES)
                _store(fn, line + 8 * _FOUND, found + count)
                _store(fn, length, fn.load_int(length) + count)


class _Fill(NamedTuple):
    """Copies the entries of counted blocks to their rows' ends.

    `_FOUND` gets 1 for each zero or unsorted entry, and `_OUTSIDE` for each column out of range.
    """

    index_size: int

    def write(self, fn: Function) -> None:
        table, ends, indices, data = (fn.next_constant() for _ in range(4))
        with fn.loop(fn.row, fn.row + fn.rows) as block:
            line = table + block * _LINE_BYTES
            top, left, rows, cols = (fn.load_int(line + 8 * i) for i in (_TOP, _LEFT, _ROWS, _COLS))
            with fn.loop(0, rows) as row:
                place, end = fn.load_int(line + 8 * _PLACE), ends + (top + row) * 8
                count, first = _word(fn, place), fn.load_int(end)
                _store(fn, line + 8 * _PLACE, place + 4 + count * _ENTRY_BYTES)
                _store(fn, end, first + count)
                with fn.loop(0, count) as index:
                    entry, cell = place + 4 + index * _ENTRY_BYTES, first + index
                    col = _word(fn, entry)
                    value = Int(fn, fn.call("i64", "llvm.bswap.i64", fn.load_int(entry + 4).name))
                    _store(fn, indices + cell * self.index_size, col + left, self.index_size)
                    _store(fn, data + cell * 8, value)
                    is_later = index.min(1)
                    is_unsorted = _flag(fn, "ult", col, _word(fn, entry - is_later * _ENTRY_BYTES) + is_later)
                    is_zero = _flag(fn, "eq", value * 2, fn.integer(0))  # which drops the sign
                    faults = is_unsorted + is_zero + _flag(fn, "uge", col, cols) * _OUTSIDE
                    _store(fn, line + 8 * _FOUND, fn.load_int(line + 8 * _FOUND) + faults)


def _run(kernel: _Count | _Fill, table: NDArray[Any], *arrays: NDArray[Any]) -> None:
    """On threads, each with whole rows of blocks."""
    # Threads that ask first at the same moment each get a compiler, and the code lives only as long as it.
    compiler = host_compiler()
    function = as_function(compiler.addresses([kernel])[0])
    frame = np.array([address_of(array) for array in (table, *arrays)], np.int64)
    starts = np.flatnonzero(np.diff(table[:, _TOP], prepend=-1))
    tasks = np.cumsum(table[:, _LISTED] + table[:, _ROWS])[starts] // _ENTRIES_A_TASK
    cuts = [*starts[np.unique(tasks, return_index=True)[1]].tolist(), len(table)]
    list(on_threads(lambda run: function(address_of(frame), run[0], run[1] - run[0]), pairwise(cuts)))


def _counted(blocks: Sequence[Stored], top: int, height: int) -> tuple[NDArray[Any], NDArray[Any]]:
    table = np.zeros((len(blocks), _LINE_BYTES // 8), np.int64)
    table[:, :_PLACE] = [(address_of(b.payload), b.top - top, b.left, *b.shape, b.listed) for b in blocks]
    lengths = np.zeros(height, np.int64)
    _run(_Count(), table, lengths)
    if (astray := table[:, _FOUND] != table[:, _LISTED]).any():
        raise blocks[int(astray.argmax())].error("its rows do not add up to its count of non-zeros")
    return table, lengths


def row_lengths(block: Stored) -> NDArray[Any]:
    return _counted([block], block.top, block.shape[0])[1]


class Rows(NamedTuple):
    data: Dense
    indices: NDArray[Any]
    starts: NDArray[Any]
    is_canonical: bool  # sorted, with no repeats and no zeros


def csr_arrays(blocks: Sequence[Stored], top: int, shape: Shape) -> Rows:
    """The band at `top`, in which the blocks lie, in order."""
    table, lengths = _counted(blocks, top, shape[0])
    listed = int(table[:, _LISTED].sum())
    index_type = np.dtype(np.int32 if max(listed, *shape) < 2**31 else np.int64)
    ends = np.zeros(shape[0] + 1, np.int64)
    np.cumsum(lengths, out=ends[1:])
    data, indices, starts = np.empty(listed), np.empty(listed, index_type), ends.astype(index_type)
    table[:, _PLACE], table[:, _FOUND] = table[:, _ADDRESS], 0
    _run(_Fill(index_type.itemsize), table, ends, indices, data)
    if (outside := table[:, _FOUND] >= _OUTSIDE).any():
        raise blocks[int(outside.argmax())].error("it lists a cell outside itself")
    return Rows(data, indices, starts, not table[:, _FOUND].any())
