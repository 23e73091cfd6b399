"""The Dask engine: a job has one future for each slot, which prefers the worker that holds its store."""

from __future__ import annotations

import asyncio
import atexit
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, as_completed

from partita import traffic
from partita.blocks.errors import PartitaError
from partita.blocks.machine import usable_cores
from partita.engines import dask_worker
from partita.engines.base import Arrivals, Errand, without_store
from partita.engines.cluster import Cluster
from partita.engines.dask_local import LocalWorkers
from partita.engines.homes import Homes
from partita.engines.remote import CLOSED, checked, guarded
from partita.engines.stopping import woken_by

_WAIT_SECONDS = 120  # for a worker, when there is none
_LOOK_SECONDS = 1  # between looks for workers that have joined
_INSIST_SECONDS = 3  # that a task waits for its own busy worker, as on Spark
_MOST_DEATHS = 5  # in one job
_SCATTERED_FROM = 1 << 20  # a larger payload goes beside the graph, which the scheduler would unpickle

_engines: dict[Any, Dask] = {}
_connecting = threading.RLock()


def connect(spec: Any) -> Dask:
    """The one engine of a Client. "dask" is a local cluster with a worker process for each core."""
    with _connecting:
        if isinstance(spec, str):
            running = [engine for engine in _engines.values() if engine.local and engine.is_open]
            if running:
                return running[0]
            local = LocalWorkers(usable_cores())
            spec = local.client
        elif not isinstance(spec, Client) or spec.asynchronous:
            raise ValueError(f"the engine must be a Dask Client that blocks, not this {type(spec).__name__}")
        elif spec.status != "running":
            raise ValueError("this Dask Client has been closed")
        else:
            local = None
        if spec not in _engines:
            _engines[spec] = Dask(spec, local)
            atexit.register(_engines[spec].close)
        return _engines[spec]


class Done(NamedTuple):
    """A task's reply, and its future, whose value is that reply and what stayed on the worker."""

    reply: Any
    future: Any


class Dask(Cluster):
    frames = "partita.engines.dask_frames"

    def __init__(self, client: Any, local: LocalWorkers | None = None) -> None:
        self.client = client
        self.local = local
        self._lease: Any = None
        self._looked = 0.0
        super().__init__(sum(self._workers().values()))
        self._homes = Homes(self.slots)

    def __repr__(self) -> str:
        return f"Dask, {self.slots} slot{'s' * (self.slots > 1)}"

    @property
    def is_open(self) -> bool:
        return self.client.status in ("running", "connecting")

    def run_packed(self, payloads: Mapping[int, bytes]) -> dict[int, bytes]:
        done = self.at_homes("serve", {slot: [payload] for slot, payload in payloads.items()})
        return {slot: reply for slot, (reply, _) in done.items()}

    def exchange_packed(self, payloads: Mapping[int, bytes], receiver: bytes) -> dict[int, bytes]:
        """A sender that dies is run again on no data. Its messages are then missing, which callers count."""

        def message(outcome: Any, slot: int) -> bytes | None:
            return outcome[1].get(slot) if isinstance(outcome, tuple) else None

        sent = self.at_homes("send", {slot: [payload] for slot, payload in payloads.items()}, keeps=True)
        inboxes: dict[int, list[Any]] = {}
        for sender, ((_, targets), future) in sent.items():
            for slot in targets:  # a task for each pair, or a worker would fetch the others' messages too
                inboxes.setdefault(slot, [receiver]).append(self.submit(sender, message, future, slot))
        self.at_homes("receive", inboxes)
        return {slot: reply for slot, ((reply, _), _) in sent.items()}

    def race(self, errands: Sequence[Errand]) -> Arrivals:
        """Payloads go in the graph, since scattering one would wait for its worker."""
        self._check_open()
        self._settle(0)
        run, unsent = guarded(dask_worker.run), iter(range(len(errands)))
        running: dict[Any, tuple[int, int]] = {}
        arriving = as_completed(loop=self.client.loop)

        def start(slot: int) -> None:
            if (place := next(unsent, None)) is not None:
                payload = self.pack(partial(without_store, errands[place]))
                traffic.count(sent=len(payload))
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    future = self.submit(slot, run, self._lease.key, ("", "race"), False, "serve", payload)
                running[future] = slot, place
                arriving.add(future)

        watching = asyncio.run_coroutine_threadsafe(self._wake_stranded(), self.client.loop.asyncio_loop)
        try:
            for slot in range(self.slots):
                start(slot)
            for future in arriving:
                slot, place = running.pop(future)
                with suppress(CancelledError, KilledWorker):
                    if outcome := checked(future.result()):
                        traffic.count(returned=len(outcome[0]))
                        yield place, pickle.loads(outcome[0])
                self._settle(_LOOK_SECONDS)
                start(slot)
        finally:
            watching.cancel()
            for future in running:  # Dask cancels what nobody wants
                future.release()

    def _check_open(self) -> None:
        if not self.is_open:
            raise PartitaError(CLOSED if self.local else "the Dask Client has been closed")

    def submit(self, slot: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """Loosely, since a task pinned to a dead worker would wait for ever."""
        home = self._homes.worker(slot)
        return self.client.submit(function, *arguments, workers=[home], allow_other_workers=True, pure=False)

    @contextmanager
    def job(self) -> Iterator[list[Any]]:
        """A list for futures, which are cancelled when the caller is interrupted."""
        futures: list[Any] = []
        try:
            with woken_by(partial(self.client.cancel, futures)):
                yield futures
        except BaseException:
            for future in futures:  # Dask cancels what nobody wants
                future.release()
            raise

    def results(self, futures: Sequence[Any]) -> list[Any]:
        """`gather`, which Ctrl-C leaves to end by itself, since cancelling it logs tracebacks."""

        async def gathered() -> list[Any]:
            return await self.client.gather(futures, asynchronous=True)

        arriving = asyncio.run_coroutine_threadsafe(gathered(), self.client.loop.asyncio_loop)
        while not arriving.done():
            with suppress(TimeoutError):  # a wait with no end may be deaf to signals
                arriving.exception(_LOOK_SECONDS)
            self._check_open()
        return arriving.result()

    def at_homes(
        self, method: str, arguments: Mapping[int, Sequence[Any]], keeps: bool = False
    ) -> dict[int, Done]:
        """Run a method of dask_worker at each slot. If it `keeps` something, only its reply is fetched.

        A task that Dask gives to another worker does nothing there, and is sent again.
        """

        def reply_only(outcome: Any) -> Any:
            return (outcome[0], None) if isinstance(outcome, tuple) else outcome

        self._check_open()
        done: dict[int, Done] = {}
        deaths, away_since = 0, None
        self._settle(_LOOK_SECONDS)
        while waiting := [slot for slot in arguments if slot not in done]:
            insists = away_since is None or time.monotonic() - away_since < _INSIST_SECONDS
            homes = self._homes.workers
            with self.job() as futures:
                futures += (self._start(slot, insists, method, arguments[slot]) for slot in waiting)
                if keeps:
                    futures += map(self.submit, waiting, [reply_only] * len(waiting), futures.copy())
                outcomes = self._gather(futures[-len(waiting) :])
            for slot, future, outcome in zip(waiting, futures, outcomes, strict=False):
                if checked(outcome) is not None:
                    done[slot] = Done(outcome[0], future)
            if len(done) < len(arguments):
                self._settle(0)
                if self._homes.workers != homes:
                    deaths, away_since = deaths + 1, None
                else:
                    away_since = away_since or time.monotonic()
                    time.sleep(0.02)
                if deaths > _MOST_DEATHS or (not insists and self._homes.workers == homes):
                    raise PartitaError("Dask keeps losing a task or its worker; it may be out of memory")
        return done

    def close(self) -> None:
        with _connecting:
            lease, self._lease = self._lease, None
            if self.local is not None:
                if _engines.pop(self.client, None):
                    self.local.close()
            elif not self.is_open:
                _engines.pop(self.client, None)
            elif lease is not None:
                with suppress(OSError):
                    self.client.run(_clearer(), lease.key, on_error="ignore")
            if self.client not in _engines:
                atexit.unregister(self.close)

    def _start(self, slot: int, insists: bool, method: str, arguments: Sequence[Any]) -> Any:
        home = self._homes.take(slot)
        payload, *others = arguments
        if len(payload) >= _SCATTERED_FROM:
            with suppress(OSError, KeyError):  # its worker has just left
                payload = self.client.scatter(payload, [home.worker], hash=False, timeout=_INSIST_SECONDS)
        run = guarded(dask_worker.run)
        return self.submit(slot, run, self._lease.key, tuple(home), insists, method, payload, *others)

    def _gather(self, replies: list[Any]) -> list[Any]:
        """Their values, with None for those that died with a worker or with a payload on it."""
        watching = asyncio.run_coroutine_threadsafe(self._wake_stranded(), self.client.loop.asyncio_loop)
        try:
            with suppress(CancelledError, KilledWorker):
                return self.results(replies)
            outcomes: list[Any] = [None] * len(replies)
            for place, future in enumerate(replies):
                with suppress(CancelledError, KilledWorker):
                    outcomes[place] = future.result()
            return outcomes
        finally:
            watching.cancel()

    async def _wake_stranded(self) -> None:
        """A task that once found no worker at all waits for the one that it prefers, even if that is dead."""

        def wake(dask_scheduler: Any) -> None:
            stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
            if stranded and dask_scheduler.running:
                dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "partita-wake")

        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            with suppress(OSError):
                await asyncio.shield(self.client.run_on_scheduler(wake))

    def _settle(self, patience: float) -> None:
        if self._lease is None or self._lease.status == "cancelled":  # as it is by a restart
            with _connecting:
                key = f"partita-lease-{uuid.uuid4().hex}" if self._lease is None else self._lease.key
                self._lease, self._looked = self.client.submit(int, key=key), 0.0
        if not self._looked or time.monotonic() - self._looked >= patience:
            self._homes.settle(self._workers())
            self._looked = time.monotonic()

    def _workers(self) -> dict[str, int]:
        """The threads of each."""
        deadline = time.monotonic() + _WAIT_SECONDS
        waiting: list[Any] = []
        while not (threads := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise PartitaError(f"the Dask cluster has had no worker for {_WAIT_SECONDS} seconds")
            waiting[:] = waiting or [self.client.submit(int, pure=False)]  # an adaptive cluster then grows
            time.sleep(0.05)
        return threads


def _clearer() -> Callable[..., Any]:
    clear = guarded(dask_worker.clear)
    return lambda lease, dask_worker: clear(lease, dask_worker)  # Dask passes the worker by this name
