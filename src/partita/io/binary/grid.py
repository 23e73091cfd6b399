"""How a matrix is cut into blocks, and the ways in which a block is stored."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from partita.blocks.matrices import Shape
from partita.io.options import Options

EMPTY, ULTRA_SPARSE, SPARSE, DENSE, DEDUPLICATED = range(5)
BLOCK_EXTENT = 1000

ROW_ENTRY = np.dtype([("col", ">u4"), ("value", ">f8")])
_CELL_ENTRY = np.dtype([("row", ">u4"), ("col", ">u4"), ("value", ">f8")])
_COLUMN_ENTRY = np.dtype([("row", ">u4"), ("value", ">f8")])


def ultra_sparse_entry(cols: int) -> np.dtype[np.void]:
    return _CELL_ENTRY if cols > 1 else _COLUMN_ENTRY


def count_layout(shape: Shape) -> str:
    """How a sparse block stores its number of non-zeros."""
    return ">q" if shape[0] * shape[1] > 2**31 - 1 else ">i"


class Grid(NamedTuple):
    shape: Shape
    height: int
    width: int

    @classmethod
    def of(cls, shape: Shape, options: Options) -> Grid:
        """Apache's blocks are square, so one extent stands for both."""
        height = options.rows_in_block or options.cols_in_block or BLOCK_EXTENT
        return cls(shape, height, options.cols_in_block or height)

    @property
    def counts(self) -> Shape:
        return -(-self.shape[0] // self.height), -(-self.shape[1] // self.width)

    def block_shape(self, down: int, across: int) -> Shape:
        """Blocks count from 0 here. Those along the far edges are smaller."""
        rows, cols = self.shape
        return min(self.height, rows - down * self.height), min(self.width, cols - across * self.width)
