"""Dask's DataFrames, in and out as Arrow tables on the workers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import dask.dataframe
import pyarrow as pa

from partita.blocks.errors import PartitaError
from partita.engines.dask import Dask
from partita.engines.pieces import INDEX, Pieces, pack, summarise
from partita.engines.remote import checked, guarded
from partita.store import Lost, Store


def as_frame(engine: Dask, data: Any) -> Any:
    return data.to_frame() if data.ndim == 1 else data


def has_text(frame: Any) -> bool:
    return any(dtype.kind in "OU" for dtype in frame.dtypes)


def in_index_order(frame: Any) -> Any:
    return frame.sort_values(INDEX).drop(columns=INDEX) if INDEX in frame.columns else frame


def _piece(frame: Any) -> bytes:
    try:
        columns = [pa.array(column, from_pandas=True) for _, column in frame.items()]
    except pa.ArrowException as error:
        raise PartitaError(f"a column of the frame has no Arrow type: {error}") from None
    return pack(pa.table(columns, list(map(str, frame.columns))))


def _summary(piece: bytes | str) -> Any:
    return summarise(checked(piece))


class FramePieces(Pieces):
    at_once = 4  # a task holds all its arguments

    def __init__(self, engine: Dask, frame: Any) -> None:
        self._engine = engine
        client, convert = engine.client, dask.delayed(guarded(_piece), pure=False)
        with engine.job() as futures:
            self._pieces = client.compute([convert(part) for part in frame.to_delayed()])
            futures += self._pieces
            futures += (summaries := client.map(guarded(_summary), self._pieces, pure=False))
            found = engine.results(summaries)
        self.summaries = list(map(checked, found))

    def send(self, wanted: Mapping[int, Sequence[int]], call: Any) -> list[Any]:
        arguments = {
            slot: [self._engine.pack(partial(_paired, call, slot, own)), *(self._pieces[k] for k in own)]
            for slot, own in wanted.items()
        }
        return [reply for reply, _ in self._engine.at_homes("call", arguments).values()]


def _paired(call: Any, slot: int, numbers: Sequence[int], store: Store, *pieces: bytes) -> tuple[Any, None]:
    return call(store, slot, zip(numbers, map(checked, pieces), strict=True)), None


def export(engine: Dask, read: Callable[..., Any], homes: Sequence[int], rows: Any, schema: Any) -> Any:
    """The DataFrame of the tables `read(store, number)`, as futures of its own. Its index counts the rows."""

    def rows_of(outcome: Any) -> Any:
        if not isinstance(outcome, tuple) or outcome[1] is None:
            raise RuntimeError("the worker that held these rows has gone; make the DataFrame again")
        return outcome[1]

    firsts = [0, *accumulate(rows)]
    kept = [number for number, count in enumerate(rows) if count] or [0]
    waiting: dict[int, list[int]] = {}
    for number in reversed(kept):
        waiting.setdefault(homes[number], []).append(number)
    futures = {}
    while now := {slot: numbers.pop() for slot, numbers in waiting.items() if numbers}:
        calls = {slot: [engine.pack(partial(_pandas, read, k, firsts[k]))] for slot, k in now.items()}
        for slot, (found, future) in engine.at_homes("call", calls, keeps=True).items():
            if not found:
                raise Lost(now[slot])
            futures[now[slot]] = engine.submit(slot, rows_of, future)
    divisions = [*(firsts[number] for number in kept), max(0, firsts[-1] - 1)]
    meta = schema.empty_table().to_pandas()
    return dask.dataframe.from_delayed([futures[k] for k in kept], meta, divisions, verify_meta=False)


def _pandas(read: Callable[..., Any], number: int, first: int, store: Store) -> tuple[bool, Any]:
    try:
        frame = read(store, number).to_pandas()
    except Lost:
        return False, None
    return True, frame.set_axis(range(first, first + len(frame)))
