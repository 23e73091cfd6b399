"""Taking in a caller's arrays and data frames."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.algebra.values import Matrix, handle
from partita.blocks.errors import PartitaError
from partita.blocks.foreign import checked_csr, unmasked
from partita.blocks.libraries import if_imported
from partita.blocks.matrices import Block, from_sparse, is_scipy

_REAL_KINDS = "biuf"


def borrow(value: Any) -> Matrix:
    """A matrix value for an array, a pandas frame or series, or a SciPy matrix. One dimension is a column.

    Row-major doubles are shared through a read-only view; anything else is converted once.
    """
    if type(value).__name__ == "PartitionedMatrix":
        return handle(value)
    pandas = if_imported("pandas")
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        value = _from_pandas(pandas.DataFrame(value))
    if not is_scipy(value) and not isinstance(value, np.ndarray):
        raise PartitaError(f"a matrix must be a NumPy, pandas or SciPy object, not {type(value).__name__}")
    if value.dtype.kind not in _REAL_KINDS:
        raise PartitaError(f"a matrix must hold real numbers, not {value.dtype}")
    if value.ndim not in (1, 2):
        raise PartitaError(f"a matrix must have one or two dimensions, not {value.ndim}")
    if is_scipy(value):
        return _from_scipy(value)
    value = unmasked(value.reshape((value.shape[0], 1)) if value.ndim == 1 else value)
    view = np.require(value, np.float64, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view


def _from_pandas(frame: Any) -> Any:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in _REAL_KINDS:
            raise PartitaError(f"column {name!r} must hold real numbers, not {dtype}")
    return frame.to_numpy(np.float64, na_value=np.nan)


def _from_scipy(matrix: Any) -> Block:
    try:
        rows = checked_csr(matrix)
    except ValueError as error:
        raise PartitaError(f"the sparse matrix is malformed: {error}") from None
    return from_sparse(rows.copy())
