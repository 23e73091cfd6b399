"""From a path and some arguments to the files, their format and the options that they are read with."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from glob import has_magic
from typing import Any, cast

from partita.blocks.errors import PartitaError
from partita.blocks.room import check_room
from partita.io.failures import failing_as, reading
from partita.io.formats import (
    FORMATS,
    SCALAR_FORMAT,
    Format,
    Value,
    check_not_packed,
    format_of_content,
    format_of_name,
    implied_options,
)
from partita.io.locations import LocalPath, Location, locate, shown
from partita.io.metadata import FOLDER_OPTIONS, UNFINISHED, load_metadata
from partita.io.options import READ_OPTIONS, Options, merge_options, parse_options
from partita.io.parts import PART_NAME, Part, data_names, list_files
from partita.io.reading import Reader, RowReader
from partita.io.resources import on_threads
from partita.io.spans import Span, Spread
from partita.io.staging import Target

_MAGIC_BYTES = 32

_Found = tuple[Location, dict[str, Any] | None]


@dataclass(frozen=True)
class Input:
    parts: list[Part]
    format: Format
    options: Options
    states_type: bool  # whether an argument or a .mtd says that it is a matrix, a frame or a scalar

    def planned(self) -> Reader | None:
        """The reader of a matrix. Frames and scalars are only read whole."""
        if self.options.data_type != "matrix":
            return None
        with failing_as(f"cannot read {self.options.name}"):
            return self.format.function("plan", self.options)(self.parts, self.options)

    def planned_for_dataset(self) -> Reader:
        """The reader of an Arrow table, or of a matrix if the file holds nothing else."""
        options = self.options
        if options.data_type == "scalar":
            raise PartitaError(f"{options.name} holds a scalar, not rows")
        if "table" not in self.format.data_types:
            return self.planned() or _FrameAsTable(self)
        data_type = options.data_type if self.states_type else "frame"
        options = replace(options, data_type=data_type, finds_header=not options.described)
        with failing_as(f"cannot read {options.name}"):
            return self.format.function("plan", options, "table")(self.parts, options)

    def likely_length(self) -> int:
        with failing_as(f"cannot read {self.options.name}"):
            return sum(on_threads(Part.likely_length, self.parts))

    def whole(self, reader: Reader | None = None) -> Value:
        with reading(self.options.name, self.parts):
            if reader := reader or self.planned():
                return reader.whole()
            if self.options.data_type == "frame":
                check_room(self.likely_length(), f"the frame {self.options.name}")
            return self.format.function("read", self.options)(self.parts, self.options)


class _FrameAsTable(RowReader):
    """One worker reads all of a frame whose format cannot be cut."""

    def __init__(self, source: Input) -> None:
        super().__init__(source.parts, source.options)
        self._source = source

    def pieces(self, count: int, spread: Spread) -> list[Span]:
        return [Span(self.parts[0], 0)]

    def read(self, pieces: Sequence[Span]) -> tuple[Any, Any]:
        from partita.io.arrow import frame_table

        frame: Any = self._source.whole() if pieces else None
        table = frame and frame_table(frame)
        return table, table.schema if pieces else None

    def settle(self, notes: Sequence[Any]) -> list[Any]:
        schema = next(note for note in notes if note is not None)
        return [schema if note is None else None for note in notes]

    def finish(self, value: None, change: Any) -> Any:
        return change.empty_table()


def find_input(path: str | os.PathLike[str], fallback: str, given: dict[str, Any]) -> Input:
    """`fallback` is the format of a file that nothing else gives one."""
    given, name = dict(given), shown(os.fspath(path))
    with failing_as(f"cannot read {name}"):
        location = locate(os.fspath(path), given.pop("storage_options", None))
        arguments = parse_options(given, READ_OPTIONS, name)
        places, found, files = _listing(location, name)
        parts = list(on_threads(lambda own: Part.at(files[own], own), files))
        usual = _folder_options(found[0][0], name, arguments) if name in places and name not in files else {}
        # Or one write's .mtd could meet another's data.
        if _summary(*_listing(location, name)[1:]) != _summary(found, files):
            raise PartitaError(f"{name} changed while it was being read")
        metadata = _shared_metadata(name, [entries for _, entries in found])
        head = parts[0].read(parts[0].text_start(), _MAGIC_BYTES)
        if (metadata or {}).get("data_type") != "scalar":
            check_not_packed(parts[0].name, head)
        stated = arguments.get("format") or (metadata or {}).get("format", "")
        detected = format_of_name(name) or format_of_name(parts[0].location.name) or format_of_content(head)
        chosen = FORMATS.get(stated) or detected or FORMATS[fallback]
    if chosen.numbers_rows and len(places) > 1 and metadata is not None:
        raise PartitaError(f"{name} matches several whole files of the format {chosen.name}; read each alone")
    if chosen.name == "libsvm" and "cols" in arguments:
        arguments["features"] = arguments.pop("cols")
    is_from_job = all(PART_NAME.fullmatch(part.location.name) for part in parts)
    if is_from_job and metadata is None and "fill" not in arguments:
        usual = {"default": math.nan} | usual  # a job leaves no rows for show, so empty ones are data
    settled = implied_options(name, chosen) | usual | merge_options(name, arguments, metadata or {})
    options = Options(name, described=metadata is not None, **settled)
    return Input(
        parts, SCALAR_FORMAT if options.data_type == "scalar" else chosen, options, "data_type" in settled
    )


def _listing(location: Location, name: str) -> tuple[dict[str, Location], list[_Found], dict[str, Location]]:
    """What the path matches, the data and .mtd of each match, and the files of all."""
    is_glob = has_magic(name) and not _with_metadata(location, name)[0].exists()
    places = _matches(location, name) if is_glob else {name: location}
    found = list(on_threads(lambda own: _with_metadata(places[own], own), places))
    return places, found, list_files({own: data for own, (data, _) in zip(places, found, strict=True)})


def _summary(found: list[_Found], files: dict[str, Location]) -> tuple[str, dict[str, Location]]:
    return repr([entries for _, entries in found]), files  # as text, since NaN is not equal to itself


def _folder_options(folder: Location, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if not (file := folder.extended(f"/{FOLDER_OPTIONS}")).exists():
        return {}
    entries = load_metadata(Part.at(file, f"{name}/{FOLDER_OPTIONS}"))
    overruled = {UNFINISHED}
    overruled |= {"text_columns"} if arguments.get("header") not in (None, entries.get("header")) else set()
    return {key: value for key, value in entries.items() if key not in overruled}


def _matches(pattern: Location, name: str) -> dict[str, Location]:
    found = pattern.matches()
    if isinstance(pattern, LocalPath) and not os.path.isabs(os.path.expanduser(name.removeprefix("file://"))):
        found = {os.path.relpath(path): location for path, location in found.items()}
    if not (names := data_names(found)):
        raise PartitaError(f"cannot read {name}: no file matches")
    folders = {os.path.dirname(path) for path in names}  # `**` matches a folder and what it holds
    return {path: found[path] for path in names if path not in folders}


def _with_metadata(location: Location, name: str) -> _Found:
    """Where the data is, and what its .mtd says."""
    metadata = location.extended(".mtd")
    if isinstance(location, LocalPath):
        data, beside = Target(location.path).current()
        if beside is None:
            return LocalPath(data), None
        location, metadata = LocalPath(data), LocalPath(beside)
    elif not metadata.exists():
        return location, None
    entries = load_metadata(Part.at(metadata, f"{name}.mtd"))
    if UNFINISHED not in entries:
        return location, entries
    upload = None if isinstance(location, LocalPath) else cast(Any, location).upload(entries[UNFINISHED])
    if upload is None or not upload.exists():
        raise PartitaError(f"{name}.mtd says that a write was interrupted; write it again")
    return _with_metadata(upload, name)


def _shared_metadata(name: str, found: Sequence[dict[str, Any] | None]) -> dict[str, Any] | None:
    """What the .mtd files of a glob's matches say of them all, one below another."""
    described = [entries for entries in found if entries is not None]
    if len(found) == 1 or not described:
        return found[0]
    counts = ("rows", "nnz")
    rest = [{key: value for key, value in entries.items() if key not in counts} for entries in described]
    if len(described) < len(found) or any(entries != rest[0] for entries in rest):
        raise PartitaError(f"{name} matches files whose .mtd files disagree, or of which only some have one")
    return rest[0] | {key: _total(described, key) for key in counts if all(key in e for e in described)}


def _total(described: Iterable[dict[str, Any]], key: str) -> int:
    return sum(entries[key] for entries in described)
