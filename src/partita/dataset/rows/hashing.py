"""Hashes that are the same in every process, and the same for equal values of different types."""

from __future__ import annotations

import datetime
import zlib
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from partita.dataset.rows.columns import REAL_KINDS, DataError


def mixed(bits: Any) -> Any:
    """SplitMix64's finaliser: each bit of the result depends on all those of the input."""
    bits = bits.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def row_hashes(columns: Sequence[Any]) -> Any:
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        # Doubles, because a column of whole numbers becomes one in each partition where it has a gap.
        numbers = _stand_ins(column) + 0.0  # no negative zero
        hashes = mixed(hashes ^ np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64))
    return hashes


def _stand_ins(column: Any) -> Any:
    if column.dtype.kind in REAL_KINDS:
        return column.astype(np.float64)
    if column.dtype.kind in "Mm":
        seconds = column.astype(f"{column.dtype.kind}8[s]").astype(np.int64)
        return np.where(np.isnat(column), np.nan, seconds)
    return np.fromiter(map(_stand_in, column.tolist()), np.float64, len(column))


def _stand_in(value: Any) -> float:
    if isinstance(value, str):
        return zlib.crc32(value.encode("utf-8", "surrogatepass"))
    if isinstance(value, bytes):
        return zlib.crc32(value)
    if value is None:
        return np.nan
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date | np.datetime64):
        return _stand_ins(np.array([value], "M8[s]"))[0]
    raise DataError(f"a key must be a number, text or a date, not a {type(value).__name__}")
