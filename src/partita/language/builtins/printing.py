"""Printing, and values as text."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from partita.algebra import LazyScalar, Matrix
from partita.blocks.frames import Frame
from partita.blocks.room import check_string
from partita.blocks.spelling import fixed_text, scalar_text
from partita.language.builtins.operators import join
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import corner_shape
from partita.language.formatting import check_decimals, format_text
from partita.language.values import Scalar, ValueList, check_unfolding

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("print")
def print_scalar(session: Session, x: Scalar = "") -> None:
    """Print a scalar on a line of its own."""
    session.print(scalar_text(x) + "\n")


@builtin("print")
def print_whole(session: Session, x: Matrix | Frame | ValueList) -> None:
    """Print a matrix, frame or list as `toString` gives it."""
    print_scalar(session, session.call("toString", x))


@builtin("print", "printf")
def print_formatted(
    session: Session, format: str, value: Scalar | LazyScalar, *more: Scalar | LazyScalar
) -> None:
    """Print values through a format string in Java's style, such as "%d items, %.2f each"."""
    print_scalar(session, format_text(format, session.computed([value, *more])))


@builtin("toString")
def matrix_text(
    session: Session,
    target: Matrix,
    rows: int = 100,
    cols: int = 100,
    decimal: int = 3,
    sep: str = " ",
    linesep: str = "\n",
    sparse: bool = False,
) -> str:
    """A matrix's first rows and columns as text; with `sparse`, a line "row column value" a non-zero."""
    check_decimals(decimal)
    height, width = corner_shape(target.shape, rows, cols)
    if not sparse:
        check_string(height * (width * (decimal + 1 + len(sep)) + len(linesep)))
    corner = session.algebra.local(session.algebra.slice(target, 0, height, 0, width))
    text = partial(fixed_text, decimals=decimal)
    if sparse:
        places = zip(*(axis.tolist() for axis in corner.nonzero()), strict=True)
        return "".join(f"{i + 1}{sep}{j + 1}{sep}{text(corner[i, j])}{linesep}" for i, j in places)
    return "".join(sep.join(map(text, row)) + linesep for row in session.algebra.dense(corner).tolist())


@builtin("toString")
def scalar_as_text(target: Scalar, **ignored: Scalar) -> str:
    """A scalar as `print` shows it."""
    return scalar_text(target)


@builtin("toString")
def list_text(session: Session, /, target: ValueList, **options: Scalar) -> str:
    """A list's items, each after its name or place."""
    check_unfolding([target])
    labels = target.names or [""] * len(target.items)
    lines = []
    for place, (label, item) in enumerate(zip(labels, target.items, strict=True), start=1):
        text = session.call("toString", item, **options).rstrip("\n")
        gap = " " if isinstance(item, Scalar) else "\n"
        lines.append(f"[{label or place}]{gap}{text}\n")
    return "".join(lines)


@builtin("append")
def append_line(text: Scalar, line: Scalar) -> str:
    """Two strings with a newline between them."""
    box = [text]
    del text
    return join(box.pop(), "\n" + scalar_text(line))
