"""Binary frames: blocks of rows, each holding its columns one after another."""

from __future__ import annotations

import re
import struct
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.frames import DTYPES, Frame, Note
from partita.io.binary.grid import BLOCK_EXTENT
from partita.io.binary.sequence_file import (
    FRAME_BLOCK,
    FRAME_KEY,
    SYSTEMML_FRAME_BLOCK,
    Cursor,
    Record,
    RecordWriter,
    read_records,
)
from partita.io.options import Options
from partita.io.parts import Part
from partita.io.spans import Span

_SYSTEMML_TYPES = {0: "INT64", 1: "FP64", 2: "STRING", 3: "BOOLEAN"}
_TYPE_CODES = {"FP32": 3, "FP64": 4, "INT32": 5, "INT64": 6, "BOOLEAN": 7, "STRING": 8}
_STORAGE_CODES = {"STRING": 0, "BOOLEAN": 1, "INT32": 3, "INT64": 4, "FP32": 5, "FP64": 6}
_SYSTEMDS_TYPES = {code: kind for kind, code in _TYPE_CODES.items()}
_BIT_SET_STORAGE = 2
_STORED_AS = {"BOOLEAN": "u1", "INT32": ">i4", "INT64": ">i8", "FP32": ">f4", "FP64": ">f8"}
_LONGEST_STRING = 2**16 - 1
_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")


def read_frame(parts: list[Part], options: Options) -> Frame:
    blocks = sorted(
        map(_decode, read_records((Span(part, 0) for part in parts), "frame")), key=lambda block: block[0]
    )
    if not blocks:
        raise PartitaError(f"{options.name} holds no blocks")
    first, rows = blocks[0][2], 0
    for start, record, block in blocks:
        if start != rows + 1:
            raise record.error(f"it starts at row {start:,}, where row {rows + 1:,} is due")
        if block.schema != first.schema:
            raise record.error("its columns' types are not those of the first block")
        rows += block.rows
    options.check_shape((rows, len(first.columns)))
    if options.schema not in (None, tuple(first.schema)):
        raise options.contradiction("schema", f"columns of types {','.join(first.schema)}")
    columns = [
        np.concatenate(pieces) for pieces in zip(*(block.columns for *_, block in blocks), strict=True)
    ]
    return Frame(columns, first.names, rows, first.notes)


def _decode(record: Record) -> tuple[int, Record, Frame]:
    cursor = Cursor(record)
    start, rows, cols, plain = cursor.fields(">qIIB")
    from_systemml = record.value_class == SYSTEMML_FRAME_BLOCK
    columns, names, notes = [], [], []
    for index in range(cols):
        (code,) = cursor.fields("B")
        kind = (_SYSTEMML_TYPES if from_systemml else _SYSTEMDS_TYPES).get(code)
        if kind is None:
            raise record.error(f"column {index + 1} has type {code}, which cannot be read")
        name, note = None, Note()
        if not plain:
            name = _take_string(cursor)
            (distinct,) = cursor.fields(">q")
            note = Note(_take_string(cursor), distinct if distinct > 0 else -1)
        notes.append(note)
        names.append(name or f"C{index + 1}")
        take = _take_cells if from_systemml else _take_stored_cells
        columns.append(take(cursor, kind, rows))
    cursor.finish()
    return start, record, Frame(columns, names, rows, notes)


def _take_stored_cells(cursor: Cursor, kind: str, rows: int) -> NDArray[Any]:
    """SystemDS says how a column is stored before its cells."""
    (storage,) = cursor.fields("B")
    if kind == "BOOLEAN" and storage == _BIT_SET_STORAGE:
        _, count = cursor.fields(">II")
        words = cursor.array(">u8", count).astype("<u8")
        if 64 * count < rows:
            raise cursor.record.error("a column of booleans is shorter than the block")
        return np.unpackbits(words.view(np.uint8), count=rows, bitorder="little").astype(bool)
    if storage != _STORAGE_CODES[kind]:
        raise cursor.record.error(f"a {kind} column has storage kind {storage}, which cannot be read")
    if kind == "STRING":
        cursor.fields(">q")  # its size in Java's memory
    return _take_cells(cursor, kind, rows)


def _take_cells(cursor: Cursor, kind: str, rows: int) -> NDArray[Any]:
    if kind == "STRING":
        return np.array([_take_string(cursor) for _ in range(rows)], dtype=object)
    return cursor.array(_STORED_AS[kind], rows).astype(DTYPES[kind])


def _take_string(cursor: Cursor) -> str | None:
    """Java's UTF-8 spells NUL in two bytes, and each half of a surrogate pair on its own."""
    data = cursor.take(int.from_bytes(cursor.take(2)))
    if data.isascii():
        return data.decode() or None
    try:
        halves = data.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
        return halves.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise cursor.record.error("it holds a string that is not valid text") from None


def _surrogate_pair(character: re.Match[str]) -> str:
    high, low = divmod(ord(character[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _string_bytes(text: str | None, place: str, row: int) -> bytes:
    halves = _BEYOND_16_BITS.sub(_surrogate_pair, text or "")
    data = halves.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")
    if len(data) > _LONGEST_STRING:
        raise PartitaError(f"{place}, row {row}: a binary frame holds strings of at most 65,535 bytes")
    return len(data).to_bytes(2) + data


def write_frame(frame: Frame, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    writer = RecordWriter(stream, options.name, (FRAME_KEY, FRAME_BLOCK))
    height = options.rows_in_block or BLOCK_EXTENT
    schema = frame.schema
    for start in range(0, max(frame.rows, 1), height):  # with no rows, one block still holds the names
        stop = min(start + height, frame.rows)
        pieces: list[bytes | NDArray[Any]] = [struct.pack(">iiB", stop - start, len(schema), False)]
        for index, (name, kind, column) in enumerate(zip(frame.names, schema, frame.columns, strict=True)):
            place = f"{options.name}, column {index + 1}"
            note = frame.notes[index] if frame.notes else Note()
            pieces += [bytes([_TYPE_CODES[kind]]), _string_bytes(name, place, 0)]
            pieces += [struct.pack(">q", note.distinct), _string_bytes(note.imputed, place, 0)]
            pieces.append(bytes([_STORAGE_CODES[kind]]))
            if kind == "STRING":
                cells = b"".join(_string_bytes(column[row], place, row + 1) for row in range(start, stop))
                pieces += [struct.pack(">q", -1), cells]  # Java works out the size in memory by itself
            else:
                pieces.append(column[start:stop].astype(_STORED_AS[kind]))
        writer.append(struct.pack(">q", start + 1), *pieces)
    return {}
