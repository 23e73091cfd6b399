"""Adding many pieces into one block, in time that follows the pieces and memory that follows the block."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Shape
from partita.blocks.room import check_dense

_FEWEST_WAITING = 1 << 16


class Tally:
    """A sum that starts as zeros. It is CSR if `sparse`, whatever the storage of its pieces."""

    def __init__(self, shape: Shape, sparse: bool) -> None:
        self._shape, self._sparse = shape, sparse
        self._waiting: list[tuple[Any, Any, Any]] = []
        self._waiting_cells = 0
        self._total: Any
        if sparse:
            from scipy.sparse import csr_array

            self._total = csr_array(shape)
        else:
            check_dense(shape)
            self._total = np.zeros(shape)

    def add(self, piece: Any, top: int = 0, left: int = 0) -> None:
        """Add an array or any SciPy matrix, whose first cell goes to the given place."""
        if isinstance(piece, np.ndarray) and not self._sparse:
            self._total[top : top + piece.shape[0], left : left + piece.shape[1]] += piece
            return
        from scipy.sparse import coo_array

        cells = coo_array(piece)
        rows, cols = cells.row + np.int64(top), cells.col + np.int64(left)
        if not self._sparse:
            np.add.at(self._total, (rows, cols), cells.data)
            return
        self._waiting.append((cells.data, rows, cols))
        self._waiting_cells += cells.nnz
        if self._waiting_cells > max(_FEWEST_WAITING, self._total.nnz):
            self._settle()

    def _settle(self) -> None:
        values, rows, cols = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_cells = [], 0
        if max(self._shape) < 2**31:
            rows, cols = rows.astype(np.int32), cols.astype(np.int32)
        self._total = self._total + type(self._total)((values, (rows, cols)), shape=self._shape)

    def block(self) -> Block:
        if self._waiting:
            self._settle()
        return self._total
