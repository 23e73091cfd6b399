"""Columns of numbers with signs of currency, grouped digits, or marks such as ? for their gaps."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.cli.summaries import listed_text
from partita.cli.usage import say
from partita.dataset.rows import Dataset, Part
from partita.io.fields import MISSING_SPELLINGS
from partita.ml.preparation.profiles import Profile, profiles_of
from partita.ml.preparation.uses import ColumnUse, in_form
from partita.ml.preparation.written import COMMA, POINT, is_marker


def decorated_numbers(text: Dataset, others: Collection[str], decimal_mark: str | None) -> list[ColumnUse]:
    """Those that can be read in only one way, or that other columns or the `decimal_mark` settle."""
    marked = zip(text.columns, text.compute(_is_decorated, np.logical_or), strict=True)
    names = [name for name, is_decorated in marked if is_decorated and name not in others]
    profiles = zip(names, profiles_of(text.select(names)) if names else (), strict=True)
    found = {name: (own, _readings(own)) for name, own in profiles}
    # A column that can be read in one way only speaks for the others.
    shown = {form for _, readings in found.values() if len(readings) == 1 for form in readings}
    usual = shown.pop() if len(shown) == 1 else {".": POINT, ",": COMMA}.get(decimal_mark or "")
    return [
        in_form(name, own, form)
        for name, (own, readings) in found.items()
        if (form := usual if len(set(readings.values())) > 1 else next(iter(readings), None))
    ]


def with_numbers(data: Dataset, uses: Sequence[ColumnUse]) -> Dataset:
    for use in uses:
        markers = [marker for marker in use.markers if marker not in MISSING_SPELLINGS]
        gaps = f", with {listed_text(markers)} for a gap" if markers else ""
        say(f"reading {listed_text([use.name])} as numbers like {use.form}{gaps}")
    return data.map(partial(_converted, uses)).cache()


def _is_decorated(part: Part) -> Any:
    plain = rf"^([-+]?\.?\d[-+.\deE]*|{'|'.join(map(re.escape, MISSING_SPELLINGS))})$"
    return np.array(
        [pc.all(pc.match_substring_regex(own, plain)).as_py() is False for own in part.table.columns]
    )


def _readings(profile: Profile) -> dict[str, Any]:
    """The forms that fit, each with the extremes that it gives."""
    return {
        form: parsed[1:]
        for form, parsed in profile.forms.items()
        if form in (POINT, COMMA)
        and np.isfinite(parsed.low)
        and all(map(is_marker, parsed.strays.values.to_pylist()))
    }


def _converted(uses: Sequence[ColumnUse], part: Part) -> Any:
    columns = dict(zip(part.columns, part.table.columns, strict=True))
    return columns | {use.name: pa.array(use.numbers(columns[use.name]), from_pandas=True) for use in uses}
