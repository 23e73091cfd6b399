"""What is known of a value before the script runs: a set of flags, and a range if it is an int."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from partita.algebra import LazyMatrix, LazyScalar, is_matrix
from partita.blocks.frames import Frame
from partita.language.values import INT_MAX, INT_MIN, Missing, Value, ValueList

BOOLEAN, INT, DOUBLE, STRING, PENDING, MATRIX, FRAME, LIST, MISSING = (1 << bit for bit in range(9))
NUMBER = BOOLEAN | INT | DOUBLE | PENDING
PLAIN = BOOLEAN | INT | DOUBLE | STRING  # Python's own scalars, which keep no graph or buffer alive
VALUE = PLAIN | PENDING | MATRIX | FRAME | LIST

FLAG_BY_TYPE: dict[type, int] = {
    bool: BOOLEAN,
    int: INT,
    float: DOUBLE,
    str: STRING,
    LazyScalar: PENDING,
    np.ndarray: MATRIX,
    LazyMatrix: MATRIX,
    Frame: FRAME,
    ValueList: LIST,
    Missing: MISSING,
}


def flag_of(value: Value) -> int:
    flag = FLAG_BY_TYPE.get(type(value))
    if flag is None and not is_matrix(value):
        raise TypeError(f"{type(value).__name__} is not a DML value")
    return flag or MATRIX


class Kind(NamedTuple):
    flags: int
    low: int = INT_MIN
    high: int = INT_MAX
    selects: bool = False  # if a matrix, it comes from `table` or `diag`: in a product its zeros annihilate

    @staticmethod
    def of(value: Value) -> Kind:
        return Kind(INT, value, value) if type(value) is int else Kind(flag_of(value))

    def within(self, flags: int) -> bool:
        return not self.flags & ~flags

    def join(self, other: Kind) -> Kind:
        """The kind of a value that may have either kind."""
        if self == other:
            return self
        ranges = [kind for kind in (self, other) if kind.flags & INT] or [self]
        low, high = min(k.low for k in ranges), max(k.high for k in ranges)
        selects = {kind.selects for kind in (self, other) if kind.flags & MATRIX} == {True}
        return Kind(self.flags | other.flags, low, high, selects)


UNKNOWN = Kind(VALUE | MISSING)
SELECTOR = Kind(MATRIX, selects=True)
