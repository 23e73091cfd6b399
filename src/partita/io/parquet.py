"""Parquet, through PyArrow. The parts of a folder are matched by column name."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from io import BufferedIOBase
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.frames import DTYPES, Frame
from partita.blocks.matrices import Dense, to_dense
from partita.blocks.room import check_room
from partita.io.arrow import (
    ARROW_TYPES,
    Array,
    compacted,
    frame_table,
    is_number_type,
    plain_type,
    to_arrow,
    to_numpy,
    to_rows,
)
from partita.io.batches import Band, dense_batches
from partita.io.locations import LocalPath
from partita.io.options import Options
from partita.io.parts import Part, Spread, quoted
from partita.io.patches import Bounds, Tile, overlaps
from partita.io.reading import PatchReader
from partita.io.resources import may_use_threads, on_threads

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # pandas' row labels, which are not data
_MAGIC = b"PAR1"
_AS_FRAME = 'set data_type="frame"'
_ROW_GROUP_CELLS = 1 << 24
_BATCH_CELLS = 1 << 19
_BUFFER_BYTES = 1 << 18
# A column that is being decoded holds a dictionary and a page, so a long row group is read a few at a time.
_OPEN_CELLS = 1 << 21
_PAGE_CELLS = 1 << 17


@contextmanager
def _failing_as(place: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise PartitaError(f"{place}: {error}") from None


@contextmanager
def _opened(part: Part, footer: Any = None) -> Iterator[Any]:
    with _failing_as(f"{part.name} cannot be read as Parquet"), ExitStack() as stack:
        source: Any
        if part.gzipped:  # Parquet is not read from front to back
            if part.likely_length() > shutil.disk_usage(tempfile.gettempdir()).free:
                raise PartitaError(f"{part.name} is too large to unpack; TMPDIR chooses the disk")
            if part.read(0, len(_MAGIC)) != _MAGIC:
                raise PartitaError(f"{part.name} cannot be read as Parquet: it does not begin with PAR1")
            source = stack.enter_context(tempfile.TemporaryFile())
            with part.open() as stream:
                shutil.copyfileobj(stream, source)
        elif isinstance(part.location, LocalPath):
            source = stack.enter_context(pa.OSFile(str(part.location.path)))
        else:
            source = stack.enter_context(part.open())
        yield pq.ParquetFile(
            source,
            metadata=footer,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )


@lru_cache(maxsize=2)  # a footer lists all row groups, so parsing it for each would take quadratic time
def _footer(part: Part) -> Any:
    with _opened(part) as file:
        return file.metadata


class _File(NamedTuple):
    part: Part
    schema: Any
    heights: list[int]  # of its row groups
    size: int


def _describe(part: Part) -> _File:
    with _opened(part) as file:
        fields = [field for field in file.schema_arrow if not _UNNAMED_INDEX.fullmatch(field.name)]
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        heights = [group.num_rows for group in groups]
        if min(heights, default=0) < 0 or sum(heights) != file.metadata.num_rows:
            raise PartitaError(f"{part.name} cannot be read as Parquet: its row groups do not add up")
        return _File(part, pa.schema(fields), heights, sum(group.total_byte_size for group in groups))


class _Piece(NamedTuple):
    """Some row groups of one file, and some columns of the whole."""

    part: Part
    groups: range
    columns: range
    top: int
    rows: int

    @property
    def weight(self) -> int:
        return self.rows * len(self.columns)


class _Reader(PatchReader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        self.files = list(on_threads(_describe, parts))
        self.names = self.files[0].schema.names
        for file in self.files:
            if file.schema.names != self.names and sorted(file.schema.names) != sorted(set(self.names)):
                raise PartitaError(f"{file.part.name} does not have the same columns as {parts[0].name}")
        self.shape = sum(sum(file.heights) for file in self.files), len(self.names)
        options.check_shape(self.shape)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "files"}  # a piece has its own

    def types(self, index: int) -> list[Any]:
        """A column's type in each file."""
        schemas = (file.schema for file in self.files)
        name, is_unique = (
            self.names[index],
            len(self.files[0].schema.get_all_field_indices(self.names[index])) == 1,
        )
        return [schema.field(name if is_unique else index).type for schema in schemas]

    def place(self, index: int) -> str:
        return f"{self.options.name}, column {index + 1} ({quoted(self.names[index])})"

    def pieces(self, count: int, spread: Spread) -> list[_Piece]:
        (rows, cols), pieces, top = self.shape, list[_Piece](), 0
        share = rows / count
        for file in self.files:
            first = height = 0
            for stop, following in enumerate([*file.heights[1:], rows][: len(file.heights)], 1):
                height += file.heights[stop - 1]
                if stop == len(file.heights) or (height + following > share and not file.part.gzipped):
                    step = cols
                    if height > 1.5 * share and not file.part.gzipped and len(set(self.names)) == cols:
                        step = min(int(4 * cols * share / height), _OPEN_CELLS // min(height, _PAGE_CELLS))
                    for left in range(0, cols, max(1, step)):
                        columns = range(left, min(left + max(1, step), cols))
                        pieces.append(_Piece(file.part, range(first, stop), columns, top, height))
                    first, top, height = stop, top + height, 0
        return pieces

    def bounds(self, groups: Sequence[Sequence[_Piece]]) -> Bounds:
        """Those of the pieces if they are small enough, so that nothing moves between workers."""
        rows, cols = self.shape
        if not cols or any(piece.rows * len(groups) > 1.5 * rows for group in groups for piece in group):
            return super().bounds(groups)
        return list(accumulate((sum(piece.rows for piece in group) for group in groups), initial=0))

    def tables(self, pieces: Sequence[_Piece]) -> Iterator[_Columns]:
        """Batches of rows, with the columns in the order of the whole."""
        for part, groups, columns, top, rows in pieces:
            names, bottom = self.names[columns.start : columns.stop], top + rows
            height = max(256, _BATCH_CELLS // len(names))
            with _opened(part, None if part.gzipped else _footer(part)) as file:
                wanted = names if len(names) < len(self.names) else None
                for batch in file.iter_batches(height, groups, wanted, may_use_threads()):
                    table = pa.Table.from_batches([batch])
                    found = table.column_names
                    table = table.select(
                        [j for j, name in enumerate(found) if not _UNNAMED_INDEX.fullmatch(name)]
                    )
                    if (top := top + table.num_rows) > bottom:
                        break
                    table = table if table.column_names == names else table.select(names)
                    yield _Columns(top - table.num_rows, columns.start, table)
            if top != bottom:
                raise PartitaError(f"{part.name} does not hold the {rows:,} rows that its footer states")


class _Columns(NamedTuple):
    top: int
    left: int
    table: Any

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    def split(self, bounds: Bounds) -> Iterator[tuple[int, _Columns]]:
        for number, start, stop in overlaps(bounds, self.top, self.table.num_rows):
            table = self.table if stop - start == self.table.num_rows else compacted(self.table[start:stop])
            yield number, _Columns(self.top + start, self.left, table)


def _doubles(column: Array) -> Array:
    if pa.types.is_decimal(column.type):  # by way of its digits, since Arrow's direct cast is not the nearest
        column = column.cast(pa.string())
    return column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)


def to_matrix(table: Any, name: str, advice: str = _AS_FRAME) -> Dense:
    _check_numbers(table.schema, name, advice)
    return to_rows(pa.Table.from_arrays(list(map(_doubles, table.columns)), table.column_names))


def _check_numbers(schema: Any, name: str, advice: str = _AS_FRAME) -> None:
    for index, field in enumerate(schema):
        if not is_number_type(field.type):
            place = f"{name}, column {index + 1} ({quoted(field.name)})"
            raise PartitaError(f"{place} holds {field.type}, not numbers; {advice}")


class _MatrixReader(_Reader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        for file in self.files:
            _check_numbers(file.schema, file.part.name)

    def patches(self, pieces: Sequence[_Piece]) -> Iterator[Tile]:
        def tile(batch: _Columns) -> Tile:
            return Tile(batch.top, batch.left, to_matrix(batch.table, self.options.name))

        return on_threads(tile, self.tables(pieces))

    def band(self, patches: Iterator[Tile], top: int, bottom: int) -> tuple[Dense, None]:
        matrix = np.empty((bottom - top, self.shape[1]))
        for tile in patches:
            tile.place(matrix, top)
        return matrix, None


def _common_type(kinds: list[Any]) -> Any:
    """A type for the column of every part. As in a frame, text is what holds numbers and text."""
    plain = set(map(plain_type, kinds))
    try:
        schemas = [pa.schema([("", kind)]) for kind in sorted(plain, key=str)]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.float64() if all(map(is_number_type, plain)) else pa.large_string()


class _TableReader(_Reader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        declared = enumerate(options.column_types(len(self.names)))
        kinds = [ARROW_TYPES[kind] if options.schema else _common_type(self.types(j)) for j, kind in declared]
        self.schema = pa.schema(zip(self.names, kinds, strict=True))

    def likely_bytes(self) -> float:
        return max(super().likely_bytes(), sum(file.size for file in self.files))

    def patches(self, pieces: Sequence[_Piece]) -> Iterator[_Columns]:
        for top, left, table in self.tables(pieces):
            columns = []
            for index, column in enumerate(table.columns, left):
                kind = self.schema.field(index).type
                if column.type != kind:
                    with _failing_as(f"{self.place(index)} cannot be read as {kind}"):
                        column = (
                            _doubles(column)
                            if pa.types.is_decimal(column.type) and kind == pa.float64()
                            else column.cast(kind)
                        )
                columns.append(column)
            yield _Columns(top, left, pa.Table.from_arrays(columns, table.column_names))

    def band(self, patches: Iterator[_Columns], top: int, bottom: int) -> tuple[Any, None]:
        chunks = _chunks_by_column(patches, len(self.names))
        columns = list(map(pa.chunked_array, chunks, self.schema.types))
        return compacted(pa.Table.from_arrays(columns, schema=self.schema)), None


def _chunks_by_column(patches: Iterator[_Columns], width: int) -> list[list[Array]]:
    chunks: list[list[Array]] = [[] for _ in range(width)]
    for _, left, table in patches:
        for index, column in enumerate(table.columns, left):
            chunks[index] += column.chunks
    return chunks


plan_matrix, plan_table = _MatrixReader, _TableReader


def _frame_type(pieces: list[Array]) -> str:
    """The type that holds every part's column. Only numbers with a fraction and strings can be missing."""
    kinds = {plain_type(piece.type) for piece in pieces}
    if not all(map(is_number_type, kinds)):
        return "STRING"
    complete = not any(piece.null_count for piece in pieces)
    for name, kind in ARROW_TYPES.items():
        if kinds == {kind} and (complete or name.startswith("FP")):
            return name
    return "INT64" if complete and all(map(pa.types.is_integer, kinds)) else "FP64"


def _frame_column(pieces: list[Array], kind: str, place: str, is_declared: bool) -> NDArray[Any]:
    can_be_missing = kind == "STRING" or kind.startswith("FP")
    if not can_be_missing and any(piece.null_count for piece in pieces):
        raise PartitaError(f"{place} has missing values, which {kind} cannot hold; use FP64")
    with _failing_as(f"{place} cannot be read as {kind}; set schema="):
        # Integers are cast with a check, so that a long ID is not rounded because another is missing.
        rounds = [kind == "FP64" and (is_declared or not pa.types.is_integer(p.type)) for p in pieces]
        cast = [_doubles(p) if r else p.cast(ARROW_TYPES[kind]) for p, r in zip(pieces, rounds, strict=True)]
        return np.concatenate([to_numpy(piece, DTYPES[kind], np.nan) for piece in cast])


class _FrameReader(_Reader):
    """Which types a frame can use depends on the nulls, so it is read whole."""

    def patches(self, pieces: Sequence[_Piece]) -> Iterator[_Columns]:
        return self.tables(pieces)

    def band(self, patches: Iterator[_Columns], top: int, bottom: int) -> tuple[Frame, None]:
        declared, columns = self.options.column_types(len(self.names)), []
        for index, chunks in enumerate(_chunks_by_column(patches, len(self.names))):
            chunks = chunks or [pa.nulls(0, kind) for kind in self.types(index)]
            kind = declared[index] if self.options.schema else _frame_type(chunks)
            columns.append(_frame_column(chunks, kind, self.place(index), bool(self.options.schema)))
        return Frame(columns, self.names), None


def read_frame(parts: list[Part], options: Options) -> Frame:
    reader = _FrameReader(parts, options)
    check_room(sum(file.size for file in reader.files), f"the frame {options.name}")
    return reader.whole()


def _check_has_columns(width: int, options: Options) -> None:
    if not width:
        raise PartitaError(f"{options.name}: Parquet cannot hold a table with no columns")


def write_matrix(band: Band, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    _check_has_columns(options.cols or 0, options)
    schema = pa.schema([(f"C{j + 1}", pa.float64()) for j in range(options.cols or 0)])
    with pq.ParquetWriter(stream, schema) as writer:
        for _, batch in band.batches(partial(dense_batches, cells=_ROW_GROUP_CELLS)):
            columns = np.ascontiguousarray(to_dense(batch).T)
            writer.write_table(pa.Table.from_arrays(list(map(to_arrow, columns)), schema=schema))
    return {}


def write_table(table: Any, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    _check_has_columns(table.num_columns, options)
    with _failing_as(f"cannot write {options.name}"):
        pq.write_table(table, stream)
    return {}


def write_frame(frame: Frame, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    return write_table(frame_table(frame), stream, options)
