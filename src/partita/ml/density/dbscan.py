"""The DBSCAN estimator."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils._param_validation import Interval, StrOptions

from partita.dataset.rows import Dataset, Part
from partita.ml.base import Estimator
from partita.ml.constraints import COUNT, POSITIVE
from partita.ml.density.merging import Density, clustered
from partita.ml.density.regions import Regions
from partita.ml.facts import Facts
from partita.ml.neighbors.metric import NAMES, Metric
from partita.ml.samples import sample_of
from partita.ml.shuffling import positions_of

_SAMPLE_A_REGION = 64
_ROUNDING = 1e-9  # that a halo allows for


class DBSCAN(ClusterMixin, Estimator):
    """Clusters of dense regions, with scikit-learn's core rows, noise, numbering and choice for border rows.

    Each row moves once, to its region of space, and its label comes back; between those, only the rows near a
    region's edge are spoken of. No neighbourhood is stored. For a `Dataset`, `labels_`, `components_` and
    `core_sample_indices_` are datasets. `algorithm`, `leaf_size` and `n_jobs` have no effect.
    """

    _per_row = ("labels_", "core_sample_indices_", "components_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "eps": POSITIVE,
        "min_samples": COUNT,
        "metric": [StrOptions(NAMES), callable],
        "metric_params": [dict, None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": COUNT,
        "p": [Interval(Real, 0, None, closed="right"), None],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps, self.min_samples, self.metric, self.metric_params = eps, min_samples, metric, metric_params
        self.algorithm, self.leaf_size, self.p, self.n_jobs = algorithm, leaf_size, p, n_jobs

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Each row's cluster, or -1 for noise."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _fit(self, data: Dataset, facts: Facts) -> None:
        metric = Metric.of(self.metric, self.p or 2, self.metric_params)
        limit, reach = _radius(metric, float(self.eps))
        regions = Regions(1, reach, np.arange(0), {})
        if data.partitions > 1:
            sample, _ = sample_of(data.map(_unweighted), _SAMPLE_A_REGION * data.partitions, 0)
            regions = Regions.of(metric.points(sample), data.partitions, reach, data._parts.engine.slots)
        found = clustered(data, regions, Density(metric, limit, self.min_samples))
        core = data._map(_is_core, None, [found])
        self.labels_ = data._map(_label, "cluster", [found])
        self.core_sample_indices_ = data.map(positions_of, "row").filter(_marked, core)
        self.components_ = data.filter(_marked, core)


def _radius(metric: Metric, eps: float) -> tuple[float, float]:
    """The rank of a distance of `eps`, and how far that can be along one axis of the metric's points."""
    if metric.power is None:
        return eps, math.inf
    if metric.name in ("cosine", "sqeuclidean"):
        limit = eps * (2 if metric.name == "cosine" else 1)
        return limit, math.sqrt(limit) * (1 + _ROUNDING)
    limit = eps if metric.power == math.inf else eps * eps if metric.power == 2 else eps**metric.power
    if not 0 < limit < math.inf:
        raise ValueError(
            f"eps={eps} to the power {metric.power:g} is beyond a double's range; scale the data"
        )
    return limit, eps * (1 + _ROUNDING)


def _unweighted(part: Part) -> Part:
    return part.replace(weights=None)


def _label(part: Part, found: tuple[Any, Any]) -> Any:
    return found[0]


def _is_core(part: Part, found: tuple[Any, Any]) -> Any:
    return found[1]


def _marked(part: Part, marks: Part) -> Any:
    return marks.values
