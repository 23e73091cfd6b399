"""Estimators that are made of predictors, and a search's best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from partita import ml
from partita.ml.exporting.features import Features
from partita.ml.exporting.graph import Graph, Tensor
from partita.ml.exporting.registry import (
    Prediction,
    as_shares,
    best_class,
    for_each_class,
    marks,
    predicted,
    transformed,
)
from partita.ml.labels import codes_in


@predicted.of(ml.GridSearchCV, ml.RandomizedSearchCV)
def _best_predictor(graph: Graph, search: Any, features: Features) -> Prediction:
    return predicted(graph, _best(graph, search), features, ".best_estimator_")


@transformed.of(ml.GridSearchCV, ml.RandomizedSearchCV)
def _best_transformer(graph: Graph, search: Any, features: Features) -> Features:
    return transformed(graph, _best(graph, search), features, ".best_estimator_")


def _best(graph: Graph, search: Any) -> Any:
    if not hasattr(search, "best_estimator_"):
        graph.refuse("has no best estimator, since refit=False")
    return search.best_estimator_


@predicted.of(ml.VotingRegressor, ml.BaggingRegressor)
def _mean_value(graph: Graph, model: Any, features: Features) -> Prediction:
    columns = [graph.op("Reshape", own.values, [-1, 1]) for own in _members(graph, model, features)]
    return Prediction(graph.column(_mean(graph, columns, _weights(model)), 0))


@predicted.of(ml.VotingClassifier, ml.BaggingClassifier)
def _mean_vote(graph: Graph, model: Any, features: Features) -> Prediction:
    is_soft = model._method() == "predict_proba"
    votes = [_votes(graph, model.classes_, own, is_soft) for own in _members(graph, model, features)]
    shares = _mean(graph, votes, _weights(model))
    return best_class(
        graph, model.classes_, shares, probabilities=shares if hasattr(model, "predict_proba") else None
    )


@predicted.of(ml.AdaBoostClassifier)
def _weighted_vote(graph: Graph, model: Any, features: Features) -> Prediction:
    count = len(model.classes_)
    votes = [_votes(graph, model.classes_, own, False) for own in _members(graph, model, features)]
    shares = _mean(graph, votes, model.estimator_weights_[: len(votes)])
    scores = graph.op("Sub", shares, graph.op("Div", graph.op("Sub", 1.0, shares), count - 1.0))
    if count == 2:
        scores = graph.product(scores, np.array([[-1.0], [1.0]]))
    ranks = for_each_class(graph, scores, 1 if count == 2 else count)
    chances = graph.op("Softmax", graph.op("Div", ranks, max(2.0, count - 1.0)))
    return best_class(graph, model.classes_, ranks, probabilities=chances, scores=scores)


@predicted.of(ml.OneVsRestClassifier)
def _against_the_rest(graph: Graph, model: Any, features: Features) -> Prediction:
    if any(isinstance(own, int) for own in model.estimators_):
        graph.refuse("has a label that was the same in every row")
    members = _members(graph, model, features)
    scores = chances = None
    if members[0].probabilities:
        chances = graph.beside(*(graph.op("Gather", own.probabilities, [1], axis=1) for own in members))
    if members[0].scores:
        margins = scores = graph.beside(*(str(own.scores) for own in members))
    else:
        margins = graph.op("Sub", chances, 0.5)
    if model.multilabel_:
        return marks(graph, margins, len(members), probabilities=chances, scores=scores)
    if chances and len(members) == 1:
        chances = graph.beside(graph.op("Sub", 1.0, chances), chances)
    elif chances:
        chances = as_shares(graph, chances)
    ranks = for_each_class(graph, margins, len(members))
    return best_class(graph, model.classes_, ranks, probabilities=chances, scores=scores)


def _members(graph: Graph, model: Any, features: Features) -> list[Prediction]:
    results = []
    for number, member in enumerate(model.estimators_):
        places = model._columns(model.estimators_features_[number]) if _is_bagging(model) else None
        own = features if places is None else [features[place] for place in places]
        results.append(predicted(graph, member, own, f".estimators_[{number}]"))
    return results


def _is_bagging(model: Any) -> bool:
    return hasattr(model, "estimators_features_")


def _weights(model: Any) -> Any:
    return np.ones(len(model.estimators_)) if _is_bagging(model) else model._weights()


def _votes(graph: Graph, classes: Any, member: Prediction, is_soft: bool) -> Tensor:
    """A column for each of `classes`, of which the member may have seen only some."""
    spread = (codes_in(classes, member.classes)[:, None] == np.arange(len(classes))).astype(np.float64)
    if not is_soft:
        return graph.op("Gather", spread, member.values)
    assert member.probabilities
    return graph.product(member.probabilities, spread)


def _mean(graph: Graph, matrices: Sequence[Tensor], weights: Any) -> Tensor:
    """Added in order, as the estimators do, so that ties fall the same way."""
    total, *others = (
        graph.arithmetic("Mul", own, weight) for own, weight in zip(matrices, weights, strict=True)
    )
    for other in others:
        total = graph.op("Add", total, other)
    return graph.arithmetic("Div", total, sum(weights))
