"""Frames: making them, casts, joins, comparisons and printing."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from partita.algebra import Matrix, is_matrix
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame, check_frame
from partita.blocks.matrices import Dense, shape_text
from partita.graph.cellwise import COMPARISONS
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import corner_shape, removal_axis
from partita.language.conversions import type_named
from partita.language.formatting import check_decimals
from partita.language.values import Scalar, Value, ValueList, describe
from partita.tables import cells, columns, reshaping

if TYPE_CHECKING:
    from partita.language.session import Session


def _texts(session: Session, value: Value, subject: str) -> list[str]:
    """The strings in a list, in a frame of one row or column, or between a string's commas."""
    if isinstance(value, str):
        return value.split(",")
    if isinstance(value, Frame):
        return [text or "" for column in value.columns for text in columns.as_text(column)]
    return list(map(type_named("str").converter(session.algebra, f"each item of {subject}"), value.items))


@builtin("frame")
def make_frame(
    session: Session,
    data: Scalar | ValueList,
    rows: int,
    cols: int,
    schema: str | ValueList | Frame = "STRING",
) -> Frame:
    """A frame of one value, one repeated row, or all its cells row by row; with one type, or one a column."""
    from partita.tables.schemas import with_types

    convert = type_named("Scalar").converter(session.algebra, "each item of data")
    items = list(map(convert, data.items)) if isinstance(data, ValueList) else [data]
    if min(rows, cols) < 0:
        raise PartitaError(f"cannot make a {shape_text((rows, cols))} frame")
    check_frame((rows, max(1, cols)))
    if len(items) not in (1, cols, rows * cols):
        raise PartitaError(f"cannot make a {shape_text((rows, cols))} frame from {len(items):,} values")
    kinds = [columns.type_named(name) for name in _texts(session, schema, "schema")]
    if len(kinds) not in (1, cols):
        raise PartitaError(f"the schema has {len(kinds):,} types for {cols:,} columns")
    texts = columns.strings(map(columns.cell_text, items * cols if len(items) == 1 else items))
    given = with_types(
        Frame([texts[j::cols] for j in range(cols)]), kinds * cols if len(kinds) == 1 else kinds
    )
    return Frame([np.broadcast_to(column, rows).copy() for column in given.columns], rows=rows)


@builtin("as.frame")
def same_frame(x: Frame) -> Frame:
    """A frame itself."""
    return x


@builtin("as.frame")
def scalar_as_frame(x: Scalar) -> Frame:
    """A scalar as a 1 x 1 frame of its type."""
    return Frame([columns.one_cell(x)])


@builtin("as.frame")
def matrix_as_frame(x: Dense) -> Frame:
    """A matrix as a frame of FP64 columns."""
    return reshaping.from_matrix(x)


@builtin("as.frame")
def list_as_frame(session: Session, x: ValueList) -> Frame:
    """The frame in a list of one, or a list's items side by side."""
    parts = [session.call("as.frame", item) for item in x.items]
    return parts[0] if len(parts) == 1 else reshaping.side_by_side(parts or [Frame([])])


@builtin("as.frame")
def named_frame(session: Session, x: Value, names: ValueList | Frame) -> Frame:
    """A frame with the given column names."""
    return with_names(session, session.call("as.frame", x), names)


@builtin("as.matrix")
def frame_as_matrix(x: Frame) -> Dense:
    """A frame's cells as numbers. Strings are parsed, and a missing one is NaN."""
    return reshaping.to_matrix(x)


@builtin("as.scalar")
def frame_cell(x: Frame) -> Scalar:
    """The value in a 1 x 1 frame, in its column's type. A missing string is "null"."""
    if x.shape != (1, 1):
        raise PartitaError(f"as.scalar needs a 1 x 1 frame, not {shape_text(x.shape)}")
    cell = x.columns[0].item(0)
    return "null" if cell is None else cell


@builtin("colnames", "getNames")
def column_names(x: Frame) -> Frame:
    """The names of a frame's columns, as one row."""
    return reshaping.row_of(x.names)


@builtin("setNames")
def with_names(session: Session, x: Frame, names: ValueList | Frame) -> Frame:
    """The frame with other column names."""
    texts = _texts(session, names, "names")
    if len(texts) != len(x.columns):
        raise PartitaError(f"{len(texts):,} names cannot name the columns of {describe(x)}")
    return Frame(x.columns, texts, x.rows, x.notes)


def _as_frames(session: Session, parts: tuple[Value, ...]) -> list[Frame]:
    return [session.call("as.frame", part) if is_matrix(part) else part for part in parts]


@builtin("cbind", "append")
def frames_side_by_side(session: Session, first: Frame, *more: Frame | Matrix) -> Frame:
    """Frames joined side by side."""
    return reshaping.side_by_side(_as_frames(session, (first, *more)))


@builtin("rbind")
def frames_stacked(session: Session, first: Frame, *more: Frame | Matrix) -> Frame:
    """Frames joined one below another. Each column takes the narrowest type that holds all of it."""
    return reshaping.stacked(_as_frames(session, (first, *more)), session.algebra.growth.joined)


@builtin("t")
def frame_transposed(x: Frame) -> Frame:
    """A frame's transpose, in one type."""
    return reshaping.transposed(x)


@builtin("rev")
def frame_reversed(x: Frame) -> Frame:
    """A frame's rows from last to first."""
    return Frame([column[::-1].copy() for column in x.columns], x.names, x.rows)


@builtin("freplicate")
def repeated_row(like: Frame, row: Frame) -> Frame:
    """A frame of one row, repeated to the shape of another frame."""
    if row.shape != (1, len(like.columns)):
        raise PartitaError(f"freplicate needs one row as wide as {describe(like)}, not {describe(row)}")
    check_frame(like.shape)
    return Frame([column.repeat(like.rows) for column in row.columns], row.names, like.rows)


@builtin("replace")
def frame_replaced(target: Frame, pattern: Scalar, replacement: Scalar) -> Frame:
    """The frame with each cell that equals `pattern` replaced. NaN and "" match the missing cells."""
    return cells.replaced(target, pattern, replacement)


@builtin("is.na", "isNA")
def frame_missing(x: Frame) -> Dense:
    """A matrix with 1 for each missing cell of a frame."""
    return reshaping.to_matrix(Frame(list(map(columns.missing, x.columns)), rows=x.rows))


@builtin("removeEmpty")
def frame_without_empty(
    target: Frame, margin: str, select: Dense | None = None, empty__return: bool = True
) -> Frame:
    """A frame without its empty "rows" or "cols", or with only those where `select` is non-zero."""
    by_row = removal_axis(target.shape, margin, select) == 0
    if select is None:
        filled = np.array(list(map(cells.filled, target.columns)), bool).reshape(target.shape[::-1])
        kept = np.any(filled, axis=0 if by_row else 1)
    else:
        kept = select.ravel() != 0
    if kept.any() or not empty__return:
        return (reshaping.rows_where if by_row else reshaping.columns_where)(target, kept)
    if by_row:
        blank = [
            columns.strings([None]) if columns.is_text(c) else np.zeros(1, c.dtype) for c in target.columns
        ]
        return Frame(blank, target.names, 1)
    return Frame([np.full(target.rows, None)])


@builtin("toString")
def frame_text(
    target: Frame,
    rows: int = 100,
    cols: int = 100,
    decimal: int = 3,
    sep: str = " ",
    linesep: str = "\n",
    sparse: bool = False,
) -> str:
    """A frame's size, names and types, then its first rows and columns."""
    check_decimals(decimal)
    return cells.frame_text(target, *corner_shape(target.shape, rows, cols), decimal, sep, linesep)


def _declare_comparison(name: str, compare: Callable[[Any, Any], Any]) -> None:
    @builtin(name)
    def compare_frame(session: Session, left: Frame, right: Frame | Scalar) -> Frame:
        """A frame compared cell by cell, which gives a frame of booleans."""
        return cells.compared(left, session.call("as.frame", right), compare)

    @builtin(name)
    def compare_with_frame(left: Scalar, right: Frame) -> Frame:
        """A scalar compared with each cell of a frame."""
        return cells.compared(scalar_as_frame(left), right, compare)


for _op in COMPARISONS:
    assert _op.scalar is not None
    _declare_comparison(_op.name, _op.scalar)
