"""The worker's side of a pass: an order runs some instructions on each of a slot's partitions."""

from __future__ import annotations

import pickle
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle

from partita import progress
from partita.dataset.passes import fold
from partita.store import Lost, Store


class Site(NamedTuple):
    """Where a function runs: the partition's number, its own argument, and the worker's store."""

    number: int
    argument: Any
    store: Store


class Made(NamedTuple):
    """What a function gives for one partition: values that stay with it, and a partial for the driver."""

    values: tuple[Any, ...] = ()
    partial: Any = None


class Instruction(NamedTuple):
    """`function(site, *inputs)` gives a `Made`. Of its `outputs`, those in `kept` are stored."""

    function: Callable[..., Made]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    kept: frozenset[str]
    arguments: Sequence[Any] | Mapping[int, Any] | None


class Uncounted(Exception):
    """A function needs `start`, so the driver must count the rows that a filter keeps and run it again."""


class Failure:
    """An exception on its way to the driver. As a value, it makes no engine retry the task."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def __reduce__(self) -> tuple[Any, ...]:
        error = self.error
        remote = "On the worker:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()
        # Its constructor may not take its own arguments, or it or its cause may hold a lock.
        packed = cloudpickle.dumps(error if _travels(error) else _Bare(error))
        return _arrive, (packed, [*getattr(error, "__notes__", ()), remote])


def _travels(value: Any) -> bool:
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:
        return False
    return True


class _Bare:
    """Unpickles as an exception of the same class, with what can travel of it, but no constructor run."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def __reduce__(self) -> tuple[Any, ...]:
        error = self.error
        attributes = {name: value for name, value in vars(error).items() if _travels(value)}
        return _without_constructor, (type(error), str(error), attributes)


def _without_constructor(kind: type[Exception], message: str, attributes: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)
    error.args = (message,)
    vars(error).update(attributes)
    return error


def _arrive(packed: bytes, notes: list[str]) -> Failure:
    error = pickle.loads(packed)
    error.__notes__ = notes
    return Failure(error)


class Reply(NamedTuple):
    partials: Sequence[Any] = ()
    stored: Mapping[str, int] = {}  # the bytes under each name
    lost: str | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class Order:
    """Instructions, inputs first. The last gives the partials: one for each group if there is a `merge`."""

    instructions: tuple[Instruction, ...]
    groups: tuple[Sequence[int], ...]
    merge: Callable[[Any, Any], Any] | None

    def __call__(self, store: Store) -> Reply:
        stored: Counter[str] = Counter()

        def partial_of(number: int) -> Any:
            try:
                return self._run(number, store, stored)
            except Exception as error:
                error.add_note(f"in partition {number}")
                raise

        try:
            if self.merge is None:
                partials = [partial_of(number) for group in self.groups for number in group]
            else:
                partials = [fold(group, partial_of, self.merge) for group in self.groups]
        except Lost as lost:
            return Reply(lost=lost.args[0])
        except Exception as error:
            return Reply(failure=Failure(error))
        return Reply(partials, dict(stored))

    def _run(self, number: int, store: Store, stored: Counter[str]) -> Any:
        values: dict[str, Any] = {}
        made = Made()
        for instruction, live in self._needed(number, store):
            function, inputs, outputs, kept, arguments = instruction
            site = Site(number, None if arguments is None else arguments[number], store)
            made = function(
                site, *[values[name] if name in values else store.get(name, number) for name in inputs]
            )
            values.update(zip(outputs, made.values, strict=True))
            for name in kept:
                stored[name] += store.put(name, number, values[name])
            values = {name: value for name, value in values.items() if name in live}
        progress.partition_done()
        return made.partial

    def _needed(self, number: int, store: Store) -> list[tuple[Instruction, frozenset[str]]]:
        """The instructions that this partition lacks the results of, each with what is still to be read."""
        *earlier, last = self.instructions
        needed, wanted = [(last, frozenset[str]())], frozenset(last.inputs)
        for instruction in reversed(earlier):
            asked = wanted.intersection(instruction.outputs)
            if not all(name in instruction.kept and store.has(name, number) for name in asked):
                needed.append((instruction, wanted))
                wanted = (wanted - asked).union(instruction.inputs)
        return needed[::-1]
