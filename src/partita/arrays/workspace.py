"""Where Python matrices are computed: the one place that chooses their runtime and algebra."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from partita.algebra import Algebra
from partita.dataset.runtime import Runtime

if TYPE_CHECKING:
    from partita.plan.report import Report

Result = TypeVar("Result")


class Workspace:
    """A runtime, and the graph of the matrices made under it. A `report` records their passes.

    A graph is not safe for threads, so they take turns; each pass uses all the cores anyway.
    """

    def __init__(self, runtime: Runtime | None = None, report: Report | None = None) -> None:
        self.lazy = True
        self.refuses_conversion = False
        self.algebra = Algebra(runtime or Runtime(), report)  # for use inside `run` only
        self.function = cache(self.algebra.function)
        self._turn = threading.Lock()
        self._unwanted: list[Any] = []

    @np.errstate(all="ignore")
    def run(self, action: Callable[..., Result], *arguments: Any) -> Result:
        """`action(algebra, *arguments)`, alone and with no NumPy warnings. It must not call `run` again."""
        with self._turn:
            try:
                return action(self.algebra, *arguments)
            finally:
                self._unwanted.clear()

    def discard(self, box: list[Any]) -> None:
        """Let go of a boxed handle between turns: freeing it edits a table that the planner walks."""
        self._unwanted.append(box.pop())
        if self._turn.acquire(blocking=False):
            try:
                self._unwanted.clear()
            finally:
                self._turn.release()


_chosen: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


@cache
def _default() -> Workspace:
    return Workspace()


def current() -> Workspace:
    """The workspace of a new matrix. The result of an operation takes that of its first matrix."""
    return _chosen.get() or _default()


@contextmanager
def using(workspace: Workspace) -> Iterator[Workspace]:
    """Make this thread's new matrices in `workspace`."""
    token = _chosen.set(workspace)
    try:
        yield workspace
    finally:
        _chosen.reset(token)
