"""Eager arithmetic on sparse blocks, in time and memory that follow the non-zeros."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from partita.blocks.matrices import (
    Block,
    Dense,
    Sparse,
    check_sparse,
    from_sparse,
    is_sparse,
    should_be_sparse,
    to_dense,
)
from partita.blocks.room import check_dense, fits

_SAMPLED_ROWS = 64


class SparseRows:
    """Some rows of a sparse block, sharing its cells. `indptr` points into the whole block's arrays."""

    def __init__(self, indptr: Any, indices: Any, data: Dense, cols: int) -> None:
        self.indptr, self.indices, self.data, self.cols = indptr, indices, data, cols

    def __getitem__(self, rows: slice) -> SparseRows:
        return SparseRows(self.indptr[rows.start : rows.stop + 1], self.indices, self.data, self.cols)

    @property
    def cells(self) -> slice:
        return slice(self.indptr[0], self.indptr[-1])

    def block(self, values: Dense | None = None) -> Sparse:
        """These rows, or other `values` at their cells, less the zeros among those."""
        from scipy.sparse import csr_array

        arrays = self.data[self.cells] if values is None else values, self.indices[self.cells]
        shape = len(self.indptr) - 1, self.cols
        block = csr_array((*arrays, self.indptr - self.indptr[0]), shape=shape, copy=values is not None)
        if values is not None:
            block.eliminate_zeros()
        return block


def by_row(block: Sparse, index_size: int) -> SparseRows:
    indptr, indices = (np.require(x, f"i{index_size}", ["C", "A"]) for x in (block.indptr, block.indices))
    return SparseRows(indptr, indices, np.require(block.data, None, ["C", "A"]), block.shape[1])


def as_csr(block: Block) -> Sparse:
    from scipy.sparse import csr_array

    return block if is_sparse(block) else csr_array(block)


def stored_rows(block: Sparse) -> Any:
    """The row of each stored cell."""
    return np.repeat(np.arange(block.shape[0], dtype=block.indices.dtype), np.diff(block.indptr))


def with_values(pattern: Sparse, values: Dense) -> Block:
    """The block that has `values` where `pattern` stores cells."""
    result = type(pattern)((values, pattern.indices, pattern.indptr), shape=pattern.shape)
    result.has_canonical_format = True
    return result if values.all() else from_sparse(result.copy())


def shares_pattern(first: Sparse, second: Sparse) -> bool:
    """Whether the two use the very same index arrays, as a cell-wise function of a block does."""
    pairs = (first.indptr, second.indptr), (first.indices, second.indices)
    return all(a.__array_interface__ == b.__array_interface__ for a, b in pairs)


def same_pattern(first: Sparse, second: Sparse) -> bool:
    if shares_pattern(first, second):
        return True
    return np.array_equal(first.indptr, second.indptr) and np.array_equal(first.indices, second.indices)


def values_at(block: Block, pattern: Sparse) -> Any:
    """What a block, broadcast if need be, holds where `pattern` stores cells."""
    if block.shape != pattern.shape:
        vector = to_dense(block).ravel()
        if len(vector) == 1:
            return vector[0]
        return vector[pattern.indices] if block.shape[0] == 1 else np.repeat(vector, np.diff(pattern.indptr))
    if is_sparse(block) and same_pattern(block, pattern):
        return block.data
    return block[stored_rows(pattern), pattern.indices] if pattern.nnz else np.zeros(0)


def result_pattern(function: Callable[..., Any], blocks: Sequence[Block], annihilates: bool) -> Sparse | None:
    """The cells outside which a cell-wise function of `blocks` is zero, or None if there are no such."""
    shape = np.broadcast_shapes(*(block.shape for block in blocks))
    full: list[Sparse] = [block for block in blocks if is_sparse(block) and block.shape == shape]
    if not full:
        return None
    pattern: Sparse = full[0]
    if not annihilates:
        if any(block.shape == shape and not is_sparse(block) for block in blocks):
            return None
        background = function(*(0.0 if any(b is f for f in full) else to_dense(b) for b in blocks))
        if np.any(background):
            return None
    for other in full[1:]:
        if not same_pattern(pattern, other):
            first, second = pattern.astype(bool), other.astype(bool)
            pattern = first.multiply(second) if annihilates else first + second
    return pattern


def map_cells(function: Callable[..., Any], blocks: Sequence[Block], annihilates: bool) -> Block:
    pattern = result_pattern(function, blocks, annihilates)
    if pattern is None:
        return function(*map(to_dense, blocks))
    result = with_values(pattern, function(*(values_at(block, pattern) for block in blocks)))
    return to_dense(result) if not should_be_sparse(pattern.shape, pattern.nnz) else result


def _groups(block: Sparse, axis: int | None) -> tuple[Any, int, int]:
    """Each stored cell's group along an axis, the number of groups, and the cells in each."""
    rows, cols = block.shape
    if axis is None:
        return np.zeros(block.nnz, np.intp), 1, rows * cols
    return (stored_rows(block), rows, cols) if axis else (block.indices, cols, rows)


def fold(ufunc: np.ufunc, identity: float, block: Sparse, axis: int | None) -> Any:
    """`ufunc.reduce` over all cells along an axis, the zeros included."""
    if axis is None:
        stored = ufunc.reduce(block.data, initial=identity)
        return ufunc(stored, 0.0) if block.nnz < block.shape[0] * block.shape[1] else stored
    if ufunc is np.add and axis and block.shape[1] > block.nnz:  # the ones would be larger than the block
        return np.bincount(stored_rows(block), block.data, block.shape[0])
    if ufunc is np.add:
        return block @ np.ones(block.shape[1]) if axis else np.ones(block.shape[0]) @ block
    group, groups, size = _groups(block, axis)
    result = np.where(np.bincount(group, minlength=groups) < size, 0.0, identity)
    ufunc.at(result, group, block.data)
    return result


def centred_squares(block: Sparse, axis: int | None) -> Dense:
    """The sums of squared distances from the mean along an axis."""
    group, groups, size = _groups(block, axis)
    mean = np.bincount(group, block.data, groups) / size
    zeros = size - np.bincount(group, minlength=groups)
    return np.bincount(group, (block.data - mean[group]) ** 2, groups) + zeros * mean**2


def last_extremes(extreme: np.ufunc, block: Sparse) -> Any:
    """The last column, from 1, where each row has its `extreme`, which passes over NaN; 1 if all are NaN."""
    (rows, cols), owners = block.shape, stored_rows(block)
    # The stored cells that end a row without a gap are as far from its end as from their last.
    ends_row = cols - block.indices == block.indptr[1:][owners] - np.arange(block.nnz)
    last_zero = cols - np.bincount(owners[ends_row], minlength=rows)
    best = np.where(last_zero > 0, 0.0, np.nan)
    extreme.at(best, owners, block.data)
    found = np.where(best == 0, last_zero, 1)
    (hits,) = (block.data == best[owners]).nonzero()
    np.maximum.at(found, owners[hits], block.indices[hits].astype(found.dtype) + 1)
    return found


def _check_product(left: Any, right: Any) -> None:
    shape = left.shape[0], right.shape[1]
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        check_dense(shape)
    elif not fits(24 * shape[0] * shape[1]):
        left, right = left.tocsr(), right.tocsr()
        terms = int(np.diff(right.indptr)[left.indices].sum())
        if not fits(24 * terms):  # many may fall on one cell, which a sample of the rows shows
            sample = left[:: max(1, shape[0] // _SAMPLED_ROWS)]
            check_sparse(shape, (sample @ right).nnz * shape[0] / sample.shape[0])


def product(left: Any, right: Any) -> Block:
    _check_product(left, right)
    result = left @ right
    return result if isinstance(result, np.ndarray) else from_sparse(result)


def concatenate(blocks: Sequence[Any], axis: int) -> Block:
    import scipy.sparse

    joined = sum(block.shape[axis] for block in blocks)
    shape = (blocks[0].shape[0], joined) if axis else (joined, blocks[0].shape[1])
    cells = shape[0] * shape[1]
    nonzeros = sum(block.nnz if is_sparse(block) else int(np.count_nonzero(block)) for block in blocks)
    if not should_be_sparse((cells // 2, 2), nonzeros):
        check_dense(shape, copies=2)
        return np.concatenate([to_dense(block) for block in blocks], axis)
    check_sparse(shape, nonzeros)
    stack = scipy.sparse.hstack if axis else scipy.sparse.vstack
    return from_sparse(stack([scipy.sparse.csr_array(block) for block in blocks], format="csr"))


def replace_rectangle(block: Sparse, top: int, bottom: int, left: int, right: int, cells: Any) -> Block:
    """A new block, with a number or a block in place of a rectangle."""
    import scipy.sparse

    if isinstance(cells, float):
        cells = np.full((bottom - top, right - left), cells)
    band = block[top:bottom]
    band = scipy.sparse.hstack([band[:, :left], scipy.sparse.csr_array(cells), band[:, right:]], format="csr")
    return from_sparse(scipy.sparse.vstack([block[:top], band, block[bottom:]], format="csr"))
