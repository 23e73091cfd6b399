"""The first pass of every statistic."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import is_scipy
from partita.dataset.rows import Dataset
from partita.dataset.rows.intake import is_frame
from partita.ml.facts import Facts, examine
from partita.ml.inputs import Takes, as_dataset, dense_of, is_partitioned


def examined(
    X: Any, y: Any, weights: Any, takes: Takes, name: str, first: Any = None
) -> tuple[Dataset, Facts]:
    """As for an estimator, but a flat array or a series is one column."""
    if not (is_partitioned(X) or is_frame(X)) and np.ndim(X) == 1:
        X = (dense_of(X, "X") if is_scipy(X) else np.asanyarray(X))[:, None]
    return examine(as_dataset(X, y, weights, takes), takes, name, first)
