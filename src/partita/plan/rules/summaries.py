"""Rules that write summaries in terms of sums and extremes, which fuse and merge."""

from __future__ import annotations

import math

from partita.graph import aggregates
from partita.graph.aggregates import MEANS, ROW_INDEX_MAX, ROW_INDEX_MIN, ROW_MAXS, ROW_MINS, SUMS, VARS
from partita.graph.cellwise import ADD, DIVIDE, EQUAL, IF_ELSE, IS_NAN, MULTIPLY, SUBTRACT
from partita.graph.nodes import Node
from partita.graph.operation import Operation
from partita.graph.sparsity import TO_DENSE
from partita.graph.structure import POSITIONS
from partita.plan.rewriting import Builder, rewrite

_FAMILY: dict[Operation, int] = {op: index for ops in (MEANS, VARS) for index, op in enumerate(ops)}


@rewrite(*MEANS)
def mean_from_sum(node: Node, build: Builder) -> Node | None:
    """mean(X) -> sum(X) / n"""
    (x,) = node.inputs
    if not x.large:
        return None
    family = _FAMILY[node.op]
    return build(DIVIDE, build(SUMS[family], x), aggregates.count(x.shape, MEANS[family].axis))


@rewrite(*VARS)
def variance_from_centred_squares(node: Node, build: Builder) -> Node | None:
    """var(X) -> sum((X - mean(X))^2) / (n - 1)

    The mean takes a scan of its own, but no digits cancel.
    """
    (x,) = node.inputs
    if not x.large or (x.is_sparse and not x.is_partitioned):
        return None
    family = _FAMILY[node.op]
    centred = build(SUBTRACT, build(TO_DENSE, x) if x.is_sparse else x, build(MEANS[family], x))
    divisor = aggregates.variance_divisor(aggregates.count(x.shape, VARS[family].axis))
    return build(DIVIDE, build(SUMS[family], build(MULTIPLY, centred, centred)), divisor)


@rewrite(ROW_INDEX_MAX, ROW_INDEX_MIN)
def index_from_extreme(node: Node, build: Builder) -> Node | None:
    """rowIndexMax(X) -> the last column where X == rowMaxs(X)"""
    (x,) = node.inputs
    if not x.large or x.is_sparse:
        return None
    extreme, worst = (ROW_MAXS, -math.inf) if node.op is ROW_INDEX_MAX else (ROW_MINS, math.inf)
    best = build(extreme, build(IF_ELSE, build(IS_NAN, x), worst, x))
    columns = build(POSITIONS, parameters=(1, x.shape[1]))
    return build(ADD, build(ROW_MAXS, build(IF_ELSE, build(EQUAL, x, best), columns, 0.0)), 1.0)
