"""Computing nodes: rewrite, then run what is ready, until the wanted ones have values."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import partita.plan.rules  # noqa: F401  (declares the rules)
from partita.blocks.matrices import Dense, all_finite, shape_text
from partita.dataset.runtime import Runtime
from partita.graph.cellwise import Cellwise
from partita.graph.nodes import Graph, Node, pending_under
from partita.graph.operation import Kind
from partita.graph.products import CROSS
from partita.graph.structure import IF_FINITE, TRANSPOSE
from partita.plan.buffers import Buffers
from partita.plan.cutting import STORE_COST, Cut, next_cut, read_cost, ready_scans
from partita.plan.large_products import fold_transposes, is_forced, keep_large_out_of_passes
from partita.plan.placement import Placement, check_storable, making
from partita.plan.rewriting import settle, undo_finite_only
from partita.plan.sweeps import sweep

if TYPE_CHECKING:
    from partita.plan.report import Report

_NEWEST_HELD = 100  # looking no further keeps a long list of pending matrices from slowing each plan
_DEAR = (CROSS, IF_FINITE)
_PASS_OVERHEAD = 500_000  # in cells read


class Planner:
    def __init__(self, graph: Graph, runtime: Runtime, report: Report | None) -> None:
        self.graph = graph
        self.runtime = runtime
        self.report = report
        self.placement = Placement(runtime, report, Buffers(graph, runtime))

    def compute(self, targets: Sequence[Node]) -> None:
        while targets := [node for node in targets if node.value is None]:
            self._advance(targets, *self._survey(targets))

    def compute_rows(self, node: Node, rows: range) -> Dense | None:
        """Some rows of a pending node, or None if it is better, or has become better, to store it."""
        while True:
            order, _ = self._survey([node])
            if node.kind is not Kind.ROW_LOCAL or node.is_sparse or self._fills_at_once(node):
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
        if not self.runtime.has_room(int(8 * len(rows) * (read_cost(scans[node]) + node.shape[1]))):
            return None
        cut = Cut(members, [], {node: "only some of its rows are needed"}, [])
        return sweep(self.placement, cut, rows, on_driver=True)[node]

    def _fills_at_once(self, node: Node) -> bool:
        return node.op.stores_eagerly and self.runtime.has_room(node.bytes)

    def _survey(self, targets: Sequence[Node]) -> tuple[list[Node], set[Node]]:
        """All pending nodes that may still be needed, settled, and those that the program holds."""
        handles = self.graph.held
        held = []
        for handle, node in islice(
            reversed(handles.copy().items()), _NEWEST_HELD
        ):  # a collection may edit it
            if node.value is None:
                held.append(node)
            else:
                handles.pop(handle, None)
        roots = [*targets, *reversed(held)]
        order = pending_under(roots)
        if not all(node.settled for node in order):
            settle(order, set(roots), self.graph, self.runtime.disabled_rules)
            order = pending_under(roots)
            keep_large_out_of_passes(order, self.runtime)
        return order, set(held)

    def _advance(self, targets: Sequence[Node], order: list[Node], held: set[Node]) -> None:
        """Compute all that is ready on the driver, then run one pass."""
        needed = pending_under(targets)
        if fold_transposes(needed):
            return
        whole = {*targets, *_needed_whole(needed)}
        for node in needed:
            direct = node.kind is Kind.GATHER or (node in whole and self._fills_at_once(node))
            if direct and all(operand.value is not None for operand in node.inputs):
                if node.op is IF_FINITE and not _is_finite(node.inputs[0]):
                    undo_finite_only(node)
                    return
                self._evaluate(node)
                if node.is_partitioned and fold_transposes(needed):
                    return
        if waiting := [node for node in needed if node.value is None and node in whole]:
            cut = next_cut([node for node in order if node.value is None], waiting, held, self.runtime)
            last = cut.members[-1]
            rows = (last.inputs[0] if last.kind is Kind.REDUCE else last).shape[0]
            with making(last):
                values = sweep(self.placement, cut, range(rows))
            for node, value in values.items():
                self._store(node, value)

    def _evaluate(self, node: Node) -> None:
        started = time.perf_counter()
        value = None
        if node.large or any(x.is_partitioned for x in node.inputs) or is_forced(node, self.runtime):
            value = self._on_engine(node)
        if value is None:
            blocks = [self.placement.whole(operand) for operand in node.inputs]
            with making(node):
                value = node.op.on_whole(blocks, *node.parameters)
        if self.report is not None:
            self.report.ran_whole(node, value, time.perf_counter() - started)
        self._store(node, value)

    def _on_engine(self, node: Node) -> Any:
        """The value of a node that no pass runs, unless the driver can and should compute it."""
        sparse = [operand.is_sparse for operand in node.inputs]
        follows_inputs = any(sparse) and not node.op.defers_sparse([x.shape for x in node.inputs], sparse)
        size = sum(operand.bytes for operand in node.inputs) if follows_inputs else node.bytes
        here = node.op.is_view or node.op.stores_eagerly or self.runtime.stays_on_driver(size)
        if here and not any(x.is_partitioned for x in node.inputs) and not is_forced(node, self.runtime):
            return None
        from partita.plan.across import on_engine

        if not follows_inputs:
            check_storable(self.runtime, node)
        value = on_engine(self.placement, node)
        if value is None and not follows_inputs and not node.op.is_view:
            self.runtime.check_fits(size, f"the {shape_text(node.shape)} result of {node.op.name}")
        return value

    def _store(self, node: Node, value: Any) -> None:
        # Other large results are cheap to compute again, and keeping them would crowd these out.
        dear = node.op in _DEAR or (node.op is TRANSPOSE and node.is_sparse)
        is_trivial = node.kind is Kind.GATHER and isinstance(node.op, Cellwise) and not node.is_sparse
        worth_finding = dear or not (node.large or is_trivial)
        node.store(value)
        if not node.large:
            self.placement.whole(node)
        if worth_finding:
            self.graph.remember(node, self.runtime.memory // 16)


def _needed_whole(needed: Sequence[Node]) -> Iterator[Node]:
    """Those of the nodes, and of their inputs, that cannot stream through a pass."""
    for node in needed:
        if node.kind is not Kind.ROW_LOCAL:
            yield node
        yield from (operand for operand, by_row in zip(node.inputs, node.aligned, strict=True) if not by_row)


def _is_finite(node: Node) -> bool:
    value: Any = node.value
    return value.is_finite() if node.is_partitioned else all_finite(value)
