"""Sorting, filtering and moving the rows, columns and cells of a matrix."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from partita import partitioned
from partita.algebra import Algebra, Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, shape_text, to_dense
from partita.graph.structure import DIAGONAL
from partita.language.builtins.placing import on_engine
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import removal_axis, vector
from partita.language.kinds import SELECTOR
from partita.language.operation_kinds import rearranged_kind
from partita.numerics import rearranging
from partita.numerics.sorting import row_order

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("rev")
@on_engine("x", lambda algebra, x: partitioned.rearranging.reverse(algebra, x))
def reverse(x: Block) -> Block:
    """The rows from last to first."""
    return rearranging.reverse(x)


@builtin("roll")
@on_engine("x", lambda algebra, x, shift: partitioned.rearranging.roll(algebra, x, shift))
def roll(x: Block, shift: int) -> Block:
    """The rows moved down by `shift`; those that fall off the end come back at the top."""
    return rearranging.roll(x, shift)


@on_engine("x", lambda algebra, x: partitioned.rearranging.diagonal_matrix(algebra, x))
def _diagonal_matrix(x: Block) -> Block:
    return rearranging.diagonal_matrix(rearranging.column(x, 0))


@builtin("diag", kind=lambda _: SELECTOR)
def diagonal(session: Session, x: Matrix) -> Matrix:
    """The square matrix with a column on its diagonal, or the diagonal of a square matrix as a column."""
    rows, cols = x.shape
    if cols == 1:
        return _diagonal_matrix(session, x)
    if rows != cols:
        raise PartitaError(f"diag needs a column or a square matrix, not {shape_text(x.shape)}")
    return session.algebra.apply(DIAGONAL, x)


def _key_columns(target: Matrix, by: Dense | int) -> list[int]:
    columns = [by] if isinstance(by, int) else vector(by, "the argument 'by' of order").tolist()
    for column in columns or [0]:
        if not 1 <= column < target.shape[1] + 1:
            raise PartitaError(f"cannot order a {shape_text(target.shape)} matrix by column {column:g}")
    return [int(column) - 1 for column in columns]


def _order_on_engine(algebra: Algebra, target: Matrix, by: Dense | int, *how: bool) -> Any:
    columns = _key_columns(target, by)
    return partitioned.sorting.order(algebra.runtime, algebra.partitioned(target), columns, *how)


@builtin("order")
@on_engine("target", _order_on_engine)
def order(target: Block, by: Dense | int = 1, decreasing: bool = False, index__return: bool = False) -> Block:
    """The rows sorted stably by one column or several, or their old row numbers. NaN is the largest."""
    columns = _key_columns(target, by)
    if target.shape[1] == 1 and not index__return:
        values = np.sort(rearranging.column(target, 0))[:, None]
        return rearranging.reverse(values) if decreasing else values
    places = row_order([rearranging.column(target, column) for column in columns], decreasing)
    return (places + 1.0)[:, None] if index__return else rearranging.take(target, places)


@builtin("removeEmpty", kind=rearranged_kind)
def remove_empty(
    session: Session, target: Matrix, margin: str, select: Matrix | None = None, empty__return: bool = True
) -> Matrix:
    """The "rows" or "cols" that are not all zero, or that `select` marks. If none is, one of zeros."""
    axis = removal_axis(target.shape, margin, select)
    result = _keep(session, target, select, axis)
    if result.shape[axis] or not empty__return:
        return result
    return np.zeros((target.shape[0], 1) if axis else (1, target.shape[1]))


def _keep_on_engine(algebra: Algebra, target: Matrix, select: Matrix | None, axis: int) -> Any:
    if axis:
        wanted = None if select is None else algebra.dense(select).ravel() != 0
        return partitioned.rearranging.keep_columns(algebra, target, wanted)
    if select is not None and select.shape[1] > 1:
        select = algebra.dense(select).T
    return partitioned.rearranging.keep_rows(algebra, target, select)


@on_engine("target select", _keep_on_engine)
def _keep(target: Block, select: Block | None, axis: int) -> Block:
    wanted = rearranging.occupied(target, axis) if select is None else to_dense(select).ravel() != 0
    return rearranging.keep(target, wanted, axis)


def _values_or_ones(session: Session, target: Matrix, values: bool) -> Matrix:
    if values:
        return target
    if session.algebra.runtime.stays_on_driver(8 * target.shape[0] * target.shape[1]):
        return np.broadcast_to(1.0, target.shape)
    return session.algebra.fill(1.0, *target.shape)


@on_engine("x", lambda algebra, *arguments: partitioned.rearranging.triangle(algebra, *arguments))
def _triangle(x: Block, part: Callable[[Block, int], Block], diagonal: int) -> Block:
    return part(x, diagonal)


@builtin("lower.tri")
def lower_triangle(session: Session, target: Matrix, diag: bool = False, values: bool = False) -> Block:
    """Ones, or the matrix's `values`, below the diagonal, and on it if `diag`; zeros elsewhere."""
    return _triangle(
        session, _values_or_ones(session, target, values), rearranging.lower_triangle, 0 if diag else -1
    )


@builtin("upper.tri")
def upper_triangle(session: Session, target: Matrix, diag: bool = False, values: bool = False) -> Block:
    """Ones, or the matrix's `values`, above the diagonal, and on it if `diag`; zeros elsewhere."""
    return _triangle(
        session, _values_or_ones(session, target, values), rearranging.upper_triangle, 0 if diag else 1
    )
