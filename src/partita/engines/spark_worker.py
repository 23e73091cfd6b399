"""A Spark task. Python workers come and go, so stores are folders in their executor's local directory."""

from __future__ import annotations

import gc
import os
import pickle
import shutil
import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from partita.blocks.errors import PartitaError
from partita.engines import cluster
from partita.kernels.blas import one_blas_thread
from partita.store import FolderStore, Lost, Store
from partita.store.folders import claim
from partita.store.spill import spilling_to

LOST_PIECES = "the executors keep losing the pieces of a large task"
REPLY = -1  # in place of a sender
_RECORD_BYTES = 4 << 20  # the JVM holds a shuffled record whole, several times over

Payload = bytes | tuple[str, int]  # or the name and the number of its pieces
Record = tuple[int, int, Any]  # the sender, a place in its message, and the bytes from there

_stores: dict[Path, FolderStore] = {}


def _folder(engine: str) -> Path:
    """Spark gives each executor its own directories, and removes them when it stops."""
    return Path(os.environ["SPARK_LOCAL_DIRS"].split(",")[0], engine)


@lru_cache(maxsize=1)
def _hide_from_collector(modules: int) -> None:
    """Spark collects garbage after each task, and visiting the loaded modules takes as long as a pass."""
    gc.freeze()


def _open_store(engine: str, packed_home: bytes) -> Store:
    _hide_from_collector(len(sys.modules))
    folder, home = _folder(engine), pickle.loads(packed_home)
    with spilling_to(folder):
        claim(folder)
    for name in home.abandoned:
        shutil.rmtree(folder / name, ignore_errors=True)
    for path, other in list(_stores.items()):  # this process may have served any slot of its executor
        other.tidy()
        if not path.exists():
            del _stores[path]
    return _stores.setdefault(folder / home.store, FolderStore(folder / home.store))


def keep(engine: str, home: bytes, piece: tuple[str, int, bytes]) -> None:
    """Store a piece of a payload that is too large for one task."""
    _open_store(engine, home).put(*piece)


def _whole(payload: Payload, store: Store) -> bytes:
    if isinstance(payload, bytes):
        return payload
    name, count = payload
    try:
        return b"".join([store.get(name, number) for number in range(count)])
    except Lost:
        raise PartitaError(LOST_PIECES) from None
    finally:
        store.drop(name)


def serve(engine: str, home: bytes, payload: Payload) -> bytes:
    store = _open_store(engine, home)
    with one_blas_thread:
        return cluster.serve(_whole(payload, store), store)


def send(engine: str, home: bytes, payload: Payload, sender: int) -> list[tuple[int, Record]]:
    """Records for the shuffle, each with its slot. The reply goes to the driver by way of the sender's."""
    store = _open_store(engine, home)
    with one_blas_thread:
        reply, messages = cluster.send(_whole(payload, store), store)
    records = [(sender, (REPLY, 0, reply))]
    while messages:
        slot, message = messages.popitem()
        starts = range(0, len(message), _RECORD_BYTES)
        records += [(slot, (sender, start, message[start : start + _RECORD_BYTES])) for start in starts]
    return records


def receive(engine: str, home: bytes, receiver: bytes, slot: int, records: Iterable[Record]) -> bytes | None:
    messages = {sender: [r[2] for r in run] for sender, run in groupby(sorted(records), key=lambda r: r[0])}
    (reply,) = messages.pop(REPLY, [None])
    joined = [b"".join(messages.pop(sender)) for sender in list(messages)]
    cluster.receive(receiver, _open_store(engine, home), joined)
    return reply


def call(engine: str, home: bytes, payload: bytes, *arguments: Any) -> Any:
    """For streams, which a slot may not hold whole: what is passed and what is given are not packed."""
    store = _open_store(engine, home)
    return cluster.opened(payload, store)(store, *arguments)


def clear(engine: str, home: bytes, payload: None) -> None:
    _stores.clear()
    shutil.rmtree(_folder(engine), ignore_errors=True)
