"""One loop for many cell-wise formulas, and for the sums and extremes taken of them."""

from __future__ import annotations

import enum
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from partita.kernels.ir import DOUBLE, Function, Int, Mask, Vector
from partita.kernels.sparse import SparseTile


class Extent(enum.Enum):
    """How an operand, or a result, lies against the tile."""

    FULL = enum.auto()
    COLUMN = enum.auto()
    ROW = enum.auto()
    SCALAR = enum.auto()
    POSITIONS = enum.auto()  # no memory: the operand's "address" is the number of the tile's first cell


class Formula(NamedTuple):
    """A function of earlier values. Values are numbered: first the reads, then the formulas."""

    function: Callable[..., Vector]
    arguments: tuple[int, ...]


class Write(NamedTuple):
    """A value that is stored in full, or folded by `combine` into a column, a row or a scalar.

    A row or a scalar is added to an accumulator of whole vectors.
    """

    value: int
    extent: Extent
    combine: Callable[..., Vector] | None = None
    identity: float = 0.0

    def fold(self, total: Vector, cells: Vector) -> Vector:
        assert self.combine is not None
        return self.combine(total, cells)


class Cells(NamedTuple):
    """Its operands are the reads, then the writes. The width is a constant, so one kernel fits any shape.

    With an `index_size`, it runs over the stored cells of a sparse tile, which is its first operand.
    """

    reads: tuple[Extent, ...]
    formulas: tuple[Formula, ...]
    writes: tuple[Write, ...]
    index_size: int = 0

    def write(self, fn: Function) -> None:
        extents = [*self.reads, *(write.extent for write in self.writes)]
        if self.index_size:
            tile = SparseTile(fn, self.index_size)
            start = tile.first * DOUBLE
            addresses = [
                tile.next_values() + start if e is Extent.FULL else fn.next_operand() for e in extents
            ]
            rows, width = fn.integer(1), tile.pointer(fn.rows) - tile.first
        else:
            addresses = [fn.next_operand() for _ in extents]
            rows, width = fn.rows, fn.next_constant()
        sources, results = addresses[: len(self.reads)], addresses[len(self.reads) :]
        if is_flat := not {Extent.COLUMN, Extent.ROW}.intersection(extents):
            rows, width = fn.integer(1), width * rows  # rows do not matter, so the tile is one long row
        whole = width // fn.lanes * fn.lanes
        tail = fn.first_lanes(width - whole)
        constant = self._broadcast(fn, Extent.SCALAR, sources, fn.integer(0))
        totals = [fn.vector(write.identity) for write in self.writes]
        with nullcontext(fn.integer(0)) if is_flat else fn.loop(0, rows, 1, totals) as row:
            constant |= self._broadcast(fn, Extent.COLUMN, sources, row)
            first_cell = row * width
            with fn.loop(0, whole, fn.lanes, totals) as col:
                values = self._compute(fn, sources, constant, first_cell + col, col, None)
                self._deliver(fn, values, results, totals, first_cell + col, col, None)
            with fn.unless_zero(width - whole, totals):
                values = self._compute(fn, sources, constant, first_cell + whole, whole, tail)
                self._deliver(fn, values, results, totals, first_cell + whole, whole, tail)
            for index, write in enumerate(self.writes):
                if write.extent is Extent.COLUMN:
                    fn.store_first(results[index] + row * DOUBLE, _fold_lanes(fn, write, totals[index]))
                    totals[index] = fn.vector(write.identity)
        for write, result, total in zip(self.writes, results, totals, strict=True):
            if write.extent is Extent.SCALAR:
                fn.store(result, write.fold(fn.load(result), total))

    def _broadcast(self, fn: Function, extent: Extent, sources: list[Int], row: Int) -> dict[int, Vector]:
        wanted = [index for index, read in enumerate(self.reads) if read is extent]
        return {index: fn.broadcast(sources[index] + row * DOUBLE) for index in wanted}

    def _compute(
        self,
        fn: Function,
        sources: list[Int],
        constant: dict[int, Vector],
        cell: Int,
        col: Int,
        mask: Mask | None,
    ) -> list[Vector]:
        values = []
        for index, (extent, source) in enumerate(zip(self.reads, sources, strict=True)):
            if index in constant:
                values.append(constant[index])
            elif extent is Extent.POSITIONS:
                values.append(fn.to_vector(source + cell) + fn.vector([*map(float, range(fn.lanes))]))
            elif extent is Extent.ROW:
                values.append(fn.load(source + col * DOUBLE, mask))
            else:
                fn.prefetch_ahead(source + cell * DOUBLE)
                values.append(fn.load(source + cell * DOUBLE, mask))
        for formula in self.formulas:
            values.append(formula.function(*(values[argument] for argument in formula.arguments)))
        return values

    def _deliver(
        self,
        fn: Function,
        values: list[Vector],
        results: list[Int],
        totals: list[Vector],
        cell: Int,
        col: Int,
        mask: Mask | None,
    ) -> None:
        for index, (write, result) in enumerate(zip(self.writes, results, strict=True)):
            value = values[write.value]
            if write.extent is Extent.FULL:
                fn.store(result + cell * DOUBLE, value, mask)
            elif write.extent is Extent.ROW:
                address = result + col * DOUBLE
                fn.store(address, write.fold(fn.load(address), value))
            else:
                totals[index] = write.fold(
                    totals[index], mask.select(value, write.identity) if mask else value
                )


def _fold_lanes(fn: Function, write: Write, total: Vector) -> Vector:
    span = fn.lanes // 2
    while span:
        total = write.fold(total, total.shuffle(total, [lane ^ span for lane in range(fn.lanes)]))
        span //= 2
    return total
