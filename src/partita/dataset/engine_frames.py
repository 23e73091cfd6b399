"""Spark's and Dask's data frames, to and from partitions of Arrow tables. No row passes the driver."""

from __future__ import annotations

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from partita import traffic
from partita.blocks.errors import PartitaError
from partita.dataset.jobs import MOST_LOSSES, groups_with, slots_of
from partita.dataset.lineage import Origin, new_name
from partita.dataset.matrix import Bounds, equal_bounds, even_bounds
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts, from_origin, making, run_pass, upload
from partita.dataset.runtime import Runtime
from partita.dataset.uploads import Computed
from partita.engines.base import Engine
from partita.engines.choice import connect, frame_package
from partita.store import Lost, Store

if TYPE_CHECKING:
    from partita.engines.pieces import Pieces


def engine_of(frame: Any) -> Any:
    """The session, context or client of a Spark DataFrame or RDD or a Dask frame, and else None."""
    package = frame_package(frame)
    if package == "dask":
        from partita.engines.dask_local import current_client

        return current_client() or "dask"
    if package == "spark":
        return frame.sparkSession if hasattr(type(frame), "sparkSession") else frame.context
    return None


def frames_on(engine: Engine) -> Any:
    """The module for the engine's own frames."""
    if engine.frames is None:
        raise PartitaError(f"only Spark and Dask have data frames of their own, and this data is on {engine}")
    return import_module(engine.frames)


def runtime_of(runtime: Runtime, frame: Any) -> Runtime:
    """The runtime itself if the frame can be computed on its engine, and else one on the frame's."""
    if runtime.on_cluster and runtime.engine.frames == f"partita.engines.{frame_package(frame)}_frames":
        return runtime
    return Runtime(connect(engine_of(frame)), memory=runtime.memory, partition_bytes=runtime.partition_bytes)


def import_frame(runtime: Runtime, frame: Any, partitions: int | None = None) -> Parts:
    """Stored tables with one schema and about equal heights, in the frame's order.

    The frame is computed once. On another engine than the frame's, the rows do pass the driver.
    """
    own = runtime_of(runtime, frame)
    engine, frames = own.engine, frames_on(own.engine)
    frame = frames.as_frame(engine, frame)
    if not len(frame.columns):
        raise PartitaError("the frame has no columns")
    pieces = frames.FramePieces(engine, frame)
    rows, size = (sum(summary[field] for summary in pieces.summaries) for field in (0, 1))
    bounds = even_bounds(own, rows, size) if partitions is None else equal_bounds(rows, partitions)
    name, origin = new_name(), _Import(engine, pieces, bounds)
    parts = from_origin(engine, len(bounds) - 1, name, origin)
    with making([parts]):
        origin.deliver(name, range(parts.count))
    parts.lineage.bytes = size
    return parts if own is runtime else moved(parts, runtime.engine)


def moved(parts: Parts, engine: Engine) -> Parts:
    """The values on another engine, which they reach through the driver, one at a time."""
    return upload(engine, Computed(parts.count, lambda number: next(parts.fetch([number])))).stored()


class _Import(Origin):
    def __init__(self, engine: Engine, pieces: Pieces, bounds: Bounds) -> None:
        self._engine, self._pieces = engine, pieces
        firsts = (0, *accumulate(summary.rows for summary in pieces.summaries))
        checksums = tuple(summary.checksum for summary in pieces.summaries)
        self._layout = _Layout(bounds, firsts, checksums, _common_schema(pieces))

    def deliver(self, name: str, numbers: Sequence[int]) -> None:
        layout, step = self._layout, self._pieces.at_once
        groups = groups_with(numbers, len(layout.bounds) - 1, self._engine.slots)
        for start in range(0, max(len(run) for (run,) in groups.values()), step):
            now = {slot: run[start : start + step] for slot, (run,) in groups.items() if run[start:]}
            wanted = {
                slot: sorted({k for one in run for k in layout.pieces_of(one)}) for slot, run in now.items()
            }
            if not all(self._pieces.send(wanted, partial(_land, layout, name, now))):
                raise PartitaError(
                    "a worker was lost with some rows of a data frame, and they came out differently when "
                    "they were computed again; checkpoint the frame, or write it to files, before using it"
                )
            traffic.count(loaded=sum(self._pieces.summaries[k].size for own in wanted.values() for k in own))


def _common_schema(pieces: Pieces) -> Any:
    import pyarrow as pa

    packed = [summary.schema for summary in pieces.summaries if summary.rows] or [pieces.summaries[0].schema]
    schemas = [pa.ipc.read_schema(pa.py_buffer(one)) for one in dict.fromkeys(packed)]
    try:
        return schemas[0] if len(schemas) == 1 else pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise PartitaError(f"the partitions of the frame have different columns: {error}") from None


@dataclass(frozen=True)
class _Layout:
    bounds: Bounds  # of the partitions
    firsts: Bounds  # of the pieces
    checksums: tuple[int, ...]
    schema: Any

    def pieces_of(self, number: int) -> list[int]:
        start, stop, firsts = *self.bounds[number : number + 2], self.firsts
        found = range(bisect_right(firsts, start) - 1, bisect_left(firsts, stop) if start < stop else 0)
        return [piece for piece in found if firsts[piece] < firsts[piece + 1]]


def _land(
    layout: _Layout, name: str, numbers: dict[int, Any], store: Store, slot: int, pieces: Iterable[Any]
) -> bool:
    """Store a slot's partitions, if their pieces are what they were the first time."""
    import pyarrow as pa

    from partita.engines.pieces import unpack

    inbox = new_name()
    try:
        for place, piece in pieces:
            if zlib.crc32(piece) != layout.checksums[place]:
                return False
            store.put(inbox, place, np.frombuffer(piece, np.uint8))
        for number in numbers.get(slot, ()):
            (start, stop), runs = layout.bounds[number : number + 2], [layout.schema.empty_table()]
            for place in layout.pieces_of(number):
                first, table = layout.firsts[place], unpack(store.get(inbox, place))
                runs.append(table[max(0, start - first) : stop - first].cast(layout.schema))
            # Copied, since a slice would be stored with all of its piece.
            columns = [pa.concat_arrays(column.chunks) for column in pa.concat_tables(runs).columns]
            store.put(name, number, pa.table(columns, schema=layout.schema))
    except Lost:
        return False
    finally:
        store.drop(inbox)
    return True


def export_frame(parts: Parts, schema: Any) -> Any:
    """The engine's own DataFrame of these tables, in their order. It holds a copy of them."""
    engine, frames = parts.engine, frames_on(parts.engine)
    parts = parts.stored()
    for _ in range(MOST_LOSSES):
        _, rows = run_pass(_height, [parts])  # which also builds again what is lost
        try:
            read = partial(_read, parts.lineage.name)
            return frames.export(engine, read, slots_of(parts.count, engine.slots), rows, schema)
        except Lost:
            continue
    raise PartitaError(f"the workers lost the rows of a data frame {MOST_LOSSES} times")


def _height(site: Site, table: Any) -> Made:
    return Made(partial=table.num_rows)


def _read(name: str, store: Store, number: int) -> Any:
    return store.get(name, number)
