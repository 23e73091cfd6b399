"""NumPy's functions on matrices: lazy where we have the operation, and NumPy's own on arrays where not.

Either way a function keeps NumPy's meaning, so `np.var` divides by n.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from partita.arrays import functions
from partita.arrays.operands import as_row, is_number, is_operand
from partita.arrays.ufuncs import operation_of
from partita.arrays.value import apply, by_cell, checked_axis, matrix, product
from partita.blocks.matrices import is_sparse
from partita.graph.cellwise import IF_ELSE
from partita.graph.structure import CBIND, RBIND

# A form takes NumPy's arguments in NumPy's order, and may give NotImplemented. A call that it cannot
# bind, such as one with `out=`, goes to NumPy.
Form = Callable[..., Any]


def call_ufunc(ufunc: np.ufunc, method: str, operands: Sequence[Any], options: Mapping[str, Any]) -> Any:
    targets = [*options.get("out", ()), *(operands[:1] if method == "at" else ())]
    if any(isinstance(target, matrix) for target in targets):
        raise TypeError(f"{ufunc.__name__} cannot write into a matrix; assign its result instead")
    if not all(map(is_operand, operands)):
        return NotImplemented
    if method == "__call__" and not options and all(map(_is_real_matrix_like, operands)):
        if ufunc in _UFUNCS:
            return _UFUNCS[ufunc](*operands)
        if operation_of(ufunc) is not None:
            return by_cell(ufunc, *operands)
    if method == "reduce" and ufunc in _FOLDS and options.keys() <= {"axis", "keepdims"}:
        return call_function(_FOLDS[ufunc], operands, {"axis": 0, **options})
    return _on_arrays(getattr(ufunc, method), operands, options)


def call_function(function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    form = _FUNCTIONS.get(function)
    if form is not None and _binds(form, len(arguments), tuple(options)):
        result = form(*arguments, **options)
        if result is not NotImplemented:
            return result
    return _on_arrays(function, arguments, options)


@cache
def _binds(form: Form, positional: int, names: tuple[str, ...]) -> bool:
    try:
        inspect.signature(form).bind(*range(positional), **dict.fromkeys(names))
    except TypeError:
        return False
    return True


def _is_real_matrix_like(value: Any) -> bool:
    return not isinstance(value, np.ndarray) or (value.ndim <= 2 and value.dtype.kind in "biuf")


def _on_arrays(function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    with np.errstate(all="ignore"):
        return function(*map(_converted, arguments), **{k: _converted(v) for k, v in options.items()})


def _converted(value: Any) -> Any:
    """Read-only, so that a function which changes its argument fails, rather than change a copy."""
    if isinstance(value, matrix):
        array = np.asarray(value, copy=is_sparse(value._whole()))
        array.flags.writeable = False
        return array
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_converted, value))
    return value


def _summary(method: Callable[..., matrix]) -> Form:
    def form(a: matrix, axis: Any = None, *, keepdims: bool = True) -> Any:
        return NotImplemented if isinstance(axis, tuple) else method(a, axis=axis)

    return form


def _spread(method: Callable[..., matrix]) -> Form:
    def form(a: matrix, axis: Any = None, *, ddof: float = 0, keepdims: bool = True) -> Any:
        return NotImplemented if isinstance(axis, tuple) else method(a, axis, ddof=ddof)

    return form


def _concatenate(arrays: Sequence[Any], axis: Any = 0) -> Any:
    if axis is None:
        return NotImplemented
    return apply(CBIND, *arrays) if checked_axis(axis) else apply(RBIND, *map(as_row, arrays))


def _dot(a: Any, b: Any) -> matrix:
    return by_cell(np.multiply, a, b) if is_number(a) or is_number(b) else product(a, b)


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    return a.clip(a_min, a_max) if isinstance(a, matrix) else NotImplemented


def _norm(x: matrix, ord: None = None, axis: Any = None, keepdims: bool = True) -> Any:
    return x.square().sum(axis).sqrt() if ord is None and not isinstance(axis, tuple) else NotImplemented


_UFUNCS: dict[np.ufunc, Form] = {
    np.matmul: product,
    np.square: matrix.square,
    np.reciprocal: matrix.reciprocal,
    np.positive: matrix.copy,
}

_FOLDS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.minimum: np.min,
    np.maximum: np.max,
}

_FUNCTIONS: dict[Callable[..., Any], Form] = {
    np.sum: _summary(matrix.sum),
    np.prod: _summary(matrix.prod),
    np.mean: _summary(matrix.mean),
    np.min: _summary(matrix.min),
    np.amin: _summary(matrix.min),
    np.max: _summary(matrix.max),
    np.amax: _summary(matrix.max),
    np.argmin: _summary(matrix.argmin),
    np.argmax: _summary(matrix.argmax),
    np.any: _summary(matrix.any),
    np.all: _summary(matrix.all),
    np.count_nonzero: _summary(lambda a, axis: (a != 0).sum(axis)),
    np.var: _spread(matrix.var),
    np.std: _spread(matrix.std),
    np.cumsum: lambda a, axis=None: a.cumsum(axis),
    np.trace: lambda a: a.trace(),
    np.linalg.norm: _norm,
    np.linalg.solve: lambda a, b: functions.solve(a, b),
    np.dot: _dot,
    np.where: lambda condition, x, y: by_cell(IF_ELSE, condition, x, y),
    np.clip: _clip,
    np.round: lambda a: by_cell(np.rint, a),
    np.transpose: lambda a: a.T,
    np.concatenate: _concatenate,
    np.hstack: lambda tup: _concatenate(tup, 1),
    np.column_stack: lambda tup: _concatenate(tup, 1),
    np.vstack: lambda tup: _concatenate(tup, 0),
    np.zeros_like: lambda a: a.zeros_like(),
    np.ones_like: lambda a: a.ones_like(),
    np.copy: lambda a: a.copy(),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
}
