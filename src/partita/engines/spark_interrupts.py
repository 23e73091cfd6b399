"""Ctrl-C while the driver waits for the JVM.

PySpark's handler cancels every job of the context, on a connection that is in the middle of a message.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from partita.engines.stopping import is_inside, woken_by

_AGAIN_SECONDS = 0.05  # the job may not have been submitted yet


@contextmanager
def interruptible(cancel: Callable[[], object]) -> Iterator[None]:
    """Ctrl-C has another thread `cancel`, and is raised once the JVM has answered, or at a second Ctrl-C."""
    usual = signal.getsignal(signal.SIGINT)
    is_ours_to_handle = usual is signal.default_int_handler or _is_pyspark_s(usual)
    if threading.current_thread() is not threading.main_thread() or not is_ours_to_handle:
        with woken_by(cancel):
            yield
        return
    ended, is_owed = threading.Event(), False

    def keep_cancelling() -> None:
        with suppress(Exception):  # the JVM has gone, which also ends the wait
            while not ended.wait(_AGAIN_SECONDS):
                cancel()

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal is_owed
        is_owed = not is_owed and is_inside(frame, ("py4j",))
        if not is_owed:
            raise KeyboardInterrupt
        threading.Thread(target=keep_cancelling, name="partita-cancel", daemon=True).start()

    try:
        signal.signal(signal.SIGINT, handle)  # this also undoes Polars's setting, which resumes the wait
        yield
    finally:
        ended.set()
        signal.signal(signal.SIGINT, usual)
        if is_owed:
            raise KeyboardInterrupt from None


def forget_stopped_context() -> None:
    """PySpark leaves its handler behind, which then fails."""
    if _is_pyspark_s(signal.getsignal(signal.SIGINT)):
        with suppress(ValueError):  # only the main thread may
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _is_pyspark_s(handler: object) -> bool:
    return str(getattr(handler, "__module__", "")).startswith("pyspark.")
