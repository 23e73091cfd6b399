"""A fixed number of random rows, which do not depend on the partitions."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.rows import Dataset, Part
from partita.ml.draws import row_draws
from partita.ml.facts import weights_of
from partita.ml.shuffling import positions_of


class Picked(NamedTuple):
    """The few rows with the lowest keys, in that order; of equals, the earliest."""

    most: int
    keys: Dense
    rows: Any
    weights: Dense

    @classmethod
    def of(cls, part: Part, keys: Dense, most: int) -> Picked:
        """A row whose key is infinite is never picked."""
        bound = np.partition(keys, most - 1)[most - 1] if len(keys) > most else np.inf
        places = np.flatnonzero(keys <= min(bound, np.finfo(float).max))
        places = places[np.argsort(keys[places], kind="stable")[:most]]
        weights = np.ones(len(places)) if part.weights is None else part.weights[places]
        return cls(most, keys[places], part.X[places], weights)

    def merge(self, other: Picked) -> Picked:
        keys, weights = np.append(self.keys, other.keys), np.append(self.weights, other.weights)
        places = np.argsort(keys, kind="stable")[: self.most]
        return Picked(self.most, keys[places], stacked([self.rows, other.rows])[places], weights[places])


def arrivals(part: Part, odds: Dense, seed: int, stream: int = 0) -> Dense:
    """Keys for a draw by `odds`: each row arrives after an exponential time, at that rate."""
    with np.errstate(all="ignore"):
        return -np.log(row_draws(part, seed, stream)) / odds


def stacked(blocks: list[Any]) -> Any:
    if any(map(is_sparse, blocks)):
        return vstack([csr_array(block) for block in blocks], format="csr")
    return np.concatenate(blocks)


def sample_of(data: Dataset, most: int, seed: int, label: Any = None) -> tuple[Any, Any]:
    """Rows drawn by weight without replacement, dense or sparse as they are, and their positions.

    One pass. With a `label`, only rows that have it are drawn.
    """
    rows, positions = data.compute(partial(_drawn, most, seed, label), _merged)
    return rows.rows, positions.rows[:, 0].astype(np.int64)


def _drawn(most: int, seed: int, label: Any, part: Part) -> tuple[Picked, Picked] | None:
    if not len(part):
        return None
    odds = weights_of(part) if label is None else weights_of(part) * (part.y == label)
    keys = arrivals(part, odds, seed)
    return Picked.of(part, keys, most), Picked.of(part.replace(X=positions_of(part)), keys, most)


def _merged(first: tuple[Picked, Picked], second: tuple[Picked, Picked]) -> tuple[Picked, Picked]:
    return first[0].merge(second[0]), first[1].merge(second[1])
