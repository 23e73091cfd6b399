"""Finding the types of a frame's columns, applying types, and mending the cells that do not fit them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Column, Frame
from partita.tables.columns import (
    Mask,
    as_doubles,
    as_text,
    cast,
    fitted,
    holds,
    in_column,
    is_text,
    mapped,
    missing,
    spelled_number,
    strings,
    type_named,
)


def detected_type(column: Column) -> str:
    """The narrowest type that holds every cell exactly."""
    try:
        numbers = as_doubles(column)
    except PartitaError:
        return "STRING"
    numbers = numbers[~np.isnan(numbers)]
    if not numbers.size:
        return "STRING" if is_text(column) else "FP64"
    for kind in ("BOOLEAN", "INT32", "INT64"):
        if holds(kind, numbers).all():
            return kind
    with np.errstate(over="ignore"):
        return "FP32" if (numbers.astype(np.float32) == numbers).all() else "FP64"


def types_in(schema: Frame, frame: Frame) -> list[str]:
    if schema.shape != (1, len(frame.columns)):
        size = f"{schema.rows:,} x {len(schema.columns):,}"
        raise PartitaError(f"the schema must be one row of {len(frame.columns):,} types, not {size}")
    return [type_named(as_text(column)[0]) for column in schema.columns]


def with_types(frame: Frame, kinds: Sequence[str]) -> Frame:
    columns = []
    for index, (name, column, kind) in enumerate(zip(frame.names, frame.columns, kinds, strict=True)):
        with in_column(index, name):
            columns.append(cast(column, kind))
    return Frame(columns, frame.names, frame.rows)


def _misfits(column: Column, kind: str) -> Mask:
    if kind == "STRING":
        return np.zeros(len(column), bool)
    unreadable = np.zeros(len(column), bool)
    try:
        numbers = as_doubles(column)
    except PartitaError:
        unreadable = mapped(column, lambda text: spelled_number(text) is None, bool)
        numbers = as_doubles(_without(column, unreadable))
    return unreadable | ~(holds(kind, numbers) | np.isnan(numbers))


def _without(column: Column, dropped: Mask) -> Column:
    if not dropped.any():
        return column
    return np.where(dropped, strings([None]) if is_text(column) else np.nan, column)


def without_misfits(frame: Frame, kinds: Sequence[str]) -> Frame:
    columns = [_without(c, _misfits(c, kind)) for c, kind in zip(frame.columns, kinds, strict=True)]
    return Frame(columns, frame.names, frame.rows)


def without_long_cells(frame: Frame, limits: Sequence[float]) -> Frame:
    """A negative limit is none."""
    columns = [
        _without(column, mapped(as_text(column), lambda text: len(text or ""), int) > limit)
        if limit >= 0
        else column
        for column, limit in zip(frame.columns, limits, strict=True)
    ]
    return Frame(columns, frame.names, frame.rows)


def with_misfits_swapped(frame: Frame, kinds: Sequence[str]) -> Frame:
    """A cell that does not fit its column changes places with the first in its row that lets both fit."""
    columns = list(frame.columns)
    wrong = [np.flatnonzero(_misfits(column, kind)) for column, kind in zip(columns, kinds, strict=True)]
    flawed = [index for index, rows in enumerate(wrong) if rows.size]
    for here, there in product(flawed, range(len(columns))):
        rows = wrong[here]
        if here == there or not rows.size:
            continue
        ours, theirs = columns[here][rows], columns[there][rows]
        is_stray = _misfits(theirs, kinds[there]) | (kinds[there] == "STRING")
        mends = is_stray & ~(missing(theirs) | _misfits(theirs, kinds[here]) | _misfits(ours, kinds[there]))
        if not mends.any():
            continue
        for index, cells in ((here, theirs[mends]), (there, ours[mends])):
            column, cells = fitted(columns[index], cells)
            columns[index] = column.copy()
            columns[index][rows[mends]] = cells
            wrong[index] = np.setdiff1d(wrong[index], rows[mends])
    return Frame(columns, frame.names, frame.rows)
