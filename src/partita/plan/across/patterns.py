"""Work on the stored cells of a partitioned sparse matrix: each partition has its own run of the column."""

from __future__ import annotations

from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from partita.blocks import sparse
from partita.blocks.matrices import Block, Dense, Sparse
from partita.dataset.matrix import PartitionedMatrix, map_blocks
from partita.dataset.orders import Made, Site
from partita.dataset.parts import run_pass
from partita.graph.nodes import Node
from partita.graph.sparsity import COORDINATES, VALUES_AT, WITH_VALUES
from partita.plan.across.registry import across
from partita.plan.placement import Placement


@across(COORDINATES)
def coordinates(placement: Placement, node: Node) -> PartitionedMatrix:
    pattern = placement.partitioned(node.inputs[0])
    return map_blocks(_coordinates, [pattern], False, pattern.bounds)


def _coordinates(site: Site, pattern: Sparse) -> Dense:
    cells: Any = COORDINATES.evaluate([pattern])
    cells[:, 0] += site.argument
    return cells


@across(VALUES_AT)
def values_at(placement: Placement, node: Node) -> PartitionedMatrix:
    x, pattern = node.inputs
    if x.shape[0] != pattern.shape[0]:
        return map_blocks(
            partial(_values_at_row, placement.whole(x)), [placement.partitioned(pattern)], False
        )
    bounds = placement.bounds_for(node.inputs, x.shape[0], 8 * (x.row_cells() + pattern.row_cells()))
    return map_blocks(_values_at, [placement.partitioned(operand, bounds) for operand in node.inputs], False)


def _values_at(site: Site, block: Block, pattern: Sparse) -> Dense:
    if not pattern.nnz:
        return np.empty((0, 1))
    return np.broadcast_to(sparse.values_at(block, pattern), pattern.nnz)[:, None]


def _values_at_row(row: Block, site: Site, pattern: Sparse) -> Dense:
    return _values_at(site, row, pattern)


@across(WITH_VALUES)
def with_values(placement: Placement, node: Node) -> PartitionedMatrix:
    pattern = placement.partitioned(node.inputs[0])
    _, counts = run_pass(_count_cells, [pattern.parts])
    column = placement.partitioned(node.inputs[1], (0, *accumulate(counts)))
    return map_blocks(_with_values, [pattern, column], True)


def _count_cells(site: Site, pattern: Sparse) -> Made:
    return Made(partial=pattern.nnz)


def _with_values(site: Site, pattern: Sparse, column: Dense) -> Block:
    return sparse.with_values(pattern, column.ravel())
