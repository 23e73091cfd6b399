"""Fields of text as numbers and typed columns, and back: what all the text formats share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.frames import DTYPES
from partita.blocks.matrices import Dense
from partita.io.arrow import Array, string, strings, to_arrow, to_mask, to_numpy
from partita.io.parts import quoted

MISSING_SPELLINGS = ("NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "Null", "null", "None", "\\N")
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_PART_OF_A_NUMBER = re.compile(r"[0-9A-Za-z.+-]")
_TRUE, _FALSE = ("true", "t", "1", "1.0"), ("false", "f", "0", "0.0")


class Marks(NamedTuple):
    """How a file spells its numbers."""

    decimal: str = "."
    thousands: str | None = None
    is_evident: bool = False  # whether `decimal` is more than the default


PLAIN = Marks()


class BadField(Exception):
    """The field at `index` is at fault. The format knows where in the file that is."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index
        self.problem = problem


def is_among(fields: Array, spellings: Sequence[str]) -> NDArray[np.bool_]:
    return to_mask(pc.is_in(fields, _value_set(tuple(spellings))))


@lru_cache(maxsize=32)  # a wide table asks once for each column
def _value_set(spellings: tuple[str, ...]) -> Array:
    return strings(spellings)


def without(fields: Array, absent: NDArray[np.bool_]) -> Array:
    """`fields`, null where `absent`."""
    return pc.if_else(to_arrow(absent), string(None), fields) if absent.any() else fields


def ungrouped(fields: Array, marks: Marks) -> Array:
    """Without thousands separators, in the fields that have them all in their right places."""
    if marks.thousands is None:
        return fields
    mark = f"[{SPACES if marks.thousands == ' ' else marks.thousands}]"
    pattern = f"^[-+\N{MINUS SIGN}]?[1-9][0-9]{{0,2}}({mark}[0-9]{{3}})+([{marks.decimal}][0-9]*)?$"
    bare = pc.replace_substring_regex(fields, mark, "")
    return pc.if_else(pc.match_substring_regex(fields, pattern), bare, fields)


def parse_numbers(fields: Array, marks: Marks = PLAIN) -> Dense:
    """Doubles, with NaN for nulls and for the usual spellings of "missing"."""
    spelled = ungrouped(fields, marks)
    if marks.decimal != ".":  # a point is then no decimal mark, and must not pass as one
        spelled = pc.replace_substring(pc.replace_substring(spelled, ".", "_"), marks.decimal, ".")
    try:
        return to_numpy(spelled.cast(pa.float64()), np.float64, np.nan)
    except pa.ArrowInvalid:
        is_blank = is_among(pc.ascii_trim(spelled, " "), [""])
        spelled = pc.replace_substring(pc.utf8_trim_whitespace(spelled), "\N{MINUS SIGN}", "-")
        spelled = without(spelled, is_among(spelled, MISSING_SPELLINGS) | is_blank)
    try:
        return to_numpy(spelled.cast(pa.float64()), np.float64, np.nan)
    except pa.ArrowInvalid:
        raise _refusal(fields, _first_unparsable(spelled), "a number") from None


def parse_column(fields: Array, kind: str, empty: float, marks: Marks = PLAIN) -> NDArray[Any]:
    """A frame's column. Null fields are missing strings, or take `empty` in a column of another type."""
    dtype = DTYPES[kind]
    if kind == "STRING":
        return to_numpy(fields, object)
    absent = to_mask(fields.is_null())
    if kind.startswith("FP"):
        with np.errstate(over="ignore"):
            return np.where(absent, empty, parse_numbers(fields, marks)).astype(dtype)
    if absent.any() and not (empty.is_integer() and abs(empty) < 2**31):
        raise BadField(int(absent.argmax()), f"{kind} has no missing value; set default=, or use FP64")
    if kind == "BOOLEAN":
        lowered = pc.utf8_lower(fields)
        values = is_among(lowered, _TRUE)
        wrong = ~(values | absent | is_among(lowered, _FALSE))
    else:
        values, wrong = _parse_whole(fields, dtype, marks)
        wrong &= ~absent
    if wrong.any():
        raise _refusal(fields, int(wrong.argmax()), f"of type {kind}")
    if absent.any():
        values[absent] = empty
    return values


def _parse_whole(fields: Array, dtype: Any, marks: Marks) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The values, and which fields are not whole numbers of this type."""
    try:
        return to_numpy(fields.cast(pa.from_numpy_dtype(dtype)), dtype), np.zeros(len(fields), dtype=bool)
    except pa.ArrowInvalid:  # spellings such as 12.0 or 1e3 count while a double holds them exactly
        numbers = parse_numbers(fields, marks)
        wrong = (numbers != np.floor(numbers)) | (np.abs(numbers) > min(2**53 - 1, np.iinfo(dtype).max))
        return np.where(wrong, 0, numbers).astype(dtype), wrong


def _first_unparsable(fields: Array) -> int:
    start, stop = 0, len(fields)
    while stop - start > 1:
        middle = (start + stop) // 2
        try:
            fields[start:middle].cast(pa.float64())
            start = middle
        except pa.ArrowInvalid:
            stop = middle
    return start


def _refusal(fields: Array, index: int, expected: str) -> BadField:
    return BadField(index, f"{quoted(fields[index].as_py())} is not {expected}")


def spell(values: NDArray[Any]) -> Array:
    """Fields for a 1-D array: the shortest digits that read back the same, in words that Java accepts."""
    fields = to_arrow(values).cast(pa.large_string())
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        fields = pc.replace_substring(pc.replace_substring(fields, "nan", "NaN"), "inf", "Infinity")
    return fields


def checked_separator(separator: str, option: str, file: str) -> str:
    if _PART_OF_A_NUMBER.search(separator):
        raise PartitaError(f"{file}: {option}={separator!r} could not be told from the values")
    return separator


def joined(columns: Sequence[Array], separator: str) -> Array:
    """One string a row. A null field is empty."""
    return pc.binary_join_element_wise(*columns, string(separator), null_handling="replace")


def joined_runs(fields: Array, offsets: NDArray[Any], separator: str) -> Array:
    """One string for each run of fields between neighbouring offsets."""
    runs = pa.LargeListArray.from_arrays(to_arrow(offsets.astype(np.int64)), fields)
    return pc.binary_join(runs, string(separator))


def line_bytes(lines: Array) -> bytes:
    if not len(lines):
        return b""
    return joined_runs(lines, np.array([0, len(lines)]), "\n")[0].as_buffer().to_pybytes() + b"\n"
