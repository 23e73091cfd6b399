"""Running sums, products and extremes down the rows."""

from __future__ import annotations

import numpy as np

from partita.blocks.matrices import Block, Dense, Sparse, to_dense
from partita.blocks.room import check_room
from partita.blocks.sparse import concatenate

_CELLS_IN_CACHE = 1 << 14
_DENSE_CELLS_AT_ONCE = 1 << 20
_ROW_BY_ROW_FROM = 256  # columns


def accumulate(ufunc: np.ufunc, block: Block) -> Block:
    """Each row combined with all the rows above it."""
    if not isinstance(block, np.ndarray):
        return _accumulate_sparse(ufunc, block)
    if block.size <= _CELLS_IN_CACHE or block.shape[1] == 1:
        return ufunc.accumulate(block, 0)
    return _accumulate_in_place(ufunc, block.copy())


def _accumulate_in_place(ufunc: np.ufunc, cells: Dense) -> Dense:
    """NumPy walks down one column at a time, which is quick only while the rows stay in cache."""
    rows, cols = cells.shape
    if cols >= _ROW_BY_ROW_FROM:
        for row in range(1, rows):
            ufunc(cells[row - 1], cells[row], out=cells[row])
        return cells
    step = _CELLS_IN_CACHE // cols
    for top in range(0, rows, step):
        band = cells[top : top + step + 1]  # its last row starts the next band
        ufunc.accumulate(band, 0, out=band)
    return cells


def _accumulate_sparse(ufunc: np.ufunc, block: Sparse) -> Block:
    """A few rows at a time, since the result may be sparse too."""
    from scipy.sparse import csr_array

    step = max(1, _DENSE_CELLS_AT_ONCE // block.shape[1])
    bands, carried, size = [], None, 0
    for top in range(0, block.shape[0], step):
        band = to_dense(block[top : top + step])
        if carried is not None:
            band[0] = ufunc(carried, band[0])
        carried = _accumulate_in_place(ufunc, band)[-1]
        nonzeros = int(np.count_nonzero(band))
        size += min(12 * nonzeros, band.nbytes)
        check_room(3 * size, "the running total of a {} matrix", block.shape)
        bands.append(csr_array(band) if 2 * nonzeros < band.size else band)
    return concatenate(bands, 0)


def recurrence(values: Dense, factors: Dense) -> Dense:
    """The y with y[i] = values[i] + factors[i] * y[i - 1], which solves a bidiagonal system."""
    from scipy.linalg.blas import dtbsv

    if not len(values):
        return values.copy()
    diagonals = np.ones((2, len(values)), order="F")
    diagonals[0] = -factors
    # The transposed form multiplies by every factor; the plain one skips zeros, and would lose 0 * Inf.
    return dtbsv(1, diagonals, values, trans=1, diag=1)
