"""A matrix whose rows are split among an engine's partitions."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from partita.blocks.matrices import (
    Block,
    Shape,
    all_finite,
    from_sparse,
    is_sparse,
    should_be_sparse,
    to_dense,
)
from partita.blocks.room import check_room
from partita.blocks.sparse import as_csr
from partita.dataset.exchange import Source, exchange
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts, run_pass, upload
from partita.dataset.runtime import MOST_PARTITIONS, Runtime
from partita.dataset.uploads import Computed
from partita.engines.base import Engine

Bounds = tuple[int, ...]  # the first row of each partition, and then the number of rows


class PartitionedMatrix:
    """Each partition is a block, perhaps of no rows. All are CSR if `nnz` is given, and else dense."""

    def __init__(self, parts: Parts, bounds: Bounds, cols: int, nnz: int | None = None) -> None:
        self.parts = parts
        self.bounds = bounds
        self.shape: Shape = bounds[-1], cols
        self.nnz = nnz

    @property
    def engine(self) -> Engine:
        return self.parts.engine

    @property
    def is_sparse(self) -> bool:
        return self.nnz is not None

    @property
    def bytes(self) -> int:
        rows, cols = self.shape
        return 8 * rows * cols if self.nnz is None else 12 * self.nnz + 4 * rows

    def overlapping(self, start: int, stop: int) -> range:
        """The partitions that hold any of these rows."""
        return (
            range(bisect_right(self.bounds, start) - 1, bisect_left(self.bounds, stop))
            if start < stop
            else range(0)
        )

    def blocks(self) -> Iterator[Block]:
        """Each partition in turn, on the driver. They may be shared: do not change them."""
        return self.parts.fetch()

    def collect(self, start: int = 0, stop: int | None = None) -> Block:
        """Some rows, or all, as one new block on the driver. The caller checks the budget."""
        stop = self.shape[0] if stop is None else stop
        check_room(self.bytes * (stop - start) / max(1, self.shape[0]), "a {} matrix", self.shape)
        spans = [(max(0, start - first), max(0, stop - first)) for first in self.bounds[:-1]]
        pieces = self.parts.map(_span, arguments=spans).fetch(self.overlapping(start, stop))
        whole = stacked(pieces, (stop - start, self.shape[1]), self.is_sparse)
        return from_sparse(whole) if self.is_sparse else whole

    def is_finite(self) -> bool:
        return run_pass(_is_finite, [self.parts], merge=min)[1]

    def on(self, engine: Engine) -> PartitionedMatrix:
        """The matrix on another engine, which it reaches through the driver."""
        if engine is self.engine:
            return self
        shared = engine.is_local and self.engine.is_local
        value = self.parts.local_value if shared else lambda number: next(self.parts.fetch([number]))
        parts = upload(engine, Computed(self.parts.count, value))
        return PartitionedMatrix(parts, self.bounds, self.shape[1], self.nnz)

    def with_bounds(self, bounds: Bounds) -> PartitionedMatrix:
        if bounds == self.bounds:
            return self
        parts, _ = _restacked([(self, 0, self.shape[0])], bounds, self.is_sparse)
        return PartitionedMatrix(parts, bounds, self.shape[1], self.nnz)


def _is_finite(site: Site, block: Block) -> Made:
    return Made(partial=all_finite(block))


def _span(site: Site, block: Block) -> Block:
    start, stop = site.argument
    return block if start == 0 and stop >= block.shape[0] else block[start:stop]


def equal_bounds(rows: int, count: int) -> Bounds:
    return tuple(rows * number // count for number in range(count + 1))


def even_bounds(runtime: Runtime, rows: int, size: float) -> Bounds:
    """Partitions for a matrix of `size` bytes: of the runtime's size, and as many for each slot."""
    slots = runtime.engine.slots
    count = max(1, min(rows, MOST_PARTITIONS, slots * int(-(-size // (runtime.partition_bytes * slots)))))
    return equal_bounds(rows, count)


def conformed(block: Any, sparse: bool) -> Block:
    """A partition in its matrix's storage, laid out as kernels need it."""
    return as_csr(block) if sparse else np.require(to_dense(block), np.float64, ["C_CONTIGUOUS", "ALIGNED"])


def stacked(pieces: Iterator[Any], shape: Shape, sparse: bool) -> Block:
    """Runs of rows as one new block of the given storage."""
    if sparse:
        from scipy.sparse import csr_array, vstack

        blocks = [csr_array(piece) for piece in pieces]
        return conformed(vstack(blocks, format="csr") if blocks else csr_array(shape), True)
    whole, row = np.empty(shape), 0
    for piece in pieces:
        whole[row : row + piece.shape[0]] = to_dense(piece)
        row += piece.shape[0]
    return whole


def distribute(engine: Engine, block: Block, bounds: Bounds) -> PartitionedMatrix:
    """A block of the driver's, which must not change while the result is in use."""
    sparse = is_sparse(block)
    pieces = Computed(len(bounds) - 1, lambda i: conformed(block[bounds[i] : bounds[i + 1]], sparse))
    parts = upload(engine, pieces)
    # Threads share a dense block's rows, but would cut a sparse one's again at each pass.
    return PartitionedMatrix(
        parts.stored() if sparse else parts, bounds, block.shape[1], getattr(block, "nnz", None)
    )


def described(block: Block, count_zeros: bool) -> Made:
    """A partition for `assemble`, with what the driver must know of it."""
    sparse = is_sparse(block)
    nonzeros = getattr(block, "nnz", 0) if sparse or not count_zeros else int(np.count_nonzero(block))
    return Made((conformed(block, sparse),), (*block.shape, nonzeros, sparse))


def assemble(parts: Parts, descriptions: Sequence[Any], may_be_sparse: bool) -> PartitionedMatrix:
    """The matrix of `described` partitions, whose storage follows the rule for the whole.

    One of no rows may have any width.
    """
    heights, widths, nonzeros, storages = zip(*descriptions, strict=True)
    bounds, cols = (0, *accumulate(heights)), max(widths)
    sparse = may_be_sparse and should_be_sparse((bounds[-1], cols), sum(nonzeros))
    if set(storages) != {sparse} or set(widths) != {cols}:
        parts = parts.map(partial(_conform, sparse, cols)).stored()
    return PartitionedMatrix(parts, bounds, cols, sum(nonzeros) if sparse else None)


def _conform(sparse: bool, cols: int, site: Site, block: Block) -> Block:
    return conformed(block if block.shape[0] else np.empty((0, cols)), sparse)


def map_blocks(
    function: Callable[..., Block],
    matrices: Sequence[PartitionedMatrix],
    may_be_sparse: bool,
    arguments: Sequence[Any] | None = None,
) -> PartitionedMatrix:
    """The matrix of `function(site, *blocks)`, which may have any number of rows. The inputs share bounds."""
    inputs = [matrix.parts for matrix in matrices]
    (parts,), found = run_pass(
        partial(_describing, function, may_be_sparse), inputs, outputs=1, arguments=arguments
    )
    return assemble(parts, found, may_be_sparse)


def _describing(function: Callable[..., Block], count_zeros: bool, site: Site, *blocks: Block) -> Made:
    return described(function(site, *blocks), count_zeros)


def stack_rows(runtime: Runtime, pieces: Sequence[tuple[PartitionedMatrix, int, int]]) -> PartitionedMatrix:
    """Ranges of the rows of some matrices, one below another, spread evenly again."""
    sparse = any(matrix.is_sparse for matrix, _, _ in pieces)
    rows = sum(stop - start for _, start, stop in pieces)
    size = sum(matrix.bytes * (stop - start) / max(1, matrix.shape[0]) for matrix, start, stop in pieces)
    return assemble(*_restacked(pieces, even_bounds(runtime, rows, size), sparse), sparse)


def _restacked(
    pieces: Sequence[tuple[PartitionedMatrix, int, int]], bounds: Bounds, sparse: bool
) -> tuple[Parts, list[Any]]:
    sources, top = [], 0
    for matrix, start, stop in pieces:
        routes: list[list[tuple[int, int, int]]] = [[] for _ in range(matrix.parts.count)]
        for number in (numbers := matrix.overlapping(start, stop)):
            shift = matrix.bounds[number] - start + top  # from a row of this partition to a row of the result
            low, high = max(shift, top), min(matrix.bounds[number + 1], stop) - start + top
            for target in range(bisect_right(bounds, low) - 1, bisect_left(bounds, high)):
                routes[number].append(
                    (target, max(low, bounds[target]) - shift, min(high, bounds[target + 1]) - shift)
                )
        sources.append(Source([matrix.parts], _route_rows, routes, numbers))
        top += stop - start
    shapes = [(stop - start, pieces[0][0].shape[1]) for start, stop in pairwise(bounds)]
    return exchange(sources, len(shapes), partial(_stack, sparse), shapes)


def _route_rows(site: Site, block: Block) -> Iterator[tuple[int, Block]]:
    return ((target, block[start:stop]) for target, start, stop in site.argument)


def _stack(sparse: bool, site: Site, pieces: Iterator[Block]) -> Made:
    return described(stacked(pieces, site.argument, sparse), sparse)


def transposed(runtime: Runtime, matrix: PartitionedMatrix) -> PartitionedMatrix:
    rows, cols = matrix.shape
    bounds = even_bounds(runtime, cols, matrix.bytes)
    source = Source([matrix.parts], partial(_route_columns, bounds))
    shapes = [(rows, stop - start) for start, stop in pairwise(bounds)]
    return assemble(
        *exchange([source], len(shapes), partial(_stack_across, matrix.is_sparse), shapes), matrix.is_sparse
    )


def _route_columns(bounds: Bounds, site: Site, block: Any) -> Iterator[tuple[int, Any]]:
    by_column = block.tocsc() if is_sparse(block) else block
    for target, (start, stop) in enumerate(pairwise(bounds)):
        yield target, by_column[:, start:stop].copy()


def _stack_across(sparse: bool, site: Site, pieces: Iterator[Any]) -> Made:
    band: Any = stacked(pieces, site.argument, sparse)
    return described(band.T.tocsr() if sparse else band.T, sparse)
