"""The types of a table's columns. What parts of a column show combines to the same type in any split."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from partita.io.arrow import ARROW_TYPES, Array, to_mask, with_nulls
from partita.io.csv.lookalikes import LOOKALIKE, PLACEHOLDER, is_lookalike
from partita.io.fields import MISSING_SPELLINGS, BadField, Marks, is_among, parse_column, ungrouped, without

UNKNOWN = "UNKNOWN"  # only gaps
CODE = "CODE"  # digits that an integer would not keep, such as 007: text, unless fractions stand beside them
_PLACEHOLDERS = "PLACEHOLDERS"  # only such as "?": text, unless numbers stand beside them
_DOUBTFUL = "DOUBTFUL"  # numbers to a person, but not all parse: an error, unless words stand beside them
_NUMBERS = ("INT64", CODE, "FP64")
_GAPS = (*MISSING_SPELLINGS, "nan", "NaN")
_TRIED_FIRST = 64


def _all_match(fields: Array, pattern: str) -> bool:
    tried = (fields[:_TRIED_FIRST], fields)
    return all(pc.all(pc.match_substring_regex(some, pattern)).as_py() is not False for some in tried)


def typed(fields: Array, kind: str, marks: Marks) -> Array:
    """A column of one of a frame's types, in which a gap is null."""
    return fields if kind == "STRING" else _parsed(_present(fields, marks), kind, marks)


def _present(fields: Array, marks: Marks) -> Array:
    return ungrouped(without(fields, is_among(fields, _GAPS)), marks)


def _parsed(present: Array, kind: str, marks: Marks) -> Array:
    if kind.startswith("INT"):
        with suppress(pa.ArrowInvalid):
            if _all_match(present, r"^[-+]?[0-9]+$"):
                return pc.ascii_ltrim(present, "+").cast(ARROW_TYPES[kind])
    return with_nulls(parse_column(present, kind, 0.0, marks), to_mask(present.is_null()))


def inferred(fields: Array, marks: Marks, name: str) -> tuple[str, Array]:
    """The narrowest kind that holds the fields, and their values."""
    present = _present(fields, marks)
    if present.null_count == len(present):
        return UNKNOWN, pa.nulls(len(fields))
    if _all_match(present, r"^[-+]?(0|[1-9][0-9]*)$"):
        with suppress(pa.ArrowInvalid):
            return "INT64", pc.ascii_ltrim(present, "+").cast(pa.int64())
    if _all_match(present, r"^[-+]?[0-9]+$"):
        return CODE, pa.concat_arrays([fields])
    kind = "BOOLEAN" if _all_match(present, "(?i)^(true|false)$") else "FP64"
    try:
        _parsed(present[:_TRIED_FIRST], kind, marks)
        return kind, _parsed(present, kind, marks)
    except BadField:
        is_value = is_lookalike(name) or name.lower() in ("true", "false")
        own = [] if is_value else [name]  # a value is a value in other partitions, so here too
        return _kind_of_text(without(present, is_among(present, own))), pa.concat_arrays([fields])


def _kind_of_text(fields: Array) -> str:
    """`fields` lack the column's own name, which is what a repeated header leaves among numbers."""
    if _all_match(fields, f"(?i)^({PLACEHOLDER})$"):
        return _PLACEHOLDERS
    return _DOUBTFUL if _all_match(fields, f"(?i)^({PLACEHOLDER}|{LOOKALIKE})$") else "STRING"


def agreed(kinds: Iterable[str]) -> str:
    """The frame's type for a column whose parts showed these kinds."""
    known = set(kinds) - {UNKNOWN} or {"FP64"}
    if known <= set(_NUMBERS):
        known = {max(known, key=_NUMBERS.index)}
    elif known <= {*_NUMBERS, _PLACEHOLDERS, _DOUBTFUL} and known != {_PLACEHOLDERS}:
        return "FP64"  # so the text is parsed again, and the first field that fails is named
    return known.pop() if len(known) == 1 and known <= ARROW_TYPES.keys() else "STRING"


def can_be_cast(found: str, kind: str) -> bool:
    """Whether the values are enough to make a column of `kind`, or the text is needed again."""
    if kind == "STRING":
        return found in (CODE, _PLACEHOLDERS, _DOUBTFUL, "STRING")
    return found in (kind, UNKNOWN, "INT64")
