"""The table of formats, and how a file's name or first bytes select one."""

from __future__ import annotations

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

    - `read_<data type>(parts, options)`, which returns the value and refuses a size that disagrees;
    - `write_<data type>(value, stream, options)`, which returns its own entries for the .mtd.
    """

    name: str
    module: str
    extensions: tuple[str, ...]
    magic: bytes | None = None
    data_types: tuple[str, ...] = ("matrix", "frame")
    writes_metadata: bool = True

    def function(self, action: str, options: Options) -> Any:
        data_type = options.data_type
        if data_type not in self.data_types:
            others = ", ".join(other.name for other in FORMATS.values() if data_type in other.data_types)
            raise PartitaError(f"{options.name}: {self.name} cannot hold a {data_type}; use one of {others}")
        return getattr(import_module(f"partita.io.{self.module}"), f"{action}_{data_type}")


FORMATS = {
    entry.name: entry
    for entry in (
        Format("csv", "csv", (".csv", ".tsv")),
        Format("text", "text", (".ijv",)),
        Format("mm", "market", (".mtx", ".mm"), b"%%matrixmarket", ("matrix",), writes_metadata=False),
        Format("libsvm", "libsvm", (".libsvm", ".svm", ".svmlight"), data_types=("matrix",)),
        Format("binary", "binary", (".bin",), b"seq\x06"),
        Format("parquet", "parquet", (".parquet", ".pq"), b"par1"),
        Format("npy", "npy", (".npy",), b"\x93numpy", ("matrix",)),
    )
}

# Whatever `format` says, a scalar is its bare text.
SCALAR_FORMAT = Format("text", "scalars", (), data_types=("scalar",))


def extension(path: PurePath) -> str:
    """The extension that tells the format: in lower case, and looking past `.gz`."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def format_of_name(path: PurePath) -> Format | None:
    return next((entry for entry in FORMATS.values() if extension(path) in entry.extensions), None)


def format_of_content(head: bytes) -> Format | None:
    return next((e for e in FORMATS.values() if e.magic and head.lower().startswith(e.magic)), None)
