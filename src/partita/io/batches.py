"""Cutting a matrix into batches of rows for writing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.matrices import Block, Dense, Shape

BATCH_CELLS = 1 << 17


class Band(NamedTuple):
    """Neighbouring rows of a matrix, for one stream. The options hold the size of the whole."""

    blocks: Iterable[Block]
    top: int
    announced: int | None  # the rows of the file that this stream begins; None if it continues another

    def batches(self, cut: Callable[[Block], Iterator[slice]]) -> Iterator[tuple[int, Block]]:
        """Each batch with the number of its first row."""
        top = self.top
        for block in self.blocks:
            for batch in cut(block):
                yield top + batch.start, block[batch]
            top += block.shape[0]


def row_batches(shape: Shape, cells: int = BATCH_CELLS) -> Iterator[slice]:
    rows, cols = shape
    height = max(1, cells // max(1, cols))
    return (slice(start, min(start + height, rows)) for start in range(0, rows, height))


def dense_batches(block: Block, cells: int = BATCH_CELLS) -> Iterator[slice]:
    return row_batches((block.shape[0], block.shape[1]), cells)


def stored_batches(block: Block) -> Iterator[slice]:
    """Batches with about the same number of stored cells, however wide a sparse block is."""
    if isinstance(block, np.ndarray):
        return dense_batches(block)
    rows = block.shape[0]
    by_cells = np.searchsorted(block.indptr, np.arange(0, block.nnz, BATCH_CELLS))
    cuts = np.unique(np.concatenate([by_cells, np.arange(0, rows, BATCH_CELLS), [rows]]))
    return (slice(start, stop) for start, stop in pairwise(cuts.tolist()))


def nonzero_cells(block: Block) -> tuple[NDArray[Any], NDArray[Any], Dense]:
    """Rows, columns and values, in row order."""
    if isinstance(block, np.ndarray):
        rows, cols = np.nonzero(block)
        return rows, cols, block[rows, cols]
    rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    return rows, block.indices.astype(np.int64), block.data
