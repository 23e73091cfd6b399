"""One iteration at a time, each from the values before the loop, with its effects recorded for later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy import ndarray

from partita.algebra import is_matrix
from partita.blocks.errors import PartitaError, Position
from partita.language.kinds import PENDING, PLAIN, Kind, flag_of
from partita.language.syntax import For
from partita.language.translation.dependencies import Order, Sharing
from partita.language.values import Missing, Value

if TYPE_CHECKING:
    from partita.language.scopes import Scope
    from partita.language.session import Session


class Loop(NamedTuple):
    """A `parfor`, with what any session needs to translate its body as a function."""

    syntax: For
    scope: Scope
    sharings: Mapping[int, Sharing]  # by the `id` of this loop and of those inside it
    skipped: set[int]
    selectors: set[str]  # the variables whose kind says so, which their values cannot

    @property
    def sharing(self) -> Sharing:
        return self.sharings[id(self.syntax)]


class Change(NamedTuple):
    """An assignment to a shared variable. Its values are computed, so any session can make it."""

    position: Position
    name: str
    accumulates: bool
    value: Value
    subscripts: tuple[Value, ...] = ()  # none for the whole variable
    only: ndarray | None = None  # the cells to take from `value`, if not all

    def make(self, session: Session, box: list[Value]) -> Value:
        """The boxed value after the change."""
        indexer, value = session.indexer, self.value
        try:
            if self.only is not None:
                value = self._over(session, box[0])
            if self.subscripts:
                top, bottom, left, right = self.subscripts
                store = indexer.add if self.accumulates else indexer.write
                return store(value, top, bottom, left, right, box)
            return session.call("+", box.pop(), value) if self.accumulates else value
        except PartitaError as error:
            error.position = error.position or self.position
            raise

    def _over(self, session: Session, target: Value) -> Value:
        old = session.indexer.read(target, *self.subscripts) if self.subscripts else target
        if self.only is None or not is_matrix(old) or old.shape != self.only.shape:
            return self.value
        return np.where(self.only, self.value, session.algebra.dense(old))


# Printed text, a change, or the error that ended the iteration.
Effect: TypeAlias = str | Change | PartitaError


def _changed_cells(change: Change, old: ndarray, new: ndarray) -> Change | None:
    """As in Apache's systems, writing back what was read undoes no other iteration's work."""
    differs = (old != new) & ((old == old) | (new == new))
    if differs.all():
        return change
    return change._replace(value=new, only=differs) if differs.any() else None


class Journal:
    """The effects of one iteration, in order."""

    def __init__(self, session: Session, sharing: Sharing) -> None:
        self._session = session
        self.sharing = sharing
        self.effects: list[Effect] = []

    def assign(
        self, position: Position, name: str, accumulates: bool, values: tuple[Value, ...], box: list[Value]
    ) -> Value:
        """What translated code calls, with the value and then the subscripts."""
        value, *subscripts = self._session.computed(values)
        return self.record(Change(position, name, accumulates, value, tuple(subscripts)), box)

    def record(self, change: Change, box: list[Value]) -> Value:
        """The variable as this iteration sees it afterwards. If it never looks, that is as it was."""
        if change.name not in self.sharing.seen:
            self.effects.append(change)
            return box.pop()
        if change.accumulates or self.sharing.order is Order.ANY or type(box[0]) is not ndarray:
            self.effects.append(change)
            return change.make(self._session, box)
        read, dense = self._session.indexer.read, self._session.algebra.dense
        old = dense(read(box[0], *change.subscripts)).copy()
        target = change.make(self._session, box)
        if needed := _changed_cells(change, old, dense(read(target, *change.subscripts)).copy()):
            self.effects.append(needed)
        return target


class Worker:
    """Runs iterations in one session. `start` holds the values from before the loop."""

    def __init__(
        self, session: Session, loop: Loop, start: Mapping[str, Value], kinds: Mapping[str, Kind]
    ) -> None:
        self.session = session
        self._loop = loop
        self._sharing = loop.sharing
        self._start = start
        self._kinds = kinds
        self._given = {name: start[name] for name in self._sharing.inputs}
        self._given |= dict.fromkeys(self._sharing.updated - self._sharing.inputs)
        self._given |= {name: unset(name) for name in self._sharing.results - self._sharing.inputs}
        self._own: dict[str, Value] = {}  # copies that were made for a write, and then restored
        self._bodies: dict[type, Callable[..., Value]] = {}

    def run(self, counter: float, printed_later: bool = False) -> list[Effect]:
        session, journal = self.session, Journal(self.session, self._sharing)
        given = {**self._given, **self._own, self._loop.syntax.variable: counter}
        self._own.clear()
        if printed_later:
            session.print = journal.effects.append
        try:
            ends = self._body(counter)(journal, given)
            for name in self._sharing.seen:
                self._restore(name, [ends.pop(name)], journal.effects)
            assigned = {
                name: value
                for name, value in ends.items()
                if value is not self._given[name] or name == self._loop.syntax.variable
            }
            for name, value in zip(assigned, session.computed(assigned.values()), strict=True):
                if change := self._result(name, value):
                    journal.effects.append(change)
        except session.FAULTS as error:
            journal.effects.append(session.placed(error))
        return journal.effects

    def _body(self, counter: float) -> Callable[..., Value]:
        if type(counter) not in self._bodies:
            kinds = {name: Kind(flag_of(value)) for name, value in self._given.items() if value is not None}
            kinds |= {name: self._kinds[name] for name in self._sharing.updated}
            kinds[self._loop.syntax.variable] = Kind(flag_of(counter))
            self._bodies[type(counter)] = self.session.iteration(self._loop, kinds)
        return self._bodies[type(counter)]

    def _restore(self, name: str, box: list[Value], effects: list[Effect]) -> None:
        """Undo the writes to a copy, so that the next iteration need not make another."""
        old, indexer = self._start[name], self.session.indexer
        places = [e.subscripts for e in effects if isinstance(e, Change) and e.name == name]
        if type(box[0]) is type(old) is ndarray and all(places):
            for top, bottom, left, right in places:
                cells = indexer.read(old, top, bottom, left, right)
                box.append(indexer.write(cells, top, bottom, left, right, box))
            self._own[name] = box.pop()

    def _result(self, name: str, value: Value) -> Change | None:
        change = Change(self._loop.syntax.position, name, False, value)
        old = self._start[name] if name in self._sharing.older else unset(name)
        if flag_of(old) & (PLAIN | PENDING):
            return None  # each iteration had its own copy of the scalar
        if type(old) is type(value) is ndarray and old.shape == value.shape:
            return _changed_cells(change, old, value)
        return change


def unset(name: str) -> Missing:
    return Missing(f"'{name}' has no value: no statement that assigns it has run")
