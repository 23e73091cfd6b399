"""The dataset that users hold."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from partita.blocks.matrices import to_dense
from partita.dataset.matrix import PartitionedMatrix, equal_bounds
from partita.dataset.orders import Site
from partita.dataset.parts import Merge, Parts, generate
from partita.dataset.rows import feeding, outputs, shuffles, sources
from partita.dataset.rows.base import DatasetBase
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.frozen import Frozen, frozen_function
from partita.dataset.rows.intake import is_frame
from partita.dataset.rows.part import Part, filtered, with_parts
from partita.dataset.rows.records import (
    ROLES,
    Key,
    Keys,
    Records,
    Roles,
    joined_records,
    listed,
    role_columns,
)
from partita.dataset.rows.state import State, initial
from partita.dataset.rows.survey import merge_surveys, surveyed
from partita.dataset.runtime import Runtime
from partita.traffic import measure_traffic


class Dataset(DatasetBase):
    """Rows in partitions on an engine. Each has features, and may have a label, a weight and IDs.

    Make one with `from_arrays`, `from_frame` or `read`. It never changes: a map or a filter gives another.
    `engine` and `memory` are as for `MLContext`; `engine` may also be a context or a dataset, whose engine
    and budget are then shared. `traffic` is what the latest run on this dataset cost.
    """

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
        from partita.dataset.rows.preview import dataset_text

        return dataset_text(self)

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
            bounds = equal_bounds(len(self), count)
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
