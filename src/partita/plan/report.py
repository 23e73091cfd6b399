"""Recording what a run did, for its plan and its statistics."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from partita.blocks.errors import Position, Source
from partita.blocks.matrices import Shape
from partita.blocks.spelling import bytes_text
from partita.plan.explain import DirectStep, Names, PassPlan, bytes_read, line_text, move_text
from partita.plan.plans import Plan
from partita.traffic import Traffic

if TYPE_CHECKING:
    from partita.graph.nodes import Node
    from partita.graph.operation import Operation
    from partita.plan.cutting import Cut
    from partita.plan.lowering import Lowered
    from partita.plan.program import Binding
    from partita.plan.sweeps import Ran

Line = tuple[Source, int]

_MOST_PLANS = 200  # a loop over changing shapes must not fill the memory with descriptions


class Report:
    def __init__(self, explain: bool = False, statistics: bool = False) -> None:
        self.explain = explain
        self.statistics = statistics
        self.passes = 0
        self.bytes_read = 0
        self.rules: Counter[str] = Counter()
        self._plans: dict[Any, PassPlan] = {}
        self._names = Names()
        self._direct: dict[tuple[Line | None, str], DirectStep] = {}
        self._moves: Counter[str] = Counter()
        self._seconds: defaultdict[Line | None, float] = defaultdict(float)
        self._runs: Counter[Line | None] = Counter()
        self._pass_seconds = self._lowering_seconds = 0.0
        self._line: Line | None = None
        self._started = self._clock = time.perf_counter()

    def tick(self, position: Position | None) -> None:
        """A statement starts."""
        now = time.perf_counter()
        self._seconds[self._line] += now - self._clock
        self._clock, self._line = now, _line(position)
        self._runs[self._line] += 1

    def _charge(self, shares: Sequence[tuple[Node, float]], seconds: float) -> None:
        """Move deferred work's time from the line that asked for its result to the lines that wrote it."""
        self._clock += seconds
        total = sum(share for _, share in shares)
        for node, share in shares:
            self._seconds[_line(node.position) or self._line] += seconds * share / total

    def ran_directly(
        self,
        position: Position | None,
        op: Operation,
        shapes: Sequence[Shape],
        shape: Shape,
        rules: Sequence[str] = (),
    ) -> None:
        step = self._direct.get((_line(position), op.name))
        if step is None:
            step = self._direct[_line(position), op.name] = DirectStep(position, op, shapes, shape, rules)
        step.runs += 1

    def moved(self, node: Node, how: str, why: str) -> None:
        if self.explain and len(self._moves) < _MOST_PLANS:
            self._moves[move_text(node, how, why)] += 1

    def ran_whole(self, node: Node, value: Any, seconds: float) -> None:
        self._charge([(node, 1.0)], seconds)
        self.rules.update(node.rules)
        if hasattr(value, "parts"):
            self.moved(
                node, f"made on the engine by {node.op.name}", "it or an input is too large for the driver"
            )
        elif self.explain and not node.op.is_view:
            self.ran_directly(node.position, node.op, [x.shape for x in node.inputs], node.shape, node.rules)

    def ran_pass(
        self,
        cut: Cut,
        binding: Binding,
        lowered: Lowered,
        rows: int,
        ran: Ran,
        seconds: float,
        lowering: float,
        cost: Traffic,
    ) -> None:
        self.passes += 1
        self.bytes_read += bytes_read(binding, rows)
        self.rules.update({rule for node in cut.members for rule in node.rules})
        self._pass_seconds += seconds - lowering
        self._lowering_seconds += lowering
        shares = [(node, 0.1 + node.work() + _cells_read(node)) for node in cut.members]
        self._charge(shares, seconds)
        key = lowered, rows, tuple(node.position for node in cut.members)
        if self.explain and key not in self._plans and len(self._plans) < _MOST_PLANS:
            self._plans[key] = PassPlan(len(self._plans) + 1, cut, binding, lowered, rows, ran, self._names)
        if plan := self._plans.get(key):
            plan.runs += 1
            plan.seconds += seconds - lowering
            plan.traffic.add(cost.passes, cost.bytes_sent, cost.bytes_returned, cost.bytes_shuffled, 0)

    @property
    def has_run_anything(self) -> bool:
        return bool(self.passes or self._direct or self._moves)

    def plan(self, traffic: Traffic) -> Plan:
        steps = list(self._plans.values()), list(self._direct.values()), self._moves
        return Plan(*steps, self.passes, self._pass_seconds, self.bytes_read, traffic)

    def statistics_text(self, limit: int = 10) -> str:
        self.tick(None)
        total = self._clock - self._started
        lines = [
            "Statistics",
            f"  total                {total:9.3f} s",
            f"  planning, compiling  {self._lowering_seconds:9.3f} s",
            f"  passes               {self._pass_seconds:9.3f} s  ({self.passes:,}, reading "
            f"{bytes_text(self.bytes_read)})",
            "",
            "    seconds  share       runs  line",
        ]
        timed = [(seconds, line) for line, seconds in self._seconds.items() if line is not None]
        for seconds, (source, number) in sorted(timed, key=lambda item: -item[0])[:limit]:
            where = line_text(Position(source, number, 1))
            lines.append(
                f"  {seconds:9.3f}  {seconds / total:5.0%}  {self._runs[source, number]:9,}  {where}"
            )
        return "\n".join(lines)


def _line(position: Position | None) -> Line | None:
    return position and (position.source, position.line)


def _cells_read(node: Node) -> float:
    pairs = zip(node.inputs, node.aligned, strict=True)
    return sum(operand.row_cells() for operand, aligned in pairs if aligned and operand.value is not None)
