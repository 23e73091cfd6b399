"""Numbers and tables as plain text, and JSON."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Container, Sequence

_LONGEST_CELL = 40


def number_text(value: float) -> str:
    """About six digits, and no exponent for the sizes that prices and counts have."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:.6g}"


def shown(value: object, width: int = _LONGEST_CELL) -> str:
    """Users' text on one short line, with nothing in it that a terminal would obey."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)[: width + 1])
    return text if len(text) <= width else text[: width - 3] + "..."


def table_text(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> str:
    """Columns are aligned to the right, but for those at the places in `left`."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        padding = " " * (widths[place] - _width(cell))
        return cell + padding if place in left else padding + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows)


def _width(text: str) -> int:
    return sum((unicodedata.east_asian_width(c) in "WF") + (not unicodedata.combining(c)) for c in text)


def json_text(value: object) -> str:
    """JSON has no NaN, so that is null."""
    return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None), indent=2)
