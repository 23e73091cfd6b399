"""Sizes, and summaries of a matrix, its rows or its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from partita.algebra import LazyScalar, Matrix
from partita.blocks.frames import Frame
from partita.graph import aggregates as ops
from partita.graph.cellwise import SQRT
from partita.graph.structure import DIAGONAL
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_square
from partita.language.kinds import INT, Kind
from partita.language.values import ValueList

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("sum", "prod", "min", "max", "mean")
def of_one_number(x: float) -> float:
    """A number itself."""
    return x


@builtin("sd")
def deviation(session: Session, x: Matrix) -> float | LazyScalar:
    """The standard deviation of all cells."""
    return session.algebra.apply(SQRT, session.algebra.apply(ops.VAR, x))


@builtin("rowSds")
def row_deviations(session: Session, x: Matrix) -> Matrix:
    """The standard deviation of each row."""
    return session.algebra.apply(SQRT, session.algebra.apply(ops.ROW_VARS, x))


@builtin("colSds")
def column_deviations(session: Session, x: Matrix) -> Matrix:
    """The standard deviation of each column."""
    return session.algebra.apply(SQRT, session.algebra.apply(ops.COL_VARS, x))


@builtin("trace", "tr")
def trace(session: Session, x: Matrix) -> float | LazyScalar:
    """The sum of a square matrix's diagonal."""
    check_square(x, "trace")
    return session.algebra.apply(ops.SUM, session.algebra.apply(DIAGONAL, x))


_COUNT = Kind(INT, low=0)


@builtin("nrow", kind=lambda _: _COUNT)
def row_count(x: Matrix | Frame | ValueList) -> int:
    """The number of rows."""
    return x.shape[0]


@builtin("ncol", kind=lambda _: _COUNT)
def column_count(x: Matrix | Frame | ValueList) -> int:
    """The number of columns."""
    return x.shape[1]


@builtin("length", kind=lambda _: _COUNT)
def length(x: Matrix | Frame | ValueList) -> int:
    """The number of cells, or of a list's items."""
    return x.shape[0] * x.shape[1]
