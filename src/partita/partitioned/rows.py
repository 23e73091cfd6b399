"""Applying a function of blocks to each partition of matrices that share their rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from partita.algebra import Algebra, Matrix
from partita.blocks.matrices import Block
from partita.dataset.matrix import Bounds, PartitionedMatrix, map_blocks
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Merge, run_pass
from partita.dataset.routing import by_target


def aligned(algebra: Algebra, *matrices: Matrix, cells: float = 0) -> list[PartitionedMatrix]:
    """Computed matrices in the same partitions, which have room for `cells` more in each row."""
    placement, nodes = algebra.planner.placement, [algebra.node(matrix) for matrix in matrices]
    row_bytes = 8 * (cells + sum(node.row_cells() for node in nodes))
    bounds = placement.bounds_for(nodes, nodes[0].shape[0], row_bytes)
    return [placement.partitioned(node, bounds) for node in nodes]


def mapped(
    function: Callable[..., Block], matrices: Sequence[PartitionedMatrix], may_be_sparse: bool = False
) -> PartitionedMatrix:
    """The matrix of each partition's `function(first row, *blocks)`. Those of no rows are left so."""
    return map_blocks(partial(_block, function), matrices, may_be_sparse, matrices[0].bounds)


def reduced(
    function: Callable[..., Any], matrices: Sequence[PartitionedMatrix], merge: Merge | None = None
) -> Any:
    """Each partition's `function(first row, *blocks)`, merged or in a list. One of no rows gives None."""
    parts, merge = [matrix.parts for matrix in matrices], merge and partial(_quietly, merge)
    return run_pass(partial(_partial, function), parts, merge=merge, arguments=matrices[0].bounds)[1]


def each(
    algebra: Algebra, function: Callable[[Block], Block], x: Matrix, cells: float = 0
) -> PartitionedMatrix:
    """`function` on each partition of one matrix, with `cells` in each row of its result."""
    (matrix,) = aligned(algebra, x, cells=cells)
    return mapped(partial(_anywhere, function), [matrix], matrix.is_sparse)


def by_partition(rows: Any, bounds: Bounds) -> Iterator[tuple[int, Any]]:
    """Each partition that holds some of these rows, with their places among them, in order."""
    return by_target(np.searchsorted(bounds, rows, "right") - 1)


def _anywhere(function: Callable[[Block], Block], first: int, block: Block) -> Block:
    return function(block)


@np.errstate(all="ignore")
def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _block(function: Callable[..., Block], site: Site, *blocks: Block) -> Block:
    return _quietly(function, site.argument, *blocks) if blocks[0].shape[0] else np.empty((0, 0))


def _partial(function: Callable[..., Any], site: Site, *blocks: Block) -> Made:
    return Made(partial=_quietly(function, site.argument, *blocks) if blocks[0].shape[0] else None)
