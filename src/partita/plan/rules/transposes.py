"""Rules that move transposes outward until they cancel or fold, so that none is built."""

from __future__ import annotations

from partita.graph.aggregates import MAXS, MEANS, MINS, PRODS, SUMS, VARS
from partita.graph.cellwise import Cellwise
from partita.graph.nodes import Layout, Node
from partita.graph.operation import Operation
from partita.graph.products import CROSS, MATMUL
from partita.graph.structure import CBIND, FILL, RBIND, TRANSPOSE
from partita.plan.rewriting import Builder, rewrite

_ACROSS: dict[Operation, Operation] = {
    op: other
    for whole, by_row, by_column in (SUMS, PRODS, MINS, MAXS, MEANS, VARS)
    for op, other in ((whole, whole), (by_row, by_column), (by_column, by_row))
}


def _is_flipped(node: Node) -> bool:
    """Whether it is the transpose of a large matrix that a pass can read by row."""
    return node.op is TRANSPOSE and node.inputs[0].layout is Layout.ROWS


def _flip(node: Node, build: Builder) -> Node:
    if node.op is TRANSPOSE:
        return node.inputs[0]
    return node if node.size == 1 else build(TRANSPOSE, node)


@rewrite(TRANSPOSE)
def transposes_cancel(node: Node, build: Builder) -> Node | None:
    """t(t(X)) -> X"""
    (operand,) = node.inputs
    return operand.inputs[0] if operand.op is TRANSPOSE else None


@rewrite(TRANSPOSE)
def transpose_of_constant(node: Node, build: Builder) -> Node | None:
    """t(matrix(c, n, m)) -> matrix(c, m, n)"""
    (operand,) = node.inputs
    return build(FILL, *operand.inputs, parameters=node.shape) if operand.op is FILL else None


@rewrite(Cellwise)
def cells_before_transpose(node: Node, build: Builder) -> Node | None:
    """f(t(X), t(Y)) -> t(f(X, Y))"""
    large = [operand for operand in node.inputs if operand.large and operand.size > 1]
    if not large or not all(map(_is_flipped, large)) or any(x.is_sparse for x in node.inputs):
        return None
    return build(TRANSPOSE, build(node.op, *(_flip(operand, build) for operand in node.inputs)))


@rewrite(RBIND)
def bind_before_transpose(node: Node, build: Builder) -> Node | None:
    """rbind(t(X), t(Y)) -> t(cbind(X, Y))"""
    if not all(_is_flipped(operand) and not operand.is_sparse for operand in node.inputs):
        return None
    return build(TRANSPOSE, build(CBIND, *(operand.inputs[0] for operand in node.inputs)))


@rewrite(*_ACROSS)
def summary_before_transpose(node: Node, build: Builder) -> Node | None:
    """rowSums(t(X)) -> t(colSums(X)), and sum(t(X)) -> sum(X)

    Only the order in which cells are combined changes.
    """
    (operand,) = node.inputs
    return _flip(build(_ACROSS[node.op], operand.inputs[0]), build) if _is_flipped(operand) else None


@rewrite(MATMUL)
def transpose_folds_into_product(node: Node, build: Builder) -> Node | None:
    """t(X) %*% Y -> one sum over the rows of X and Y"""
    left, right = node.inputs
    if left.op is TRANSPOSE:
        folds = left.large or right.large
    else:  # a short left side is cheap to transpose, and then the long right side is read by row
        short = (left.shape[0] == 1 or not left.large) and 4 * left.shape[0] < right.shape[0]
        folds = short and right.large and not _is_flipped(right) and not left.is_sparse
    if not folds:
        return None
    first = _flip(left, build)
    return build(CROSS, first) if first is right else build(CROSS, first, right)


@rewrite(MATMUL)
def product_before_transpose(node: Node, build: Builder) -> Node | None:
    """W %*% t(X) -> t(X %*% t(W)), for a small W"""
    left, right = node.inputs
    if left.large or left.is_sparse or not _is_flipped(right):
        return None
    return build(TRANSPOSE, build(MATMUL, right.inputs[0], _flip(left, build)))
