"""Distinct values, in order of first appearance. All NaNs are one value."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Dense, Sparse, from_cells
from partita.blocks.sparse import stored_rows
from partita.numerics.sorting import Places, ascending, row_order


def _run_starts(ordered: Dense) -> Any:
    """Whether each value differs from the one before it, along the last axis of sorted values."""
    starts = np.ones(ordered.shape, bool)
    before = ordered[..., :-1]
    starts[..., 1:] = (ordered[..., 1:] != before) & (before == before)
    return starts


def _first_gap(positions: Any) -> int:
    """The first whole number missing from ascending ones."""
    return int(np.count_nonzero(positions == np.arange(len(positions))))


def _values(block: Block) -> Dense:
    """The cells row by row; of a sparse block's zeros, only the first."""
    if isinstance(block, np.ndarray):
        return block.ravel()
    positions = stored_rows(block).astype(np.int64) * block.shape[1] + block.indices
    full = block.nnz == block.shape[0] * block.shape[1]
    return block.data if full else np.insert(block.data, _first_gap(positions), 0.0)


def unique(block: Block) -> Dense:
    values = _values(block)
    places = ascending(values)
    return values.take(np.sort(places[_run_starts(values.take(places))]))


def count(block: Block) -> int:
    return int(np.count_nonzero(_run_starts(np.sort(_values(block)))))


def _cells_with_first_zeros(block: Sparse) -> tuple[Places, Dense]:
    """The rows and values of the stored cells and of each row's first zero, in order."""
    rows, stored = stored_rows(block), np.diff(block.indptr)
    leading = block.indices == np.arange(block.nnz) - block.indptr[rows]
    (gapped,) = np.nonzero(stored < block.shape[1])
    gaps = (block.indptr[:-1] + np.bincount(rows[leading], minlength=len(stored)))[gapped]
    return np.insert(rows, gaps, gapped), np.insert(block.data, gaps, 0.0)


def firsts_by_row(block: Block) -> tuple[Places, Dense]:
    """The row and value of each cell that is the first of its value in its row, in order."""
    if isinstance(block, np.ndarray):
        rows, values = np.arange(len(block)).repeat(block.shape[1]), block.ravel()
    else:
        rows, values = _cells_with_first_zeros(block)
    labels = rows.astype(np.float64)
    places = row_order([labels, values], decreasing=False)
    firsts = np.sort(places[_run_starts(values.take(places)) | _run_starts(labels)])
    return rows.take(firsts), values.take(firsts)


def unique_by_row(block: Block) -> Block:
    """Each row's distinct values, padded with zeros to the longest."""
    rows, values = firsts_by_row(block)
    counts = np.bincount(rows, minlength=block.shape[0])
    cols = np.arange(len(rows)) - (counts.cumsum() - counts).take(rows)
    return from_cells((block.shape[0], int(counts.max(initial=0))), rows, cols, values)


def count_by_row(block: Block) -> Dense:
    if isinstance(block, np.ndarray):
        return _run_starts(np.sort(block, 1)).sum(1, np.float64)
    return np.bincount(firsts_by_row(block)[0], minlength=block.shape[0]).astype(np.float64)
