"""Hadoop's uncompressed SequenceFile: a header that names two Java classes, then key and value records."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.io.parts import Part, quoted
from partita.io.spans import Span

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

TOO_SHORT, TOO_LONG = "it is shorter than its own counts say", "it is longer than its own counts say"

BATCH_BYTES = 1 << 20  # blocks are converted while they are in the cache

_PREFIX = 8  # bytes: the lengths of a record and of its key
_length_at = struct.Struct(">I").unpack_from
_MAGIC = b"SEQ\x06"
_SYNC_FOLLOWS = b"\xff\xff\xff\xff"
_SYNC = bytes.fromhex("9d41c7e2560bf3a8741ed0b96c25e88f")  # any 16 bytes will do; fixed, so writes repeat
_SYNC_INTERVAL = 100_000
_SEARCHED_AT_ONCE = 1 << 18
_LARGEST_RECORD = 2**31 - 1


class Record(NamedTuple):
    """A key followed by its value, with what a message needs to name the place."""

    part: Part
    offset: int
    value_class: str
    data: memoryview

    def error(self, problem: str) -> PartitaError:
        return block_error(self.part.name, self.offset, problem)


def block_error(file: str, offset: int, problem: str) -> PartitaError:
    return PartitaError(f"{file}, block at byte {offset:,}: {problem}")


class Cursor:
    """Takes big-endian fields from a record, and refuses to go past its end."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.position = 0

    def _advance(self, size: int) -> int:
        start = self.position
        if not 0 <= size <= len(self.record.data) - start:
            raise self.record.error(TOO_SHORT)
        self.position += size
        return start

    def fields(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.record.data, self._advance(struct.calcsize(layout)))

    def take(self, size: int) -> bytes:
        return bytes(self.record.data[self._advance(size) : self.position])

    def array(self, dtype: Any, count: int) -> NDArray[Any]:
        return np.frombuffer(self.record.data, dtype, count, self._advance(count * np.dtype(dtype).itemsize))

    def finish(self) -> None:
        if self.position != len(self.record.data):
            raise self.record.error(TOO_LONG)


class Records(NamedTuple):
    """Neighbouring records in one buffer, which was read from `offset` in the file."""

    part: Part
    offset: int
    value_class: str
    data: NDArray[np.uint8]
    starts: NDArray[Any]
    lengths: NDArray[Any]

    @property
    def offsets(self) -> NDArray[Any]:
        return self.starts + (self.offset - _PREFIX)

    def one(self, index: Any) -> Record:
        start = int(self.starts[index])
        data = self.data.data[start : start + self.lengths[index]]
        return Record(self.part, self.offset + start - _PREFIX, self.value_class, data)

    def some(self, which: NDArray[Any]) -> Records:
        return self._replace(starts=self.starts[which], lengths=self.lengths[which])


def items_at(data: NDArray[np.uint8], places: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The items that start at these bytes."""
    count = max(0, len(data) - dtype.itemsize + 1)
    return np.ndarray((count,), f"V{dtype.itemsize}", data, strides=(1,))[places].view(dtype)


def read_records(spans: Iterable[Span], data_type: str) -> Iterator[Record]:
    for batch in read_batches(spans, data_type):
        yield from map(batch.one, range(len(batch.starts)))


def read_batches(spans: Iterable[Span], data_type: str) -> Iterator[Records]:
    """A record belongs to the span that holds the last sync mark before it."""
    for span in spans:
        with span.part.open() as stream:
            value_class, sync = _read_header(span.part, stream, data_type)
            if span.is_exact or _seek_mark(stream, span, _SYNC_FOLLOWS + sync):
                yield from _batches(stream, span, value_class, _SYNC_FOLLOWS + sync)


def _batches(stream: BufferedIOBase, span: Span, value_class: str, mark: bytes) -> Iterator[Records]:
    part, offset, rest, wanted = span.part, stream.tell(), np.empty(0, np.uint8), BATCH_BYTES
    while True:
        data = np.empty(len(rest) + min(wanted, part.greatest_length), np.uint8)
        data[: len(rest)] = rest
        if not (added := stream.readinto(data.data[len(rest) :])):
            if len(rest):
                raise _cut_short(part)
            return
        data = data[: len(rest) + added]
        places, used, size = _walk(data.data, span, offset, mark)
        if places:
            starts = np.array(places)
            lengths = items_at(data, starts, np.dtype(">u4")).astype(np.int64)
            yield Records(part, offset, value_class, data, starts + _PREFIX, lengths)
        if size is None:
            return
        offset, rest = offset + used, data[used:]
        # What is read of an unfinished record is copied, so after a large one only the next length is read.
        ahead = BATCH_BYTES if 4 * size < BATCH_BYTES else len(mark) + _PREFIX
        wanted = max(0, _PREFIX + size - len(rest)) + ahead


def _walk(data: memoryview, span: Span, offset: int, mark: bytes) -> tuple[list[int], int, int | None]:
    """Where the whole records start and end, and the next one's size: 0 if unknown, None past the span."""
    places: list[int] = []
    place, last = 0, len(data) - _PREFIX
    while place <= last:
        (size,) = _length_at(data, place)
        if place + size <= last:
            places.append(place)
            place += _PREFIX + size
        elif size <= _LARGEST_RECORD:
            return places, place, size
        elif place + len(mark) > len(data):
            break
        elif data[place : place + len(mark)] != mark:
            raise PartitaError(f"{span.part.name} is damaged at byte {offset + place:,}")
        elif offset + place >= span.stop:
            return places, place, None
        else:
            place += len(mark)
    return places, place, 0


def _seek_mark(stream: BufferedIOBase, span: Span, mark: bytes) -> bool:
    """Go to the first mark that starts in the span, if there is one."""
    start, window = stream.seek(max(span.start, stream.tell())), b""
    while start < span.stop and (more := stream.read(_SEARCHED_AT_ONCE)):
        window += more
        if (found := window.find(mark)) >= 0:
            return stream.seek(start + found) < span.stop
        passed = max(0, len(window) - len(mark))
        start, window = start + passed, window[passed:]
    return False


def _take(part: Part, stream: BufferedIOBase, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise _cut_short(part)
    return data


def _cut_short(part: Part) -> PartitaError:
    return PartitaError(f"{part.name} is cut short: it ends in the middle of a block or header")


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
    """Without `classes`, those of the keys and the values, it continues a file."""

    def __init__(self, stream: BufferedIOBase, name: str, classes: tuple[str, str] | None) -> None:
        self._stream = stream
        self._name = name
        self._since_sync = 0 if classes else _SYNC_INTERVAL
        if classes:
            names = b"".join(bytes([len(text)]) + text.encode() for text in classes)
            stream.write(_MAGIC + names + bytes(6) + _SYNC)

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
