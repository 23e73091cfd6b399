"""Parquet, through PyArrow. The parts of a folder are matched by column name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.frames import DTYPES, Frame
from partita.blocks.matrices import Block, Dense, to_dense
from partita.io.arrow import Array, to_arrow, to_numpy, to_rows
from partita.io.batches import BATCH_CELLS, row_batches
from partita.io.options import Options
from partita.io.parts import Part, quoted
from partita.io.resources import check_fits, on_threads

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # pandas' row labels, which are not data
_ROW_GROUP_CELLS = 1 << 24
_ARROW_TYPES = {
    kind: pa.large_string() if dtype is object else pa.from_numpy_dtype(dtype)
    for kind, dtype in DTYPES.items()
}


@contextmanager
def _failing_as(place: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise PartitaError(f"{place}: {error}") from None


def _read_tables(parts: list[Part], options: Options) -> list[Any]:
    """One table a part, with their columns in the same order."""
    tables: list[Any] = []
    for part in parts:
        with _failing_as(f"{part.name} cannot be read as Parquet"):
            source = pa.BufferReader(part.read()) if part.gzipped else pa.OSFile(str(part.path))
            with source, pq.ParquetFile(source) as file:
                check_fits(part.name, (file.metadata.num_rows, file.metadata.num_columns))
                table = file.read()
            table = table.select(
                [j for j, n in enumerate(table.column_names) if not _UNNAMED_INDEX.fullmatch(n)]
            )
        names = tables[0].column_names if tables else table.column_names
        if table.column_names != names:
            if sorted(table.column_names) != sorted(set(names)):
                raise PartitaError(f"{part.name} does not have the same columns as {parts[0].name}")
            table = table.select(names)
        tables.append(table)
    options.check_shape((sum(table.num_rows for table in tables), tables[0].num_columns))
    return tables


def _plain(kind: Any) -> Any:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_number(kind: Any) -> bool:
    tests = (
        pa.types.is_floating,
        pa.types.is_integer,
        pa.types.is_decimal,
        pa.types.is_boolean,
        pa.types.is_null,
    )
    return any(test(_plain(kind)) for test in tests)


def _doubles(column: Array) -> Array:
    if pa.types.is_decimal(column.type):  # by way of its digits, since Arrow's direct cast is not the nearest
        column = column.cast(pa.string())
    return column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)


def read_matrix(parts: list[Part], options: Options) -> Dense:
    tables = _read_tables(parts, options)
    for part, table in zip(parts, tables, strict=True):
        for index, field in enumerate(table.schema):
            if not _is_number(field.type):
                raise PartitaError(
                    f"{part.name}, column {index + 1} ({quoted(field.name)}) holds {field.type}, not "
                    'numbers; set data_type="frame"'
                )
    names = tables[0].column_names
    whole = pa.concat_tables(pa.Table.from_arrays(list(map(_doubles, t.columns)), names) for t in tables)
    matrix = np.empty((whole.num_rows if names else tables[0].num_rows, len(names)))

    def place(batch: slice) -> None:
        matrix[batch] = to_rows(whole.slice(batch.start, batch.stop - batch.start))

    list(on_threads(place, row_batches(whole.shape, max(BATCH_CELLS, 256 * len(names)))))
    return matrix


def _frame_type(pieces: list[Array]) -> str:
    """The type that holds every part's column. Only numbers with a fraction and strings can be missing."""
    kinds = {_plain(piece.type) for piece in pieces}
    if not all(map(_is_number, kinds)):
        return "STRING"
    complete = not any(piece.null_count for piece in pieces)
    for name, kind in _ARROW_TYPES.items():
        if kinds == {kind} and (complete or name.startswith("FP")):
            return name
    return "INT64" if complete and all(map(pa.types.is_integer, kinds)) else "FP64"


def _frame_column(pieces: list[Array], kind: str, place: str) -> NDArray[Any]:
    can_be_missing = kind == "STRING" or kind.startswith("FP")
    if not can_be_missing and any(piece.null_count for piece in pieces):
        raise PartitaError(f"{place} has missing values, which {kind} cannot hold; use FP64")
    with _failing_as(f"{place} cannot be read as {kind}"):
        cast = [_doubles(p) if kind == "FP64" else p.cast(_ARROW_TYPES[kind]) for p in pieces]
        return np.concatenate([to_numpy(piece, DTYPES[kind], np.nan) for piece in cast])


def read_frame(parts: list[Part], options: Options) -> Frame:
    tables = _read_tables(parts, options)
    names = tables[0].column_names
    declared = options.column_types(len(names))
    columns = []
    for index, name in enumerate(names):
        pieces = [table.column(index) for table in tables]
        kind = declared[index] if options.schema else _frame_type(pieces)
        columns.append(_frame_column(pieces, kind, f"{options.name}, column {index + 1} ({quoted(name)})"))
    return Frame(columns, names)


def _check_has_columns(width: int, options: Options) -> None:
    if not width:
        raise PartitaError(f"{options.name}: Parquet cannot hold a table with no columns")


def write_matrix(block: Block, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    _check_has_columns(block.shape[1], options)
    schema = pa.schema([(f"C{j + 1}", pa.float64()) for j in range(block.shape[1])])
    with pq.ParquetWriter(stream, schema) as writer:
        for batch in row_batches((block.shape[0], block.shape[1]), _ROW_GROUP_CELLS):
            columns = np.ascontiguousarray(to_dense(block[batch]).T)
            writer.write_table(pa.Table.from_arrays(list(map(to_arrow, columns)), schema=schema))
    return {}


def write_frame(frame: Frame, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    _check_has_columns(len(frame.columns), options)
    pq.write_table(pa.Table.from_arrays(list(map(to_arrow, frame.columns)), frame.names), stream)
    return {}
