"""Keeping Spark from speculating on this package's jobs.

A copy of a task runs on a host that lacks the slot's data. By saying so at once it would beat the original in
every attempt. Spark has no switch for one job, but it reads these settings afresh for each stage.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_NEVER = {
    "spark.speculation.quantile": "1",  # of the tasks must have ended first
    "spark.speculation.task.duration.threshold": "10000d",
}


class Speculation:
    def __init__(self, settings: Any) -> None:
        """`settings` are the JVM's own, and not a copy."""
        self._settings = settings
        self._is_on = settings.getBoolean("spark.speculation", False)
        self._usual = {name: settings.get(name) for name in _NEVER if settings.contains(name)}
        self._jobs: set[object] = set()
        self._lock = threading.Lock()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Several threads may be inside, and the last to leave puts the settings back."""
        job = object()
        try:
            self._note(self._jobs.add, job)
            yield
        finally:
            self._note(self._jobs.discard, job)

    def _note(self, change: Callable[[object], None], job: object) -> None:
        if not self._is_on:
            return
        with self._lock:
            change(job)
            wanted = _NEVER if self._jobs else self._usual
            for name in _NEVER:
                if name in wanted:
                    self._settings.set(name, wanted[name])
                else:
                    self._settings.remove(name)
