"""Calls whose callee is chosen, and whose arguments are converted, from the values themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from partita.blocks.errors import PartitaError
from partita.language.kinds import flag_of
from partita.language.signatures import Match
from partita.language.values import Value, describe

if TYPE_CHECKING:
    from partita.language.session import Session


def choose(matches: Sequence[Match], values: Sequence[Value]) -> Match:
    """The first overload that suits the values; failing that, one whose conversions may help or explain."""
    flags = [flag_of(value) for value in values]
    for match in matches:
        if match.may_suit(flags):
            return match
    for match in matches:
        if len(matches) == 1 or match._replace(slots=match.slots[:1]).may_suit(flags):
            return match
    raise PartitaError(f"{matches[0].callee.name} cannot take {' and '.join(map(describe, values))}")


def invoke(session: Session, match: Match, values: Sequence[Value]) -> Value:
    positional, named = [], {}
    for slot in match.slots:
        if slot.argument is None:
            positional.append(slot.parameter.default)
            continue
        value = values[slot.argument]
        if not flag_of(value) & slot.parameter.type.keeps:
            value = slot.parameter.type.convert(
                session.algebra, value, match.subject(slot), match.callee.is_native
            )
        if slot.keyword is None:
            positional.append(value)
        else:
            named[slot.keyword] = value
    return session.entry(match.callee)(*positional, **named)


def dispatcher(session: Session, matches: Sequence[Match]) -> Callable[..., Value]:
    """A function of the call's arguments, in the order they were written."""
    chosen: dict[tuple[type, ...], Match] = {}

    def dispatch(*values: Value) -> Value:
        types = tuple(map(type, values))
        if types not in chosen:
            chosen[types] = choose(matches, values)
        return invoke(session, chosen[types], values)

    return dispatch
