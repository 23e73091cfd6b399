"""First centres. A row's draw depends on the seed and on its position, so the partitions have no say."""

from __future__ import annotations

import math
from functools import partial
from operator import add
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense, is_sparse, to_dense
from partita.dataset.rows import Dataset, Part
from partita.ml.cluster.at_hand import OnePart
from partita.ml.cluster.lloyd import lloyd
from partita.ml.distances import all_distances, nearest_row
from partita.ml.facts import weights_of
from partita.ml.samples import Picked, arrivals, stacked

_ROUNDS = 3
_LEAST_A_ROUND = 16
_DRIVER_STEPS = 10
_MOST_TRIES = 8
_ROWS_A_CANDIDATE = 100  # that pay for another try, which is cheap beside a pass over them


def random_rows(data: Dataset | OnePart, count: int, seed: int) -> Dense:
    """Rows drawn by weight without replacement, in one pass. They repeat if too few have a weight."""
    rows = data.compute(partial(_drawn, count, seed, 0, 1.0), Picked.merge).rows
    return _as_centres(rows[np.arange(count) % rows.shape[0]])


def spread_rows(data: Dataset | OnePart, count: int, seed: int) -> Dense:
    """k-means|| (Bahmani and others, 2012), in five passes.

    Each round draws a fixed number of candidates, by their squared distance from the earlier ones. Then the
    driver clusters the candidates, each with the weight of the rows that are nearest to it. A dataset
    of one partition takes one pass.
    """
    if isinstance(data, Dataset) and data.partitions == 1:
        return data.compute(partial(_spread_alone, count, seed))[0]
    rounds = [data.compute(partial(_drawn, count, seed, 0, 1.0), Picked.merge).rows]
    nearest, known = data.state(), 0
    for stream in range(1, _ROUNDS + 1):
        step = partial(_round, rounds[-1], known, max(2 * count, _LEAST_A_ROUND), seed, stream)
        known += rounds[-1].shape[0]
        rounds.append(nearest.update(step, Picked.merge).rows)
    weights = nearest.compute(partial(_weighed, rounds[-1], known), add)
    tries = min(_MOST_TRIES, 1 + len(data) // (_ROWS_A_CANDIDATE * len(weights)))
    return clustered_here(stacked(rounds), weights, count, seed, _DRIVER_STEPS, tries)


SEEDINGS = {"k-means++": spread_rows, "k-means||": spread_rows, "random": random_rows}


def _spread_alone(count: int, seed: int, part: Part) -> Dense:
    return spread_rows(OnePart(part), count, seed)


def first_least(costs: Any) -> int:
    """The place of the least. Rounding, and so the partitions, must not decide between equals."""
    least = np.min(costs)
    return int(np.argmax(costs <= least + 1e-9 * np.abs(least)))


def clustered_here(
    X: Any, weights: Dense, count: int, seed: int, steps: int, tries: int = _MOST_TRIES
) -> Dense:
    """The centres of a few weighted rows: the best of some tries of greedy k-means++ and Lloyd's steps."""
    rng, rows = np.random.default_rng(seed), OnePart.of(X, weights)
    best, least = None, math.inf
    for _ in range(tries):
        seeds, spread = _greedy_seeds(X, weights, count, rng)
        centres = lloyd(rows, seeds, steps, 1e-6, spread / (weights.sum() * X.shape[1])).centres
        inertia = float(weights @ nearest_row(X, centres)[1])
        if best is None or inertia < least * (1 - 1e-9):
            best, least = centres, inertia
    assert best is not None
    return best


def _greedy_seeds(X: Any, weights: Dense, count: int, rng: np.random.Generator) -> tuple[Dense, float]:
    """Each is the best of a few rows drawn by their squared distances. With their inertia."""
    draws = 2 * (2 + int(math.log(count)))
    chosen, squares = list[int](), np.full(len(weights), np.inf)
    for _ in range(count):
        odds = np.cumsum(weights * squares if chosen else weights)
        places = np.searchsorted(odds[:-1], rng.random(draws if chosen else 1) * odds[-1], side="right")
        table = np.minimum(all_distances(X, X[places]), squares[:, None])
        best = first_least(weights @ table)
        chosen.append(int(places[best]))
        squares = table[:, best]
    return _as_centres(X[chosen]), float(weights @ squares)


def _as_centres(rows: Any) -> Dense:
    """A product with sparse rows reads them by column."""
    return np.asfortranarray(to_dense(rows)) if is_sparse(rows) else rows


def _drawn(count: int, seed: int, stream: int, squares: Dense | float, part: Part) -> Picked:
    return Picked.of(part, arrivals(part, weights_of(part) * squares, seed, stream), count)


def _closer(part: Part, candidates: Any, first: int, old: Any) -> tuple[Any, Dense]:
    if not candidates.shape[0]:
        return old
    labels, squares = nearest_row(part.X, candidates)
    if old is None:
        return labels, squares
    return np.where(squares < old[1], labels + first, old[0]), np.minimum(squares, old[1])


def _round(candidates: Any, first: int, count: int, seed: int, stream: int, part: Part, old: Any) -> Any:
    new = _closer(part, candidates, first, old)
    return new, _drawn(count, seed, stream, new[1], part)


def _weighed(candidates: Any, first: int, part: Part, old: Any) -> Any:
    labels = _closer(part, candidates, first, old)[0]
    return np.bincount(labels, weights_of(part), first + candidates.shape[0])
