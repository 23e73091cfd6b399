"""Spark's DataFrames, in and out as Arrow batches on the executors."""

from __future__ import annotations

import inspect
import pickle
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Row, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StringType, StructField, StructType

from partita.blocks.errors import PartitaError
from partita.engines import spark_worker
from partita.engines.pieces import INDEX, VECTOR_FIELDS, Pieces, pack, summarise
from partita.engines.remote import checked, guarded
from partita.engines.spark import Spark
from partita.store import Lost

_PIECE_BYTES = 8 << 20
_LOST = "a partition was lost on its way into a DataFrame"


def as_frame(engine: Spark, data: Any) -> Any:
    """A DataFrame itself, or one for an RDD of Rows, vectors, sequences of numbers or lines of CSV."""
    if not isinstance(data, RDD):
        if data.isStreaming:
            raise PartitaError("a streaming DataFrame has no end; use it inside foreachBatch")
        return data

    def cells(row: Any) -> tuple[list[float]]:
        if isinstance(row, str):
            return ([float(field.strip() or 0) for field in row.split(",")],)
        return ([float(cell) for cell in (row if hasattr(row, "__iter__") else [row])],)

    session = SparkSession.builder.getOrCreate()
    with engine.job():
        first: Any = next(iter(data.take(1)), None)
        if isinstance(first, Row):
            return session.createDataFrame(data, samplingRatio=1.0)
    if hasattr(first, "toArray"):
        return session.createDataFrame(data.map(lambda row: (row,)), StructType().add("row", first.__UDT__))
    return session.createDataFrame(data.map(cells), "row array<double>")


def has_text(frame: Any) -> bool:
    return any(isinstance(field.dataType, StringType) for field in frame.schema)


def in_index_order(frame: Any) -> Any:
    return frame.sort(INDEX).drop(INDEX) if INDEX in frame.columns else frame


def _in_arrow(schema: Any) -> Any:
    """With times in UTC, which PySpark 4.0 assumes and later ones must be told."""
    asks = "timezone" in inspect.signature(to_arrow_schema).parameters
    return to_arrow_schema(schema, timezone="UTC") if asks else to_arrow_schema(schema)


def _packed(names: list[str], batches: Iterator[Any]) -> Iterator[Any]:
    def piece(run: list[Any]) -> Any:
        return pa.record_batch([[pack(pa.Table.from_batches(run).rename_columns(names))]], ["piece"])

    run, size = [], 0
    for batch in batches:
        run.append(batch)
        if (size := size + batch.nbytes) >= _PIECE_BYTES:
            yield piece(run)
            run, size = [], 0
    if run:
        yield piece(run)


class FramePieces(Pieces):
    at_once = 1 << 30  # they arrive one by one

    def __init__(self, engine: Spark, frame: Any) -> None:
        self._engine = engine
        engine.run({0: _nothing}, loading=True)  # says so if the workers lack this package
        plain = frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))  # names may hold dots
        with engine.job():
            rows = plain.mapInArrow(partial(_packed, frame.columns), "piece binary").rdd
            found = self._persist(rows.map(lambda row: bytes(row[0])))
            if not any(found):
                empty = pack(_in_arrow(frame.schema).empty_table())
                found = self._persist(engine.context.parallelize([empty], 1))
        self.summaries = [summary for summaries in found for summary in summaries]
        self._firsts = [0, *accumulate(map(len, found))]

    def _persist(self, pieces: Any) -> list[Any]:
        self._pieces = pieces.persist(StorageLevel.DISK_ONLY)
        self._engine.persisted.add(pieces)
        weakref.finalize(self, self._engine.unwanted.append, pieces).atexit = False
        return pieces.mapPartitions(lambda part: [list(map(summarise, part))]).collect()

    def send(self, wanted: Mapping[int, Sequence[int]], call: Any) -> list[Any]:
        firsts = self._firsts
        targets: dict[int, list[int]] = {}
        for slot, numbers in wanted.items():
            for number in numbers:
                targets.setdefault(number, []).append(slot)

        def addressed(part: int, pieces: Iterator[bytes]) -> Iterator[Any]:
            # The pieces come first, since Spark ends a Python worker that does not read its input to the end.
            for piece, number in zip(pieces, range(firsts[part], firsts[part + 1]), strict=False):
                yield from ((slot, (number, piece)) for slot in targets.get(number, ()))

        with self._engine.job():
            pairs = self._pieces.mapPartitionsWithIndex(addressed)
            return self._engine.shuffle(pairs, spark_worker.call, self._engine.pack(call))


def _nothing(store: Any) -> None:
    return None


def export(engine: Spark, read: Callable[..., Any], homes: Sequence[int], rows: Any, schema: Any) -> Any:
    """The DataFrame of the tables `read(store, number)`, checkpointed so that it needs no store."""
    numbers: dict[int, list[int]] = {}
    for number, slot in enumerate(homes):
        numbers.setdefault(slot, []).append(number)
    fields = [
        StructField(field.name, VectorUDT()) if _is_vector(field.dataType) else field
        for field in from_arrow_schema(schema)
    ]
    wanted = _in_arrow(StructType(fields))
    name, call = engine.name, guarded(spark_worker.call)

    def batches(tasks: Iterator[Any]) -> Iterator[Any]:
        for batch in tasks:
            for task in filter(None, batch.column(0).to_pylist()):
                yield from checked(call(name, *pickle.loads(task)))

    session = SparkSession.builder.getOrCreate()
    try:
        with engine.job():
            calls = {slot: engine.pack(partial(_batches, read, own, wanted)) for slot, own in numbers.items()}
            tasks = session.createDataFrame(engine.tasks(calls).map(lambda task: (task,)), "task binary")
            frame = tasks.mapInArrow(batches, StructType(fields))
            return frame.checkpoint() if engine.context.getCheckpointDir() else frame.localCheckpoint()
    except PartitaError as error:
        if _LOST in error.message:
            raise Lost(_LOST) from None
        raise


def _is_vector(kind: Any) -> bool:
    return isinstance(kind, StructType) and kind.names == VECTOR_FIELDS


def _batches(read: Callable[..., Any], numbers: list[int], schema: Any, store: Any) -> Iterator[Any]:
    for number in numbers:
        try:
            table = read(store, number)
        except Lost:
            raise RuntimeError(_LOST) from None
        yield from table.cast(schema).to_batches()
