"""Reading a CSV matrix or frame: parse the chunks, then settle which empty rows and columns are data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.frames import DTYPES, Frame
from partita.blocks.matrices import Dense
from partita.io.csv.chunks import ChunkParser, Rows
from partita.io.csv.gaps import Blanks, dropped_rows, may_drop_last_column
from partita.io.csv.layout import find_layout
from partita.io.options import Options
from partita.io.parts import CHUNK_BYTES, Part, count_line_ends
from partita.io.reading import RowReader
from partita.io.resources import check_fits, on_threads
from partita.io.spans import Span, Spread, chunks_of, cut_spans, likely_count

# Arrow has a cost for each column of each chunk, so a wide file gets larger chunks.
_BYTES_PER_COLUMN = 4 << 10
_LARGEST_CHUNK = 64 << 20


class Gaps(NamedTuple):
    """The empty rows of a partition, and whether its last column is empty. As a change: what to drop."""

    rows: Blanks
    last_column: bool


class CsvReader(RowReader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        self.layout = find_layout(parts, options)
        self.check_could_hold(options.rows if self.layout.width else None, "rows that are stated for it")
        self.shape = max(options.rows or 0, 100), self.layout.width  # a column itself takes room

    def likely_bytes(self) -> float:
        return 8 * self.layout.width * likely_count(self.parts, self.layout.starts, count_line_ends)

    def pieces(self, count: int, spread: Spread) -> list[Span]:
        return cut_spans(self.parts, self.layout.starts, count, spread)

    def parser(self) -> ChunkParser:
        return ChunkParser(self.layout, self.options)

    def names(self, width: int) -> list[str]:
        given = [*(self.layout.names or ()), *[""] * width]
        return [given[index] or f"C{index + 1}" for index in range(width)]

    def dropped(self, gaps: Sequence[Gaps]) -> list[Gaps]:
        rows = dropped_rows([each.rows for each in gaps], self.parser())
        last_column = all(each.last_column for each in gaps)
        self.options.check_shape((sum(blanks.kept() for blanks in rows), self.layout.width - last_column))
        return [Gaps(blanks, last_column) for blanks in rows]


class _MatrixReader(CsvReader):
    def read(self, pieces: Sequence[Span]) -> tuple[Dense, Gaps]:
        width = self.layout.width
        if not width:
            return np.empty((0, 0)), Gaps(Blanks(0), False)
        parser = self.parser()
        size = min(max(CHUNK_BYTES, width * _BYTES_PER_COLUMN), _LARGEST_CHUNK)
        text_bytes = sum(min(span.stop, span.part.size) - span.start for span in pieces)
        matrix, blanks = _gathered(
            on_threads(parser.numbers, chunks_of(pieces, size)), width, text_bytes / size
        )
        return matrix, Gaps(blanks, may_drop_last_column(parser) and bool(np.isnan(matrix[:, -1]).all()))

    def settle(self, notes: Sequence[Gaps]) -> Sequence[Gaps | None]:
        if not self.layout.width:  # only the stated size tells the rows
            return [Gaps(Blanks(self.options.rows or 0), False), *[None] * (len(notes) - 1)]
        return [
            gaps if gaps.last_column or gaps.rows.bits is not None else None for gaps in self.dropped(notes)
        ]

    def finish(self, value: Dense, change: Gaps) -> Dense:
        if not self.layout.width:
            return np.empty((change.rows.rows, 0))
        return value[~change.rows.mask(), : self.layout.width - change.last_column]


plan_matrix = _MatrixReader


def _gathered(pieces: Iterator[Rows], width: int, expected_pieces: float) -> tuple[Dense, Blanks]:
    """Copy each piece into one matrix as it arrives, so that the numbers are never held twice.

    The matrix starts at the size that the first piece suggests. Rows left untouched take no memory.
    """
    matrix, filled, blanks = np.empty((0, width)), 0, []
    for values, blank in pieces:
        needed = filled + len(values)
        if not filled:
            matrix = np.empty((max(needed, int(1.1 * expected_pieces * needed)), width))
        elif needed > len(matrix):
            matrix.resize((int(1.25 * needed), width), refcheck=False)
        matrix[filled:needed] = values
        filled = needed
        blanks.append(blank)
    matrix.resize((filled, width), refcheck=False)
    return matrix, Blanks.of(blanks)


def read_frame(parts: list[Part], options: Options) -> Frame:
    reader = _MatrixReader(parts, options)
    check_fits(options.name, reader.shape)
    layout = reader.layout
    if not (width := layout.width):
        return Frame([], rows=options.rows or 0)
    parser = reader.parser()
    may_drop = may_drop_last_column(parser) and len(options.schema or ()) != width
    kinds = (*options.column_types(width - 1), "STRING") if may_drop else options.column_types(width)
    pieces = [parser.columns(span.whole(), kinds) for span in reader.pieces(1, map)]
    (dropped,) = dropped_rows([Blanks.of([piece.blank for piece in pieces])], parser, kinds)
    kept = ~dropped.mask()
    columns: list[NDArray[Any]] = [
        np.concatenate([piece.values[index] for piece in pieces], dtype=DTYPES[kind])[kept]
        for index, kind in enumerate(kinds)
    ]
    if may_drop and not any(columns[-1]):
        columns.pop()
    options.column_types(len(columns))
    options.check_shape((len(columns[0]), len(columns)))
    return Frame(columns, reader.names(len(columns)), notes=layout.notes)
