"""Sums of a block's rows by group: by class, or by cluster."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.rows.columns import read_only
from partita.kernels.distances import WIDEST_VECTOR
from partita.kernels.groups import GroupSums
from partita.kernels.jit import as_function, host_address
from partita.kernels.memory import address_of, aligned_zeros
from partita.kernels.stage import round_up
from partita.ml.native import kernel

_FEW_CELLS = 1 << 17


def group_sums(X: Any, groups: Any, weights: Dense, count: int) -> Any:
    """A line for each group, from 0 to `count`: the weighted sum of its rows.

    The result is sparse if X has far fewer values than it has cells. Either kind adds to the other.
    """
    shape = count, X.shape[1]
    groups, weights = (
        read_only(np.ascontiguousarray(groups, np.int32)),
        read_only(np.ascontiguousarray(weights, np.float64)),
    )
    if not is_sparse(X):
        sums = _dense_sums(np.ascontiguousarray(X, np.float64), groups, weights, count)
    elif count * X.shape[1] > max(_FEW_CELLS, 8 * X.nnz):
        sums = csr_array((weights, (groups, np.arange(len(groups)))), (count, len(groups))) @ X
    else:
        sums = np.zeros(shape)
        _add_sparse(read_only(X.indptr), read_only(X.indices), read_only(X.data), groups, weights, sums)
    return sums


def _dense_sums(X: Dense, groups: Any, weights: Dense, count: int) -> Dense:
    width, padded = X.shape[1], round_up(X.shape[1], WIDEST_VECTOR)
    lines = aligned_zeros((2 * count, padded))
    arrays = X, groups, weights, lines[:count], lines[count:]
    frame = np.array([width, padded, *map(address_of, arrays)], np.int64)
    as_function(host_address(GroupSums()))(address_of(frame), 0, len(X))
    return lines[count:, :width].copy()


@kernel
def _add_sparse(starts: Any, places: Any, values: Dense, groups: Any, weights: Dense, sums: Dense) -> None:
    for i in range(len(groups)):
        line = sums[groups[i]]
        for k in range(starts[i], starts[i + 1]):
            line[places[k]] += weights[i] * values[k]
