"""k-means."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import Dense, to_dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset
from partita.dataset.rows.columns import DataError
from partita.ml.cluster.centres import Centres, labelled, to_nearest
from partita.ml.cluster.lloyd import Clustering, Tally, lloyd, lloyd_alone, tally
from partita.ml.cluster.seeding import SEEDINGS, clustered_here, first_least
from partita.ml.coalescing import for_partials
from partita.ml.constraints import COUNT
from partita.ml.curves import record
from partita.ml.draws import seed_of
from partita.ml.facts import Facts


class KMeans(Centres):
    """k-means by Lloyd's exact steps. "k-means++" seeds by its parallel form, k-means||.

    A fit takes a pass a step, two more, and five to seed. A partial is n_clusters x n_features numbers.
    Several starts share their passes. `algorithm="local"` clusters each partition by itself and merges their
    centres, in one pass: it is approximate, and its result depends on the partitions.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Centres._parameter_constraints,
        "init": [StrOptions(set(SEEDINGS)), "array-like"],
        "n_init": [StrOptions({"auto"}), *COUNT],
        "algorithm": [StrOptions({"lloyd", "elkan", "local"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`fit` at first. Later rows join their nearest centres, which stay the means of all their rows."""
        learn = self._absorb if self.__sklearn_is_fitted__() else self._fit
        return self._fit_further(learn, X, y, sample_weight)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        self._check_rows(facts)
        joined = data if self.algorithm == "local" else for_partials(data, self.n_clusters * facts.width)
        seeds = np.random.default_rng(seed_of(self.random_state)).integers(2**31, size=self._starts())
        runs = together([partial(self._run, data, joined, facts, int(seed)) for seed in seeds])
        best = first_least([inertias.sum() for *_, inertias in runs])
        found, self.labels_, self.cluster_weights_, inertias = runs[best]
        self.cluster_centers_ = found.centres.copy(order="K")
        self.inertia_, self.n_iter_ = float(inertias.sum()), found.steps
        record("inertia", [*found.inertias, self.inertia_])
        self._warn_of(found.converged, self.cluster_weights_)

    def _starts(self) -> int:
        if isinstance(self.init, str):
            return int(self.n_init) if self.n_init != "auto" else 10 if self.init == "random" else 1
        if self.n_init not in ("auto", 1):
            message = f"init gives the centres, so there is one start and not n_init={self.n_init}"
            warnings.warn(message, RuntimeWarning, stacklevel=5)
        return 1

    def _run(
        self, data: Dataset, joined: Dataset, facts: Facts, seed: int
    ) -> tuple[Clustering, Dataset, Dense, Dense]:
        if isinstance(self.init, str):
            centres = SEEDINGS[self.init](joined, self.n_clusters, seed)
        else:
            centres = to_dense(check_array(self.init, dtype=np.float64, input_name="init"))
            if centres.shape != (shape := (self.n_clusters, facts.width)):
                raise DataError(
                    f"init must have the shape {shape} of n_clusters x features, not {centres.shape}"
                )
            centres = np.array(centres, order="F" if facts.sparse else "C")
        limits = self.max_iter, self.tol, facts.partial.variance.mean()
        if self.algorithm == "local":
            found = _merged(data.compute(partial(lloyd_alone, centres, *limits)), seed, self.max_iter)
        else:
            found = lloyd(joined, centres, *limits)
        return found, *labelled(data, to_nearest(found.centres), self.n_clusters)

    def _absorb(self, data: Dataset, facts: Facts) -> None:
        centres = self.cluster_centers_
        if len(centres) != self.n_clusters:
            raise DataError(f"n_clusters={self.n_clusters}, but the model has {len(centres)}; call fit")
        seen = data.compute(partial(tally, centres), Tally.merge)
        weights = self.cluster_weights_ + seen.weights
        self.cluster_centers_ = centres + seen.pulls(centres) / np.where(weights > 0, weights, 1)[:, None]
        self.labels_, _, inertias = labelled(data, to_nearest(self.cluster_centers_), len(centres))
        self.cluster_weights_, self.inertia_, self.n_iter_ = weights, float(inertias.sum()), 1


def _merged(partials: list[Clustering | None], seed: int, most_steps: int) -> Clustering:
    own, steps, converged, weights, inertias = zip(*filter(None, partials), strict=True)
    centres = clustered_here(np.concatenate(own), np.concatenate(weights), len(own[0]), seed, most_steps)
    curve = [sum(each[min(step, len(each) - 1)] for each in inertias) for step in range(max(steps))]
    return Clustering(centres, max(steps), all(converged), np.sum(weights, axis=0), curve)
