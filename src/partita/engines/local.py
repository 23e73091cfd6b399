"""The engine that keeps partitions in this process, and on its disk once the budget is spent."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from partita import traffic
from partita.engines.base import Arrivals, Call, Engine, Errand, Receiver, Sender
from partita.engines.stopping import Stopper
from partita.engines.threads import Threads
from partita.kernels.blas import one_blas_thread
from partita.store import Store, size_of
from partita.store.folders import clear_leftovers

_clear_leftovers_once = cache(clear_leftovers)


class Local(Engine):
    is_local = True

    def __init__(self, threads: Threads, budget: int) -> None:
        self.threads = threads
        self.slots = threads.workers
        self.store = Store(budget)
        _clear_leftovers_once()

    def __repr__(self) -> str:
        return repr(self.threads)

    def run(self, calls: Mapping[int, Call], loading: bool = False) -> dict[int, Any]:
        if len(calls) == 1:
            return {slot: call(self.store) for slot, call in calls.items()}
        with one_blas_thread:
            replies = self.threads.map(lambda call: call(self.store), list(calls.values()))
        return dict(zip(calls, replies, strict=True))

    def exchange(self, senders: Mapping[int, Sender], receive: Receiver) -> dict[int, Any]:
        results = self.run(senders)
        receive(self.store, [message for _, messages in results.values() for message in messages.values()])
        return {slot: reply for slot, (reply, _) in results.items()}

    def race(self, errands: Sequence[Errand]) -> Arrivals:
        from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

        pool = ThreadPoolExecutor(self.slots, "partita-race")  # a straggler must not hold a thread of passes
        running: dict[Future[Any], int] = {}
        started, stopper = 0, Stopper()
        try:
            with one_blas_thread:
                while running or started < len(errands):
                    while len(running) < self.slots and started < len(errands):
                        running[pool.submit(stopper.run, errand := errands[started])] = started
                        traffic.count(sent=_size_if_sent(errand))
                        started += 1
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        traffic.count(returned=_size_if_sent(future.result()))
                        yield running.pop(future), future.result()
        finally:
            stopper.stop()
            pool.shutdown(wait=False)

    def discard(self, name: str) -> None:
        self.store.drop(name)

    def close(self) -> None:
        self.store.close()


def _size_if_sent(value: Any) -> int:
    try:
        return size_of(value)
    except (pickle.PicklingError, TypeError):  # threads can run what no cluster could be sent
        return 0
