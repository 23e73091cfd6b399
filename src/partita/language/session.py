"""One run of a script."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from partita.algebra import Algebra, LazyMatrix, LazyScalar, is_matrix
from partita.blocks.errors import PartitaError, Source
from partita.blocks.locks import fork_safe
from partita.dataset.runtime import Runtime
from partita.language.dispatch import dispatcher
from partita.language.expression_parser import MAX_NESTING
from partita.language.indexing import Indexer
from partita.language.scopes import Library, Scope, UserFunction
from partita.language.signatures import Callee
from partita.language.translation.bodies import translate_function, translate_iteration, translate_script
from partita.language.translation.namespace import Namespace
from partita.language.values import Missing, Scalar, Value, ValueList, check_unfolding, leaves

if TYPE_CHECKING:
    from partita.language.kinds import Kind
    from partita.language.parfor.iterations import Loop
    from partita.language.script_path import Place
    from partita.plan.report import Report

MAX_CALL_DEPTH = 5_000
_SHOWN_CALLERS = 12
_PYTHON_FRAMES = MAX_CALL_DEPTH + 200  # the rest is for the builtin or the planner at the deepest call

_MAYBE_PENDING = frozenset({LazyMatrix, LazyScalar, ValueList})
_limit_lock = fork_safe(threading.Lock())
_runs: list[None] = []  # one for each in progress


@contextmanager
def _room_for_calls() -> Iterator[None]:
    """Each DML call is a Python call. Runs share one raise of the limit: a sum could outgrow a stack."""
    with _limit_lock:
        if not _runs:
            sys.setrecursionlimit(sys.getrecursionlimit() + _PYTHON_FRAMES)
        _runs.append(None)
    try:
        yield
    finally:
        with _limit_lock:
            _runs.pop()
            if not _runs:
                sys.setrecursionlimit(sys.getrecursionlimit() - _PYTHON_FRAMES)


class Session:
    """What translated code and builtins share. `arguments` holds the `$` arguments, dollar included."""

    FAULTS = (PartitaError, UnboundLocalError, RecursionError, MemoryError, OSError, UnicodeError)

    library: Library

    def __init__(
        self, runtime: Runtime, arguments: Mapping[str, Scalar], report: Report | None = None
    ) -> None:
        self.arguments = arguments
        self.report = report
        self.namespace = Namespace()
        self.algebra = Algebra(runtime, report, self.namespace.locate)
        self.indexer = Indexer(self)
        self.print: Callable[[str], object] = _print
        # A report describes one thread's work.
        self.workers = runtime.threads.workers if report is None else 1
        self.slots = runtime.engine.slots if runtime.on_cluster and report is None else 1
        self._helpers: list[Session] = []
        self._entries: dict[Hashable, Callable[..., Value]] = {}
        self._dispatchers: dict[Hashable, Callable[..., Value]] = {}

    def run(
        self,
        source: Source,
        folder: Place | None,
        inputs: Mapping[str, Value],
        outputs: Sequence[str],
        sealed: bool = False,
    ) -> dict[str, Value]:
        """Run the script, which lies in `folder`. The outputs are computed, and alias no input."""
        with self.running():
            try:
                self.library = Library(source, folder, sealed)
                self.library.check_imports()
                values = translate_script(self, self.library.main, inputs, outputs)(*inputs.values())
                return dict(zip(outputs, map(self._release, self.computed(values)), strict=True))
            except self.FAULTS as error:
                failure = self.placed(error)
        # Raised out here, the error keeps no frame of the script, and so none of its matrices, alive.
        raise failure

    @contextmanager
    def running(self) -> Iterator[None]:
        with _room_for_calls(), self.algebra:
            try:
                yield
            finally:
                for session in (self, *self._helpers):
                    session.namespace.close()

    def entry(self, callee: Callee) -> Callable[..., Value]:
        if callee not in self._entries:
            self._entries[callee] = callee.entry(self)
        return self._entries[callee]

    def translate(self, function: UserFunction) -> Callable[..., Value]:
        return translate_function(self, function)

    def iteration(self, loop: Loop, given: Mapping[str, Kind]) -> Callable[..., Value]:
        key = id(loop.syntax), *given.items()
        if key not in self._entries:
            self._entries[key] = translate_iteration(self, loop, given)
        return self._entries[key]

    def helpers(self, count: int) -> list[Session]:
        """Sessions of the same script for other threads, which may be handed only `computed` values."""
        while len(self._helpers) < count:
            helper = Session(self.algebra.runtime, self.arguments)
            helper.library, helper.workers, helper.slots = self.library, 1, 1
            self._helpers.append(helper)
        return self._helpers[:count]

    def computed(self, values: Iterable[Value]) -> list[Value]:
        """The values with nothing pending in them. They are computed together, so that they share passes."""
        values = list(values)
        if _MAYBE_PENDING.isdisjoint(map(type, values)):
            return values
        check_unfolding(values)
        self.algebra.force(*leaves(values))
        return [self._plain(value) for value in values]

    def _plain(self, value: Value) -> Value:
        if isinstance(value, ValueList):
            return ValueList([self._plain(item) for item in value.items], value.names)
        return self.algebra.computed(value) if is_matrix(value) else self.algebra.scalar(value)

    def call(self, name: str, /, *values: Value, **named: Value) -> Value:
        """Call a native builtin or operator."""
        key = name, (None,) * len(values) + tuple(named)
        if key not in self._dispatchers:
            self._dispatchers[key] = dispatcher(self, self.library.native(*key))
        return self._dispatchers[key](*values, *named.values())

    def calling_scope(self) -> Scope:
        """The file whose code is running."""
        position = self.namespace.locate()
        return self.library.scopes[position.source] if position else self.library.main

    def _release(self, value: Value, depth: int = 0) -> Value:
        if isinstance(value, Missing):
            raise PartitaError(value.reason)
        if isinstance(value, ValueList):
            if depth == MAX_NESTING:  # the caller's Python has a lower limit than a run has
                raise PartitaError(f"the lists in an output may be nested at most {MAX_NESTING} deep")
            return ValueList([self._release(item, depth + 1) for item in value.items], value.names)
        return self.algebra.release(value) if is_matrix(value) else value

    def placed(self, error: Exception) -> PartitaError:
        """One of the `FAULTS` in our words, with its place and the calls that led there."""
        if isinstance(error, BrokenPipeError):
            raise error
        places = self.namespace.places(error.__traceback__)
        known, inner = (error.position, error.callers) if isinstance(error, PartitaError) else (None, [])
        failure = PartitaError(_wording(error), known or next(iter(places), None))
        callers = list(dict.fromkeys(inner + places[1:]))  # a recursion repeats its few places
        failure.callers = callers[:_SHOWN_CALLERS]
        return failure


def _wording(error: Exception) -> str:
    match error:
        case PartitaError():
            return error.message
        case UnboundLocalError():
            name = str(error).split("'")[1].removeprefix("v_")
            return f"'{name}' has no value: no statement that assigns it has run"
        case RecursionError():
            return f"calls or values are nested too deeply; the limit is about {MAX_CALL_DEPTH:,} calls"
        case MemoryError():
            return f"out of memory: {error}".removesuffix(": ")
    return str(error)


def _print(text: str) -> None:
    sys.stdout.write(text)  # looked up each time, since a notebook replaces it
