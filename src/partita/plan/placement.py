"""Where a stored matrix is: whole on the driver, in partitions on the engine, or both."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from partita.blocks.matrices import Block, shape_text
from partita.blocks.room import TooLarge
from partita.blocks.spelling import bytes_text
from partita.dataset.runtime import Runtime
from partita.graph.nodes import Node
from partita.plan.buffers import Buffers

if TYPE_CHECKING:
    from partita.dataset.matrix import Bounds, PartitionedMatrix
    from partita.plan.report import Report

_REMEMBERED_COPIES = 16
_LARGEST_PARTITION = 3  # times the usual size; beyond this a pass splits its inputs again


@contextmanager
def making(node: Node) -> Iterator[None]:
    """A lack of memory is reported where the node was written, not where its value was asked for."""
    try:
        yield
    except TooLarge as error:
        error.position = error.position or node.position
        raise
    except MemoryError:
        size = f"{shape_text(node.shape)} matrix ({bytes_text(node.bytes)})"
        raise TooLarge(f"there is not enough memory for this {size}", node.position) from None


def check_storable(runtime: Runtime, node: Node) -> None:
    with making(node):
        runtime.check_storable(node.bytes, node.shape[0], f"a {shape_text(node.shape)} matrix")


class Placement:
    def __init__(self, runtime: Runtime, report: Report | None, buffers: Buffers) -> None:
        self.buffers = buffers
        self.runtime = runtime
        self.report = report
        # A plain array's node lives only while it is in use, and its copy on the engine would go with it.
        self._copied: deque[Node] = deque(maxlen=_REMEMBERED_COPIES)

    def whole(self, node: Node) -> Block:
        """A stored node's block, gathered within the budget if it is partitioned."""
        value: Any = node.value
        if not node.is_partitioned:
            return value
        self.runtime.check_fits(value.bytes, f"a {shape_text(node.shape)} matrix")
        block = value.collect()
        if self.report is not None:
            self.report.moved(node, "gathered on the driver", "an operation needs it whole")
        if self.runtime.has_room(value.bytes) or not node.large:
            self.runtime.charge(block, value.bytes)
            node.value, node.copy = block, value if self.runtime.on_cluster and node.large else None
        return block

    def bounds_for(self, sources: Sequence[Node], rows: int, row_bytes: float) -> Bounds:
        """Partitions for a pass that holds `row_bytes` a row: its largest source's, if small enough."""
        from partita.dataset.matrix import even_bounds

        for node in sorted(sources, key=lambda node: -node.bytes):
            if (matrix := node.partitions) is not None:
                tallest = max(stop - start for start, stop in pairwise(matrix.bounds))
                if tallest == 1 or tallest * row_bytes <= _LARGEST_PARTITION * self.runtime.partition_bytes:
                    return matrix.bounds
                break
        return even_bounds(self.runtime, rows, rows * row_bytes)

    def partitioned(self, node: Node, bounds: Bounds | None = None) -> PartitionedMatrix:
        """A stored node's matrix on the engine. It stays there, so the next pass moves nothing."""
        from partita.dataset.matrix import distribute

        engine, matrix = self.runtime.engine, node.partitions
        if matrix is not None and matrix.engine is engine and bounds in (None, matrix.bounds):
            return matrix
        bounds = bounds or self.bounds_for([node], node.shape[0], 8 * node.row_cells())
        if matrix is None:
            matrix = distribute(engine, self.whole(node), bounds)
            how, why = "put on the engine", "a pass there reads it"
        else:
            matrix = matrix.on(engine).with_bounds(bounds)
            how, why = "split again on the engine", "a pass needs its rows beside those of a larger matrix"
        if self.report is not None and (self.runtime.on_cluster or node.is_partitioned):
            self.report.moved(node, how, why)
        if node.is_partitioned:
            node.value = matrix
        elif self.runtime.on_cluster:
            node.copy = matrix
            self._copied.append(node)
        return matrix
