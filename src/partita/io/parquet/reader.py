"""Reading Parquet as a matrix, a table or a frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from partita.blocks.frames import Frame
from partita.blocks.matrices import Dense
from partita.blocks.room import check_room
from partita.io.arrow import (
    ARROW_TYPES,
    Array,
    compacted,
)
from partita.io.options import Options
from partita.io.parquet.pieces import Columns, ParquetReader, Piece
from partita.io.parquet.types import (
    arrow_failing_as,
    check_numbers,
    common_type,
    doubles,
    frame_column,
    frame_type,
    to_matrix,
)
from partita.io.parts import Part
from partita.io.patches import Tile
from partita.io.resources import on_threads


class _MatrixReader(ParquetReader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        for file in self.files:
            check_numbers(file.schema, file.part.name)

    def patches(self, pieces: Sequence[Piece]) -> Iterator[Tile]:
        def tile(batch: Columns) -> Tile:
            return Tile(batch.top, batch.left, to_matrix(batch.table, self.options.name))

        return on_threads(tile, self.tables(pieces))

    def band(self, patches: Iterator[Tile], top: int, bottom: int) -> tuple[Dense, None]:
        matrix = np.empty((bottom - top, self.shape[1]))
        for tile in patches:
            tile.place(matrix, top)
        return matrix, None


class _TableReader(ParquetReader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        declared = enumerate(options.column_types(len(self.names)))
        kinds = [ARROW_TYPES[kind] if options.schema else common_type(self.types(j)) for j, kind in declared]
        self.schema = pa.schema(zip(self.names, kinds, strict=True))

    def likely_bytes(self) -> float:
        return max(super().likely_bytes(), sum(file.size for file in self.files))

    def patches(self, pieces: Sequence[Piece]) -> Iterator[Columns]:
        for top, left, table in self.tables(pieces):
            columns = []
            for index, column in enumerate(table.columns, left):
                kind = self.schema.field(index).type
                if column.type != kind:
                    with arrow_failing_as(f"{self.place(index)} cannot be read as {kind}"):
                        column = (
                            doubles(column)
                            if pa.types.is_decimal(column.type) and kind == pa.float64()
                            else column.cast(kind)
                        )
                columns.append(column)
            yield Columns(top, left, pa.Table.from_arrays(columns, table.column_names))

    def band(self, patches: Iterator[Columns], top: int, bottom: int) -> tuple[Any, None]:
        chunks = _chunks_by_column(patches, len(self.names))
        columns = list(map(pa.chunked_array, chunks, self.schema.types))
        return compacted(pa.Table.from_arrays(columns, schema=self.schema)), None


def _chunks_by_column(patches: Iterator[Columns], width: int) -> list[list[Array]]:
    chunks: list[list[Array]] = [[] for _ in range(width)]
    for _, left, table in patches:
        for index, column in enumerate(table.columns, left):
            chunks[index] += column.chunks
    return chunks


plan_matrix, plan_table = _MatrixReader, _TableReader


class _FrameReader(ParquetReader):
    """Which types a frame can use depends on the nulls, so it is read whole."""

    def patches(self, pieces: Sequence[Piece]) -> Iterator[Columns]:
        return self.tables(pieces)

    def band(self, patches: Iterator[Columns], top: int, bottom: int) -> tuple[Frame, None]:
        declared, columns = self.options.column_types(len(self.names)), []
        for index, chunks in enumerate(_chunks_by_column(patches, len(self.names))):
            chunks = chunks or [pa.nulls(0, kind) for kind in self.types(index)]
            kind = declared[index] if self.options.schema else frame_type(chunks)
            columns.append(frame_column(chunks, kind, self.place(index), bool(self.options.schema)))
        return Frame(columns, self.names), None


def read_frame(parts: list[Part], options: Options) -> Frame:
    reader = _FrameReader(parts, options)
    check_room(sum(file.size for file in reader.files), f"the frame {options.name}")
    return reader.whole()
