"""The engine that keeps partitions in this process, and on its disk once the budget is spent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from partita.engines.base import Call, Engine, Receiver, Sender
from partita.engines.threads import Threads
from partita.kernels.blas import one_blas_thread
from partita.store import Store


class Local(Engine):
    is_local = True

    def __init__(self, threads: Threads, budget: int) -> None:
        self.threads = threads
        self.slots = threads.workers
        self.store = Store(budget)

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

    def discard(self, name: str) -> None:
        self.store.drop(name)

    def close(self) -> None:
        self.store.close()
