"""Ways to multiply two partitioned matrices. Each gives one or more plans: lists of stages, in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from partita.dataset.jobs import slots_of
from partita.dataset.matrix import even_bounds
from partita.dataset.runtime import Runtime
from partita.plan.across.tiles import (
    BOTTOM,
    LEFT,
    RIGHT,
    TOP,
    Layout,
    Need,
    Stage,
    block_layout,
    column_layout,
    has_cells,
    row_layout,
    split,
)

Plan = list[Stage]
Span = tuple[int, int]


def _cell_bytes(density: float | None) -> float:
    return 8 if density is None else max(12 * density, 1e-12)


class Problem:
    """`left` times `right`, to end in the row layout `result`."""

    def __init__(self, runtime: Runtime, left: Stage, right: Stage) -> None:
        self.runtime, self.left, self.right = runtime, left, right
        self.slots = runtime.engine.slots
        self.rows, self.inner = left.tiles[-1, 2:].tolist()
        self.cols = int(right.tiles[-1, RIGHT])
        self.density = self.density_over(self.inner)
        row_bytes = self.cols * _cell_bytes(self.density)
        tallest = (left.tiles[:, BOTTOM] - left.tiles[:, TOP]).max()
        if not left.flipped and tallest * row_bytes <= 2 * runtime.partition_bytes:
            bounds: Sequence[int] = [0, *left.tiles[:, BOTTOM]]
        else:
            bounds = even_bounds(runtime, self.rows, self.rows * row_bytes)
        self.result = row_layout(bounds, self.cols)

    def density_over(self, terms: float) -> float | None:
        """The share of non-zeros in sums of so many products, if those of the factors fall at random."""
        if self.left.density is None or self.right.density is None:
            return None
        return -math.expm1(-terms * self.left.density * self.right.density)

    def blocks(self, spans: Sequence[tuple[Span, Span]], density: float | None) -> Layout:
        """The block layout in which each slot has a span of rows and one of columns."""
        blocks = [(top, left, bottom, right) for (top, bottom), (left, right) in spans]
        return block_layout(blocks, max(1, self.runtime.partition_bytes / _cell_bytes(density)))

    def grid(self, down: int, across: int) -> list[tuple[Span, Span]]:
        return [(rows, cols) for rows in split(0, self.rows, down) for cols in split(0, self.cols, across)]

    def product(self, tiles: Layout, left: Stage, right: Stage, inner: Sequence[Span] | None = None) -> Stage:
        """The tiles of the product, each summed over its slot's span of the `inner` dimension, or all."""
        spans = np.array(inner or [(0, self.inner)] * self.slots)[slots_of(len(tiles), self.slots)]
        of_left, of_right = tiles.copy(), tiles.copy()
        of_left[:, [LEFT, RIGHT]] = of_right[:, [TOP, BOTTOM]] = spans * has_cells(tiles)[:, None]
        return Stage(tiles, self.density, (Need(left, of_left), Need(right, of_right)))

    def on_grid(self, down: int, across: int) -> Plan:
        """Each piece of a factor goes straight to the row, or the column, of the grid that needs it."""
        blocks = self.product(self.blocks(self.grid(down, across), self.density), self.left, self.right)
        return [blocks, blocks.laid_out(self.result)]

    def squarest_grids(self) -> list[tuple[int, int]]:
        short = max(side for side in range(1, math.isqrt(self.slots) + 1) if self.slots % side == 0)
        return list(dict.fromkeys([(self.slots // short, short), (short, self.slots // short)]))


def broadcast(problem: Problem) -> Iterator[Plan]:
    """Every slot gets all of one factor, as it lies, from the slots that hold it."""
    yield [problem.product(problem.result, problem.left, problem.right)]
    yield problem.on_grid(1, problem.slots)


def rows_by_columns(problem: Problem) -> Iterator[Plan]:
    """The right factor is laid out by columns, and each panel of them is delivered to the left's rows."""
    right, plan = problem.right, []
    if not right.flipped:
        bounds = even_bounds(problem.runtime, problem.cols, right.bytes_of(right.tiles))
        right = right.laid_out(column_layout(bounds, problem.inner))
        plan.append(right)
    yield [*plan, problem.product(problem.result, problem.left, right)]


def columns_by_rows(problem: Problem) -> Iterator[Plan]:
    """The slots share out the inner dimension, each makes a whole partial product, and those are added."""
    left, right, slots = problem.left, problem.right, problem.slots
    choices = [_spans(left.tiles[:, [LEFT, RIGHT]], slots)] if left.flipped else []
    choices += [] if right.flipped else [_spans(right.tiles[:, [TOP, BOTTOM]], slots)]
    for inner in choices or [split(0, problem.inner, slots)]:
        density = problem.density_over(problem.inner / slots)
        spans = [((0, problem.rows * (start < stop)), (0, problem.cols)) for start, stop in inner]
        partials = problem.product(problem.blocks(spans, density), left, right, inner)
        partials.density = density
        yield [partials, partials.laid_out(problem.result, problem.density)]


def _spans(of_partitions: Any, slots: int) -> list[Span]:
    """What each slot holds, of a dimension that the partitions split in order."""
    homes = np.array(slots_of(len(of_partitions), slots))
    held = [of_partitions[homes == slot] for slot in range(slots)]
    return [(int(own.min()), int(own.max())) if len(own) else (0, 0) for own in held]


def summa(problem: Problem) -> Iterator[Plan]:
    """On a grid of slots, panels of the left factor go along its rows and of the right down its columns."""
    for down, across in problem.squarest_grids():
        yield problem.on_grid(down, across)


def cannon(problem: Problem) -> Iterator[Plan]:
    """On a grid of slots, blocks are skewed and then passed to a neighbour after each round.

    A grid that is not square takes lcm(down, across) rounds, and a slot keeps each block for several.
    """
    for down, across in problem.squarest_grids():
        grid, rounds = problem.grid(down, across), math.lcm(down, across)
        tiles, panels = problem.blocks(grid, problem.density), split(0, problem.inner, rounds)
        skews = [i * rounds // down + j * rounds // across for i in range(down) for j in range(across)]
        # What a slot needs next is what its neighbour used so many rounds ago, and at first a factor itself.
        lefts, rights = [problem.left] * (rounds // across), [problem.right] * (rounds // down)
        plan: Plan = []
        for turn in range(rounds):
            inner = [panels[(skew + turn) % rounds] for skew in skews]
            of_left = [(rows, panel) for (rows, _), panel in zip(grid, inner, strict=True)]
            of_right = [(panel, cols) for (_, cols), panel in zip(grid, inner, strict=True)]
            lefts.append(lefts[turn].laid_out(problem.blocks(of_left, problem.left.density)))
            rights.append(rights[turn].laid_out(problem.blocks(of_right, problem.right.density)))
            total = problem.product(tiles, lefts[-1], rights[-1], inner)
            total.addend = Need(plan[-1], tiles) if plan else None
            plan += [lefts[-1], rights[-1], total]
        yield [*plan, plan[-1].laid_out(problem.result)]


# Of two that move as much, the earlier runs.
STRATEGIES: dict[str, Callable[[Problem], Iterator[Plan]]] = {
    "broadcast": broadcast,
    "rows-by-columns": rows_by_columns,
    "columns-by-rows": columns_by_rows,
    "summa": summa,
    "cannon": cannon,
}
