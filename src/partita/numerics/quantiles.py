"""Order statistics of a vector. Weights are repeat counts, and NaN is the largest value."""

from __future__ import annotations

import math
from typing import Any, Protocol

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense
from partita.numerics.sorting import ascending

_MOST_SELECTIONS = 4  # for more ranks than this, one sort is quicker


def _size(values: Dense, weights: Dense | None) -> int:
    if weights is None:
        return len(values)
    if not ((weights >= 0) & (weights == np.floor(weights)) & (weights < 2.0**53)).all():
        raise PartitaError("the weights of a quantile are repeat counts: whole numbers, none negative")
    return int(weights.sum())


def _partitioned(values: Dense, places: Any) -> Dense:
    """A copy in which each of the places holds what it would after sorting, with no larger value before."""
    places = sorted(set(places))
    if len(places) > _MOST_SELECTIONS:
        return np.sort(values)
    values, done = values.copy(), 0
    for place in places:  # NumPy vectorises only the selection of a single place
        values[done:].partition(place - done)
        done = place + 1
    return values


def _with_running_counts(values: Dense, weights: Dense) -> tuple[Dense, Dense]:
    places = ascending(values)
    return values.take(places), weights.take(places).cumsum()


class Ranked(Protocol):
    """Values in ascending order, wherever they are. Ranks count from 1."""

    size: int

    def of_ranks(self, ranks: Any) -> Dense: ...

    def sum_between(self, start: float, stop: float) -> float:
        """The sum from one place in the order to another. A value that straddles either counts in part."""
        ...


class Sample:
    def __init__(self, values: Dense, weights: Dense | None) -> None:
        self._values, self._weights = values, weights
        self.size = _size(values, weights)

    def of_ranks(self, ranks: Any) -> Dense:
        if self._weights is None:
            return _partitioned(self._values, (ranks - 1).tolist()).take(ranks - 1)
        ordered, running = _with_running_counts(self._values, self._weights)
        return ordered.take(running.searchsorted(ranks))

    def sum_between(self, start: float, stop: float) -> float:
        if self._weights is None:
            first, last = math.floor(start), math.ceil(stop) - 1
            values = _partitioned(self._values, (first, last))[first : last + 1]
            running = np.arange(first + 1.0, last + 2.0)
        else:
            values, running = _with_running_counts(self._values, self._weights)
        shares = np.diff(running.clip(start, stop), prepend=start)
        return float(np.where(shares, values * shares, 0.0).sum())


def quantiles(sample: Ranked, shares: Dense) -> Dense:
    """For each share p, the value of rank ceil(p n)."""
    valid = (shares >= 0) & (shares <= 1)
    if not valid.all():
        raise PartitaError(f"a quantile's probability must be from 0 to 1, not {shares[~valid][0]}")
    if not sample.size or not len(shares):
        return np.full(len(shares), np.nan)
    return sample.of_ranks(np.maximum(np.ceil(shares * sample.size), 1).astype(np.int64))


def median(sample: Ranked) -> float:
    if not (size := sample.size):
        return math.nan
    low, high = sample.of_ranks(np.array([(size + 1) // 2, size // 2 + 1])).tolist()
    return (low + high) / 2 if math.isfinite(low + high) else low / 2 + high / 2


def interquartile_mean(sample: Ranked) -> float:
    """The mean of the middle half."""
    size = sample.size
    return sample.sum_between(size / 4, 3 * size / 4) / (size / 2) if size else math.nan
