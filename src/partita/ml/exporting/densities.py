"""Models that choose the nearest centre or the likeliest class: k-means and naive Bayes."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita import ml
from partita.ml.bayes import _finite, _log_complement
from partita.ml.exporting.features import Features, checked_numbers, columns_of
from partita.ml.exporting.graph import Graph, Tensor
from partita.ml.exporting.registry import Prediction, best_class, predicted, transformed


@predicted.of(ml.KMeans)
def _nearest(graph: Graph, model: Any, features: Features) -> Prediction:
    squares = _squares(graph, checked_numbers(graph, features, model), model.cluster_centers_)
    return Prediction(graph.op("ArgMin", squares, axis=1, keepdims=0), kind=np.int64)


@transformed.of(ml.KMeans)
def _distances(graph: Graph, model: Any, features: Features) -> Features:
    squares = _squares(graph, checked_numbers(graph, features, model), model.cluster_centers_)
    return columns_of(graph.op("Sqrt", squares), model.get_feature_names_out())


@predicted.of(ml.GaussianNB)
def _gaussian(graph: Graph, model: Any, features: Features) -> Prediction:
    gaussians = model._gaussians()
    squares = _squares(graph, checked_numbers(graph, features, model), gaussians.means, gaussians.roots)
    with np.errstate(divide="ignore"):
        constants = np.log(gaussians.weights) + np.log(gaussians.roots / np.sqrt(2 * np.pi)).sum(axis=1)
    return _likeliest(graph, model, graph.arithmetic("Add", graph.op("Div", squares, -2.0), constants))


@predicted.of(ml.MultinomialNB)
def _multinomial(graph: Graph, model: Any, features: Features) -> Prediction:
    X, logs = checked_numbers(graph, features, model), _finite(model.feature_log_prob_)
    return _likeliest(graph, model, graph.product(X, logs.T, model.class_log_prior_))


@predicted.of(ml.BernoulliNB)
def _bernoulli(graph: Graph, model: Any, features: Features) -> Prediction:
    X, logs = checked_numbers(graph, features, model), model.feature_log_prob_
    if model.binarize is not None:
        X = graph.cast(graph.op("Greater", X, float(model.binarize)))
    odds = _finite(logs) - _log_complement(logs)
    return _likeliest(graph, model, graph.product(X, odds.T, model.class_log_prior_ + model.absent_log_prob_))


def _likeliest(graph: Graph, model: Any, logs: Tensor) -> Prediction:
    return best_class(graph, model.classes_, logs, probabilities=graph.op("Softmax", logs))


def _squares(graph: Graph, X: Tensor, centres: Any, factors: Any = None) -> Tensor:
    """Squared distances, a centre at a time: expanding them into products would cancel."""
    columns = []
    for place, centre in enumerate(centres):
        offsets = graph.arithmetic("Sub", X, centre)
        offsets = offsets if factors is None else graph.arithmetic("Mul", offsets, factors[place])
        columns.append(graph.op("ReduceSumSquare", offsets, [1]))
    return graph.beside(*columns)
