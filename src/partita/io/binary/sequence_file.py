"""Hadoop's uncompressed SequenceFile: a header that names two Java classes, then key and value records."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.io.parts import Part, quoted

MATRIX_KEY = "org.apache.sysds.runtime.matrix.data.MatrixIndexes"
MATRIX_BLOCK = "org.apache.sysds.runtime.matrix.data.MatrixBlock"
FRAME_KEY = "org.apache.hadoop.io.LongWritable"
FRAME_BLOCK = "org.apache.sysds.runtime.frame.data.FrameBlock"
SYSTEMML_MATRIX_BLOCK = "org.apache.sysml.runtime.matrix.data.MatrixBlock"
SYSTEMML_FRAME_BLOCK = "org.apache.sysml.runtime.matrix.data.FrameBlock"
_DATA_TYPES = {
    MATRIX_BLOCK: "matrix",
    SYSTEMML_MATRIX_BLOCK: "matrix",
    FRAME_BLOCK: "frame",
    SYSTEMML_FRAME_BLOCK: "frame",
}

_MAGIC = b"SEQ\x06"
_SYNC_FOLLOWS = b"\xff\xff\xff\xff"
_SYNC = bytes.fromhex("9d41c7e2560bf3a8741ed0b96c25e88f")  # any 16 bytes will do; fixed, so writes repeat
_SYNC_INTERVAL = 100_000
_LARGEST_RECORD = 2**31 - 1


class Record(NamedTuple):
    """A key followed by its value, with what a message needs to name the place."""

    part: Part
    offset: int
    value_class: str
    data: bytes

    def error(self, problem: str) -> PartitaError:
        return PartitaError(f"{self.part.name}, block at byte {self.offset:,}: {problem}")


class Cursor:
    """Takes big-endian fields from a record, and refuses to go past its end."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.position = 0

    def _advance(self, size: int) -> int:
        start = self.position
        if not 0 <= size <= len(self.record.data) - start:
            raise self.record.error("it is shorter than its own counts say")
        self.position += size
        return start

    def fields(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.record.data, self._advance(struct.calcsize(layout)))

    def take(self, size: int) -> bytes:
        return self.record.data[self._advance(size) : self.position]

    def array(self, dtype: Any, count: int) -> NDArray[Any]:
        return np.frombuffer(self.record.data, dtype, count, self._advance(count * np.dtype(dtype).itemsize))

    def finish(self) -> None:
        if self.position != len(self.record.data):
            raise self.record.error("it is longer than its own counts say")


def read_records(parts: list[Part], data_type: str) -> Iterator[Record]:
    for part in parts:
        with part.open() as stream:
            value_class, sync = _read_header(part, stream, data_type)
            while marker := stream.read(4):
                offset = stream.tell() - len(marker)
                if marker == _SYNC_FOLLOWS:
                    if _take(part, stream, len(sync)) != sync:
                        raise PartitaError(f"{part.name} is damaged at byte {offset:,}")
                    continue
                size, _ = struct.unpack(">II", marker + _take(part, stream, 8 - len(marker)))
                yield Record(part, offset, value_class, _take(part, stream, size))


def _take(part: Part, stream: BufferedIOBase, size: int) -> bytes:
    data = stream.read(size if part.gzipped else min(size, part.size))
    if len(data) < size:
        raise PartitaError(f"{part.name} is cut short: it ends in the middle of a block or header")
    return data


def _read_header(part: Part, stream: BufferedIOBase, data_type: str) -> tuple[str, bytes]:
    if stream.read(len(_MAGIC)) != _MAGIC:
        raise PartitaError(f"{part.name} is not in SystemML's binary format; name its format with format=")
    _, value_class = (_take(part, stream, _take(part, stream, 1)[0]).decode("latin-1") for _ in range(2))
    held = _DATA_TYPES.get(value_class)
    if held is None:
        raise PartitaError(f"{part.name} holds {quoted(value_class)}, not matrix or frame blocks")
    if held != data_type:
        raise PartitaError(f'{part.name} holds a {held}, not a {data_type}; set data_type="{held}"')
    if any(_take(part, stream, 6)):
        raise PartitaError(f"{part.name} is a compressed or annotated SequenceFile, which cannot be read")
    return value_class, _take(part, stream, len(_SYNC))


class RecordWriter:
    def __init__(self, stream: BufferedIOBase, name: str, key_class: str, value_class: str) -> None:
        self._stream = stream
        self._name = name
        self._since_sync = 0
        classes = b"".join(bytes([len(text)]) + text.encode() for text in (key_class, value_class))
        stream.write(_MAGIC + classes + bytes(6) + _SYNC)

    def append(self, key: bytes, *value: bytes | NDArray[Any]) -> None:
        pieces = [piece if isinstance(piece, bytes) else piece.ravel().view(np.uint8).data for piece in value]
        size = len(key) + sum(map(len, pieces))
        if size > _LARGEST_RECORD:
            raise PartitaError(
                f"{self._name}: a block takes more than the format's 2 GB; lower rows_in_block"
            )
        if self._since_sync >= _SYNC_INTERVAL:  # Hadoop can split a file only at these marks
            self._stream.write(_SYNC_FOLLOWS + _SYNC)
            self._since_sync = 0
        self._stream.write(struct.pack(">ii", size, len(key)) + key)
        self._stream.writelines(pieces)
        self._since_sync += size
