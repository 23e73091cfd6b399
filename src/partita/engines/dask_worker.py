"""A Dask task. A worker keeps its slots' stores itself, so that the scheduler need not know of them."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import get_worker
from distributed.system import MEMORY_LIMIT

from partita.engines import cluster
from partita.engines.homes import Home
from partita.kernels.blas import one_blas_thread
from partita.store import Store

_SHARE = 0.4  # of the worker's memory limit: Dask starts to spill its own data at 0.6, and pauses at 0.8
_LEASE_SECONDS = 5

_stores: dict[str, dict[tuple[str, str], Store]] = {}  # by worker, since a process may hold several
_leases: dict[tuple[str, str], Any] = {}
_lock = threading.Lock()


class _SharingStore(Store):
    """The stores of one worker, whichever slots and clients they serve, share one budget."""

    def __init__(self, worker: Any) -> None:
        super().__init__(0, worker.local_directory)
        self._total = int(_SHARE * (worker.memory_manager.memory_limit or MEMORY_LIMIT))
        self._all = _stores[worker.address]

    def put(self, name: str, number: int, value: Any, *, listed: bool = False) -> int:
        self.budget = self._total - sum(other.used for other in list(self._all.values()) if other is not self)
        return super().put(name, number, value, listed=listed)


def run(lease: str, place: tuple[Any, ...], insists: bool, method: str, *arguments: Any) -> Any:
    """What `method` gives, a reply and what stays here; or None if the task `insists` on another worker."""
    worker, home = get_worker(), Home(*place)
    if insists and worker.address != home.worker:
        return None
    with _lock:
        stores = _stores.setdefault(worker.address, {})
        for name in home.abandoned:
            if abandoned := stores.pop((lease, name), None):
                abandoned.close()
        store = stores[lease, home.store] = stores.get((lease, home.store)) or _SharingStore(worker)
        if (worker.address, lease) not in _leases:
            watching = asyncio.run_coroutine_threadsafe(_watch(worker, lease), worker.loop.asyncio_loop)
            _leases[worker.address, lease] = watching
    with one_blas_thread:
        return _METHODS[method](store, *arguments)


async def _watch(worker: Any, lease: str) -> None:
    """The client holds a future named `lease`, which the scheduler forgets however that client goes."""
    while True:
        await asyncio.sleep(_LEASE_SECONDS)
        with suppress(OSError):
            if (await worker.scheduler.get_task_status(keys=[lease]))[lease] is None:
                return clear(lease, worker)


def clear(lease: str, worker: Any) -> None:
    address = worker.address
    with _lock:
        stores = _stores.get(address, {})
        for key in [key for key in stores if key[0] == lease]:
            stores.pop(key).close()
        if watching := _leases.pop((address, lease), None):
            watching.cancel()


def _serve(store: Store, payload: bytes) -> tuple[bytes, None]:
    return cluster.serve(payload, store), None


def _send(store: Store, payload: bytes) -> tuple[Any, dict[int, bytes]]:
    reply, messages = cluster.send(payload, store)
    return (reply, list(messages)), messages


def _receive(store: Store, receiver: bytes, *messages: bytes | None) -> tuple[None, None]:
    cluster.receive(receiver, store, [message for message in messages if message is not None])
    return None, None


def _call(store: Store, payload: bytes, *arguments: Any) -> tuple[Any, Any]:
    return cluster.opened(payload, store)(store, *arguments)


_METHODS: dict[str, Callable[..., Any]] = {"serve": _serve, "send": _send, "receive": _receive, "call": _call}
