"""The bytes behind a path: one file or many, plain or gzipped."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader

from partita.blocks.errors import PartitaError
from partita.blocks.room import check_room
from partita.io.locations import Location, Status
from partita.io.streams import Inflated, expansion

CHUNK_BYTES = 2 << 20
TO_THE_END = 1 << 62
PART_NAME = re.compile(r"\d+-[mr]-\d+|part-([mr]-)?\d+(-[\w-]+)?(\.\w+)*")  # as jobs name their files
_GZIP_MAGIC = b"\x1f\x8b"
_GREATEST_EXPANSION = 1032  # of gzip
_SAMPLE_BYTES = 1 << 16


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


def decoded(data: bytes, name: str, line_after: Callable[[bytes], int] | None = None) -> str:
    """`line_after` numbers the lines of data that is not the start of its file."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        line = line_after(before) if line_after else count_line_ends(before) + 1
        raise PartitaError(f"{name}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None


def quoted(text: str) -> str:
    """A piece of a file, cut to a length fit for a message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")
