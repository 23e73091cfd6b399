"""Parsing a run of CSV rows: straight to doubles where they are tidy, and by way of strings where not."""

from __future__ import annotations

import math
from codecs import BOM_UTF8
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense
from partita.io.arrow import Array, to_arrow, to_mask, to_rows
from partita.io.csv.faults import Faults
from partita.io.csv.formulas import unescaped
from partita.io.csv.layout import Layout
from partita.io.csv.records import unpadded
from partita.io.fields import MISSING_SPELLINGS, BadField, is_among, parse_column, parse_numbers, without
from partita.io.options import Options
from partita.io.spans import Chunk

_STAND_IN = b"\x1f"  # for a separator of several bytes, which Arrow does not take
_LAST_ROW = b"."
_LARGEST_BLOCK = 1 << 30


class Rows(NamedTuple):
    values: Any  # a matrix, or a frame's columns
    blank: NDArray[np.bool_]  # the rows whose fields are all empty


class Fields(NamedTuple):
    """Strings, column after column; null where the field is empty or one of `naStrings`."""

    strings: Array
    empty: NDArray[np.bool_]  # columns x rows
    blank: NDArray[np.bool_]

    def column(self, index: int) -> Array:
        return self.strings[index * len(self.blank) : (index + 1) * len(self.blank)]


class ChunkParser:
    def __init__(self, layout: Layout, options: Options) -> None:
        self.layout = layout
        self.options = options
        self.faults = Faults(layout, options)
        self.fills = options.fill is not False and (
            options.described or bool(options.fill) or options.default is not None
        )
        self.empty = (options.default or 0.0) if self.fills and "" not in options.naStrings else math.nan
        self._sep = layout.sep.encode()
        self._delimiter = self._sep if len(self._sep) == 1 else _STAND_IN
        self._names = [str(index) for index in range(layout.width)]
        # Arrow has one kind of null, so a chunk with both empty and missing fields may need the strings.
        missing = [*MISSING_SPELLINGS, *options.naStrings]
        self._nulls_are_empty = not math.isnan(self.empty) and not options.naStrings
        if math.isnan(self.empty) and options.fill is not False:
            missing.append("")
        self._as_doubles = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(self._names, pa.float64()),
            null_values=[""] if self._nulls_are_empty else missing,
            decimal_point=layout.marks.decimal,
        )
        self._as_strings = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(self._names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )

    def numbers(self, chunk: Chunk) -> Rows:
        data = chunk.read()
        return self._tidy_numbers(data) or self._untidy_numbers(chunk, data)

    def columns(self, chunk: Chunk, kinds: tuple[str, ...]) -> Rows:
        data = chunk.read()
        fields = self.fields(chunk, data)
        columns = []
        for index, kind in enumerate(kinds):
            strings = fields.column(index)
            try:
                columns.append(self._column(strings, kind, fields.empty[index], fields.blank))
            except BadField as bad:
                raise self.faults.error(chunk, data, bad.index, index, bad.problem) from None
        return Rows(columns, fields.blank)

    def _column(self, strings: Array, kind: str, empty: NDArray[np.bool_], blank: NDArray[np.bool_]) -> Any:
        listed = to_mask(strings.is_null()) & ~empty
        if kind.startswith("FP"):
            column = parse_column(strings, kind, self.empty, self.layout.marks)
            column[listed] = np.nan
            return column
        # Types with no missing value refuse one, unless it is in an empty row, which is judged later.
        unfit = listed | (empty & ~blank & math.isnan(self.empty))
        if kind != "STRING" and unfit.any():
            raise BadField(int(unfit.argmax()), f"{kind} has no missing value; set default=, or use FP64")
        return parse_column(strings, kind, 0.0 if math.isnan(self.empty) else self.empty, self.layout.marks)

    def _parse(self, data: bytes, conversion: Any) -> Any:
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=min(len(data) + 4, _LARGEST_BLOCK), column_names=self._names
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self._delimiter.decode(),
            newlines_in_values=conversion is self._as_strings,
            ignore_empty_lines=self.layout.width > 1,  # with one column, a blank line may be a row
        )
        if data.startswith(BOM_UTF8):  # here it is text, and Arrow skips one
            data = BOM_UTF8 + data
        return arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, conversion)

    def _delimited(self, data: bytes) -> bytes:
        if self._sep == self._delimiter:
            return data
        if _STAND_IN in data:
            raise PartitaError(f"{self.options.name} holds U+001F, so sep must be a single byte")
        return data.replace(self._sep, self._delimiter)

    def _tidy_numbers(self, data: bytes) -> Rows | None:
        """None where only the strings can tell what is meant."""
        if self.options.naStrings and self._is_padded(data):
            return None  # Arrow would miss a padded " -999" among the nulls, and then read it as a number
        try:
            table = self._parse(self._delimited(data), self._as_doubles)
        except (pa.ArrowInvalid, UnicodeDecodeError):
            return None
        values = to_rows(table)
        blank = np.zeros(len(values), dtype=bool)
        nulls = sum(column.null_count for column in table.columns)
        if not nulls:
            return Rows(values, blank)
        suspects = np.flatnonzero(np.isnan(values[:, 0]))
        blank[suspects] = np.isnan(values[suspects]).all(axis=1)
        if not self._nulls_are_empty:
            return None if blank.any() else Rows(values, blank)
        absent = np.isnan(values)
        if np.count_nonzero(absent) != nulls or (self.layout.width == 1 and b'"' in data):
            return None
        return Rows(np.where(absent, self.empty, values), blank)

    def _is_padded(self, data: bytes) -> bool:
        return any(blank in data for blank in (b" ", b"\t") if blank != self._sep)

    def _untidy_numbers(self, chunk: Chunk, data: bytes) -> Rows:
        fields = self.fields(chunk, data)
        try:
            values: Dense = parse_numbers(fields.strings, self.layout.marks).reshape(fields.empty.shape)
        except BadField:
            raise self._first_bad_number(chunk, data, fields) from None
        values[fields.empty] = self.empty
        return Rows(values.T, fields.blank)

    def _first_bad_number(self, chunk: Chunk, data: bytes, fields: Fields) -> PartitaError:
        """In the file's order, so that the message does not depend on where the chunks are cut."""
        by_row = np.arange(fields.empty.size).reshape(fields.empty.shape).T.ravel()
        try:
            parse_numbers(fields.strings.take(to_arrow(by_row)), self.layout.marks)
        except BadField as bad:
            return self.faults.error(chunk, data, *divmod(bad.index, self.layout.width), bad.problem)
        raise AssertionError("the order of the fields cannot matter")

    def fields(self, chunk: Chunk, data: bytes) -> Fields:
        if not data.isascii():
            chunk.decoded(data)
        width = self.layout.width
        tidy = unpadded(self._delimited(data), self._delimiter)
        # Arrow lets an unclosed quote swallow the rest. It then swallows this row too, which gives it away.
        line_end = b"" if not data or data.endswith((b"\n", b"\r")) else b"\n"
        try:
            table = self._parse(tidy + line_end + self._delimiter.join([_LAST_ROW] * width), self._as_strings)
        except pa.ArrowInvalid as error:
            raise self.faults.malformed(chunk, data, str(error)) from None
        if table.column(width - 1)[-1].as_py() != _LAST_ROW.decode():
            raise self.faults.malformed(chunk, data, "a quote is never closed")
        table = table.slice(0, table.num_rows - 1)
        strings = pa.concat_arrays([column.combine_chunks() for column in table.columns])
        if self._sep != self._delimiter:
            strings = pc.replace_substring(strings, self._delimiter.decode(), self.layout.sep)
        if self.options.escape_formulas:
            strings = unescaped(strings)
        bare = to_mask(strings.is_null())
        empty = bare | is_among(strings, [""])
        listed = is_among(strings, self.options.naStrings)
        by_column = empty.reshape(width, -1)
        # pandas writes a lone missing value as "", which is therefore not an empty row.
        blank = bare if width == 1 else np.logical_and.reduce(by_column)
        if self.options.fill is False and "" not in self.options.naStrings and (by_column & ~blank).any():
            row, column = np.argwhere((by_column & ~blank).T)[0]
            raise self.faults.error(chunk, data, int(row), int(column), "the field is empty, and fill=FALSE")
        return Fields(without(strings, empty | listed), by_column, blank)
