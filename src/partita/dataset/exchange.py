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
from partita.dataset.parts import Parts, from_origin, shorten_lineage
from partita.engines.base import Engine
from partita.store import Lost, Store, size_of

_ROUND_BYTES = 64 << 20  # that a slot sends at once
_LEAST_SIZE = 1 << 19  # stands for the time that repeating an exchange takes

Letter = tuple[int, int, Any]  # the partition that it is for, its place in their order, and the message


class Source(NamedTuple):
    """`scatter(site, *values)` yields (partition, message) for the inputs' partitions in `numbers`."""

    inputs: Sequence[Parts]
    scatter: Callable[..., Iterable[tuple[int, Any]]]
    arguments: Sequence[Any] | None = None
    numbers: Sequence[int] | None = None


def exchange(
    sources: Sequence[Source],
    count: int,
    combine: Callable[[Site, Iterator[Any]], Made],
    arguments: Sequence[Any] | None = None,
) -> tuple[Parts, list[Any]]:
    """`count` new partitions, each made by `combine` from its messages, and each one's partial.

    Messages come in a fixed order: by source, by the sender's partition, and as they were yielded. Those
    for the sender's own slot do not travel.
    """
    engine, name = sources[0].inputs[0].engine, new_name()
    origin = _Exchange(engine, sources, count, combine, arguments)
    parts = from_origin(engine, count, name, origin)
    replies = origin.run(name, range(count))
    parts.lineage.bytes = sum(reply.stored[name] for reply in replies)
    origin.size = max(_LEAST_SIZE, parts.lineage.bytes // 16)
    shorten_lineage(parts)
    return parts, [partial for reply in replies for partial in reply.partials]


@dataclass(frozen=True)
class _Scatter:
    function: Callable[..., Iterable[tuple[int, Any]]]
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
        for target, message in self.function(site, *values):
            if self.wanted is not None and target not in self.wanted:
                continue
            letter = target, (self.source << 32 | site.number) << 32 | counts[target], message
            counts[target] += 1
            if homes[target] != own:
                crossing += size_of(message)
            if homes[target] == own or self.shares_store:
                _receive(self.inbox, site.store, [[letter]])
            else:
                outgoing.append((homes[target], letter))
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
        for target, place, message in bag:
            store.put(f"{inbox}-{target}", place, message)


def _collect(combine: Callable[[Site, Iterator[Any]], Made], inbox: str, site: Site) -> Made:
    expected, argument = site.argument
    name = f"{inbox}-{site.number}"
    places = site.store.numbers(name)
    if len(places) != expected:
        raise Lost(inbox)
    try:
        return combine(site._replace(argument=argument), (site.store.get(name, place) for place in places))
    finally:
        site.store.drop(name)


class _Exchange(Origin):
    def __init__(
        self,
        engine: Engine,
        sources: Sequence[Source],
        count: int,
        combine: Callable[[Site, Iterator[Any]], Made],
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
