"""Writing CSV, a batch of rows at a time."""

from __future__ import annotations

import re
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow.compute as pc

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import Block, to_dense
from partita.io.arrow import Array, string, strings, to_arrow
from partita.io.batches import row_batches
from partita.io.csv.notes import note_fields
from partita.io.fields import joined, joined_runs, line_bytes, spell
from partita.io.options import Options
from partita.io.resources import on_threads

_PART_OF_A_NUMBER = re.compile(r"[0-9A-Za-z.+-]")


def write_matrix(block: Block, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    rows, cols = block.shape
    sep = _separator(options)

    def lines(batch: slice) -> bytes:
        values = to_dense(block[batch]).ravel()
        fields = spell(values)
        if options.sparse:
            fields = pc.if_else(to_arrow(values == 0), string(""), fields)
        return line_bytes(joined_runs(fields, np.arange(batch.stop - batch.start + 1) * cols, sep))

    if options.header:
        stream.write(sep.join(f"C{j + 1}" for j in range(cols)).encode() + b"\n")
    stream.writelines(on_threads(lines, row_batches((rows, cols))))
    return {"header": options.header, "sep": sep}


def write_frame(frame: Frame, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    sep = _separator(options)

    def lines(batch: slice) -> bytes:
        columns = [
            _quoted(spell(c[batch]), sep) if c.dtype == object else spell(c[batch]) for c in frame.columns
        ]
        if len(columns) == 1:  # other readers would skip a blank line
            columns = [pc.coalesce(columns[0], string('""'))]
        return line_bytes(joined(columns, sep))

    if frame.columns:
        above = [frame.names] if options.header else []
        for fields in above + (note_fields(frame.notes) if frame.notes else []):
            stream.write(sep.join(_quoted(strings(fields), sep).to_pylist()).encode() + b"\n")
        stream.writelines(map(lines, row_batches(frame.shape)))
    return {"header": options.header, "sep": sep}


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
