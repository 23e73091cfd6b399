"""Taking a caller's arrays, lists, series and frames as columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from partita.blocks.foreign import checked_csr, unmasked
from partita.blocks.libraries import if_imported
from partita.blocks.matrices import is_scipy
from partita.dataset.rows.columns import (
    EXACT_INTEGERS,
    REAL_KINDS,
    ArrayColumns,
    Columns,
    DataError,
    PackedColumns,
    SparseColumns,
    TableColumns,
    arrow_column,
)

_FEW_ROWS = 256  # up to which a frame's cost is in its columns


def as_columns(value: Any, what: str, stem: str = "x") -> Columns:
    """They may share the value's memory. `what` names it in a message."""
    if isinstance(value, Columns):
        return value
    if is_frame(value):
        return TableColumns(arrow_table(value))
    if is_scipy(value):
        return SparseColumns(checked_sparse(value, what), None, stem=stem)
    name = getattr(value, "name", None)
    name = name if isinstance(name, str) and name else stem
    if _has_own_types(value):
        return TableColumns(arrow_table({name: value}), flat=True)
    array = _array(value, what)
    if array.ndim == 1:
        return ArrayColumns(array[:, None], None if name == stem else [name], True, stem)
    return ArrayColumns(array, None, stem=stem)


def is_frame(value: Any) -> bool:
    """Whether it has named columns on this machine: a dict, or a frame of pandas, Polars or Arrow."""
    is_arrow = hasattr(type(value), "__arrow_c_stream__") and hasattr(type(value), "columns")
    return is_arrow or (isinstance(value, Mapping) and not is_scipy(value))


def frame_names(frame: Any) -> list[str]:
    if hasattr(type(frame), "column_names"):  # Arrow's `columns` are the values
        return distinct(frame.column_names)
    names = frame if isinstance(frame, Mapping) else frame.columns
    return distinct(
        map(str, names.tolist() if hasattr(names, "tolist") else names)
    )  # an index iterates slowly


def arrow_table(frame: Any, places: Iterable[int] | None = None) -> Any:
    """A frame, or the columns at `places`, as a table in which every gap is null. An index is left out."""
    import pyarrow as pa

    names, pandas = frame_names(frame), if_imported("pandas")
    places = list(range(len(names)) if places is None else places)
    if pandas and isinstance(frame, pandas.DataFrame):
        numbers = _short_numbers(frame, places, names)
        columns = [
            numbers[place] if place in numbers else _plain(_column(frame.iloc[:, place], names[place]))
            for place in places
        ]
    elif isinstance(frame, Mapping):
        given = list(frame.values())
        columns = [_plain(_column(given[place], names[place])) for place in places]
        if len(heights := set(map(len, columns))) > 1:
            raise DataError(
                f"the columns must have one length, but have {min(heights):,} to {max(heights):,} rows"
            )
    else:
        columns = list(map(_plain, pa.table(frame).select(places).columns))
    return pa.table(columns, names=[names[place] for place in places])


def short_block(frame: Any) -> Columns | None:
    """A few rows of numbers from pandas or Polars, without the cost of an Arrow array for each column."""
    pandas, polars = if_imported("pandas"), if_imported("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        kinds = [kind.type if _is_real(kind) else None for kind in frame.dtypes.tolist()]
    elif polars and isinstance(frame, polars.DataFrame):
        kinds = [np.float64 if kind is polars.Float64 else None for kind in map(type, frame.dtypes)]
    else:
        return None
    if len(frame) > _FEW_ROWS or not kinds or None in kinds:
        return None
    import pyarrow as pa

    cells = frame.to_numpy().astype(np.float64)
    types = {kind: pa.from_numpy_dtype(kind) for kind in set(kinds)}
    if any(map(pa.types.is_integer, types.values())) and (np.abs(cells) >= EXACT_INTEGERS).any():
        return None
    return PackedColumns(cells, frame_names(frame), tuple(map(types.get, kinds)))


def distinct(names: Iterable[str]) -> list[str]:
    counts = Counter(names)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise DataError(f"more than one column is named {repeated[0]!r}")
    return list(counts)


def _is_real(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in REAL_KINDS and kind.itemsize <= 8


def _short_numbers(frame: Any, places: list[int], names: list[str]) -> dict[int, Any]:
    """The Arrow arrays of a short pandas frame's numbers, a type at a time: a series costs more than them."""
    kinds, by_kind = frame.dtypes.tolist(), dict[Any, list[int]]()
    for place in places if len(frame) <= _FEW_ROWS else ():
        if _is_real(kinds[place]):
            by_kind.setdefault(kinds[place], []).append(place)
    return {
        place: arrow_column(values, names[place])
        for own in by_kind.values()
        for place, values in zip(own, frame.take(own, axis=1).to_numpy().T, strict=True)
    }


def _has_own_types(value: Any) -> bool:
    """Whether it is a series that NumPy could not hold as it is, such as whole numbers with gaps."""
    is_series = hasattr(type(value), "__arrow_c_stream__") or hasattr(type(value), "__arrow_c_array__")
    return is_series and not isinstance(getattr(value, "dtype", None), np.dtype)


def _column(values: Any, name: str) -> Any:
    import pyarrow as pa

    pandas = if_imported("pandas")
    if pandas and isinstance(values, pandas.Series):
        is_sparse = isinstance(values.dtype, pandas.SparseDtype)
        return arrow_column(values.sparse.to_dense() if is_sparse else values, name)
    if _has_own_types(values):
        return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.chunked_array(values)
    array = _array(values, f"column {name!r}")
    if array.shape[1:] not in ((), (1,)):
        raise DataError(f"column {name!r} must have one value a row, not {array.shape[1]}")
    return arrow_column(array.reshape(-1), name)


def _plain(column: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type
    unviewed = {
        pa.string_view(): pa.large_string(),
        pa.binary_view(): pa.large_binary(),
    }  # which `take` needs
    if pa.types.is_dictionary(kind) and kind.value_type in unviewed:
        return column.cast(pa.dictionary(pa.int32(), unviewed[kind.value_type], kind.ordered))
    if kind in (pa.float32(), pa.float64()) and pc.any(gaps := pc.is_nan(column)).as_py():
        return pc.if_else(gaps, None, column)
    return column.cast(unviewed[kind]) if kind in unviewed else column


def _array(value: Any, what: str) -> Any:
    value = unmasked(value)
    try:
        array = np.asarray(value)
    except ValueError:
        raise DataError(f"{what} must have rows of one length") from None
    if array.ndim not in (1, 2):
        found = f"{array.ndim} dimensions" if array.ndim else f"a {type(value).__name__}"
        raise DataError(f"{what} must be an array of one or two dimensions, or a frame, not {found}")
    if array.dtype.kind in "US" and not isinstance(value, np.ndarray):
        return np.array(value, dtype=object)  # or the numbers and gaps among the text would become text
    return array


def checked_sparse(matrix: Any, what: str) -> Any:
    """A `csr_array` of doubles whose indices native code can trust."""
    if matrix.dtype.kind not in REAL_KINDS or matrix.ndim != 2:
        fault = "Complex data not supported: " * (matrix.dtype.kind == "c")
        raise DataError(f"{fault}{what} is sparse, and so must hold real numbers in two dimensions")
    try:
        return checked_csr(matrix)
    except ValueError as error:
        raise DataError(f"{what} is a malformed sparse matrix: {error}") from None
