"""Products with a selector: a factor whose zeros annihilate NaN and infinity, however it is stored."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from numpy import ndarray

from partita.algebra.values import LazyMatrix, Matrix
from partita.blocks.matrices import is_sparse
from partita.blocks.sparse import as_csr
from partita.graph.aggregates import SUM
from partita.graph.products import MATMUL, SELECTING

if TYPE_CHECKING:
    from partita.algebra.core import Algebra


def product(algebra: Algebra, selects: tuple[bool, bool], left: Matrix, right: Matrix) -> Matrix:
    """left %*% right, where `selects` marks the selectors. On finite values it is the plain product."""
    if type(left) is ndarray and type(right) is ndarray:
        (rows, inner), (height, cols), limit = left.shape, right.shape, algebra.eager_cells
        if inner == height and left.size <= limit and right.size <= limit and rows * cols <= limit:
            return SELECTING.eager(left, right, *selects)
    shapes = left.shape, right.shape, MATMUL.shape([left.shape, right.shape])
    dense = [not (x.node.is_sparse if isinstance(x, LazyMatrix) else is_sparse(x)) for x in (left, right)]
    if all(dense) and max(map(math.prod, shapes)) <= algebra.graph.lazy_cells:
        return algebra.matrix_result(SELECTING, (left, right), selects)
    factors = [left, right]
    for side, other in ((0, right), (1, left)):
        if selects[side] and dense[side] and not math.isfinite(algebra.scalar(algebra.apply(SUM, other))):
            factors[side] = as_csr(algebra.local(factors[side]))
    return algebra.apply(MATMUL, *factors)
