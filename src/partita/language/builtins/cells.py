"""Functions of each cell, which take scalars too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING

from partita.algebra import Algebra, Matrix, Number
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import shape_text
from partita.graph import cellwise as ops
from partita.graph.aggregates import MAX, MIN
from partita.language.builtins.registry import BUILTINS, OperationBuiltin, builtin
from partita.language.kinds import PENDING, PLAIN, Kind
from partita.language.operation_kinds import chosen_kind, result_kind
from partita.language.values import Scalar, ValueList

if TYPE_CHECKING:
    from partita.language.session import Session


def _folded_kind(operands: Sequence[Kind]) -> Kind:
    kind = reduce(lambda a, b: result_kind(ops.ADD, [a, b]), operands)
    return Kind(kind.flags)


@builtin("min", "pmin", kind=_folded_kind)
def smallest(
    session: Session, x: Matrix | Number, y: Matrix | Number, z: Matrix | Number, *more: Matrix | Number
) -> Matrix | Number:
    """The smallest of three or more."""
    return reduce(partial(session.algebra.apply, ops.MINIMUM), (x, y, z, *more))


@builtin("max", "pmax", kind=_folded_kind)
def largest(
    session: Session, x: Matrix | Number, y: Matrix | Number, z: Matrix | Number, *more: Matrix | Number
) -> Matrix | Number:
    """The largest of three or more."""
    return reduce(partial(session.algebra.apply, ops.MAXIMUM), (x, y, z, *more))


@builtin("log", kind=lambda operands: result_kind(ops.DIVIDE, operands))
def log_to_base(session: Session, x: Matrix | Number, base: Matrix | Number) -> Matrix | Number:
    """The logarithm to a base."""
    apply = session.algebra.apply
    return apply(ops.DIVIDE, apply(ops.LOG, x), apply(ops.LOG, base))


def _chosen_scalar_kind(operands: Sequence[Kind]) -> Kind:
    return chosen_kind([kind._replace(flags=kind.flags & (PLAIN | PENDING)) for kind in operands])


@builtin("ifelse", kind=_chosen_scalar_kind)
def choose_scalar(test: bool, yes: Scalar, no: Scalar, /) -> Scalar:
    """One of two scalars, which may be strings. Both are evaluated."""
    return yes if test else no


@builtin("ifelse")
def choose_whole(
    test: bool, yes: Matrix | Frame | ValueList, no: Matrix | Frame | ValueList, /
) -> Matrix | Frame | ValueList:
    """One of two matrices, frames or lists."""
    return yes if test else no


@builtin("ifelse")
def choose_cells(
    session: Session, test: Matrix | Number, yes: Matrix | Number, no: Matrix | Number, /
) -> Matrix:
    """The cell of `yes` where `test` is non-zero, and that of `no` elsewhere."""
    return session.algebra.matrix_result(ops.IF_ELSE, (test, yes, no))


@builtin("replace")
def replace(session: Session, target: Matrix, pattern: float, replacement: float) -> Matrix:
    """The matrix with each cell that equals `pattern` replaced. A pattern of NaN matches NaN."""
    return session.algebra.apply(ops.REPLACE, target, pattern, replacement)


def _binary_operation(name: str) -> ops.Cellwise:
    for declared in BUILTINS.get(name, ()):
        match declared:
            case OperationBuiltin(op=ops.Cellwise() as op) if len(declared.signature.parameters) == 2:
                return op
    raise PartitaError(f'"{name}" is not a cell-wise operator such as "+" or "<"')


@builtin("ppred")
def ppred(session: Session, x: Matrix | Number, y: Matrix | Number, operator: str) -> Matrix:
    """The comparison that `operator` names, cell by cell."""
    return session.algebra.matrix_result(_binary_operation(operator), (x, y))


def _is_repeated(algebra: Algebra, column: Matrix, row: Matrix) -> bool:
    """SystemDS's own scripts also pass the row, or both, already repeated, and get the cell-wise result."""
    if column.shape not in (row.shape, (row.shape[0], 1)):
        return False
    if 1 not in row.shape or 0 in row.shape:
        return True
    # Two columns or two rows: unless the one that lies the wrong way is constant, a t() was forgotten.
    turned = row if row.shape[1] == 1 else column
    return not algebra.scalar(algebra.apply(MIN, turned)) < algebra.scalar(algebra.apply(MAX, turned))


@builtin("outer")
def outer(session: Session, column: Matrix, row: Matrix, operator: str) -> Matrix:
    """The operator applied to every pair of a column's cell and a row's cell."""
    is_plain = column.shape[1] == row.shape[0] == 1
    if not is_plain and not _is_repeated(session.algebra, column, row):
        shapes = f"{shape_text(column.shape)} and {shape_text(row.shape)}"
        raise PartitaError(f"outer needs a column and a row, not shapes {shapes}")
    return session.algebra.apply(_binary_operation(operator), column, row)
