"""Applying a fitted model to rows: lazily to a dataset, and at once to arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from partita.blocks.matrices import is_scipy
from partita.blocks.room import check_room
from partita.dataset.rows import Part
from partita.dataset.rows.columns import Columns
from partita.dataset.rows.intake import as_columns, is_frame
from partita.dataset.rows.records import Records
from partita.kernels.blas import one_blas_thread
from partita.ml.inputs import local_runtime

_TILE_BYTES = 2 << 20  # so that a tile's temporaries are still in cache when they are copied out
_TILE_ROWS = range(256, 16_384)


def applied_now(function: Callable[[Part], Any], features: Columns, least_rows: int = 0) -> Any:
    """What `function` gives for all the rows, as an array or a CSR matrix that the caller owns."""
    rows = features.shape[0]
    height = min(max(_TILE_BYTES * rows // max(1, features.bytes), _TILE_ROWS.start), _TILE_ROWS.stop)
    height = max(height, least_rows)
    if rows <= height:
        return _owned(_cells(function(Part(Records(features.settled()), 0, 0))))

    def tile(start: int, stop: int) -> Any:
        return _cells(function(Part(Records(features.take(slice(start, stop)).settled()), 0, start)))

    first = tile(0, _TILE_ROWS.start)
    if isinstance(first, np.ndarray):
        check_room(first.nbytes * rows // len(first), "the {} result", (rows, *first.shape[1:]))
    fixed = isinstance(first, np.ndarray) and first.dtype == np.float64
    result = np.empty((rows, *first.shape[1:])) if fixed else None

    def piece(start: int) -> Any:
        cells = tile(start, start + height)
        if result is None or getattr(cells, "dtype", None) != np.float64:
            return cells
        result[start : start + height] = cells
        return result[start : start + height]

    with one_blas_thread:
        pieces = local_runtime().threads.map(
            piece, range(len(first) if fixed else _TILE_ROWS.start, rows, height)
        )
    if result is not None and all(cells.base is result for cells in pieces):
        result[: len(first)] = first
        return result
    if is_scipy(first):
        from scipy.sparse import vstack

        return vstack([first, *pieces], format="csr")
    return np.concatenate([first, *pieces])


def _cells(result: Any) -> Any:
    if isinstance(result, Part):
        return result.values
    return as_columns(result, "the result").cells() if is_frame(result) else result


def _owned(cells: Any) -> Any:
    """A function may hand back its input, which is read-only."""
    arrays = (cells.data, cells.indices) if is_scipy(cells) else (cells,)
    return cells if all(array.flags.writeable for array in arrays) else cells.copy()
