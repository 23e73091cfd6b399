"""Summaries of a whole matrix, of each row and of each column."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from partita.blocks import sparse
from partita.blocks.matrices import Block, Dense, Shape
from partita.graph.cellwise import ADD, MAXIMUM, MINIMUM, MULTIPLY, Cellwise
from partita.graph.operation import Kind, Operation

Axis = int | None  # as in NumPy: 0 runs down each column, 1 along each row, None over all cells
AXES: tuple[Axis, ...] = (None, 1, 0)
Member = TypeVar("Member", bound="Summary")
_ONES = {cells: np.ones(cells) for cells in range(2, 129)}


class Summary(Operation):
    """A statistic along an axis. Over all cells, its eager form gives a Python float."""

    def __init__(
        self, name: str, axis: Axis, dense: Callable[[Dense, Axis], Any], sparse: Callable[[Any, Axis], Any]
    ) -> None:
        super().__init__(name)
        self.axis = axis
        self._sparse = sparse
        if axis is None:
            self.eager = lambda x: float(dense(x, None))
        else:
            layout = (slice(None), None) if axis else (None, slice(None))
            self.eager = lambda x: dense(x, axis)[layout]

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        ((rows, cols),) = shapes
        return (rows if self.axis == 1 else 1), (cols if self.axis == 0 else 1)

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL if self.axis == 1 else Kind.GATHER

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return 0.25 * widths[0]

    def defers_sparse(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> bool:
        return True

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Dense:
        (block,) = blocks
        return np.array(self._sparse(block, self.axis), np.float64).reshape(self.shape([block.shape]))


def _total(x: Dense) -> float:
    """For a few cells a product with ones, which only adds, starts in half the time of a reduction."""
    ones = _ONES.get(x.size)
    return float(np.add.reduce(x, None) if ones is None else ones.dot(x.ravel()))


class Aggregate(Summary):
    """A summary that folds cells with an associative operation, so it fuses with cell-wise work."""

    def __init__(self, name: str, axis: Axis, combine: Cellwise, identity: float) -> None:
        ufunc: Any = combine.eager
        super().__init__(
            name,
            axis,
            lambda x, axis: ufunc.reduce(x, axis, None, None, False, identity),
            lambda x, axis: sparse.fold(ufunc, identity, x, axis),
        )
        if axis is None and combine is ADD:
            self.eager = _total
        self.combine = combine
        self.identity = identity

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL if self.axis == 1 else Kind.REDUCE

    def sparse_kind(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> Kind:
        return Kind.REDUCE if self.axis is None and self.combine is ADD else Kind.GATHER

    def merge(self, first: Dense, second: Dense) -> Dense:
        return self.combine.eager(first, second)


def _family(make: Callable[[str, Axis], Member], names: str, of_all: str, of_each: str) -> list[Member]:
    """A statistic of all cells, of each row and of each column. Commas divide their names."""
    summaries = of_all, of_each.format("row"), of_each.format("column")
    return [
        make(own.split()[0], axis).offered("x", summary, own)
        for own, axis, summary in zip(names.split(","), AXES, summaries, strict=True)
    ]


def count(shape: tuple[int, ...], axis: Axis) -> int:
    """How many cells each result of a summary covers."""
    return shape[0] * shape[1] if axis is None else shape[axis]


def _mean(x: Dense, axis: Axis) -> Any:
    return np.add.reduce(x, axis) / np.float64(count(x.shape, axis))


def _variance(x: Dense, axis: Axis) -> Any:
    cells = count(x.shape, axis)
    centred = x - np.add.reduce(x, axis, keepdims=True) / np.float64(cells)
    centred *= centred
    return np.add.reduce(centred, axis) / np.float64(variance_divisor(cells))


def variance_divisor(cells: int) -> int:
    """n - 1, but the variance of one value is 0, and that of none is NaN."""
    return cells - 1 if cells > 1 else cells


def _sparse_mean(x: Any, axis: Axis) -> Any:
    return sparse.fold(np.add, 0.0, x, axis) / count(x.shape, axis)


def _sparse_variance(x: Any, axis: Axis) -> Any:
    return sparse.centred_squares(x, axis) / variance_divisor(count(x.shape, axis))


def _last_position(extreme: np.ufunc) -> Callable[[Dense, Axis], Dense]:
    def find(x: Dense, axis: Axis) -> Dense:
        if x.shape[1] == 0:
            return np.ones(len(x))
        found = (x == extreme.reduce(x, 1, keepdims=True))[:, ::-1]
        return np.where(found.any(1), x.shape[1] - found.argmax(1), 1.0)

    return find


def _row_index(name: str, extreme: np.ufunc, adjective: str) -> Summary:
    op = Summary(name, 1, _last_position(extreme), lambda x, axis: sparse.last_extremes(extreme, x))
    return op.offered("x", f"The column of each row's {adjective} cell; the last, if several tie.")


SUM, ROW_SUMS, COL_SUMS = SUMS = _family(
    partial(Aggregate, combine=ADD, identity=0.0),
    "sum, rowSums, colSums",
    "The sum of all cells.",
    "The sum of each {}.",
)
PROD, ROW_PRODS, COL_PRODS = PRODS = _family(
    partial(Aggregate, combine=MULTIPLY, identity=1.0),
    "prod, rowProds, colProds",
    "The product of all cells.",
    "The product of each {}.",
)
MIN, ROW_MINS, COL_MINS = MINS = _family(
    partial(Aggregate, combine=MINIMUM, identity=math.inf),
    "min, rowMins, colMins",
    "The smallest cell.",
    "The smallest cell of each {}.",
)
MAX, ROW_MAXS, COL_MAXS = MAXS = _family(
    partial(Aggregate, combine=MAXIMUM, identity=-math.inf),
    "max, rowMaxs, colMaxs",
    "The largest cell.",
    "The largest cell of each {}.",
)
MEAN, ROW_MEANS, COL_MEANS = MEANS = _family(
    partial(Summary, dense=_mean, sparse=_sparse_mean),
    "mean avg, rowMeans, colMeans",
    "The mean of all cells.",
    "The mean of each {}.",
)
VAR, ROW_VARS, COL_VARS = VARS = _family(
    partial(Summary, dense=_variance, sparse=_sparse_variance),
    "var, rowVars, colVars",
    "The variance of all cells, divided by n - 1.",
    "The variance of each {}.",
)
# These give the last of equal extremes, and pass over NaN; a row of NaN gives 1.
ROW_INDEX_MAX = _row_index("rowIndexMax", np.fmax, "largest")
ROW_INDEX_MIN = _row_index("rowIndexMin", np.fmin, "smallest")
