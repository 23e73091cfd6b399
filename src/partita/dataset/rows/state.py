"""What an algorithm keeps beside each partition from one pass to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from partita.dataset.orders import Made, Site
from partita.dataset.parts import Merge, Parts
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.frozen import Frozen, frozen_function
from partita.dataset.rows.part import Part, call
from partita.dataset.rows.records import Records

if TYPE_CHECKING:
    from partita.dataset.rows.dataset import Dataset


class State:
    """A picklable value for each partition of `data`, made by `Dataset.state`.

    A function gets its own copy of the value, with read-only arrays. What a worker loses is made again by
    replaying the steps, so a step must give the same result each time.
    """

    def __init__(self, data: Dataset, values: Parts, version: int = 0) -> None:
        self.data = data
        self.version = version  # the number of steps that have been committed
        self._values = values

    def __repr__(self) -> str:
        return f"State(version={self.version}, partitions={self._values.count})"

    def update(self, step: Callable[[Part, Any], tuple[Any, Any]], reduce: Merge | None = None) -> Any:
        """Run `step(part, old) -> (new, partial)` in one pass, and give the partials as `compute` does.

        If the pass fails anywhere, every partition keeps its old value.
        """
        function = partial(_stepped, frozen_function(step, "a step"))
        (self._values,), result = self.data._pass(function, [self._values], outputs=1, reduce=reduce)
        self.version += 1
        return result

    def compute(self, map: Callable[[Part, Any], Any], reduce: Merge | None = None) -> Any:
        """`Dataset.compute` with `map(part, value)`."""
        return self.data._compute(partial(_with_thawed, map), reduce, [self._values])

    def map(self, function: Callable[[Part, Any], Any], names: str | Iterable[str] | None = None) -> Dataset:
        """`Dataset.map` with `function(part, value)`. Later updates do not change the result."""
        return self.data._map(
            partial(_with_thawed, frozen_function(function, "a map")), names, [self._values]
        )

    def copy(self) -> State:
        """This version, to go back to or to update separately. No data is copied."""
        return State(self.data, self._values, self.version)


def initial(function: Frozen, site: Site, records: Records) -> Made:
    return Made((Frozen(call(function, site, records), "a state"),))


def _with_thawed(function: Callable[[Part, Any], Any], part: Part, value: Frozen) -> Any:
    return function(part, value.thaw())


def _stepped(step: Frozen, site: Site, records: Records, old: Frozen) -> Made:
    result = call(step, site, records, old.thaw())
    if not isinstance(result, tuple) or len(result) != 2:
        raise DataError(f"a step must return (new state, partial), not a {type(result).__name__}")
    return Made((Frozen(result[0], "a state"),), result[1])
