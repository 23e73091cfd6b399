"""Picking and moving rows, columns, diagonals and triangles. A sparse block is never made dense."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Dense, from_cells, from_sparse, should_be_sparse
from partita.numerics.sorting import Places


def take(block: Block, places: Places, axis: int = 0) -> Block:
    """The rows (axis 0) or columns at `places`."""
    if isinstance(block, np.ndarray):
        return block.take(places, axis)
    return from_sparse(block[:, places] if axis else block[places])


def column(block: Block, index: int) -> Dense:
    return block[:, index] if isinstance(block, np.ndarray) else block[:, [index]].toarray().ravel()


def occupied(block: Block, axis: int) -> Any:
    """Whether each row (axis 0) or column has a cell that is not zero."""
    if isinstance(block, np.ndarray):
        return (block != 0).any(1 - axis)
    return (np.bincount(block.indices, minlength=block.shape[1]) if axis else np.diff(block.indptr)) > 0


def keep(block: Block, wanted: Any, axis: int) -> Block:
    """The rows (axis 0) or columns that a boolean vector marks."""
    (places,) = wanted.nonzero()
    return block if len(places) == len(wanted) else take(block, places, axis)


def reverse(block: Block) -> Block:
    return block[::-1].copy() if isinstance(block, np.ndarray) else from_sparse(block[::-1])


def roll(block: Block, shift: int) -> Block:
    rows = block.shape[0]
    return take(block, np.roll(np.arange(rows), shift % rows)) if rows else block


def diagonal_matrix(values: Dense) -> Block:
    shape = len(values), len(values)
    if not should_be_sparse(shape, len(values)):
        return np.diag(values)
    places = np.arange(len(values))
    return from_cells(shape, places, places, values)


def lower_triangle(block: Block, diagonal: int) -> Block:
    """The cells on and below a diagonal, counted upward from the main one."""
    if isinstance(block, np.ndarray):
        return np.tril(block, diagonal)
    from scipy.sparse import tril

    return from_sparse(tril(block, diagonal))


def upper_triangle(block: Block, diagonal: int) -> Block:
    """The cells on and above a diagonal, counted upward from the main one."""
    if isinstance(block, np.ndarray):
        return np.triu(block, diagonal)
    from scipy.sparse import triu

    return from_sparse(triu(block, diagonal))
