"""Predictions from the neighbours' targets."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows.columns import DataError
from partita.ml.base import Classifier, Regressor
from partita.ml.inputs import Takes
from partita.ml.neighbors.searching import Searcher
from partita.ml.neighbors.shards import Found


class VotingSearcher(Searcher, Classifier):
    weights: Any

    _takes = Takes("class", one_class=True, weights=False)

    def predict(self, X: Any) -> Any:
        """The class with the most weight among the neighbours; of equals, the first in `classes_`."""
        query = self._query()
        return self._answered(X, query, (partial(_winners, self.weights, self.classes_), "prediction"))[0]

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the neighbours' weight."""
        names = self._class_columns("probability")
        return self._answered(X, self._query(), (partial(_shares, self.weights, len(names)), names))[0]


class AveragingSearcher(Searcher, Regressor):
    weights: Any

    _takes = Takes("number", several_targets=True, weights=False)

    def predict(self, X: Any) -> Any:
        """The weighted mean of the neighbours' targets."""
        query = self._query()
        names = [f"prediction_{n}" for n in range(self.n_outputs_)] if self.n_outputs_ > 1 else "prediction"
        return self._answered(X, query, (partial(_means, self.weights), names))[0]


def _weights(weights: Any, distances: Dense) -> Dense:
    """By distance, neighbours that coincide with the query take all of it."""
    if callable(weights) and len(distances):
        given = np.asarray(weights(distances), np.float64)
        if given.shape != distances.shape or not np.isfinite(given).all() or not given.sum(axis=1).all():
            raise DataError(
                "weights must give a finite number for each distance, and not only zeros for a row"
            )
        return given
    if weights == "distance":
        return np.divide(distances[:, :1], distances, out=np.ones(distances.shape), where=distances > 0)
    return np.ones(distances.shape)


def _means(weights: Any, found: Found) -> Dense:
    own = _weights(weights, found.ranks)
    return (np.einsum("ik,ik...->i...", own, found.targets).T / own.sum(axis=1)).T


def _shares(weights: Any, count: int, found: Found) -> Dense:
    if found.targets.ndim == 3:  # a representative's target is the shares of its rows
        return _means(weights, found)
    own, rows = _weights(weights, found.ranks), len(found.ranks)
    if found.targets.max(initial=0) >= count:
        raise DataError("the model's targets_ and classes_ do not agree")
    cells = found.targets + count * np.arange(rows)[:, None]
    votes = np.bincount(cells.reshape(-1), own.reshape(-1), rows * count).reshape(rows, count)
    return votes / own.sum(axis=1, keepdims=True)


def _winners(weights: Any, classes: Any, found: Found) -> Any:
    return classes[_shares(weights, len(classes), found).argmax(axis=1)]
