"""The kind of an operation's result, from the kinds of its operands."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

from partita.graph import cellwise as ops
from partita.graph.aggregates import Summary
from partita.graph.operation import Operation
from partita.graph.structure import TRANSPOSE
from partita.language.kinds import BOOLEAN, DOUBLE, INT, MATRIX, NUMBER, PENDING, Kind
from partita.language.values import INT_MAX, INT_MIN

# Each of these reaches its extremes where its operands do.
_BOUNDED_BY_CORNERS = (ops.ADD, ops.SUBTRACT, ops.MULTIPLY, ops.NEGATE, ops.MINIMUM, ops.MAXIMUM)


def result_kind(op: Operation, operands: Sequence[Kind]) -> Kind:
    if op is TRANSPOSE:
        return rearranged_kind(operands)
    if not isinstance(op, ops.Cellwise):
        return Kind(DOUBLE | PENDING if isinstance(op, Summary) and op.axis is None else MATRIX)
    matrix = Kind(MATRIX if any(kind.flags & MATRIX for kind in operands) else 0)
    numbers = [kind._replace(flags=kind.flags & NUMBER) for kind in operands]
    return matrix.join(_scalar_kind(op, numbers)) if all(kind.flags for kind in numbers) else matrix


def rearranged_kind(operands: Sequence[Kind]) -> Kind:
    """The kind of a matrix made of the first operand's cells."""
    return Kind(MATRIX, selects=operands[0].selects)


def _scalar_kind(op: ops.Cellwise, operands: Sequence[Kind]) -> Kind:
    if op.gives == "boolean":
        return Kind(BOOLEAN)
    if op.gives == "chosen":
        return chosen_kind(operands)
    pending = PENDING if any(kind.flags & PENDING for kind in operands) else 0
    if op.gives == "double" or any(kind.within(DOUBLE | PENDING) for kind in operands):
        return Kind(DOUBLE | pending)
    bounds = exact_range(op, operands)
    if bounds is None:
        return Kind(INT | DOUBLE | pending)
    low, high = bounds
    stays_int = all(kind.within(INT) for kind in operands) and low >= INT_MIN and high <= INT_MAX
    divides_by_zero = op in (ops.MODULO, ops.FLOOR_DIVIDE) and may_be_zero(operands[1])
    flags = INT if stays_int and not divides_by_zero else INT | DOUBLE | pending
    return Kind(flags, min(INT_MAX, max(INT_MIN, low)), max(INT_MIN, min(INT_MAX, high)))


def chosen_kind(operands: Sequence[Kind]) -> Kind:
    """The kind of one of the operands after the first, once it has been computed."""
    kind = reduce(Kind.join, operands[1:])
    return kind._replace(flags=kind.flags & ~PENDING | DOUBLE) if kind.flags & PENDING else kind


def may_be_zero(kind: Kind) -> bool:
    return not kind.within(INT) or kind.low <= 0 <= kind.high


def exact_range(op: ops.Cellwise, operands: Sequence[Kind]) -> tuple[int, int] | None:
    """Bounds on the exact result for int operands, before it is made to fit 64 bits."""
    if any(kind.flags & BOOLEAN for kind in operands):
        return None
    if op in _BOUNDED_BY_CORNERS and op.scalar:
        corners = list(itertools.starmap(op.scalar, itertools.product(*((k.low, k.high) for k in operands))))
        return min(corners), max(corners)
    if op is ops.MODULO:
        return min(0, operands[1].low + 1), max(0, operands[1].high - 1)
    if op is ops.FLOOR_DIVIDE:
        dividend, divisor = operands
        if divisor.low >= 0:
            return min(0, dividend.low), max(0, dividend.high)
        largest = max(-dividend.low, dividend.high)
        return -largest, largest
    return None
