"""What each column of a table holds. No partial grows with the rows, and partitions have no say."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import decoded
from partita.dataset.rows.hashing import mixed
from partita.ml.preparation.tables import is_text
from partita.ml.preparation.written import (
    BOOLEAN,
    DATE_FORMS,
    FORMS,
    ISO,
    POINT,
    as_text,
    doubles,
    is_marker,
    is_numeric,
)
from partita.ml.tallies import Tally, distinct_values, merge_tallies

FEW = 1000  # distinct values that are counted one by one
_MOST_STRAYS = 20
_SAMPLED_ROWS, _SAMPLED_CHARACTERS = 20_000, 200
_TRIED_FIRST = 4 * FEW
_CODE = r"^[-+]?(0\d+|\d{19,})$"  # digits that a number would not keep


class Parsed(NamedTuple):
    """A column in one form. `strays` are the values that are not of that form."""

    strays: Tally
    low: float
    high: float
    is_whole: bool

    def merge(self, other: Parsed) -> Parsed:
        ends = min(self.low, other.low), max(self.high, other.high)
        return Parsed(self.strays.merge(other.strays), *ends, self.is_whole and other.is_whole)


class Profile(NamedTuple):
    """`few` counts the values, if there are no more than `FEW`. `forms` has those with few strays."""

    present: int
    few: Tally | None
    forms: dict[str, Parsed]

    def merge(self, other: Profile) -> Profile:
        few = self.few and other.few and self.few.merge(other.few)
        forms = {
            name: own.merge(other.forms[name]) for name, own in self.forms.items() if name in other.forms
        }
        return Profile(self.present + other.present, few, forms).bounded()

    def bounded(self) -> Profile:
        few = self.few if self.few and len(self.few.counts) <= FEW else None
        forms = {name: own for name, own in self.forms.items() if len(own.strays.counts) <= _MOST_STRAYS}
        return Profile(self.present, few, forms)

    def best_form(self, among: Any = FORMS) -> str | None:
        def faults(name: str) -> tuple[int, float]:
            strays, low, high, _ = self.forms[name]
            # 1/1, 2/1, 3/1 are the first days of three months, not three days of January.
            return strays.counts.sum(), low - high if name in DATE_FORMS else 0

        return min((name for name in self.forms if name in among), key=faults, default=None)

    def evident_form(self) -> str | None:
        """The form of the column, if its strays can only mean "no value". In 1, 2, 3+ the last is a value."""
        if (form := self.best_form()) is None:
            return None
        strays = self.forms[form].strays
        words = strays.values.to_pylist()
        odd = sum(count for word, count in zip(words, strays.counts, strict=True) if not is_marker(word))
        is_varied = self.few is None or len(self.few.counts) - len(words) > _MOST_STRAYS
        fitting = self.present - strays.counts.sum()
        return form if fitting and (not odd or (is_varied and 9 * odd <= fitting)) else None


def is_plain(kind: Any) -> bool:
    """Whether an Arrow type has a text."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return is_numeric(kind) or is_text(kind) or pa.types.is_temporal(kind) or pa.types.is_null(kind)


def comparable(column: Any) -> Any:
    """Numbers as they are, and all else as text. What is not finite is a gap."""
    if not is_plain(column.type):
        return pa.nulls(len(column), pa.large_string())
    column = decoded(column).combine_chunks()
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        column = pc.add(column.cast(pa.float64(), safe=False), 0.0)  # no negative zero
        return pc.if_else(pc.is_finite(column), column, None)
    return column if is_numeric(column.type) else as_text(column)


def profiles_of(data: Dataset) -> list[Profile]:
    """One for each feature, in one pass."""
    return data.compute(_profiles, _merged) or _profiles(data.outline, even_if_empty=True)


def tallies(data: Dataset, names: Sequence[str], sampled: bool = False) -> dict[str, Tally]:
    """The values of these columns; if `sampled`, their beginnings in some rows, chosen by position."""
    if not names:
        return {}
    share = _SAMPLED_ROWS / len(data) if sampled else None
    return dict(zip(names, data.select(names).compute(partial(_tallies, share), merge_tallies), strict=True))


def _tallies(share: float | None, part: Part) -> list[Tally] | None:
    if not len(part):
        return None
    if share is None:
        return [_tally(comparable(column)) for column in part.table.columns]
    rows = np.flatnonzero(mixed(part.start + np.arange(len(part))) / 2.0**64 < share)
    texts = (as_text(comparable(column)) for column in part.table.take(rows).columns)
    return [_tally(pc.utf8_slice_codeunits(text, 0, _SAMPLED_CHARACTERS)) for text in texts]


def _tally(column: Any) -> Tally:
    values, codes = distinct_values(column.drop_null())
    return Tally(values, np.bincount(codes, minlength=len(values)))


def _profiles(part: Part, even_if_empty: bool = False) -> Any:
    return list(map(_profile, part.table.columns)) if len(part) or even_if_empty else None


def _merged(first: list[Profile], second: list[Profile]) -> list[Profile]:
    return list(map(Profile.merge, first, second))


def _profile(given: Any) -> Profile:
    column = comparable(given).drop_null()
    if is_numeric(column.type):
        form = BOOLEAN if pa.types.is_boolean(column.type) else POINT
        few = _tally(column) if len(column[:_TRIED_FIRST].unique()) <= FEW else None
        return Profile(
            len(column), few, {form: _parsed(doubles(column, form), _tally(as_text(column[:0])))}
        ).bounded()
    tally, forms = _tally(column), {}
    has_codes = pc.any(pc.match_substring_regex(tally.values, _CODE)).as_py()
    is_typed = pa.types.is_timestamp(given.type) or pa.types.is_date(given.type)
    first = tally.values[: 4 * _MOST_STRAYS]
    for form in [ISO] if is_typed else DATE_FORMS if has_codes else FORMS:
        if np.isnan(values := doubles(first, form)).sum() <= _MOST_STRAYS:
            values = values if len(first) == len(tally.values) else doubles(tally.values, form)
            fits = np.isfinite(values)
            forms[form] = _parsed(values[fits], tally.take(np.flatnonzero(~fits)))
    return Profile(len(column), tally, forms).bounded()


def _parsed(values: Any, strays: Tally) -> Parsed:
    ends = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    return Parsed(strays, *ends, bool((values == np.floor(values)).all()))
