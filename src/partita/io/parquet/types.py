"""The types in which Parquet's columns are read: as a matrix, a table or a frame."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.frames import DTYPES
from partita.blocks.matrices import Dense
from partita.io.arrow import (
    ARROW_TYPES,
    Array,
    is_number_type,
    plain_type,
    to_numpy,
    to_rows,
)
from partita.io.parts import quoted

_AS_FRAME = 'set data_type="frame"'


@contextmanager
def arrow_failing_as(place: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise PartitaError(f"{place}: {error}") from None


def doubles(column: Array) -> Array:
    if pa.types.is_decimal(column.type):  # by way of its digits, since Arrow's direct cast is not the nearest
        column = column.cast(pa.string())
    return column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)


def to_matrix(table: Any, name: str, advice: str = _AS_FRAME) -> Dense:
    check_numbers(table.schema, name, advice)
    return to_rows(pa.Table.from_arrays(list(map(doubles, table.columns)), table.column_names))


def check_numbers(schema: Any, name: str, advice: str = _AS_FRAME) -> None:
    for index, field in enumerate(schema):
        if not is_number_type(field.type):
            place = f"{name}, column {index + 1} ({quoted(field.name)})"
            raise PartitaError(f"{place} holds {field.type}, not numbers; {advice}")


def common_type(kinds: list[Any]) -> Any:
    """A type for the column of every part. As in a frame, text is what holds numbers and text."""
    plain = set(map(plain_type, kinds))
    try:
        schemas = [pa.schema([("", kind)]) for kind in sorted(plain, key=str)]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.float64() if all(map(is_number_type, plain)) else pa.large_string()


def frame_type(pieces: list[Array]) -> str:
    """The type that holds every part's column. Only numbers with a fraction and strings can be missing."""
    kinds = {plain_type(piece.type) for piece in pieces}
    if not all(map(is_number_type, kinds)):
        return "STRING"
    complete = not any(piece.null_count for piece in pieces)
    for name, kind in ARROW_TYPES.items():
        if kinds == {kind} and (complete or name.startswith("FP")):
            return name
    return "INT64" if complete and all(map(pa.types.is_integer, kinds)) else "FP64"


def frame_column(pieces: list[Array], kind: str, place: str, is_declared: bool) -> NDArray[Any]:
    can_be_missing = kind == "STRING" or kind.startswith("FP")
    if not can_be_missing and any(piece.null_count for piece in pieces):
        raise PartitaError(f"{place} has missing values, which {kind} cannot hold; use FP64")
    with arrow_failing_as(f"{place} cannot be read as {kind}; set schema="):
        # Integers are cast with a check, so that a long ID is not rounded because another is missing.
        rounds = [kind == "FP64" and (is_declared or not pa.types.is_integer(p.type)) for p in pieces]
        cast = [doubles(p) if r else p.cast(ARROW_TYPES[kind]) for p, r in zip(pieces, rounds, strict=True)]
        return np.concatenate([to_numpy(piece, DTYPES[kind], np.nan) for piece in cast])
