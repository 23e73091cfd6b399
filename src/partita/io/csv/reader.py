"""Reading a CSV matrix or frame: parse the chunks, then settle which empty rows and columns are data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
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
    kept = _kept_rows(np.concatenate([piece.blank for piece in pieces]), parser, kinds)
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


def _kept_rows(blank: NDArray[np.bool_], parser: ChunkParser, kinds: Sequence[str] = ()) -> NDArray[np.bool_]:
    """The rows that are data: all but the empty ones that spreadsheets leave at the end.

    A stated size, or `fill`, says otherwise. `kinds` are a frame's column types.
    """
    kept, options = ~blank, parser.options
    with_values = int(np.count_nonzero(kept))
    if options.rows == with_values or not blank.any():
        return kept
    through_last_value = len(kept) - int(kept[::-1].argmax()) if with_values else 0
    is_one_column = parser.layout.width == 1
    if options.rows is None and parser.fills and not is_one_column:
        return np.ones_like(kept)
    count = max(options.rows or 0, through_last_value)
    kept[:count] = True
    if not blank[:count].any() or parser.fills:
        return kept
    place = f"{options.name}: row {int(blank.argmax()) + 1:,} of the data is empty"
    skipping = f"set rows={with_values} to skip such rows"
    if options.fill is False and "" not in options.naStrings:
        raise PartitaError(f"{place}, and fill=FALSE; {skipping}")
    if unfit := [kind for kind in kinds if not kind.startswith(("FP", "STRING"))]:
        raise PartitaError(f"{place}, and {unfit[0]} has no missing value; set default=, or {skipping}")
    if is_one_column and options.rows is None:  # a stray line end, or how a spreadsheet saves a missing value
        raise PartitaError(f"{place}; {skipping}, or rows={count} to read them as missing values")
    return kept
