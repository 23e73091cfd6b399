"""Rules that keep work on sparse matrices in proportion to their non-zeros."""

from __future__ import annotations

from partita.graph.aggregates import COL_SUMS, ROW_SUMS
from partita.graph.cellwise import IF_ELSE, MULTIPLY, Cellwise
from partita.graph.nodes import Node
from partita.graph.products import CROSS, MATMUL
from partita.graph.sparsity import AS_SPARSE, PRODUCT_AT, SPARSE_TIMES, STORED_VALUES, TO_DENSE, VALUES_AT
from partita.graph.structure import FILL, TRANSPOSE
from partita.plan.rewriting import Builder, rewrite, written_form

_MOST_ONES = 1 << 24  # a longer vector of them may be far larger than the matrix


@rewrite(Cellwise)
def only_at_nonzeros(node: Node, build: Builder) -> Node | None:
    """S * f(U %*% t(V)) -> f and the product only where the sparse S has cells

    A node has a pattern only if it is known to be zero elsewhere, so the other cells cannot matter.
    """
    pattern = node.pattern
    if pattern is None or node.is_cells or node.op is AS_SPARSE:
        return None
    sampled: dict[tuple[Node, bool], Node] = {}

    def sample(x: Node, flipped: bool = False) -> Node:
        """The cells of x, or of t(x), at the pattern. The graph's depth is capped, and so is this."""
        if x.size == 1:
            return x
        if (x, flipped) not in sampled:
            sampled[x, flipped] = build_sample(x, flipped)
        return sampled[x, flipped]

    def build_sample(x: Node, flipped: bool) -> Node:
        if x.op is TO_DENSE or (x.op is TRANSPOSE and x.value is None):
            return sample(x.inputs[0], flipped != (x.op is TRANSPOSE))
        if x.op is FILL:
            return x.inputs[0]
        op, inputs = written_form(x)
        if x.is_sparse and not flipped:
            if x.op is AS_SPARSE and x.pattern is pattern:
                return build(IF_ELSE, x.inputs[0], x.inputs[0], 0.0)  # a zero that is not stored has no sign
            if x.stores_cells_of(pattern):
                return build(STORED_VALUES, pattern, x)
        elif x.size == node.size and not x.is_sparse and isinstance(x.op, Cellwise):
            return build(x.op, *(sample(operand, flipped) for operand in x.inputs))
        elif x.size == node.size and op is MATMUL and not any(factor.is_sparse for factor in inputs):
            factors = [inputs[0], build(TRANSPOSE, inputs[1])]
            return build(PRODUCT_AT, pattern, *(factors[::-1] if flipped else factors))
        x = build(TRANSPOSE, x) if flipped else x
        return build(VALUES_AT, pattern, x, parameters=(int(x.shape[0] == 1),))

    if node.op is not MULTIPLY:
        return build(AS_SPARSE, build(node.op, *map(sample, node.inputs)))
    first, second = sorted(node.inputs, key=lambda x: not (x.is_sparse and x.size == node.size))
    product = build(SPARSE_TIMES, sample(first), sample(second))
    if second.is_sparse and second.size == node.size:
        product = build(IF_ELSE, sample(second), product, 0.0)
    return build(AS_SPARSE, product)


@rewrite(ROW_SUMS, COL_SUMS)
def sparse_sums_by_product(node: Node, build: Builder) -> Node | None:
    """rowSums(S) -> S %*% ones, for a sparse S, which a pass can share"""
    (x,) = node.inputs
    if not x.is_sparse:
        return None
    if node.op is ROW_SUMS:
        if x.shape[1] > _MOST_ONES:
            return None
        return build(MATMUL, x, build(FILL, 1.0, parameters=(x.shape[1], 1)))
    return build(CROSS, build(FILL, 1.0, parameters=(x.shape[0], 1)), x)
