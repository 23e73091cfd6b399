"""A caller's arrays and sparse matrices, in the only forms that native code may be given."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Sparse


def is_native(array: Any) -> bool:
    """Whether it lies row by row, aligned and in this machine's byte order."""
    return bool(array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative)


def native(array: Any) -> Any:
    return array if is_native(array) else np.array(array, array.dtype.newbyteorder("="), order="C")


def unmasked(value: Any) -> Any:
    """A masked array with gaps in its masked cells: NaN among numbers, and else None."""
    if type(value) is np.ndarray or not isinstance(value, np.ndarray) or not np.ma.is_masked(value):
        return value
    is_real = value.dtype.kind in "biuf"
    cells = np.ma.getdata(value).astype(np.float64 if is_real else object)
    cells[np.ma.getmaskarray(value)] = np.nan if is_real else None
    return cells


def checked_csr(matrix: Any) -> Sparse:
    """Any SciPy matrix of real numbers as doubles, or a ValueError. One dimension is a column.

    The result may share the matrix's memory, and have unsorted or repeated indices. SciPy's conversions
    trust the indices as our kernels do, and its own check misses some faults and changes the matrix.
    """
    from scipy.sparse import csr_array

    if matrix.format in ("csr", "csc", "bsr"):
        matrix = _compressed(matrix)
    elif matrix.format == "dia":
        matrix = type(matrix)((native(matrix.data), matrix.offsets), matrix.shape)
    elif matrix.format == "lil":
        if len(matrix.rows) != matrix.shape[0] or [*map(len, matrix.rows)] != [*map(len, matrix.data)]:
            raise ValueError("its lists of columns and of values differ in length")
        matrix = _compressed(matrix.tocsr())
    else:
        cells = matrix.tocoo(copy=False)
        places = tuple(map(_indices, cells.coords, matrix.shape))
        matrix = type(cells)((native(cells.data), places), matrix.shape)
    rows = csr_array(matrix if matrix.ndim == 2 else matrix.reshape((matrix.shape[0], 1)))
    if rows.dtype != np.float64 and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()  # in their own type, as SciPy adds them: True and True is True
    rows.data = rows.data.astype(np.float64, copy=False)
    return rows


def _compressed(matrix: Any) -> Any:
    """A new matrix on checked arrays, without the flags in which SciPy remembers that they were sorted."""
    shape, cells, starts = (1, *matrix.shape)[-2:], native(matrix.data), _indices(matrix.indptr, 2**63)
    if cells.ndim != (3 if matrix.format == "bsr" else 1) or 0 in cells.shape[1:]:
        raise ValueError(f"its data has the shape {cells.shape}")
    if matrix.format == "bsr":
        shape = shape[0] // cells.shape[1], shape[1] // cells.shape[2]
    lines, extent = shape[::-1] if matrix.format == "csc" else shape
    if len(starts) != lines + 1 or starts[0] or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"indptr must have {lines + 1:,} entries, start at 0 and never decrease")
    if not starts[-1] <= len(cells) == len(matrix.indices):
        raise ValueError("indices and data must have one length, which indptr may not pass")
    places = _indices(matrix.indices[: starts[-1]], extent)
    return type(matrix)((cells[: starts[-1]], places, starts), matrix.shape)


def _indices(indices: Any, extent: int) -> Any:
    if indices.ndim != 1 or indices.dtype.kind not in "iu":
        raise ValueError(f"indices must be a row of whole numbers, not {indices.ndim}-D {indices.dtype}")
    if indices.size and not 0 <= int(indices.min()) <= int(indices.max()) < extent:
        raise ValueError(f"indices must be >= 0 and < {extent}, but span {indices.min()} to {indices.max()}")
    return native(indices)
