"""Stopping, asking about the run, and calling a function by its name."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NoReturn

from partita.algebra import LazyScalar, Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.language.builtins.registry import builtin
from partita.language.dispatch import choose, invoke
from partita.language.kinds import LIST, UNKNOWN, Kind
from partita.language.signatures import match_any
from partita.language.values import Missing, Scalar, Value, ValueList

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("stop")
def stop(message: str = "the script called stop()") -> NoReturn:
    """End the run with an error."""
    raise PartitaError(message)


@builtin("assert")
def check(condition: bool) -> None:
    """End the run with an error unless the condition holds."""
    if not condition:
        raise PartitaError("assertion failed")


@builtin("time")
def clock(session: Session) -> int:
    """Nanoseconds since some fixed moment, read after pending results have been computed."""
    session.algebra.finish()
    return time.perf_counter_ns()


@builtin("exists")
def exists(variable: Value | Missing) -> bool:
    """Whether a variable, given bare or as a quoted name, has been assigned."""
    return not isinstance(variable, Missing)


@builtin("ifdef", kind=lambda _: UNKNOWN)
def if_defined(argument: Value | Missing, default: Value | Missing) -> Value:
    """The `$` argument if it was given. Only otherwise is the default evaluated."""
    return default if isinstance(argument, Missing) else argument


@builtin("eval")
def evaluate(
    session: Session, function: str, /, *arguments: Value, **named: Value
) -> Matrix | Frame | ValueList:
    """Call the function of this name; one list may hold the arguments. A number comes back as a matrix."""
    results = _call_by_name(session, function, arguments, named).items
    first = results[0] if results else ValueList(())
    if isinstance(first, Missing):
        raise PartitaError(first.reason)
    if isinstance(first, str):
        return ValueList([first])
    return session.call("as.matrix", first) if isinstance(first, Scalar | LazyScalar) else first


@builtin("evalList")
def evaluate_all(session: Session, function: str, /, *arguments: Value, **named: Value) -> ValueList:
    """Like `eval`, but gives all the function's results, as a list with their names."""
    return _call_by_name(session, function, arguments, named)


def _call_by_name(
    session: Session, name: str, arguments: tuple[Value, ...], named: dict[str, Value]
) -> ValueList:
    from partita.language.scopes import UserFunction  # it imports the builtins

    # A library calls back into the user's script, whose functions it does not otherwise see.
    scope = session.calling_scope()
    try:
        overloads = (scope if scope.defines(name) else session.library.main).overloads(name)
    except PartitaError:
        # SystemDS's own scripts share one namespace, and call each other's functions.
        if scope is session.library.main or not (overloads := scope.reachable(name)):
            raise
    values = [*arguments, *named.values()]
    names: list[str | None] = [*[None] * len(arguments), *named]
    parameters = overloads[0].signature.parameters
    takes_one_list = len(parameters) == 1 and parameters[0].type.suits == LIST
    if names == [None] and isinstance(packed := values[0], ValueList) and not takes_one_list:
        values = list(packed.items)
        names = [label or None for label in packed.names or [""] * len(values)]
    match = choose(match_any(overloads, names), values)
    kinds = [Kind.of(values[slot.argument]) for slot in match.slots if slot.argument is not None]
    result = invoke(session, match, values)
    count = len(match.callee.results(kinds))
    declared = match.callee.definition.results if isinstance(match.callee, UserFunction) else []
    results = (result,) if count == 1 else result if count else ()
    return ValueList(results, [each.name for each in declared] or None)
