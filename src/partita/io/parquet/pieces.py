"""Opening Parquet files, and cutting them into pieces by their footers. Parts are matched by column name."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from partita.blocks.errors import PartitaError
from partita.io.arrow import (
    compacted,
)
from partita.io.locations import LocalPath
from partita.io.options import Options
from partita.io.parquet.types import (
    arrow_failing_as,
)
from partita.io.parts import Part, quoted
from partita.io.patches import Bounds, overlaps
from partita.io.reading import PatchReader
from partita.io.resources import may_use_threads, on_threads
from partita.io.spans import Spread

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # pandas' row labels, which are not data
_MAGIC = b"PAR1"
_BATCH_CELLS = 1 << 19
_BUFFER_BYTES = 1 << 18
# A column that is being decoded holds a dictionary and a page, so a long row group is read a few at a time.
_OPEN_CELLS = 1 << 21
_PAGE_CELLS = 1 << 17


@contextmanager
def _opened(part: Part, footer: Any = None) -> Iterator[Any]:
    with arrow_failing_as(f"{part.name} cannot be read as Parquet"), ExitStack() as stack:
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


class Piece(NamedTuple):
    """Some row groups of one file, and some columns of the whole."""

    part: Part
    groups: range
    columns: range
    top: int
    rows: int

    @property
    def weight(self) -> int:
        return self.rows * len(self.columns)


class ParquetReader(PatchReader):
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

    def pieces(self, count: int, spread: Spread) -> list[Piece]:
        (rows, cols), pieces, top = self.shape, list[Piece](), 0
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
                        pieces.append(Piece(file.part, range(first, stop), columns, top, height))
                    first, top, height = stop, top + height, 0
        return pieces

    def bounds(self, groups: Sequence[Sequence[Piece]]) -> Bounds:
        """Those of the pieces if they are small enough, so that nothing moves between workers."""
        rows, cols = self.shape
        if not cols or any(piece.rows * len(groups) > 1.5 * rows for group in groups for piece in group):
            return super().bounds(groups)
        return list(accumulate((sum(piece.rows for piece in group) for group in groups), initial=0))

    def tables(self, pieces: Sequence[Piece]) -> Iterator[Columns]:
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
                    yield Columns(top - table.num_rows, columns.start, table)
            if top != bottom:
                raise PartitaError(f"{part.name} does not hold the {rows:,} rows that its footer states")


class Columns(NamedTuple):
    top: int
    left: int
    table: Any

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    def split(self, bounds: Bounds) -> Iterator[tuple[int, Columns]]:
        for number, start, stop in overlaps(bounds, self.top, self.table.num_rows):
            table = self.table if stop - start == self.table.num_rows else compacted(self.table[start:stop])
            yield number, Columns(self.top + start, self.left, table)
