"""The driver's side of a pass: one order for each slot, sent again with its lineage if data was lost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from partita import progress
from partita.blocks.errors import PartitaError
from partita.dataset.lineage import Lineage, Origin, Step, ancestors
from partita.dataset.orders import Instruction, Order, Reply
from partita.dataset.passes import halves
from partita.engines.base import Engine
from partita.store import Lost

MOST_LOSSES = 5  # of one value in one pass

Groups = Mapping[int, Sequence[Sequence[int]]]  # for each slot, runs of partitions
Launch = Callable[[Mapping[int, Order]], Mapping[int, Reply]]


def tree_depth(slots: int) -> int:
    """The level of the merge tree whose nodes the slots get: one each, or a few if that is uneven."""
    return (slots - 1).bit_length() + 2 * (slots.bit_count() > 1)


@lru_cache(maxsize=64)
def groups_of(count: int, slots: int) -> dict[int, list[range]]:
    """Each slot's partitions. A run is a node of the merge tree, so it goes to the driver as one partial."""
    runs = [range(count)]
    for _ in range(tree_depth(slots)):
        runs = [half for run in runs for half in (halves(run) if len(run) > 1 else [run])]
    groups: dict[int, list[range]] = {}
    for place, run in enumerate(runs):
        groups.setdefault(place * slots // len(runs), []).append(run)
    return groups


@lru_cache(maxsize=64)
def slots_of(count: int, slots: int) -> list[int]:
    """The slot of each partition."""
    return [slot for slot, runs in groups_of(count, slots).items() for run in runs for _ in run]


def groups_with(numbers: Sequence[int], count: int, slots: int) -> dict[int, list[list[int]]]:
    groups: dict[int, list[list[int]]] = {}
    homes = slots_of(count, slots)
    for number in numbers:
        groups.setdefault(homes[number], [[]])[0].append(number)
    return groups


def drive(
    engine: Engine,
    step: Step,
    groups: Groups,
    merge: Callable[[Any, Any], Any] | None = None,
    launch: Launch | None = None,
    storing: frozenset[str] = frozenset(),
) -> list[Reply]:
    """Run a step and store its outputs, and `storing` of its lazy inputs' steps.

    Gives the replies in the order of the slots. `launch` stands in for the engine's `run`. A `Lost` that is
    none of the step's inputs is raised.
    """
    replies: dict[int, Reply] = {}
    losses: Counter[str] = Counter()
    borrowed = []  # what a replay needs, but no handle holds any more
    while waiting := [slot for slot in groups if slot not in replies]:
        known, steps = _sent_along(step, replaying=bool(losses))
        steps = {own: kept | storing.intersection(own.names) for own, kept in steps.items()}
        orders = {slot: _order(engine, steps, groups[slot], merge) for slot in waiting}
        lost: dict[str, list[int]] = {}
        with progress.shown("Running a pass"), progress.partitions(groups):
            answers = (launch or engine.run)(orders)
        for slot, reply in sorted(answers.items()):
            if reply.failure is not None:
                raise reply.failure.error
            if reply.lost is None:
                replies[slot] = reply
            else:
                lost.setdefault(reply.lost, []).extend(number for run in groups[slot] for number in run)
        for name, numbers in lost.items():
            if name not in known:
                raise Lost(name)
            losses[name] += 1
            _restore(known[name], numbers, losses[name])
            borrowed += [name] * (not known[name].resident)
    for name in borrowed:
        engine.discard(name)
    return [replies[slot] for slot in sorted(groups)]


def _restore(lineage: Lineage, numbers: list[int], losses: int) -> None:
    """A step needs nothing here: the next order carries it."""
    if lineage.maker is None:
        raise PartitaError(
            "this data is gone, because its engine has been closed, or a parent process dropped it"
        )
    if losses > MOST_LOSSES:
        raise PartitaError(f"the workers lost partition {numbers[0]} {losses} times in one pass")
    if isinstance(lineage.maker, Origin):
        lineage.maker.deliver(lineage.name, numbers)


def _sent_along(target: Step, replaying: bool) -> tuple[dict[str, Lineage], dict[Step, frozenset[str]]]:
    """What an order reads, and its steps with the outputs that they store.

    Steps go back as far as what is stored, or when `replaying` to the origins.
    """

    def runs(lineage: Lineage) -> bool:
        return isinstance(lineage.maker, Step) and (replaying or not lineage.resident)

    known = {lineage.name: lineage for lineage in ancestors(target.inputs, runs)}
    steps = {}
    for lineage in filter(runs, known.values()):
        step = lineage.maker
        assert isinstance(step, Step)
        steps[step] = frozenset(name for name in step.names if name in known and known[name].resident)
    return known, steps | {target: frozenset(target.names)}


def _order(
    engine: Engine,
    steps: dict[Step, frozenset[str]],
    groups: Sequence[Sequence[int]],
    merge: Callable[[Any, Any], Any] | None,
) -> Order:
    instructions = []
    for step, kept in steps.items():
        arguments: Any = step.arguments
        if arguments is not None and not engine.is_local:
            arguments = {number: arguments[number] for run in groups for number in run}
        inputs = tuple(parent.name for parent in step.inputs)
        instructions.append(Instruction(step.function, inputs, step.names, kept, arguments))
    return Order(tuple(instructions), tuple(groups), merge)
