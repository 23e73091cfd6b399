"""The HTML forms of values. Colours derive from the page's text, so they suit a light theme and a dark one.

Styles are inline, since a notebook that is not trusted loses its style sheets.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from partita.display.text import escaped

SHOWN_ROWS = 6
SHOWN_COLUMNS = 8
CELL_WIDTH = 32

_RULE = "1px solid rgba(128,128,128,.35)"
_FAINT = "opacity:.7;font-weight:normal"
_CELL = "padding:2px 10px;white-space:pre;border:none;max-width:none;vertical-align:top"


class Html(str):
    """Markup that was made here. Any other string is text."""


class Column(NamedTuple):
    name: str
    cells: Sequence[Any]
    note: str = ""  # below the name: its type, or its role


def card(title: str, facts: Iterable[str], *body: str) -> Html:
    """The classes keep MathJax from reading a user's dollar signs."""
    heading = f'<b>{escaped(title)}</b>&ensp;<span style="{_FAINT}">{" · ".join(map(escaped, facts))}</span>'
    return Html(
        '<div class="partita tex2jax_ignore mathjax_ignore" style="display:inline-block;max-width:100%;'
        f"box-sizing:border-box;overflow-x:auto;border:{_RULE};border-radius:6px;padding:6px 10px;"
        f'font-size:13px;line-height:1.5;text-align:left"><div>{heading}</div>'
        f"{''.join(part if isinstance(part, Html) else remark(part) for part in body)}</div>"
    )


def remark(text: str) -> Html:
    return Html(f'<div style="{_FAINT};margin-top:2px">{escaped(text)}</div>')


def folded(summary: str, content: Html, is_open: bool) -> Html:
    opener = f'<summary style="cursor:pointer;display:list-item">{escaped(summary)}</summary>'
    return Html(f"<details{' open' * is_open}>{opener}{content}</details>")


def listing(lines: Iterable[str]) -> Html:
    text = "\n".join(escaped(line, 110) for line in lines)
    return Html(f'<pre style="margin:4px 0 0;background:none;color:inherit;font-size:12px">{text}</pre>')


def grid(columns: Sequence[Column], more_rows: bool, first: int = 0) -> Html:
    """Columns side by side, with the rows numbered from `first`."""
    height = max((len(column.cells) for column in columns), default=0)
    sides = ["left" if any(isinstance(cell, str) for cell in own.cells) else "right" for own in columns]
    heads = [
        f'<th style="{_CELL};text-align:{side};border-bottom:{_RULE}">{escaped(column.name, CELL_WIDTH)}'
        f'<div style="{_FAINT};font-size:11px">{escaped(column.note, CELL_WIDTH)}</div></th>'
        for column, side in zip(columns, sides, strict=True)
    ]
    rows = [f'<th style="{_CELL};border-bottom:{_RULE}"></th>{"".join(heads)}']
    for row in range(height):
        cells = [_cell(column.cells[row], side) for column, side in zip(columns, sides, strict=True)]
        rows.append(_label(str(first + row), "right") + "".join(cells))
    return _table(rows + [_label("⋮", "right")] * (more_rows and height > 0))


def pairs(items: Iterable[tuple[str, Any]]) -> Html:
    """Names, each with a value or a card."""
    return _table(_label(name, "left") + _cell(value, "left", 100) for name, value in items)


def ellipsis(height: int, hidden: int) -> list[Column]:
    """The column that stands for those left out, if any are."""
    return [Column("…", ["…"] * height, f"{hidden:,} more")] if hidden > 0 else []


def cell_text(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e15 else f"{number:.6g}"
    return str(value)


def _table(rows: Iterable[str]) -> Html:
    body = "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
    return Html(
        '<table style="border-collapse:collapse;border:none;margin:4px 0 0;color:inherit;font-size:12px;'
        f'table-layout:auto;width:auto;font-variant-numeric:tabular-nums">{body}</table>'
    )


def _label(text: str, side: str) -> str:
    return f'<th style="{_CELL};{_FAINT};text-align:{side}">{escaped(text, CELL_WIDTH)}</th>'


def _cell(value: Any, side: str, width: int = CELL_WIDTH) -> str:
    if value is None:
        value = Html(f'<i style="{_FAINT}">missing</i>')
    shown = value if isinstance(value, Html) else escaped(cell_text(value), width)
    return f'<td style="{_CELL};text-align:{side}">{shown}</td>'
