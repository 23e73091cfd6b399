"""Scalars as text, spelled as Apache's systems spell them."""

import math


def double_text(value: float) -> str:
    """The shortest digits that read back the same, with an exponent outside [0.001, 1e7)."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    text = repr(float(value))
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return text
    mantissa, _, power = text.lstrip("-").partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    exponent = int(power or 0) + len(digits) - len(fraction) - 1
    return f"{'-' * (value < 0)}{digits[0]}.{digits[1:].rstrip('0') or '0'}E{exponent}"


def fixed_text(value: float, decimals: int) -> str:
    """A cell as `toString` shows it."""
    return f"{value + 0.0:.{decimals}f}" if math.isfinite(value) else double_text(value)


def scalar_text(value: bool | int | float | str) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return double_text(value) if isinstance(value, float) else str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{('es' if noun.endswith('s') else 's') * (number != 1)}"


def shape_text(shape: tuple[int, ...]) -> str:
    return " x ".join(f"{extent:,}" for extent in shape)


def bytes_text(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} bytes"
