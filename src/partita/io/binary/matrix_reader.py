"""Reading the blocks of a binary matrix, in any order, into dense or sparse bands of rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from partita.blocks.matrices import Block, Dense, Shape, from_cells, from_sparse, should_be_sparse
from partita.io.binary.blocks import Stored, stored_blocks
from partita.io.binary.grid import DENSE, EMPTY, SPARSE, ULTRA_SPARSE, Grid
from partita.io.binary.sequence_file import read_records
from partita.io.options import Options
from partita.io.parts import Part, Span, Spread, cut_spans
from partita.io.patches import Bounds, Cells, joined_cells
from partita.io.reading import PatchReader
from partita.io.resources import check_fits, on_threads, stored_bytes

_BATCH_BYTES = 1 << 20  # blocks are converted while they are in the cache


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

    def patches(self, pieces: Sequence[Span]) -> Iterator[Stored]:
        return stored_blocks(read_records(pieces, "matrix"), self._grid)

    def band(self, patches: Iterator[Stored], top: int, bottom: int) -> tuple[Block, int]:
        shape, blocks = (bottom - top, self.shape[1]), _each_once(patches)
        held, listed = [], 0
        if should_be_sparse(self.shape, self.listed or 0):
            for block in blocks:
                held.append(block)
                if not should_be_sparse(shape, listed := listed + block.listed):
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


def _each_once(blocks: Iterator[Stored]) -> Iterator[Stored]:
    """Without the empty ones."""
    seen = set()
    for block in blocks:
        if (block.top, block.left) in seen:
            raise block.error(f"it is the second one at row {block.top + 1:,}, column {block.left + 1:,}")
        seen.add((block.top, block.left))
        if block.kind != EMPTY:
            yield block


def _batches(blocks: Iterable[Stored]) -> Iterator[list[Stored]]:
    batch, size = [], 0
    for block in blocks:
        batch.append(block)
        if (size := size + block.nbytes) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _place(band: Dense, top: int, batch: list[Stored]) -> int:
    """Copy blocks into the band, and count their non-zeros."""
    rows, cols, values = joined_cells(_cells([block for block in batch if block.kind != DENSE]), top)
    band[rows, cols] = values
    nonzeros = np.count_nonzero(values)
    for block in batch:
        if block.kind == DENSE:
            (height, width), row = block.shape, block.top - top
            window = band[row : row + height, block.left : block.left + width]
            window[...] = block.payload
            nonzeros += np.count_nonzero(window != 0)
    return int(nonzeros)


def _sparse_band(blocks: list[Stored], top: int, shape: Shape) -> Block:
    rows, cols, values = joined_cells(_cells([block for block in blocks if block.kind != SPARSE]), top)
    by_row = sorted((block for block in blocks if block.kind == SPARSE), key=lambda b: (b.top, b.left))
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


def _cells(blocks: list[Stored]) -> Iterator[Cells]:
    """The cells of the blocks, at their places in the whole matrix."""
    for is_wide in (False, True):  # whose entries have no column
        if alike := [b for b in blocks if b.kind == ULTRA_SPARSE and (b.shape[1] > 1) == is_wide]:
            yield _ultra_sparse_cells(alike)
    for block in blocks:
        if block.kind == DENSE:
            rows, cols = np.nonzero(block.payload)
            yield Cells(rows + block.top, cols + block.left, block.payload[rows, cols].astype(np.float64))
        elif block.kind == SPARSE:
            from partita.io.binary.sparse_rows import csr_arrays

            height, width = block.shape
            values, cols, starts, _ = csr_arrays([block], block.top, (height, block.left + width))
            yield Cells(np.repeat(np.arange(height) + block.top, np.diff(starts)), cols, values)


def _ultra_sparse_cells(blocks: list[Stored]) -> Cells:
    entries = np.frombuffer(b"".join(block.payload.tobytes() for block in blocks), blocks[0].payload.dtype)
    owners = np.repeat(np.arange(len(blocks)), [block.listed for block in blocks])
    tops, lefts, heights, widths = np.array([(b.top, b.left, *b.shape) for b in blocks], np.int64).T
    rows = entries["row"]
    cols = entries["col"] if blocks[0].shape[1] > 1 else np.zeros_like(rows)
    if (outside := (rows >= heights[owners]) | (cols >= widths[owners])).any():
        raise blocks[owners[outside.argmax()]].error("it lists a cell outside itself")
    return Cells(rows + tops[owners], cols + lefts[owners], entries["value"].astype(np.float64))
