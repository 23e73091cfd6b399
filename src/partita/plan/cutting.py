"""Choosing the next pass: which results share a scan, and which row-aligned ones are stored."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from partita.dataset.runtime import Runtime
from partita.graph.nodes import Node, pending_under
from partita.graph.operation import Kind

STORE_COST = 3.0  # of writing a cell to fresh memory, in units of reading one
_SPILL_COST = 100.0  # of writing it to disk, with a margin for reading it back
_NARROW = 4
_HEAVIEST_RIDER = 16  # work over this many times its scan gains nothing from sharing the scan

Scan = frozenset[Node]


class Cut(NamedTuple):
    """The nodes of one pass, inputs first, with the reasons that a plan shows."""

    members: list[Node]
    riders: list[Node]  # results that nobody waits for yet
    stored: dict[Node, str]
    virtual: list[Node]  # needed again, but cheaper to compute again


def ready_scans(order: Sequence[Node]) -> dict[Node, Scan]:
    """The nodes that a pass could compute now, each with what it reads by row: blocks, or generators."""
    scans: dict[Node, Scan] = {}
    for node in order:
        if node.kind is Kind.GATHER or node.value is not None:
            continue
        scan: Scan = frozenset()
        for operand, aligned in zip(node.inputs, node.aligned, strict=True):
            if operand.value is not None:
                scan = scan | {operand} if aligned else scan
            elif aligned and operand.kind is Kind.ROW_LOCAL and operand in scans:
                scan |= scans[operand]
            else:
                break
        else:
            scans[node] = scan or frozenset([node])
    return scans


def read_cost(scan: Scan) -> float:
    return sum([source.row_cells() for source in scan if source.value is not None])


def _cheapest_group(roots: list[Node], scans: dict[Node, Scan]) -> tuple[list[Node], Scan]:
    """Roots whose scans overlap. Cheap groups go first, since they may let more work join a dear one."""
    groups: list[tuple[list[Node], Scan]] = []
    for root in roots:
        members, scan = [root], scans[root]
        for group in [group for group in groups if group[1] & scan]:
            groups.remove(group)
            members, scan = group[0] + members, group[1] | scan
        groups.append((members, scan))
    return min(groups, key=lambda group: sum([source.size for source in group[1]]))


def _rides(node: Node, own: Scan, shared: Scan, held: Collection[Node]) -> bool:
    """Whether a result that will be needed is nearly free while `shared` is being read."""
    widest = max(source.row_cells() for source in own)
    if not all(source in shared for source in own if source.row_cells() == widest):
        return False
    small = node.kind is Kind.REDUCE or (node in held and 2 * node.shape[1] < min(widest, 2 * _NARROW + 1))
    return small and node.work() <= _HEAVIEST_RIDER * widest


def next_cut(order: Sequence[Node], whole: Sequence[Node], held: Collection[Node], runtime: Runtime) -> Cut:
    """The pass to run next. `whole` are the nodes whose values are needed now; some of them are ready."""
    scans = ready_scans(order)
    roots, scan = _cheapest_group([node for node in whole if node in scans], scans)
    members = pending_under(roots)
    inside = set(members)
    riders = [node for node, own in scans.items() if node not in inside and _rides(node, own, scan, held)]
    if riders:
        members = pending_under(roots + riders)
        inside = set(members)
    stored = {node: "its value is needed whole" for node in roots if node.kind is Kind.ROW_LOCAL}
    stored |= {node: "it is narrow and a variable holds it" for node in riders if node.kind is Kind.ROW_LOCAL}
    later = {operand for node in order if node not in inside for operand in node.inputs}
    virtual = _choose_stored(members, later.union(held), stored, runtime)
    return Cut(members, riders, stored, virtual)


def _choose_stored(
    members: list[Node], later: set[Node], stored: dict[Node, str], runtime: Runtime
) -> list[Node]:
    """Add to `stored` the nodes that are needed later and dear to compute again; return the other such.

    A wide node is stored once the work spent on it exceeds the cost of storing it, which is never
    worse than twice the best choice made with hindsight.
    """
    virtual = []
    again: dict[Node, tuple[Scan, float, float]] = {}  # what computing it again reads, costs, and has cost
    for node in members:
        if node.kind is Kind.REDUCE:
            continue
        scan, work, spent = frozenset[Node](), node.work(), node.spent
        for operand in {
            operand for operand, aligned in zip(node.inputs, node.aligned, strict=True) if aligned
        }:
            reads, costs, has_cost = again.get(operand) or (frozenset([operand]), 0.0, 0.0)
            scan, work = scan | reads, work + costs
            spent = max(spent, has_cost if operand not in later else 0.0)
        width = node.row_cells()
        if node in later and node not in stored and not node.is_cells:
            saving = max(0.0, work + sum([source.row_cells() for source in scan]) - width)
            node.spent = spent + saving
            spills = 2 * node.bytes > runtime.memory and not runtime.on_cluster
            if width <= _NARROW and saving >= width:
                stored[node] = "it is narrow and is needed again"
            elif node.spent >= (_SPILL_COST if spills else STORE_COST) * width:
                stored[node] = "computing it again has come to cost more than storing it"
            else:
                virtual.append(node)
        if node not in stored:
            again[node] = scan, work, spent
    return virtual
