"""Moving between NumPy and Arrow through buffers.

`pa.array`, `pa.scalar` and `to_numpy` import pandas when it is installed, which takes longer than most
scripts run.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partita.blocks.frames import DTYPES, Frame
from partita.blocks.matrices import Dense

Array: TypeAlias = Any  # PyArrow ships no types

_LARGEST_ARRAY = 2**31 - 1  # bytes: strings and lists have 32-bit offsets

ARROW_TYPES = {
    kind: pa.large_string() if dtype is object else pa.from_numpy_dtype(dtype)
    for kind, dtype in DTYPES.items()
}


def _bits(flags: NDArray[np.bool_]) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def to_arrow(values: NDArray[Any]) -> Array:
    if values.dtype == object:
        return strings(values.tolist())
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def strings(texts: Sequence[str | None]) -> Array:
    encoded = [b"" if text is None else text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)])
    return slices(b"".join(encoded), offsets, np.array([text is not None for text in texts], dtype=bool))


def string(text: str | None) -> Any:
    return strings([text])[0]


def slices(data: bytes, offsets: NDArray[Any], present: NDArray[np.bool_]) -> Array:
    """The strings between neighbouring offsets of `data`, with no copy."""
    buffers = [_bits(present), pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def to_numpy(array: Array, dtype: Any, missing: Any = 0) -> NDArray[Any]:
    """A copy of an array whose type matches `dtype`, with `missing` for its nulls."""
    if isinstance(array, pa.ChunkedArray):
        return np.concatenate([np.empty(0, dtype), *(to_numpy(c, dtype, missing) for c in array.chunks)])
    if dtype is object or not len(array):
        return np.array(array.to_pylist(), dtype=dtype)
    validity, data = array.buffers()
    stop = array.offset + len(array)

    def flags(buffer: Any) -> NDArray[np.bool_]:
        bits = np.unpackbits(np.frombuffer(buffer, np.uint8), count=stop, bitorder="little")
        return bits[array.offset :].astype(bool)

    values = flags(data) if dtype is np.bool_ else np.frombuffer(data, dtype, stop)[array.offset :].copy()
    if array.null_count:
        values[~flags(validity)] = missing
    return values


def to_mask(array: Array) -> NDArray[np.bool_]:
    return to_numpy(array, np.bool_, False)


def to_rows(table: Any) -> Dense:
    """A table of doubles as a row-major matrix in Arrow's memory, with NaN for nulls."""
    if not table.num_rows or not table.num_columns:
        return np.empty((table.num_rows, table.num_columns))
    batches = table.to_batches()
    (batch,) = batches if len(batches) == 1 else table.combine_chunks().to_batches()
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=True))


def with_nulls(values: NDArray[Any], absent: NDArray[np.bool_]) -> Array:
    array = to_arrow(values)
    if not absent.any():
        return array
    return pa.Array.from_buffers(array.type, len(array), [_bits(~absent), array.buffers()[1]])


def compacted(table: Any) -> Any:
    """A copy that holds its own rows alone. A slice keeps, and pickles, all that it was cut from."""
    return pa.Table.from_arrays(list(map(_copied, table.columns)), schema=table.schema)


def _copied(column: Any) -> Any:
    if column.nbytes < _LARGEST_ARRAY:
        return pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])
    return pa.chunked_array([pa.concat_arrays([chunk]) for chunk in column.chunks])


def plain_type(kind: Any) -> Any:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def is_number_type(kind: Any) -> bool:
    types = pa.types
    tests = (types.is_floating, types.is_integer, types.is_decimal, types.is_boolean, types.is_null)
    return any(test(plain_type(kind)) for test in tests)


def frame_table(frame: Frame) -> Any:
    return pa.Table.from_arrays(list(map(to_arrow, frame.columns)), frame.names)
