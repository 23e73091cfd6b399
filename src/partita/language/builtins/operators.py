"""Arithmetic, comparison and logic, on numbers, matrices and strings."""

from __future__ import annotations

from collections.abc import Callable

from partita.algebra import Matrix, Number
from partita.blocks.room import check_string
from partita.blocks.spelling import scalar_text
from partita.graph.cellwise import COMPARISONS
from partita.language.builtins.registry import builtin
from partita.language.values import Scalar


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


for _op in COMPARISONS:
    assert _op.scalar is not None
    _declare_text_comparison(_op.name, _op.scalar)
