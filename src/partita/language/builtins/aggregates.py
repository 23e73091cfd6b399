"""Sizes, and summaries of a matrix, its rows or its columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from partita.algebra import LazyScalar, Matrix
from partita.blocks.frames import Frame
from partita.graph import aggregates as ops
from partita.graph.cellwise import SQRT
from partita.graph.structure import DIAGONAL
from partita.language.builtins.registry import builtin, operations
from partita.language.builtins.shapes import check_square
from partita.language.kinds import INT, Kind
from partita.language.values import ValueList

if TYPE_CHECKING:
    from partita.language.session import Session

operations(
    __name__,
    "x",
    ("sum", ops.SUM, "The sum of all cells."),
    ("rowSums", ops.ROW_SUMS, "The sum of each row."),
    ("colSums", ops.COL_SUMS, "The sum of each column."),
    ("prod", ops.PROD, "The product of all cells."),
    ("rowProds", ops.ROW_PRODS, "The product of each row."),
    ("colProds", ops.COL_PRODS, "The product of each column."),
    ("min", ops.MIN, "The smallest cell."),
    ("rowMins", ops.ROW_MINS, "The smallest cell of each row."),
    ("colMins", ops.COL_MINS, "The smallest cell of each column."),
    ("max", ops.MAX, "The largest cell."),
    ("rowMaxs", ops.ROW_MAXS, "The largest cell of each row."),
    ("colMaxs", ops.COL_MAXS, "The largest cell of each column."),
    ("mean avg", ops.MEAN, "The mean of all cells."),
    ("rowMeans", ops.ROW_MEANS, "The mean of each row."),
    ("colMeans", ops.COL_MEANS, "The mean of each column."),
    ("var", ops.VAR, "The variance of all cells, divided by n - 1."),
    ("rowVars", ops.ROW_VARS, "The variance of each row."),
    ("colVars", ops.COL_VARS, "The variance of each column."),
    ("rowIndexMax", ops.ROW_INDEX_MAX, "The column of each row's largest cell; the last, if several tie."),
    ("rowIndexMin", ops.ROW_INDEX_MIN, "The column of each row's smallest cell; the last, if several tie."),
)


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
