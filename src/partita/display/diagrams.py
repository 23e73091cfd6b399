"""Boxes and arrows without cycles, as Graphviz text or laid out from left to right."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from rich.cells import cell_len

from partita.display.svg import CHAR_WIDTH, FAINT, INK, LINE_HEIGHT, Canvas
from partita.display.text import clipped

_WIDEST_LABEL = 44
_ACROSS, _DOWN = 30, 8  # the gaps between boxes
_MARGIN = 12


class Style(NamedTuple):
    shape: str  # Graphviz's
    fill: str
    edge: str
    radius: int = 4


MATRIX = Style("box", "#e3eefb", "#5b8fd0")
SMALL = Style("plaintext", "#f3f5f7", "#aab3bd")
OPERATION = Style("ellipse", "#fff1d6", "#d9982b", 12)
RESULT = Style("box", "#e2f4e6", "#4c9f63")
CHOICE = Style("diamond", "#f1e6fa", "#9467bd")


class Box(NamedTuple):
    lines: tuple[str, ...]
    style: Style
    sources: tuple[int, ...]
    group: str | None


class Diagram:
    """A box is known by its number, and comes after those that point to it."""

    def __init__(self) -> None:
        self.boxes: list[Box] = []
        self.group: str | None = None  # the title of the frame that Graphviz puts round the next boxes

    def add(self, lines: Iterable[str], style: Style, sources: Iterable[int] = ()) -> int:
        self.boxes.append(Box(tuple(lines), style, tuple(sources), self.group))
        return len(self.boxes) - 1

    def dot(self, name: str) -> str:
        text = [f"digraph {name} {{"]
        for number, (group, members) in enumerate(groupby(enumerate(self.boxes), lambda own: own[1].group)):
            text += [f"subgraph cluster{number} {{ label={_quoted(group)};"] if group else []
            for place, box in members:
                label = _quoted("\n".join(box.lines))
                text.append(f"n{place} [label={label}, shape={box.style.shape}];")
                text += [f"n{source} -> n{place};" for source in box.sources]
            text += ["}"] if group else []
        return "\n  ".join(text) + "\n}\n"

    def svg(self) -> str:
        canvas, layout = Canvas(), Layout(self)
        layout.draw(canvas, _MARGIN, _MARGIN)
        return canvas.svg(layout.width + 2 * _MARGIN, layout.height + 2 * _MARGIN)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


class _Slot:
    """A box's place in a column; or with no lines, a gap that arrows pass through."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self.lines = [clipped(line, _WIDEST_LABEL) for line in lines]
        self.width = CHAR_WIDTH * max(map(cell_len, self.lines), default=0) + 18
        self.height = LINE_HEIGHT * len(self.lines) + 8 * bool(self.lines)
        self.before: list[_Slot] = []
        self.after: list[_Slot] = []
        self.left = self.right = self.y = 0.0


class Layout:
    """Each box stands as far right as its users allow, and level with its neighbours where there is room."""

    def __init__(self, diagram: Diagram) -> None:
        self._boxes = diagram.boxes
        self._slots = [_Slot(box.lines or [""]) for box in self._boxes]
        ranks = _ranks(self._boxes)
        columns: list[list[_Slot]] = [[] for _ in range(max(ranks, default=-1) + 1)]
        self._routes: list[list[_Slot]] = []
        gaps: dict[tuple[int, int], _Slot] = {}  # the arrows from one box share them
        for place, box in enumerate(self._boxes):
            columns[ranks[place]].append(self._slots[place])
            for source in dict.fromkeys(box.sources):
                crossed = range(ranks[source] + 1, ranks[place])
                for rank in crossed:
                    if (source, rank) not in gaps:
                        columns[rank].append(gaps.setdefault((source, rank), _Slot()))
                route = [self._slots[source], *(gaps[source, rank] for rank in crossed), self._slots[place]]
                self._routes.append(route)
                for first, second in pairwise(route):
                    first.after.append(second)
                    second.before.append(first)
        self.width, self.height = _spread_across(columns), _spread_down(columns)

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        for first, *gaps, last in self._routes:
            through = [(side, gap.y) for gap in gaps for side in (gap.left, gap.right)]
            points = [(first.right, first.y), *through, (last.left, last.y)]
            canvas.arrow([(x + across, y + down) for across, down in points])
        for box, slot in zip(self._boxes, self._slots, strict=True):
            top, style = y + slot.y - slot.height / 2, box.style
            canvas.box(x + slot.left, top, slot.width, slot.height, style.fill, style.edge, style.radius)
            for row, line in enumerate(slot.lines):
                colour = FAINT if row and style is not OPERATION else INK
                canvas.text(
                    x + slot.left + slot.width / 2, top + 4 + row * LINE_HEIGHT, line, colour, "middle"
                )


def _ranks(boxes: list[Box]) -> list[int]:
    ranks: list[int] = []
    for box in boxes:
        ranks.append(max((ranks[source] + 1 for source in box.sources), default=0))
    latest: dict[int, int] = {}
    for place in reversed(range(len(boxes))):
        ranks[place] = latest.get(place, ranks[place])
        for source in boxes[place].sources:
            latest[source] = min(latest.get(source, ranks[place]), ranks[place] - 1)
    return ranks


def _spread_across(columns: list[list[_Slot]]) -> float:
    left = 0.0
    for column in columns:
        width = max(slot.width for slot in column)
        for slot in column:
            spare = (width - slot.width) / 2 if slot.lines else 0
            slot.left, slot.right = left + spare, left + width - spare
        left += width + _ACROSS
    return max(0.0, left - _ACROSS)


def _spread_down(columns: list[list[_Slot]]) -> float:
    """Sweeps to and fro, which sort each column by where its neighbours are, so that few arrows cross."""
    for sweep in range(5):
        for column in columns[:: -1 if sweep % 2 else 1]:
            for slot in column:
                if neighbours := slot.after if sweep % 2 else slot.before:
                    slot.y = fmean(other.y for other in neighbours)
            column.sort(key=lambda slot: slot.y)
            wanted = fmean(slot.y for slot in column)
            for above, below in pairwise(column):
                below.y = max(below.y, above.y + (above.height + below.height) / 2 + _DOWN)
            shift = wanted - fmean(slot.y for slot in column)
            for slot in column:
                slot.y += shift
    slots = [slot for column in columns for slot in column]
    top = min((slot.y - slot.height / 2 for slot in slots), default=0)
    for slot in slots:
        slot.y -= top
    return max((slot.y + slot.height / 2 for slot in slots), default=0)
