"""LIBSVM: `label index:value ...` for each row. The label is the matrix's last column."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from io import BufferedIOBase
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, from_cells, to_dense
from partita.io.arrow import to_arrow
from partita.io.batches import Band, nonzero_cells, stored_batches
from partita.io.fields import checked_separator, joined, joined_runs, line_bytes, spell
from partita.io.options import Options
from partita.io.parts import Part, count_line_ends
from partita.io.patches import CELL_BYTES
from partita.io.reading import RowReader
from partita.io.resources import check_fits, on_threads
from partita.io.spans import Chunk, Span, Spread, chunks_of, cut_spans, likely_count
from partita.io.tokens import Tokens, outside, without_comments

_LARGEST_INDEX = 2**53 - 1


class _Rows(NamedTuple):
    labels: Dense
    lengths: NDArray[Any]
    indexes: NDArray[Any]  # as the file has them
    values: Dense


class _Note(NamedTuple):
    rows: int
    first_index: int
    last_index: int


class _Columns(NamedTuple):
    """What only the whole input shows, and where a partition starts."""

    first_index: int
    features: int
    top: int


class _Reader(RowReader):
    may_be_sparse = True

    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        self.check_could_hold(options.rows, "rows that are stated for it")
        self._starts = [part.text_start() for part in parts]

    def likely_bytes(self) -> float:
        mark = self.options.indSep.encode()
        cells = likely_count(self.parts, self._starts, lambda data: data.count(mark) + count_line_ends(data))
        return 2 * CELL_BYTES * cells  # more than either storage takes, unless it is barely dense

    def pieces(self, count: int, spread: Spread) -> list[Span]:
        return cut_spans(self.parts, self._starts, count, spread)

    def read(self, pieces: Sequence[Span]) -> tuple[_Rows, _Note]:
        nothing = _Rows(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        parsed = on_threads(partial(_parse, self.options), chunks_of(pieces))
        rows = _Rows(*map(np.concatenate, zip(nothing, *parsed, strict=True)))
        return rows, _Note(
            len(rows.labels), int(rows.indexes.min(initial=1)), int(rows.indexes.max(initial=0))
        )

    def settle(self, notes: Sequence[_Note]) -> list[_Columns]:
        options = self.options
        *tops, rows = accumulate((note.rows for note in notes), initial=0)
        if not rows and options.rows is None:
            raise PartitaError(f"{options.name} is empty")
        if options.rows not in (None, rows):
            raise options.contradiction("rows", f"{rows:,} rows")
        first_index = min(note.first_index for note in notes)
        if options.zero_based is not None:
            if not (first_index or options.zero_based):
                raise options.contradiction("zero_based", "an index 0")
            first_index = 0 if options.zero_based else 1
        features = _feature_count(options, max(note.last_index for note in notes) + 1 - first_index)
        return [_Columns(first_index, features, top) for top in tops]

    def finish(self, value: _Rows, change: _Columns) -> Block:
        labels, lengths, indexes, values = value
        first_index, features, top = change
        ends = np.cumsum(lengths)
        beyond = indexes >= features + first_index
        if beyond.any():
            cell = int(beyond.argmax())
            raise PartitaError(
                f"{self.options.name}, row {top + np.searchsorted(ends, cell, 'right') + 1}: index "
                f"{indexes[cell]} is beyond the {features:,} features that cols allows"
            )
        shape = (len(labels), features + 1)
        check_fits(self.options.name, shape, len(values) + len(labels))
        rows = np.repeat(np.arange(len(labels)), lengths + 1)
        cols = np.insert(indexes, ends, features + first_index)
        cols -= first_index
        return from_cells(shape, rows, cols, np.insert(values, ends, labels))


plan_matrix = _Reader


def _feature_count(options: Options, used: int) -> int:
    if options.features is not None:
        if options.cols not in (None, options.features, options.features + 1):
            raise options.contradiction("cols", f"{options.features:,} features according to the call")
        return options.features
    if options.cols is None:
        return used
    return options.cols if used >= options.cols else options.cols - 1


def _parse(options: Options, chunk: Chunk) -> _Rows:
    data = without_comments(chunk.read(), b"#")
    marks = {options.indSep: b":", options.sep or " ": b" "}
    for mark in sorted(marks, key=len, reverse=True):  # one may be part of the other
        data = data.replace(mark.encode(), marks[mark]) if mark.encode() != marks[mark] else data
    tokens = Tokens(chunk, data, b",:")
    place = np.arange(len(tokens.starts)) - np.repeat(tokens.firsts, tokens.counts)
    is_index = (place & 1).astype(bool)
    is_value = ~is_index & (place > 0)
    malformed = (tokens.bytes[tokens.stops] == ord(":")) != is_index
    malformed |= (tokens.bytes[tokens.starts - 1] == ord(":")) != is_value
    malformed[(tokens.firsts + tokens.counts - 1)[tokens.counts % 2 == 0]] = True
    if malformed.any():
        raise tokens.error(
            int(malformed.argmax()), f"expected a label, then index{options.indSep}value pairs"
        )
    numbers = tokens.numbers()
    index_tokens = np.flatnonzero(is_index)
    indexes = numbers[index_tokens]
    wrong = outside(indexes, 0, _LARGEST_INDEX)
    if wrong.any():
        raise tokens.error(int(index_tokens[wrong.argmax()]), f"{indexes[wrong.argmax()]:g} is not an index")
    lengths = tokens.counts // 2
    rows = np.repeat(np.arange(len(lengths)), lengths)
    same_row = rows[1:] == rows[:-1]
    if (same_row & (indexes[1:] <= indexes[:-1])).any():
        order = np.lexsort((indexes, rows))
        repeated = order[1:][same_row & (np.diff(indexes[order]) == 0)]
        if len(repeated):
            raise tokens.error(
                int(index_tokens[repeated[0]]), f"index {indexes[repeated[0]]:.0f} is repeated"
            )
    return _Rows(numbers[tokens.firsts], lengths, indexes.astype(np.int64), numbers[index_tokens + 1])


def write_matrix(band: Band, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    if not options.cols:
        raise PartitaError(f"{options.name}: LIBSVM needs a last column to hold the labels")
    sep = checked_separator(options.sep or " ", "sep", options.name)
    if checked_separator(options.indSep, "indSep", options.name) == sep or "#" in sep + options.indSep:
        raise PartitaError(f"{options.name}: sep and indSep must differ, and '#' would start a comment")

    def lines(batch: tuple[int, Block]) -> bytes:
        _, piece = batch
        labels = spell(to_dense(piece[:, -1:]).ravel())
        rows, cols, values = nonzero_cells(piece[:, :-1])
        offsets = np.searchsorted(rows, np.arange(len(labels) + 1))
        pairs = joined_runs(joined([spell(cols + 1), spell(values)], options.indSep), offsets, sep)
        return line_bytes(pc.if_else(to_arrow(np.diff(offsets) > 0), joined([labels, pairs], sep), labels))

    stream.writelines(on_threads(lines, band.batches(stored_batches)))
    return {"sep": sep, "indSep": options.indSep}
