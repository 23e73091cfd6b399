"""Linear models, and the networks that are layers of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita import ml
from partita.ml.exporting.features import Features, checked_numbers
from partita.ml.exporting.graph import Graph, Tensor
from partita.ml.exporting.registry import (
    Prediction,
    as_shares,
    best_class,
    for_each_class,
    marks,
    predicted,
    regression,
)

_ACTIVATIONS = {"identity": "Identity", "relu": "Relu", "tanh": "Tanh", "exp": "Exp", "softmax": "Softmax"}


@predicted.of(ml.LinearRegression, ml.Ridge, ml.Lasso, ml.ElasticNet, ml.LinearSVR, ml.SGDRegressor)
def _linear(graph: Graph, model: Any, features: Features) -> Prediction:
    return regression(graph, _margins(graph, model, features), len(model.coef_), model.coef_.ndim == 1)


@predicted.of(ml.PoissonRegressor, ml.GammaRegressor, ml.TweedieRegressor)
def _generalised(graph: Graph, model: Any, features: Features) -> Prediction:
    margins = graph.column(_margins(graph, model, features), 0)
    return Prediction(graph.op("Exp", margins) if model._loss().log_link else margins)


@predicted.of(ml.LogisticRegression, ml.LinearSVC, ml.SGDClassifier)
def _linear_classes(graph: Graph, model: Any, features: Features) -> Prediction:
    scores, width = _margins(graph, model, features), len(model.coef_)
    ranks = for_each_class(graph, scores, width)
    if isinstance(model, ml.LogisticRegression):
        chances = _activated(graph, "logistic" if width == 1 else "softmax", ranks)
    elif model.loss == "log_loss":
        chances = as_shares(graph, _activated(graph, "logistic", ranks))
    elif model.loss == "modified_huber":
        chances = as_shares(graph, graph.op("Add", graph.clipped(ranks, -1, 1), 1.0))
    else:
        chances = None
    return best_class(graph, model.classes_, ranks, probabilities=chances, scores=scores)


@predicted.of(ml.MLPRegressor)
def _network(graph: Graph, model: Any, features: Features) -> Prediction:
    values = _activated(graph, model.out_activation_, _last_layer(graph, model, features))
    return regression(graph, values, model.n_outputs_, model.n_outputs_ == 1)


@predicted.of(ml.MLPClassifier)
def _network_classes(graph: Graph, model: Any, features: Features) -> Prediction:
    ranks = for_each_class(graph, _last_layer(graph, model, features), model.n_outputs_)
    chances = _activated(graph, model.out_activation_, ranks)
    if model._has_labels():
        return marks(graph, ranks, model.n_outputs_, probabilities=chances)
    return best_class(graph, model.classes_, ranks, probabilities=chances)


def _margins(graph: Graph, model: Any, features: Features) -> Tensor:
    return graph.product(
        checked_numbers(graph, features, model), np.atleast_2d(model.coef_).T, model.intercept_
    )


def _last_layer(graph: Graph, model: Any, features: Features) -> Tensor:
    values = checked_numbers(graph, features, model)
    for layer, (weights, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        values = _activated(graph, model.activation, values) if layer else values
        values = graph.product(values, weights, biases)
    return values


def _activated(graph: Graph, activation: str, values: Tensor) -> Tensor:
    if activation != "logistic":
        return graph.op(_ACTIVATIONS[activation], values)
    # onnxruntime's Sigmoid rounds small chances to 0, and they may yet be divided by their sum.
    return graph.op("Reciprocal", graph.op("Add", graph.op("Exp", graph.op("Neg", values)), 1.0))
