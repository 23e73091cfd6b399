"""The plan that a run followed, which prints as text, shows as a picture, and saves as either."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from partita.blocks.spelling import counted
from partita.display.diagrams import Diagram
from partita.plan.explain import DirectStep, PassPlan, line_text, rewrites_text
from partita.plan.picture import add_pass, plan_svg
from partita.traffic import Traffic


@dataclass(repr=False)
class Plan:
    """Passes of one form, such as the steps of a loop, are one entry of `passes`."""

    passes: Sequence[PassPlan]
    direct: Sequence[DirectStep]
    moves: Mapping[str, int]
    total_passes: int
    seconds: float  # in passes
    bytes_read: int
    traffic: Traffic

    @property
    def title(self) -> str:
        return f"Plan: {counted(self.total_passes, 'pass')} over large matrices"

    def direct_by_line(self) -> list[list[DirectStep]]:
        lines: dict[object, list[DirectStep]] = {}
        for step in self.direct:
            lines.setdefault(step.position and step.position[:2], []).append(step)
        return list(lines.values())

    def __repr__(self) -> str:
        lines = [self.title]
        for own in self.passes:
            lines += ["", *own.lines()]
        if unlisted := self.total_passes - sum(own.runs for own in self.passes):
            lines += ["", f"{unlisted:,} more, of other forms, are not listed."]
        if self.moves:
            lines += ["", "Between the driver and the engine:"]
            lines += [f"  {text} ({counted(times, 'time')})" for text, times in self.moves.items()]
        if self.direct:
            lines += ["", "Run directly by NumPy, because the matrices are small or are needed whole:"]
        for steps in self.direct_by_line():
            lines.append(f"  {line_text(steps[0].position) if steps[0].position else ''}")
            lines += [f"      {step.text}, {counted(step.runs, 'run')}" for step in steps]
            rules = rewrites_text(rule for step in steps for rule in step.rules)
            lines += [f"      rewrite {text}" for text in rules]
        return "\n".join(lines)

    def svg(self) -> str:
        """The picture. Of many forms of pass, it draws those that took longest."""
        return plan_svg(self)

    _repr_svg_ = svg

    def dot(self) -> str:
        """Graphviz text, with every operation of every pass."""
        diagram = Diagram()
        for own in self.passes:
            diagram.group = f"Pass {own.number}: {counted(own.runs, 'run')}, moves {own.moves_text()}"
            add_pass(diagram, own)
        return diagram.dot("plan")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file, in the form that its extension names: .svg, .dot or .txt."""
        from partita.io.outputs import write_whole

        forms = {".svg": self.svg, ".dot": self.dot, ".txt": self.__repr__}
        if (suffix := Path(path).suffix.lower()) not in forms:
            raise ValueError(
                f"a plan is saved as .svg, .dot or .txt, and {os.fspath(path)!r} is none of them"
            )
        write_whole(path, lambda file: file.write(forms[suffix]().encode()))
