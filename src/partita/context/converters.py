"""SystemML's small helpers for arrays."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from partita.blocks.foreign import checked_csr, unmasked
from partita.blocks.matrices import is_scipy


def getNumCols(numPyArr: Any) -> int:
    """The number of columns. One dimension is a column."""
    return 1 if numPyArr.ndim == 1 else numPyArr.shape[1]


def convertToPandasDF(X: Any) -> Any:
    """A data frame itself, or a copy of an array with the columns C0, C1, ..."""
    import pandas

    if isinstance(X, pandas.DataFrame):
        return X
    cells = checked_csr(X).toarray().astype(X.dtype) if is_scipy(X) else np.array(unmasked(X))
    return pandas.DataFrame(cells, columns=[f"C{j}" for j in range(getNumCols(cells))])


def convertToLabeledDF(sparkSession: Any, X: Any, y: Any = None) -> Any:
    """A Spark DataFrame with the rows of X as the vectors `features`, and y as `label` if it is given."""
    from pyspark.ml.linalg import DenseVector, SparseVector, VectorUDT
    from pyspark.sql.types import StructType

    from partita.algebra.inputs import borrow

    block: Any = borrow(X)
    if isinstance(block, np.ndarray):
        vectors = list(map(DenseVector, block))
    else:
        spans = [slice(*span) for span in pairwise(block.indptr)]
        vectors = [SparseVector(block.shape[1], block.indices[span], block.data[span]) for span in spans]
    if y is None:
        return sparkSession.createDataFrame(list(zip(vectors)), StructType().add("features", VectorUDT()))
    labels = np.asarray(unmasked(y)).reshape(-1).tolist()
    if len(labels) != len(vectors):
        raise ValueError(f"y must have one label for each of the {len(vectors)} rows, not {len(labels)}")
    return sparkSession.createDataFrame(list(zip(vectors, labels, strict=True)), ["features", "label"])
