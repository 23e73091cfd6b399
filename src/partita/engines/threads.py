"""Running a task for many items on this process's threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Part = TypeVar("Part")
Partial = TypeVar("Partial")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(workers, thread_name_prefix="partita")


class Threads:
    """The caller works too and waits for no helper that has not begun, so nested passes cannot starve."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or usable_cores()

    def __repr__(self) -> str:
        return f"{self.workers} thread{'s' * (self.workers > 1)}"

    def map(self, task: Callable[[Part], Partial], partitions: Sequence[Part]) -> list[Partial]:
        helpers = min(self.workers, len(partitions)) - 1
        if helpers < 1:
            return [task(partition) for partition in partitions]
        results: dict[int, Partial] = {}
        waiting = iter(range(len(partitions)))
        stopped = threading.Event()

        def work() -> None:
            try:
                while not stopped.is_set() and (index := next(waiting, None)) is not None:
                    results[index] = task(partitions[index])
            finally:
                stopped.set()

        pool = _pool(self.workers - 1, os.getpid())
        futures = [pool.submit(work) for _ in range(helpers)]
        try:
            work()
        finally:
            for future in futures:
                if not future.cancel():
                    future.result()
        return [results[index] for index in range(len(partitions))]
