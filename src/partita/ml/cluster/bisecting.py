"""k-means from the top down: one cluster at a time is split in two."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset, Part
from partita.ml.cluster.at_hand import OnePart
from partita.ml.cluster.centres import Centres, labelled
from partita.ml.cluster.lloyd import Clustering, Tally, lloyd, tally
from partita.ml.cluster.seeding import SEEDINGS, first_least
from partita.ml.coalescing import coalesced
from partita.ml.constraints import COUNT
from partita.ml.curves import record
from partita.ml.distances import nearest_row
from partita.ml.draws import seed_of
from partita.ml.facts import Facts


class _Leaf(NamedTuple):
    rows: Dataset | OnePart
    centre: Dense
    weight: float
    inertia: float


class _Tree(NamedTuple):
    centres: Dense
    clusters: Any  # that was split, for each split
    pairs: Dense
    steps: int
    converged: bool
    inertias: list[float]  # after each split


class _Splitter(NamedTuple):
    init: str
    most_steps: int
    tol: float
    strategy: str
    seeds: list[list[int]]  # for each split, of each start

    def split(self, root: _Leaf) -> _Tree:
        leaves, splits = [root], len(self.seeds)
        clusters, pairs = np.empty(splits, np.int64), np.empty((splits, 2, len(root.centre)))
        steps, converged, totals = 0, True, []
        for split, seeds in enumerate(self.seeds):
            place = self._next(leaves)
            runs = together([partial(self._halved, leaves[place], seed) for seed in seeds])
            found, seen = runs[first_least([seen.inertias.sum() for _, seen in runs])]
            sides: list[Any] = [leaves[place].rows.filter(partial(_is_on, found.centres, n)) for n in (0, 1)]
            if split < splits - 1 and isinstance(root.rows, Dataset):
                sides = together([side.cache for side in sides])
            leaves[place], second = map(_Leaf, sides, found.centres, seen.weights, seen.inertias)
            leaves.append(second)
            totals.append(sum(leaf.inertia for leaf in leaves))
            clusters[split], pairs[split] = place, found.centres
            steps, converged = steps + found.steps, converged and found.converged
        return _Tree(np.array([leaf.centre for leaf in leaves]), clusters, pairs, steps, converged, totals)

    def _next(self, leaves: list[_Leaf]) -> int:
        """One whose rows are all the same is split only when no other is left."""
        weights, inertias = np.array([(leaf.weight, leaf.inertia) for leaf in leaves]).T
        scores = inertias if self.strategy == "biggest_inertia" else weights * (inertias > 0)
        return first_least(-(scores if scores.any() else weights))

    def _halved(self, leaf: _Leaf, seed: int) -> tuple[Clustering, Tally]:
        variance = leaf.inertia / (leaf.weight * len(leaf.centre))
        found = lloyd(leaf.rows, SEEDINGS[self.init](leaf.rows, 2, seed), self.most_steps, self.tol, variance)
        return found, leaf.rows.compute(partial(tally, found.centres), Tally.merge)


class BisectingKMeans(Centres):
    """Splits a cluster by 2-means until there are `n_clusters`. `predict` follows the splits.

    A split takes a pass a step over that cluster's rows alone, and three more. A partial is 2 x n_features
    numbers. The engine holds one copy of the rows, sorted into the clusters. `tol` is relative to the
    variance of the cluster that is split, and "largest_cluster" goes by weight.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Centres._parameter_constraints,
        "init": [StrOptions(set(SEEDINGS))],
        "n_init": COUNT,
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "bisecting_strategy": [StrOptions({"biggest_inertia", "largest_cluster"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy

    def _fit(self, data: Dataset, facts: Facts) -> None:
        self._check_rows(facts)
        rng = np.random.default_rng(seed_of(self.random_state))
        seeds = rng.integers(2**31, size=(self.n_clusters - 1, self.n_init)).tolist()
        splitter = _Splitter(self.init, self.max_iter, self.tol, self.bisecting_strategy, seeds)
        whole = facts.partial.mean, facts.weight, facts.partial.squares.sum()
        if data.partitions == 1:  # nothing is merged, so all the splits are one pass
            (tree,) = data.compute(partial(_split_alone, splitter, whole))
        else:
            tree = splitter.split(_Leaf(coalesced(data), *whole))
        self.cluster_centers_, self.split_clusters_, self.split_centers_, self.n_iter_ = tree[:4]
        record("inertia", tree.inertias)
        self.labels_, weights, inertias = labelled(data, self._assign(), self.n_clusters)
        self.inertia_ = float(inertias.sum())
        self._warn_of(tree.converged, weights)

    def _assign(self) -> Any:
        return partial(_descended, self.cluster_centers_[:1], self.split_clusters_, self.split_centers_)

    def _predicted(self, part: Part) -> Any:
        return self._assign()(part.X)[0]


def _split_alone(splitter: _Splitter, whole: tuple[Dense, float, float], part: Part) -> _Tree:
    return splitter.split(_Leaf(OnePart(part), *whole))


def _is_on(pair: Dense, side: int, part: Part) -> Any:
    return nearest_row(part.X, pair)[0] == side


def _descended(root: Dense, clusters: Any, pairs: Dense, X: Any) -> tuple[Any, Dense]:
    """Each split keeps its first side in the old cluster, and gives the second the next number."""
    if not len(clusters):
        return nearest_row(X, root)
    members = [np.arange(X.shape[0])]
    labels, squares = np.zeros(X.shape[0], np.int32), np.empty(X.shape[0])
    for cluster, pair in zip(clusters, pairs, strict=True):
        rows = members[cluster]
        sides, squares[rows] = nearest_row(X if len(rows) == X.shape[0] else X[rows], pair)
        members[cluster], second = rows[sides == 0], rows[sides == 1]
        labels[second] = len(members)
        members.append(second)
    return labels, squares
