"""Working on each cell of a frame: comparing, replacing, finding the empty ones, and printing."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Column, Frame, check_frame, type_of
from partita.blocks.matrices import shape_text
from partita.blocks.room import check_string
from partita.blocks.spelling import fixed_text, scalar_text
from partita.tables.columns import (
    Mask,
    as_doubles,
    as_text,
    cast,
    fitted,
    in_one_type,
    is_text,
    missing,
    one_cell,
)


def compared(left: Frame, right: Frame, compare: Callable[[Any, Any], Any]) -> Frame:
    """A side with one row or one column is repeated. Strings beside numbers are parsed if they all can be."""
    try:
        rows, cols = np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        shapes = f"{shape_text(left.shape)} and {shape_text(right.shape)}"
        raise PartitaError(f"cannot compare frames of shapes {shapes}") from None
    check_frame((rows // 8, cols))  # a boolean takes one byte
    pairs = ([side.columns[j % len(side.columns)] for side in (left, right)] for j in range(cols))
    return Frame([_compared(a, b, compare) for a, b in pairs], rows=rows)


def _compared(left: Column, right: Column, compare: Callable[[Any, Any], Any]) -> Mask:
    if is_text(left) != is_text(right):
        with suppress(PartitaError):
            left, right = as_doubles(left), as_doubles(right)
    left, right = in_one_type([left, right])
    if not is_text(left):
        return compare(left, right)
    absent = missing(left), missing(right)
    result = compare(np.where(absent[0], "", left), np.where(absent[1], "", right))
    is_ordering = compare(0, 1) != compare(1, 0)
    return result & ~(absent[0] | absent[1]) if is_ordering else result


def replaced(frame: Frame, pattern: bool | int | float | str, replacement: bool | int | float | str) -> Frame:
    columns = []
    for column in frame.columns:
        found = _matches(column, pattern)
        if found.any():
            column, cell = fitted(column, one_cell(replacement))
            column = np.where(found, cell, column)
        columns.append(column)
    return Frame(columns, frame.names, frame.rows)


def _matches(column: Column, pattern: bool | int | float | str) -> Mask:
    if pattern == "" or (isinstance(pattern, float) and math.isnan(pattern)):
        return missing(column)
    if column.dtype == bool and str(pattern).lower() not in ("true", "false"):
        return np.zeros(len(column), bool)
    try:
        wanted = cast(one_cell(pattern), type_of(column))
    except PartitaError:
        return np.zeros(len(column), bool)
    return missing(column) if missing(wanted)[0] else column == wanted


def filled(column: Column) -> Mask:
    """The cells that are not zero, FALSE, a missing string, or a string that spells zero."""
    return ~(missing(column) | (column == "0") | (column == "0.0")) if is_text(column) else column != 0


def frame_text(frame: Frame, rows: int, cols: int, decimal: int, sep: str, linesep: str) -> str:
    """SystemDS's layout: three lines for the size, the names and the types, then the first rows."""
    check_string(min(rows, frame.rows) * (len(frame.columns[:cols]) * (1 + len(sep)) + len(linesep)))
    shown = [_printed(column[:rows], decimal) for column in frame.columns[:cols]]
    lines = [
        f"# FRAME: nrow = {frame.rows}, ncol = {len(frame.columns)}",
        sep.join(["#", *frame.names[:cols]]),
        sep.join(["#", *frame.schema[:cols]]),
        *map(sep.join, zip(*shown, strict=True)),
    ]
    return linesep.join(lines) + linesep


def _printed(column: Column, decimal: int) -> list[str]:
    if column.dtype == np.float64:
        return [fixed_text(x, decimal) for x in column.tolist()]
    cells = as_text(column) if column.dtype == np.float32 else column
    return ["null" if cell is None else scalar_text(cell) for cell in cells.tolist()]
