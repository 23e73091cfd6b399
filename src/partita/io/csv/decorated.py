"""Numbers with a sign of currency or per cent, grouped digits, or brackets for a minus."""

from __future__ import annotations

from itertools import zip_longest

import pyarrow.compute as pc

from partita.io.arrow import Array, string, strings, to_mask
from partita.io.csv.header import is_word
from partita.io.csv.lookalikes import CURRENCY, PLACEHOLDER
from partita.io.fields import SPACES, Marks, without

_MINUS = "\N{MINUS SIGN}"
_OTHER_MARK = {".": ",", ",": "."}


def _fits(fields: Array, decimal: str) -> Array:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_OTHER_MARK[decimal]}'{SPACES}]\d{{3}})+|\d+)"
    number = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    sign, blanks = f"[-+{_MINUS}]?", f"[{SPACES}]*"
    before, after = f"(?:[{CURRENCY}]{blanks})?", f"{blanks}[%{CURRENCY}]?"
    signed = rf"{sign}{before}{number}|{before}{sign}{number}|{before}\({before}{number}{after}\)"
    return pc.match_substring_regex(fields, f"^(?:{signed}){after}$")


def bare_numbers(fields: Array, decimal: str) -> Array:
    """Only the sign, digits and mark of each field that is a number with this mark. The others are null."""
    numbers = pc.if_else(_fits(fields, decimal), fields, string(None))
    signed = pc.replace_substring_regex(numbers, f"[({_MINUS}]", "-")
    return pc.replace_substring_regex(signed, rf"[^-\deE{decimal}]", "")


def evident_mark(rows: list[list[str]]) -> str | None:
    """The decimal mark that some numbers need, if none needs the other. Columns with words have no say."""
    columns = (column for column in zip_longest(*rows, fillvalue="") if not any(map(is_word, column)))
    fields = [field for column in columns for field in column]
    point, comma = (to_mask(_fits(strings(fields), mark)) for mark in ".,")
    needed = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return needed[0] if len(needed) == 1 else None


def undecorated(fields: Array, marks: Marks) -> Array:
    """With bare numbers, and null for placeholders. What depends on a mark in doubt stays as it is."""
    bare = bare_numbers(fields, marks.decimal)
    if not marks.is_evident:
        other = bare_numbers(fields, _OTHER_MARK[marks.decimal])
        bare = without(bare, to_mask(pc.not_equal(bare, other)))
    is_gap = to_mask(pc.match_substring_regex(fields, f"(?i)^({PLACEHOLDER})$"))
    return without(pc.coalesce(bare, fields), is_gap)
