"""Calling this package on a worker that may lack it, and bringing back what went wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from partita.blocks.errors import PartitaError
from partita.version import __version__

CLOSED = "this data is gone, because its engine has been closed"


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, which never gives text, with text in place of an exception, so that no engine retries it.

    It pickles by value and imports when it is called, so it reaches any worker, through any scheduler.
    """
    module, name, version = function.__module__, function.__name__, __version__

    def partita(*arguments: Any) -> Any:  # engines show this name
        import importlib
        import socket
        import sys

        try:
            found = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError) as error:
            return (
                f"the workers need Partita {version} and its dependencies, but {sys.executable} on "
                f"{socket.gethostname()} cannot load it ({error}); install it there"
            )
        try:
            return found(*arguments)
        except Exception as error:
            is_worded = type(error).__name__ == "PartitaError"
            return str(error) if is_worded else f"a worker cannot run a task: {type(error).__name__}: {error}"

    return partita


def checked(outcome: Any) -> Any:
    """What a `guarded` function gave."""
    if isinstance(outcome, str):
        raise PartitaError(outcome)
    return outcome
