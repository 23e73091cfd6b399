"""Stable sorting. NaN is the largest value, and the two zeros are equal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from partita.blocks.matrices import Dense

if TYPE_CHECKING:
    from numpy.typing import NDArray

Places: TypeAlias = "NDArray[np.intp]"

_PACKED_FROM = 2_000
_ALL_BUT_SIGN = 2**63 - 1


def ascending(values: Dense) -> Places:
    """The places of a vector's values from the smallest up, equal ones in their first order."""
    if len(values) < _PACKED_FROM:
        return values.argsort(kind="stable")
    # Sorting plain words is vectorised, and several times faster than a stable argsort. So each place
    # replaces the low bits of its key; the few keys that differ only there are put right afterwards.
    keys = ordered_words(values)
    low_bits = (1 << len(values).bit_length()) - 1
    places = keys & ~low_bits
    places |= np.arange(len(values))
    places.sort()
    places &= low_bits
    keys = keys.take(places)
    return places.take(keys.argsort(kind="stable")) if (keys[1:] < keys[:-1]).any() else places


def ordered_words(values: Dense) -> Places:
    """Integers that compare as the values do."""
    words = (values + 0.0).view(np.int64)
    words ^= (words >> 63) & _ALL_BUT_SIGN
    words[np.isnan(values)] = _ALL_BUT_SIGN
    return words


def descending(values: Dense) -> Places:
    """The places of a vector's values from the largest down, equal ones in their first order."""
    return len(values) - 1 - ascending(values[::-1])[::-1]


def row_order(keys: Sequence[Dense], decreasing: bool) -> Places:
    """The places of the rows when sorted by the first key, then among equals by the second, and so on."""
    sort = descending if decreasing else ascending
    places = sort(keys[-1])
    for key in keys[-2::-1]:
        places = places.take(sort(key.take(places)))
    return places
