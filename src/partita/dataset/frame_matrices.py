"""Matrices from Spark's and Dask's data frames, and back, with SystemML's conventions."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, is_sparse, to_dense
from partita.dataset.engine_frames import export_frame, frames_on, import_frame, moved, runtime_of
from partita.dataset.matrix import PartitionedMatrix, assemble, described, distribute, even_bounds
from partita.dataset.orders import Made, Site
from partita.dataset.parts import run_pass
from partita.dataset.runtime import Runtime
from partita.engines.pieces import INDEX, VECTOR_FIELDS
from partita.io.arrow import to_arrow, to_numpy, to_rows


def read_frame(runtime: Runtime, frame: Any, may_hold_text: bool = False) -> Any:
    """The matrix of a frame's numbers, vectors and arrays. `__INDEX` orders the rows and is not data.

    If it may, a frame with text is gathered as a pandas frame.
    """
    own = runtime_of(runtime, frame)
    frames = frames_on(own.engine)
    frame = frames.in_index_order(frames.as_frame(own.engine, frame))
    tables = import_frame(own, frame)
    if may_hold_text and frames.has_text(frame):
        runtime.check_fits(tables.lineage.bytes, "a frame with text")
        return pa.concat_tables(tables.fetch()).to_pandas()
    (parts,), found = run_pass(_as_block, [tables], outputs=1)
    descriptions, widths = zip(*found, strict=True)
    for (name, first), *others in zip(*widths, strict=True):
        check_lengths(name, [first, *(width for _, width in others)])
    matrix = assemble(parts, descriptions, any(sparse for *_, sparse in descriptions))
    if 0 in matrix.shape or (own is not runtime and runtime.stays_on_driver(matrix.bytes)):
        return matrix.collect()
    if own is not runtime:
        matrix.parts = moved(matrix.parts, runtime.engine)
    return matrix


def _as_block(site: Site, table: Any) -> Made:
    blocks = _blocks_of(table)
    if all(map(_is_number, table.schema.types)):
        widths = []
    else:
        widths = [(name, block.shape[1]) for name, block in zip(table.column_names, blocks, strict=True)]
    if any(map(is_sparse, blocks)):
        from scipy.sparse import csr_array, hstack

        blocks = [hstack(list(map(csr_array, blocks)), format="csr")]
    made = described(blocks[0] if len(blocks) == 1 else np.hstack(blocks), count_zeros=bool(widths))
    return made._replace(partial=(made.partial, widths))


def _is_number(kind: Any) -> bool:
    types = pa.types
    return (
        types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind) or types.is_decimal(kind)
    )


def is_vector(kind: Any) -> bool:
    return pa.types.is_struct(kind) and [field.name for field in kind] == VECTOR_FIELDS


def _blocks_of(table: Any) -> list[Block]:
    """A block for each column, or one for all if they are plain numbers. A null number is NaN."""
    if all(map(_is_number, table.schema.types)):
        doubles = [column.cast(pa.float64(), safe=False) for column in table.columns]
        return [to_rows(pa.table(doubles, table.column_names))]
    columns = zip(table.column_names, table.columns, strict=True)
    return [column_block(name, column.combine_chunks()) for name, column in columns]


def _doubles(array: Any) -> Any:
    return to_numpy(array.cast(pa.float64(), safe=False), np.float64, np.nan)


def _lengths(lists: Any) -> Any:
    return to_numpy(pc.list_value_length(lists).cast(pa.int64()), np.int64)


def check_lengths(name: str, lengths: Any) -> int:
    least, most = (int(np.min(lengths)), int(np.max(lengths))) if len(lengths) else (0, 0)
    if least != most:
        raise PartitaError(f"column {name!r} must hold vectors of one length, not of {least} and {most}")
    return most


def column_block(name: str, column: Any) -> Block:
    kind = column.type
    if _is_number(kind):
        return _doubles(column)[:, None]
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not is_vector(kind) and not (is_list and _is_number(kind.value_type)):
        raise PartitaError(f"column {name!r} must hold real numbers or vectors, not {kind}")
    if column.null_count:
        raise PartitaError(f"column {name!r} has a null in place of a vector")
    if is_vector(kind):
        return _vectors(name, column)
    return _doubles(column.flatten()).reshape(len(column), check_lengths(name, _lengths(column)))


def _vectors(name: str, column: Any) -> Block:
    kinds, sizes, indices, values = column.flatten()
    sparse, counts, cells = to_numpy(kinds, np.int8) == 0, _lengths(values), _doubles(values.flatten())
    width = check_lengths(name, np.where(sparse, to_numpy(sizes, np.int32), counts))
    if not sparse.any():
        return cells.reshape(len(column), width)
    from scipy.sparse import csr_array

    starts = np.concatenate([[0], np.cumsum(counts)])
    places = np.arange(len(cells)) - np.repeat(starts[:-1], counts)  # right for the dense rows
    given = to_numpy(indices.flatten(), np.int32)
    if (_lengths(indices) != counts * sparse).any() or ((given < 0) | (given >= width)).any():
        raise PartitaError(f"column {name!r} holds a sparse vector whose indices do not fit it")
    places[np.repeat(sparse, counts)] = given
    block = csr_array((cells, places, starts), shape=(len(column), width))
    block.sum_duplicates()
    block.eliminate_zeros()
    return block


def to_frame(runtime: Runtime, matrix: Block | PartitionedMatrix) -> Any:
    """A frame of doubles: `__INDEX`, from 1, and C1, C2, ... It is Spark's unless the matrix is Dask's."""
    if not isinstance(matrix, PartitionedMatrix) or matrix.engine.is_local:
        runtime = runtime if runtime.on_cluster else Runtime("spark")
        if isinstance(matrix, PartitionedMatrix):
            matrix = matrix.on(runtime.engine)
        else:
            rows, cols = matrix.shape
            matrix = distribute(runtime.engine, matrix, even_bounds(runtime, rows, 8 * rows * cols))
    names = [INDEX, *(f"C{j + 1}" for j in range(matrix.shape[1]))]
    tables = matrix.parts.map(partial(_as_table, names), arguments=matrix.bounds[:-1])
    return export_frame(tables, pa.schema([(name, pa.float64()) for name in names]))


def _as_table(names: list[str], site: Site, block: Block) -> Any:
    index = np.arange(1.0, block.shape[0] + 1) + site.argument
    return pa.table(list(map(to_arrow, [index, *np.ascontiguousarray(to_dense(block).T)])), names)
