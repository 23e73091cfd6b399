"""Approximate nearest neighbours, through k-means centres that represent the training rows."""

from __future__ import annotations

from functools import partial
from operator import add
from typing import Any, ClassVar

import numpy as np

from partita.blocks.matrices import Dense, to_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.cluster.lloyd import lloyd
from partita.ml.cluster.seeding import random_rows
from partita.ml.constraints import COUNT, WHOLE
from partita.ml.distances import nearest_row
from partita.ml.draws import row_draws, seed_of
from partita.ml.facts import Facts
from partita.ml.groups import group_sums
from partita.ml.inputs import as_dataset
from partita.ml.neighbors.metric import Metric
from partita.ml.neighbors.searching import MakeShard, Searcher
from partita.ml.neighbors.shards import CellShard, Found, Query, Shard
from partita.ml.neighbors.voting import AveragingSearcher, VotingSearcher

# The cells need only be compact, so a few steps on a sample, which stays on the engine, place them.
_STEPS = 6
_ROWS_A_CELL = 256


class _Approximate(Searcher):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Searcher._parameter_constraints,
        "n_representatives": COUNT,
        "n_probes": WHOLE,
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        n_representatives: int = 256,
        n_probes: int = 16,
        weights: Any = "uniform",
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_representatives = n_representatives
        self.n_probes = n_probes
        self.weights = weights
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def recall(self, X: Any) -> float:
        """The share of the true nearest neighbours that it finds for these rows. It costs an exact search."""
        query = self._query()
        if not self.keeps_rows_:
            raise DataError(
                "with n_probes=0 the training rows are not kept, so there is no recall to measure"
            )
        found, true = (self._answered(X, own, (_ranks, None))[0] for own in (query, Query(query.neighbours)))
        hits, total = as_dataset(found).combine(_are_hits, true).compute(_hits_of_all, add)
        return float(hits / total)

    def _keep(self, data: Dataset, facts: Facts) -> None:
        self.keeps_rows_ = self.n_probes > 0
        if self.keeps_rows_:
            super()._keep(data, facts)
        else:
            self._summarise(data, facts)

    def _summarise(self, data: Dataset, facts: Facts) -> None:
        """The representatives become the training rows, each with the mean target of its cell."""
        self.n_samples_fit_ = len(self.representatives_)
        classes = 0 if facts.classes is None else len(facts.classes.labels)
        sums = data.compute(partial(_target_sums, self._metric(), self.representatives_, classes), add)
        means = (sums / self.cell_sizes_[:, None]).reshape(
            len(sums), *((classes,) if classes else facts.target_shape)
        )
        self._keep_here(self.representatives_[:, : facts.width].copy(), means)

    def _plan(self, data: Dataset, facts: Facts) -> None:
        metric = self._metric()
        if metric.power is None:
            raise DataError(f"representatives need a Minkowski or the cosine distance, not {self.metric!r}")
        points = data.map(partial(_points, metric)) if metric.name == "cosine" else data
        count, seed = min(self.n_representatives, facts.rows), seed_of(self.random_state)
        share = _ROWS_A_CELL * count / facts.rows
        sample = points.filter(partial(_is_drawn, share, seed)).cache() if share < 0.5 else points
        centres = lloyd(sample, random_rows(sample, count, seed), _STEPS, 0, 0).centres
        sizes = points.compute(partial(_cell_sizes, centres), add)
        self.representatives_, self.cell_sizes_ = centres[sizes > 0], sizes[sizes > 0]

    def _shard_maker(self) -> MakeShard:
        return partial(CellShard, self.representatives_, self.cell_sizes_) if self.keeps_rows_ else Shard

    def _query(self, n_neighbors: int | None = None) -> Query:
        query = super()._query(n_neighbors)
        if self.keeps_rows_ != (self.n_probes > 0):
            raise DataError("n_probes cannot change to or from 0 after the fit; call fit again")
        return query._replace(probes=self.n_probes)


class ApproximateNeighborsClassifier(_Approximate, VotingSearcher):
    """`KNeighborsClassifier` on only the rows of a query's `n_probes` nearest representatives.

    `recall` measures what that misses. With `n_probes=0` no rows are kept: the representatives are the
    neighbours, and each votes as its rows would. A fit takes about ten passes, with a partial of
    n_representatives x n_features numbers.
    """


class ApproximateNeighborsRegressor(_Approximate, AveragingSearcher):
    """`KNeighborsRegressor` on the neighbours that `ApproximateNeighborsClassifier` would find."""


def _points(metric: Metric, part: Part) -> Any:
    return metric.points(part.X)


def _is_drawn(share: float, seed: int, part: Part) -> Any:
    return row_draws(part, seed, stream=1) < share


def _cell_sizes(centres: Dense, part: Part) -> Any:
    return np.bincount(nearest_row(part.X, centres)[0], minlength=len(centres))


def _target_sums(metric: Metric, centres: Dense, classes: int, part: Part) -> Any:
    if not len(part):
        return None
    cells, count = nearest_row(metric.points(part.X), centres)[0], len(centres)
    if classes:
        return np.bincount(cells.astype(np.intp) * classes + part.y, minlength=count * classes).reshape(
            count, -1
        )
    return to_dense(
        group_sums(np.ascontiguousarray(part.y.reshape(len(part), -1)), cells, np.ones(len(part)), count)
    )


def _ranks(found: Found) -> Dense:
    return found.ranks


def _are_hits(found: Part, true: Part) -> Any:
    return true.X[:, -1:] >= found.X


def _hits_of_all(part: Part) -> Any:
    return np.array([np.count_nonzero(part.values), part.values.size])
