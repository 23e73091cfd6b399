"""A picture, drawn from the top down. It has its own ground, since a notebook's theme does not reach it."""

from __future__ import annotations

from partita.display.text import escaped

INK, FAINT, RULE, PAPER = "#1f2933", "#5f6b7a", "#d3d9e0", "#ffffff"
FONT_SIZE = 12
CHAR_WIDTH = 7.25  # all text is monospaced, so its width is known without the font
LINE_HEIGHT = 17
_FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"


class Canvas:
    def __init__(self) -> None:
        self._shapes: list[str] = []

    def text(
        self, x: float, y: float, text: str, colour: str = INK, anchor: str = "start", bold: bool = False
    ) -> None:
        """`y` is the top of the line."""
        weight = ' font-weight="bold"' * bold
        self._shapes.append(
            f'<text x="{x:.0f}" y="{y + FONT_SIZE + 1:.0f}" fill="{colour}" text-anchor="{anchor}"{weight} '
            f'xml:space="preserve">{escaped(text)}</text>'
        )

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, edge: str = "none", radius: int = 5
    ) -> None:
        self._shapes.append(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" rx="{radius}" '
            f'fill="{fill}" stroke="{edge}"/>'
        )

    def arrow(self, points: list[tuple[float, float]]) -> None:
        """From left to right, level at each of the points."""
        (x, y), tip = points[0], points[-1]
        path = f"M{x:.0f} {y:.0f}"
        for to_x, to_y in [*points[1:-1], (tip[0] - 6, tip[1])]:
            middle = (x + to_x) / 2
            path += f"C{middle:.0f} {y:.0f} {middle:.0f} {to_y:.0f} {to_x:.0f} {to_y:.0f}"
            x, y = to_x, to_y
        self._shapes.append(f'<path d="{path}" fill="none" stroke="{FAINT}" stroke-width="1.2"/>')
        self._shapes.append(f'<path d="M{tip[0]:.0f} {tip[1]:.0f}l-7 -3.5v7z" fill="{FAINT}"/>')

    def svg(self, width: float, height: float) -> str:
        size = f'width="{width:.0f}" height="{height:.0f}"'
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width:.0f} {height:.0f}" '
                f'font-family="{_FONTS}" font-size="{FONT_SIZE}">',
                f'<rect {size} rx="8" fill="{PAPER}"/>',
                *self._shapes,
                "</svg>\n",
            ]
        )
