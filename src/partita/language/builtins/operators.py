"""Arithmetic, comparison and logic, on numbers, matrices and strings."""

from __future__ import annotations

from collections.abc import Callable

from partita.algebra import Matrix, Number
from partita.blocks.room import check_string
from partita.blocks.spelling import scalar_text
from partita.graph import cellwise as ops
from partita.graph.products import MATMUL
from partita.language.builtins.registry import builtin, operations
from partita.language.values import Scalar

operations(
    __name__,
    "left right",
    ("+", ops.ADD, "The sum, cell by cell."),
    ("-", ops.SUBTRACT, "The difference, cell by cell."),
    ("*", ops.MULTIPLY, "The product, cell by cell."),
    ("/", ops.DIVIDE, "The quotient, cell by cell; always a double."),
    ("^", ops.POWER, "The power, cell by cell; always a double."),
    ("%%", ops.MODULO, "The remainder, which has the divisor's sign."),
    ("%/%", ops.FLOOR_DIVIDE, "The quotient, rounded down."),
    ("%*%", MATMUL, "The matrix product."),
    ("<", ops.LESS, "Whether the left is less."),
    ("<=", ops.LESS_EQUAL, "Whether the left is less or equal."),
    (">", ops.GREATER, "Whether the left is greater."),
    (">=", ops.GREATER_EQUAL, "Whether the left is greater or equal."),
    ("==", ops.EQUAL, "Whether the two are equal. NaN equals nothing."),
    ("!=", ops.NOT_EQUAL, "Whether the two differ."),
    ("&", ops.AND, "Whether both are non-zero. Both sides are evaluated."),
    ("|", ops.OR, "Whether either is non-zero. Both sides are evaluated."),
)
operations(__name__, "operand", ("-", ops.NEGATE, "The negative."), ("!", ops.NOT, "Whether it is zero."))


@builtin("+", kind=lambda operands: operands[0])
def unary_plus(operand: Matrix | Number) -> Matrix | Number:
    """The operand itself."""
    return operand


@builtin("+")
def join(left: Scalar, right: Scalar) -> str:
    """With a string on either side, the two joined as text."""
    left, right = scalar_text(left), scalar_text(right)
    check_string(len(left) + len(right))
    left += right  # CPython extends a string in place if nothing else holds it, so a loop takes linear time
    return left


def _declare_text_comparison(name: str, compare: Callable[[str, str], bool]) -> None:
    @builtin(name)
    def compare_text(left: Scalar, right: Scalar) -> bool:
        """With a string on either side, the two compared as text."""
        return compare(scalar_text(left), scalar_text(right))


for _op in (ops.LESS, ops.LESS_EQUAL, ops.GREATER, ops.GREATER_EQUAL, ops.EQUAL, ops.NOT_EQUAL):
    assert _op.scalar is not None
    _declare_text_comparison(_op.name, _op.scalar)
