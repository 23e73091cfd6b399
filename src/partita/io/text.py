"""SystemML's `text`: a line of `row column value` for each cell that is not zero or missing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow.compute as pc

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import Block, from_cells
from partita.io.arrow import strings, to_mask
from partita.io.batches import Band, row_batches
from partita.io.cells import NO_CELL, no_such_cell, read_cells, write_cells
from partita.io.fields import BadField, joined, line_bytes, parse_column, spell
from partita.io.options import Options
from partita.io.parts import Part, count_line_ends, decoded, quoted
from partita.io.patches import CELL_BYTES, Cells, joined_cells
from partita.io.reading import PatchReader
from partita.io.resources import check_fits, stored_bytes
from partita.io.spans import Span, Spread, cut_spans, likely_count

# In a frame the value is the rest of the line. The last group catches a line of any other form.
_FRAME_LINE = re.compile(r"^[ \t]*+(?:(-?\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(.*))?|(.+))$", re.M | re.A)
_STATISTICS_ROWS = (-1, -2)  # where Apache keeps a column's distinct count and missing value


class _Reader(PatchReader):
    may_be_sparse = True
    listed = 0

    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        self.shape = options.known_shape()
        self._starts = [part.text_start() for part in parts]

    def likely_bytes(self) -> float:
        cells = likely_count(self.parts, self._starts, count_line_ends)
        return max(stored_bytes(self.shape, cells), CELL_BYTES * cells)

    def pieces(self, count: int, spread: Spread) -> list[Span]:
        return cut_spans(self.parts, self._starts, count, spread)

    def patches(self, pieces: Sequence[Span]) -> Iterator[Cells]:
        return read_cells(pieces, self.shape)

    def band(self, patches: Iterator[Cells], top: int, bottom: int) -> tuple[Block, int]:
        width, cells = self.shape[1], joined_cells(patches, top)
        return from_cells((bottom - top, width), *_last_of_each(cells, width)), len(cells.values)

    def settle(self, remarks: Sequence[Any], notes: Sequence[int]) -> None:
        """Nothing else shows that the file was cut short."""
        if sum(notes) < (self.options.nnz or 0):
            raise self.options.contradiction("nnz", f"only {sum(notes):,} cells")


plan_matrix = _Reader


def _last_of_each(cells: Cells, width: int) -> Cells:
    keys = np.sort(cells.rows * width + cells.cols)  # an overflow can only raise a false alarm
    if (keys[1:] != keys[:-1]).all():
        return cells
    order = np.lexsort((cells.cols, cells.rows))
    differs = (np.diff(cells.rows[order]) != 0) | (np.diff(cells.cols[order]) != 0)
    return cells.take(order[np.append(differs, True)])


def write_matrix(band: Band, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    write_cells(band, stream)
    if not options.nnz and band.announced is not None:
        stream.write(NO_CELL)
    return {}


def read_frame(parts: list[Part], options: Options) -> Frame:
    shape = options.known_shape()
    check_fits(options.name, (max(shape[0], 100), shape[1]))  # even a column with no rows takes room
    fields = np.full(shape, None, dtype=object)
    for part in parts:
        text = decoded(part.read(), part.name).replace("\r\n", "\n").replace("\r", "\n")
        for line in _FRAME_LINE.finditer(text):
            row, col = int(line[1] or 0), int(line[2] or 0)
            if 1 <= row <= shape[0] and 1 <= col <= shape[1]:
                fields[row - 1, col - 1] = (line[3] or "").rstrip(" \t") or None
            elif line[4] or (row not in _STATISTICS_ROWS and (row, col) != (0, 0)):
                problem = f"{quoted(line[0])} is not 'row column value'"
                number = text.count("\n", 0, line.start()) + 1
                raise PartitaError(
                    f"{part.name}, line {number}: {problem if line[4] else no_such_cell(row, col, shape)}"
                )
    columns = []
    for index, kind in enumerate(options.column_types(shape[1])):
        try:
            columns.append(parse_column(strings(fields[:, index].tolist()), kind, 0.0))
        except BadField as bad:
            raise PartitaError(
                f"{options.name}, row {bad.index + 1}, column {index + 1}: {bad.problem}"
            ) from None
    return Frame(columns, rows=shape[0])


def write_frame(frame: Frame, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    for index, column in enumerate(frame.columns):
        for batch in row_batches((frame.rows, 1)):
            fields = spell(column[batch])
            unfit = to_mask(pc.match_substring_regex(fields, r"[\r\n]|^[ \t]|[ \t]$"))
            if unfit.any():
                raise PartitaError(
                    f"{options.name}, row {batch.start + int(unfit.argmax()) + 1}, column {index + 1}: the "
                    'format text cannot hold a line break, or blanks around a string; use format="csv"'
                )
            rows = np.arange(batch.start, batch.stop) + 1
            lines = joined([spell(rows), spell(np.full(len(rows), index + 1)), fields], " ")
            stream.write(line_bytes(lines.filter(fields.is_valid())))
    return {}
