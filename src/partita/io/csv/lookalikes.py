"""Fields that a person takes for numbers or gaps, though they do not parse, and what to do about each.

The patterns are for both Python's `re` and Arrow's RE2.
"""

from __future__ import annotations

import re

from partita.io.fields import SPACES, Marks

_GROUPED = rf"[0-9]{{1,3}}(?:[,.'{SPACES}][0-9]{{3}})+(?:[.,][0-9]+)?"
_DIGITS = rf"(?:{_GROUPED}|[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?"
CURRENCY = "$€£¥"
_SIGN, _UNIT = "[-+\N{MINUS SIGN}]?", f"[{CURRENCY}%{SPACES}]*"
LOOKALIKE = rf"{_UNIT}\(?{_SIGN}{_UNIT}(?:{_DIGITS}|inf|infinity|nan){_UNIT}[-)]?"
PLACEHOLDER = (
    "[-?.*\N{EN DASH}\N{EM DASH} ]+|#[a-z/0]+[!?]|n[./]?[ad][.]?|nil|null|none|missing|unknown|undefined"
)

_LONGEST = 64  # no number is longer, and `re` backtracks
_WITH_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_COMMA_MAY_GROUP = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_WITH_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_is_lookalike = re.compile(LOOKALIKE, re.I).fullmatch
_is_placeholder = re.compile(PLACEHOLDER, re.I).fullmatch


def is_lookalike(field: str) -> bool:
    return len(field) <= _LONGEST and bool(_is_lookalike(field))


def is_placeholder(field: str) -> bool:
    return bool(_is_placeholder(field))


def shows_decimal_commas(fields: list[str]) -> bool:
    """Whether some comma cannot group thousands, and no number has a point."""
    proven = any(_WITH_COMMA.fullmatch(field) and not _COMMA_MAY_GROUP.fullmatch(field) for field in fields)
    return proven and not any(map(_WITH_POINT.fullmatch, fields))


def advice_on_number(field: str, marks: Marks) -> str | None:
    """How to read a lookalike as its number."""
    if not is_lookalike(field):
        return None
    if marks.decimal == "." and _WITH_COMMA.fullmatch(field):
        grouping = '; if it groups thousands, set thousands=","' * bool(_COMMA_MAY_GROUP.fullmatch(field))
        return f'if the comma is a decimal mark, set dec=","{grouping}'
    if re.fullmatch(_SIGN + _GROUPED, field):
        first, *others = (" " if mark in SPACES else mark for mark in re.findall(r"(?<=\d)\D", field))
        also = ' and dec=","' * (first != "," and "," in others)
        return f'if {first!r} groups thousands, set thousands="{first}"{also}'
    if marks.decimal == "," and _WITH_POINT.fullmatch(field):
        return 'it has a decimal point, but the decimal mark is a comma; dec="." changes that'
    if field.endswith((")", "-")):
        return "if it is negative, save it with a leading minus sign"
    return "save the numbers without units" if re.search(f"[{CURRENCY}%]", field) else None
