"""Numbers and dates as people write them. A form gives a double for each value, or NaN if it is not one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.blocks.matrices import Dense
from partita.dataset.rows.columns import is_number
from partita.io.csv.decorated import bare_numbers
from partita.io.csv.lookalikes import is_placeholder
from partita.io.fields import MISSING_SPELLINGS

POINT, COMMA, BOOLEAN, ISO = "1,234.5", "1.234,5", "true", "year-month-day"

_TIME = (
    r"(?:[ T](?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?"
    r" ?(?P<half>[AaPp][Mm])?(?:Z|UTC|[-+]\d\d:?(?:\d\d)?)?)?"
)
_MONTHS = "January February March April May June July August September October November December"
_PARTS = {"year": r"(?P<year>\d{4})", "month": r"(?P<month>\d\d?)", "day": r"(?P<day>\d\d?)"}


def as_text(column: Any) -> Any:
    """Without blanks around it, and null if nothing is left."""
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def is_marker(word: str) -> bool:
    """Whether, among numbers or dates, it stands for "no value"."""
    return word in MISSING_SPELLINGS or word.lower() in ("nan", "nat") or is_placeholder(word)


def is_numeric(kind: Any) -> bool:
    return is_number(kind) or pa.types.is_decimal(kind)


def doubles(column: Any, form: str) -> Dense:
    """Dates count days from 1970. A column that has the type already needs no form."""
    if is_numeric(column.type) and form in NUMBER_FORMS:
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return FORMS[form](as_text(column))


def _numbers(mark: str, text: Any) -> Dense:
    digits = pc.replace_substring(bare_numbers(text, mark), mark, ".")
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _booleans(text: Any) -> Dense:
    places = pc.index_in(pc.utf8_lower(text), pa.array(["false", "true", "0", "1"], text.type))
    return places.cast(pa.float64()).to_numpy(zero_copy_only=False) % 2


def _with_numbered_months(text: Any) -> Any:
    """5 March 2024, 05-Mar-2024 and Mar 5, 2024 become 2024-3-5. `calendar` would follow the locale."""
    if not pc.any(pc.match_substring_regex(text, r"^(\d\d?[- ]\pL{3}|\pL{3,9}\.? \d)")).as_py():
        return text
    text = pc.replace_substring_regex(text, r"^(\pL+\.?) (\d\d?),? (\d{4})", r"\2 \1 \3")
    for number, name in enumerate(_MONTHS.split(), start=1):
        date = rf"(?i)^(\d\d?)[- ](?:{name}|{name[:3]}\.?|{name[:4]}\.?)[- ](\d{{4}})"
        text = pc.replace_substring_regex(text, date, rf"\2-{number}-\1")
    return text


def _days(order: str, text: Any) -> Dense:
    """A time is that of its own clock: the zone is left out."""
    text = _with_numbered_months(text) if order == ISO else text
    found = pc.extract_regex(
        text, "^" + "[-/.]".join(_PARTS[part] for part in order.split("-")) + _TIME + "$"
    )

    if found.null_count == len(found):
        return np.full(len(text), np.nan) if order == ISO else _days(ISO, text)

    def field(name: str) -> Any:
        return pc.utf8_lpad(pc.struct_field(found, name).fill_null(""), 1, "0")

    year, month, day, hour, minute, second = (
        field(name).cast(pa.int64()).to_numpy() for name in (*_PARTS, "hour", "minute", "second")
    )
    half = pc.utf8_lower(field("half")).to_numpy(zero_copy_only=False)
    hour = np.where(half == "0", hour, hour % 12 + 12 * (half == "pm"))
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1)
    is_real = (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months)
    days = np.where(is_real, dates.astype(np.int64) + (hour * 3600 + minute * 60 + second) / 86400, np.nan)
    return days if order == ISO or is_real.all() else np.where(np.isnan(days), _days(ISO, text), days)


# Of those that fit equally well, the first is taken.
NUMBER_FORMS: dict[str, Callable[[Any], Dense]] = {
    POINT: partial(_numbers, "."),
    COMMA: partial(_numbers, ","),
    BOOLEAN: _booleans,
}
DATE_FORMS = {order: partial(_days, order) for order in (ISO, "day-month-year", "month-day-year")}
FORMS = NUMBER_FORMS | DATE_FORMS
