"""Users' text, made fit to show: on one line, of a bounded width, and with no meaning as markup."""

from __future__ import annotations

import html

from rich.cells import cell_len, set_cell_size


def clipped(text: str, width: int) -> str:
    """At most `width` columns. What cannot be seen, or held in XML, is spelled as Python would escape it."""
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[: 4 * width])
    fits = len(text) <= 4 * width and cell_len(shown) <= width
    return shown if fits else set_cell_size(shown, width - 1).rstrip() + "…"


def escaped(text: str, width: int = 400) -> str:
    return html.escape(clipped(text, width))
