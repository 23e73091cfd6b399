"""Plans as text: each pass with its lines, sizes and rewrites, and why it was cut so."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from partita.blocks.errors import Position
from partita.blocks.matrices import Shape, shape_text
from partita.blocks.spelling import bytes_text
from partita.graph.nodes import Node
from partita.graph.operation import Kind, Operation
from partita.plan.rewriting import RULES

if TYPE_CHECKING:
    from partita.plan.cutting import Cut
    from partita.plan.lowering import Lowered
    from partita.plan.program import Binding
    from partita.plan.sweeps import Ran

_LONGEST_LINE = 90


def line_text(position: Position) -> str:
    text = position.text.strip()
    text = text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 3] + "..."
    return f"{position.source.name}:{position.line}  {text}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _size(node: Node) -> str:
    return f"{shape_text(node.shape)} ({bytes_text(node.bytes)}{', sparse' * node.is_sparse})"


def _named(node: Node) -> str:
    return f"{node.op.name}{f' of line {node.position.line}' if node.position else ''}, {_size(node)}"


def _rewrites(names: Iterable[str]) -> list[str]:
    return [f"{name}: {RULES[name].summary}" for name in dict.fromkeys(names)]


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"  {title if index == 0 else '':9} {line}" for index, line in enumerate(lines)]


class PassPlan:
    """The description of a pass, written before its nodes are computed and let go of their inputs."""

    def __init__(self, cut: Cut, binding: Binding, lowered: Lowered, rows: int, ran: Ran) -> None:
        self.rows = rows
        self.runs = 0
        self.seconds = 0.0
        places = {(p.source.name, p.line): p for node in cut.members if (p := node.position)}
        results = [*binding.reductions, *binding.kept]
        numpy_stages = len(lowered.stages) - len(lowered.calls)
        how = (
            f"{_count(ran.partitions, 'partition')}, tiles of {_count(min(rows, lowered.tile_rows), 'row')}, "
            f"{_count(len(lowered.calls), 'native loop')}, {_count(numpy_stages, 'NumPy step')}"
        )
        self.lines = [
            *_section("lines", [line_text(places[key]) for key in sorted(places)]),
            *_section(
                "reads", [_size(node) for node in binding.sources] or ["nothing: its cells are generated"]
            ),
            *_section("fuses", [", ".join(node.op.name for node in cut.members)]),
            *_section("gives", [_named(node) for node in results]),
            *_section("rewrites", _rewrites(rule for node in cut.members for rule in node.rules)),
            *_section("runs as", [how, ran.where]),
            *_section("why", _reasons(cut, results)),
        ]


def _reasons(cut: Cut, results: list[Node]) -> list[str]:
    reasons = []
    streamed = [node for node in cut.members if node.kind is Kind.ROW_LOCAL and node not in cut.stored]
    if streamed:
        widest = max(reversed(streamed), key=lambda node: node.size)
        reasons.append(f"the rows stream through the cache, so the {_named(widest)}, is never built")
    else:
        reasons.append("the matrices are large, so their rows are split among the cores")
    if len(results) > 1:
        reasons.append(f"{len(results)} results need the same rows, which are read once")
    reasons += [f"the {_named(node)}, is needed later and shares this scan" for node in cut.riders]
    reasons += [f"stores the {_named(node)}: {reason}" for node, reason in cut.stored.items()]
    reasons += [f"does not store the {_named(node)}: computing it again is cheaper" for node in cut.virtual]
    return reasons


class DirectStep:
    """An operation that ran on whole matrices, with the shapes of its first run."""

    def __init__(
        self,
        position: Position | None,
        op: Operation,
        shapes: Sequence[Shape],
        shape: Shape,
        rules: Sequence[str],
    ) -> None:
        self.position = position
        self.runs = 0
        self.rules = rules
        self.text = f"{op.name}({', '.join(map(shape_text, shapes))}) -> {shape_text(shape)}"


def move_text(node: Node, how: str, why: str) -> str:
    size = shape_text(node.shape) if node.value is None else _size(node)  # it may yet prove sparse
    return f"a {size} matrix{f' of line {node.position.line}' if node.position else ''} is {how}: {why}"


def plan_text(
    passes: Sequence[PassPlan], direct: Sequence[DirectStep], moves: Mapping[str, int], total_passes: int
) -> str:
    lines = [f"Plan: {total_passes:,} pass{'es' * (total_passes != 1)} over large matrices"]
    for number, plan in enumerate(passes, 1):
        title = f"Pass {number}: {_count(plan.rows, 'row')}, {_count(plan.runs, 'run')}, {plan.seconds:.3f} s"
        lines += ["", title, *plan.lines]
    if unlisted := total_passes - sum(plan.runs for plan in passes):
        lines += ["", f"{unlisted:,} more, of other forms, are not listed."]
    if moves:
        lines += ["", "Between the driver and the engine:"]
        lines += [f"  {text} ({_count(times, 'time')})" for text, times in moves.items()]
    if direct:
        lines += ["", "Run directly by NumPy, because the matrices are small or are needed whole:"]
    by_line: dict[str, list[DirectStep]] = {}
    for step in direct:
        by_line.setdefault(line_text(step.position) if step.position else "", []).append(step)
    for line, steps in by_line.items():
        lines.append(f"  {line}")
        lines += [f"      {step.text}, {_count(step.runs, 'run')}" for step in steps]
        lines += [
            f"      rewrite {text}" for text in _rewrites(rule for step in steps for rule in step.rules)
        ]
    return "\n".join(lines)
