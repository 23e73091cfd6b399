"""Writing CSV, a batch of rows at a time."""

from __future__ import annotations

from dataclasses import replace
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame, default_names
from partita.blocks.matrices import Block, to_dense
from partita.io.arrow import Array, is_number_type, string, strings, to_arrow
from partita.io.batches import Band, dense_batches, row_batches
from partita.io.csv.formulas import escaped
from partita.io.csv.header import SAMPLE_ROWS, is_word
from partita.io.csv.notes import note_fields
from partita.io.fields import checked_separator, joined, joined_runs, line_bytes, spell
from partita.io.options import Options
from partita.io.parts import quoted
from partita.io.resources import on_threads

# What a reader could split, trim or skip, or take for a line of its own kind. RE2's \s is ASCII only.
_BLANK = r"[\s\pZ\x0b\x1c-\x1f\x85\x{feff}]"
_NEEDS_QUOTES = rf'[",;\t\r\n]|^{_BLANK}|{_BLANK}$|^$|^#Meta|^(?i:sep=)'


def write_matrix(band: Band, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    cols, sep = options.cols or 0, _separator(options)

    def lines(batch: tuple[int, Block]) -> bytes:
        _, block = batch
        values = to_dense(block).ravel()
        fields = spell(values)
        if options.sparse:
            fields = pc.if_else(to_arrow(values == 0), string(""), fields)
        return line_bytes(joined_runs(fields, np.arange(block.shape[0] + 1) * cols, sep))

    if options.header and band.announced is not None:
        stream.write(sep.join(default_names(cols)).encode() + b"\n")
    stream.writelines(on_threads(lines, band.batches(dense_batches)))
    return {"header": bool(options.header), "sep": sep}


def write_frame(frame: Frame, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    sep = _separator(options)

    def fields(column: Any) -> Array:
        return _quoted(spell(column), options) if column.dtype == object else spell(column)

    if frame.columns:
        stream.write(_line(frame.names, options) if options.header else b"")
        for mark, *notes in note_fields(frame.notes) if frame.notes else ():
            stream.write((mark + sep).encode() + _line(notes, replace(options, escape_formulas=False)))
        for batch in row_batches(frame.shape):
            stream.write(_lines([fields(column[batch]) for column in frame.columns], sep))
    return {"header": bool(options.header), "sep": sep} | _escaping(options)


def write_table(table: Any, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    """With a header, unless the options say otherwise. It gives any options that reading it needs."""
    sep = _separator(options)

    def fields(name: str, column: Array) -> Array:
        try:
            text = column.cast(pa.large_string()).combine_chunks()
        except pa.ArrowException:
            problem = f"CSV cannot hold column {quoted(name)}, of type {column.type}; use Parquet"
            raise PartitaError(f"{options.name}: {problem}") from None
        return (
            text
            if pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            else _quoted(text, options)
        )

    if table.num_columns:
        stream.write(b"" if options.header is False else _line(table.column_names, options))
        for batch in row_batches(table.shape):
            stream.write(_lines(list(map(fields, table.column_names, table[batch].columns)), sep))
    return _read_options(table, options)


def _read_options(table: Any, options: Options) -> dict[str, Any]:
    """Empty where a reader finds them all, since Polars would take their file for a part."""
    has_header, sep = options.header is not False, _separator(options)
    made = default_names(table.num_columns)
    names = [(has_header and name) or other for name, other in zip(table.column_names, made, strict=True)]
    texts = {j: name for j, name in enumerate(names) if not is_number_type(table.schema.types[j])}
    is_usual = has_header and sep == "," and not options.escape_formulas and len(texts) < len(names)
    is_usual = is_usual and all(map(is_word, table.column_names))
    if is_usual and all(_shows_text(table.column(j), name) for j, name in texts.items()):
        return {}
    layout = {"header": has_header, "sep": sep, "dec": ".", "skip": 0}
    return layout | {"text_columns": list(texts.values())} | _escaping(options)


def _shows_text(column: Array, name: str) -> bool:
    """Whether no reader could take its head for numbers or booleans, or a row of it for a header."""
    head = column[:SAMPLE_ROWS].cast(pa.large_string()).to_pylist()
    return (any(head) or not head) and all(text != name and is_word(text) for text in head if text)


def _escaping(options: Options) -> dict[str, Any]:
    return {"escape_formulas": True} if options.escape_formulas else {}


def _line(names: list[str], options: Options) -> bytes:
    return _separator(options).join(_quoted(strings(names), options).to_pylist()).encode() + b"\n"


def _lines(columns: list[Array], sep: str) -> bytes:
    if len(columns) == 1:  # other readers would skip a blank line
        columns = [pc.coalesce(columns[0], string('""'))]
    return line_bytes(joined(columns, sep))


def _separator(options: Options) -> str:
    return checked_separator(options.sep or ",", "sep", options.name)


def _quoted(fields: Array, options: Options) -> Array:
    """Safe with whichever common separator a reader tries."""
    fields = escaped(fields) if options.escape_formulas else fields
    own = "".join(f"\\x{{{ord(character):x}}}" for character in _separator(options))
    needs_quotes = pc.match_substring_regex(fields, f"[{own}]|{_NEEDS_QUOTES}")
    quote = string('"')
    return pc.if_else(
        needs_quotes, joined([quote, pc.replace_substring(fields, '"', '""'), quote], ""), fields
    )
