"""Exact order statistics by radix selection: each pass counts the values under a few more of their bits."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from partita.algebra import Algebra, Matrix
from partita.blocks.matrices import Block, Dense, to_dense
from partita.numerics import quantiles
from partita.numerics.sorting import ordered_words
from partita.partitioned.rows import aligned, reduced

_SIGN = np.uint64(2**63)
_MOST_BITS = 13  # five passes
_FEWEST_BITS = 4
_COUNT_BITS = 17  # a partial has about 2^17 counts at most


class Sample:
    """A column on the engine, with its repeat counts if it has any."""

    def __init__(self, algebra: Algebra, x: Matrix, weights: Matrix | None) -> None:
        self._columns = aligned(algebra, x, *([] if weights is None else [weights]), cells=3)
        self.size: int = x.shape[0] if weights is None else reduced(_size, self._columns, int.__add__)

    def _words_of_ranks(self, ranks: Any) -> Any:
        prefixes, ranks, known = np.zeros(len(ranks), np.uint64), ranks.astype(np.float64), 0
        while known < 64:
            groups, group_of = np.unique(prefixes, return_inverse=True)
            bits = min(64 - known, _MOST_BITS, max(_FEWEST_BITS, _COUNT_BITS - len(groups).bit_length()))
            counts = reduced(partial(_histograms, groups, known, bits), self._columns, np.add)
            running = np.concatenate([[0.0], counts.cumsum()])
            before = running[group_of << bits]
            bins = running.searchsorted(before + ranks) - 1
            ranks -= running[bins] - before
            prefixes = prefixes << np.uint64(bits) | (bins % (1 << bits)).astype(np.uint64)
            known += bits
        return prefixes

    def of_ranks(self, ranks: Any) -> Dense:
        return _values(self._words_of_ranks(ranks))

    def sum_between(self, start: float, stop: float) -> float:
        words = self._words_of_ranks(np.array([math.floor(start) + 1, math.ceil(stop)]))
        low, high = _values(words).tolist()
        if words[0] == words[1]:
            return low * (stop - start)
        up_to_low, inside, total = reduced(partial(_between, *words), self._columns, np.add)
        return float(low * (up_to_low - start) + total + high * (stop - up_to_low - inside))


def _words(block: Block) -> Any:
    """Unsigned integers that compare as the values do."""
    return ordered_words(to_dense(block).ravel()).view(np.uint64) ^ _SIGN


def _values(words: Any) -> Dense:
    signed = (words ^ _SIGN).view(np.int64)
    return (signed ^ ((signed >> 63) & (2**63 - 1))).view(np.float64)


def _size(first: int, values: Dense, weights: Dense) -> int:
    return quantiles.Sample(values.ravel(), weights.ravel()).size


def _histograms(groups: Any, known: int, bits: int, first: int, values: Dense, weights: Any = None) -> Dense:
    """For each group of `known` leading bits, the counts of the next `bits`."""
    words = _words(values) >> np.uint64(64 - known - bits)
    prefixes = words >> np.uint64(bits)
    (near,) = ((prefixes >= groups[0]) & (prefixes <= groups[-1])).nonzero()
    places = groups.searchsorted(prefixes[near])
    inside = groups[places] == prefixes[near]
    near = near[inside]
    bins = places[inside] << bits | (words[near] & np.uint64((1 << bits) - 1)).astype(np.intp)
    counts = np.bincount(bins, None if weights is None else weights[near, 0], len(groups) << bits)
    return counts.astype(np.float64)


def _between(low: Any, high: Any, first: int, values: Dense, weights: Any = None) -> Dense:
    """How many values are at most `low`, and the count and the sum of those between the two."""
    words, counts = _words(values), np.ones(len(values)) if weights is None else weights[:, 0]
    inside = (words > low) & (words < high)
    return np.array([counts[words <= low].sum(), counts[inside].sum(), (counts * values[:, 0])[inside].sum()])
