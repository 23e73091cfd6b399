"""How each column of a messy table is used: choosing that, and bringing new values to it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset
from partita.dataset.rows.columns import DataError
from partita.ml.preparation.profiles import Profile, comparable, is_plain, profiles_of, tallies
from partita.ml.preparation.written import (
    BOOLEAN,
    DATE_FORMS,
    ISO,
    NUMBER_FORMS,
    POINT,
    as_text,
    doubles,
    is_marker,
    is_numeric,
)
from partita.ml.tallies import Tally, distinct_values

OTHER = "(other)"
_ID = "looks like an ID"
_FEWEST_IDS = 10
_FEWEST_IN_A_RUN = 200  # shorter runs of whole numbers are more often years or ranks than row numbers
_FEWEST_FROM_ONE = 30
_ALL_KEPT = 50  # with more categories, those of a single row are pooled
_MANY_PHRASES = 250
_ID_NAME = r"(?i:(^|[^a-z])(id|key|index|row|uuid)$|^unnamed|^$)|[a-z](Id|ID)$"
_WORDS = r"([\pL\pN]{2}[^\s]*\s+[^\pL\pN]*(\pL\s+)*){2}[\pL\pN]"


class ColumnUse(NamedTuple):
    """`kind` is number, category, date, text, or unused for some `reason`.

    `form` is how numbers or dates are written, and `markers` are the words among them that mean a gap.
    """

    name: str
    kind: str
    form: str = ""
    markers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    has_time: bool = False
    reason: str = ""

    @property
    def outputs(self) -> list[str]:
        if self.kind == "date":
            return [
                f"{self.name}: {part}" for part in ("days", "month", "weekday", "hour")[: 3 + self.has_time]
            ]
        return [] if self.kind == "unused" else [self.name]

    def converted(self, column: Any, start: int | None = None) -> list[Any]:
        """An array for each of the `outputs`. `start` is the position of the first row."""
        if self.kind == "text":
            return [as_text(comparable(column)).fill_null("")]
        if self.kind == "category":
            text = self.spelt(column)
            is_known = pc.is_in(text, pa.array(self.categories, text.type))
            return [pc.if_else(pc.or_(is_known, text.is_null()), text, OTHER).fill_null("")]
        values = self.numbers(column, start)
        return [values] if self.kind == "number" else _calendar(values)[: len(self.outputs)]

    def spelt(self, column: Any) -> Any:
        """As text. A reader that saw only 007 or TRUE in a column took them for 7 or a boolean."""
        column = comparable(column)
        if not (is_numeric(column.type) or self.form):
            return column
        values, codes = distinct_values(column)
        form = BOOLEAN if pa.types.is_boolean(column.type) else POINT
        meanings = doubles(pa.array(self.categories, pa.large_string()), form).tolist()
        by_meaning = dict(zip(meanings, self.categories, strict=True))
        known = set(self.categories)
        spellings = [
            text if text in known else by_meaning.get(meaning, text)
            for text, meaning in zip(as_text(values).to_pylist(), doubles(values, form).tolist(), strict=True)
        ]
        return pa.array(spellings, pa.large_string()).take(codes)

    def numbers(self, column: Any, start: int | None = None) -> Dense:
        """With NaN in gaps. Dates count days from 1970."""
        column = comparable(column)
        if is_numeric(column.type) and self.form in NUMBER_FORMS:
            return doubles(column, self.form)
        values, codes = distinct_values(as_text(column))
        found = doubles(values, self.form)
        for place in np.flatnonzero(np.isnan(found)):
            if (word := values[place].as_py()) and word not in self.markers and not is_marker(word):
                row = (
                    ""
                    if start is None
                    else f", row {start + int((codes == place).argmax()) + 1:,} of the data"
                )
                wanted = "a number" if self.form in NUMBER_FORMS else f"a date as {self.form}"
                raise DataError(f"column {self.name!r}{row}: {word!r:.60} is not {wanted}")
        return np.where(np.isfinite(found), found, np.nan)[codes]


def in_form(name: str, profile: Profile, form: str) -> ColumnUse:
    """A column of numbers or dates."""
    kind, parsed = "date" if form in DATE_FORMS else "number", profile.forms.get(form)
    if parsed is None:
        return ColumnUse(name, kind, form)
    markers = tuple(sorted(parsed.strays.values.to_pylist()))
    return ColumnUse(name, kind, form, markers, has_time=kind == "date" and not parsed.is_whole)


def choose_uses(
    data: Dataset, kinds: Mapping[str, str], max_categories: int, profiles: Sequence[Profile] | None = None
) -> list[ColumnUse]:
    """One for each feature, in up to three passes. `kinds` settles those that it names."""
    types = dict(zip(data.columns, data.outline.table.schema.types, strict=True))
    found = dict(zip(data.columns, profiles or profiles_of(data), strict=True))
    doubtful = [n for n, own in found.items() if n not in kinds and not own.few and _may_identify(n, own)]
    samples = tallies(data, doubtful, sampled=True)
    uses = [
        _as_told(name, own, kinds[name])
        if name in kinds
        else _as_found(name, own, types[name], own.few or samples.get(name), len(data))
        for name, own in found.items()
    ]
    if not any(use.outputs for use in uses):  # then 1, 2, 3, ... is more likely a time than an ID
        forms = {use.name: found[use.name].evident_form() for use in uses if use.reason == _ID}
        uses = [
            in_form(use.name, found[use.name], form) if (form := forms.get(use.name)) else use for use in uses
        ]
    counted = tallies(data, [use.name for use in uses if use.kind == "category" and not found[use.name].few])
    return [
        _with_categories(use, found[use.name].few or counted[use.name], max_categories)
        if use.kind == "category"
        else use
        for use in uses
    ]


def _as_told(name: str, profile: Profile, kind: str) -> ColumnUse:
    if kind not in ("number", "date"):
        return ColumnUse(name, kind, reason="as asked" * (kind == "unused"))
    form = profile.best_form(NUMBER_FORMS if kind == "number" else DATE_FORMS)
    if form is None or not np.isfinite(profile.forms[form].low):
        return ColumnUse(
            name, kind, POINT if kind == "number" else ISO
        )  # which will name a value that is wrong
    return in_form(name, profile, form)


def _as_found(name: str, profile: Profile, kind: Any, seen: Tally | None, rows: int) -> ColumnUse:
    if not is_plain(kind):
        return ColumnUse(name, "unused", reason=f"holds {kind}")
    if not profile.present:
        return ColumnUse(name, "unused", reason="empty")
    if profile.few and len(profile.few.counts) == 1:
        is_constant = profile.present == rows  # else whether it has a gap may tell something
        return ColumnUse(name, "unused", reason="constant") if is_constant else ColumnUse(name, "category")
    form = None if pa.types.is_dictionary(kind) else profile.evident_form()
    counts = seen.counts if seen else np.zeros(0)
    lone_share = (counts == 1).sum() / max(1, counts.sum())
    if form:
        is_id = lone_share == 1 and len(counts) > _FEWEST_IDS and _may_identify(name, profile)
        return ColumnUse(name, "unused", reason=_ID) if is_id else in_form(name, profile, form)
    if seen and (lone_share > 0.5 or len(counts) > _MANY_PHRASES):
        has_words = np.asarray(pc.match_substring_regex(as_text(seen.values), _WORDS))
        if 2 * counts[has_words].sum() > counts.sum():
            return ColumnUse(name, "text")
    if lone_share >= 0.9 and len(counts) > _FEWEST_IDS:
        return ColumnUse(name, "unused", reason=_ID)
    return ColumnUse(name, "category")


def _may_identify(name: str, profile: Profile) -> bool:
    """Text may. Whole numbers may if their name says so, or if they leave few numbers out."""
    if (form := profile.evident_form()) is None:
        return True
    _, low, high, is_whole = profile.forms[form]
    fewest = _FEWEST_FROM_ONE if low in (0, 1) else _FEWEST_IN_A_RUN
    is_run = fewest <= profile.present <= high - low + 1 <= 1.5 * profile.present
    return form in NUMBER_FORMS and is_whole and (is_run or bool(re.search(_ID_NAME, name)))


def _with_categories(use: ColumnUse, tally: Tally, most: int) -> ColumnUse:
    tally = tally.sorted()  # so that ties do not depend on the partitions
    places = np.argsort(-tally.counts, kind="stable")[:most]
    if len(tally.counts) > _ALL_KEPT:
        places = places[tally.counts[places] > 1]
    categories = tuple(as_text(tally.values.take(np.sort(places))).to_pylist())
    return use._replace(categories=categories, form=POINT if is_numeric(tally.values.type) else "")


def _calendar(days: Dense) -> list[Any]:
    gaps = np.where(np.isnan(days), np.nan, 0)
    whole = np.floor(np.nan_to_num(days)).astype(np.int64)
    months = whole.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12 + 1
    return [days, months + gaps, (whole + 3) % 7 + gaps, np.round((days - whole) * 24, 6)]
