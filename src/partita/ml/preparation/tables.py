"""Columns of several types, side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from partita.blocks.matrices import is_sparse, to_dense
from partita.dataset.rows.columns import REAL_KINDS, Columns, TableColumns
from partita.dataset.rows.intake import as_columns


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string())


def side_by_side(blocks: Sequence[Any], sparse: bool) -> Any:
    """One sparse matrix; or else an array of doubles, or a table if some are not numbers."""
    pieces = [as_columns(block, "a transformer's result") for block in blocks]
    pieces = [piece.packed() if isinstance(piece, TableColumns) else piece for piece in pieces]
    if sparse:
        from scipy.sparse import hstack

        return hstack([_as_sparse(piece.numbers()) for piece in pieces], format="csr")
    if all(map(_is_numbers, pieces)):
        return np.hstack([to_dense(piece.numbers()) for piece in pieces])
    return unnamed_table([column for piece in pieces for column in piece.table().columns])


def unnamed_table(columns: Sequence[Any]) -> Any:
    return pa.table(columns, names=[f"x{place}" for place in range(len(columns))])


def _as_sparse(block: Any) -> Any:
    """SciPy's own conversion goes by way of coordinates, which takes several times as long."""
    from scipy.sparse import csr_array

    if is_sparse(block):
        return block
    (rows, width), kind = block.shape, np.int32 if block.size < 2**31 else np.int64
    places, starts = np.tile(np.arange(width, dtype=kind), rows), np.arange(rows + 1, dtype=kind) * width
    matrix = csr_array((block.flatten(), places, starts), block.shape)
    matrix.eliminate_zeros()
    return matrix


def _is_numbers(piece: Columns) -> bool:
    return not isinstance(piece, TableColumns) and piece.data.dtype.kind in REAL_KINDS
