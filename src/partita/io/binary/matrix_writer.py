"""Writing a matrix as SystemDS's blocks."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.blocks.matrices import Block, Dense, Shape, should_be_sparse
from partita.blocks.sparse import concatenate
from partita.io.batches import Band, nonzero_cells
from partita.io.binary.grid import (
    DENSE,
    EMPTY,
    ROW_ENTRY,
    SPARSE,
    ULTRA_SPARSE,
    Grid,
    count_layout,
    ultra_sparse_entry,
)
from partita.io.binary.sequence_file import MATRIX_BLOCK, MATRIX_KEY, RecordWriter
from partita.io.options import Options

# Apache writes empty blocks too, but reads without them; past this many blocks they would swamp the file.
_MOST_BLOCKS_WITH_EMPTIES = 100_000

_Encoded = tuple[int, list[bytes | NDArray[Any]]]  # a block's kind, and what follows it


def write_matrix(rows: Band, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    """The rows must start where a row of blocks does."""
    grid = Grid.of(options.known_shape(), options)
    writer = RecordWriter(
        stream, options.name, None if rows.announced is None else (MATRIX_KEY, MATRIX_BLOCK)
    )
    is_dense = not should_be_sparse(grid.shape, options.nnz or 0)
    for down, band in enumerate(_of_height(rows.blocks, grid.height), rows.top // grid.height):
        encode_band = _dense_band if is_dense and isinstance(band, np.ndarray) else _sparse_band
        for across, (kind, payload) in encode_band(band, grid, down):
            head = struct.pack(">iiB", *grid.block_shape(down, across), kind)
            writer.append(struct.pack(">qq", down + 1, across + 1), head, *payload)
    return {"rows_in_block": grid.height, "cols_in_block": grid.width}


def _of_height(blocks: Iterable[Block], height: int) -> Iterator[Any]:
    held: list[Block] = []
    missing = height
    for block in blocks:
        start = 0
        while start < block.shape[0]:
            held.append(block[start : start + missing])
            start, missing = start + missing, missing - held[-1].shape[0]
            if not missing:
                yield held[0] if len(held) == 1 else _stacked(held)
                held, missing = [], height
    if held:
        yield held[0] if len(held) == 1 else _stacked(held)


def _stacked(blocks: list[Any]) -> Block:
    return np.concatenate(blocks) if isinstance(blocks[0], np.ndarray) else concatenate(blocks, 0)


def _dense_band(band: Dense, grid: Grid, down: int) -> Iterator[tuple[int, _Encoded]]:
    for across in range(grid.counts[1]):
        window = band[:, across * grid.width : (across + 1) * grid.width]
        yield across, (DENSE, [window.astype(">f8", order="C")])


def _sparse_band(band: Block, grid: Grid, down: int) -> Iterator[tuple[int, _Encoded]]:
    rows, cols, values = nonzero_cells(band)
    # NumPy sorts small integers by radix.
    homes = (cols // grid.width).astype(np.min_scalar_type(grid.counts[1]))
    order = np.argsort(homes, kind="stable")
    homes = homes[order].astype(np.int64)
    with_empties = grid.counts[0] * grid.counts[1] <= _MOST_BLOCKS_WITH_EMPTIES
    written = np.arange(grid.counts[1]) if with_empties else np.unique(homes)
    starts, stops = np.searchsorted(homes, written), np.searchsorted(homes, written, "right")
    for across, start, stop in zip(written.tolist(), starts, stops, strict=True):
        own = order[start:stop]
        shape = grid.block_shape(down, across)
        yield across, _encode_cells(shape, rows[own], cols[own] - across * grid.width, values[own])


def _encode_cells(shape: Shape, rows: NDArray[Any], cols: NDArray[Any], values: Dense) -> _Encoded:
    height, width = shape
    count = len(values)
    if not count:
        return EMPTY, []
    if count < height:
        entries = np.empty(count, ultra_sparse_entry(width))
        entries["row"], entries["value"] = rows, values
        if width > 1:
            entries["col"] = cols
        return ULTRA_SPARSE, [struct.pack(">i", count), entries]
    if 4 * height + ROW_ENTRY.itemsize * count >= 8 * height * width:
        dense = np.zeros(shape, ">f8")
        dense[rows, cols] = values
        return DENSE, [dense]
    entries = np.empty(count, ROW_ENTRY)
    entries["col"], entries["value"] = cols, values
    counts = np.bincount(rows, minlength=height)
    is_entry = np.ones(height + 3 * count, dtype=bool)
    count_places = np.arange(height) + 3 * (np.cumsum(counts) - counts)
    is_entry[count_places] = False
    words = np.empty(len(is_entry), ">u4")
    words[count_places], words[is_entry] = counts, entries.view(">u4")
    return SPARSE, [struct.pack(count_layout(shape), count), words]
