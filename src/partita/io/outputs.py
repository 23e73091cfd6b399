"""From a path and some arguments to a format and its options, and replacing what is at that path."""

from __future__ import annotations

import gzip
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from io import BufferedIOBase
from typing import Any, cast

from partita.blocks.errors import PartitaError
from partita.io.failures import failing_as
from partita.io.formats import FORMATS, SCALAR_FORMAT, Format, format_of_name, implied_options
from partita.io.locations import LocalPath, Location, locate, shown
from partita.io.metadata import metadata_bytes
from partita.io.options import WRITE_OPTIONS, Options, parse_options
from partita.io.staging import Fill, Target

_GZIP_LEVEL = 4  # higher levels take several times as long, and save a few percent on digits

Entries = dict[str, Any]  # of a .mtd


@dataclass(frozen=True)
class Output:
    location: Location
    format: Format
    options: Options
    entries: Entries | None = None  # that describe the value; None for a table, which gets no .mtd

    def holding(self, entries: Entries | None) -> Output:
        """The output for a value that these entries describe."""
        stated = entries or {"data_type": "table"}
        known = {key: stated[key] for key in ("data_type", "rows", "cols", "nnz") if key in stated}
        chosen = SCALAR_FORMAT if stated["data_type"] == "scalar" else self.format
        output = Output(self.location, chosen, replace(self.options, **known), entries)
        chosen.function("write", output.options)  # refuse before anything is touched
        return output

    @property
    def is_gzipped(self) -> bool:
        return self.options.name.lower().endswith(".gz")

    @property
    def is_device(self) -> bool:
        return isinstance(self.location, LocalPath) and Target(self.location.path).is_device

    def part_name(self, number: int) -> str:
        return f"part-{number:05}{self.format.extensions[0]}" + ".gz" * self.is_gzipped

    def _encode(self, value: Any, file: BufferedIOBase) -> Entries:
        with (
            gzip.GzipFile("", "wb", _GZIP_LEVEL, file, 0) if self.is_gzipped else nullcontext(file) as stream
        ):
            return self.format.function("write", self.options)(value, stream, self.options)

    def write_file(self, value: Any, location: Location) -> Entries:
        """Gives the format's own entries."""
        with failing_as(f"cannot write {self.options.name}"), location.create() as file:
            return self._encode(value, file)

    def replace(self, fill: Callable[[Location], Entries]) -> None:
        """Replace the data and its .mtd. `fill` makes the file or folder and gives the format's entries."""
        name = self.options.name

        def filled(location: Location) -> bytes:
            own = fill(location)
            if self.entries is None or not self.format.writes_metadata:
                return b""
            note = {} if self.options.description is None else {"description": self.options.description}
            return metadata_bytes({**self.entries, "format": self.format.name, **note, **own})

        with failing_as(f"cannot write {name}"):
            replace_at(self.location, name, filled)

    def write(self, value: Any) -> None:
        """As one file."""
        if isinstance(self.location, LocalPath) and self.is_device:
            with failing_as(f"cannot write {self.options.name}"), self.location.path.open("ab") as device:
                self._encode(value, device)
        else:
            self.replace(lambda location: self.write_file(value, location))


def replace_at(location: Location, name: str, fill: Fill) -> None:
    """Put what `fill` makes in the place of what is there, and of its .mtd."""
    if not isinstance(location, LocalPath):
        cast(Any, location).replace_with(name, fill)
    elif (target := Target(location.path)).is_device:
        raise PartitaError(f"cannot write {name}: it is neither a file nor a folder")
    else:
        target.replace(name, fill)


def write_whole(
    path: str | os.PathLike[str], write: Callable[[BufferedIOBase], object], storage_options: Any = None
) -> None:
    """Replace one file, which has no .mtd, with what `write` puts in a stream."""

    def fill(location: Location) -> bytes:
        with location.create() as file:
            write(file)
        return b""

    name = shown(os.fspath(path))
    with failing_as(f"cannot write {name}"):
        replace_at(locate(os.fspath(path), storage_options), name, fill)


def find_output(path: str | os.PathLike[str], fallback: str, given: dict[str, Any]) -> Output:
    given, name = dict(given), shown(os.fspath(path))
    with failing_as(f"cannot write {name}"):
        location = locate(os.fspath(path), given.pop("storage_options", None))
    arguments = parse_options(given, WRITE_OPTIONS, name)
    chosen = FORMATS.get(arguments.pop("format", "")) or format_of_name(name) or FORMATS[fallback]
    return Output(location, chosen, Options(name, **implied_options(name, chosen) | arguments))
