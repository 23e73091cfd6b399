"""What the estimators whose model is a set of centres have in common."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Transformer
from partita.ml.cluster.lloyd import totals_of
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE
from partita.ml.distances import all_distances, check_finite, nearest_row
from partita.ml.facts import Facts, FirstPass, examine, weights_of
from partita.ml.inputs import as_dataset
from partita.ml.minimising import warn_unconverged
from partita.ml.moments import Moments, moments_of

Assign = Callable[[Any], tuple[Any, Dense]]  # rows -> their labels, and squared distances from their centres


class Centres(ClassNamePrefixFeaturesOutMixin, ClusterMixin, Transformer):
    cluster_centers_: Dense
    n_clusters: int
    max_iter: int

    _per_row = ("labels_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": COUNT,
        "max_iter": COUNT,
        "tol": NOT_NEGATIVE,
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "copy_x": FLAG,
    }

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and give `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def predict(self, X: Any) -> Any:
        """Each row's cluster."""
        return self._apply(X, self._predicted, "prediction")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the squared distances from the nearest centres."""
        self._check_fitted()
        given = as_dataset(X, None, sample_weight, self._takes)
        inertia = FirstPass(partial(_inertia, self.cluster_centers_), add)
        return -float(examine(given, self._takes, type(self).__name__, inertia, self._layout())[1].partial)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _output_names(self) -> list[str]:
        return list(self.get_feature_names_out())

    def _first_pass(self) -> FirstPass:
        return COLUMN_MOMENTS

    def _predicted(self, part: Part) -> Any:
        return nearest_row(part.X, self.cluster_centers_)[0]

    def _transformed(self, part: Part) -> Dense:
        table = all_distances(part.X, self.cluster_centers_)
        check_finite(table)
        return np.sqrt(table, out=table)

    def _check_rows(self, facts: Facts) -> None:
        if facts.rows < self.n_clusters:
            raise DataError(f"n_samples={facts.rows} should be >= n_clusters={self.n_clusters}")

    def _warn_of(self, converged: bool, weights: Dense) -> None:
        name = type(self).__name__
        if not converged:
            warn_unconverged(self, f"raise max_iter={self.max_iter}, or tol")
        if (found := np.count_nonzero(weights)) < len(weights):
            message = (
                f"{name} found {found} distinct clusters of n_clusters={len(weights)}; do rows of X repeat?"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=5)


def labelled(data: Dataset, assign: Assign, count: int) -> tuple[Dataset, Dense, Dense]:
    """In one pass: the rows' labels, which stay on the engine, and each cluster's weight and inertia."""
    labels = data.state()
    weights, inertias = labels.update(partial(_assigned, assign, count), add)
    return labels.map(_kept, "label"), weights, inertias


def to_nearest(centres: Dense) -> Assign:
    return partial(nearest_row, rows=centres)


def _assigned(assign: Assign, count: int, part: Part, old: None) -> tuple[Any, Dense]:
    labels, squares = assign(part.X)
    return labels, totals_of(labels, squares, weights_of(part), count)


def _kept(part: Part, labels: Any) -> Any:
    return labels


def _inertia(centres: Dense, part: Part) -> float:
    return float(weights_of(part) @ nearest_row(part.X, centres)[1])


def _column_moments(part: Part) -> Moments:
    return moments_of(part.X, part.weights)


COLUMN_MOMENTS = FirstPass(_column_moments, Moments.merge)
