"""The machine's threads and memory, as readers and writers use them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

from partita.blocks.machine import usable_cores
from partita.blocks.matrices import Shape, shape_text, should_be_sparse
from partita.blocks.room import check_room

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_alone: ContextVar[bool] = ContextVar("is_alone", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """For work on one partition, while the other cores work on others."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def may_use_threads() -> bool:
    return not _is_alone.get()


def on_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`: results come in order, and only a few items are taken ahead of them."""
    remaining = iter(items)
    first = list(islice(remaining, 2 * may_use_threads()))
    if len(first) < 2:
        yield from map(function, chain(first, remaining))
        return
    workers = usable_cores()
    with ThreadPoolExecutor(workers, "partita-io") as pool:
        running: deque[Future[Result]] = deque()
        for item in chain(first, remaining):
            running.append(pool.submit(function, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def stored_bytes(shape: Shape, nonzeros: float | None = None) -> float:
    """Without `nonzeros` the matrix is dense."""
    rows, cols = shape
    sparse = nonzeros is not None and should_be_sparse(shape, nonzeros)
    return 8 * rows + 12 * (nonzeros or 0) if sparse else 8 * rows * cols


def check_fits(name: str, shape: Shape, nonzeros: int | None = None) -> None:
    """Refuse a size that a file merely claims, before allocating it."""
    check_room(stored_bytes(shape, nonzeros), f"{name}: a size of {shape_text(shape)}")
