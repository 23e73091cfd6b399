"""The dataset that users hold."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from partita.blocks.matrices import to_dense
from partita.dataset.batches import Regrouping, Request
from partita.dataset.lockstep import run_shared, shared_map
from partita.dataset.matrix import PartitionedMatrix
from partita.dataset.orders import Made, Site, Uncounted
from partita.dataset.parts import Merge, Parts, generate, upload
from partita.dataset.rows import feeding, outputs, shuffles, sources
from partita.dataset.rows.columns import DataError, SparseColumns
from partita.dataset.rows.frozen import Frozen, frozen_function
from partita.dataset.rows.intake import as_columns, distinct, is_frame
from partita.dataset.rows.part import Part, call, filtered, mapped, repeated, with_parts
from partita.dataset.rows.records import (
    ROLES,
    Key,
    Keys,
    Records,
    Roles,
    joined_records,
    listed,
    names_text,
    role_columns,
)
from partita.dataset.rows.state import State, initial
from partita.dataset.rows.survey import Starts, Survey, as_counted, merge_surveys, surveyed
from partita.dataset.runtime import Runtime
from partita.dataset.uploads import Computed
from partita.traffic import Traffic, measure_traffic

Result = TypeVar("Result")


class Dataset:
    """Rows in partitions on an engine. Each has features, and may have a label, a weight and IDs.

    Make one with `from_arrays`, `from_frame` or `read`. It never changes: a map or a filter gives another.
    `engine` and `memory` are as for `MLContext`; `engine` may also be a context or a dataset, whose engine
    and budget are then shared. `traffic` is what the latest run on this dataset cost.
    """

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
        self._by_row: tuple[Callable[..., Records], list[Dataset]] | None = None  # a step, and its inputs

    @classmethod
    def _ready(cls, runtime: Runtime, parts: Parts, survey: Survey, traffic: Traffic) -> Dataset:
        data = cls(runtime, parts, Starts(parts.count))
        data._starts.learn(survey.heights)
        data._survey, data._is_lazy, data.traffic = survey, False, traffic
        return data

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any = None,
        weights: Any = None,
        *,
        ids: Any = None,
        partitions: int | None = None,
        engine: Any = None,
        memory: float | str | None = None,
    ) -> Dataset:
        """From arrays, SciPy matrices, lists, series or frames, which must not change while it is in use."""
        given = {"X": X, "y": y, "weights": weights, "ids": ids}
        records = Records._make(
            role_columns(role, value, name) for role, (name, value) in zip(ROLES, given.items(), strict=True)
        )
        return cls._from_driver(records.check(), partitions, sources.runtime_for(engine, memory))

    @classmethod
    def _from_driver(cls, records: Records, partitions: int | None, runtime: Runtime) -> Dataset:
        with measure_traffic() as traffic:
            return cls._ready(runtime, *sources.distributed(runtime, records, partitions), traffic)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        label: Keys | None = None,
        *,
        weight: Key | None = None,
        features: Keys | None = None,
        ids: Keys | None = None,
        partitions: int | None = None,
        engine: Any = None,
        memory: float | str | None = None,
    ) -> Dataset:
        """From a frame of pandas, Polars or Arrow; or one of Spark or Dask, which stays on its engine.

        Columns are chosen by name or by position. The features are by default all that have no other role.
        """
        from partita.dataset.engine_frames import engine_of, import_frame

        roles, home = Roles(features, label, weight, ids), engine_of(frame)
        if home is None:
            if not is_frame(frame):
                raise DataError(
                    "from_frame needs a DataFrame of pandas, Polars, Spark or Dask, or an Arrow table, "
                    f"not a {type(frame).__name__}"
                )
            records = sources.frame_records(frame, roles)
            return cls._from_driver(records, partitions, sources.runtime_for(engine, memory))
        runtime = sources.runtime_for(home if engine is None else engine, memory)
        return cls._from_engine(partial(import_frame, frame=frame), roles, partitions, runtime)

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        label: Keys | None = None,
        *,
        weight: Key | None = None,
        features: Keys | None = None,
        ids: Keys | None = None,
        partitions: int | None = None,
        engine: Any = None,
        memory: float | str | None = None,
        **options: Any,
    ) -> Dataset:
        """From a file, a folder or a glob, local or remote. Each worker reads its own part, once.

        `options` are `format`, `storage_options` and those of DML's `read`, such as `header` and `sep`.
        """
        from partita.dataset.files import read_partitions

        load = partial(read_partitions, path=os.fspath(path), **options)
        label = sources.usual_label(os.fspath(path), options) if label is None else label
        roles = Roles(features, label, weight, ids)
        return cls._from_engine(load, roles, partitions, sources.runtime_for(engine, memory))

    @classmethod
    def _from_engine(
        cls, load: Callable[..., Parts], roles: Roles, partitions: int | None, runtime: Runtime
    ) -> Dataset:
        count = None if partitions is None else sources.checked_count(partitions)
        with measure_traffic() as traffic:
            return cls._ready(runtime, *sources.with_roles(load(runtime, partitions=count), roles), traffic)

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

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and features."""
        width = self._surveyed().outline.features.shape[1]
        return len(self), width

    @property
    def outline(self) -> Part:
        """A part with no rows, which shows the names and types of the columns, and which roles there are."""
        return Part(self._surveyed().outline, 0, 0)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the features."""
        return self.outline.columns

    def __repr__(self) -> str:
        bounds, count = self._starts.bounds, self.partitions
        facts = [f"{bounds[-1]:,} rows" if bounds else "uncounted rows"]
        if self._survey is not None:
            features, *others = self._survey.outline
            width = features.shape[1]
            names = "" if features.given is None else f" ({names_text(features.given)})"
            kind = "sparse feature" if isinstance(features, SparseColumns) else "feature"
            facts.append(f"{width:,} {kind}{'s' * (width != 1)}{names}")
            roles = zip(list(ROLES)[1:], others, strict=True)
            facts += [f"{role}: {names_text(columns.names)}" for role, columns in roles if columns]
        facts.append(
            f"{count:,} {'lazy ' * self._is_lazy}partition{'s' * (count != 1)} on {self.runtime.engine!r}"
        )
        return f"Dataset({'; '.join(facts)})"

    def _repr_html_(self) -> str:
        from partita.dataset.rows.preview import dataset_html

        return dataset_html(self)

    def compute(self, map: Callable[[Part], Any], reduce: Merge | None = None) -> Any:
        """One pass: `map(part)` for each partition, empty ones too, merged by `reduce(first, second)`.

        Partials merge in a tree that the number of partitions fixes, and `first` is from the earlier rows.
        A partial of None is skipped. Without `reduce`, the result is the list of all the partials.
        """
        return self._compute(map, reduce)

    def state(self, start: Callable[[Part], Any] | None = None) -> State:
        """A value beside each partition, for steps to update: `start(part)` at first, or else None."""
        if start is None:
            nothing = Frozen(None, "a state")
            return State(self, generate(self._parts.engine, self.partitions, partial(_constant, nothing)))
        (values,), _ = self._pass(partial(initial, frozen_function(start, "a state's start")), outputs=1)
        return State(self, values)

    def map(self, function: Callable[[Part], Any], names: str | Iterable[str] | None = None) -> Dataset:
        """The lazy dataset whose features are `function(part)`; the label, weight and IDs stay.

        The function gives an array, a sparse matrix, a dict of columns or a frame, with a row for each of
        the part's, or else `part.replace(...)`. It sees the values that it refers to as they are now.
        """
        return self._map(frozen_function(function, "a map"), names)

    def combine(
        self, function: Callable[..., Any], *others: Any, names: str | Iterable[str] | None = None
    ) -> Dataset:
        """`map` with `function(part, *other parts)`. The others are datasets or arrays with the same rows.

        One that is cut elsewhere is moved; a map of this dataset is not.
        """
        aligned = [self._aligned(other) for other in others]
        step = partial(with_parts, frozen_function(function, "a map"))
        return self._map(step, names, aligned)._also_reading(others)

    def filter(self, keeps: Callable[..., Any], *others: Any) -> Dataset:
        """The lazy dataset of the rows where `keeps(part, *other parts)` is true. They are numbered afresh.

        The others are as for `combine`.
        """
        step = partial(filtered, partial(with_parts, frozen_function(keeps, "a filter")))
        return self._renumbered(step, [self._aligned(other) for other in others])._also_reading(others)

    def select(self, columns: Keys) -> Dataset:
        """The lazy dataset with only these features."""
        keys = listed(columns)
        if self._survey is not None:
            self.outline.select(keys)  # refuses an unknown column now
        return self._map(partial(Part.select, columns=keys), None, by_row=[self])

    def cache(self) -> Dataset:
        """The same rows, computed now and kept on the engine for as long as the result is in use."""
        if not self._is_lazy:
            return self
        (parts,), self._survey = self._pass(partial(surveyed, True), outputs=1, reduce=merge_surveys)
        assert self._survey is not None
        self._starts.learn(self._survey.heights)
        cached = Dataset._ready(self.runtime, parts, self._survey, self.traffic)
        cached._starts = self._starts  # which shows that their rows are the same
        return cached

    def partition_by(self, key: Keys | Callable[[Part], Any], partitions: int | None = None) -> Dataset:
        """Rows with equal keys in one partition. A key is one or more columns, or a function of a part."""
        count = self.partitions if partitions is None else sources.checked_count(partitions)
        if callable(key):
            return self._shuffled(count, partial(shuffles.by_function, frozen_function(key, "a key"), count))
        if not (keys := listed(key)):
            raise DataError("partition_by needs at least one column")
        return self._shuffled(count, partial(shuffles.by_columns, keys, count))

    def repartition(self, partitions: int) -> Dataset:
        """The same rows in the same order, in partitions of equal size."""
        count = sources.checked_count(partitions)
        with self._measured():
            bounds = sources.equal_bounds(len(self), count)
            return self._shuffled(count, partial(shuffles.by_position, bounds))

    def batches(
        self, size: int, shuffle: bool = True, seed: int | None = None, *, drop_last: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        """One epoch: every row once, in batches `(X,)`, `(X, y)` or `(X, y, weights)` that the caller owns.

        The order depends only on `seed` and the number of rows. The driver holds a few partitions at a time.
        """
        return feeding.batches(self, size, shuffle, seed, drop_last)

    def to_numpy(self) -> Any:
        """The features in their own type, as a dense array that the caller owns. The budget limits it."""
        with self._measured():
            data = self._to_collect(lambda outline: [outline.features], dense=True)
            features = outputs.collected_features(data._parts, data._surveyed().outline)
        cells = to_dense(features.cells())
        return np.require(cells[:, 0] if features.flat else cells, requirements=["WRITEABLE"])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a Dataset gives only copies of its features")
        return np.asarray(self.to_numpy(), dtype)

    def to_scipy(self) -> Any:
        """The features as a `csr_array` that the caller owns. The budget limits it."""
        from scipy.sparse import csr_array

        with self._measured():
            data = self._to_collect(lambda outline: [outline.features], dense=False)
            return csr_array(
                outputs.collected_features(data._parts, data._surveyed().outline).numbers(), copy=True
            )

    def to_arrow(self) -> Any:
        """The IDs, the features, the label and the weight as one `pyarrow.Table`. The budget limits it."""
        with self._measured():
            data = self._to_collect(Records.in_written_order, dense=True)
            pieces = [records for records in data._parts.fetch() if records.height]
            return outputs.table_of(joined_records([data._surveyed().outline, *pieces]))

    def to_pandas(self) -> Any:
        """`to_arrow`, as a pandas DataFrame."""
        return self.to_arrow().to_pandas()

    def to_frame(self) -> Any:
        """`to_arrow`, as the engine's own DataFrame: Spark's, Dask's, or on threads pandas's."""
        if not self.runtime.on_cluster:
            return self.to_pandas()
        from partita.dataset.engine_frames import export_frame

        return export_frame(*self._tables())

    def write(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the columns of `to_arrow` as a folder, in which each worker writes its own partitions."""
        from partita.dataset.files import write_partitions
        from partita.io.outputs import find_output

        chosen = find_output(path, "csv", options).format
        with self._measured():
            if "table" in chosen.data_types:
                parts = self._tables()[0]
            else:
                if chosen.name == "libsvm":
                    outputs.check_for_libsvm(self._surveyed().outline)
                whole = Dataset(
                    self.runtime, self._parts.map(outputs.all_as_features), self._starts, self._filters
                )
                parts = whole.__partita_block__().parts
            write_partitions(parts, path, **options)

    def __partita_block__(self) -> PartitionedMatrix:
        """The features as a matrix on the engine, for `MLContext` and `partita.matrix`."""
        with self._measured():
            data = self.cache()
            assert data._starts.bounds is not None
            return outputs.matrix_of(data._parts, data._starts.bounds, data._surveyed().outline)

    def _map(
        self,
        function: Callable[..., Any],
        names: str | Iterable[str] | None,
        others: Sequence[Parts] = (),
        by_row: Sequence[Dataset] = (),
    ) -> Dataset:
        given = None if names is None else distinct(map(str, listed(names)))
        step = partial(mapped, function, given)
        make = partial(self._parts.map, step, *others, arguments=self._starts)
        parts = shared_map(step, [self._parts, *others], make)
        result = Dataset(self.runtime, parts, self._starts, self._filters)
        result._by_row = (step, list(by_row)) if by_row else None
        return result

    def _by_rows(
        self, function: Callable[..., Any], *others: Any, names: str | Iterable[str] | None = None
    ) -> Dataset:
        """`combine`, where a row's result depends on that row alone, so that a preview may compute a few."""
        frozen, aligned = frozen_function(function, "a map"), [self._aligned(other) for other in others]
        are_cut_alike = all(getattr(other, "_starts", None) is self._starts for other in others)
        step = partial(with_parts, frozen) if others else frozen
        return self._map(step, names, aligned, [self, *others] * are_cut_alike)._also_reading(others)

    def _renumbered(self, step: Callable[..., Records], others: Sequence[Parts] = ()) -> Dataset:
        before, starts = self._starts, Starts(self.partitions)
        arguments = Computed(self.partitions, lambda number: (before[number], starts.height(number)))
        parts = self._parts.map(partial(as_counted, step), *others, arguments=arguments)
        return Dataset(self.runtime, parts, starts, (*self._filters, (starts, parts)))

    def _repeated(self, times: Callable[[Part], Any]) -> Dataset:
        """The lazy dataset that has each row as many times as `times(part)` says."""
        return self._renumbered(partial(repeated, frozen_function(times, "a resample")))

    def _beside(self, function: Callable[..., Any], others: Sequence[Dataset]) -> Dataset:
        """`combine` with datasets that have the same partitions but other rows, such as its filters."""
        step = partial(with_parts, frozen_function(function, "a map"))
        return self._map(step, None, [other._parts for other in others])._also_reading(others)

    def _also_reading(self, others: Sequence[Any]) -> Dataset:
        """This new dataset, knowing the filters of those that it reads, which may have to be counted."""
        sources = [other for other in (*others, self) if isinstance(other, Dataset)]
        self._filters = tuple(dict.fromkeys(own for source in sources for own in source._filters))
        return self

    def _regrouped(self, scatter: Callable[[Part], Any], combine: Callable[[list[Any]], Any]) -> list[Any]:
        """`combine(messages)` at each partition, where `scatter(part)` gives (partition, message) pairs."""
        request = Regrouping(partial(call, scatter), [self._parts], combine, self._starts)
        return self._run(partial(run_shared, request))[1]

    def _aligned(self, other: Any) -> Parts:
        """The rows of a dataset or an array, on this engine and cut as this dataset is."""
        if isinstance(other, Dataset) and other._starts is self._starts:
            return other._parts
        engine, rows = self._parts.engine, len(self)
        bounds = self._starts.bounds
        assert bounds is not None
        records = None if isinstance(other, Dataset) else Records(as_columns(other, "the values"))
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

    def _shuffled(self, count: int, targets_of: Callable[[Part], Any]) -> Dataset:
        with self._measured():
            shuffle = partial(shuffles.shuffled, self._parts, self._starts, self._surveyed().outline)
            parts, survey = self._run(partial(shuffle, count, targets_of))
        return Dataset._ready(self.runtime, parts, survey, self.traffic)

    def _tables(self) -> tuple[Parts, Any]:
        return self._run(partial(outputs.tables_of, self._parts, self.runtime.memory))

    def _to_collect(self, wanted: Callable[[Records], list[Any]], dense: bool) -> Dataset:
        data = self.cache()
        survey = data._surveyed()
        zeros = sum(outputs.dense_bytes(len(data), columns) for columns in wanted(survey.outline))
        self.runtime.check_fits(max(survey.bytes, zeros * dense), f"a dataset of {len(data):,} rows")
        return data


def _constant(value: Any, site: Site) -> Any:
    return value


def _height(site: Site, records: Records) -> Made:
    return Made(partial=records.height)


def _partial_of(function: Callable[..., Any], site: Site, records: Records, *more: Any) -> Made:
    return Made(partial=call(function, site, records, *more))


def _merged(reduce: Merge, first: Any, second: Any) -> Any:
    if (merged := reduce(first, second)) is None:
        raise DataError("reduce returned None, which would drop two partials; it must return what it merged")
    return merged
