"""The ways of turning one column into numbers and back.

All that a coder learns is in its entries: one column of the metadata frame, spelled as SystemDS spells it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, TypeAlias

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Column
from partita.blocks.matrices import Dense
from partita.blocks.spelling import double_text
from partita.tables.columns import (
    Places,
    as_doubles,
    as_text,
    distinct,
    is_text,
    missing,
    quoted,
    spelled_number,
    strings,
)
from partita.tables.java.values import string_hash

SEPARATOR = "·"
Entries: TypeAlias = list[str]
_MOST_UNUSED_CODES = 10_000_000


class Coder(ABC):
    """Codes count from 1, and are NaN for a missing or unknown value."""

    key: ClassVar[str]

    @abstractmethod
    def learn(self, column: Column) -> Entries: ...

    @abstractmethod
    def encode(self, column: Column, entries: Entries) -> Dense: ...

    def learn_and_encode(self, column: Column) -> tuple[Entries, Dense]:
        entries = self.learn(column)
        return entries, self.encode(column, entries)

    def decode(self, codes: Dense, entries: Entries) -> Column:
        return codes

    def code_count(self, entries: Entries) -> int:
        return len(entries)


class Unchanged(Coder):
    key = "nothing"

    def learn(self, column: Column) -> Entries:
        return []

    def encode(self, column: Column, entries: Entries) -> Dense:
        return as_doubles(column)


class Recode(Coder):
    """An entry is a value and its code. As in Apache's systems, NaN is a value like any other number."""

    key = "recode"

    def learn(self, column: Column) -> Entries:
        return self.learn_and_encode(column)[0]

    def learn_and_encode(self, column: Column) -> tuple[Entries, Dense]:
        values, places = distinct(column)
        tokens = as_text(values)
        present = ~missing(tokens)
        entries = [f"{token}{SEPARATOR}{code}" for code, token in enumerate(tokens[present].tolist(), 1)]
        return entries, np.where(present, np.cumsum(present), np.nan)[places]

    def encode(self, column: Column, entries: Entries) -> Dense:
        values, places = distinct(column)
        codes: dict[Any, int] = dict(map(split_entry, entries))
        keys = as_text(values).tolist()
        if not is_text(column) and not all(key in codes for key in keys):
            # What was learned as 3 or as true may come back as 3.0 or 1.0.
            codes = {_number_key(token): code for token, code in codes.items()}
            keys = list(map(_number_key, keys))
        return np.array([codes.get(key, math.nan) for key in keys], np.float64)[places]

    def decode(self, codes: Dense, entries: Entries) -> Column:
        pairs = list(map(split_entry, entries))
        tokens = strings([None] * (_highest_code(pairs) + 1))
        for token, code in pairs:
            tokens[code] = token
        return tokens[_places(codes, len(tokens) - 1)]

    def code_count(self, entries: Entries) -> int:
        return _highest_code(list(map(split_entry, entries)))


def _highest_code(pairs: list[tuple[str, int]]) -> int:
    highest = max((code for _, code in pairs), default=0)
    if highest > _MOST_UNUSED_CODES + len(pairs):
        raise PartitaError(f"the metadata has the code {highest:,}, but only {len(pairs):,} values")
    return highest


def split_entry(entry: str) -> tuple[str, int]:
    token, separator, code = entry.rpartition(SEPARATOR)
    if not (separator and code.isascii() and code.isdigit() and len(code) < 19 and int(code)):
        raise PartitaError(f"the metadata holds {quoted(entry)}, which is not a value{SEPARATOR}code pair")
    return token, int(code)


def _number_key(token: str) -> float | str:
    if token.removeprefix("-").isdecimal() and len(token) <= 20:
        return int(token)
    number = spelled_number(token)
    return token if number is None or math.isnan(number) else number


def _places(codes: Dense, count: int) -> Places:
    """The codes as indices, with 0 for what is no code."""
    return np.where((codes >= 1) & (codes < count + 1), codes, 0).astype(np.intp)


@dataclass
class Bins(Coder):
    """An entry is a bin's two ends. Bins are closed on the right, and the outer ones take all beyond them."""

    key = "bin"
    count: int
    equal_widths: bool

    def learn(self, column: Column) -> Entries:
        numbers = as_doubles(column)
        numbers = numbers[np.isfinite(numbers)]
        if not numbers.size:
            raise PartitaError("it has no finite number to make bins from")
        low, high, steps = numbers.min(), numbers.max(), np.arange(self.count + 1)
        if self.equal_widths:
            edges = np.append(low + steps[:-1] * (high - low) / self.count, high)
        else:
            ranks = -(-steps * len(numbers) // self.count)
            edges = np.sort(numbers)[np.maximum(ranks, 1) - 1]
        return bin_entries(edges.tolist())

    def encode(self, column: Column, entries: Entries) -> Dense:
        numbers, (lows, highs) = as_doubles(column), _ends(entries)
        if self.equal_widths and highs[-1] > lows[0]:
            # SystemDS's own order of operations, so that a value on an edge falls on the same side.
            with np.errstate(over="ignore"):
                codes = np.ceil((numbers - lows[0]) / (highs[-1] - lows[0]) * len(entries))
        else:
            codes = np.where(np.isnan(numbers), np.nan, np.searchsorted(highs, numbers) + 1)
        return np.clip(codes, 1, len(entries))

    def decode(self, codes: Dense, entries: Entries) -> Column:
        lows, highs = _ends(entries)
        return np.append(np.nan, lows + (highs - lows) / 2)[_places(codes, len(entries))]


def bin_entries(edges: list[float]) -> Entries:
    return [SEPARATOR.join(ends) for ends in pairwise(map(double_text, edges))]


def _ends(entries: Entries) -> Dense:
    ends = [[spelled_number(end) for end in entry.split(SEPARATOR)] for entry in entries]
    if not ends or any(len(pair) != 2 or None in pair for pair in ends):
        raise PartitaError(f"the metadata does not hold its bins as low{SEPARATOR}high pairs")
    return np.array(ends, np.float64).T


@dataclass
class Hash(Coder):
    """The one entry is the number of buckets. Hashing cannot be undone, so decoding keeps the codes."""

    key = "hash"
    buckets: int

    def learn(self, column: Column) -> Entries:
        return [str(self.buckets)]

    def encode(self, column: Column, entries: Entries) -> Dense:
        codes = np.abs(_java_hashes(column)) % self.code_count(entries) + 1
        return np.where(missing(column), np.nan, codes)

    def code_count(self, entries: Entries) -> int:
        if [spelled_number(entry) for entry in entries] != [self.buckets]:
            raise PartitaError(f"the metadata was not made by hashing with K = {self.buckets}")
        return self.buckets


def _java_hashes(column: Column) -> Column:
    if is_text(column):
        values, places = distinct(column)
        return np.array([string_hash(value or "") for value in values.tolist()], np.int64)[places]
    bits = np.ascontiguousarray(column).view(f"i{column.itemsize}").astype(np.int64)
    return (bits ^ (bits >> 32) if column.itemsize == 8 else bits).astype(np.int32).astype(np.int64)
