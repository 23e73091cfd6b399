"""A dataset's rows as NumPy batches on the driver, for a training loop.

The shuffled order is that of a hash of each row's position. The engine sorts the rows by it into small
partitions, and the driver reads those in turn. So neither the partitions nor the budget change a batch.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from partita.blocks.matrices import is_sparse
from partita.dataset.rows.columns import DataError, joined
from partita.dataset.rows.hashing import mixed
from partita.dataset.rows.part import Part
from partita.dataset.rows.records import Records

if TYPE_CHECKING:
    from partita.dataset.rows.dataset import Dataset

_MOST_TARGETS = 64  # of a partition in one shuffle; all to all, the messages would grow as the rows squared

Batch = tuple[Any, ...]


def batches(data: Dataset, size: int, shuffle: bool, seed: int | None, drop_last: bool) -> Iterator[Batch]:
    if isinstance(size, bool) or not isinstance(size, Integral) or size < 1:
        raise DataError(f"the size of a batch must be a whole number from 1, not {size!r}")
    if not (seed is None or (isinstance(seed, Integral) and seed >= 0)):
        raise DataError(f"seed must be a whole number from 0, or None, not {seed!r}")
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64) if shuffle else None
    return _cut(_stretches(data.map(partial(_as_fed, salt)), int(size), shuffle), int(size), drop_last)


def _as_fed(salt: Any, part: Part) -> Part:
    """With the key of each row as its ID. The keys all differ, since `mixed` is one to one."""
    if not len(part):
        return part
    keys = None if salt is None else mixed(mixed(part.start + np.arange(len(part))) ^ salt)
    return part.replace(X=part.X, ids=keys)


def _stretches(data: Dataset, size: int, shuffle: bool) -> Iterator[Batch]:
    """All the rows in their order, a partition at a time."""
    survey, runtime = data._surveyed(), data.runtime
    if not (rows := len(data)):
        return
    runtime.check_fits(survey.bytes * min(size, rows) // rows, f"a batch of {size:,} rows")
    count = min(rows, max(1, math.ceil(survey.bytes / runtime.partition_bytes)))
    if shuffle:
        data = _by_key(data, count).map(_sorted)
    elif 4 * survey.bytes * max(survey.heights) // rows > runtime.memory:
        data = data.repartition(count)
    for records in data._parts.fetch():
        if records.height:
            yield _arrays(records, survey.outline)


def _by_key(data: Dataset, count: int) -> Dataset:
    """`count` partitions that hold rising ranges of keys. Each shuffle narrows the ranges."""
    shuffles = max(1, math.ceil(math.log(count, _MOST_TARGETS)))
    targets = math.ceil(count ** (1 / shuffles))
    for remaining in reversed(range(shuffles)):
        data = data._shuffled(count, partial(_towards, count, targets**remaining))
    return data


def _towards(count: int, span: int, part: Part) -> Any:
    """For each row, a partition in the run of `span` that holds its final one."""
    half = np.uint64(32)
    firsts = ((part.ids >> half) * np.uint64(count) >> half).astype(np.int64) // span * span
    return firsts + part.index % np.minimum(span, count - firsts)


def _sorted(part: Part) -> Part:
    return part._with(part._records.take(np.argsort(part.ids))._replace(ids=None))


def _arrays(records: Records, outline: Records) -> Batch:
    """In the types of the outline, which hold those of every partition."""
    if outline.label and records.label:
        records = records._replace(label=joined([outline.label, records.label]))
    part = Part(records, 0, None)
    X = _stacked([outline.features.numbers(), part.X]) if is_sparse(outline.features.data) else part.X
    return (X, part.y, part.weights)[: 3 if records.weight else 2 if records.label else 1]


def _cut(stretches: Iterable[Batch], size: int, drop_last: bool) -> Iterator[Batch]:
    pieces: list[Batch] = []
    wanted = size
    for stretch in stretches:
        start, height = 0, stretch[0].shape[0]
        while start < height:
            stop = min(start + wanted, height)
            pieces.append(tuple(None if own is None else own[start:stop] for own in stretch))
            wanted, start = wanted - (stop - start), stop
            if not wanted:
                yield tuple(map(_stacked, zip(*pieces, strict=True)))
                pieces, wanted = [], size
    if pieces and not drop_last:
        yield tuple(map(_stacked, zip(*pieces, strict=True)))


def _stacked(pieces: Any) -> Any:
    """In new memory, which the caller may change."""
    if not is_sparse(pieces[0]):
        return None if pieces[0] is None else np.concatenate(pieces)
    from scipy.sparse import csr_array, vstack

    return vstack(list(map(csr_array, pieces)), format="csr")
