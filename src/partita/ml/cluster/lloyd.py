"""Lloyd's steps: give each row to its nearest centre, then move each centre to the mean of its rows."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense, is_sparse, to_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import read_only
from partita.ml.cluster.at_hand import OnePart
from partita.ml.distances import check_finite, nearest_row, sums_by_nearest
from partita.ml.facts import weights_of
from partita.ml.groups import group_sums
from partita.ml.native import kernel
from partita.ml.samples import Picked

_ROUNDING = 1e-26  # a squared distance that rounding explains, relative to a squared size
_LAST_BITS = 4e-16  # of a centre, which may flip for ever


class Tally(NamedTuple):
    """For each centre, of the rows that are nearest to it."""

    weights: Dense
    inertias: Dense
    sums: Any  # of dense rows less the centre, so that offsets cancel; of sparse rows as they are
    sparse_weights: Dense

    def merge(self, other: Tally) -> Tally:
        return Tally(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def pulls(self, centres: Dense) -> Dense:
        """The weighted sums of the rows less their centres."""
        if self.sparse_weights.any():
            return to_dense(self.sums) - self.sparse_weights[:, None] * centres
        return to_dense(self.sums)


class Clustering(NamedTuple):
    centres: Dense
    steps: int
    converged: bool
    weights: Dense  # of each cluster, before the last move
    inertias: list[float]  # before each move


def tally(centres: Dense, part: Part) -> Tally | None:
    if not len(part):
        return None
    X, count = part.X, len(centres)
    if not is_sparse(X):
        return Tally(*sums_by_nearest(X, part.weights, centres), np.zeros(count))
    (labels, squares), weights = nearest_row(X, centres), weights_of(part)
    totals, inertias = totals_of(labels, squares, weights, count)
    return Tally(totals, inertias, group_sums(X, labels, weights, count), totals.copy())


def totals_of(labels: Any, squares: Dense, weights: Dense, count: int) -> Dense:
    """Two lines: each cluster's weight, and its inertia."""
    totals = np.zeros((2, count))
    _add_totals(labels, squares, read_only(weights), totals)
    return totals


@kernel
def _add_totals(labels: Any, squares: Dense, weights: Dense, totals: Dense) -> None:
    for i in range(len(labels)):
        totals[0, labels[i]] += weights[i]
        totals[1, labels[i]] += weights[i] * squares[i]


def lloyd(
    data: Dataset | OnePart, centres: Dense, most_steps: int, tol: float, variance: float
) -> Clustering:
    """Step until the squared moves add up to `tol * variance` or less. A step is a pass.

    An empty cluster takes the row that is farthest from its centre, which costs one more. A dataset of one
    partition has nothing to merge, so all its steps are one pass.
    """
    if isinstance(data, Dataset) and data.partitions == 1:
        return data.compute(partial(lloyd_alone, centres, most_steps, tol, variance))[0]
    inertias = []
    for step in range(1, most_steps + 1):
        seen = data.compute(partial(tally, centres), Tally.merge)
        weights, pulls = seen.weights, seen.pulls(centres)
        inertias.append(float(seen.inertias.sum()))
        check_finite(seen.inertias.sum())
        moved = centres.copy(order="K")
        if not weights.all():
            _fill_empty(data, centres, weights, pulls, moved)
        moved += pulls / np.where(weights > 0, weights, np.inf)[:, None]
        moves, centres = _squared_moves(centres.flatten("K"), moved.ravel("K")), moved
        if moves <= max(tol, _ROUNDING) * variance:
            return Clustering(centres, step, True, weights, inertias)
    return Clustering(centres, most_steps, False, weights, inertias)


def lloyd_alone(
    centres: Dense, most_steps: int, tol: float, variance: float, part: Part
) -> Clustering | None:
    """On this part's rows only; None if they have no weight."""
    return lloyd(OnePart(part), centres, most_steps, tol, variance) if weights_of(part).any() else None


def _fill_empty(data: Dataset | OnePart, centres: Dense, weights: Dense, pulls: Dense, moved: Dense) -> None:
    """Hands rows over in `weights`, `pulls` and `moved`."""
    empty = np.flatnonzero(weights == 0)
    far = data.compute(partial(_farthest, centres, len(empty)), Picked.merge)
    rows = to_dense(far.rows)
    for new, old, row, weight in zip(empty, nearest_row(rows, centres)[0], rows, far.weights, strict=False):
        if weights[old] > weight * (1 + 1e-9):  # a row that is alone stays, and its centre comes to it
            pulls[old] -= weight * (row - centres[old])
            weights[old] -= weight
            moved[new], weights[new] = row, weight


@kernel
def _squared_moves(old: Dense, new: Dense) -> float:
    total = 0.0
    for i in range(len(old)):
        move = new[i] - old[i]
        total += move * move if abs(move) > _LAST_BITS * abs(new[i]) else 0.0
    return total


def _farthest(centres: Dense, count: int, part: Part) -> Picked:
    labels, squares = nearest_row(part.X, centres)
    apart = squares > _ROUNDING * np.einsum("ij,ij->i", centres, centres)[labels]
    return Picked.of(part, np.where(apart & (weights_of(part) > 0), -squares, np.inf), count)
