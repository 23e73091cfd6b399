"""Loops over the stored cells of a sparse tile.

A sparse operand takes three places in the frame: its row pointers, column indices and values.
`index_size` is the bytes of one pointer or index. Blocks are checked when they come in, so these loops
trust the indices.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from partita.blocks.matrices import Dense
from partita.kernels.ir import DOUBLE, Function, Int, Target, Vector
from partita.kernels.memory import aligned_zeros
from partita.kernels.products import lane_sums
from partita.kernels.stage import RESULT, Accumulator, Call, Recipe, round_up

_MOST_VECTORS = 8  # of a dense row in registers at once


class _SparseTile:
    def __init__(self, fn: Function, index_size: int) -> None:
        self.fn, self.index_size = fn, index_size
        self.pointers, self.indices, self.values = fn.next_operand(), fn.next_operand(), fn.next_operand()

    @contextmanager
    def cells(self, row: Int, carry: list[Vector] | None = None) -> Iterator[tuple[Int, Vector]]:
        """A loop over a row's columns and values."""
        fn, size = self.fn, self.index_size
        start, stop = (fn.load_int(self.pointers + (row + end) * size, size) for end in (0, 1))
        with fn.loop(start, stop, 1, carry) as cell:
            yield fn.load_int(self.indices + cell * size, size), fn.broadcast(self.values + cell * DOUBLE)


def _lanes_for(cols: int, target: Target) -> int:
    """The narrowest vector that holds a short row, so that padding wastes little cache."""
    return min(target.lanes, 1 << (cols - 1).bit_length())


def _bands(fn: Function, cols: int) -> Iterator[tuple[Int, int]]:
    """The start and width of each band of a dense row. Full bands share one loop."""
    width = _MOST_VECTORS * fn.lanes
    whole = cols // width * width
    if whole:
        with fn.loop(0, whole, width) as start:
            yield start, width
    if whole < cols:
        yield fn.integer(whole), cols - whole


class SparseProduct(NamedTuple):
    index_size: int
    cols: int
    lanes: int

    def pack(self, factor: Dense) -> Dense:
        if self.cols % self.lanes == 0:
            return factor
        packed = aligned_zeros((len(factor), round_up(self.cols, self.lanes)))
        packed[:, : self.cols] = factor
        return packed

    def write(self, fn: Function) -> None:
        fn.use_lanes(self.lanes)
        tile, factor, result = _SparseTile(fn, self.index_size), fn.next_operand(), fn.next_operand()
        with fn.loop(0, fn.rows) as row:
            for start, width in _bands(fn, self.cols):
                offsets = range(0, width, fn.lanes)
                totals = [fn.vector(0.0)] * len(offsets)
                with tile.cells(row, totals) as (col, value):
                    line = factor + (col * round_up(self.cols, fn.lanes) + start) * DOUBLE
                    for i, offset in enumerate(offsets):
                        totals[i] = value.times_plus(fn.load(line + offset * DOUBLE), totals[i])
                for offset, total in zip(offsets, totals, strict=True):
                    address = result + (row * self.cols + start + offset) * DOUBLE
                    fn.store(address, total, fn.first_lanes(width - offset))


class SparseCross(NamedTuple):
    """Adds t(sparse tile) %*% dense tile to an accumulator."""

    index_size: int
    cols: int
    lanes: int

    def write(self, fn: Function) -> None:
        fn.use_lanes(self.lanes)
        tile, dense, result = _SparseTile(fn, self.index_size), fn.next_operand(), fn.next_operand()
        with fn.loop(0, fn.rows) as row:
            for start, width in _bands(fn, self.cols):
                offsets = range(0, width, fn.lanes)
                line = dense + (row * self.cols + start) * DOUBLE
                weights = [
                    fn.load(line + offset * DOUBLE, fn.first_lanes(width - offset)) for offset in offsets
                ]
                with tile.cells(row) as (col, value):
                    totals = result + (col * round_up(self.cols, fn.lanes) + start) * DOUBLE
                    for offset, weight in zip(offsets, weights, strict=True):
                        address = totals + offset * DOUBLE
                        fn.store(address, value.times_plus(weight, fn.load(address)))


class Densify(NamedTuple):
    index_size: int

    def write(self, fn: Function) -> None:
        tile, result, cols = _SparseTile(fn, self.index_size), fn.next_operand(), fn.next_constant()
        with fn.loop(0, fn.rows) as row:
            line = result + row * cols * DOUBLE
            with fn.loop(0, cols, fn.lanes) as col:
                fn.store(line + col * DOUBLE, fn.vector(0.0), fn.first_lanes(cols - col))
            with tile.cells(row) as (col, value):
                fn.store_first(line + col * DOUBLE, value)


class SampledDots(NamedTuple):
    """For each (row, column) pair of a tile, the dot product of those rows of two matrices."""

    inner: int

    def write(self, fn: Function) -> None:
        pairs, left, right, result = (fn.next_operand() for _ in range(4))
        with fn.loop(0, fn.rows, fn.lanes) as first:
            totals = []
            for offset in range(fn.lanes):
                pair = pairs + (first + offset).min(fn.rows - 1) * (2 * DOUBLE)
                row, col = (fn.load_whole_number(pair + i * DOUBLE) * (self.inner * DOUBLE) for i in (0, 1))
                totals.append(self._dot(fn, left + row, right + col))
            fn.store(result + first * DOUBLE, lane_sums(fn, totals), fn.first_lanes(fn.rows - first))

    def _dot(self, fn: Function, left: Int, right: Int) -> Vector:
        total = [fn.vector(0.0)]

        def add_terms(k: Int, count: int) -> None:
            a, b = (fn.load(line + k * DOUBLE, fn.first_lanes(count)) for line in (left, right))
            total[0] = a.times_plus(b, total[0])

        looped = self.inner // fn.lanes * fn.lanes if self.inner > 4 * fn.lanes else 0
        if looped:
            with fn.loop(0, looped, fn.lanes, total) as k:
                add_terms(k, fn.lanes)
        for start in range(looped, self.inner, fn.lanes):
            add_terms(fn.integer(start), self.inner - start)
        return total[0]


def product(index_size: int, cols: int, target: Target) -> Recipe:
    kernel = SparseProduct(index_size, cols, _lanes_for(cols, target))
    return Recipe((Call(kernel, (0, 1, RESULT)),), pack=kernel.pack)


def cross_product(index_size: int, wide: int, cols: int, sparse_first: bool, target: Target) -> Recipe:
    """For a sparse tile of `wide` columns and a dense one of `cols`, in either order."""
    kernel = SparseCross(index_size, cols, _lanes_for(cols, target))

    def finish(totals: Dense) -> Dense:
        return (totals[:, :cols] if sparse_first else totals[:, :cols].T).copy()

    accumulator = Accumulator((wide, round_up(cols, kernel.lanes)), 0.0, finish)
    return Recipe(
        (Call(kernel, (0, 1, RESULT) if sparse_first else (1, 0, RESULT)),), accumulator=accumulator
    )
