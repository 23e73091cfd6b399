"""Cutting the text of parts between lines: into spans for partitions, and chunks for threads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from io import BufferedReader
from itertools import pairwise
from typing import Any, TypeAlias

from partita.io.locations import LocalPath
from partita.io.parts import CHUNK_BYTES, TO_THE_END, Part, count_line_ends, decoded
from partita.io.resources import on_threads

LONGEST_LINE = 256 << 20
_LINE_END = re.compile(rb"[\r\n]")

# Like `map`, for work that reads much: on an engine, the workers do it.
Spread: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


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
        return decoded(data, self.part.name, self.line_after)
