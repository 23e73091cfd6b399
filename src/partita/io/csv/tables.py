"""Reading CSV as an Arrow table, whose columns get the types that hold all their values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.blocks.errors import PartitaError
from partita.io.arrow import ARROW_TYPES, Array, to_arrow
from partita.io.csv.decorated import undecorated
from partita.io.csv.gaps import Blanks, may_drop_last_column
from partita.io.csv.kinds import agreed, can_be_cast, inferred, typed
from partita.io.csv.quotes import between_records
from partita.io.csv.reader import CsvReader, Gaps
from partita.io.fields import BadField
from partita.io.options import Options
from partita.io.parts import Part, quoted
from partita.io.spans import Span, Spread, likely_count


class _Note(NamedTuple):
    """As a change, it has the kinds that were agreed, and pieces only if their text is needed again."""

    pieces: Sequence[Span] | None
    kinds: Sequence[str]
    gaps: Gaps


class _TableReader(CsvReader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        width = self.layout.width
        if not width:
            raise PartitaError(f"{options.name} has no columns")
        self._may_drop = may_drop_last_column(self.parser()) and len(options.schema or ()) != width
        self._declared: Sequence[str] | None = None
        if options.data_type == "matrix":
            self._declared = ("FP64",) * width
        elif options.schema:
            self._declared = options.column_types(width - self._may_drop) + ("STRING",) * self._may_drop
        if unknown := set(options.text_columns).difference(self.names(width)):
            raise PartitaError(
                f"{options.name} has no column {quoted(min(unknown))}, which text_columns lists"
            )

    def likely_bytes(self) -> float:
        return super().likely_bytes() + likely_count(self.parts, self.layout.starts, len)

    def pieces(self, count: int, spread: Spread) -> list[Span]:
        return between_records(super().pieces(count, spread), self.layout.sep, spread)

    def read(self, pieces: Sequence[Span]) -> tuple[Any, _Note]:
        return self._parsed(pieces, self._declared)

    def _parsed(self, pieces: Sequence[Span], declared: Sequence[str] | None) -> tuple[Any, _Note]:
        parser, marks = self.parser(), self.layout.marks
        chunks = [span.whole() for span in pieces]
        fields = [parser.fields(chunk, chunk.read()) for chunk in chunks]
        kinds, columns, last_is_empty = [], [], False
        names, as_text = self.names(self.layout.width), set(self.options.text_columns)
        for index, name in enumerate(names):
            own = [each.column(index) for each in fields]
            strings = own[0] if len(own) == 1 else pa.concat_arrays([pa.nulls(0, pa.large_string()), *own])
            last_is_empty = strings.null_count == len(strings)
            try:
                if declared is None and name in as_text:
                    kind, column = "STRING", pa.concat_arrays([strings])
                elif declared is None:
                    kind, column = inferred(strings, marks, name)
                else:
                    kind, column = declared[index], self._typed(pa.concat_arrays([strings]), declared[index])
            except BadField as bad:
                row = bad.index
                for chunk, piece in zip(chunks, own, strict=True):
                    if row < len(piece):
                        raise parser.faults.error(chunk, chunk.read(), row, index, bad.problem) from None
                    row -= len(piece)
                raise
            if (
                declared is not None
                and kind != "STRING"
                and column.null_count
                and not math.isnan(parser.empty)
            ):
                column = _filled(column, np.concatenate([each.empty[index] for each in fields]), parser.empty)
            kinds.append(kind)
            columns.append(column)
        gaps = Gaps(Blanks.of([each.blank for each in fields]), self._may_drop and last_is_empty)
        return pa.Table.from_arrays(columns, names), _Note(pieces, kinds, gaps)

    def _typed(self, fields: Array, kind: str) -> Array:
        marks = self.layout.marks
        try:
            return typed(fields, kind, marks)
        except BadField:
            if not self.options.decorated:
                raise
        return typed(undecorated(fields, marks), kind, marks)

    def settle(self, notes: Sequence[_Note]) -> Sequence[_Note | None]:
        kinds = list(self._declared or map(agreed, zip(*(note.kinds for note in notes), strict=True)))
        default = self.parser().empty
        lacks_default = self._declared is None and not math.isnan(default)  # which needs the type
        if lacks_default and not default.is_integer():
            kinds = ["FP64" if kind == "INT64" else kind for kind in kinds]
        changes: list[_Note | None] = []
        for note, gaps in zip(notes, self.dropped([note.gaps for note in notes]), strict=True):
            is_enough = not lacks_default and all(map(can_be_cast, note.kinds, kinds))
            is_right = is_enough and note.kinds == kinds and not gaps.last_column and gaps.rows.bits is None
            changes.append(None if is_right else _Note(None if is_enough else note.pieces, kinds, gaps))
        if self.options.schema:
            self.options.column_types(len(kinds) - all(note.gaps.last_column for note in notes))
        return changes

    def reread(self, change: _Note) -> Sequence[Span]:
        return change.pieces or ()

    def finish(self, value: Any, change: _Note) -> Any:
        pieces, kinds, gaps = change
        table = value if pieces is None else self._parsed(pieces, kinds)[0]
        table = table.cast(
            pa.schema(zip(table.column_names, map(ARROW_TYPES.get, kinds), strict=True)), False
        )
        table = table.select(range(len(kinds) - gaps.last_column))
        return table if gaps.rows.bits is None else table.filter(to_arrow(~gaps.rows.mask()))


plan_table = _TableReader


def _filled(column: Array, empty: Any, default: float) -> Array:
    if not pa.types.is_floating(column.type) and not default.is_integer():
        return column
    return pc.if_else(to_arrow(empty), to_arrow(np.array([default])).cast(column.type, safe=False)[0], column)
