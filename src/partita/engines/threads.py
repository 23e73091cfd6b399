"""Running a task for many items on this process's threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from partita.blocks.machine import usable_cores
from partita.engines.stopping import Stopper

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Part = TypeVar("Part")
Partial = TypeVar("Partial")

_GRACE_SECONDS = 1.0  # for helpers to stop; one in a long native call is left to end by itself
_WAKE_SECONDS = 0.1  # a wait with no end could not itself be stopped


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

        pool, stopper = _pool(self.workers - 1, os.getpid()), Stopper()
        futures: list[Future[None]] = []
        try:
            try:
                futures += (pool.submit(stopper.run, work) for _ in range(helpers))
                work()
            except Exception:
                _join(futures)
                raise
            _join(futures)
        except BaseException as error:
            if not isinstance(error, Exception):
                from concurrent.futures import wait

                stopper.stop()
                wait([future for future in futures if not future.cancel()], _GRACE_SECONDS)
            raise
        return [results[index] for index in range(len(partitions))]


def _join(futures: Sequence[Future[None]]) -> None:
    """Wait for all that have begun, and only then raise what one of them did."""
    begun = [future for future in futures if not future.cancel()]
    for future in begun:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(_WAKE_SECONDS)
    for future in begun:
        future.result()
