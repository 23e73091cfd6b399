"""The HTML forms of stored matrices and of frames. Only the corner that is shown leaves the engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame, type_of
from partita.blocks.matrices import Block, Dense, is_sparse, shape_text, to_dense
from partita.blocks.spelling import bytes_text, counted
from partita.dataset.matrix import PartitionedMatrix
from partita.dataset.orders import Site
from partita.display.cards import SHOWN_COLUMNS, SHOWN_ROWS, Column, Html, card, ellipsis, grid


def matrix_html(title: str, stored: Block | PartitionedMatrix, first: int) -> Html:
    """Rows and columns are numbered from `first`: 1 in DML, and 0 in Python."""
    (rows, cols), nonzeros = stored.shape, getattr(stored, "nnz", None)
    facts = [shape_text(stored.shape)]
    facts += [bytes_text(8 * rows * cols)] if nonzeros is None else ["sparse", counted(nonzeros, "non-zero")]
    if isinstance(stored, PartitionedMatrix):
        facts.append(f"{counted(stored.parts.count, 'partition')} on {stored.engine}")

    def cells() -> Html:
        corner = _corner(stored)
        columns = [Column(str(first + j), own) for j, own in enumerate(corner.T.tolist())]
        return grid(columns + ellipsis(len(corner), cols - len(columns)), rows > len(corner), first)

    return card(title, facts, *[or_why_not(cells)] if rows and cols else [])


def frame_html(frame: Frame) -> Html:
    shown = zip(frame.names[:SHOWN_COLUMNS], frame.columns, strict=False)
    columns = [Column(name, cells[:SHOWN_ROWS].tolist(), type_of(cells)) for name, cells in shown]
    columns += ellipsis(min(frame.rows, SHOWN_ROWS), frame.shape[1] - len(columns))
    return card("Frame", [shape_text(frame.shape)], grid(columns, frame.rows > SHOWN_ROWS, 1))


def or_why_not(cells: Callable[[], Html]) -> str:
    """Looking at a value is no error, though its engine has been closed or a model refuses its rows."""
    try:
        return cells()
    except (PartitaError, ValueError) as error:
        return f"Its rows cannot be shown: {error}"


def _corner(stored: Any) -> Dense:
    if not isinstance(stored, PartitionedMatrix):
        return _block_corner(None, stored)
    numbers = [n for n in stored.overlapping(0, min(SHOWN_ROWS, stored.shape[0])) if _has_rows(stored, n)]
    return np.concatenate(list(stored.parts.map(_block_corner).fetch(numbers)))[:SHOWN_ROWS]


def _has_rows(matrix: PartitionedMatrix, number: int) -> bool:
    return matrix.bounds[number] < matrix.bounds[number + 1]


def _block_corner(site: Site | None, block: Any) -> Dense:
    corner = block[:SHOWN_ROWS, :SHOWN_COLUMNS]
    return to_dense(corner) if is_sparse(corner) else corner.copy()
