"""Applying a lambda to the cells, rows, columns or pairs of cells of a frame. The result holds strings."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.tables.columns import as_text, in_column, mapped, strings
from partita.tables.java.lambdas import Lambda, parse_lambda
from partita.tables.java.values import text_of
from partita.tables.reshaping import transposed

_MOST_PAIRED = 10_000


def map_frame(frame: Frame, source: str, margin: int) -> Frame:
    function = parse_lambda(source)
    if margin not in (0, 1, 2):
        raise PartitaError(f"margin must be 0 (cells), 1 (rows) or 2 (columns), not {margin}")
    texts = Frame(list(map(as_text, frame.columns)), frame.names, frame.rows)
    if function.arity == 2:
        return _pairs(texts, function)
    if margin == 2:
        return _lines(texts, function, "column")
    return transposed(_lines(transposed(texts), function, "row")) if margin else _cells(texts, function)


def _stored(value: object) -> str | None:
    return None if value is None else text_of(value)


def _cells(frame: Frame, function: Lambda) -> Frame:
    def of_cell(text: str | None) -> str | None:
        return None if text is None else _stored(function(text))

    columns = []
    for index, column in enumerate(frame.columns):
        with in_column(index, frame.names[index]):
            columns.append(mapped(column, of_cell, object))
    return Frame(columns, rows=frame.rows)


def _lines(frame: Frame, function: Lambda, noun: str) -> Frame:
    """The lambda takes each column as an array, and gives an array or a single value."""
    columns = []
    for number, column in enumerate(frame.columns, 1):
        try:
            result = function(column.tolist())
            columns.append(strings(map(_stored, result if isinstance(result, list) else [result])))
            if len(columns[-1]) != len(columns[0]):
                raise PartitaError(f"the lambda gives {len(columns[-1])} values, but gave {len(columns[0])}")
        except PartitaError as error:
            raise PartitaError(f"{noun} {number:,}: {error.message}") from None
    return Frame(columns, rows=frame.rows)


def _pairs(frame: Frame, function: Lambda) -> Frame:
    """As in SystemDS, only the cells above the diagonal are computed, and the others are zero."""
    if len(frame.columns) != 1 or frame.rows > _MOST_PAIRED:
        raise PartitaError(f"a lambda of two values needs one column of at most {_MOST_PAIRED:,} rows")
    cells = frame.columns[0].tolist()
    columns = [np.full(frame.rows, "0.0", object) for _ in cells]
    for i, j in combinations(range(frame.rows), 2):
        try:
            columns[j][i] = None if None in (cells[i], cells[j]) else _stored(function(cells[i], cells[j]))
        except PartitaError as error:
            raise PartitaError(f"rows {i + 1:,} and {j + 1:,}: {error.message}") from None
    return Frame(columns)
