"""Keeping BLAS to one thread while a pass uses all the cores."""

from __future__ import annotations

import sys
import threading
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from partita.blocks.locks import fork_safe


@cache
def _controller(has_scipy: bool) -> Any:
    """It knows only the libraries that are loaded, and SciPy brings a BLAS of its own."""
    return ThreadpoolController()


class _OneThread:
    """Counts its users, since the limit is the whole process's and passes may overlap."""

    def __init__(self) -> None:
        self._lock = fork_safe(threading.Lock())
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *exception: Any) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneThread()
