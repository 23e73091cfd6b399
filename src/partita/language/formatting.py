"""Format strings in the style of Java's `String.format`."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence

from partita.blocks.errors import PartitaError
from partita.blocks.spelling import double_text, scalar_text
from partita.language.values import Scalar, describe

_FIELD = r"%(?:([1-9]\d{0,3})\$)?([-+ 0,]*)(\d{0,4})(?:\.(\d{1,3}))?(.?)"
_MOST_DECIMALS = 340


def format_text(template: str, values: Sequence[Scalar]) -> str:
    places = itertools.count()

    def field(found: re.Match[str]) -> str:
        place, flags, width, precision, conversion = found.groups()
        if conversion in ("%", "n"):
            return "%" if conversion == "%" else "\n"
        if not conversion or conversion.lower() not in "sbdxofeg":
            raise PartitaError(f"the format has an unknown field '{found[0]}'; write %% for a percent sign")
        index = int(place) - 1 if place else next(places)
        if index >= len(values):
            raise PartitaError(f"the format has no value for its field '{found[0]}'")
        text = _converted(
            values[index], conversion.lower(), flags, None if precision is None else int(precision)
        )
        text = text.upper() if conversion.isupper() else text
        if "-" in flags:
            return text.ljust(int(width or 0))
        return (
            text.zfill(int(width or 0))
            if "0" in flags and text[-1:].isdigit()
            else text.rjust(int(width or 0))
        )

    return re.sub(_FIELD, field, template)


def _converted(value: Scalar, conversion: str, flags: str, precision: int | None) -> str:
    if conversion == "b":
        return "false" if value is False else "true"
    if conversion == "s":
        return (str(value).lower() if isinstance(value, bool) else scalar_text(value))[:precision]
    if isinstance(value, str):
        raise PartitaError(f"%{conversion} needs a number, not {describe(value)}")
    if not math.isfinite(value):
        return double_text(value)
    sign = "+" if "+" in flags else " " if " " in flags else ""
    grouping = "," if "," in flags else ""
    if conversion in "feg":
        return _decimal(value, conversion, sign + grouping, 6 if precision is None else precision)
    if value != int(value):
        raise PartitaError(f"%{conversion} needs a whole number, not {describe(value)}")
    return (
        format(int(value), f"{sign}{grouping}d")
        if conversion == "d"
        else format(int(value) % 2**64, conversion)
    )


def _decimal(value: float, conversion: str, style: str, precision: int) -> str:
    """Java rounds the shortest digits of a double, and takes halves away from zero."""
    from decimal import ROUND_HALF_UP, Decimal, localcontext

    digits = Decimal(repr(float(value)) if isinstance(value, float) else int(value))
    with localcontext(rounding=ROUND_HALF_UP):
        if conversion == "g":
            precision = max(1, precision) - 1
            exponent = Decimal(format(digits, f".{precision}e")).adjusted() if value else 0
            conversion, precision = (
                ("f", precision - exponent) if -4 <= exponent <= precision else ("e", precision)
            )
        text = format(digits if value else float(value), f"{style}.{precision}{conversion}")
    return re.sub(r"e([-+])(\d)$", r"e\g<1>0\2", text)


def check_decimals(decimal: int) -> None:
    if not 0 <= decimal <= _MOST_DECIMALS:
        raise PartitaError(f"decimal must be between 0 and {_MOST_DECIMALS}, not {decimal}")
