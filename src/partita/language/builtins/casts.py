"""Casts among scalars and matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from partita.algebra import LazyScalar, Matrix, Number
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import shape_text
from partita.language.builtins.registry import builtin
from partita.language.conversions import to_double
from partita.language.kinds import DOUBLE, LIST, MATRIX, PENDING, Kind
from partita.language.values import Scalar, Value, ValueList

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("as.scalar", "castAsScalar")
def only_cell(session: Session, x: Matrix) -> float | LazyScalar:
    """The number in a 1 x 1 matrix."""
    if x.shape != (1, 1):
        raise PartitaError(f"as.scalar needs a 1 x 1 matrix, not {shape_text(x.shape)}")
    return session.algebra.cell(x)


@builtin("as.scalar")
def same_scalar(x: Scalar) -> Scalar:
    """A scalar itself."""
    return x


@builtin("as.matrix")
def same_matrix(x: Matrix) -> Matrix:
    """A matrix itself."""
    return x


@builtin("as.matrix")
def one_cell(session: Session, x: Number) -> Matrix:
    """A number as a 1 x 1 matrix."""
    return session.algebra.fill(x, 1, 1)


@builtin("as.matrix")
def one_cell_from_text(session: Session, x: str) -> Matrix:
    """The number that a string spells, as a 1 x 1 matrix."""
    return session.algebra.fill(to_double(x), 1, 1)


def _double_kind(operands: Sequence[Kind]) -> Kind:
    return Kind(DOUBLE | PENDING if operands[0].flags & (PENDING | MATRIX | LIST) else DOUBLE)


def _cast_item(session: Session, cast: str, items: ValueList) -> Value:
    return session.call(cast, session.call("as.scalar", items))


@builtin("as.double", kind=_double_kind)
def as_double(session: Session, x: float | LazyScalar | ValueList) -> float | LazyScalar:
    """A scalar, or the one in a list of one, as a double."""
    return _cast_item(session, "as.double", x) if isinstance(x, ValueList) else x


@builtin("as.integer")
def as_integer(session: Session, x: int | ValueList) -> int:
    """A scalar, or the one in a list of one, as an int. It is truncated towards zero."""
    return _cast_item(session, "as.integer", x) if isinstance(x, ValueList) else x


@builtin("as.logical", "as.boolean")
def as_boolean(session: Session, x: bool | ValueList) -> bool:
    """A scalar, or the one in a list of one, as a boolean. A number is TRUE unless it is zero."""
    return _cast_item(session, "as.logical", x) if isinstance(x, ValueList) else x
