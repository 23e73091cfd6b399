"""Exact nearest neighbours."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

from sklearn.utils._param_validation import StrOptions

from partita.dataset.rows import Dataset
from partita.dataset.rows.columns import DataError
from partita.ml.constraints import COUNT
from partita.ml.facts import Facts
from partita.ml.neighbors.searching import MakeShard, Searcher
from partita.ml.neighbors.shards import Shard, TreeShard
from partita.ml.neighbors.voting import AveragingSearcher, VotingSearcher

_WIDEST_TREE = 15
# Each dimension about doubles the rows that a tree visits; with fewer than this many a scan is quicker.
_ROWS_FOR_A_TREE = 128


class _Exact(Searcher):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Searcher._parameter_constraints,
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": COUNT,
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _plan(self, data: Dataset, facts: Facts) -> None:
        power = self._metric().power
        if power is None and facts.sparse:
            raise DataError(f"metric={self.metric!r} does not take sparse features")
        if self.algorithm == "auto":
            wanted = facts.width <= _WIDEST_TREE and facts.rows >= _ROWS_FOR_A_TREE << facts.width
        else:
            wanted = self.algorithm != "brute"
        self.algorithm_ = "kd_tree" if wanted and (power or 0) >= 1 and not facts.sparse else "brute"

    def _has_tree(self) -> bool:
        return self.algorithm_ == "kd_tree"

    def _shard_maker(self) -> MakeShard:
        return partial(TreeShard, self.leaf_size) if self._has_tree() else Shard


class KNeighborsClassifier(_Exact, VotingSearcher):
    """The vote of the nearest training rows. Of rows at the same distance, the earlier is nearer.

    The model keeps its own copy of the rows, on their engine. A search is a pass, whose partial is
    queries x n_neighbors candidates; queries that are a dataset meet the rows block by block.
    """


class KNeighborsRegressor(_Exact, AveragingSearcher):
    """The mean target of the nearest training rows, which it finds as `KNeighborsClassifier` does."""
