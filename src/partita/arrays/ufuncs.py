"""NumPy's and SciPy's ufuncs as operations of the graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from partita.graph import cellwise as ops
from partita.graph.cellwise import Cellwise

# A mask holds doubles here, so the operators that NumPy has for boolean arrays are the logical ones.
_DECLARED: dict[np.ufunc, Cellwise] = {
    op.eager: op for op in vars(ops).values() if isinstance(op, Cellwise) and isinstance(op.eager, np.ufunc)
} | {
    np.less: ops.LESS,
    np.less_equal: ops.LESS_EQUAL,
    np.greater: ops.GREATER,
    np.greater_equal: ops.GREATER_EQUAL,
    np.equal: ops.EQUAL,
    np.not_equal: ops.NOT_EQUAL,
    np.logical_and: ops.AND,
    np.bitwise_and: ops.AND,
    np.logical_or: ops.OR,
    np.bitwise_or: ops.OR,
    np.logical_xor: ops.XOR,
    np.bitwise_xor: ops.XOR,
    np.logical_not: ops.NOT,
    np.invert: ops.NOT,
    np.isnan: ops.IS_NAN,
    np.isinf: ops.IS_INFINITE,
    np.fabs: ops.ABS,
    np.float_power: ops.POWER,
}

_serial = itertools.count(1)


class _Ufunc(Cellwise):
    """A ufunc with no declared operation. It joins passes all the same, and runs on each tile."""

    def __init__(self, ufunc: np.ufunc) -> None:
        name = f"{ufunc.__name__}#{next(_serial)}"  # names key the graph, and libraries repeat them
        super().__init__(name, lambda *cells: ufunc(*cells).astype(np.float64, copy=False))
        self.ufunc = ufunc

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any]]:
        return operation_of, (self.ufunc,)


@cache
def operation_of(ufunc: np.ufunc) -> Cellwise | None:
    """None unless it takes doubles cell by cell, and gives one double or one boolean."""
    if ufunc in _DECLARED:
        return _DECLARED[ufunc]
    doubles = "d" * ufunc.nin
    fits = ufunc.signature is None and {f"{doubles}->d", f"{doubles}->?"} & set(ufunc.types)
    return _Ufunc(ufunc) if fits else None
