"""What the outermost run on the main thread has done so far. Unwatched, each hook is one comparison."""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

from partita.blocks.spelling import bytes_text
from partita.traffic import Traffic, measure_traffic

Item = TypeVar("Item")

QUIET_SECONDS = 2.0  # a shorter run shows nothing
_STEADY_SECONDS = 1.0  # a counter that is replaced sooner would only flicker
_PARTITIONS = "partitions"


class Counter:
    def __init__(self, total: int, unit: str) -> None:
        self.total, self.unit, self.done = total, unit, 0
        self.started = time.monotonic()


class Run:
    def __init__(self, title: str, traffic: Traffic) -> None:
        self.title, self.traffic = title, traffic
        self.started = time.monotonic()
        self.counters: list[Counter] = []
        self.ended = threading.Event()

    def counter(self) -> Counter | None:
        """The outermost, which says most about what is left."""
        steady = time.monotonic() - _STEADY_SECONDS
        return next((each for each in list(self.counters) if each.started <= steady and each.done), None)

    def figures(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self.started), 60)
        figures = [f"{minutes}:{seconds:02}"]
        if counter := self.counter():
            figures.append(f"{min(counter.done, counter.total):,} of {counter.total:,} {counter.unit}")
        if passes := self.traffic.passes:
            figures.append(f"{passes:,} pass{'es' * (passes > 1)}")
        if moved := self.traffic.bytes_moved:
            figures.append(f"{bytes_text(moved)} moved")
        return ", ".join(figures)


_run: Run | None = None


def shown(title: str) -> AbstractContextManager[None]:
    """Show the block's progress if it lasts, unless it is part of a run that is shown already."""
    if _run is None and (viewer := _viewer()):
        return _watched(title, viewer)
    return nullcontext()


@contextmanager
def counting(total: int, unit: str) -> Iterator[Counter]:
    """A counter of the current run, whose `done` the caller raises."""
    counter = Counter(total, unit)
    counters = _run.counters if _run and total > 1 and _on_main_thread() else []
    counters.append(counter)
    try:
        yield counter
    finally:
        counters.remove(counter)


def counted(items: Collection[Item], unit: str) -> Iterator[Item]:
    """The items of a loop, counted as it goes."""
    with counting(len(items), unit) as counter:
        for item in items:
            yield item
            counter.done += 1


def partitions(groups: Mapping[int, Sequence[Sized]]) -> AbstractContextManager[object]:
    """Count the partitions in each slot's runs. Only those that run in this process can report."""
    if _run is None:
        return nullcontext()
    return counting(sum(len(run) for runs in groups.values() for run in runs), _PARTITIONS)


def partition_done() -> None:
    for counter in _run.counters[-1:] if _run else ():
        counter.done += counter.unit == _PARTITIONS


@contextmanager
def _watched(title: str, viewer: str) -> Iterator[None]:
    global _run
    with measure_traffic() as traffic:
        run = Run(title, traffic)
        painter = threading.Thread(target=_paint, args=(run, viewer), name="partita-progress", daemon=True)
        painter.start()
        try:
            _run = run
            yield
        finally:
            _run = None
            run.ended.set()
            painter.join()


def _paint(run: Run, viewer: str) -> None:
    if not run.ended.wait(QUIET_SECONDS):
        from partita.progress.displays import in_notebook, in_terminal

        (in_notebook if viewer == "notebook" else in_terminal)(run)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _viewer() -> str | None:
    """Where someone is watching this process, if anywhere."""
    if type(sys.stderr).__module__.startswith("ipykernel."):
        viewer = "notebook"
    elif _has_terminal():
        viewer = "terminal"
    else:
        return None
    processes = sys.modules.get("multiprocessing")
    is_worker = not _on_main_thread() or (processes and processes.parent_process())
    return None if is_worker or os.environ.get("PARTITA_PROGRESS") == "0" else viewer


def _has_terminal() -> bool:
    """Not as a background job, and not in a pipeline, whose next program may be drawing there."""
    try:
        return (
            sys.stderr.isatty()
            and os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
            and not stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
        )
    except (OSError, ValueError, AttributeError):  # a stream is closed, absent or not a file
        return False
