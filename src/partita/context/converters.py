"""SystemML's small helpers for arrays."""

from __future__ import annotations

from typing import Any

import numpy as np


def getNumCols(numPyArr: Any) -> int:
    """The number of columns. One dimension is a column."""
    return 1 if numPyArr.ndim == 1 else numPyArr.shape[1]


def convertToPandasDF(X: Any) -> Any:
    """A data frame itself, or a copy of an array with the columns C0, C1, ..."""
    import pandas

    if isinstance(X, pandas.DataFrame):
        return X
    cells = X.toarray() if hasattr(X, "toarray") else np.array(X)
    return pandas.DataFrame(cells, columns=[f"C{j}" for j in range(getNumCols(cells))])
