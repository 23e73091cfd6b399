"""Running one cut: on the driver's threads if its matrices are there and fit, and else on the engine."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import pairwise
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from partita import traffic
from partita.blocks import sparse
from partita.blocks.matrices import Dense, is_sparse, to_dense
from partita.blocks.room import check_dense
from partita.blocks.spelling import bytes_text
from partita.dataset.passes import Partition, partition_bounds
from partita.graph.nodes import Node
from partita.plan.cutting import STORE_COST, Cut, read_cost
from partita.plan.placement import Placement, check_storable, making
from partita.plan.program import Binding, describe
from partita.plan.task import Task

if TYPE_CHECKING:
    from partita.dataset.orders import Made, Site


_PARTIALS = 3  # a running total, its copy, and the merge of two


class Ran(NamedTuple):
    values: list[Any]  # of the kept nodes, then of the reductions
    partitions: int
    where: str


def sweep(placement: Placement, cut: Cut, rows: range, on_driver: bool = False) -> dict[Node, Any]:
    """The cut's stored nodes and reductions, over some rows if it is `on_driver`, and else over all."""
    started, runtime = time.perf_counter(), placement.runtime
    program, binding = describe(cut.members, list(cut.stored))
    for node in binding.reductions:
        check_dense(node.shape, copies=_PARTIALS)
    parameters = [to_dense(placement.whole(node)) for node in binding.parameters]
    reason = None if on_driver else _needs_engine(placement, cut, binding)
    task = Task(program, parameters, runtime.native)
    lowered = task.lowered if reason is None or placement.report is not None else None
    lowering = time.perf_counter() - started
    with nullcontext() if placement.report is None else traffic.measure_traffic() as cost:
        if reason is None:
            ran = _on_driver(placement, task, cut, binding, rows)
        else:
            ran = _on_engine(placement, task, cut, binding, len(rows), reason)
    if placement.report is not None and lowered is not None and cost is not None:
        seconds = time.perf_counter() - started
        placement.report.ran_pass(cut, binding, lowered, len(rows), ran, seconds, lowering, cost)
    return dict(zip([*binding.kept, *binding.reductions], ran.values, strict=True))


def _needs_engine(placement: Placement, cut: Cut, binding: Binding) -> str | None:
    runtime = placement.runtime
    if any(node.is_partitioned for node in binding.sources):
        return "a matrix that it reads lives there"
    if not runtime.has_room(size := sum([node.bytes for node in binding.kept])):
        return f"the budget of {bytes_text(runtime.memory)} has no room for {bytes_text(size)} more"
    if max([node.bytes for node in (*binding.sources, *cut.members)]) > runtime.driver_bytes:
        return f"it works on a matrix of over {bytes_text(runtime.driver_bytes)}"
    return None


def _on_driver(placement: Placement, task: Task, cut: Cut, binding: Binding, rows: range) -> Ran:
    runtime, lowered = placement.runtime, task.lowered
    inputs = [_rows_of(node, rows) for node in binding.sources]
    outputs = [_allocate(placement, node, len(rows)) for node in binding.kept]
    work = read_cost(frozenset(binding.sources)) + sum([node.work() for node in cut.members])
    work += STORE_COST * sum([node.row_cells() for node in binding.kept])
    partial_cells = sum([node.size for node in binding.reductions])
    partitions = partition_bounds(range(len(rows)), work, partial_cells, lowered.tile_rows)
    whole = Partition(rows.start, rows.stop, tuple(inputs), tuple(outputs))
    with _sharing_cores(lowered.uses_numpy and len(partitions) > 1):
        partials = task.in_runs(whole, partitions, runtime.threads)
    if runtime.on_cluster:
        traffic.count(passes=1)
    else:
        traffic.count(1, sum([block.nbytes for block in task.parameters]), 8 * partial_cells)
    kept = [
        block if node.pattern is None else sparse.with_values(node.pattern.value, block)
        for node, block in zip(binding.kept, outputs, strict=True)
    ]
    return Ran([*kept, *partials], len(partitions), "on the driver, which holds its matrices")


def _on_engine(placement: Placement, task: Task, cut: Cut, binding: Binding, rows: int, reason: str) -> Ran:
    from partita.dataset.matrix import PartitionedMatrix, even_bounds
    from partita.dataset.parts import generate, run_pass

    runtime = placement.runtime
    for node in binding.kept:
        check_storable(runtime, node)
    row_bytes = 8 * sum([node.row_cells() for node in (*binding.sources, *binding.kept)])
    if binding.sources:
        bounds = placement.bounds_for(binding.sources, rows, row_bytes)
    else:  # what is generated now is likely to be stored, and read beside these results, later
        bounds = even_bounds(runtime, rows, max([node.bytes for node in cut.members]))
    inputs = [placement.partitioned(node, bounds).parts for node in binding.sources]
    if runtime.on_cluster:  # a replay may read them after the caller has changed its arrays
        task = Task(task.program, [block.copy() for block in task.parameters], task.native)
    parts, partials = run_pass(
        partial(_run_partition, task),
        inputs or [generate(runtime.engine, len(bounds) - 1, _nothing)],
        outputs=len(binding.kept),
        merge=task.merge,
        arguments=list(pairwise(bounds)),
    )
    kept = [
        PartitionedMatrix(
            one, bounds, node.shape[1], run_pass(_count, [one], merge=add)[1] if node.is_sparse else None
        )
        for one, node in zip(parts, binding.kept, strict=True)
    ]
    return Ran([*kept, *partials], len(bounds) - 1, f"on the engine ({runtime.engine}), because {reason}")


def _nothing(site: Site) -> None:
    return None


def _count(site: Site, block: Any) -> Made:
    from partita.dataset.orders import Made

    return Made(partial=block.nnz)


def _run_partition(task: Task, site: Site, *blocks: Any) -> Made:
    from partita.dataset.orders import Made

    start, stop = site.argument
    program = task.program
    inputs = tuple(
        _as_kernels_read(block, source.index_size)
        for block, source in zip(blocks, program.sources, strict=False)
    )
    patterns = [None if (i := program.pattern(value)) is None else blocks[i] for value in program.kept]
    outputs = tuple(
        np.empty(program.shape(value, stop - start) if pattern is None else pattern.nnz)
        for value, pattern in zip(program.kept, patterns, strict=True)
    )
    partials = task(Partition(start, stop, inputs, outputs)) if start < stop else None
    pairs = zip(patterns, outputs, strict=True)
    return Made(
        tuple(x if p is None else sparse.as_csr(sparse.with_values(p, x)) for p, x in pairs), partials
    )


def _as_kernels_read(block: Any, index_size: int) -> Dense | sparse.SparseRows:
    if is_sparse(block):
        return sparse.by_row(block, index_size)
    return np.require(block, np.float64, ["C_CONTIGUOUS", "ALIGNED"])


def _rows_of(node: Node, rows: range) -> Dense | sparse.SparseRows:
    """Rows of a stored node as kernels need them: row-major and aligned. Only the layout changes."""
    block: Any = node.value
    if node.is_partitioned:
        block = block.collect(rows.start, rows.stop)
        return _as_kernels_read(sparse.as_csr(block) if node.is_sparse else block, node.index_size)
    if not node.is_sparse and not (block.flags.c_contiguous and block.flags.aligned):
        block = node.value = block.copy()
    return (sparse.by_row(block, node.index_size) if node.is_sparse else block)[rows.start : rows.stop]


def _allocate(placement: Placement, node: Node, rows: int) -> Dense:
    """Room for a node's rows, or for its values if it is sparse."""
    with making(node):
        return placement.buffers.take((node.nonzeros,) if node.is_sparse else (rows, node.shape[1]))


def _sharing_cores(calls_blas: bool) -> AbstractContextManager[None]:
    if not calls_blas:
        return nullcontext()
    from partita.kernels.blas import one_blas_thread

    return one_blas_thread
