"""Reading the blocks of a binary matrix, in any order, into a dense or a sparse whole."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.matrices import Block, Dense, Shape, from_cells, from_sparse, shape_text, should_be_sparse
from partita.io.binary.grid import (
    DEDUPLICATED,
    DENSE,
    EMPTY,
    ROW_ENTRY,
    SPARSE,
    ULTRA_SPARSE,
    Grid,
    count_layout,
    ultra_sparse_entry,
)
from partita.io.binary.sequence_file import Cursor, Record, read_records
from partita.io.options import Options
from partita.io.parts import Part
from partita.io.resources import check_fits, on_threads

# Dense blocks are converted while they are in the cache. Sparse ones are walked many at a time.
_DENSE_BATCH_BYTES = 1 << 20
_SPARSE_BATCH_BYTES = 16 << 20

_Cells = tuple[NDArray[Any], NDArray[Any], Dense]


class _Stored(NamedTuple):
    """A block whose place and length have been checked."""

    record: Record
    top: int
    left: int
    shape: Shape
    kind: int
    listed: int  # the cells it stores, which in a dense block include zeros
    payload: NDArray[Any]


def read_matrix(parts: list[Part], options: Options) -> Block:
    grid = Grid.of(options.known_shape(), options)
    expected = options.nnz
    check_fits(options.name, grid.shape, expected or 0)
    if expected is None:
        expected = sum(block.listed for block in _blocks(parts, grid))
        check_fits(options.name, grid.shape, expected)
    batches = _batches(_blocks(parts, grid))
    matrix: Block
    if should_be_sparse(grid.shape, expected):
        index_type = np.int32 if max(grid.shape) < 2**31 else np.int64
        nothing = (np.empty(0, index_type), np.empty(0, index_type), np.empty(0))
        pieces = zip(nothing, *on_threads(partial(_cells, index_type=index_type), batches), strict=True)
        matrix = from_cells(grid.shape, *map(np.concatenate, pieces))
        nonzeros = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
    else:
        matrix = np.zeros(grid.shape)
        nonzeros = sum(_place(matrix, batch) for batch in batches)
        if should_be_sparse(grid.shape, nonzeros):
            matrix = from_sparse(matrix)
    if options.nnz not in (None, nonzeros):
        raise options.contradiction("nnz", f"{nonzeros:,} non-zeros")
    return matrix


def _blocks(parts: list[Part], grid: Grid) -> Iterator[_Stored]:
    seen = set()
    for record in read_records(parts, "matrix"):
        cursor = Cursor(record)
        down, across, rows, cols, kind = cursor.fields(">qqiiB")
        top, left = (down - 1) * grid.height, (across - 1) * grid.width
        if kind == EMPTY and not (rows and cols) and not all(grid.shape):
            continue
        if min(down, across, rows, cols) < 1 or (rows, cols) != grid.block_shape(down - 1, across - 1):
            raise record.error(
                f"{shape_text((rows, cols))} cells from row {top + 1:,}, column {left + 1:,} do not fit the "
                f"stated size, {shape_text(grid.shape)} in blocks of {shape_text((grid.height, grid.width))}"
            )
        if (down, across) in seen:
            raise record.error(f"it is the second one at row {top + 1:,}, column {left + 1:,}")
        seen.add((down, across))
        if kind != EMPTY:
            yield _Stored(record, top, left, (rows, cols), kind, *_payload(cursor, kind, (rows, cols)))
        cursor.finish()


def _payload(cursor: Cursor, kind: int, shape: Shape) -> tuple[int, NDArray[Any]]:
    rows, cols = shape
    if kind == DENSE:
        return rows * cols, cursor.array(">f8", rows * cols).reshape(shape)
    if kind not in (SPARSE, ULTRA_SPARSE):
        name = "deduplicated" if kind == DEDUPLICATED else f"of type {kind}"
        raise cursor.record.error(f"blocks that are {name} cannot be read")
    (listed,) = cursor.fields(count_layout(shape) if kind == SPARSE else ">i")
    if listed < 0:
        raise cursor.record.error("its count of non-zeros is negative")
    if kind == SPARSE:
        return listed, cursor.array(">u4", rows + 3 * listed)
    return listed, cursor.array(ultra_sparse_entry(cols), listed)


def _batches(blocks: Iterator[_Stored]) -> Iterator[list[_Stored]]:
    batch, fullness = [], 0.0
    for block in blocks:
        batch.append(block)
        fullness += len(block.record.data) / (
            _DENSE_BATCH_BYTES if block.kind == DENSE else _SPARSE_BATCH_BYTES
        )
        if fullness >= 1:
            yield batch
            batch, fullness = [], 0.0
    if batch:
        yield batch


def _place(matrix: Dense, batch: list[_Stored]) -> int:
    """Copy blocks into the matrix, and count their non-zeros."""
    rows, cols, values = _cells([block for block in batch if block.kind != DENSE], np.int64)
    matrix[rows, cols] = values
    nonzeros = np.count_nonzero(values)
    for block in batch:
        if block.kind == DENSE:
            window = matrix[block.top : block.top + block.shape[0], block.left : block.left + block.shape[1]]
            window[...] = block.payload
            nonzeros += np.count_nonzero(window != 0)
    return int(nonzeros)


def _cells(batch: list[_Stored], index_type: Any) -> _Cells:
    """Rows, columns and values of the blocks, at their places in the whole matrix."""

    def group_of(block: _Stored) -> tuple[int, int]:
        return block.kind, block.shape[0]

    pieces = [(np.empty(0, index_type), np.empty(0, index_type), np.empty(0))]
    for (kind, _), members in groupby(sorted(batch, key=group_of), group_of):
        blocks = list(members)
        if kind == SPARSE:
            pieces.append(_sparse_cells(blocks, index_type))
        else:
            pieces.extend(_block_cells(block, index_type) for block in blocks)
    rows, cols, values = map(np.concatenate, zip(*pieces, strict=True))
    return rows, cols, values


def _block_cells(block: _Stored, index_type: Any) -> _Cells:
    if block.kind == DENSE:
        rows, cols = np.nonzero(block.payload)
        values = block.payload[rows, cols]
    else:
        rows, values = block.payload["row"], block.payload["value"]
        cols = block.payload["col"] if block.shape[1] > 1 else np.zeros_like(rows)
        if (rows >= block.shape[0]).any() or (cols >= block.shape[1]).any():
            raise block.record.error("it lists a cell outside itself")
    return (
        rows.astype(index_type) + block.top,
        cols.astype(index_type) + block.left,
        values.astype(np.float64),
    )


def _sparse_cells(blocks: list[_Stored], index_type: Any) -> _Cells:
    """Cells of sparse blocks of one height.

    A row is a count and then its entries, so a block can only be walked row by row. All the blocks take
    that walk side by side, which makes each step one array operation.
    """
    height = blocks[0].shape[0]
    words = np.frombuffer(b"".join(block.payload.data for block in blocks), ">u4")
    ends = np.cumsum([len(block.payload) for block in blocks])
    places = np.empty((height + 1, len(blocks)), np.int64)
    places[0] = np.append(0, ends[:-1])
    for row in range(height):
        counts = words.take(places[row], mode="clip").astype(np.int64)
        np.minimum(places[row] + 3 * counts + 1, len(words) + 1, out=places[row + 1])
    # A walk only moves forward: if it ends at its block's end, it never left the block.
    astray = places[height] != ends
    if astray.any():
        raise blocks[int(astray.argmax())].record.error("its rows do not add up to its count of non-zeros")
    count_places = places[:height].T.ravel()
    is_entry = np.ones(len(words), dtype=bool)
    is_entry[count_places] = False
    entries = words[is_entry].view(ROW_ENTRY)
    listed = [block.listed for block in blocks]
    cols = entries["col"].astype(np.uint32)
    beyond = cols >= np.repeat(np.array([block.shape[1] for block in blocks], np.uint32), listed)
    if beyond.any():
        at_fault = blocks[int(np.searchsorted(np.cumsum(listed), beyond.argmax(), "right"))]
        raise at_fault.record.error("it lists a cell outside itself")
    tops = np.array([block.top for block in blocks], index_type)
    lefts = np.array([block.left for block in blocks], index_type)
    rows = np.repeat((tops[:, None] + np.arange(height, dtype=index_type)).ravel(), words[count_places])
    return rows, cols.astype(index_type) + np.repeat(lefts, listed), entries["value"].astype(np.float64)
