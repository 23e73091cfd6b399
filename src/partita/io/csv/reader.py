"""Reading a CSV matrix or frame: parse the chunks, then settle which empty rows and columns are data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.blocks.frames import DTYPES, Frame
from partita.blocks.matrices import Dense
from partita.io.csv.chunks import ChunkParser, Rows
from partita.io.csv.layout import Layout, find_layout
from partita.io.options import Options
from partita.io.parts import CHUNK_BYTES, Part
from partita.io.resources import check_fits, on_threads

# Arrow has a cost for each column of each chunk, so a wide file gets larger chunks.
_BYTES_PER_COLUMN = 4 << 10
_LARGEST_CHUNK = 64 << 20


def read_matrix(parts: list[Part], options: Options) -> Dense:
    layout = _checked_layout(parts, options)
    if not layout.width:
        return np.empty((options.rows or 0, 0))
    parser = ChunkParser(layout, options)
    size = min(max(CHUNK_BYTES, layout.width * _BYTES_PER_COLUMN), _LARGEST_CHUNK)
    chunks = (c for part, start in zip(parts, layout.starts, strict=True) for c in part.chunks(start, size))
    text_bytes = sum(part.size for part in parts)
    matrix, blank = _gathered(on_threads(parser.numbers, chunks), layout.width, text_bytes / size)
    kept = _kept_rows(blank, parser)
    if not kept.all():
        matrix = matrix[kept]
    if _may_drop_last_column(parser) and np.isnan(matrix[:, -1]).all():
        matrix = matrix[:, :-1].copy()
    options.check_shape(matrix.shape)
    return matrix


def _gathered(pieces: Iterator[Rows], width: int, expected_pieces: float) -> Rows:
    """Copy each piece into one matrix as it arrives, so that the numbers are never held twice.

    The matrix starts at the size that the first piece suggests. Rows left untouched take no memory.
    """
    matrix, filled, blanks = np.empty((0, width)), 0, [np.zeros(0, dtype=bool)]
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
    return Rows(matrix, np.concatenate(blanks))


def read_frame(parts: list[Part], options: Options) -> Frame:
    layout = _checked_layout(parts, options)
    if not layout.width:
        return Frame([], rows=options.rows or 0)
    parser = ChunkParser(layout, options)
    width = layout.width
    may_drop = _may_drop_last_column(parser) and len(options.schema or ()) != width
    kinds = (*options.column_types(width - 1), "STRING") if may_drop else options.column_types(width)
    # Quoted text may hold line ends, so a part cannot be cut at them.
    chunks = (part.rest(start) for part, start in zip(parts, layout.starts, strict=True))
    pieces = [parser.columns(chunk, kinds) for chunk in chunks]
    kept = _kept_rows(np.concatenate([piece.blank for piece in pieces]), parser)
    columns: list[NDArray[Any]] = [
        np.concatenate([piece.values[index] for piece in pieces], dtype=DTYPES[kind])[kept]
        for index, kind in enumerate(kinds)
    ]
    if may_drop and not any(columns[-1]):
        columns.pop()
    options.column_types(len(columns))
    options.check_shape((len(columns[0]), len(columns)))
    names = [*(layout.names or ()), *[""] * width]
    names = [names[index] or f"C{index + 1}" for index in range(len(columns))]
    return Frame(columns, names, notes=layout.notes)


def _checked_layout(parts: list[Part], options: Options) -> Layout:
    layout = find_layout(parts, options)
    check_fits(options.name, (max(options.rows or 0, 100), layout.width))  # a column itself takes room
    return layout


def _may_drop_last_column(parser: ChunkParser) -> bool:
    """A separator at the end of every line makes no column, unless empty fields are known to be data."""
    layout, options = parser.layout, parser.options
    return layout.ends_in_separator and not parser.fills and options.cols != layout.width


def _kept_rows(blank: NDArray[np.bool_], parser: ChunkParser) -> NDArray[np.bool_]:
    """The rows that are data. An empty row is data if the stated size or `fill` says so."""
    kept = ~blank
    if blank.any():
        through_last_value = len(kept) - int(kept[::-1].argmax()) if kept.any() else 0
        stated = parser.options.rows
        if stated is None and parser.fills:
            kept[: through_last_value if parser.layout.width == 1 else None] = True
        elif stated is not None and stated != np.count_nonzero(kept):
            kept[: max(stated, through_last_value)] = True
    return kept
