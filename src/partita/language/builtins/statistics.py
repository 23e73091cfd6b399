"""Moments and quantiles. Weights are repeat counts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from partita import partitioned
from partita.algebra import Algebra, LazyScalar, Matrix, Number
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense
from partita.graph.aggregates import SUM, variance_divisor
from partita.graph.cellwise import DIVIDE, EQUAL, IF_ELSE, MULTIPLY, SUBTRACT
from partita.language.builtins.placing import on_engine
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape, check_vector, vector
from partita.numerics import quantiles

if TYPE_CHECKING:
    from partita.language.session import Session


class _Weighing:
    """Sums over cells that each count once, or as often as `weights` says. They stay lazy."""

    def __init__(self, algebra: Algebra, x: Matrix, weights: Matrix | None, name: str) -> None:
        if weights is not None:
            check_shape(weights, x.shape, f"the weights of {name}")
        self._apply = algebra.apply
        self._weights = weights
        self.count: Number = math.prod(x.shape) if weights is None else algebra.apply(SUM, weights)

    def sum(self, x: Matrix) -> float | LazyScalar:
        apply, weights = self._apply, self._weights
        if weights is not None:
            x = apply(IF_ELSE, weights, apply(MULTIPLY, weights, x), 0.0)  # a NaN of no weight is absent
        return apply(SUM, x)

    def mean(self, x: Matrix) -> float | LazyScalar:
        return self._apply(DIVIDE, self.sum(x), self.count)

    def centred(self, x: Matrix) -> Matrix:
        return self._apply(SUBTRACT, x, self.mean(x))


def _power(algebra: Algebra, x: Matrix, exponent: int) -> Matrix:
    """By multiplications, which fuse."""
    if exponent < 2:
        return x if exponent else algebra.fill(1.0, *x.shape)
    root = _power(algebra, x, exponent // 2)
    square = algebra.apply(MULTIPLY, root, root)
    return algebra.apply(MULTIPLY, square, x) if exponent % 2 else square


@builtin("mean", "avg")
def weighted_mean(session: Session, x: Matrix, weights: Matrix, /) -> float | LazyScalar:
    """The weighted mean."""
    return _Weighing(session.algebra, x, weights, "mean").mean(x)


@builtin("moment", "centralMoment")
def moment(session: Session, x: Matrix, order: int, /) -> float | LazyScalar:
    """The central moment of an order, divided by n."""
    return weighted_moment(session, x, None, order)


@builtin("moment", "centralMoment")
def weighted_moment(session: Session, x: Matrix, weights: Matrix | None, order: int, /) -> float | LazyScalar:
    """The weighted central moment of an order."""
    if order < 0:
        raise PartitaError(f"the order of a moment cannot be negative, as {order} is")
    weighing = _Weighing(session.algebra, x, weights, "moment")
    return weighing.mean(_power(session.algebra, weighing.centred(x), order))


@builtin("cov")
def covariance(
    session: Session, x: Matrix, y: Matrix, weights: Matrix | None = None, /
) -> float | LazyScalar:
    """The covariance of two vectors, divided by n - 1."""
    check_vector(x, "the first argument of cov")
    check_shape(y, x.shape, "the second argument of cov")
    apply, weighing = session.algebra.apply, _Weighing(session.algebra, x, weights, "cov")
    products = weighing.sum(apply(MULTIPLY, weighing.centred(x), weighing.centred(y)))
    count = weighing.count
    if isinstance(count, int):
        return apply(DIVIDE, products, variance_divisor(count))
    if apply(EQUAL, count, 0) or apply(EQUAL, count, 1):
        return apply(DIVIDE, products, count)
    return apply(DIVIDE, products, apply(SUBTRACT, count, 1))


def _sample_on_engine(
    algebra: Algebra, x: Matrix, weights: Matrix | None, name: str
) -> quantiles.Ranked | None:
    columns = x.shape[1] == 1 and (weights is None or weights.shape == x.shape)
    return partitioned.quantiles.Sample(algebra, x, weights) if columns else None


@on_engine("x weights", _sample_on_engine)
def _sample(x: Block, weights: Block | None, name: str) -> quantiles.Ranked:
    values = vector(x, f"the data of {name}")
    counts = None if weights is None else vector(weights, f"the weights of {name}", len(values))
    return quantiles.Sample(values, counts)


@builtin("median")
def median(session: Session, x: Matrix, weights: Matrix | None = None, /) -> float:
    """The middle value of a vector, or the mean of the middle pair."""
    return quantiles.median(_sample(session, x, weights, "median"))


@builtin("interQuartileMean")
def interquartile_mean(session: Session, x: Matrix, weights: Matrix | None = None, /) -> float:
    """The mean of the middle half of a vector's values."""
    return quantiles.interquartile_mean(_sample(session, x, weights, "interQuartileMean"))


@builtin("quantile")
def quantile(session: Session, x: Matrix, p: float, /) -> float:
    """The value of rank ceil(p * n) in a vector."""
    return weighted_quantile(session, x, None, p)


@builtin("quantile")
def several_quantiles(session: Session, x: Matrix, p: Dense, /) -> Dense:
    """The quantile for each cell of `p`."""
    return several_weighted_quantiles(session, x, None, p)


@builtin("quantile")
def weighted_quantile(session: Session, x: Matrix, weights: Matrix | None, p: float, /) -> float:
    """The weighted quantile."""
    return float(several_weighted_quantiles(session, x, weights, np.array([[p]]))[0, 0])


@builtin("quantile")
def several_weighted_quantiles(session: Session, x: Matrix, weights: Matrix | None, p: Dense, /) -> Dense:
    """The weighted quantile for each cell of `p`."""
    return quantiles.quantiles(_sample(session, x, weights, "quantile"), p.ravel()).reshape(p.shape)
