"""One column of a frame: what is missing in it, its distinct values, and conversions among types."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import DTYPES, Column, type_of
from partita.blocks.matrices import Dense
from partita.blocks.spelling import double_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

Cell: TypeAlias = bool | int | float | str | None
Mask: TypeAlias = "NDArray[np.bool_]"
Places: TypeAlias = "NDArray[np.intp]"

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(("", "na", "n/a", "null"), math.nan)
_OTHER_SPELLINGS = {"DOUBLE": "FP64", "INT": "INT64", "INTEGER": "INT64", "CHARACTER": "STRING"}
_SCALAR_TYPES = {bool: np.bool_, int: np.int64, float: np.float64, str: object}


class BadCell(PartitaError):
    """The cell at `row`, from 0, is at fault. `in_column` adds which column that is."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"row {row + 1:,}: {problem}")


@contextmanager
def in_column(index: int, name: str) -> Iterator[None]:
    try:
        yield
    except PartitaError as error:
        label = f"column {index + 1}" + (f" ({name})" if name != f"C{index + 1}" else "")
        raise PartitaError(f"{label}{',' if isinstance(error, BadCell) else ':'} {error.message}") from None


def quoted(text: object) -> str:
    return f'"{str(text)[:40]}{"..." * (len(str(text)) > 40)}"'


def type_named(spelling: str | None) -> str:
    """SystemDS marks a type that has missing cells with a suffix, which says nothing that we need."""
    name = (spelling or "").partition("·")[0].strip().upper()
    name = _OTHER_SPELLINGS.get(name, name)
    if name not in DTYPES:
        raise PartitaError(f"{quoted(spelling)} is not a column type; the types are {', '.join(DTYPES)}")
    return name


def is_text(column: Column) -> bool:
    return column.dtype.kind == "O"


def strings(texts: Iterable[str | None]) -> Column:
    return np.fromiter(texts, object)


def one_cell(value: bool | int | float | str) -> Column:
    return np.array([value], _SCALAR_TYPES[type(value)])


def missing(column: Column) -> Mask:
    if is_text(column):
        return ~column.astype(bool)  # None and the empty string
    return np.isnan(column) if column.dtype.kind == "f" else np.zeros(len(column), bool)


def distinct(column: Column) -> tuple[Column, Places]:
    """The distinct values in order of first appearance, and each cell's place among them."""
    if is_text(column):
        cells = column.tolist()
        places = {value: place for place, value in enumerate(dict.fromkeys(cells))}
        return strings(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    values = np.unique(column)
    sorted_places = np.searchsorted(values, column)
    first_rows = np.full(len(values), len(column))
    np.minimum.at(first_rows, sorted_places, np.arange(len(column)))
    order = np.argsort(first_rows)
    return values[order], np.argsort(order)[sorted_places]


def mapped(column: Column, function: Callable[[Any], Any], dtype: Any) -> Column:
    """The function of each cell, called once for each distinct value."""
    values, places = distinct(column)
    results = np.empty(len(values), dtype)
    for place, value in enumerate(values.tolist()):
        try:
            results[place] = function(value)
        except PartitaError as error:
            raise BadCell(int((places == place).argmax()), error.message) from None
    return results[places]


def cell_text(value: Cell) -> str | None:
    """As Java spells it, so booleans are in lower case."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return double_text(value)
    return None if value is None else str(value)


def as_text(column: Column) -> Column:
    if is_text(column):
        return column
    if column.dtype == np.float32:  # its own shortest digits, not those of the double that equals it
        column = column.astype(str).astype(np.float64)
    return strings(map(cell_text, column.tolist()))


def spelled_number(text: str | None) -> float | None:
    """NaN for a missing cell, and None for text that is no number."""
    word = (text or "").strip().lower()
    if word in _WORDS:
        return _WORDS[word]
    if word.isascii() and "_" not in word:  # Python's float takes more than other readers do
        with suppress(ValueError):
            return float(word)
    return None


def _number(text: str | None) -> float:
    number = spelled_number(text)
    if number is None:
        raise PartitaError(f"{quoted(text)} is not a number")
    return number


def as_doubles(column: Column) -> Dense:
    if not is_text(column):
        return column.astype(np.float64, copy=False)
    with suppress(ValueError):
        numbers = column.astype(np.float64)
        letters = "".join(filter(None, column.tolist()))
        if letters.isascii() and "_" not in letters:
            return numbers
    return mapped(column, _number, np.float64)


def holds(kind: str, numbers: Dense) -> Mask:
    """Which of the numbers a column of this type can hold; a floating-point type may round them."""
    if kind == "BOOLEAN":
        return (numbers == 0) | (numbers == 1)
    if kind.startswith("INT"):
        limit = 2.0 ** (int(kind[3:]) - 1)
        return (numbers == np.floor(numbers)) & (-limit <= numbers) & (numbers <= limit - 1)
    return np.isinf(numbers) | ~(np.abs(numbers) > np.finfo(DTYPES[kind]).max)


def cast(column: Column, kind: str) -> Column:
    """The column in another type. A type that has no missing value gives way to FP64 if one is needed."""
    if type_of(column) == kind:
        return column
    if kind == "STRING":
        return as_text(column)
    numbers = as_doubles(column)
    absent = np.isnan(numbers)
    wrong = ~(holds(kind, numbers) | absent)
    if wrong.any():
        row = int(wrong.argmax())
        raise BadCell(row, f"{kind} cannot hold {quoted(as_text(column[row : row + 1])[0])}")
    if not kind.startswith("FP") and absent.any():
        return numbers
    if kind == "INT64" and (large := np.flatnonzero(np.abs(numbers) >= 2.0**53)).size:
        whole = np.where(np.abs(numbers) < 2.0**53, numbers, 0).astype(np.int64)
        whole[large] = [_large_int(row, column[row]) for row in large.tolist()]
        return whole
    return numbers.astype(DTYPES[kind])


def _large_int(row: int, cell: Any) -> int:
    """A double would lose its last digits."""
    from decimal import Decimal

    whole = int(Decimal(cell) if isinstance(cell, str) else cell)
    if not -(2**63) <= whole < 2**63:
        raise BadCell(row, f"INT64 cannot hold {quoted(cell)}")
    return whole


def in_one_type(columns: Sequence[Column]) -> list[Column]:
    """The columns in the narrowest type that holds them all."""
    if any(map(is_text, columns)):
        return list(map(as_text, columns))
    dtype = np.result_type(*{column.dtype for column in columns})
    return [column.astype(dtype, copy=False) for column in columns]


def fitted(column: Column, cells: Column) -> tuple[Column, Column]:
    """The column and some new cells for it in one type: the column's own, unless that would lose them."""
    with suppress(PartitaError):
        cells = cast(cells, type_of(column))
    if cells.dtype != column.dtype:
        with suppress(PartitaError):
            cells = as_doubles(cells) if is_text(cells) else cells
        column, cells = in_one_type([column, cells])
    return column, cells
