"""A dataset's bookkeeping, and the passes that its methods and the estimators are made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self, TypeVar

from partita.dataset.batches import Regrouping, Request
from partita.dataset.lockstep import run_shared, shared_map
from partita.dataset.orders import Made, Site, Uncounted
from partita.dataset.parts import Merge, Parts, upload
from partita.dataset.rows import shuffles, sources
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.frozen import frozen_function
from partita.dataset.rows.intake import as_columns, distinct
from partita.dataset.rows.part import Part, call, mapped, repeated, with_parts
from partita.dataset.rows.records import Records, listed
from partita.dataset.rows.survey import Starts, Survey, as_counted, merge_surveys, surveyed
from partita.dataset.runtime import Runtime
from partita.dataset.uploads import Computed
from partita.traffic import Traffic, measure_traffic

Result = TypeVar("Result")


class DatasetBase:
    """Partitions of records, and what the driver knows of their rows, which it counts only when it must."""

    def __init__(
        self, runtime: Runtime, parts: Parts, starts: Starts, filters: Sequence[tuple[Starts, Parts]] = ()
    ) -> None:
        self.runtime = runtime
        self.traffic = Traffic()
        self._parts = parts
        self._starts = starts
        self._filters = tuple(filters)  # those that run inside each pass, earliest first
        self._survey: Survey | None = None
        self._is_lazy = True
        self._by_row: tuple[Callable[..., Records], list[Self]] | None = None  # a step, and its inputs

    @classmethod
    def _ready(cls, runtime: Runtime, parts: Parts, survey: Survey, traffic: Traffic) -> Self:
        data = cls(runtime, parts, Starts(parts.count))
        data._starts.learn(survey.heights)
        data._survey, data._is_lazy, data.traffic = survey, False, traffic
        return data

    def __reduce__(self) -> Any:
        raise TypeError("a Dataset cannot be used inside a task; take what is needed from it beforehand")

    @property
    def partitions(self) -> int:
        return self._parts.count

    @property
    def sizes(self) -> list[int]:
        """The rows in each partition. This, `len`, `shape` and `outline` cost a lazy dataset one pass."""
        return list(self._surveyed().heights)

    def __len__(self) -> int:
        return self._starts.bounds[-1] if self._starts.bounds else sum(self.sizes)

    def _map(
        self,
        function: Callable[..., Any],
        names: str | Iterable[str] | None,
        others: Sequence[Parts] = (),
        by_row: Sequence[Self] = (),
    ) -> Self:
        given = None if names is None else distinct(map(str, listed(names)))
        step = partial(mapped, function, given)
        make = partial(self._parts.map, step, *others, arguments=self._starts)
        parts = shared_map(step, [self._parts, *others], make)
        result = type(self)(self.runtime, parts, self._starts, self._filters)
        result._by_row = (step, list(by_row)) if by_row else None
        return result

    def _by_rows(
        self, function: Callable[..., Any], *others: Any, names: str | Iterable[str] | None = None
    ) -> Self:
        """`combine`, where a row's result depends on that row alone, so that a preview may compute a few."""
        frozen, aligned = frozen_function(function, "a map"), [self._aligned(other) for other in others]
        are_cut_alike = all(getattr(other, "_starts", None) is self._starts for other in others)
        step = partial(with_parts, frozen) if others else frozen
        return self._map(step, names, aligned, [self, *others] * are_cut_alike)._also_reading(others)

    def _renumbered(self, step: Callable[..., Records], others: Sequence[Parts] = ()) -> Self:
        before, starts = self._starts, Starts(self.partitions)
        arguments = Computed(self.partitions, lambda number: (before[number], starts.height(number)))
        parts = self._parts.map(partial(as_counted, step), *others, arguments=arguments)
        return type(self)(self.runtime, parts, starts, (*self._filters, (starts, parts)))

    def _repeated(self, times: Callable[[Part], Any]) -> Self:
        """The lazy dataset that has each row as many times as `times(part)` says."""
        return self._renumbered(partial(repeated, frozen_function(times, "a resample")))

    def _beside(self, function: Callable[..., Any], others: Sequence[Self]) -> Self:
        """`combine` with datasets that have the same partitions but other rows, such as its filters."""
        step = partial(with_parts, frozen_function(function, "a map"))
        return self._map(step, None, [other._parts for other in others])._also_reading(others)

    def _also_reading(self, others: Sequence[Any]) -> Self:
        """This new dataset, knowing the filters of those that it reads, which may have to be counted."""
        sources = [other for other in (*others, self) if isinstance(other, DatasetBase)]
        self._filters = tuple(dict.fromkeys(own for source in sources for own in source._filters))
        return self

    def _regrouped(self, scatter: Callable[[Part], Any], combine: Callable[[list[Any]], Any]) -> list[Any]:
        """`combine(messages)` at each partition, where `scatter(part)` gives (partition, message) pairs."""
        request = Regrouping(partial(call, scatter), [self._parts], combine, self._starts)
        return self._run(partial(run_shared, request))[1]

    def _aligned(self, other: Any) -> Parts:
        """The rows of a dataset or an array, on this engine and cut as this dataset is."""
        if isinstance(other, DatasetBase) and other._starts is self._starts:
            return other._parts
        engine, rows = self._parts.engine, len(self)
        bounds = self._starts.bounds
        assert bounds is not None
        records = None if isinstance(other, DatasetBase) else Records(as_columns(other, "the values"))
        if (height := len(other) if records is None else records.height) != rows:
            raise DataError(f"inconsistent numbers of samples: {rows:,} rows, and {height:,} beside them")
        if records is not None:
            return sources.uploaded(engine, records, bounds)
        if other._starts.bounds != bounds:
            other = other._shuffled(self.partitions, partial(shuffles.by_position, bounds))
        if other._parts.engine is engine:
            return other._parts
        if not other._parts.engine.is_local:
            raise DataError("these datasets are on different engines; make one with engine=the other")
        return upload(engine, Computed(self.partitions, other._parts.local_value))

    def _compute(
        self, function: Callable[..., Any], reduce: Merge | None, others: Sequence[Parts] = ()
    ) -> Any:
        return self._pass(partial(_partial_of, function), others, reduce=reduce)[1]

    def _pass(
        self,
        function: Callable[..., Made],
        others: Sequence[Parts] = (),
        outputs: int = 0,
        reduce: Merge | None = None,
    ) -> tuple[list[Parts], Any]:
        merge = None if reduce is None else partial(_merged, reduce)
        request = Request(function, [self._parts, *others], outputs, merge, self._starts)
        return self._run(partial(run_shared, request))

    def _run(self, action: Callable[[], Result]) -> Result:
        """A filter's rows are counted, in a pass, only if some function asks for `part.start`."""
        with self._measured():
            while True:  # in a shared pass, the function that asked may be another algorithm's
                with suppress(Uncounted):
                    return action()
                for starts, parts in self._filters:
                    while starts.bounds is None:
                        with suppress(Uncounted):
                            starts.learn(run_shared(Request(_height, [parts]))[1])

    @contextmanager
    def _measured(self) -> Iterator[None]:
        with measure_traffic() as traffic:
            yield
        self.traffic = traffic  # of the outermost run, which ends last

    def _surveyed(self) -> Survey:
        if self._survey is None:
            self._learn(self._pass(partial(surveyed, False), reduce=merge_surveys)[1])
        assert self._survey is not None
        return self._survey

    def _learn(self, survey: Survey) -> None:
        self._starts.learn(survey.heights)
        self._survey = survey

    def _shuffled(self, count: int, targets_of: Callable[[Part], Any]) -> Self:
        with self._measured():
            shuffle = partial(shuffles.shuffled, self._parts, self._starts, self._surveyed().outline)
            parts, survey = self._run(partial(shuffle, count, targets_of))
        return self._ready(self.runtime, parts, survey, self.traffic)


def _height(site: Site, records: Records) -> Made:
    return Made(partial=records.height)


def _partial_of(function: Callable[..., Any], site: Site, records: Records, *more: Any) -> Made:
    return Made(partial=call(function, site, records, *more))


def _merged(reduce: Merge, first: Any, second: Any) -> Any:
    if (merged := reduce(first, second)) is None:
        raise DataError("reduce returned None, which would drop two partials; it must return what it merged")
    return merged
