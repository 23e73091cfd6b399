"""Writing Parquet."""

from __future__ import annotations

from functools import partial
from io import BufferedIOBase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import to_dense
from partita.io.arrow import (
    frame_table,
    to_arrow,
)
from partita.io.batches import Band, dense_batches
from partita.io.options import Options
from partita.io.parquet.types import (
    arrow_failing_as,
)

_ROW_GROUP_CELLS = 1 << 24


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
    with arrow_failing_as(f"cannot write {options.name}"):
        pq.write_table(table, stream)
    return {}


def write_frame(frame: Frame, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    return write_table(frame_table(frame), stream, options)
