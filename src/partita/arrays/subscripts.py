"""What `m[rows, columns]` selects."""

from __future__ import annotations

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from partita.algebra import Algebra, Matrix
from partita.arrays import formulas
from partita.blocks.matrices import Shape
from partita.graph.cellwise import MULTIPLY

Selection: TypeAlias = range | NDArray[Any]
_AXIS_NAMES = ("row", "column")


def selections(key: Any, shape: Shape) -> tuple[Selection, Selection]:
    if not isinstance(key, tuple) or len(key) not in (1, 2):
        raise TypeError("a matrix takes a row and a column subscript, as in m[1, 2], m[0:2, :] or m[0:2, ]")
    rows = _selection(key[0], shape[0], 0)
    cols = _selection(key[1], shape[1], 1) if len(key) == 2 else range(shape[1])
    if not isinstance(rows, range) and not isinstance(cols, range):
        raise IndexError("only one subscript may be an array; for a submatrix, write m[rows, :][:, columns]")
    return rows, cols


def _selection(subscript: Any, extent: int, axis: int) -> Selection:
    if subscript is Ellipsis:
        return range(extent)
    if isinstance(subscript, slice):
        start, stop, step = subscript.indices(extent)
        if step != 1:
            raise ValueError("a slice of a matrix cannot have a step; list the indexes, as np.arange does")
        return range(start, max(start, stop))
    if isinstance(subscript, int | np.integer) and not isinstance(subscript, bool):
        index = operator.index(subscript)
        if not -extent <= index < extent:
            raise IndexError(f"there is no {_AXIS_NAMES[axis]} {index} among {extent:,}")
        return range(index % extent, index % extent + 1)
    indexes = np.array(subscript) if isinstance(subscript, list | range | np.ndarray) else None
    if indexes is None or indexes.ndim != 1 or (indexes.size and indexes.dtype.kind not in "biu"):
        raise TypeError(
            "a subscript is an integer, a slice, or a flat array of integers or booleans, "
            f"not this {type(subscript).__name__}"
        )
    return indexes if indexes.size else range(0)


def read(algebra: Algebra, rows: Selection, cols: Selection, x: Matrix) -> Matrix:
    if not isinstance(rows, range):
        return read(algebra, range(_count(rows)), cols, formulas.take(algebra, rows, 0, x))
    if not isinstance(cols, range):
        return formulas.take(algebra, cols, 1, read(algebra, rows, range(x.shape[1]), x))
    if not rows or not cols:
        return np.empty((len(rows), len(cols)))
    return algebra.slice(x, rows.start, rows.stop, cols.start, cols.stop)


def _count(indexes: NDArray[Any]) -> int:
    return int(np.count_nonzero(indexes)) if indexes.dtype == bool else len(indexes)


def write(algebra: Algebra, box: list[Any], rows: range, cols: range, source: list[Any]) -> None:
    """Put the value in `source`, broadcast, into the matrix in `box`: in place if nothing else holds it."""
    shape = len(rows), len(cols)
    cells = source[0]
    if not isinstance(cells, float) and cells.shape != shape:
        if cells.shape == (1, 1):
            cells = algebra.scalar(algebra.cell(cells))
        elif cells.shape in ((1, shape[1]), (shape[0], 1)):
            cells = formulas.apply(algebra, MULTIPLY, algebra.fill(1.0, *shape), cells)
    box[:] = [algebra.assign(box, rows.start, rows.stop, cols.start, cols.stop, cells)]
