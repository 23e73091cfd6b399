"""Computing nodes: rewrite, then run what is ready, until the wanted ones have values."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

import partita.plan.rules  # noqa: F401  (declares the rules)
from partita.blocks import sparse
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, is_sparse, shape_text, to_dense
from partita.dataset.passes import Partition, partition_bounds, run_pass
from partita.dataset.runtime import Runtime
from partita.graph.nodes import Graph, Node, pending_under
from partita.graph.operation import Kind
from partita.graph.products import CROSS
from partita.graph.sparsity import COORDINATES
from partita.graph.structure import IF_FINITE, TRANSPOSE
from partita.plan.cutting import STORE_COST, Cut, next_cut, read_cost, ready_scans
from partita.plan.program import describe
from partita.plan.rewriting import settle, undo_finite_only
from partita.plan.task import Task

if TYPE_CHECKING:
    from partita.plan.report import Report

_NEWEST_HELD = 100  # looking no further keeps a long list of pending matrices from slowing each plan
_DEAR = (CROSS, IF_FINITE, COORDINATES)
_PASS_OVERHEAD = 500_000  # in cells read


class Planner:
    def __init__(self, graph: Graph, runtime: Runtime, report: Report | None) -> None:
        self.graph = graph
        self.runtime = runtime
        self.report = report

    def compute(self, targets: Sequence[Node]) -> None:
        while targets := [node for node in targets if node.value is None]:
            self._advance(targets, *self._survey(targets))

    def compute_rows(self, node: Node, rows: range) -> Dense | None:
        """Some rows of a pending node, or None if it is better, or has become better, to store it."""
        while True:
            order, _ = self._survey([node])
            if node.kind is not Kind.ROW_LOCAL or node.op.stores_eagerly:
                return None
            scans = ready_scans(order)
            if node in scans:
                break
            self.compute(list(_needed_whole(pending_under([node]))))
        members = pending_under([node])
        work = read_cost(scans[node]) + sum(member.work() for member in members)
        node.spent += (len(rows) * work + _PASS_OVERHEAD) / node.shape[0]
        if node.spent >= STORE_COST * node.shape[1] and 2 * 8 * node.size <= self.runtime.memory:
            return None
        return self._sweep(Cut(members, [], {node: "only some of its rows are needed"}, []), rows)[node]

    def _survey(self, targets: Sequence[Node]) -> tuple[list[Node], set[Node]]:
        """All pending nodes that may still be needed, settled, and those that the program holds."""
        handles = self.graph.held
        held = []
        for handle, node in list(islice(reversed(handles.items()), _NEWEST_HELD)):
            if node.value is None:
                held.append(node)
            else:
                handles.pop(handle, None)
        roots = [*targets, *reversed(held)]
        order = pending_under(roots)
        if not all(node.settled for node in order):
            settle(order, set(roots), self.graph, self.runtime.disabled_rules)
            order = pending_under(roots)
        return order, set(held)

    def _advance(self, targets: Sequence[Node], order: list[Node], held: set[Node]) -> None:
        """Compute all that is ready on the driver, then run one pass."""
        needed = pending_under(targets)
        whole = {*targets, *_needed_whole(needed)}
        for node in needed:
            direct = node.kind is Kind.GATHER or (node.op.stores_eagerly and node in whole)
            if direct and all(operand.value is not None for operand in node.inputs):
                if node.op is IF_FINITE and not _is_finite(node.inputs[0].value):
                    undo_finite_only(node)
                    return
                self._evaluate(node)
        if waiting := [node for node in needed if node.value is None and node in whole]:
            cut = next_cut([node for node in order if node.value is None], waiting, held, self.runtime.memory)
            last = cut.members[-1]
            rows = (last.inputs[0] if last.kind is Kind.REDUCE else last).shape[0]
            for node, value in self._sweep(cut, range(rows)).items():
                self._store(node, value)

    def _evaluate(self, node: Node) -> None:
        started = time.perf_counter()
        try:
            value = node.op.evaluate([operand.value for operand in node.inputs], *node.parameters)
        except MemoryError:
            raise _too_large(node) from None
        if self.report is not None:
            self.report.ran_whole(node, time.perf_counter() - started)
        self._store(node, value)

    def _store(self, node: Node, value: Block) -> None:
        # Other large results are cheap to compute again, and keeping them would crowd these out.
        dear = node.op in _DEAR or (node.op is TRANSPOSE and node.is_sparse)
        worth_finding = dear or not node.large
        node.store(value)
        if worth_finding:
            self.graph.remember(node)

    def _sweep(self, cut: Cut, rows: range) -> dict[Node, Dense]:
        started = time.perf_counter()
        program, binding = describe(cut.members, list(cut.stored))
        task = Task(program, [to_dense(node.value) for node in binding.parameters], self.runtime.native)
        lowered = task.lowered
        lowering = time.perf_counter() - started
        inputs = [_by_row(node) for node in binding.sources]
        outputs = [_allocate(node, len(rows)) for node in binding.kept]
        work = read_cost(frozenset(binding.sources)) + sum([node.work() for node in cut.members])
        work += STORE_COST * sum([node.shape[1] for node in binding.kept])
        partial_cells = sum([node.size for node in binding.reductions])
        partitions = [
            Partition(
                run.start,
                run.stop,
                tuple([block[run.start : run.stop] for block in inputs]),
                tuple([block[run.start - rows.start : run.stop - rows.start] for block in outputs]),
            )
            for run in partition_bounds(rows, work, partial_cells, lowered.tile_rows)
        ]
        with _sharing_cores(lowered.uses_numpy and len(partitions) > 1):
            partials = run_pass(self.runtime.engine, task, partitions, task.merge)
        if self.report is not None:
            seconds = time.perf_counter() - started
            self.report.ran_pass(cut, binding, lowered, len(rows), len(partitions), seconds, lowering)
        return dict(zip([*binding.kept, *binding.reductions], [*outputs, *partials], strict=True))


def _needed_whole(needed: Sequence[Node]) -> Iterator[Node]:
    """Those of the nodes, and of their inputs, that cannot stream through a pass."""
    for node in needed:
        if node.kind is not Kind.ROW_LOCAL:
            yield node
        yield from (operand for operand, by_row in zip(node.inputs, node.aligned, strict=True) if not by_row)


def _is_finite(block: Any) -> bool:
    return bool(np.isfinite(block.data if is_sparse(block) else block).all())


def _by_row(node: Node) -> Dense | sparse.SparseRows:
    """A stored node's block as kernels need it: row-major and aligned. Only its layout changes."""
    block: Any = node.value
    if node.is_sparse:
        return sparse.by_row(block)
    if not (block.flags.c_contiguous and block.flags.aligned):
        block = node.value = block.copy()
    return block


def _too_large(node: Node) -> PartitaError:
    size = f"{shape_text(node.shape)} matrix ({8 * node.size / 1e9:,.1f} GB)"
    return PartitaError(f"there is not enough memory for this {size}", node.position)


def _allocate(node: Node, rows: int) -> Dense:
    try:
        return np.empty((rows, node.shape[1]))
    except MemoryError:
        raise _too_large(node) from None


def _sharing_cores(calls_blas: bool) -> AbstractContextManager[None]:
    if not calls_blas:
        return nullcontext()
    from partita.kernels.blas import one_blas_thread

    return one_blas_thread
