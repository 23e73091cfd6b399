"""A Dask task. A worker keeps its slots' stores itself, so that the scheduler need not know of them."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from distributed import get_worker
from distributed.system import MEMORY_LIMIT

from partita.engines import cluster
from partita.engines.homes import Home
from partita.engines.stopping import Stopped, Stopper
from partita.kernels.blas import one_blas_thread
from partita.store import Store

_SHARE = 0.4  # of the worker's memory limit: Dask starts to spill its own data at 0.6, and pauses at 0.8
_LEASE_SECONDS = 5
_LOOK_SECONDS = 0.2  # between looks for running tasks that have been cancelled

_stores: dict[str, dict[tuple[str, str], Store]] = {}  # by worker, since a process may hold several
_leases: dict[tuple[str, str], Any] = {}
_running: dict[Stopper, tuple[str, str, str]] = {}  # each task's worker, lease and key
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
    """What `method` gives, a reply and what stays here.

    It is None if the task `insists` on another worker, or was cancelled.
    """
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
    stopper = Stopper()
    try:
        _running[stopper] = worker.address, lease, worker.get_current_task()
        with one_blas_thread:
            return stopper.run(partial(_METHODS[method], store, *arguments))
    except Stopped:
        return None
    finally:
        _running.pop(stopper, None)


async def _watch(worker: Any, lease: str) -> None:
    """The client holds a future named `lease`, which the scheduler forgets however that client goes."""
    while True:
        asking_at = time.monotonic() + _LEASE_SECONDS
        while time.monotonic() < asking_at:
            await asyncio.sleep(_LOOK_SECONDS)
            for stopper, key in _tasks(worker, lease):  # Dask itself lets them run to their end
                if getattr(worker.state.tasks.get(key), "state", None) == "cancelled":
                    stopper.stop()
        with suppress(OSError):
            if (await worker.scheduler.get_task_status(keys=[lease]))[lease] is None:
                return clear(lease, worker)


def _tasks(worker: Any, lease: str) -> list[tuple[Stopper, str]]:
    return [
        (stopper, own[2]) for stopper, own in _running.copy().items() if own[:2] == (worker.address, lease)
    ]


def clear(lease: str, worker: Any) -> None:
    address = worker.address
    for stopper, _ in _tasks(worker, lease):
        stopper.stop()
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
