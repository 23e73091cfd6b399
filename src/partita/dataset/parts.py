"""Values that live on an engine, one for each partition, and the passes over them.

Datasets, their state and large matrices are all `Parts`. Functions take a `Site` and one value from each
input, change none of them, and give the same result when they are run again.
"""

from __future__ import annotations

import pickle
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from partita import traffic
from partita.dataset.jobs import drive, groups_of, groups_with
from partita.dataset.lineage import Lineage, Origin, Step, ancestors, new_name
from partita.dataset.orders import Made, Site
from partita.dataset.passes import halves, merge_pair
from partita.dataset.uploads import Computed, Upload
from partita.engines.base import Engine
from partita.engines.stopping import interrupt_soon
from partita.store import Store, size_of

_FETCHED_AT_ONCE = 64 << 20
# A long run's lineage is replaced by a copy on the driver once it has grown larger than that copy would be.
_LEAST_LINEAGE = 16 << 20
_STEP_BYTES = 16 << 10  # stands for the time that replaying a step takes
_CHECKED_EVERY = 16

Merge = Callable[[Any, Any], Any]


class Parts:
    """A handle: the workers keep the values while it lives. A lazy one is computed at each use."""

    def __init__(self, engine: Engine, count: int, lineage: Lineage, needs: Sequence[Parts] = ()) -> None:
        self.engine = engine
        self.count = count
        self.lineage = lineage
        self._needs = needs
        if lineage.resident:
            weakref.finalize(self, _let_go, engine, lineage).atexit = False

    def __reduce__(self) -> Any:
        raise TypeError("partitioned data cannot be sent inside a task; make it an input of the pass")

    @property
    def is_stored(self) -> bool:
        return self.lineage.resident

    def map(
        self, function: Callable[..., Any], *others: Parts, arguments: Sequence[Any] | None = None
    ) -> Parts:
        """The lazy values `function(site, value, *other values)`."""
        return generate(self.engine, self.count, function, (self, *others), arguments)

    def stored(self) -> Parts:
        return self if self.is_stored else run_pass(_keep, [self], outputs=1)[0][0]

    def local_value(self, number: int) -> Any:
        """One value of an engine in this process, for another such engine: nothing moves."""
        groups = groups_with([number], self.count, self.engine.slots)
        return drive(self.engine, Step(_hand_over, [self.lineage]), groups)[0].partials[0]

    def fetch(self, numbers: Sequence[int] | None = None) -> Iterator[Any]:
        """The values in order, brought to the driver a few at a time."""
        numbers = range(self.count) if numbers is None else numbers
        traffic.count(passes=1)
        size = self.lineage.bytes // self.count
        while numbers:
            step = max(1, _FETCHED_AT_ONCE // size) if size and not self.engine.is_local else 1
            groups = groups_with(numbers[:step], self.count, self.engine.slots)
            replies = drive(self.engine, Step(_hand_over, [self.lineage]), groups)
            values = [value for reply in replies for value in reply.partials]
            size = max(map(size_of, values)) + 1
            traffic.count(returned=size * self.engine.is_local)
            yield from values
            numbers = numbers[step:]


def _let_go(engine: Engine, lineage: Lineage) -> None:
    try:
        lineage.resident = False
        engine.discard(lineage.name)
    except KeyboardInterrupt:  # removing spill files takes long enough to be hit
        engine.discard(lineage.name)
        interrupt_soon()


@contextmanager
def making(results: Sequence[Parts]) -> Iterator[None]:
    """A failure drops them now, since a traceback that someone keeps would keep the handles."""
    try:
        yield
    except BaseException:
        for parts in results:
            parts.engine.discard(parts.lineage.name)
        raise


def _keep(site: Site, value: Any) -> Made:
    return Made((value,))


def _hand_over(site: Site, value: Any) -> Made:
    return Made(partial=value)


def _one_value(function: Callable[..., Any], site: Site, *inputs: Any) -> Made:
    return Made((function(site, *inputs),))


def _own_argument(site: Site) -> Any:
    return site.argument


def generate(
    engine: Engine,
    count: int,
    function: Callable[..., Any],
    inputs: Sequence[Parts] = (),
    arguments: Sequence[Any] | None = None,
) -> Parts:
    """The lazy values `function(site, *inputs)`. `arguments` are small, such as a range of a file."""
    step = Step(partial(_one_value, function), _lineages(engine, count, inputs), 1, arguments)
    return Parts(engine, count, Lineage(step.names[0], step, resident=False), inputs)


def upload(engine: Engine, values: Sequence[Any]) -> Parts:
    """Partitions from the driver. `values` may make each item when it is asked for; threads copy none."""
    if engine.is_local:
        return generate(engine, len(values), _own_argument, arguments=values)
    name, origin = new_name(), Upload(engine, values)
    parts = from_origin(engine, len(values), name, origin)
    with making([parts]):
        origin.deliver(name, range(len(values)))
    parts.lineage.bytes = origin.size
    return parts


def from_origin(engine: Engine, count: int, name: str, origin: Origin) -> Parts:
    """The handle for what `origin` delivers under `name`. Make it first, and a failure leaves nothing."""
    return Parts(engine, count, Lineage(name, None if engine.is_local else origin, resident=True))


def _lineages(engine: Engine, count: int, inputs: Sequence[Parts]) -> list[Lineage]:
    if any(parts.engine is not engine or parts.count != count for parts in inputs):
        raise ValueError("the inputs of a pass must have the same engine and the same partitions")
    return [parts.lineage for parts in inputs]


def run_pass(
    function: Callable[..., Made],
    inputs: Sequence[Parts],
    *,
    outputs: int = 0,
    merge: Merge | None = None,
    arguments: Sequence[Any] | None = None,
) -> tuple[list[Parts], Any]:
    """Run `function(site, *inputs)` on every partition: its stored outputs, and its merged partials.

    Without `merge` the partials come as a list. The outputs exist only if the whole pass succeeds.
    """
    engine, count = inputs[0].engine, inputs[0].count
    step = Step(function, _lineages(engine, count, inputs), outputs, arguments)
    results = stored_outputs(engine, count, step, step.names)
    return results, run_step(engine, count, step, results, merge)


def stored_outputs(engine: Engine, count: int, step: Step, names: Sequence[str]) -> list[Parts]:
    return [Parts(engine, count, Lineage(name, None if engine.is_local else step, True)) for name in names]


def run_step(engine: Engine, count: int, step: Step, results: Sequence[Parts], merge: Merge | None) -> Any:
    """One sweep that stores `results`, which the step or its lazy inputs make, and gives the partials."""
    groups, names = groups_of(count, engine.slots), frozenset(parts.lineage.name for parts in results)
    with making(results):
        replies = drive(engine, step, groups, merge, storing=names)
    result: Any = [partial for reply in replies for partial in reply.partials]
    if merge is not None:
        runs = [run for slot in sorted(groups) for run in groups[slot]]
        result = _merged(range(count), dict(zip(runs, result, strict=True)), merge)
    if engine.is_local:
        with suppress(pickle.PicklingError, TypeError):  # threads can run what no cluster could be sent
            lazy = dict.fromkeys(old.maker for old in ancestors(step.inputs, lambda old: not old.resident))
            maps = [old.function for old in lazy if isinstance(old, Step) and old.inputs]  # not uploads
            traffic.count(sent=size_of([step.function, *maps]))
            traffic.count(returned=size_of(result) if merge or _any_in(result) else 0)
    traffic.count(passes=1)  # after its bytes, so that a log has them with it
    for parts in results:
        if isinstance(maker := parts.lineage.maker, Step):
            maker.size = maker.size or size_of(maker.function)
        parts.lineage.bytes = sum(reply.stored[parts.lineage.name] for reply in replies)
        shorten_lineage(parts)
    return result


def _any_in(partials: list[Any]) -> bool:
    return any(partial is not None for partial in partials)


def _merged(run: range, known: dict[range, Any], merge: Merge) -> Any:
    if run in known:
        return known.pop(run)
    return merge_pair(merge, *(_merged(half, known, merge) for half in halves(run)))


def shorten_lineage(parts: Parts) -> None:
    """Checkpoint on the driver once that is smaller than the history, so it at most doubles the traffic."""
    lineage = parts.lineage
    if lineage.depth < _CHECKED_EVERY or lineage.maker is None:
        return
    history = {old.maker for old in ancestors([lineage], lambda _: True) if old.maker and not old.resident}
    lineage.depth = 0
    if sum(maker.size + _STEP_BYTES for maker in history) > max(_LEAST_LINEAGE, lineage.bytes):
        lineage.maker = Upload(parts.engine, _checkpoint(parts))


def _checkpoint(parts: Parts) -> Computed:
    store = Store(budget=_LEAST_LINEAGE)
    for number, value in enumerate(parts.fetch()):
        store.put("checkpoint", number, value)
    return Computed(parts.count, partial(store.get, "checkpoint"))
