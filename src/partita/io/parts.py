"""The bytes behind a path: one file or many, plain or gzipped, whole or in spans and chunks of lines."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import BufferedReader
from itertools import pairwise
from typing import Any, TypeAlias

from partita.blocks.errors import PartitaError
from partita.blocks.room import check_room
from partita.io.locations import LocalPath, Location, Status
from partita.io.resources import on_threads
from partita.io.streams import Inflated, expansion

CHUNK_BYTES = 2 << 20
TO_THE_END = 1 << 62
LONGEST_LINE = 256 << 20
PART_NAME = re.compile(r"\d+-[mr]-\d+|part-([mr]-)?\d+(-[\w-]+)?(\.\w+)*")  # as jobs name their files
_GZIP_MAGIC = b"\x1f\x8b"
_GREATEST_EXPANSION = 1032  # of gzip
_SAMPLE_BYTES = 1 << 16
_LINE_END = re.compile(rb"[\r\n]")

# Like `map`, for work that reads much: on an engine, the workers do it.
Spread: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Part:
    """One file, as it was when it was listed. Offsets count its content, which may be gzipped."""

    location: Location
    name: str
    status: Status
    gzipped: bool
    # What is cached of a file serves one read, since a file can be changed with no trace in its status.
    listing: bytes = field(default_factory=partial(os.urandom, 8))

    @classmethod
    def at(cls, location: Location, name: str) -> Part:
        if (status := location.status()) is None:
            raise PartitaError(f"{name} is not a regular file")
        magic = location.read(0, min(status.size, len(_GZIP_MAGIC)))
        return cls(location, name, status, magic == _GZIP_MAGIC)

    @property
    def size(self) -> int:
        return self.status.size

    @property
    def greatest_length(self) -> int:
        return self.size * (_GREATEST_EXPANSION if self.gzipped else 1)

    def is_unchanged(self) -> bool:
        try:
            return self.location.status() == self.status
        except (FileNotFoundError, NotADirectoryError):
            return False

    def open(self) -> BufferedReader:
        stream = self.location.open(self.size)
        return BufferedReader(Inflated(self, stream)) if self.gzipped else stream

    def read(self, start: int = 0, size: int = TO_THE_END) -> bytes:
        if not self.gzipped:
            return self.location.read(start, max(start, min(start + size, self.size)))
        with self.open() as stream:
            stream.seek(start)
            pieces, held = [], 0
            while held < size and (piece := stream.read(min(size - held, CHUNK_BYTES))):
                pieces.append(piece)
                held += len(piece)
                check_room(2 * held, f"{self.name}, unpacked as far as byte {start + held:,},")
            return b"".join(pieces)

    def text_start(self) -> int:
        """The offset of the first byte after any byte-order mark."""
        return len(codecs.BOM_UTF8) if self.read(0, len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else 0

    def likely_length(self) -> int:
        if not self.gzipped:
            return self.size
        head = self.location.read(0, min(self.size, _SAMPLE_BYTES))
        # The trailer counts only the last member, and only up to 4 GB.
        stated = int.from_bytes(self.location.read(max(0, self.size - 4), self.size), "little")
        return max(int(self.size * expansion(head)), min(stated, self.greatest_length))

    def length(self) -> int:
        """It inflates a gzipped file to find out."""
        if not self.gzipped:
            return self.size
        with self.open() as stream:
            return sum(map(len, iter(lambda: stream.read(CHUNK_BYTES), b"")))

    def sample(self, start: int) -> bytes:
        """Some bytes by which to judge the rest: from several places, where it costs little to get there."""
        places = 1 if self.gzipped else min(4, 1 + self.size // (16 * _SAMPLE_BYTES))
        step = max(0, self.size - start) // places
        return b"".join(self.read(start + place * step, _SAMPLE_BYTES) for place in range(places))


@dataclass(frozen=True)
class Span:
    """The lines or records of a part that begin from `start` up to `stop`.

    Unless `is_exact`, `start` may fall inside one, and the reader of the span looks for the next.
    """

    part: Part
    start: int
    stop: int = TO_THE_END
    is_exact: bool = True
    weight: float = 1

    def chunks(self, size: int = CHUNK_BYTES) -> Iterator[Chunk]:
        """Runs of whole lines. Those of a plain local file are only ranges, which threads then read."""
        part = self.part
        with part.open() as stream:
            start = self.start if self.is_exact else _line_start(stream, self.start)
            if isinstance(part.location, LocalPath) and not part.gzipped:
                while start < (last := min(self.stop, part.size)):
                    stop = max(start + 1, _line_start(stream, min(start + size, last)))
                    yield Chunk(part, start, stop - start)
                    start = stop
                return
            stream.seek(start)
            while start < self.stop:
                if not (content := stream.read(min(size, self.stop - start) - 1) + _rest_of_line(stream)):
                    return
                yield Chunk(part, start, len(content), content)
                start += len(content)

    def whole(self) -> Chunk:
        """All of a span whose two ends are exact."""
        content = self.part.read(self.start, self.stop - self.start)
        return Chunk(self.part, self.start, len(content), content)


def _line_start(stream: BufferedReader, offset: int) -> int:
    """The first offset from this one on at which a line starts."""
    return stream.seek(offset - 1) + len(_rest_of_line(stream))


def _rest_of_line(stream: BufferedReader) -> bytes:
    """Unlike `readline`, it also stops at a lone carriage return."""
    pieces, start = [], stream.tell()
    while ahead := stream.peek(1):
        if stream.tell() - start > LONGEST_LINE:
            raise OSError(f"the line at byte {start:,} is longer than the limit of {LONGEST_LINE >> 20} MB")
        has_end = b"\n" in ahead or b"\r" in ahead  # far quicker than a search that fails
        end = _LINE_END.search(ahead) if has_end else None
        pieces.append(stream.read(end.end() if end else len(ahead)))
        if end:
            pieces.append(stream.read(end[0] == b"\r" and stream.peek(1).startswith(b"\n")))
            break
    return b"".join(pieces)


def cut_spans(parts: Sequence[Part], starts: Sequence[int], count: int, spread: Spread) -> list[Span]:
    """Spans for `count` readers, which cover each part from its start."""
    spans = [Span(part, start) for part, start in zip(parts, starts, strict=True)]
    if count == 1:
        return spans
    lengths = dict(zip(parts, on_threads(Part.likely_length, parts), strict=True))
    total = sum(lengths.values())
    if long := [part for part in parts if part.gzipped and lengths[part] * count > total]:
        lengths.update(zip(long, spread(Part.length, long), strict=True))
    sizes = [max(0, lengths[span.part] - span.start) for span in spans]
    share, cut = max(1, sum(sizes) / count), []
    for span, size in zip(spans, sizes, strict=True):
        number = max(1, round(size / share))
        edges = [*(span.start + size * step // number for step in range(number)), TO_THE_END]
        cut += [
            replace(span, start=start, stop=stop, is_exact=start == span.start, weight=size / number)
            for start, stop in pairwise(edges)
        ]
    return cut


def chunks_of(spans: Iterable[Span], size: int = CHUNK_BYTES) -> Iterator[Chunk]:
    return (chunk for span in spans for chunk in span.chunks(size))


def likely_count(parts: Sequence[Part], starts: Sequence[int], count: Callable[[bytes], int]) -> float:
    """What `count` would find in all the parts, judging by a sample of the largest."""
    largest, start = max(zip(parts, starts, strict=True), key=lambda pair: pair[0].size)
    sample = largest.sample(start)
    return count(sample) / max(1, len(sample)) * sum(on_threads(Part.likely_length, parts))


@dataclass(frozen=True)
class Chunk:
    part: Part
    start: int
    size: int
    content: bytes | None = None

    def read(self) -> bytes:
        return self.part.read(self.start, self.size) if self.content is None else self.content

    def line_after(self, before: bytes) -> int:
        """The file's line number once `before` of this chunk has passed. It rereads: for messages only."""
        earlier = Span(self.part, 0, self.start).chunks()
        lines = sum(count_line_ends(chunk.read()[: self.start - chunk.start]) for chunk in earlier)
        return lines + count_line_ends(before) + 1

    def decoded(self, data: bytes) -> str:
        return decoded(data, self.part.name, self)


def list_files(places: dict[str, Location]) -> dict[str, Location]:
    """The files at these places and directly in those that are folders, by the names that messages use."""
    files = {}
    for name, location in places.items():
        if (entries := location.entries()) is None:
            files[name] = location
            continue
        if "_temporary" in entries and "_SUCCESS" not in entries:
            raise PartitaError(f"{name} holds _temporary, so the job that writes it has not finished")
        if not (entries := data_names(entries)):
            raise PartitaError(f"{name} is a folder with no part files")
        files |= {f"{name.rstrip('/')}/{entry}": location.extended(f"/{entry}") for entry in entries}
    return files


def data_names(paths: Iterable[str]) -> list[str]:
    """Without markers and metadata, and in order: `part.2` comes before `part.10`."""

    def order(path: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda number: number[0].zfill(24), path), path

    visible = (path for path in paths if not path.rpartition("/")[2].startswith(("_", ".")))
    return sorted((path for path in visible if not path.endswith(".mtd")), key=order)


def count_line_ends(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def decoded(data: bytes, name: str, chunk: Chunk | None = None) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        line = chunk.line_after(before) if chunk else count_line_ends(before) + 1
        raise PartitaError(f"{name}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None


def quoted(text: str) -> str:
    """A piece of a file, cut to a length fit for a message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")
