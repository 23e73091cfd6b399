"""Python's own operators, where they are proven to give what an operation's scalar form gives.

Each form evaluates its operands once and in order, and hands the cases that Python treats differently
(a zero divisor, an int beyond 64 bits, an argument outside a function's domain) to the general closure.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence

from partita.graph import cellwise as ops
from partita.graph.operation import Operation
from partita.language.kinds import BOOLEAN, DOUBLE, INT, Kind
from partita.language.operation_kinds import exact_range, may_be_zero
from partita.language.translation import python
from partita.language.translation.namespace import Namespace
from partita.language.values import INT_MAX, INT_MIN, Value

_ARITHMETIC = {ops.ADD: ast.Add, ops.SUBTRACT: ast.Sub, ops.MULTIPLY: ast.Mult}
_DIVISIONS = {ops.DIVIDE: ast.Div, ops.MODULO: ast.Mod, ops.FLOOR_DIVIDE: ast.FloorDiv}
_LOGIC = {ops.AND: ast.BitAnd, ops.OR: ast.BitOr, ops.XOR: ast.BitXor}
_EXTREMES = {ops.MINIMUM: ast.Lt, ops.MAXIMUM: ast.Gt}
_COMPARISONS = {
    ops.LESS: ast.Lt,
    ops.LESS_EQUAL: ast.LtE,
    ops.GREATER: ast.Gt,
    ops.GREATER_EQUAL: ast.GtE,
    ops.EQUAL: ast.Eq,
    ops.NOT_EQUAL: ast.NotEq,
}
# Strictly between these bounds, the operation's quick form gives a double and never raises.
_DOMAINS = {
    ops.ABS: (-math.inf, math.inf),
    ops.SQRT: (0.0, math.inf),
    ops.LOG: (0.0, math.inf),
    ops.EXP: (-math.inf, 709.0),
    ops.SIN: (-math.inf, math.inf),
    ops.COS: (-math.inf, math.inf),
    ops.TANH: (-math.inf, math.inf),
    ops.TAN: (-math.inf, math.inf),
    ops.ATAN: (-math.inf, math.inf),
    ops.FLOOR: (-math.inf, math.inf),
    ops.CEIL: (-math.inf, math.inf),
    ops.ROUND: (-math.inf, math.inf),
}
_LARGEST_EXPONENT, _LARGEST_BASE = 8, 1e38


class _ZeroDivisor:
    """Takes a zero's place on the right of Python's division, and answers as the operation does."""

    def __init__(self, general: Callable[..., Value], zero: float) -> None:
        self._general = general
        self._zero = zero

    def __rtruediv__(self, dividend: float) -> Value:
        return self._general(dividend, self._zero)

    __rmod__ = __rfloordiv__ = __rtruediv__


class Inliner:
    def __init__(self, namespace: Namespace, temporary: Callable[[], str]) -> None:
        self._namespace = namespace
        self._temporary = temporary

    def inline(
        self, op: Operation, operands: Sequence[ast.expr], kinds: Sequence[Kind], general: ast.expr
    ) -> ast.expr | None:
        if not isinstance(op, ops.Cellwise) or not all(kind.within(BOOLEAN | INT | DOUBLE) for kind in kinds):
            return None
        if op in _COMPARISONS:
            return ast.Compare(operands[0], [_COMPARISONS[op]()], [operands[1]])
        if op is ops.NOT:
            return ast.UnaryOp(ast.Not(), operands[0])
        if op in _LOGIC and all(kind.within(BOOLEAN) for kind in kinds):
            return ast.BinOp(operands[0], _LOGIC[op](), operands[1])
        if any(kind.flags & BOOLEAN for kind in kinds):
            return None
        if op is ops.NEGATE:
            return self._fitted(ast.UnaryOp(ast.USub(), operands[0]), op, kinds)
        if op in _ARITHMETIC:
            return self._fitted(ast.BinOp(operands[0], _ARITHMETIC[op](), operands[1]), op, kinds)
        if op in _DIVISIONS:
            return self._division(op, operands, kinds, general)
        if op in _EXTREMES and kinds[0].flags == kinds[1].flags != INT | DOUBLE:
            return self._extreme(op, operands, general)
        if op in _DOMAINS:
            return self._inside(op, operands, _DOMAINS[op], general)
        if op is ops.POWER and _is_constant(operands[1], range(1, _LARGEST_EXPONENT + 1)):
            return self._inside(op, operands, (-_LARGEST_BASE, _LARGEST_BASE), general)
        if op is ops.POWER and _constant_size(operands[1]) <= _LARGEST_EXPONENT:
            return self._inside(op, operands, (1 / _LARGEST_BASE, _LARGEST_BASE), general)
        return None

    def unless_type(self, wanted: type, value: ast.expr, convert: ast.expr) -> ast.expr:
        """A number, converted only if it has another type."""
        first, again = self._shared(value)
        return ast.IfExp(self._has_type(first, wanted), again, python.call(convert, again))

    def _has_type(self, value: ast.expr, wanted: type) -> ast.expr:
        return ast.Compare(self._namespace.call(type, value), [ast.Is()], [self._namespace.value(wanted)])

    def _shared(self, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        """An expression that evaluates `value`, and one that gives it again."""
        if isinstance(value, ast.Name | ast.Constant):
            return value, value
        name = self._temporary()
        return python.bind(name, value), python.load(name)

    def _fitted(self, exact: ast.expr, op: ops.Cellwise, kinds: Sequence[Kind]) -> ast.expr:
        """Turn an int that has left 64 bits into a double, testing only the ends that it can pass."""
        bounds = exact_range(op, kinds)
        if bounds is None or not all(kind.flags & INT for kind in kinds):
            return exact
        under, over = bounds[0] < INT_MIN, bounds[1] > INT_MAX
        if not (under or over):
            return exact
        first, again = self._shared(exact)
        terms = [ast.Constant(INT_MIN)] * under + [first] + [ast.Constant(INT_MAX)] * over
        fits = ast.Compare(terms[0], [ast.LtE() for _ in terms[1:]], terms[1:])
        return ast.IfExp(fits, again, self._namespace.call(float, again))

    def _division(
        self, op: ops.Cellwise, operands: Sequence[ast.expr], kinds: Sequence[Kind], general: ast.expr
    ) -> ast.expr | None:
        dividend, divisor = operands
        if op is ops.FLOOR_DIVIDE and not all(kind.within(INT) for kind in kinds):
            return self._floor_division_if_int(dividend, divisor, kinds, general)
        if may_be_zero(kinds[1]) and not (isinstance(divisor, ast.Constant) and divisor.value):
            first, again = self._shared(divisor)
            divisor = ast.BoolOp(ast.Or(), [first, self._namespace.call(_ZeroDivisor, general, again)])
        return self._fitted(ast.BinOp(dividend, _DIVISIONS[op](), divisor), op, kinds)

    def _floor_division_if_int(
        self, dividend: ast.expr, divisor: ast.expr, kinds: Sequence[Kind], general: ast.expr
    ) -> ast.expr | None:
        """Python's `//` rounds doubles differently, so it serves only when the dividend turns out an int."""
        if not _is_constant(divisor, range(1, INT_MAX)) or not kinds[1].within(INT):
            return None
        first, again = self._shared(dividend)
        quick = ast.BinOp(again, ast.FloorDiv(), divisor)
        return ast.IfExp(self._has_type(first, int), quick, python.call(general, again, divisor))

    def _extreme(self, op: ops.Cellwise, operands: Sequence[ast.expr], general: ast.expr) -> ast.expr:
        (a, a_again), (b, b_again) = map(self._shared, operands)
        beats = _EXTREMES[op]
        tie = python.call(general, a_again, b_again)  # or a NaN
        second = ast.IfExp(ast.Compare(b_again, [beats()], [a_again]), b_again, tie)
        return ast.IfExp(ast.Compare(a, [beats()], [b]), a_again, second)

    def _inside(
        self, op: ops.Cellwise, operands: Sequence[ast.expr], domain: tuple[float, float], general: ast.expr
    ) -> ast.expr:
        first, again = self._shared(operands[0])
        inside = ast.Compare(ast.Constant(domain[0]), [ast.Lt(), ast.Lt()], [first, ast.Constant(domain[1])])
        if op is ops.FLOOR:
            quick: ast.expr = ast.BinOp(again, ast.FloorDiv(), ast.Constant(1.0))
        elif op is ops.CEIL:
            quick = ast.UnaryOp(ast.USub(), ast.BinOp(again, ast.FloorDiv(), ast.Constant(-1.0)))
        else:
            quick = python.call(
                self._namespace.value(_round if op is ops.ROUND else op.scalar), again, *operands[1:]
            )
        return ast.IfExp(inside, quick, python.call(general, again, *operands[1:]))


def _round(x: float) -> float:
    below = x // 1.0
    return below + (x - below >= 0.5)


def _constant_size(node: ast.expr) -> float:
    value = node.value if isinstance(node, ast.Constant) else None
    return abs(value) if isinstance(value, int | float) else math.inf


def _is_constant(node: ast.expr, allowed: range) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value in allowed
