"""The options of `read` and `write`, from arguments and from a .mtd file, checked and merged."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from partita.blocks.errors import PartitaError
from partita.blocks.frames import DTYPES
from partita.blocks.spelling import scalar_text
from partita.io.formats import FORMATS

_TYPE_ALIASES = {"DOUBLE": "FP64", "FLOAT": "FP32", "INT": "INT64", "INTEGER": "INT64", "LONG": "INT64"}
_LARGEST_COUNT = 2**53


@dataclass(frozen=True)
class Options:
    """Fields have DML's names. None means that nobody said."""

    name: str  # the path as the user wrote it, for messages
    described: bool = False  # whether there is a .mtd
    finds_header: bool = False  # whether a CSV file is judged by its first rows if `header` is not given
    format: str | None = None
    data_type: str = "matrix"
    value_type: str = "FP64"
    schema: tuple[str, ...] | None = None
    rows: int | None = None
    cols: int | None = None
    features: int | None = None  # LIBSVM's argument `cols`, which unlike the .mtd's leaves out the label
    nnz: int | None = None
    rows_in_block: int | None = None
    cols_in_block: int | None = None
    header: bool | None = None
    sep: str | None = None
    indSep: str = ":"
    zero_based: bool | None = None
    dec: str | None = None
    thousands: str | None = None
    skip: int | None = None
    fill: bool | None = None
    default: float | None = None
    naStrings: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    decorated: bool = False
    escape_formulas: bool = False
    sparse: bool = False
    description: str | None = None

    def known_shape(self) -> tuple[int, int]:
        """The size, for formats that do not hold it."""
        if self.rows is None or self.cols is None:
            raise PartitaError(
                f"{self.name}: the format {self.format} does not hold its size; give rows= and cols=, or a "
                f'.mtd file. If the file has another format, name it, as in format="csv"'
            )
        return self.rows, self.cols

    def check_shape(self, shape: tuple[int, ...]) -> None:
        for key, unit, found in zip(("rows", "cols"), ("rows", "columns"), shape, strict=True):
            if getattr(self, key) not in (None, found):
                raise self.contradiction(key, f"{found:,} {unit}")

    def contradiction(self, key: str, found: str) -> PartitaError:
        origin = f"{self.name}.mtd" if self.described else "the call"
        return PartitaError(f"{self.name} has {found}, but {origin} says {key}={getattr(self, key)}")

    def column_types(self, width: int) -> tuple[str, ...]:
        if self.schema is not None and len(self.schema) != width:
            problem = f"{self.name} has {width:,} columns, but its schema lists {len(self.schema)}"
            is_unsplit = width == 1 and self.format == "csv"
            raise PartitaError(problem + "; set sep=, or skip= if lines stand above the table" * is_unsplit)
        return self.schema or ("STRING",) * width


def _count(value: Any) -> int | None:
    number = float(value)
    if isinstance(value, bool) or not number.is_integer() or not -1 <= number <= _LARGEST_COUNT:
        raise ValueError
    return None if number == -1 else int(number)


def _flag(value: Any) -> bool:
    return {"true": True, "false": False}[str(value).lower()]


def _separator(value: Any) -> str:
    if not isinstance(value, str) or not value or set(value) & set('"\r\n\0'):
        raise ValueError
    value.encode()  # JSON can spell half a character
    return "\t" if value == "\\t" else value  # as it arrives from a shell


def _value_type(value: Any) -> str:
    name = value.strip().upper()
    return {known: known for known in DTYPES}[_TYPE_ALIASES.get(name, name)]


def _schema(value: Any) -> tuple[str, ...] | None:
    if value == "*":  # Apache's spelling of "not given"
        return None
    names = value.split(",") if isinstance(value, str) else value
    return tuple(_value_type(name) for name in names if name.strip()) or None


def _texts(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise ValueError
    return tuple(sorted({scalar_text(item).strip() for item in items}))


def _names(value: Any) -> tuple[str, ...]:
    names = tuple(value) if isinstance(value, list | tuple) else (value,)
    "".join(names).encode()  # which takes only text
    return names


def _one_of(names: Iterable[str]) -> tuple[Callable[[Any], str], str]:
    known = {name: name for name in names}
    return lambda value: known[value.strip().lower() or value], "one of " + ", ".join(
        f'"{name}"' for name in known
    )


_COUNT = (_count, "a whole number from 0 to 2^53")
_FLAG = (_flag, "TRUE or FALSE")
_SEPARATOR = (_separator, "text without quotes or line ends")
_TYPE_NAMES = "string, double, int, boolean, FP32, FP64, INT32, INT64"

# For each option: what checks and normalises a value, and the words for what it accepts.
_PARSERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "format": _one_of(FORMATS),
    "data_type": _one_of(["matrix", "frame", "scalar"]),
    "value_type": (_value_type, f"one of {_TYPE_NAMES}"),
    "schema": (_schema, f"types with commas between them ({_TYPE_NAMES})"),
    "rows": _COUNT,
    "cols": _COUNT,
    "nnz": _COUNT,
    "rows_in_block": _COUNT,
    "cols_in_block": _COUNT,
    "header": _FLAG,
    "sep": _SEPARATOR,
    "indSep": _SEPARATOR,
    "zero_based": _FLAG,
    "dec": _one_of(".,"),
    "thousands": _one_of(",.' "),
    "skip": _COUNT,
    "fill": _FLAG,
    "default": (float, "a number"),
    "naStrings": (_texts, "a string or a list of strings"),
    "text_columns": (_names, "a column's name or a list of names"),
    "decorated": _FLAG,
    "escape_formulas": _FLAG,
    "sparse": _FLAG,
    "description": (str, "a string"),
}

READ_OPTIONS = tuple(_PARSERS)
WRITE_OPTIONS = (
    "format",
    "header",
    "sep",
    "indSep",
    "sparse",
    "escape_formulas",
    "rows_in_block",
    "cols_in_block",
    "description",
)
METADATA_OPTIONS = tuple(key for key in _PARSERS if key != "description")


def parse_options(given: Mapping[str, Any], allowed: Collection[str], origin: str) -> dict[str, Any]:
    """The normalised values of the options that say something."""
    parsed = {}
    for key, value in given.items():
        if key not in allowed:
            raise PartitaError(f"{origin}: there is no option {key}; the options are {', '.join(allowed)}")
        parse, expected = _PARSERS[key]
        try:
            parsed[key] = None if value is None else parse(value)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            raise PartitaError(f"{origin}: {key} must be {expected}, not {value!r:.60}") from None
    return {key: value for key, value in parsed.items() if value is not None}


def merge_options(name: str, arguments: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any]:
    for key in sorted(arguments.keys() & metadata.keys()):
        ours, theirs = arguments[key], metadata[key]
        if ours != theirs and not (key == "default" and math.isnan(ours) and math.isnan(theirs)):
            raise PartitaError(f"{name}: the call says {key}={ours!r}, but {name}.mtd says {key}={theirs!r}")
    return metadata | arguments
