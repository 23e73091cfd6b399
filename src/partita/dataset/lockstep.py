"""Running independent algorithms side by side, so that they share their passes.

Each is plain code in a greenlet, and runs until it asks for a pass. When all have, one sweep serves them.
"""

from __future__ import annotations

import warnings
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from operator import is_
from typing import Any, NamedTuple, TypeVar

from greenlet import getcurrent, greenlet

from partita import progress, traffic
from partita.dataset.batches import Asked, Outcome, fingerprint, run_batch
from partita.dataset.parts import Parts

Result = TypeVar("Result")

MOST_AT_ONCE = 64  # each holds its model and its partials
_UNFINISHED = object()
_SET_BY_CATCH_WARNINGS = ("filters", "showwarning", "_showwarnmsg_impl")


@dataclass
class _Shared:
    """What all the algorithms under the outermost `together` have in common."""

    maps: weakref.WeakValueDictionary[Hashable, Parts] = field(default_factory=weakref.WeakValueDictionary)
    results: dict[Hashable, Any] = field(default_factory=dict)
    running: int = 0


class _Task(greenlet):  # type: ignore[misc]
    """A `catch_warnings` block that is open while it waits applies to it alone, and so ends cleanly."""

    caught: list[Any] | None = None

    def resume(self, *answer: Any) -> Any:
        usual = _swap_warning_settings(self.caught)
        try:
            return self.switch(*answer)
        finally:
            own = _swap_warning_settings(usual)
            self.caught = None if all(map(is_, own, usual)) else own


def _swap_warning_settings(new: list[Any] | None) -> list[Any]:
    old = [getattr(warnings, name) for name in _SET_BY_CATCH_WARNINGS]
    if new and not all(map(is_, old, new)):
        vars(warnings).update(zip(_SET_BY_CATCH_WARNINGS, new, strict=True))
        warnings._filters_mutated()  # type: ignore[attr-defined]
    return old


class _Member(NamedTuple):
    shared: _Shared
    runs_in: greenlet
    depth: int  # the measurements of traffic that were open when it began, which count a sweep once


_member: ContextVar[_Member | None] = ContextVar("member", default=None)


def _current() -> _Member | None:
    member = _member.get()
    return member if member and member.runs_in is getcurrent() else None  # a thread may inherit the context


def is_running() -> bool:
    """Whether the caller is one of some algorithms that run `together`."""
    return _current() is not None


def sharers() -> int:
    """How many algorithms are running now, the caller among them. They share one budget of memory."""
    member = _current()
    return member.shared.running if member else 1


def together(algorithms: Iterable[Callable[[], Result]]) -> list[Result]:
    """The results of functions that take no arguments. Their passes over datasets are shared.

    Passes and maps that are the same run once. Calls may nest. The first exception stops them all.
    """
    waiting = deque(enumerate(algorithms))
    if len(waiting) == 1:
        return [waiting[0][1]()]
    with progress.shown("Running tasks together"):
        return _in_lockstep(waiting)


def _in_lockstep(waiting: deque[tuple[int, Callable[[], Result]]]) -> list[Result]:
    outer, depth = _current(), traffic.depth()
    shared = outer.shared if outer else _Shared()
    results: dict[int, Result] = {}
    asking: dict[_Task, Sequence[Asked]] = {}

    def begin(place: int, algorithm: Callable[[], Result]) -> None:
        _member.set(_Member(shared, getcurrent(), depth))
        shared.running += 1
        try:
            results[place] = algorithm()
        finally:
            shared.running -= 1

    def resume(task: _Task, *answer: Any) -> None:
        asking[task] = task.resume(*answer)
        if task.dead:
            del asking[task]

    with progress.counting(len(waiting), "tasks") as counter:
        try:
            while waiting or asking:
                while waiting and len(asking) < MOST_AT_ONCE:
                    task = _Task(begin)
                    task.gr_context = copy_context()
                    resume(task, *waiting.popleft())
                if asking:
                    outcomes, cost = _served([request for own in asking.values() for request in own])
                    for task, own in list(asking.items()):
                        resume(task, ([outcomes.popleft() for _ in own], cost))
                counter.done = len(results)
        finally:
            for task in asking:
                task.throw()  # so that its `finally` blocks run
    return [results[place] for place in sorted(results)]


def run_shared(request: Asked) -> Outcome:
    """`run_pass`, in one sweep with whatever else is running `together`."""
    if _current() is None:
        return request.run()
    outcome = _served([request])[0].popleft()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def shared_map(function: Any, inputs: Sequence[Parts], make: Callable[[], Parts]) -> Parts:
    """`make()`, or the same lazy map of an algorithm alongside, so that a sweep computes it once."""
    if (member := _current()) is None:
        return make()
    return member.shared.maps.setdefault(fingerprint(function, inputs), make())


def once(key: Hashable, make: Callable[[], Result]) -> Result:
    """`make()`. Of algorithms that run `together`, the first with this key makes it for the others."""
    if (member := _current()) is None:
        return make()
    results = member.shared.results
    while results.get(key) is _UNFINISHED:
        _served([])
    if key not in results:
        results[key] = _UNFINISHED
        try:
            results[key] = make()
        except BaseException:
            del results[key]
            raise
    return results[key]


def _served(requests: Sequence[Asked]) -> tuple[deque[Outcome | Exception], tuple[int, int]]:
    """The outcomes, and one request's share of the bytes that were sent and returned."""
    if member := _current():
        assert member.runs_in.parent is not None
        outcomes, (sent, returned) = member.runs_in.parent.switch(requests)
        count = len(requests)
        traffic.count(min(count, 1), sent * count, returned * count, beyond=member.depth)
        return deque(outcomes), (sent, returned)
    with traffic.measure_traffic() as cost:
        outcomes = run_batch(requests)
    count = max(1, len(requests))
    return deque(outcomes), (cost.bytes_sent // count, cost.bytes_returned // count)
