"""A sparse block under a loop of indexed writes. Each costs its rows or columns; it is rebuilt once."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Dense, Sparse, from_sparse, should_be_sparse

_ROW_COST = 500  # of handling a row alone, in cells copied
_ROWS_OF_A_SLICE = 16  # from here, SciPy's slicing repays the time that it takes to start

Row = tuple[Any, Dense]  # sorted columns, and their values


def _are_few(count: int, rows: int, nonzeros: int) -> bool:
    """Whether handling them one at a time is quicker than rebuilding the block."""
    return count == 1 or count * _ROW_COST <= rows + nonzeros


class SparseEdits:
    """A block, which is never changed, and the rows that now differ from it."""

    def __init__(self, base: Sparse) -> None:
        self.shape, self.nnz = base.shape, base.nnz
        self._base = base
        self._rows: dict[int, Row] = {}

    def suits(self, rows: int, cols: int) -> bool:
        """Whether a part of this shape is best handled here."""
        return _are_few(rows, self.shape[0], self.nnz)

    def _row(self, row: int) -> Row:
        return self._rows.get(row) or self._unchanged(row, row + 1)

    def _unchanged(self, top: int, bottom: int) -> Row:
        return _cells_of(self._base, top, bottom)

    def read(self, top: int, bottom: int, left: int, right: int) -> Block:
        shape, parts = (bottom - top, right - left), []
        if shape[0] >= _ROWS_OF_A_SLICE and not any(map(self._rows.__contains__, range(top, bottom))):
            return from_sparse(self._base[top:bottom, left:right])
        for columns, values in map(self._row, range(top, bottom)):
            start, stop = columns.searchsorted((left, right))
            parts.append((columns[start:stop] - left, values[start:stop]))
        if should_be_sparse(shape, 0):
            return _joined(shape, parts, [len(columns) for columns, _ in parts])
        cells = np.zeros(shape)
        for line, (columns, values) in zip(cells, parts, strict=True):
            line[columns] = values
        return cells

    def write(self, top: int, bottom: int, left: int, right: int, cells: Any) -> None:
        if isinstance(cells, float):
            cells = np.full((bottom - top, right - left), cells)
        for row in range(top, bottom):
            new_columns, new_values = _cells_of(cells, row - top, row - top + 1)
            columns, values = self._row(row)
            start, stop = columns.searchsorted((left, right))
            self.nnz += len(new_values) - int(stop - start)
            self._rows[row] = (
                np.concatenate([columns[:start], new_columns.astype(np.int64) + left, columns[stop:]]),
                np.concatenate([values[:start], new_values, values[stop:]]),
            )

    def block(self) -> Block:
        lengths, top = np.diff(self._base.indptr).astype(np.int64), 0
        parts: list[Row] = []
        for row, cells in sorted(self._rows.items()):
            parts += self._unchanged(top, row), cells
            lengths[row], top = len(cells[0]), row + 1
        return _joined(self.shape, [*parts, self._unchanged(top, self.shape[0])], lengths)


class ColumnEdits(SparseEdits):
    """For writes that are tall and narrow: the rows that it holds are those of the block's transpose."""

    def __init__(self, base: Sparse) -> None:
        self._flipped = SparseEdits(base.T.tocsr())
        self.shape, self.nnz = base.shape, base.nnz

    def suits(self, rows: int, cols: int) -> bool:
        return self._flipped.suits(cols, rows)

    def read(self, top: int, bottom: int, left: int, right: int) -> Block:
        return _transposed(self._flipped.read(left, right, top, bottom))

    def write(self, top: int, bottom: int, left: int, right: int, cells: Any) -> None:
        if not isinstance(cells, float):
            cells = cells.T if isinstance(cells, np.ndarray) else cells.T.tocsr()
        self._flipped.write(left, right, top, bottom, cells)
        self.nnz = self._flipped.nnz

    def block(self) -> Block:
        return _transposed(self._flipped.block())


def edits_for(block: Sparse, rows: int, cols: int) -> SparseEdits | None:
    """The form in which to start on writes of this shape, or None if rebuilding the block is quicker."""
    (height, width), by_row = block.shape, SparseEdits(block)
    if by_row.suits(rows, cols):
        return by_row
    flips_cheaply = width <= 4 * (height + block.nnz)
    return ColumnEdits(block) if flips_cheaply and _are_few(cols, width, block.nnz) else None


def _transposed(block: Block) -> Block:
    if isinstance(block, np.ndarray) and not should_be_sparse((block.shape[1], block.shape[0]), 0):
        return block.T.copy()
    return from_sparse(block.T)


def _cells_of(block: Any, top: int, bottom: int) -> Row:
    """The non-zeros in some rows of a sparse block, or in one row of a dense one."""
    if isinstance(block, np.ndarray):
        (columns,) = block[top].nonzero()
        return columns, block[top, columns]
    cells = slice(block.indptr[top], block.indptr[bottom])
    return block.indices[cells], block.data[cells]


def _joined(shape: tuple[int, int], parts: list[Row], lengths: Any) -> Block:
    from scipy.sparse import csr_array

    values = np.concatenate([values for _, values in parts])
    index = np.int32 if max(*shape, len(values)) < 2**31 else np.int64
    columns = np.concatenate([columns for columns, _ in parts], dtype=index)
    pointers = np.concatenate([[0], np.cumsum(lengths)], dtype=index)
    return from_sparse(csr_array((values, columns, pointers), shape=shape))
