"""`read` and `write`: settle the options, choose the format, and word the system's errors as ours."""

from __future__ import annotations

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from partita.blocks.errors import PartitaError
from partita.io.formats import (
    FORMATS,
    SCALAR_FORMAT,
    Format,
    Value,
    extension,
    format_of_content,
    format_of_name,
)
from partita.io.metadata import describe, load_metadata, metadata_bytes
from partita.io.options import READ_OPTIONS, WRITE_OPTIONS, Options, merge_options, parse_options
from partita.io.parts import Part, list_parts
from partita.io.staging import Target

_URL = re.compile(r"[A-Za-z][\w+.-]+://")
_MAGIC_BYTES = 32
_GZIP_LEVEL = 4  # higher levels take several times as long, and save a few percent on digits


def read(path: str | os.PathLike[str], fallback: str = "text", /, **given: Any) -> Value:
    """The matrix block, frame or scalar in a file or a folder of parts. The options are DML's.

    `fallback` is the format of a file that nothing else gives one.
    """
    name = os.fspath(path)
    arguments = parse_options(given, READ_OPTIONS, name)
    with _failing_as(f"cannot read {name}"):
        data, metadata_path = Target(_local(name)).current()
        parts = list_parts(data, name)
        metadata = load_metadata(metadata_path, f"{name}.mtd") if metadata_path else {}
        stated = arguments.get("format") or metadata.get("format", "")
        chosen = FORMATS.get(stated) or _detect(name, parts) or FORMATS[fallback]
        if chosen.name == "libsvm" and "cols" in arguments:
            arguments["features"] = arguments.pop("cols")
        settled = _implied(name, chosen) | merge_options(name, arguments, metadata)
        options = Options(name, described=metadata_path is not None, **settled)
        chosen = SCALAR_FORMAT if options.data_type == "scalar" else chosen
        try:
            value: Value = chosen.function("read", options)(parts, options)
        finally:  # a file that changed explains any other error
            for part in parts:
                part.check_unchanged()
    return value


def write(value: Value, path: str | os.PathLike[str], fallback: str = "text", /, **given: Any) -> None:
    """Replace `path` and its .mtd, atomically. A name that ends in `.gz` is compressed."""
    name = os.fspath(path)
    arguments = parse_options(given, WRITE_OPTIONS, name)
    entries = describe(value)
    chosen = FORMATS.get(arguments.pop("format", "")) or format_of_name(Path(name)) or FORMATS[fallback]
    chosen = SCALAR_FORMAT if entries["data_type"] == "scalar" else chosen
    settled = _implied(name, chosen) | arguments
    options = Options(name, data_type=entries["data_type"], nnz=entries.get("nnz"), **settled)
    write_value = chosen.function("write", options)
    entries["format"] = chosen.name
    if options.description is not None:
        entries["description"] = options.description

    def fill(file: BufferedIOBase) -> bytes:
        compress = name.lower().endswith(".gz")
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, 0) if compress else nullcontext(file) as stream:
            entries.update(write_value(value, stream, options))
        return metadata_bytes(entries) if chosen.writes_metadata else b""

    with _failing_as(f"cannot write {name}"):
        Target(_local(name)).replace(name, fill)


def _local(name: str) -> Path:
    if not name or "\0" in name:
        raise PartitaError(f"{name!r} is not a file name")
    local = name.removeprefix("file://")
    if _URL.match(local):
        raise PartitaError(f"{name}: only local files can be read and written")
    return Path(os.path.expanduser(local))


def _detect(name: str, parts: list[Part]) -> Format | None:
    first = parts[0]
    return (
        format_of_name(Path(name))
        or format_of_name(first.path)
        or format_of_content(first.read(first.text_start(), _MAGIC_BYTES))
    )


def _implied(name: str, chosen: Format) -> dict[str, Any]:
    return {"format": chosen.name, "sep": "\t" if extension(Path(name)) == ".tsv" else None}


@contextmanager
def _failing_as(attempt: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise PartitaError(f"{attempt}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise PartitaError(f"{attempt}: {error.strerror or error}") from None
    except UnicodeEncodeError as error:
        raise PartitaError(f"{attempt}: {error}") from None
    except MemoryError:
        raise PartitaError(f"{attempt}: there is not enough memory") from None
