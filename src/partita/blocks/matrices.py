"""Matrices in memory, and the one rule that says which of them are sparse.

A block is 2-D and holds doubles: a NumPy array, or a SciPy `csr_array` with sorted indices, no
duplicates and no stored zeros. SciPy is imported only when a sparse block is first made.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from partita.blocks.room import check_dense, check_room
from partita.blocks.spelling import shape_text as shape_text

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from scipy.sparse import csr_array

Shape: TypeAlias = tuple[int, int]
Dense: TypeAlias = "NDArray[np.float64]"
Sparse: TypeAlias = "csr_array"
Block: TypeAlias = "Dense | Sparse"

SPARSE_FROM_CELLS = 250_000
SPARSE_BELOW_DENSITY = 0.1


def is_sparse(value: object) -> bool:
    return type(value).__name__ == "csr_array"


def is_scipy(value: object) -> bool:
    """Whether a caller's value is a SciPy sparse matrix of any format. That of keys is a dict too."""
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)  # a thread may be importing it
    return bool(issparse and issparse(value))


def should_be_sparse(shape: Shape, nonzeros: float) -> bool:
    """A sparse zero annihilates NaN, so only the shape and the non-zeros may decide this."""
    rows, cols = shape
    return cols > 1 and rows * cols >= SPARSE_FROM_CELLS and nonzeros < SPARSE_BELOW_DENSITY * rows * cols


def to_dense(block: Block) -> Dense:
    if isinstance(block, np.ndarray):
        return block
    check_dense((1, *block.shape)[-2:])  # SciPy's summaries of rows have one dimension
    return block.toarray()


def check_sparse(shape: Shape, nonzeros: float) -> None:
    """Refuse one that cannot be built, which takes its cells and row pointers twice."""
    check_room(24 * nonzeros + 16 * shape[0], "a sparse {} matrix", shape)


def all_finite(block: Any) -> bool:
    return bool(np.isfinite(block.data if is_sparse(block) else block).all())


def from_sparse(matrix: Any) -> Block:
    """The block for a SciPy matrix that the caller gives up: it may be changed in place."""
    from scipy.sparse import csr_array

    block = csr_array(matrix, dtype=np.float64)
    block.sum_duplicates()
    block.eliminate_zeros()
    return block if should_be_sparse(block.shape, block.nnz) else to_dense(block)


def from_cells(shape: Shape, rows: NDArray[Any], cols: NDArray[Any], values: Dense) -> Block:
    """The block with `values` at 0-based positions inside `shape`. Repeated cells add up."""
    if should_be_sparse(shape, len(values)):
        from scipy.sparse import coo_array

        check_sparse(shape, len(values))
        return from_sparse(coo_array((values, (rows, cols)), shape=shape))
    check_dense(shape)
    flat = np.bincount(rows.astype(np.int64) * shape[1] + cols, values, shape[0] * shape[1])
    dense = flat.astype(np.float64, copy=False).reshape(shape)
    return from_sparse(dense) if should_be_sparse(shape, int(np.count_nonzero(dense))) else dense
