"""A dataset's partitions as tables, as a matrix, or whole on the driver."""

from __future__ import annotations

from functools import partial
from typing import Any

from partita.blocks.matrices import Block
from partita.dataset.matrix import Bounds, PartitionedMatrix, assemble, described
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts, run_pass
from partita.dataset.rows.columns import Columns, SparseColumns, common_schema, decoded, joined
from partita.dataset.rows.intake import distinct
from partita.dataset.rows.records import Records


def table_of(records: Records) -> Any:
    """The IDs, the features, the label and the weight, side by side."""
    import pyarrow as pa

    tables = [columns.table() for columns in records.in_written_order()]
    names = distinct(name for table in tables for name in table.column_names)
    return pa.table([column for table in tables for column in table.columns], names=names)


def tables_of(parts: Parts) -> tuple[Parts, Any]:
    """Each partition as an Arrow table without categories, and the one schema that they all have."""
    (tables,), (_, schema) = run_pass(_tabulated, [parts], outputs=1, merge=_merge_schemas)
    return tables.map(partial(_in_schema, schema)), schema


def _tabulated(site: Site, records: Records) -> Made:
    import pyarrow as pa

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
