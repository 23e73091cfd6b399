"""Making a dataset's partitions from arrays, frames and files."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from partita.blocks.foreign import is_native
from partita.blocks.matrices import is_sparse
from partita.dataset.matrix import Bounds, equal_bounds
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts, run_pass, upload
from partita.dataset.rows.columns import ArrayColumns, Columns, DataError, SparseColumns, TableColumns
from partita.dataset.rows.intake import arrow_table, frame_names
from partita.dataset.rows.records import ROLES, Records, Roles, is_key
from partita.dataset.rows.survey import Survey, merge_surveys, surveyed
from partita.dataset.runtime import MOST_PARTITIONS, Runtime
from partita.dataset.uploads import Computed
from partita.engines.base import Engine

_USUAL_PARTITIONS = 32
_LEAST_BYTES = 1 << 20  # a smaller partition is not worth waking a thread for
_MOST_VIEWS = 1024  # of an array, that are kept and not made again in each pass


def runtime_for(engine: Any, memory: float | str | None) -> Runtime:
    """`engine` is what `MLContext` takes, or a runtime to share: itself, or a context's or a dataset's."""
    shared = getattr(engine, "runtime", engine)
    if not isinstance(shared, Runtime):
        return Runtime(engine, memory=memory)
    if memory is not None:
        raise DataError(f"the {type(engine).__name__} has its own budget, so memory= cannot be given too")
    return shared


def checked_count(partitions: Any) -> int:
    if (
        isinstance(partitions, bool)
        or not isinstance(partitions, Integral)
        or not 1 <= int(partitions) <= MOST_PARTITIONS
    ):
        raise DataError(
            f"partitions must be a whole number from 1 to {MOST_PARTITIONS:,}, not {partitions!r}"
        )
    return int(partitions)


def usual_count(runtime: Runtime, records: Records) -> int:
    """The engine has no say, so that every engine adds in the same order. A power of two spreads evenly."""
    features = records.features
    as_doubles = 0 if isinstance(features, SparseColumns) else 8 * records.height * features.shape[1]
    size = max(records.bytes, as_doubles)
    count = max(min(_USUAL_PARTITIONS, size // _LEAST_BYTES), -(-size // runtime.partition_bytes), 1)
    return min(1 << (count - 1).bit_length(), max(1, records.height))


def distributed(runtime: Runtime, records: Records, partitions: int | None) -> tuple[Parts, Survey]:
    """The driver's records on the engine."""
    count = usual_count(runtime, records) if partitions is None else checked_count(partitions)
    bounds = equal_bounds(records.height, count)
    heights = [stop - start for start, stop in pairwise(bounds)]
    return uploaded(runtime.engine, records, bounds), Survey(heights, records.outline(), records.bytes)


def uploaded(engine: Engine, records: Records, bounds: Bounds) -> Parts:
    """Threads share the rows of arrays that need no new layout."""
    spans = [slice(*span) for span in pairwise(bounds)]
    pieces = Computed(len(spans), lambda number: records.take(spans[number]).settled())
    if all(
        isinstance(columns, ArrayColumns) and is_native(columns.data)
        for columns in records.in_written_order()
    ):
        return upload(engine, list(pieces) if len(spans) <= _MOST_VIEWS else pieces)
    return upload(engine, pieces).stored()


def frame_records(frame: Any, roles: Roles) -> Records:
    """Only the columns that have a role are converted, so the others may hold anything."""
    chosen: list[Columns | None] = [
        None
        if places is None
        else TableColumns(arrow_table(frame, places), role != "features" and is_key(getattr(roles, role)))
        for role, places in zip(ROLES, roles.places(frame_names(frame)), strict=True)
    ]
    features = chosen[0]
    if features is not None and not features.shape[1]:
        height = next((columns.shape[0] for columns in chosen[1:] if columns), 0)
        chosen[0] = ArrayColumns(np.empty((height, 0)), ())
    return Records._make(chosen).check()


def usual_label(path: str, options: dict[str, Any]) -> int | None:
    """LIBSVM alone says which column is the label: its reader puts it last."""
    from partita.io.inputs import find_input

    return -1 if find_input(path, "csv", options).format.name == "libsvm" else None


def with_roles(parts: Parts, roles: Roles) -> tuple[Parts, Survey]:
    """Tables or blocks that are on the engine, as records there."""
    from partita.dataset.rows.vectors import spread_vectors

    (records,), survey = run_pass(partial(_split, roles), [parts], outputs=1, merge=merge_surveys)
    return spread_vectors(records, survey)


def _split(roles: Roles, site: Site, value: Any) -> Made:
    whole: Columns
    if hasattr(value, "schema"):
        whole = TableColumns(arrow_table(value))
    else:
        whole = (SparseColumns if is_sparse(value) else ArrayColumns)(value, None)
    return surveyed(True, site, roles.split(whole))
