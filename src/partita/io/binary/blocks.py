"""A matrix block as a file stores it: checked, and cut by rows, without being decoded."""

from __future__ import annotations

from collections.abc import Iterator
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
from partita.io.binary.sequence_file import Cursor, Record, block_error
from partita.io.patches import Bounds, overlaps

_NOTHING = np.empty(0)
_WORD = np.dtype(">u4")


class Stored(NamedTuple):
    """A block whose place and length have been checked."""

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
        return self.payload.nbytes + 256

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Stored]]:
        (height, width), payload = self.shape, self.payload
        shares = list(overlaps(bounds, self.top, height))
        if len(shares) == 1:
            yield shares[0][0], self
            return
        if self.kind == SPARSE:
            from partita.io.binary.sparse_rows import row_lengths

            before = np.append(0, np.cumsum(row_lengths(self))).tolist()
        elif self.kind == ULTRA_SPARSE and (payload["row"] >= height).any():
            raise self.error("it lists a cell outside itself")
        for number, start, stop in shares:
            if self.kind == SPARSE:
                own = payload[start + 3 * before[start] : stop + 3 * before[stop]]
                listed = before[stop] - before[start]
            elif self.kind == ULTRA_SPARSE:
                own = payload[(payload["row"] >= start) & (payload["row"] < stop)]
                own["row"] -= start
                listed = len(own)
            else:
                own = payload[start:stop]
                listed = own.size
            shape = stop - start, width
            yield number, self._replace(top=self.top + start, shape=shape, listed=listed, payload=own)


def stored_blocks(records: Iterator[Record], grid: Grid) -> Iterator[Stored]:
    for record in records:
        cursor = Cursor(record)
        down, across, rows, cols, kind = cursor.fields(">qqiiB")
        top, left, shape = (down - 1) * grid.height, (across - 1) * grid.width, (rows, cols)
        if kind == EMPTY and not (rows and cols) and not all(grid.shape):
            continue
        if min(down, across, rows, cols) < 1 or shape != grid.block_shape(down - 1, across - 1):
            raise record.error(
                f"{shape_text(shape)} cells from row {top + 1:,}, column {left + 1:,} do not fit the "
                f"stated size, {shape_text(grid.shape)} in blocks of {shape_text((grid.height, grid.width))}"
            )
        listed, payload = _payload(cursor, kind, shape)
        cursor.finish()
        yield Stored(record.part.name, record.offset, top, left, shape, kind, listed, payload)


def _payload(cursor: Cursor, kind: int, shape: Shape) -> tuple[int, NDArray[Any]]:
    rows, cols = shape
    if kind == EMPTY:
        return 0, _NOTHING
    if kind == DENSE:
        return rows * cols, cursor.array(">f8", rows * cols).reshape(shape)
    if kind not in (SPARSE, ULTRA_SPARSE):
        name = "deduplicated" if kind == DEDUPLICATED else f"of type {kind}"
        raise cursor.record.error(f"blocks that are {name} cannot be read")
    (listed,) = cursor.fields(count_layout(shape) if kind == SPARSE else ">i")
    if listed < 0:
        raise cursor.record.error("its count of non-zeros is negative")
    if kind == SPARSE:
        return listed, cursor.array(_WORD, rows + 3 * listed)
    return listed, cursor.array(ultra_sparse_entry(cols), listed)
