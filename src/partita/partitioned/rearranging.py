"""Filtering, reversing and reshaping matrices that live on the engine, and their diagonals and triangles."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from partita.algebra import Algebra, Matrix
from partita.blocks.matrices import Block, Dense, Shape, is_sparse, should_be_sparse
from partita.blocks.sparse import stored_rows
from partita.dataset.exchange import Source, exchange
from partita.dataset.matrix import Bounds, PartitionedMatrix, assemble, described, even_bounds, stack_rows
from partita.dataset.orders import Made, Site
from partita.numerics import rearranging
from partita.partitioned.rows import aligned, by_partition, each, mapped, reduced


def reverse(algebra: Algebra, x: Matrix) -> PartitionedMatrix:
    matrix = algebra.partitioned(x)
    count = matrix.parts.count
    source = Source([matrix.parts], _to_opposite, range(count)[::-1])
    return assemble(*exchange([source], count, _reversed), matrix.is_sparse)


def _to_opposite(site: Site, block: Block) -> Iterator[tuple[int, Block]]:
    yield site.argument, block


def _reversed(site: Site, blocks: Iterator[Block]) -> Made:
    return described(next(blocks)[::-1], False)


def roll(algebra: Algebra, x: Matrix, shift: int) -> PartitionedMatrix:
    matrix, rows = algebra.partitioned(x), x.shape[0]
    cut = rows - shift % rows
    return stack_rows(algebra.runtime, [(matrix, cut, rows), (matrix, 0, cut)])


def diagonal_matrix(algebra: Algebra, column: Matrix) -> PartitionedMatrix:
    rows = column.shape[0]
    inputs = aligned(algebra, column, cells=2)
    return mapped(partial(_diagonal_band, rows), inputs, should_be_sparse((rows, rows), rows))


def _diagonal_band(cols: int, first: int, column: Dense) -> Block:
    from scipy.sparse import csr_array

    if not should_be_sparse((cols, cols), cols):
        band = np.zeros((len(column), cols))
        np.fill_diagonal(band[:, first:], column)
        return band
    (rows,) = column[:, 0].nonzero()
    return csr_array((column[rows, 0], (rows, rows + first)), shape=(len(column), cols))


def triangle(
    algebra: Algebra, x: Matrix, part: Callable[[Block, int], Block], diagonal: int
) -> PartitionedMatrix:
    (matrix,) = aligned(algebra, x)
    return mapped(partial(_triangle, part, diagonal), [matrix], matrix.is_sparse)


def _triangle(part: Callable[[Block, int], Block], diagonal: int, first: int, block: Block) -> Block:
    return part(block, diagonal + first)


def keep_rows(algebra: Algebra, x: Matrix, select: Matrix | None) -> PartitionedMatrix:
    """The rows that a column marks, or else that are not all zero. They stay in their partitions."""
    matrices = aligned(algebra, x, *([] if select is None else [select]))
    return mapped(_kept_rows, matrices, matrices[0].is_sparse)


def _kept_rows(first: int, block: Block, select: Dense | None = None) -> Block:
    return rearranging.keep(block, rearranging.occupied(block if select is None else select, 0), 0)


def keep_columns(algebra: Algebra, x: Matrix, wanted: Any) -> PartitionedMatrix:
    """The columns that a boolean vector marks, or with None those that are not all zero."""
    if wanted is None:
        wanted = reduced(_occupied_columns, aligned(algebra, x), np.logical_or)
    return each(algebra, partial(rearranging.keep, wanted=wanted, axis=1), x)


def _occupied_columns(first: int, block: Block) -> Any:
    return rearranging.occupied(block, 1)


def reshape(algebra: Algebra, x: Matrix, shape: Shape, by_row: bool) -> PartitionedMatrix:
    (matrix,) = aligned(algebra, x)
    sparse = matrix.is_sparse and shape[1] > 1
    size = matrix.bytes + 4 * shape[0] if sparse else 8 * shape[0] * shape[1]
    bounds = even_bounds(algebra.runtime, shape[0], size)
    route = _route_runs if by_row and not matrix.is_sparse else partial(_route_cells, x.shape[0], by_row)
    source = Source([matrix.parts], partial(route, bounds, shape[1]), matrix.bounds)
    shapes = [(stop - start, shape[1]) for start, stop in pairwise(bounds)]
    return assemble(*exchange([source], len(shapes), partial(_placed, sparse), shapes), sparse)


def _route_runs(bounds: Bounds, cols: int, site: Site, block: Dense) -> Iterator[tuple[int, Any]]:
    """Messages are cells with their places in the partition that gets them, counted along its rows."""
    start, cells, edges = site.argument * block.shape[1], block.ravel(), [row * cols for row in bounds]
    for target in range(bisect_right(edges, start) - 1, bisect_left(edges, start + len(cells))):
        low, high = max(start, edges[target]), min(start + len(cells), edges[target + 1])
        yield (
            target,
            (slice(low - edges[target], high - edges[target]), cells[low - start : high - start].copy()),
        )


def _route_cells(
    old_rows: int, by_row: bool, bounds: Bounds, cols: int, site: Site, block: Any
) -> Iterator[tuple[int, Any]]:
    if is_sparse(block):
        i, j, cells = stored_rows(block).astype(np.int64), block.indices.astype(np.int64), block.data
    else:
        (i, j), cells = np.divmod(np.arange(block.size), block.shape[1]), block.ravel()
    i += site.argument
    i, j = (
        np.divmod(i * block.shape[1] + j, cols) if by_row else np.divmod(j * old_rows + i, bounds[-1])[::-1]
    )
    for target, places in by_partition(i, bounds):
        yield target, ((i[places] - bounds[target]) * cols + j[places], cells[places])


def _placed(sparse: bool, site: Site, messages: Iterator[Any]) -> Made:
    if sparse:
        from scipy.sparse import csr_array

        places, cells = map(np.concatenate, zip((np.zeros(0, np.int64), np.zeros(0)), *messages, strict=True))
        return described(csr_array((cells, np.divmod(places, site.argument[1])), shape=site.argument), True)
    block = np.zeros(site.argument)
    for places, cells in messages:
        block.reshape(-1)[places] = cells
    return described(block, False)
