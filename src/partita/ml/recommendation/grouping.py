"""The one shuffle, which gives a partition all the ratings of some users, and all those of some items."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from partita.dataset.exchange import Source, exchange
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts
from partita.dataset.routing import by_target
from partita.dataset.rows import Dataset
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.records import Records
from partita.ml.native import kernel


def grouped(coded: Dataset, counts: Sequence[Any]) -> Parts:
    """For users and for items: where each one's ratings start, whom they are with, and their values.

    `counts` has each user's and each item's number of ratings, of which the partitions get equal shares.
    """
    size = coded.partitions
    bounds = [
        np.append(np.searchsorted(own.cumsum(), np.arange(size) * own.sum() // size, side="right"), len(own))
        for own in counts
    ]
    source = Source([coded._parts], partial(_deal, bounds), coded._starts)
    return coded._run(partial(exchange, [source], size, _group, np.diff(bounds).T.tolist()))[0]


def _deal(bounds: Sequence[Any], site: Site, records: Records) -> Iterator[tuple[int, Any]]:
    if not records.height:
        return
    assert records.label is not None
    pairs, ratings = records.features.values().T, _compact(records.label.values())
    if pairs.min() < 0:  # native code would follow it out of the table
        raise DataError("the IDs differ from one pass to the next; cache the dataset first")
    for side, ends in enumerate(bounds):
        runs = np.repeat(np.arange(len(ends) - 1, dtype=np.min_scalar_type(len(ends))), np.diff(ends))
        own, others = (pairs[k].astype(np.min_scalar_type(bounds[k][-1])) for k in (side, 1 - side))
        for run, rows in by_target(runs.take(own)):
            yield run, (side, own[rows] - int(ends[run]), others[rows], ratings[rows])


def _compact(ratings: Any) -> Any:
    """Stars and counts lose nothing as singles."""
    with np.errstate(over="ignore"):
        singles = ratings.astype(np.float32)
    return singles if np.array_equal(singles, ratings) else ratings


def _group(site: Site, letters: Iterator[Any]) -> Made:
    nothing = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
    sides, groups = ([nothing], [nothing]), []
    for side, *letter in letters:
        sides[side].append(tuple(letter))
    for pieces, count in zip(sides, site.argument, strict=True):
        own, others, ratings = (
            np.concatenate(column, dtype=column[0].dtype) for column in zip(*pieces, strict=True)
        )
        starts = np.append(0, np.bincount(own, minlength=count).cumsum())
        groups.append((starts, np.empty_like(others), np.empty_like(ratings)))
        _sort(own, others, ratings, starts.copy(), *groups[-1][1:])
    return Made((groups,))


@kernel
def _sort(keys: Any, others: Any, ratings: Any, starts: Any, new_others: Any, new_ratings: Any) -> None:
    for i in range(len(keys)):
        place = starts[keys[i]]
        new_others[place], new_ratings[place], starts[keys[i]] = others[i], ratings[i], place + 1
