"""The bytes behind a path: one file or a folder of parts, plain or gzipped, whole or in chunks of lines."""

from __future__ import annotations

import codecs
import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from partita.blocks.errors import PartitaError

CHUNK_BYTES = 2 << 20
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class Part:
    """One file, as it was when it was listed."""

    path: Path
    name: str
    size: int
    version: tuple[int, int]  # inode and modification time
    gzipped: bool

    @classmethod
    def at(cls, path: Path, name: str) -> Part:
        status = path.stat()
        if not path.is_file():
            raise PartitaError(f"{name} is not a regular file")
        with path.open("rb") as stream:
            gzipped = stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
        return cls(path, name, status.st_size, (status.st_ino, status.st_mtime_ns), gzipped)

    def check_unchanged(self) -> None:
        if Part.at(self.path, self.name) != self:
            raise PartitaError(f"{self.name} changed while it was being read")

    def open(self) -> BufferedIOBase:
        return gzip.open(self.path, "rb") if self.gzipped else self.path.open("rb")

    def read(self, start: int = 0, size: int = -1) -> bytes:
        with self.open() as stream:
            stream.seek(start)
            return stream.read(size)

    def text_start(self) -> int:
        """The offset of the first byte after any byte-order mark."""
        return len(codecs.BOM_UTF8) if self.read(0, len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else 0

    def rest(self, start: int) -> Chunk:
        content = self.read(start)
        return Chunk(self, start, len(content), content)

    def chunks(self, start: int, size: int = CHUNK_BYTES) -> Iterator[Chunk]:
        """Runs of whole lines. Those of a plain file are only ranges, so that workers do the reading."""
        with self.open() as stream:
            if self.gzipped:
                stream.seek(start)
                while content := stream.read(size) + stream.readline():
                    yield Chunk(self, start, len(content), content)
                    start += len(content)
                return
            while start < self.size:
                stop = min(stream.seek(start + size) + len(stream.readline()), self.size)
                yield Chunk(self, start, stop - start)
                start = stop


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
        earlier = 0
        for chunk in self.part.chunks(0):
            earlier += count_line_ends(chunk.read()[: self.start - chunk.start])
            if chunk.start + chunk.size >= self.start:
                break
        return earlier + count_line_ends(before) + 1

    def decoded(self, data: bytes) -> str:
        return decoded(data, self.part.name, self)


def list_parts(path: Path, name: str) -> list[Part]:
    if not path.is_dir():
        return [Part.at(path, name)]
    names = sorted(entry.name for entry in path.iterdir() if not entry.name.startswith(("_", ".")))
    parts = [Part.at(path / part, str(Path(name, part))) for part in names if not part.endswith(".mtd")]
    if not parts:
        raise PartitaError(f"{name} is a folder with no part files")
    return parts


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
