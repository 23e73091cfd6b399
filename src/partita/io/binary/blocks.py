"""Matrix blocks as a file stores them: checked, and cut by rows.

A large sparse matrix may have millions of blocks with a few cells each, so heads are checked, and
ultra-sparse blocks decoded, a batch at a time. Dense and sparse blocks stay as they are stored.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Shape, shape_text
from partita.io.binary.grid import (
    DEDUPLICATED,
    DENSE,
    EMPTY,
    SPARSE,
    ULTRA_SPARSE,
    Grid,
    count_layout,
    ultra_sparse_entry,
)
from partita.io.binary.sequence_file import TOO_LONG, TOO_SHORT, Cursor, Record, block_error
from partita.io.patches import Bounds, Cells, joined_cells, overlaps

BATCH_BYTES = 1 << 20  # blocks are converted while they are in the cache
_BLOCK_OVERHEAD = 256
_WORD = np.dtype(">u4")
# A record's key and the start of its value. Only an ultra-sparse block is sure to have this count.
_HEAD = np.dtype(
    [("down", ">i8"), ("across", ">i8"), ("rows", ">i4"), ("cols", ">i4"), ("kind", "u1"), ("listed", ">i4")]
)
_BEFORE_COUNT = _HEAD.itemsize - 4


class Stored(NamedTuple):
    """A dense or sparse block whose place and length have been checked."""

    file: str
    offset: int
    top: int
    left: int
    shape: Shape
    kind: int
    listed: int  # the cells it stores, which in a dense block include zeros
    payload: NDArray[Any]

    def error(self, problem: str) -> PartitaError:
        return block_error(self.file, self.offset, problem)

    @property
    def nbytes(self) -> int:
        return self.payload.nbytes + _BLOCK_OVERHEAD

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Stored]]:
        (height, width), payload = self.shape, self.payload
        shares = list(overlaps(bounds, self.top, height))
        if len(shares) == 1:
            yield shares[0][0], self
            return
        if self.kind == SPARSE:
            from partita.io.binary.sparse_rows import row_lengths

            before = np.append(0, np.cumsum(row_lengths(self))).tolist()
        for number, start, stop in shares:
            if self.kind == SPARSE:
                own = payload[start + 3 * before[start] : stop + 3 * before[stop]]
                listed = before[stop] - before[start]
            else:
                own = payload[start:stop]
                listed = own.size
            shape = stop - start, width
            yield number, self._replace(top=self.top + start, shape=shape, listed=listed, payload=own)


class Places(NamedTuple):
    """Where some blocks of a file lie, so that a repeated one can be found."""

    file: str
    corners: Cells  # each block's first row and column, with its offset in the file as the value

    @property
    def nbytes(self) -> int:
        return self.corners.nbytes

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Places]]:
        return ((number, Places(self.file, own)) for number, own in self.corners.split(bounds))


def check_each_once(places: list[Places]) -> None:
    tops, lefts, offsets = joined_cells((each.corners for each in places), 0)
    order = np.lexsort((lefts, tops))
    repeats = order[1:][(np.diff(tops[order]) == 0) & (np.diff(lefts[order]) == 0)]
    if len(repeats):
        first, ends = repeats.min(), np.cumsum([len(each.corners.rows) for each in places])
        raise block_error(
            places[np.searchsorted(ends, first, "right")].file,
            int(offsets[first]),
            f"it is the second one at row {tops[first] + 1:,}, column {lefts[first] + 1:,}",
        )


def block_patches(records: Iterable[Record], grid: Grid) -> Iterator[Places | Cells | Stored]:
    batch: list[Record] = []
    size = 0
    for record in records:
        if batch and (size >= BATCH_BYTES or record.part is not batch[0].part):
            yield from _patches(batch, grid)
            batch, size = [], 0
        batch.append(record)
        size += len(record.data) + _BLOCK_OVERHEAD
    if batch:
        yield from _patches(batch, grid)


def _patches(records: list[Record], grid: Grid) -> Iterator[Places | Cells | Stored]:
    size = _HEAD.itemsize
    heads = np.frombuffer(b"".join([record.data[:size].ljust(size, b"\0") for record in records]), _HEAD)
    lengths = np.array([len(record.data) for record in records])
    _check_heads(records, heads, lengths, grid)
    if not all(grid.shape):
        return
    tops, lefts = (heads["down"] - 1) * grid.height, (heads["across"] - 1) * grid.width
    offsets = np.array([record.offset for record in records], np.float64)
    yield Places(records[0].part.name, Cells(tops, lefts, offsets))
    for is_wide in (False, True):  # whose entries have a column
        alike = np.flatnonzero((heads["kind"] == ULTRA_SPARSE) & ((heads["cols"] > 1) == is_wide))
        if len(alike):
            own = [records[index] for index in alike.tolist()]
            yield _ultra_sparse_cells(own, heads[alike], lengths[alike], tops[alike], lefts[alike])
    for index in np.flatnonzero(heads["kind"] > ULTRA_SPARSE).tolist():
        _, _, rows, cols, kind, _ = heads[index].item()
        yield _stored(records[index], int(tops[index]), int(lefts[index]), (rows, cols), kind)


def _refuse(records: list[Record], faulty: NDArray[Any], problem: str) -> None:
    if faulty.any():
        raise records[faulty.argmax()].error(problem)


def _check_heads(records: list[Record], heads: NDArray[Any], lengths: NDArray[Any], grid: Grid) -> None:
    _refuse(records, lengths < _BEFORE_COUNT, TOO_SHORT)
    fits = np.ones(len(heads), bool)
    axes = ("down", "across"), ("rows", "cols"), (grid.height, grid.width), grid.shape, grid.counts
    for place, extent, step, total, count in zip(*axes, strict=True):
        fits &= (heads[place] >= 1) & (heads[place] <= count)
        fits &= heads[extent] == np.minimum(step, total - (heads[place] - 1) * step)
    is_empty = heads["kind"] == EMPTY
    if not all(grid.shape):  # Apache writes one block even for no cells
        fits = is_empty & ((heads["rows"] == 0) | (heads["cols"] == 0))
    if not fits.all():
        down, across, rows, cols, *_ = heads[fits.argmin()].item()
        top, left = (down - 1) * grid.height, (across - 1) * grid.width
        raise records[fits.argmin()].error(
            f"{shape_text((rows, cols))} cells from row {top + 1:,}, column {left + 1:,} do not fit the "
            f"stated size, {shape_text(grid.shape)} in blocks of {shape_text((grid.height, grid.width))}"
        )
    _refuse(records, is_empty & (lengths > _BEFORE_COUNT), TOO_LONG)


def _ultra_sparse_cells(
    records: list[Record], heads: NDArray[Any], lengths: NDArray[Any], tops: NDArray[Any], lefts: NDArray[Any]
) -> Cells:
    """The cells of blocks that are all one column wide, or all wider, at their places in the whole matrix."""
    entry, counts, start = ultra_sparse_entry(heads["cols"][0]), heads["listed"].astype(int), _HEAD.itemsize
    _refuse(records, counts < 0, "its count of non-zeros is negative")
    _refuse(records, lengths < start + counts * entry.itemsize, TOO_SHORT)
    _refuse(records, lengths > start + counts * entry.itemsize, TOO_LONG)
    entries = np.frombuffer(b"".join([record.data[start:] for record in records]), entry)
    owners = np.repeat(np.arange(len(records)), counts)
    rows = entries["row"]
    cols = entries["col"] if heads["cols"][0] > 1 else np.zeros_like(rows)
    if (outside := (rows >= heads["rows"][owners]) | (cols >= heads["cols"][owners])).any():
        raise records[owners[outside.argmax()]].error("it lists a cell outside itself")
    return Cells(rows + tops[owners], cols + lefts[owners], entries["value"].astype(np.float64))


def _stored(record: Record, top: int, left: int, shape: Shape, kind: int) -> Stored:
    cursor, (rows, cols) = Cursor(record), shape
    cursor.take(_BEFORE_COUNT)
    if kind == DENSE:
        listed, payload = rows * cols, cursor.array(">f8", rows * cols).reshape(shape)
    elif kind == SPARSE:
        (listed,) = cursor.fields(count_layout(shape))
        if listed < 0:
            raise record.error("its count of non-zeros is negative")
        payload = cursor.array(_WORD, rows + 3 * listed)
    else:
        name = "deduplicated" if kind == DEDUPLICATED else f"of type {kind}"
        raise record.error(f"blocks that are {name} cannot be read")
    cursor.finish()
    return Stored(record.part.name, record.offset, top, left, shape, kind, listed, payload)
