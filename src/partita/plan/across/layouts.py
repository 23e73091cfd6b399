"""Operations that only move rows and columns."""

from __future__ import annotations

from typing import Any

from partita.dataset.matrix import PartitionedMatrix, map_blocks, stack_rows, transposed
from partita.dataset.orders import Site
from partita.graph.nodes import Node
from partita.graph.structure import DIAGONAL, IF_FINITE, RBIND, ROWS, SAME, TRANSPOSE
from partita.plan.across.registry import across
from partita.plan.placement import Placement


@across(SAME, IF_FINITE)
def unchanged(placement: Placement, node: Node) -> Any:
    return node.inputs[0].value


@across(TRANSPOSE)
def transpose(placement: Placement, node: Node) -> PartitionedMatrix | None:
    """The transpose of a whole matrix is a view, and that of a small one is cheaper on the driver."""
    (operand,) = node.inputs
    if not operand.is_partitioned or placement.runtime.stays_on_driver(operand.bytes):
        return None
    return transposed(placement.runtime, placement.partitioned(operand))


@across(RBIND)
def bind_rows(placement: Placement, node: Node) -> PartitionedMatrix:
    return stack_rows(placement.runtime, [(placement.partitioned(x), 0, x.shape[0]) for x in node.inputs])


@across(ROWS)
def some_rows(placement: Placement, node: Node) -> Any:
    (operand,), (start, stop) = node.inputs, node.parameters
    if not operand.is_partitioned:
        return None
    matrix = placement.partitioned(operand)
    if not node.large or placement.runtime.stays_on_driver(matrix.bytes * (stop - start) // matrix.shape[0]):
        return matrix.collect(start, stop)
    return stack_rows(placement.runtime, [(matrix, start, stop)])


@across(DIAGONAL)
def diagonal(placement: Placement, node: Node) -> PartitionedMatrix | None:
    if not node.inputs[0].is_partitioned:
        return None
    matrix = placement.partitioned(node.inputs[0])
    return map_blocks(_diagonal_cells, [matrix], False, matrix.bounds)


def _diagonal_cells(site: Site, block: Any) -> Any:
    return block.diagonal(site.argument).reshape(-1, 1).copy()
