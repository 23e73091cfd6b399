"""The table of formats, and how a file's name or first bytes select one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TypeAlias

from partita.blocks.errors import PartitaError

if TYPE_CHECKING:
    from partita.blocks.frames import Frame
    from partita.blocks.matrices import Block
    from partita.io.options import Options

Scalar: TypeAlias = bool | int | float | str
Value: TypeAlias = "Block | Frame | Scalar"


@dataclass(frozen=True)
class Format:
    """A format's module is imported on first use. For each data type it holds, the module defines

    - `plan_matrix(parts, options)`, which returns a `Reader`, or else `read_<data type>(parts, options)`,
      which returns the value; either refuses a size that disagrees;
    - `write_<data type>(value, stream, options)`, which returns its own entries for the .mtd. A matrix
      comes as a `Band`.

    One that holds the data type `table`, which is Arrow's, defines `plan_table` and `write_table`.
    """

    name: str
    module: str
    extensions: tuple[str, ...]
    magic: bytes | None = None
    data_types: tuple[str, ...] = ("matrix", "frame")
    writes_metadata: bool = True
    numbers_rows: bool = False  # a part says which rows of the whole it holds
    repeats_head: bool = True  # in every part of a folder
    can_be_continued: bool = True  # by appending bytes

    def function(self, action: str, options: Options, data_type: str | None = None) -> Any:
        data_type = data_type or options.data_type
        if data_type not in self.data_types:
            others = ", ".join(other.name for other in FORMATS.values() if data_type in other.data_types)
            raise PartitaError(f"{options.name}: {self.name} cannot hold a {data_type}; use one of {others}")
        return getattr(import_module(f"partita.io.{self.module}"), f"{action}_{data_type}")


_MATRIX, _ALL = ("matrix",), ("matrix", "frame", "table")

FORMATS = {
    entry.name: entry
    for entry in (
        Format("csv", "csv", (".csv", ".tsv"), data_types=_ALL),
        Format("text", "text", (".ijv",), numbers_rows=True, repeats_head=False),
        Format(
            "mm",
            "market",
            (".mtx", ".mm"),
            b"%%matrixmarket",
            _MATRIX,
            writes_metadata=False,
            numbers_rows=True,
            repeats_head=False,
        ),
        Format("libsvm", "libsvm", (".libsvm", ".svm", ".svmlight"), data_types=_MATRIX),
        Format("binary", "binary", (".bin",), b"seq\x06", numbers_rows=True),
        Format("parquet", "parquet", (".parquet", ".pq"), b"par1", _ALL, can_be_continued=False),
        Format("npy", "npy", (".npy",), b"\x93numpy", _MATRIX),
    )
}

# Whatever `format` says, a scalar is its bare text.
SCALAR_FORMAT = Format("text", "scalars", (), data_types=("scalar",))

_PACKED = {
    rb"PK\x03\x04": "a ZIP archive or a workbook",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"BZh\d1AY&SY": "compressed with bzip2",
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}


def extension(path: str) -> str:
    """The extension that tells the format: in lower case, and looking past `.gz`."""
    return PurePath(PurePath(path).name.lower().removesuffix(".gz")).suffix


def format_of_name(path: str) -> Format | None:
    return next((entry for entry in FORMATS.values() if extension(path) in entry.extensions), None)


def format_of_content(head: bytes) -> Format | None:
    return next((e for e in FORMATS.values() if e.magic and head.lower().startswith(e.magic)), None)


def check_not_packed(name: str, head: bytes) -> None:
    for magic, content in _PACKED.items():
        if re.match(magic, head):
            raise PartitaError(f"{name} is {content}; unpack it, or save it as CSV")


def implied_options(name: str, chosen: Format) -> dict[str, Any]:
    return {"format": chosen.name, "sep": "\t" if extension(name) == ".tsv" else None}
