"""Iterations on a cluster's workers. Each gets the loop, its inputs and the scripts' text once.

A worker opens no file and leaves nothing behind but the effects that it returns, so an iteration can
always be run again: on another worker if one is lost, or on the driver if it turns out to need that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from partita.algebra import LazyMatrix
from partita.blocks.errors import PartitaError, Position, Source
from partita.blocks.machine import machine_memory, usable_cores
from partita.dataset.orders import Made, Site
from partita.dataset.parts import run_pass, upload
from partita.dataset.runtime import Runtime
from partita.engines.base import Engine
from partita.engines.threads import Threads
from partita.kernels.blas import one_blas_thread
from partita.language.kinds import Kind
from partita.language.parfor.iterations import Change, Effect, Loop, Worker
from partita.language.scopes import Library, Scope, UserFunction
from partita.language.session import Session
from partita.language.signatures import Callee
from partita.language.syntax import (
    Call,
    For,
    Import,
    Statement,
    own_expressions,
    statements_in,
    subexpressions,
)
from partita.language.translation.dependencies import Sharing
from partita.language.values import Scalar, Value, leaves
from partita.store import size_of

_DRIVER_ONLY = frozenset({"read", "write", "transformmeta", "time"})  # a worker has other files and clock
STARTING_SECONDS = 1.0  # for three jobs, and for workers to import and translate
_BYTES_PER_SECOND = 100e6
_MOST_BYTES = 512 << 20  # for one worker; engines limit the size of a task
_LEAST_MEMORY = 1 << 20


class _NeedsDriver(Exception):
    """Ends an iteration on a worker. It is no fault of the script."""


class _Parcel(NamedTuple):
    """A loop with all that it needs. Findings go with their statements, since an `id` does not travel."""

    main: Source
    found: Mapping[Position | str, Source]
    arguments: Mapping[str, Scalar]
    settings: Mapping[str, Any]
    syntax: For
    source: Source
    sharings: list[tuple[Statement, Sharing]]
    skipped: list[Statement]
    selectors: set[str]
    start: Mapping[str, Value]
    kinds: Mapping[str, Kind]


class Shipment:
    """A loop that is on `slots` workers."""

    def __init__(self, engine: Engine, parcel: _Parcel, slots: int) -> None:
        self._parcels = upload(engine, [parcel] * slots)

    def run(self, counters: Sequence[float]) -> tuple[list[list[Effect]], int]:
        """The effects of the iterations in order, up to one that needs the driver; and their bytes."""
        slots = self._parcels.count
        # Dealt in turn, since the cost of an iteration often grows or shrinks with its counter.
        hands = [counters[slot::slots] for slot in range(slots)]
        _, returned = run_pass(_run_hand, [self._parcels], arguments=hands)
        done = min(slot + slots * len(hand) for slot, hand in enumerate(returned))
        return [returned[index % slots][index // slots] for index in range(done)], size_of(returned)


def ship(
    session: Session,
    loop: Loop,
    start: Mapping[str, Value],
    kinds: Mapping[str, Kind],
    slots: int,
    saved_seconds: float,
) -> Shipment | None:
    """Send the loop and the computed values that it starts from, if it can go and that would pay."""
    runtime, library = session.algebra.runtime, session.library
    if saved_seconds <= STARTING_SECONDS or _any_partitioned(start.values()):
        return None
    size = size_of(start)
    if size > _MOST_BYTES or saved_seconds <= STARTING_SECONDS + slots * size / _BYTES_PER_SECOND:
        return None
    if 2 * slots * size > runtime.memory or not _DRIVER_ONLY.isdisjoint(_builtins_reached(loop)):
        return None
    for scope in list(library.scopes.values()):
        list(scope.used_scopes())  # what a function that is called through `eval` may go on to need
    statements = list(statements_in([loop.syntax]))
    parcel = _Parcel(
        library.main.module.source,
        dict(library.found),
        dict(session.arguments),
        {name: getattr(runtime, name) for name in ("lazy_cells", "native", "disabled_rules")},
        loop.syntax,
        loop.scope.module.source,
        [(s, loop.sharings[id(s)]) for s in statements if id(s) in loop.sharings],
        [s for s in statements if id(s) in loop.skipped],
        loop.selectors,
        start,
        kinds,
    )
    return Shipment(runtime.engine, parcel, slots)


def _any_partitioned(values: Iterable[Value]) -> bool:
    """Among computed values, only these are still handles."""
    return LazyMatrix in map(type, leaves(values))


def _builtins_reached(loop: Loop) -> Iterator[str]:
    """The native builtins that the body names, itself or through functions. This loads their files."""
    blocks, seen = [(loop.scope, loop.syntax.body)], set()
    for scope, block in blocks:
        own = (e for s in statements_in(block) if id(s) not in loop.skipped for e in own_expressions(s))
        for name in {e.function for e in subexpressions(own) if isinstance(e, Call)}:
            with suppress(PartitaError):  # a fault in a call matters only if it is run
                for callee in scope.overloads(name):
                    if not isinstance(callee, UserFunction):
                        yield name
                    elif callee not in seen:
                        seen.add(callee)
                        blocks.append((callee.scope, callee.definition.body or []))


class _SentLibrary(Library):
    """The files that the driver had found."""

    def __init__(self, main: Source, found: Mapping[Position | str, Source]) -> None:
        super().__init__(main, None)
        self.found.update(found)

    def scope_of(self, source: Source | None) -> Scope:
        if source is None:
            raise _NeedsDriver
        return self.scopes.get(source) or Scope(self, source, None)

    def sourced(self, scope: Scope, sourced: Import) -> Scope:
        return self.scope_of(self.found.get(sourced.position))

    def named(self, name: str) -> Scope:
        return self.scope_of(self.found.get(name))


class _WorkerRuntime(Runtime):
    def check_fits(self, size: int, what: str) -> None:
        if size > self.memory:
            raise _NeedsDriver


class _WorkerSession(Session):
    def entry(self, callee: Callee) -> Callable[..., Value]:
        if callee.is_native and callee.name in _DRIVER_ONLY:
            raise _NeedsDriver
        return super().entry(callee)

    def placed(self, error: Exception) -> PartitaError:
        if isinstance(error, MemoryError):
            raise _NeedsDriver
        return super().placed(error)


def _run_hand(site: Site, parcel: _Parcel) -> Made:
    """The effects of each iteration, as far as an error or one that needs the driver."""
    # A store that is all files has no budget to go by.
    memory = site.store.budget if site.store.budget > 0 else machine_memory() // (2 * usable_cores())
    runtime = _WorkerRuntime(Threads(1), memory=max(memory, _LEAST_MEMORY), **parcel.settings)
    session = _WorkerSession(runtime, parcel.arguments)
    outcomes: list[list[Effect]] = []
    try:
        with session.running(), one_blas_thread, suppress(_NeedsDriver):
            session.library = library = _SentLibrary(parcel.main, parcel.found)
            sharings = {id(statement): sharing for statement, sharing in parcel.sharings}
            scope, skipped = library.scope_of(parcel.source), set(map(id, parcel.skipped))
            loop = Loop(parcel.syntax, scope, sharings, skipped, parcel.selectors)
            worker = Worker(session, loop, parcel.start, parcel.kinds)
            for counter in site.argument:
                effects = worker.run(counter, printed_later=True)
                if _any_partitioned(effect.value for effect in effects if isinstance(effect, Change)):
                    break
                outcomes.append(effects)
                if effects and isinstance(effects[-1], PartitaError):
                    break
    finally:
        runtime.close()
    return Made(partial=outcomes)
