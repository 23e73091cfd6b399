"""Some columns of a partition, held as an array, a sparse matrix or an Arrow table.

A gap is NaN among NumPy's numbers, None among its objects, and null in Arrow.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self, TypeAlias

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.foreign import native
from partita.blocks.matrices import Block, to_dense

Positions: TypeAlias = "slice | np.ndarray[Any, Any]"

REAL_KINDS = "biuf"
EXACT_INTEGERS = 2**53
_SAMPLED_CELLS = 128


class DataError(PartitaError, ValueError):
    """A fault in a dataset or in how it is used. scikit-learn expects a ValueError for these."""


class Columns(ABC):
    """`flat` marks a single column with one dimension. Without `given` names they are made from `stem`."""

    def __init__(self, data: Any, given: Sequence[str] | None, flat: bool = False, stem: str = "x") -> None:
        self.data = data
        self.given = None if given is None else tuple(given)
        self.flat = flat
        self.stem = stem

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.shape

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(self.name, range(self.shape[1]))) if self.given is None else self.given

    @property
    def bytes(self) -> int:
        return self.data.nbytes

    def name(self, place: int) -> str:
        return self.given[place] if self.given else self.stem if self.flat else f"{self.stem}{place}"

    def take(self, rows: Positions) -> Self:
        return self._with(self.data[rows])

    def pick(self, places: Sequence[int], flat: bool = False) -> Self:
        # The leading columns of a matrix keep their made names, of which there may be millions.
        leading = self.given is None and places == range(len(places)) and not (flat or self.flat)
        picked = self._with(self.data[:, : len(places)] if leading else self._columns_at(list(places)))
        picked.given, picked.flat = None if leading else tuple(map(self.name, places)), flat
        return picked

    def place_of(self, name: str) -> int | None:
        if self.given is not None or self.flat:
            return self.names.index(name) if name in self.names else None
        digits = name.removeprefix(self.stem)
        place = int(digits) if digits.isdecimal() else self.shape[1]
        return place if place < self.shape[1] and self.name(place) == name else None

    def renamed(self, names: Sequence[str]) -> Self:
        other = self._with(self.data)
        other.given = tuple(names)
        return other

    def emptied(self) -> Columns:
        """No rows, and no view of them, which would keep the partition alive."""
        empty = self.take(slice(0)).settled()
        return empty._with(copy.deepcopy(empty.data))

    def values(self) -> Any:
        """A read-only array of the columns' own type, or a sparse matrix."""
        cells = self.cells()
        return read_only(cells[:, 0] if self.flat else cells)

    @abstractmethod
    def numbers(self) -> Block:
        """Read-only doubles in two dimensions, row by row."""

    @abstractmethod
    def table(self) -> Any:
        """An Arrow table."""

    @abstractmethod
    def settled(self) -> Columns:
        """The same columns, laid out for many passes that read their `values`."""

    def packed(self) -> Columns:
        """The same columns, laid out for many passes that read their `numbers`."""
        return self.settled()

    def cells(self) -> Any:
        """The values, in two dimensions and unprotected."""
        return self.data

    def _columns_at(self, places: list[int]) -> Any:
        return self.data[:, places]

    def _with(self, data: Any) -> Self:
        other = object.__new__(type(self))  # copy.copy takes as long as the rest of a small step
        other.__dict__.update(self.__dict__, data=data)
        return other


class ArrayColumns(Columns):
    """A 2-D NumPy array of any type."""

    @property
    def bytes(self) -> int:
        """The text and the lists that objects point to count too, as a sample of the rows shows them."""
        if self.data.dtype != object or not self.data.size:
            return self.data.nbytes
        sample = self.data[:: -(-self.data.size // _SAMPLED_CELLS)]
        held = sum(len(cell) for cell in sample.flat if isinstance(cell, str | bytes))
        held += sum(8 * len(cell) for cell in sample.flat if isinstance(cell, list | tuple))
        return self.data.nbytes + held * self.data.size // sample.size

    def take(self, rows: Positions) -> Self:
        if isinstance(rows, slice) or not self.data.flags.c_contiguous:
            return super().take(rows)
        return self._with(self.data.take(rows, axis=0))  # twice as fast as indexing

    def numbers(self) -> Block:
        if self.data.dtype.kind not in REAL_KINDS:
            return TableColumns(self.table()).numbers()
        return read_only(np.require(self.data, np.float64, ["C_CONTIGUOUS", "ALIGNED"]))

    def table(self) -> Any:
        return _table(self, [arrow_column(self.data[:, j], self.name(j)) for j in range(self.shape[1])])

    def settled(self) -> Columns:
        return self._with(native(self.data))


class SparseColumns(Columns):
    """A `csr_array` of doubles. Once settled it has sorted indices, no duplicates and no stored zeros."""

    @property
    def bytes(self) -> int:
        return self.data.data.nbytes + self.data.indices.nbytes + self.data.indptr.nbytes

    def numbers(self) -> Block:
        return read_only(self.data)

    def table(self) -> Any:
        return ArrayColumns(to_dense(self.data), self.given, self.flat, self.stem).table()

    def take(self, rows: Positions) -> Self:
        is_all = isinstance(rows, slice) and rows == slice(0, self.shape[0])
        return self._with(self.data) if is_all else super().take(rows)

    def emptied(self) -> Columns:
        return self._with(copy.copy(_no_rows(self.shape[1])))

    def settled(self) -> Columns:
        if not self.shape[0]:
            return self.emptied()
        matrix = self.data.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return self._with(matrix)

    def cells(self) -> Any:
        return self.data.toarray() if self.flat else self.data

    def _columns_at(self, places: list[int]) -> Any:
        return self.data[:, places].sorted_indices()


class TableColumns(Columns):
    """An Arrow table, whose columns each have their own type."""

    def __init__(self, table: Any, flat: bool = False) -> None:
        super().__init__(table, table.column_names, flat)

    def take(self, rows: Positions) -> Self:
        # Not a slice, whose pickle would carry the whole table.
        positions = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        if not self.shape[1]:
            return self._with(_no_columns(len(positions)))
        return self._with(self.data.take(positions))

    def numbers(self) -> Block:
        import pyarrow as pa

        by_column = np.empty(self.shape, order="F")
        for place, column in enumerate(map(decoded, self.data.columns)):
            if not (is_number(column.type) or pa.types.is_decimal(column.type) or column.type == pa.null()):
                is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
                raise DataError(
                    f"column {self.name(place)!r} holds {'text' if is_text else column.type}, not numbers; "
                    "encode it in a map, or leave it out of the features"
                    + (_stray_word(column) if is_text else "")
                )
            is_double = pa.types.is_float64(column.type)  # even a cast that does nothing takes a while
            by_column[:, place] = (column if is_double else column.cast(pa.float64(), safe=False)).to_numpy()
        return read_only(np.ascontiguousarray(by_column))

    def table(self) -> Any:
        return self.data.rename_columns(list(self.names)) if self.names else self.data

    def emptied(self) -> Columns:
        return self.take(slice(0)).settled()

    def settled(self) -> Columns:
        return self._with(self.data.combine_chunks())

    def packed(self) -> Columns:
        if self.flat or not all(map(is_number, self.data.schema.types)):
            return self.settled()
        cells = self.numbers()
        whole = [place for place, kind in enumerate(self.data.schema.types) if str(kind).endswith("int64")]
        if (np.abs(cells[:, whole]) >= EXACT_INTEGERS).any():
            return self.settled()
        return PackedColumns(cells, self.given, tuple(self.data.schema.types))

    def cells(self) -> Any:
        arrays = [decoded(column).to_numpy() for column in self.data.columns]
        if len(arrays) == 1:
            return arrays[0][:, None]
        return np.stack(_of_one_type(arrays), axis=1) if arrays else np.empty(self.shape)

    def _columns_at(self, places: list[int]) -> Any:
        return self.data.select(places)


class PackedColumns(ArrayColumns):
    """A table of numbers as one block of doubles, so that no pass has to build it. It loses nothing."""

    def __init__(self, cells: Any, given: Sequence[str] | None, types: tuple[Any, ...]) -> None:
        super().__init__(cells, given)
        self.types = types

    def pick(self, places: Sequence[int], flat: bool = False) -> Self:
        picked = super().pick(places, flat)
        picked.types = tuple(self.types[place] for place in places)
        return picked

    def table(self) -> Any:
        doubles = super().table().columns
        return _table(
            self, [old.cast(kind, safe=False) for old, kind in zip(doubles, self.types, strict=True)]
        )

    def cells(self) -> Any:
        return self.data if set(map(str, self.types)) <= {"double"} else TableColumns(self.table()).cells()


@lru_cache(16)
def _no_rows(width: int) -> Any:
    """Shared, since SciPy's constructor is a good part of a small fit."""
    from scipy.sparse import csr_array

    return csr_array((0, width))


def read_only(cells: Any) -> Any:
    """A view of an array or of a CSR matrix, through which nothing can be changed."""
    if isinstance(cells, np.ndarray):
        view = cells.view()
        view.flags.writeable = False
        return view
    matrix = copy.copy(cells)
    matrix.data, matrix.indices, matrix.indptr = map(read_only, (cells.data, cells.indices, cells.indptr))
    matrix.has_canonical_format = True  # or SciPy would try to sort it in place
    return matrix


def arrow_column(values: Any, name: str) -> Any:
    import pyarrow as pa

    if isinstance(kind := getattr(values, "dtype", None), np.dtype) and not kind.isnative:
        values = native(np.asarray(values))
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise DataError(f"column {name!r} must hold values of one plain type: {error}") from None


def decoded(column: Any) -> Any:
    """An Arrow column, with the values of its categories if it is categorical."""
    import pyarrow as pa

    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def joined(pieces: Sequence[Columns]) -> Columns:
    """Pieces of the same columns, one below another, in new memory if they are arrays."""
    first = pieces[0]
    if any(isinstance(piece, SparseColumns) for piece in pieces):
        from scipy.sparse import csr_array, vstack

        matrix = vstack([csr_array(piece.numbers()) for piece in pieces], format="csr")
        kind = type(first) if isinstance(first, SparseColumns) else SparseColumns
        return kind(matrix, first.given, first.flat, first.stem)
    if len({(type(piece), getattr(piece, "types", None)) for piece in pieces}) == 1 and isinstance(
        first, ArrayColumns
    ):
        return first._with(np.concatenate(_of_one_type([piece.data for piece in pieces])))
    if not first.shape[1]:
        return TableColumns(_no_columns(sum(piece.shape[0] for piece in pieces)))
    import pyarrow as pa

    tables = [piece.table() for piece in pieces]
    schema = common_schema(*(table.schema for table in tables))
    return TableColumns(pa.concat_tables([table.cast(schema) for table in tables]), first.flat)


def common_schema(*schemas: Any) -> Any:
    """The Arrow schema that holds them all: a map may give integers here, and fractions there."""
    import pyarrow as pa

    try:
        return pa.unify_schemas(list(schemas), promote_options="permissive")
    except pa.ArrowException as error:
        raise DataError(f"the partitions disagree about a column's type: {error}") from None


def _of_one_type(arrays: list[Any]) -> list[Any]:
    """NumPy would turn numbers that meet text into text."""
    kinds = {array.dtype.kind for array in arrays}
    return arrays if len(kinds) == 1 or kinds <= set(REAL_KINDS) else [_objects(array) for array in arrays]


def _objects(array: Any) -> Any:
    if array.dtype.kind in "Mm":  # whose finest units `astype` would give as plain integers
        return np.array(list(array.flat), dtype=object).reshape(array.shape)
    return array.astype(object)


def is_number(kind: Any) -> bool:
    """Of an Arrow type."""
    import pyarrow as pa

    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _no_columns(height: int) -> Any:
    import pyarrow as pa

    return pa.table({"": pa.nulls(height)}).select([])


def _table(columns: Columns, arrays: list[Any]) -> Any:
    import pyarrow as pa

    return pa.table(arrays, names=list(columns.names)) if arrays else _no_columns(columns.shape[0])


def _stray_word(text: Any) -> str:
    """Advice for a column of mostly numbers, which one word anywhere in a CSV file makes text."""
    import pyarrow.compute as pc

    from partita.io.csv.lookalikes import LOOKALIKE

    words = text.filter(pc.invert(pc.match_substring_regex(text, f"(?i)^({LOOKALIKE})$")))
    if 2 * len(words) > len(text) - text.null_count or text.null_count == len(text):
        return ""
    cause = f"{words[0].as_py()!r:.60} is not a number" if len(words) else "Other rows may hold a word"
    return f'. {cause}; if it means "missing", read the file with it in naStrings'
