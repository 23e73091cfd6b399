"""Where Python matrices are computed: the one place that chooses their runtime and algebra."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from partita.algebra import Algebra, LazyMatrix
from partita.blocks.locks import fork_safe
from partita.dataset.runtime import Runtime

if TYPE_CHECKING:
    from partita.engines.base import Engine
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
        self.on_cluster = self.algebra.runtime.on_cluster
        self.function = cache(self.algebra.function)
        self._turn = fork_safe(threading.Lock())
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


_usual: list[Workspace] = []  # the one that `use_engine` chose


@cache
def _on(engine: Engine | None) -> Workspace:
    return Workspace(Runtime(engine))


def current() -> Workspace:
    """The workspace of a new matrix. The result of an operation takes that of an operand."""
    return _chosen.get() or (_usual[0] if _usual else _on(None))


def use_engine(engine: Any) -> None:
    """Make new matrices on an engine, named as for `MLContext`."""
    runtime, before = Runtime(engine), current()
    _usual[:] = [_on(runtime.engine if runtime.on_cluster else None)]
    _usual[0].lazy, _usual[0].refuses_conversion = before.lazy, before.refuses_conversion


def for_frame(frame: Any) -> Workspace:
    """The current workspace if it was chosen, and else one on the engine of a Spark or Dask frame."""
    from partita.dataset.engine_frames import runtime_of

    workspace = current()
    own = runtime_of(workspace.algebra.runtime, frame)
    return workspace if _chosen.get() or own is workspace.algebra.runtime else _on(own.engine)


def for_value(value: Any) -> Workspace:
    """The current workspace if it was chosen, and else one on the cluster that holds the value, if any."""
    engine = value.node.value.engine if type(value) is LazyMatrix else None
    return current() if _chosen.get() or engine is None or engine.is_local else _on(engine)


@contextmanager
def using(workspace: Workspace) -> Iterator[Workspace]:
    """Make this thread's new matrices in `workspace`."""
    token = _chosen.set(workspace)
    try:
        yield workspace
    finally:
        _chosen.reset(token)
