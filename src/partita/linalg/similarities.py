"""DIMSUM: cosine similarities of columns, from a sample that favours the cells which matter to them."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from operator import add
from typing import Any

import numpy as np
from scipy.sparse import csr_array, triu
from sklearn.utils import check_scalar

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.rows import Part
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.hashing import mixed
from partita.kernels.random import stream_key
from partita.ml.draws import seed_of
from partita.ml.facts import FirstPass, examine
from partita.ml.inputs import Takes, as_dataset

_TAKES = Takes(weights=False)
_TINY = 1e-140  # a norm whose squares may have underflowed


def column_similarities(X: Any, threshold: float = 0.0, *, random_state: Any = None) -> Any:
    """The cosine of each pair of columns i < j, as an upper triangular `csr_array`, in two passes.

    A `threshold` above 0 samples the cells. Each estimate is then unbiased, with a variance of at most
    threshold / (5 ln(columns)), and pairs that are much less similar than that are mostly left out.
    """
    check_scalar(threshold, "threshold", Real, min_val=0, max_val=1)
    if math.isnan(threshold):
        raise ValueError("threshold must be from 0 to 1, not NaN")
    data = as_dataset(X, takes=_TAKES)
    data, facts = examine(data, _TAKES, "column_similarities", FirstPass(_norms, np.hypot))
    if not (finite := np.isfinite(facts.partial)).all():
        raise DataError(f"the squares of column {data.columns[finite.argmin()]!r} overflow; scale it down")
    least = math.sqrt(threshold / (10 * math.log(max(2, facts.width))))
    key = int(stream_key(seed_of(random_state), 0))
    return data.compute(partial(_pairs, np.where(facts.partial > 0, facts.partial, 1), least, key), add)


def _norms(part: Part) -> Dense:
    X = part.X
    norms = np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]) if is_sparse(X) else (X * X).sum(axis=0))
    if (tiny := norms < _TINY).any():
        cells = csr_array(X if is_sparse(X) else X * tiny)
        norms[tiny], again = 0, tiny[cells.indices]
        np.hypot.at(norms, cells.indices[again], cells.data[again])
    return norms


def _pairs(norms: Dense, least: float, key: int, part: Part) -> Any:
    """A cell of a unit column that is smaller than `least` becomes that or zero, keeping its mean."""
    if not len(part):
        return None
    if least or is_sparse(part.X):
        units = csr_array(part.X, copy=True)
        units.data /= norms[units.indices]
    else:
        units = part.X / norms
    if least:
        rows = np.repeat(mixed(key + part.start + np.arange(len(part))), np.diff(units.indptr))
        draws = mixed(rows + units.indices.astype(np.uint64)) / 2.0**64
        sizes = np.abs(units.data)
        units.data = np.copysign(np.maximum(sizes, least), units.data) * (draws * least < sizes)
        units.eliminate_zeros()
    return triu(csr_array(units.T @ units), 1, format="csr")
