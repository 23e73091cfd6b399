"""For algorithms of very many short passes: prepared blocks, with a scratch that steps change in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from partita import traffic
from partita.dataset.batches import Request
from partita.dataset.lineage import new_name
from partita.dataset.lockstep import is_running, run_shared, sharers
from partita.dataset.matrix import equal_bounds
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Merge, Parts, upload
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.part import call
from partita.store import size_of

Scratch = dict[str, Any]
Step = Callable[[Any, Any, Scratch], Any]  # of a block, its state and its scratch
Pair = tuple[Any, Any]  # a block and its state

_LEAST_BYTES = 1 << 20  # a smaller block is not worth waking a thread for


class _Holder:
    """Keeps a scratch in this process. A copy that is sent or spilled is empty."""

    def __init__(self) -> None:
        self.kept: list[Scratch] = []

    def __reduce__(self) -> Any:
        return _Holder, ()

    def run(self, step: Step, block: Any, state: Any, keep: bool) -> Any:
        """The scratch is out while the step runs, so a failed or a duplicate task cannot spoil it."""
        try:
            scratch = self.kept.pop()
        except IndexError:
            scratch = {}
        result = step(block, state, scratch)
        self.kept = [scratch] * keep
        return result


class Workspace:
    """`prepare(part)` gives each partition a block, which never changes, and a first state.

    A step also gets a scratch: a dict that it may fill and change. That is only a cache, which may be empty
    or left by any earlier step, so the step must be able to bring it up to date from its own arguments.
    On threads, `join` makes one pair of those of neighbouring partitions; results must not depend on that.
    """

    def __init__(
        self, data: Dataset, prepare: Callable[[Part], Pair], join: Callable[[Sequence[Pair]], Pair]
    ) -> None:
        self.runtime = runtime = data.runtime
        self.keeps_scratch = True
        # The name stops equal fits that run together from sharing one scratch.
        (self._blocks, self._states), _ = data._pass(partial(_prepared, prepare, new_name()), outputs=2)
        self._held: list[tuple[Any, Any, _Holder]] = []
        size = self._blocks.lineage.bytes + self._states.lineage.bytes
        if runtime.engine.is_local and runtime.has_room(2 * size):
            count = max(1, min(runtime.engine.slots, data.partitions, size // _LEAST_BYTES))
            runs = [range(*ends) for ends in pairwise(equal_bounds(data.partitions, count))]
            self._hold(runtime.threads.map(partial(self._joined, join), runs))
            runtime.charge(self, size)

    @property
    def room(self) -> int:
        """The bytes that all the scratches together may take. If they need more, unset `keeps_scratch`."""
        return self.runtime.memory // (4 * sharers())

    def compute(self, step: Step, merge: Merge) -> Any:
        """One pass, as `Dataset.compute`. `merge` may change its first argument."""
        if self._held:
            return self._merged(step, merge, self._run_here(step))
        return run_shared(self._request(_computed, step, 0, merge))[1]

    def update(self, step: Step, merge: Merge) -> Any:
        """One pass whose step gives (new state, partial). It may be replayed, so change no argument later."""
        if self._held:
            states, partials = zip(*self._run_here(step), strict=True)
            self._held = [(own[0], state, own[2]) for own, state in zip(self._held, states, strict=True)]
            return self._merged(step, merge, partials)
        (self._states,), result = run_shared(self._request(_updated, step, 1, merge))
        return result

    def _joined(self, join: Callable[[Sequence[Pair]], Pair], run: range) -> Pair:
        pairs = [(self._blocks.local_value(number), self._states.local_value(number)[0]) for number in run]
        return join(pairs) if len(pairs) > 1 else pairs[0]

    def _hold(self, pairs: Sequence[Pair]) -> None:
        engine = self.runtime.engine
        self._blocks = upload(engine, [block for block, _ in pairs])
        if is_running():
            self._states = upload(engine, [(state, _Holder()) for _, state in pairs])
        else:  # nothing can be lost and no sweep shared, so orders would only cost time
            self._held = [(block, state, _Holder()) for block, state in pairs]
            del self._states

    def _request(self, function: Callable[..., Made], step: Step, outputs: int, merge: Merge) -> Request:
        inputs: list[Parts] = [self._blocks, self._states]
        return Request(partial(function, step, self.keeps_scratch), inputs, outputs, merge)

    def _run_here(self, step: Step) -> list[Any]:
        keep = self.keeps_scratch
        return self.runtime.threads.map(lambda own: own[2].run(step, own[0], own[1], keep), self._held)

    def _merged(self, step: Step, merge: Merge, partials: Sequence[Any]) -> Any:
        result = reduce(merge, partials)
        traffic.count(1, _bytes_of(step), _bytes_of(result))
        return result


def _bytes_of(value: Any) -> int:
    """About `size_of`, without the time that pickling takes."""
    if type(value) is np.ndarray:
        return value.nbytes
    if isinstance(value, tuple):
        return sum(map(_bytes_of, value))
    if type(value) is partial:
        return _bytes_of(value.args)
    return 8 if value is None or isinstance(value, int | float | str) else size_of(value)


def _prepared(prepare: Callable[[Part], Pair], name: str, site: Site, records: Any) -> Made:
    block, state = call(prepare, site, records)
    return Made((block, (state, _Holder())))


def _computed(step: Step, keep: bool, site: Site, block: Any, held: tuple[Any, _Holder]) -> Made:
    return Made(partial=held[1].run(step, block, held[0], keep))


def _updated(step: Step, keep: bool, site: Site, block: Any, held: tuple[Any, _Holder]) -> Made:
    state, own = held[1].run(step, block, held[0], keep)
    return Made(((state, held[1]),), own)
