"""Writing CSV, a batch of rows at a time."""

from __future__ import annotations

import re
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame, default_names
from partita.blocks.matrices import Block, to_dense
from partita.io.arrow import Array, string, strings, to_arrow
from partita.io.batches import Band, dense_batches, row_batches
from partita.io.csv.notes import note_fields
from partita.io.fields import joined, joined_runs, line_bytes, spell
from partita.io.options import Options
from partita.io.parts import quoted
from partita.io.resources import on_threads

_PART_OF_A_NUMBER = re.compile(r"[0-9A-Za-z.+-]")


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
        return _quoted(spell(column), sep) if column.dtype == object else spell(column)

    if frame.columns:
        above = [frame.names] if options.header else []
        for names in above + (note_fields(frame.notes) if frame.notes else []):
            stream.write(_line(names, sep))
        for batch in row_batches(frame.shape):
            stream.write(_lines([fields(column[batch]) for column in frame.columns], sep))
    return {"header": bool(options.header), "sep": sep}


def write_table(table: Any, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    """With a header, unless the options say otherwise."""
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
            else _quoted(text, sep)
        )

    if table.num_columns:
        stream.write(b"" if options.header is False else _line(table.column_names, sep))
        for batch in row_batches(table.shape):
            stream.write(_lines(list(map(fields, table.column_names, table[batch].columns)), sep))
    return {}


def _line(names: list[str], sep: str) -> bytes:
    return sep.join(_quoted(strings(names), sep).to_pylist()).encode() + b"\n"


def _lines(columns: list[Array], sep: str) -> bytes:
    if len(columns) == 1:  # other readers would skip a blank line
        columns = [pc.coalesce(columns[0], string('""'))]
    return line_bytes(joined(columns, sep))


def _separator(options: Options) -> str:
    sep = options.sep or ","
    if _PART_OF_A_NUMBER.search(sep):
        raise PartitaError(f"{options.name}: sep={sep!r} could not be told from the values")
    return sep


def _quoted(fields: Array, sep: str) -> Array:
    """Quote what a reader could split, trim or skip, whichever common separator it tries."""
    own = "".join(f"\\x{{{ord(character):x}}}" for character in sep)
    needs_quotes = pc.match_substring_regex(fields, rf'[",;\t\r\n{own}]|^[ \x{{feff}}]| $|^$')
    quote = string('"')
    return pc.if_else(
        needs_quotes, joined([quote, pc.replace_substring(fields, '"', '""'), quote], ""), fields
    )
