"""State that threads share, and that a forked child inherits."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Lock = TypeVar("Lock")
Value = TypeVar("Value")

_PATIENCE = 60  # seconds; the holder of a lock may itself be waiting for the fork
_locks: set[weakref.ref[Any]] = set()
_forking = threading.local()


def fork_safe(lock: Lock) -> Lock:
    """A fork waits for this lock, since in the child no thread would be left to finish and release it."""
    _locks.add(weakref.ref(lock, _locks.discard))
    return lock


def _take_all() -> None:
    """All or none at a time, so that their order does not matter."""
    held: list[Any] = []
    _forking.held, deadline = held, time.monotonic() + _PATIENCE
    while True:
        locks = [lock for known in _locks.copy() if (lock := known()) is not None and lock not in held]
        held += [lock for lock in locks if lock.acquire(blocking=False)]
        busy = next((lock for lock in locks if lock not in held), None)
        if busy is None or time.monotonic() > deadline:
            return
        _release_all()
        if busy.acquire(timeout=1):
            held.append(busy)


def _release_all() -> None:
    while _forking.held:
        _forking.held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)


class kept_property(Generic[Value]):
    """`cached_property` without its lock. Threads that race all get the first result."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
