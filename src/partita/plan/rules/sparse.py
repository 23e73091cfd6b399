"""Rules that keep work on sparse matrices in proportion to their non-zeros."""

from __future__ import annotations

from partita.graph.aggregates import COL_SUMS, ROW_SUMS
from partita.graph.cellwise import MULTIPLY, Cellwise
from partita.graph.nodes import Node
from partita.graph.products import CROSS, MATMUL
from partita.graph.sparsity import COORDINATES, SAMPLED_PRODUCT, TO_DENSE, VALUES_AT, WITH_VALUES
from partita.graph.structure import FILL, TRANSPOSE
from partita.plan.rewriting import Builder, rewrite


@rewrite(MULTIPLY)
def only_at_nonzeros(node: Node, build: Builder) -> Node | None:
    """S * f(U %*% t(V)) -> f and the product only where the sparse S has cells

    A sparse zero annihilates, so the other cells cannot matter.
    """
    stored = [operand for operand in node.inputs if operand.is_sparse and operand.shape == node.shape]
    if len(stored) != 1 or stored[0].nonzeros == 0:
        return None
    (pattern,) = stored
    (other,) = [operand for operand in node.inputs if operand is not pattern]
    if pattern.is_partitioned and (other.value is not None or other.size < node.size):
        return None  # each partition can do this alone, without gathering the pattern
    count = (pattern.nonzeros,)
    sampled: dict[tuple[Node, bool], Node] = {}

    def sample(x: Node, flipped: bool) -> Node:
        """The cells of x, or of t(x), at the pattern. The graph's depth is capped, and so is this."""
        if x.size == 1:
            return x
        if (x, flipped) not in sampled:
            sampled[x, flipped] = build_sample(x, flipped)
        return sampled[x, flipped]

    def build_sample(x: Node, flipped: bool) -> Node:
        if x.op is TO_DENSE or x.op is TRANSPOSE:
            return sample(x.inputs[0], flipped != (x.op is TRANSPOSE))
        if x.op is FILL:
            return x.inputs[0]
        if x.size == node.size and isinstance(x.op, Cellwise):
            return build(x.op, *(sample(operand, flipped) for operand in x.inputs))
        if x.size == node.size and x.op is MATMUL and not any(factor.is_sparse for factor in x.inputs):
            factors = [x.inputs[0], build(TRANSPOSE, x.inputs[1])]
            coordinates = build(COORDINATES, pattern, parameters=count)
            return build(SAMPLED_PRODUCT, coordinates, *(factors[::-1] if flipped else factors))
        return build(VALUES_AT, build(TRANSPOSE, x) if flipped else x, pattern, parameters=count)

    own = build(VALUES_AT, pattern, pattern, parameters=count)
    return build(WITH_VALUES, pattern, build(MULTIPLY, own, sample(other, False)))


@rewrite(ROW_SUMS, COL_SUMS)
def sparse_sums_by_product(node: Node, build: Builder) -> Node | None:
    """rowSums(S) -> S %*% ones, for a sparse S, which a pass can share"""
    (x,) = node.inputs
    if not x.is_sparse:
        return None
    if node.op is ROW_SUMS:
        return build(MATMUL, x, build(FILL, 1.0, parameters=(x.shape[1], 1)))
    return build(CROSS, build(FILL, 1.0, parameters=(x.shape[0], 1)), x)
