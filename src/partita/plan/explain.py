"""Describing each step of a plan: a pass with its lines, sizes and rewrites, and why it was cut so."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from partita.blocks.errors import Position
from partita.blocks.matrices import Shape, shape_text
from partita.blocks.spelling import bytes_text, counted
from partita.graph.nodes import Key, Node
from partita.graph.operation import Kind, Operation
from partita.plan.program import Binding, describe
from partita.plan.rewriting import RULES
from partita.traffic import Traffic

if TYPE_CHECKING:
    from partita.plan.cutting import Cut
    from partita.plan.lowering import Lowered
    from partita.plan.sweeps import Ran

_LONGEST_LINE = 90


def line_text(position: Position) -> str:
    text = position.text.strip()
    text = text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 3] + "..."
    return f"{position.source.name}:{position.line}  {text}"


def _size(node: Node) -> str:
    return f"{shape_text(node.shape)} ({bytes_text(node.bytes)}{', sparse' * node.is_sparse})"


def _named(node: Node) -> str:
    return f"{node.op.name}{f' of line {node.position.line}' if node.position else ''}, {_size(node)}"


def rewrites_text(names: Iterable[str]) -> list[str]:
    return [f"{name}: {RULES[name].summary}" for name in dict.fromkeys(names)]


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"  {title if index == 0 else '':9} {line}" for index, line in enumerate(lines)]


class Held(NamedTuple):
    """A matrix that a pass reads or gives. `value` is its number in the pass's program."""

    value: int
    lines: tuple[str, ...]


class Fused(NamedTuple):
    value: int
    name: str
    inputs: list[int]  # but for scalars


class Names:
    """Names for the large matrices of a plan, by which a reader can follow them from pass to pass."""

    def __init__(self) -> None:
        self._names: dict[Key, tuple[str, str]] = {}

    def lines(self, node: Node, maker: int | None = None) -> tuple[str, ...]:
        made = f", from pass {maker}" if maker else ""
        name, origin = self._names.setdefault(node.key, (f"M{len(self._names) + 1}", made))
        note = ", stored" if maker else origin
        return (
            f"{name}: {shape_text(node.shape)}",
            f"{bytes_text(node.bytes)}{', sparse' * node.is_sparse}{note}",
        )


class PassPlan:
    """The description of a pass, written before its nodes are computed and let go of their inputs."""

    def __init__(
        self, number: int, cut: Cut, binding: Binding, lowered: Lowered, rows: int, ran: Ran, names: Names
    ) -> None:
        self.number, self.rows = number, rows
        self.partitions, self.where = ran.partitions, ran.where
        self.bytes_read = bytes_read(binding, rows)
        self.runs, self.seconds, self.traffic = 0, 0.0, Traffic()  # of all its runs
        places = {(p.source.name, p.line): p for node in cut.members if (p := node.position)}
        self.positions = [places[key] for key in sorted(places)]
        self.rules = list(dict.fromkeys(rule for node in cut.members for rule in node.rules))
        results = [*binding.reductions, *binding.kept]
        self.reasons = _reasons(cut, results)
        self._trace(cut, binding, names)
        numpy_stages = len(lowered.stages) - len(lowered.calls)
        tile_rows = min(rows, lowered.tile_rows)
        how = (
            f"{counted(ran.partitions, 'partition')}, tiles of {counted(tile_rows, 'row')}, "
            f"{counted(len(lowered.calls), 'native loop')}, {counted(numpy_stages, 'NumPy step')}"
        )
        self._lines = [
            *_section("lines", list(map(line_text, self.positions))),
            *_section(
                "reads", [_size(node) for node in binding.sources] or ["nothing: its cells are generated"]
            ),
            *_section("fuses", [", ".join(node.op.name for node in cut.members)]),
            *_section("gives", [_named(node) for node in results]),
            *_section("rewrites", rewrites_text(self.rules)),
            *_section("runs as", [how, ran.where]),
        ]

    def _trace(self, cut: Cut, binding: Binding, names: Names) -> None:
        """Its operations and matrices as plain data, which keeps no node alive."""
        program = describe(cut.members, binding.kept)[0]
        self.sources = [Held(value, names.lines(node)) for value, node in enumerate(binding.sources)]
        whole = dict(enumerate(binding.parameters, len(binding.sources)))
        scalars = {value for value, node in whole.items() if node.size == 1}
        self.parameters = [Held(value, _small(node)) for value, node in whole.items() if value not in scalars]
        self.steps = [
            Fused(value, step.op.name.partition("#")[0], [one for one in step.inputs if one not in scalars])
            for value, step in enumerate(program.steps, program.first_step)
        ]
        self.results = list(map(Held, program.reduced, map(_small, binding.reductions)))
        self.results += map(Held, program.kept, [names.lines(node, self.number) for node in binding.kept])

    def moves_text(self) -> str:
        own = self.traffic
        ways = {"out": own.bytes_sent, "back": own.bytes_returned, "between workers": own.bytes_shuffled}
        text = ", ".join(f"{bytes_text(size / self.runs)} {way}" for way, size in ways.items() if size)
        return text + " a run" * (self.runs > 1) if text else "nothing"

    def lines(self) -> list[str]:
        title = f"Pass {self.number}: {counted(self.rows, 'row')}, {counted(self.runs, 'run')}"
        moves, why = _section("moves", [self.moves_text()]), _section("why", self.reasons)
        return [f"{title}, {self.seconds:.3f} s", *self._lines, *moves, *why]


def bytes_read(binding: Binding, rows: int) -> int:
    return int(8 * rows * sum(node.row_cells() for node in binding.sources))


def _small(node: Node) -> tuple[str, ...]:
    return ("scalar",) if node.size == 1 else (shape_text(node.shape), bytes_text(node.bytes))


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
        self.name, self.largest = op.name, max(*shapes, shape, (0, 0), key=prod)
        self.text = f"{op.name}({', '.join(map(shape_text, shapes))}) -> {shape_text(shape)}"


def move_text(node: Node, how: str, why: str) -> str:
    size = shape_text(node.shape) if node.value is None else _size(node)  # it may yet prove sparse
    return f"a {size} matrix{f' of line {node.position.line}' if node.position else ''} is {how}: {why}"
