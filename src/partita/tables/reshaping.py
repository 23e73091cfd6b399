"""Parts of frames, and frames made of others. Bounds count from 0, exclude their end, and are in range."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Column, Frame, Note, check_frame, default_names
from partita.blocks.matrices import Dense, shape_text
from partita.blocks.ownership import is_alone, is_owned
from partita.blocks.room import check_dense
from partita.tables.columns import Mask, as_doubles, fitted, in_column, in_one_type, strings


def from_matrix(matrix: Dense) -> Frame:
    check_frame((matrix.shape[0], matrix.shape[1]))
    return Frame([column.copy() for column in matrix.T], rows=len(matrix))


def to_matrix(frame: Frame) -> Dense:
    check_dense(frame.shape, copies=2)
    transposed = np.empty(frame.shape[::-1])
    for index, (name, column) in enumerate(zip(frame.names, frame.columns, strict=True)):
        with in_column(index, name):
            transposed[index] = as_doubles(column)
    return np.ascontiguousarray(transposed.T)


def row_of(texts: Sequence[str]) -> Frame:
    return Frame([strings([text]) for text in texts], rows=1)


def read(frame: Frame, top: int, bottom: int, left: int, right: int) -> Frame:
    """Whole columns are shared. A part of one is copied, since a view would make the next write copy all."""
    columns = frame.columns[left:right]
    if bottom - top != frame.rows:
        columns = [column[top:bottom].copy() for column in columns]
    return Frame(columns, frame.names[left:right], bottom - top, frame.notes and frame.notes[left:right])


def write(box: list[Frame], top: int, bottom: int, left: int, right: int, part: Frame) -> Frame:
    """The boxed frame with a rectangle replaced. Only what something else can still see is copied."""
    if part.shape != (bottom - top, right - left):
        shapes = f"{shape_text(part.shape)} value to a {shape_text((bottom - top, right - left))} part"
        raise PartitaError(f"cannot assign a {shapes} of a frame")
    if not is_alone(box):
        box[0] = Frame(box[0].columns, box[0].names, box[0].rows, box[0].notes)
    frame = box.pop()
    columns = frame.columns
    for index, cells in enumerate(part.columns, left):
        if cells.dtype != columns[index].dtype:
            columns[index], cells = fitted(columns[index], cells)
        if not is_owned(columns, index):
            columns[index] = columns[index].copy()
        columns[index][top:bottom] = cells
    return frame


def side_by_side(frames: Sequence[Frame]) -> Frame:
    """A name that only numbered its column, or that is taken, gives way to the column's new number."""
    frames = _agreeing(frames, 0, "cbind needs frames with the same number of rows")
    check_frame((0, sum(len(frame.columns) for frame in frames)))  # the cells are shared
    names: dict[str, None] = {}
    for frame in frames:
        for name, default in zip(frame.names, default_names(len(frame.names)), strict=True):
            if name == default or name in names:
                name = f"C{len(names) + 1}"
            while name in names:
                name += "_"
            names[name] = None
    notes = [note for frame in frames for note in frame.notes or [Note()] * len(frame.columns)]
    return Frame([column for frame in frames for column in frame.columns], list(names), frames[0].rows, notes)


def stacked(frames: Sequence[Frame], join: Callable[[Sequence[Column]], Column]) -> Frame:
    """`join` makes one column of the pieces of it."""
    frames = _agreeing(frames, 1, "rbind needs frames with the same number of columns")
    check_frame((sum(frame.rows for frame in frames), len(frames[0].columns)))
    pieces = zip(*(frame.columns for frame in frames), strict=True)
    columns = [join(in_one_type(piece)) for piece in pieces]
    return Frame(columns, frames[0].names, sum(frame.rows for frame in frames))


def _agreeing(frames: Sequence[Frame], axis: int, rule: str) -> Sequence[Frame]:
    """A 0 x 0 frame joins any other."""
    frames = [frame for frame in frames if frame.shape != (0, 0)] or frames
    for frame in frames:
        if frame.shape[axis] != frames[0].shape[axis]:
            raise PartitaError(f"{rule}, not {shape_text(frames[0].shape)} and {shape_text(frame.shape)}")
    return frames


def transposed(frame: Frame) -> Frame:
    check_frame(frame.shape[::-1])
    cells = np.array(in_one_type(frame.columns)) if frame.columns else np.empty((0, frame.rows))
    return Frame([column.copy() for column in cells.T], rows=len(frame.columns))


def rows_where(frame: Frame, kept: Mask) -> Frame:
    return Frame([column[kept] for column in frame.columns], frame.names, int(kept.sum()))


def columns_where(frame: Frame, kept: Mask) -> Frame:
    places = np.flatnonzero(kept).tolist()
    return Frame([frame.columns[j] for j in places], [frame.names[j] for j in places], frame.rows)
