"""What builtins share about shapes. `subject` names an argument, as in "the groups of aggregate"."""

from __future__ import annotations

from partita.algebra import Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, Shape, shape_text, to_dense


def check_shape(x: Matrix, shape: Shape, subject: str) -> None:
    if x.shape != shape:
        raise PartitaError(f"{subject} must be {shape_text(shape)}, not {shape_text(x.shape)}")


def check_square(x: Matrix, name: str) -> None:
    if x.shape[0] != x.shape[1]:
        raise PartitaError(f"{name} needs a square matrix, not {shape_text(x.shape)}")


def check_vector(x: Matrix, subject: str, length: int | None = None) -> None:
    rows, cols = x.shape
    if min(rows, cols) > 1 or length not in (None, rows * cols):
        wanted = "" if length is None else f" of {length:,} values"
        raise PartitaError(f"{subject} must be a column or a row{wanted}, not {shape_text(x.shape)}")


def vector(x: Block, subject: str, length: int | None = None) -> Dense:
    """The values of a column or a row."""
    check_vector(x, subject, length)
    return to_dense(x).ravel()


def removal_axis(shape: Shape, margin: str, select: Matrix | None) -> int:
    """The axis that `removeEmpty` shortens, once its arguments are checked."""
    if margin not in ("rows", "cols"):
        raise PartitaError(f'the margin of removeEmpty must be "rows" or "cols", not "{margin}"')
    axis = int(margin == "cols")
    if select is not None:
        check_vector(select, "the argument 'select' of removeEmpty", shape[axis])
    return axis


def corner_shape(shape: Shape, rows: int, cols: int) -> Shape:
    """The shape of the first `rows` and `cols`. A negative count is all of them."""
    return (shape[0] if rows < 0 else min(shape[0], rows), shape[1] if cols < 0 else min(shape[1], cols))
