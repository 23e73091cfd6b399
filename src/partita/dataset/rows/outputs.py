"""A dataset's partitions as tables, as a matrix, or whole on the driver."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from partita.blocks.matrices import Block, is_sparse
from partita.blocks.sparse import as_csr
from partita.blocks.spelling import bytes_text
from partita.dataset.matrix import Bounds, PartitionedMatrix, assemble, described
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts, run_pass
from partita.dataset.rows.columns import (
    EXACT_INTEGERS,
    ArrayColumns,
    Columns,
    DataError,
    SparseColumns,
    common_schema,
    decoded,
    joined,
)
from partita.dataset.rows.intake import distinct
from partita.dataset.rows.records import Records


def table_of(records: Records) -> Any:
    """The IDs, the features, the label and the weight, side by side."""
    import pyarrow as pa

    tables = [columns.table() for columns in records.in_written_order()]
    names = distinct(name for table in tables for name in table.column_names)
    return pa.table([column for table in tables for column in table.columns], names=names)


def tables_of(parts: Parts, memory: int) -> tuple[Parts, Any]:
    """Each partition as an Arrow table without categories, and the one schema that they all have."""
    (tables,), (_, schema) = run_pass(partial(_tabulated, memory), [parts], outputs=1, merge=_merge_schemas)
    return tables.map(partial(_in_schema, schema)), schema


def _tabulated(memory: int, site: Site, records: Records) -> Made:
    import pyarrow as pa

    if (size := dense_bytes(records.height, records.features)) > memory:
        raise DataError(
            f"as a table, a partition of these sparse features takes {bytes_text(size)}, and the memory "
            f"budget is {bytes_text(memory)}; write them as libsvm or mm"
        )
    table = table_of(records)
    table = pa.table(list(map(decoded, table.columns)), names=table.column_names)
    return Made((table,), (records.height > 0, table.schema))


def _merge_schemas(first: tuple[bool, Any], second: tuple[bool, Any]) -> tuple[bool, Any]:
    """As in a survey, an empty partition has no say."""
    if first[0] and second[0]:
        return True, common_schema(first[1], second[1])
    return second if second[0] else first


def _in_schema(schema: Any, site: Site, table: Any) -> Any:
    return table.cast(schema) if table.num_rows else schema.empty_table()


def all_as_features(site: Site, records: Records) -> Records:
    """The columns of `table_of` as one matrix, for the formats that hold nothing else."""
    blocks = [columns.numbers() for columns in records.in_written_order()]
    if records.ids and records.height and abs(blocks[0]).max() >= EXACT_INTEGERS:
        raise DataError('a matrix would round these IDs; use format="csv" or "parquet"')
    if not any(map(is_sparse, blocks)):
        return Records(ArrayColumns(np.hstack(blocks), None))
    from scipy.sparse import hstack

    return Records(SparseColumns(hstack(list(map(as_csr, blocks)), format="csr"), None))


def check_for_libsvm(outline: Records) -> None:
    if outline.label is None or outline.label.shape[1] != 1 or outline.weight or outline.ids:
        raise DataError(
            "libsvm holds features and one label, and no weights or IDs; "
            "set them with part.replace in a map, or use another format"
        )


def matrix_of(parts: Parts, bounds: Bounds, outline: Records) -> PartitionedMatrix:
    """The features of stored partitions. Dense ones are shared with the dataset."""
    features = outline.features
    features.numbers()  # names a column of text now, and not in the middle of a script
    blocks = parts.map(partial(_numbers, features))
    if not isinstance(features, SparseColumns):
        return PartitionedMatrix(blocks, bounds, features.shape[1])
    (stored,), descriptions = run_pass(_described, [blocks], outputs=1)
    return assemble(stored, descriptions, may_be_sparse=True)


def _numbers(empty: Columns, site: Site, records: Records) -> Block:
    return (records.features if records.height else empty).numbers()


def _described(site: Site, block: Block) -> Made:
    return described(block, count_zeros=True)


def collected_features(parts: Parts, outline: Records) -> Columns:
    pieces = parts.map(_features).fetch()
    return joined([outline.features, *(piece for piece in pieces if piece.shape[0])])


def _features(site: Site, records: Records) -> Columns:
    return records.features


def dense_bytes(rows: int, columns: Columns) -> int:
    """What sparse columns take once their zeros are written out."""
    return 8 * rows * columns.shape[1] if isinstance(columns, SparseColumns) else 0
