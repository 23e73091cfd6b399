"""What can be called, and how a call's arguments are matched to its parameters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from partita.blocks.errors import PartitaError
from partita.blocks.spelling import counted
from partita.language.conversions import Type
from partita.language.kinds import Kind
from partita.language.values import Value

if TYPE_CHECKING:
    from partita.language.session import Session


def did_you_mean(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in known if candidate != name}
    close = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean '{by_lower_case[close[0]]}'?" if close else ""


class Parameter(NamedTuple):
    """`default` is what the Python function is given when the call leaves the parameter out."""

    name: str
    type: Type
    required: bool = True
    default: Value = None


class Signature(NamedTuple):
    """`rest` and `named_rest` take any further positional and named arguments."""

    parameters: list[Parameter]
    rest: Parameter | None = None
    named_rest: Parameter | None = None
    ignores_unknown_names: bool = False


class Callee(ABC):
    """A builtin, or a function written in DML."""

    name: str
    is_native: bool  # if so, a 1 x 1 matrix may be passed for a number

    @property
    @abstractmethod
    def signature(self) -> Signature: ...

    @abstractmethod
    def results(self, arguments: Sequence[Kind]) -> list[Kind]:
        """The kind of each result, given those of the arguments in the order of the parameters."""

    @abstractmethod
    def entry(self, session: Session) -> Callable[..., Value]:
        """The Python function. It takes converted values, and gives several results as a tuple."""


class Slot(NamedTuple):
    """Which argument a parameter gets: None for its default. `keyword` is set for the named rest."""

    parameter: Parameter
    argument: int | None
    keyword: str | None = None


class Match(NamedTuple):
    """A callee, with a call's arguments in the order that it takes them."""

    callee: Callee
    slots: list[Slot]

    def subject(self, slot: Slot) -> str:
        return f"the argument '{slot.keyword or slot.parameter.name}' of {self.callee.name}"

    def may_suit(self, flags: Sequence[int]) -> bool:
        return all(flags[s.argument] & s.parameter.type.suits for s in self.slots if s.argument is not None)

    def must_suit(self, flags: Sequence[int]) -> bool:
        return not any(
            flags[s.argument] & ~s.parameter.type.suits for s in self.slots if s.argument is not None
        )


def match(callee: Callee, names: Sequence[str | None]) -> Match:
    """As in R, named arguments take their parameters first, and the others fill what is left in order."""
    parameters, rest, named_rest, ignores_unknown_names = callee.signature
    known = [parameter.name for parameter in parameters]
    # SystemML's own scripts label some arguments of a full positional call with names that mean nothing.
    ignores_unknown_names |= None in names and len(names) == len(known) and not callee.is_native
    named: dict[str, int] = {}
    unnamed = []
    for place, name in enumerate(names):
        if name in named:
            raise PartitaError(f"the argument '{name}' of {callee.name} is given twice")
        if name is not None and (name in known or named_rest):
            named[name] = place
        elif name is None or ignores_unknown_names:
            unnamed.append(place)
        else:
            hint = did_you_mean(name, known) or f"; it takes {', '.join(known) or 'none'}"
            raise PartitaError(f"{callee.name} has no parameter '{name}'{hint}")
    remaining = iter(unnamed)
    slots = [Slot(p, named.pop(p.name) if p.name in named else next(remaining, None)) for p in parameters]
    for slot in slots:
        if slot.argument is None and slot.parameter.required:
            raise PartitaError(f"{callee.name} needs the argument '{slot.parameter.name}'")
    for place in remaining:
        if rest is None:
            raise PartitaError(f"{callee.name} takes {counted(len(known), 'argument')}, not {len(names)}")
        slots.append(Slot(rest, place))
    if named_rest:
        slots += [Slot(named_rest, place, name) for name, place in named.items()]
    return Match(callee, slots)


def match_any(overloads: Sequence[Callee], names: Sequence[str | None]) -> list[Match]:
    """The overloads that can take arguments with these names; if none can, the first one's complaint."""
    matches, complaints = [], []
    for callee in overloads:
        try:
            matches.append(match(callee, names))
        except PartitaError as complaint:
            complaints.append(complaint)
    if not matches:
        raise complaints[0]
    return matches
