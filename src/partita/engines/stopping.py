"""Ctrl-C for the threads that do not get it: helpers of a pass, and tasks on a Dask worker."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TypeVar

Result = TypeVar("Result")

_LOOK_SECONDS = 0.01
_AGAIN_SECONDS = 1.0  # a finalizer or a bare `except` may have swallowed the exception
# Code that would leave something shared half done, such as a module half imported.
_DELICATE = (
    "importlib",
    "llvmlite",
    "logging",
    "numba",
    "py4j",
    "weakref",
    "partita.kernels.blas",
    "partita.store",
)

_wakers: dict[int, Callable[[], object]] = {}  # by thread


class Stopped(BaseException):
    """Passes any `except Exception`, as KeyboardInterrupt does."""


class Stopper:
    """Raises `Stopped` in the threads that are inside `run`, as soon as they are back in Python."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._due: dict[int, float] = {}  # when each thread may next be interrupted
        self._is_stopped = False

    def run(self, work: Callable[[], Result]) -> Result:
        try:
            try:
                self._enter()
                return work()
            finally:
                self._leave()
        except Stopped:
            self._leave()  # it may have come on the way out
            raise

    def stop(self) -> None:
        """This waits for nothing."""
        with self._lock:
            is_news, self._is_stopped = not self._is_stopped, True
        if is_news and self._interrupt():
            threading.Thread(target=self._insist, name="partita-stop", daemon=True).start()

    def _enter(self) -> None:
        with self._lock:
            if self._is_stopped:
                raise Stopped
            self._due[threading.get_ident()] = 0.0

    def _leave(self) -> None:
        with self._lock:
            self._due.pop(threading.get_ident(), None)

    def _insist(self) -> None:
        while self._interrupt():
            for wake in filter(None, map(_wakers.get, list(self._due))):
                with suppress(Exception):
                    wake()
            time.sleep(_LOOK_SECONDS)

    def _interrupt(self) -> bool:
        """Whether any thread is still inside."""
        import ctypes

        with self._lock:
            for thread, due in self._due.items():
                if due <= time.monotonic() and not is_inside(sys._current_frames().get(thread), _DELICATE):
                    self._due[thread] = time.monotonic() + _AGAIN_SECONDS
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread), ctypes.py_object(Stopped)
                    )
            return bool(self._due)


@contextmanager
def woken_by(cancel: Callable[[], object]) -> Iterator[None]:
    """For a wait on a cluster, which no exception ends: stopping this thread also calls `cancel`."""
    try:
        _wakers[threading.get_ident()] = cancel
        yield
    finally:
        _wakers.pop(threading.get_ident(), None)


def is_inside(frame: FrameType | None, modules: tuple[str, ...]) -> bool:
    while frame is not None and frame.f_code is not Stopper.run.__code__:
        if str(frame.f_globals.get("__name__")).startswith(modules):
            return True
        frame = frame.f_back
    return False


def interrupt_soon() -> None:
    """Pass on a Ctrl-C that came inside a finalizer, where Python would only print it."""
    from _thread import interrupt_main

    threading.Timer(_LOOK_SECONDS, interrupt_main).start()
