"""Grouping a program's cell-wise steps, and the aggregates of them, into single loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from partita.graph.aggregates import Aggregate
from partita.graph.cellwise import Cellwise
from partita.graph.structure import FILL, POSITIONS
from partita.kernels.cells import Cells, Extent, Formula, Write
from partita.kernels.ir import Target, Vector
from partita.kernels.stage import Accumulator, Call, round_up
from partita.plan.program import Program, Step

_MOST_STEPS = 40  # compile time grows faster than a loop's length


def _same(value: Vector) -> Vector:
    return value


def _formula(step: Step) -> Any:
    """The step as a function of vectors, if it is one."""
    if isinstance(step.op, Cellwise):
        return step.op.native
    return _same if step.op is FILL or step.op is POSITIONS else None


def fuses(step: Step) -> bool:
    return isinstance(step.op, Aggregate) or _formula(step) is not None


def _loop_width(program: Program, step: Step) -> int:
    return program.shape(step.inputs[0], 1)[1] if isinstance(step.op, Aggregate) else step.width


def groups(program: Program, native: bool) -> list[list[int]]:
    """The steps' values in groups that can run in this order: a fused loop, or one step alone."""
    level: dict[int, int] = {}
    open_width: dict[int, int] = {}  # values that a loop of this width can use straight from a register
    found: dict[tuple[int, int], list[int]] = {}
    for value, step in enumerate(program.steps, program.first_step):
        width = _loop_width(program, step) if native and fuses(step) else -value - 1
        earlier = [level[i] + (open_width.get(i) != width) for i in step.inputs if i in level]
        level[value] = max(earlier, default=0)
        if _formula(step):
            open_width[value] = width
        found.setdefault((level[value], width), []).append(value)
    ordered = [found[key] for key in sorted(found, key=lambda key: key[0])]
    return [group[i : i + _MOST_STEPS] for group in ordered for i in range(0, len(group), _MOST_STEPS)]


def fuse(program: Program, group: Sequence[int], target: Target) -> tuple[Call, dict[int, Accumulator]]:
    """The loop for a group. Its operands are program values; ~value is the positions that a step makes."""
    steps = {value: program.steps[value - program.first_step] for value in group}
    width = _loop_width(program, steps[group[0]])
    reads: dict[int, Extent] = {}
    for value, step in steps.items():
        if step.op is POSITIONS:
            reads[~value] = Extent.POSITIONS
        reads.update({i: _extent(program, i, width) for i in step.inputs if i not in steps})
    number = {value: index for index, value in enumerate(reads)}
    used_outside = {*program.kept}
    for value, step in enumerate(program.steps, program.first_step):
        if value not in steps:
            used_outside.update(step.inputs)

    formulas: list[Formula] = []
    writes: dict[int, Write] = {}
    accumulators: dict[int, Accumulator] = {}
    for value, step in steps.items():
        arguments = tuple(number[i] for i in step.inputs or (~value,))
        if isinstance(step.op, Aggregate):
            writes[value] = _fold(step.op, arguments[0], width)
            if step.partial_rows:
                accumulators[value] = _accumulator(step.op, step.width, target)
        else:
            number[value] = len(reads) + len(formulas)
            formulas.append(Formula(_formula(step), arguments))
            if value in used_outside:
                writes[value] = Write(number[value], Extent.FULL)
    kernel = Cells(tuple(reads.values()), tuple(formulas), tuple(writes.values()))
    return Call(kernel, (*reads, *writes), (width,)), accumulators


def _extent(program: Program, value: int, width: int) -> Extent:
    cols = program.shape(value, 1)[1]
    if program.is_parameter(value):
        return Extent.SCALAR if cols == 1 else Extent.ROW
    return Extent.FULL if cols == width else Extent.COLUMN


def _fold(op: Aggregate, value: int, width: int) -> Write:
    if op.axis == 1:
        extent = Extent.COLUMN if width > 1 else Extent.FULL
    else:
        extent = Extent.ROW if op.axis == 0 and width > 1 else Extent.SCALAR
    return Write(value, extent, op.combine.native, op.identity)


def _accumulator(op: Aggregate, width: int, target: Target) -> Accumulator:
    ufunc: Any = op.combine.eager
    shape = 1, round_up(width, target.lanes)
    if width == 1:
        return Accumulator(shape, op.identity, lambda lanes: ufunc.reduce(lanes, 1, keepdims=True))
    return Accumulator(shape, op.identity, lambda totals: totals[:, :width].copy())
