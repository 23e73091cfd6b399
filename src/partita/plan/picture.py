"""A plan as a picture: a panel for each form of pass, with what it reads, fuses, gives and moves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from math import prod
from textwrap import wrap
from typing import TYPE_CHECKING

from partita.blocks.errors import Position
from partita.blocks.matrices import shape_text
from partita.blocks.spelling import bytes_text, counted
from partita.display import diagrams
from partita.display.diagrams import Diagram, Layout
from partita.display.svg import CHAR_WIDTH, FAINT, INK, LINE_HEIGHT, RULE, Canvas
from partita.display.text import clipped

if TYPE_CHECKING:
    from partita.plan.explain import Held, PassPlan
    from partita.plan.plans import Plan

_WIDTH, _MARGIN, _INDENT = 880, 16, 86
_COLUMNS = int((_WIDTH - 2 * _MARGIN - _INDENT - 10) / CHAR_WIDTH)
_TALLEST_DIAGRAM = 270
_MOST_PANELS = 8
_MOST_LINES = 6  # of a pass's script, and of the moves
_MOST_DIRECT = 12
_MOST_MATRICES = 4  # of each kind, once a pass is too large to draw in full
_BAND, _BAR = "#eef1f5", "#d9982b"
_LEGEND = (
    ("read by rows", diagrams.MATRIX),
    ("sent whole to each partition", diagrams.SMALL),
    ("fused operation", diagrams.OPERATION),
    ("result", diagrams.RESULT),
)


def plan_svg(plan: Plan) -> str:
    places = [step.position for step in plan.direct] + [at for own in plan.passes for at in own.positions]
    page = _Page(names_scripts=len({at.source for at in places if at}) > 1)
    page.heading(plan.title, f"{plan.seconds:.3f} s in passes" * bool(plan.passes), band=False)
    read, traffic = bytes_text(plan.bytes_read), plan.traffic
    loaded = f" · loads {bytes_text(traffic.bytes_loaded)}" * bool(traffic.bytes_loaded)
    page.line(f"reads {read} · moves {bytes_text(traffic.bytes_moved)}{loaded}")
    if plan.passes:
        page.legend()
    slowest = sorted(plan.passes, key=lambda own: -own.seconds)[:_MOST_PANELS]
    for own in plan.passes:
        if own in slowest:
            _pass_panel(page, own, own.seconds / (plan.seconds or 1))
    if hidden := plan.total_passes - sum(own.runs for own in slowest):
        seconds = plan.seconds - sum(own.seconds for own in slowest)
        page.heading(f"{counted(hidden, 'more pass')}, of other forms", f"{seconds:.3f} s")
        page.line(f"Only the {len(slowest)} forms that took longest are drawn. Print the plan for more.")
    if plan.moves:
        page.heading("Between the driver and the engine")
        for text, times in list(plan.moves.items())[:_MOST_LINES]:
            page.field(f"{times:,} x", text, INK)
        page.more(len(plan.moves) - _MOST_LINES, "move")
    if plan.direct:
        _direct_panel(page, plan)
    return page.canvas.svg(_WIDTH, page.y + _MARGIN)


def _pass_panel(page: _Page, own: PassPlan, share: float) -> None:
    title = f"Pass {own.number} · {counted(own.rows, 'row')} · {counted(own.runs, 'run')}"
    page.heading(title, f"{own.seconds:.3f} s", share)
    for position in own.positions[:_MOST_LINES]:
        page.source(position)
    page.more(len(own.positions) - _MOST_LINES, "line")
    page.diagram(_fitted(own))
    each = " a run" * (own.runs > 1)
    page.field("bytes", f"reads {bytes_text(own.bytes_read)}{each}; moves {own.moves_text()}", INK)
    page.field("runs", f"{own.where}; {counted(own.partitions, 'partition')}")
    page.field("rewrites", ", ".join(own.rules))
    page.field("why", own.reasons[0])


def _direct_panel(page: _Page, plan: Plan) -> None:
    page.heading("Run directly by NumPy", "small, or needed whole")
    lines = plan.direct_by_line()
    busiest = sorted(lines, key=lambda steps: -sum(step.runs for step in steps))[:_MOST_DIRECT]
    for steps in lines:
        if steps in busiest:
            if steps[0].position:
                page.source(steps[0].position)
            runs = counted(sum(step.runs for step in steps), "operation")
            largest = shape_text(max((step.largest for step in steps), key=prod))
            page.field("", f"{runs} on up to {largest}: {', '.join(step.name for step in steps)}")
    page.more(len(lines) - _MOST_DIRECT, "line")


def _fitted(own: PassPlan) -> Layout:
    """Each operation has a box if there is room; else each chain of them; else they all share one."""
    for detail in ("operations", "chains", "pass"):
        layout = Layout(add_pass(Diagram(), own, detail))
        if layout.width <= _WIDTH - 2 * _MARGIN and layout.height <= _TALLEST_DIAGRAM:
            break
    return layout


def add_pass(diagram: Diagram, own: PassPlan, detail: str = "operations") -> Diagram:
    if detail == "pass":
        inputs = [
            *_few(diagram, own.sources, diagrams.MATRIX),
            *_few(diagram, own.parameters, diagrams.SMALL),
        ]
        tally = Counter(step.name for step in own.steps)
        names = ", ".join(name + f"({times})" * (times > 1) for name, times in tally.items())
        lines = [f"{counted(len(own.steps), 'operation')}:", *wrap(names, 34, max_lines=8, placeholder=" …")]
        fused = diagram.add(lines, diagrams.OPERATION, inputs)
        _few(diagram, own.results, diagrams.RESULT, [fused])
        return diagram
    boxes = {held.value: diagram.add(held.lines, diagrams.MATRIX) for held in own.sources}
    boxes |= {held.value: diagram.add(held.lines, diagrams.SMALL) for held in own.parameters}
    uses = Counter(value for step in own.steps for value in set(step.inputs))
    uses.update(held.value for held in own.results)
    chains: dict[int, tuple[list[str], list[int]]] = {}  # by their last value: the names, and the inputs
    for step in own.steps:
        only = [value for value in step.inputs if detail == "chains" and value in chains and uses[value] == 1]
        names_so_far, inputs = chains.pop(only[0]) if only else ([], [])
        others = [value for value in step.inputs if value not in only[:1]]
        chains[step.value] = [*names_so_far, step.name], inputs + others
    for value, (chain, inputs) in chains.items():
        lines = wrap(", ".join(chain), 18, break_long_words=False, break_on_hyphens=False)
        boxes[value] = diagram.add(lines, diagrams.OPERATION, [boxes[one] for one in inputs])
    for held in own.results:
        diagram.add(held.lines, diagrams.RESULT, [boxes[held.value]])
    return diagram


def _few(
    diagram: Diagram, matrices: Sequence[Held], style: diagrams.Style, sources: Sequence[int] = ()
) -> list[int]:
    labels: list[Iterable[str]] = [held.lines for held in matrices]
    if len(labels) > _MOST_MATRICES:
        labels[_MOST_MATRICES - 1 :] = [[f"{len(labels) - _MOST_MATRICES + 1:,} more"]]
    return [diagram.add(lines, style, sources) for lines in labels]


class _Page:
    def __init__(self, names_scripts: bool) -> None:
        self._names_scripts = names_scripts
        self.canvas = Canvas()
        self.y = 0.0

    def heading(self, title: str, aside: str = "", share: float | None = None, band: bool = True) -> None:
        """`share` is the part of the passes' time that a bar shows."""
        self.y += 12
        if band:
            self.canvas.box(_MARGIN - 6, self.y, _WIDTH - 2 * _MARGIN + 12, LINE_HEIGHT + 8, _BAND)
        self.canvas.text(_MARGIN, self.y + 4, title, bold=True)
        self.canvas.text(_WIDTH - _MARGIN, self.y + 4, aside, FAINT, "end")
        if share is not None:
            self.canvas.box(_WIDTH - 230, self.y + 9, 120, 7, RULE, radius=3)
            self.canvas.box(_WIDTH - 230, self.y + 9, max(2, 120 * share), 7, _BAR, radius=3)
        self.y += LINE_HEIGHT + (14 if band else 6)

    def line(self, text: str) -> None:
        self.canvas.text(_MARGIN, self.y, text, FAINT)
        self.y += LINE_HEIGHT

    def legend(self) -> None:
        x = float(_MARGIN)
        for text, style in _LEGEND:
            self.canvas.box(x, self.y + 9, 16, 11, style.fill, style.edge, min(style.radius // 2, 5))
            self.canvas.text(x + 22, self.y + 6, text, FAINT)
            x += 44 + CHAR_WIDTH * len(text)
        self.y += LINE_HEIGHT + 6

    def field(self, label: str, text: str, colour: str = FAINT) -> None:
        for row, line in enumerate(wrap(text, _COLUMNS, max_lines=3, placeholder=" …")):
            self._labelled(label * (row == 0), line, colour)

    def source(self, position: Position) -> None:
        """A line of a script, with the script's name beside it if there are several."""
        name = clipped(position.source.name.rpartition("/")[2], 28) * self._names_scripts
        self.canvas.text(_WIDTH - _MARGIN, self.y, name, FAINT, "end")
        code = position.text.strip().replace("\t", " ")
        self._labelled(f"line {position.line}", clipped(code, _COLUMNS - len(name) - 1), INK)

    def more(self, hidden: int, noun: str) -> None:
        if hidden > 0:
            self.field("", f"and {counted(hidden, f'more {noun}')}")

    def diagram(self, layout: Layout) -> None:
        spare = _WIDTH - 2 * _MARGIN - layout.width
        layout.draw(self.canvas, _MARGIN + max(0, min(_INDENT, spare)), self.y + 10)
        self.y += layout.height + 20

    def _labelled(self, label: str, text: str, colour: str) -> None:
        if label:
            self.canvas.text(_MARGIN, self.y, label, FAINT)
        self.canvas.text(_MARGIN + _INDENT, self.y, text, colour)
        self.y += LINE_HEIGHT
