"""Sorting, filtering and moving the rows, columns and cells of a matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from partita.algebra import Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, shape_text
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import vector
from partita.numerics import rearranging
from partita.numerics.sorting import row_order

if TYPE_CHECKING:
    from partita.language.session import Session

_MARGINS = {"rows": 0, "cols": 1}


@builtin("rev")
def reverse(x: Block) -> Block:
    """The rows from last to first."""
    return rearranging.reverse(x)


@builtin("roll")
def roll(x: Block, shift: int) -> Block:
    """The rows moved down by `shift`; those that fall off the end come back at the top."""
    return rearranging.roll(x, shift)


@builtin("diag")
def diagonal(x: Block) -> Block:
    """The square matrix with a column on its diagonal, or the diagonal of a square matrix as a column."""
    rows, cols = x.shape
    if cols == 1:
        return rearranging.diagonal_matrix(rearranging.column(x, 0))
    if rows != cols:
        raise PartitaError(f"diag needs a column or a square matrix, not {shape_text(x.shape)}")
    return x.diagonal().reshape(rows, 1).copy()


@builtin("order")
def order(target: Block, by: Dense | int = 1, decreasing: bool = False, index__return: bool = False) -> Block:
    """The rows sorted stably by one column or several, or their old row numbers. NaN is the largest."""
    cols = target.shape[1]
    columns = [by] if isinstance(by, int) else vector(by, "the argument 'by' of order").tolist()
    for column in columns or [0]:
        if not 1 <= column < cols + 1:
            raise PartitaError(f"cannot order a {shape_text(target.shape)} matrix by column {column:g}")
    if cols == 1 and not index__return:
        values = np.sort(rearranging.column(target, 0))[:, None]
        return rearranging.reverse(values) if decreasing else values
    places = row_order([rearranging.column(target, int(column) - 1) for column in columns], decreasing)
    return (places + 1.0)[:, None] if index__return else rearranging.take(target, places)


@builtin("removeEmpty")
def remove_empty(
    target: Block, margin: str, select: Block | None = None, empty__return: bool = True
) -> Block:
    """The "rows" or "cols" that are not all zero, or that `select` marks. If none is, one of zeros."""
    if margin not in _MARGINS:
        raise PartitaError(f'the margin of removeEmpty must be "rows" or "cols", not "{margin}"')
    axis = _MARGINS[margin]
    if select is None:
        wanted = rearranging.occupied(target, axis)
    else:
        wanted = vector(select, "the argument 'select' of removeEmpty", target.shape[axis]) != 0
    result = rearranging.keep(target, wanted, axis)
    if result.shape[axis] or not empty__return:
        return result
    return np.zeros((target.shape[0], 1) if axis else (1, target.shape[1]))


def _values_or_ones(session: Session, target: Matrix, values: bool) -> Block:
    return session.algebra.local(target) if values else np.broadcast_to(1.0, target.shape)


@builtin("lower.tri")
def lower_triangle(session: Session, target: Matrix, diag: bool = False, values: bool = False) -> Block:
    """Ones, or the matrix's `values`, below the diagonal, and on it if `diag`; zeros elsewhere."""
    return rearranging.lower_triangle(_values_or_ones(session, target, values), 0 if diag else -1)


@builtin("upper.tri")
def upper_triangle(session: Session, target: Matrix, diag: bool = False, values: bool = False) -> Block:
    """Ones, or the matrix's `values`, above the diagonal, and on it if `diag`; zeros elsewhere."""
    return rearranging.upper_triangle(_values_or_ones(session, target, values), 0 if diag else 1)
