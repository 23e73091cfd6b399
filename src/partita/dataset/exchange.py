"""Moving data between partitions, from worker to worker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from partita import traffic
from partita.blocks.errors import PartitaError
from partita.dataset.jobs import MOST_LOSSES, drive, groups_with, slots_of
from partita.dataset.lineage import Lineage, Origin, Step, new_name
from partita.dataset.orders import Made, Order, Reply, Site
from partita.dataset.parts import Parts, from_origin, making, shorten_lineage
from partita.engines.base import Engine
from partita.store import Lost, Store, size_of

_ROUND_BYTES = 64 << 20  # that a slot sends at once
_LEAST_SIZE = 1 << 19  # stands for the time that repeating an exchange takes

Address = int | Sequence[int]
Letter = tuple[Sequence[int], int, Any]  # the partitions that it is for, its place in order, and the message


class Source(NamedTuple):
    """`scatter(site, *values)` yields (partition, message) for the inputs' partitions in `numbers`.

    A message may be for a list of partitions. It then travels once to each of their slots.
    """

    inputs: Sequence[Parts]
    scatter: Callable[..., Iterable[tuple[Address, Any]]]
    arguments: Sequence[Any] | None = None
    numbers: Sequence[int] | None = None


class _Shared:
    """Stands in a partition's inbox for a message that its store holds once for several."""


class Messages(Iterator[Any]):
    """A partition's messages, in turn or by index. Each is read from the store when it is asked for."""

    def __init__(self, store: Store, inbox: str, number: int) -> None:
        self._store, self._inbox, self.name = store, inbox, f"{inbox}-{number}"
        self._readers = store.listing(self.name)
        self.places = list(self._readers)
        self._unread = iter(range(len(self.places)))

    def __getitem__(self, index: int) -> Any:
        message = self._readers[self.places[index]]()
        return self._store.get(self._inbox, self.places[index]) if message is _Shared else message

    def __next__(self) -> Any:
        return self[next(self._unread)]


def exchange(
    sources: Sequence[Source],
    count: int,
    combine: Callable[[Site, Messages], Made],
    arguments: Sequence[Any] | None = None,
) -> tuple[Parts, list[Any]]:
    """`count` new partitions, each made by `combine` from its messages, and each one's partial.

    Messages come in a fixed order: by source, by the sender's partition, and as they were yielded. Those
    for the sender's own slot do not travel.
    """
    engine, name = sources[0].inputs[0].engine, new_name()
    origin = _Exchange(engine, sources, count, combine, arguments)
    parts = from_origin(engine, count, name, origin)
    with making([parts]):
        replies = origin.run(name, range(count))
    parts.lineage.bytes = sum(reply.stored[name] for reply in replies)
    origin.size = max(_LEAST_SIZE, parts.lineage.bytes // 16)
    shorten_lineage(parts)
    return parts, [partial for reply in replies for partial in reply.partials]


@dataclass(frozen=True)
class _Scatter:
    function: Callable[..., Iterable[tuple[Address, Any]]]
    inbox: str
    source: int
    senders: int
    count: int
    slots: int
    shares_store: bool
    wanted: frozenset[int] | None

    def __call__(self, site: Site, *values: Any) -> Made:
        own, homes = slots_of(self.senders, self.slots)[site.number], slots_of(self.count, self.slots)
        counts: Counter[int] = Counter()
        outgoing: list[tuple[int, Letter]] = []
        crossing = 0
        for index, (address, message) in enumerate(self.function(site, *values)):
            place = (self.source << 32 | site.number) << 32 | index
            by_slot: dict[int, list[int]] = {}
            for target in address if isinstance(address, Sequence) else [address]:
                if self.wanted is None or target in self.wanted:
                    by_slot.setdefault(homes[target], []).append(target)
                    counts[target] += 1
            if others := len(by_slot) - (own in by_slot):
                crossing += others * size_of(message)
            here = [
                t for slot in list(by_slot) if slot == own or self.shares_store for t in by_slot.pop(slot)
            ]
            if here:
                _receive(self.inbox, site.store, [[(here, place, message)]])
            outgoing += [(slot, (targets, place, message)) for slot, targets in by_slot.items()]
        return Made(partial=(counts, crossing, outgoing))


def _post(order: Order, store: Store) -> tuple[Reply, dict[int, list[Letter]]]:
    reply = order(store)
    counts: Counter[int] = Counter()
    bags: dict[int, list[Letter]] = {}
    for sent, _, outgoing in reply.partials:
        counts.update(sent)
        for slot, letter in outgoing:
            bags.setdefault(slot, []).append(letter)
    return reply._replace(partials=[dict(counts), sum(size for _, size, _ in reply.partials)]), bags


def _receive(inbox: str, store: Store, bags: Sequence[Sequence[Letter]]) -> None:
    for bag in bags:
        for targets, place, message in bag:
            if len(targets) > 1:
                store.put(inbox, place, message)
            for target in targets:
                store.put(f"{inbox}-{target}", place, _Shared if len(targets) > 1 else message, listed=True)


def _collect(combine: Callable[[Site, Messages], Made], inbox: str, site: Site) -> Made:
    expected, argument = site.argument
    messages = Messages(site.store, inbox, site.number)
    if len(messages.places) != expected:
        raise Lost(inbox)
    try:
        return combine(site._replace(argument=argument), messages)
    finally:
        site.store.drop(messages.name)


class _Exchange(Origin):
    def __init__(
        self,
        engine: Engine,
        sources: Sequence[Source],
        count: int,
        combine: Callable[[Site, Messages], Made],
        arguments: Sequence[Any] | None,
    ) -> None:
        self._engine, self._count, self._combine, self._arguments = engine, count, combine, arguments
        # Lineages and not handles, or the result would keep its inputs on the workers.
        self._sources = [
            (source._replace(inputs=()), [parts.lineage for parts in source.inputs], source.inputs[0].count)
            for source in sources
        ]
        self.inputs = tuple(lineage for _, lineages, _ in self._sources for lineage in lineages)

    def deliver(self, name: str, numbers: Sequence[int]) -> None:
        self.run(name, numbers)

    def run(self, name: str, numbers: Sequence[int]) -> list[Reply]:
        for _ in range(MOST_LOSSES):
            inbox = new_name()
            try:
                return self._attempt(name, inbox, numbers)
            except BaseException as error:
                for number in numbers:
                    self._engine.discard(f"{inbox}-{number}")
                if not isinstance(error, Lost):
                    raise
            finally:
                self._engine.discard(inbox)
        raise PartitaError(f"the workers lost the data of an exchange {MOST_LOSSES} times")

    def _attempt(self, name: str, inbox: str, numbers: Sequence[int]) -> list[Reply]:
        engine = self._engine
        wanted = None if len(numbers) == self._count else frozenset(numbers)
        expected: Counter[int] = Counter()
        for place, (source, lineages, senders) in enumerate(self._sources):
            scatter = _Scatter(
                source.scatter, inbox, place, senders, self._count, engine.slots, engine.is_local, wanted
            )
            chosen = range(senders) if source.numbers is None else source.numbers
            self._send(scatter, lineages, source.arguments, chosen, expected)
        own = self._arguments or [None] * self._count
        arguments = [(expected[number], own[number]) for number in range(self._count)]
        step = Step(partial(_collect, self._combine, inbox), (), arguments=arguments)
        step.names = (name,)
        traffic.count(passes=1)
        return drive(engine, step, groups_with(numbers, self._count, engine.slots))

    def _send(
        self,
        scatter: _Scatter,
        inputs: list[Lineage],
        arguments: Sequence[Any] | None,
        numbers: Sequence[int],
        expected: Counter[int],
    ) -> None:
        """In rounds, sized by what the last one sent, so that no worker holds much of it at once."""
        engine, step = self._engine, Step(scatter, inputs, arguments=arguments)

        def launch(orders: Mapping[int, Order]) -> Mapping[int, Reply]:
            senders = {slot: partial(_post, order) for slot, order in orders.items()}
            return engine.exchange(senders, partial(_receive, scatter.inbox))

        waiting = {slot: run for slot, (run,) in groups_with(numbers, scatter.senders, engine.slots).items()}
        size = sum(lineage.bytes for lineage in inputs) // scatter.senders or _ROUND_BYTES
        while waiting:
            share = scatter.senders if engine.is_local else max(1, _ROUND_BYTES // size)
            replies = drive(
                engine, step, {slot: [run[:share]] for slot, run in waiting.items()}, launch=launch
            )
            for counts, crossing in (reply.partials for reply in replies):
                expected.update(counts)
                traffic.count(shuffled=crossing * engine.is_local)
            size = max(size // 4, *(reply.partials[1] // share for reply in replies), 1)
            waiting = {slot: run[share:] for slot, run in waiting.items() if len(run) > share}
