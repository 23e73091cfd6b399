"""Reading the blocks of a binary matrix, in any order, into dense or sparse bands of rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Dense, Shape, from_cells, from_sparse, should_be_sparse
from partita.io.binary.blocks import Places, Stored, block_patches, check_each_once
from partita.io.binary.grid import DENSE, SPARSE, Grid
from partita.io.binary.sequence_file import BATCH_BYTES, read_batches
from partita.io.options import Options
from partita.io.parts import Part
from partita.io.patches import Bounds, Cells, joined_cells
from partita.io.reading import PatchReader
from partita.io.resources import check_fits, on_threads, stored_bytes
from partita.io.spans import Span, Spread, cut_spans

_Piece = Stored | Cells


class _Reader(PatchReader):
    may_be_sparse = True

    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        self.shape, self.listed = options.known_shape(), options.nnz or 0
        self._grid = Grid.of(self.shape, options)

    def likely_bytes(self) -> float:
        length = sum(on_threads(Part.likely_length, self.parts))
        return stored_bytes(self.shape, length / 8 if self.options.nnz is None else self.options.nnz)

    def pieces(self, count: int, spread: Spread) -> list[Span]:
        return cut_spans(self.parts, [0] * len(self.parts), count, spread)

    def bounds(self, groups: Sequence[Sequence[Span]]) -> Bounds:
        """Between blocks, unless that makes partitions uneven."""
        even, height = super().bounds(groups), self._grid.height
        return [*(row - row % height for row in even[:-1]), even[-1]] if even[1] >= 4 * height else even

    def patches(self, pieces: Sequence[Span]) -> Iterator[Places | _Piece]:
        for records in read_batches(pieces, "matrix"):
            yield from block_patches(records, self._grid)

    def band(self, patches: Iterator[Places | _Piece], top: int, bottom: int) -> tuple[Block, int]:
        shape, blocks = (bottom - top, self.shape[1]), _each_once(patches)
        held, listed = [], 0
        if should_be_sparse(self.shape, self.listed or 0):
            for block in blocks:
                held.append(block)
                listed += len(block.values) if isinstance(block, Cells) else block.listed
                if not should_be_sparse(shape, listed):
                    break
            else:
                matrix = _sparse_band(held, top, shape)
                return matrix, int(np.count_nonzero(matrix)) if isinstance(matrix, np.ndarray) else matrix.nnz
        check_fits(self.options.name, shape)
        dense = np.zeros(shape)
        nonzeros = sum(_place(dense, top, batch) for batch in _batches(chain(held, blocks)))
        is_sparse = should_be_sparse(shape, nonzeros) and should_be_sparse(self.shape, self.listed or 0)
        return from_sparse(dense) if is_sparse else dense, nonzeros

    def settle(self, remarks: Sequence[Any], notes: Sequence[int]) -> None:
        if self.options.nnz not in (None, sum(notes)):
            raise self.options.contradiction("nnz", f"{sum(notes):,} non-zeros")


plan_matrix = _Reader


def _each_once(patches: Iterator[Places | _Piece]) -> Iterator[_Piece]:
    places = []
    for patch in patches:
        if isinstance(patch, Places):
            places.append(patch)
        else:
            yield patch
    check_each_once(places)


def _of_kind(pieces: list[_Piece], kind: int) -> tuple[list[Stored], list[_Piece]]:
    """The blocks of one kind, and all the rest."""
    chosen = [piece for piece in pieces if isinstance(piece, Stored) and piece.kind == kind]
    return chosen, [piece for piece in pieces if isinstance(piece, Cells) or piece.kind != kind]


def _batches(blocks: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    batch, size = [], 0
    for block in blocks:
        batch.append(block)
        if (size := size + block.nbytes) >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _place(band: Dense, top: int, batch: list[_Piece]) -> int:
    """Copy blocks into the band, and count their non-zeros."""
    dense, others = _of_kind(batch, DENSE)
    rows, cols, values = joined_cells(map(_cells, others), top)
    band[rows, cols] = values
    nonzeros = np.count_nonzero(values)
    for block in dense:
        (height, width), row = block.shape, block.top - top
        window = band[row : row + height, block.left : block.left + width]
        window[...] = block.payload
        nonzeros += np.count_nonzero(window != 0)
    return int(nonzeros)


def _sparse_band(pieces: list[_Piece], top: int, shape: Shape) -> Block:
    by_row, others = _of_kind(pieces, SPARSE)
    by_row.sort(key=lambda block: (block.top, block.left))
    rows, cols, values = joined_cells(map(_cells, others), top)
    if not by_row:
        return from_cells(shape, rows, cols, values)
    from scipy.sparse import csr_array

    from partita.io.binary.sparse_rows import csr_arrays

    *arrays, is_canonical = csr_arrays(by_row, top, shape)
    matrix = csr_array(tuple(arrays), shape=shape)
    if is_canonical and not len(values):
        matrix.has_canonical_format = True
        return matrix
    return from_sparse(matrix + csr_array((values, (rows, cols)), shape=shape) if len(values) else matrix)


def _cells(piece: _Piece) -> Cells:
    """Its cells, at their places in the whole matrix."""
    if isinstance(piece, Cells):
        return piece
    if piece.kind == DENSE:
        rows, cols = np.nonzero(piece.payload)
        return Cells(rows + piece.top, cols + piece.left, piece.payload[rows, cols].astype(np.float64))
    from partita.io.binary.sparse_rows import csr_arrays

    height, width = piece.shape
    values, cols, starts, _ = csr_arrays([piece], piece.top, (height, piece.left + width))
    return Cells(np.repeat(np.arange(height) + piece.top, np.diff(starts)), cols, values)
