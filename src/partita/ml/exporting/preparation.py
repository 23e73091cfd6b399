"""Scalers, imputers, encoders, projections, and what joins steps."""

from __future__ import annotations

from typing import Any

import numpy as np
import sklearn.pipeline

from partita import ml
from partita.ml.exporting.features import (
    Column,
    Features,
    checked_numbers,
    columns_of,
    exact_doubles,
    gaps_in,
    numbers,
    places_among,
    text,
)
from partita.ml.exporting.graph import Graph, Tensor
from partita.ml.exporting.registry import Prediction, predicted, transformed


@transformed.of(ml.Pipeline, sklearn.pipeline.Pipeline)
def _every_step(graph: Graph, pipeline: Any, features: Features) -> Features:
    return _through(graph, pipeline.steps, features)


@predicted.of(ml.Pipeline, sklearn.pipeline.Pipeline)
def _last_step(graph: Graph, pipeline: Any, features: Features) -> Prediction:
    *leading, (name, last) = pipeline.steps
    return predicted(graph, last, _through(graph, leading, features), f"[{name!r}]")


def _through(graph: Graph, steps: list[tuple[str, Any]], features: Features) -> Features:
    for name, step in steps:
        if step not in (None, "passthrough"):
            features = transformed(graph, step, features, f"[{name!r}]")
    return features


@transformed.of(ml.ColumnTransformer)
def _side_by_side(graph: Graph, model: Any, features: Features) -> Features:
    result: list[Column] = []
    for (name, member, choice), factor in zip(model._members(), model._factors(), strict=True):
        own: Features = [features[place] for place in choice.places]
        if not isinstance(member, str):
            own = transformed(graph, member, own, f".named_transformers_[{name!r}]")
        result += own if factor is None else _like(own, graph.arithmetic("Mul", numbers(graph, own), factor))
    return result


@transformed.of(ml.StandardScaler, ml.MinMaxScaler, ml.MaxAbsScaler, ml.RobustScaler)
def _scaled(graph: Graph, scaler: Any, features: Features) -> Features:
    X = checked_numbers(graph, features, scaler)
    for kind, terms in zip(("Sub", "Div", "Mul", "Add"), scaler._affine(), strict=True):
        X = graph.arithmetic(kind, X, terms)
    bounds = scaler._bounds()
    return _like(features, graph.clipped(X, *bounds) if bounds else X)


@transformed.of(ml.Binarizer)
def _binarized(graph: Graph, model: Any, features: Features) -> Features:
    above = graph.op("Greater", checked_numbers(graph, features, model), float(model.threshold))
    return _like(features, graph.cast(above))


@transformed.of(ml.Normalizer)
def _normalized(graph: Graph, model: Any, features: Features) -> Features:
    def divided(X: Tensor, lengths: Tensor) -> Tensor:
        return graph.op("Div", X, graph.op("Where", graph.op("Equal", lengths, 0.0), 1.0, lengths))

    X, power = checked_numbers(graph, features, model), model._power()
    X = divided(X, graph.op("ReduceMax", graph.op("Abs", X), [1]))  # so that no power overflows
    if power < np.inf:
        totals = graph.op("ReduceSum", graph.op("Pow", graph.op("Abs", X), power), [1])
        X = divided(X, graph.op("Pow", totals, 1 / power))
    return _like(features, X)


@transformed.of(ml.PCA)
def _principal_scores(graph: Graph, model: Any, features: Features) -> Features:
    centred = graph.arithmetic("Sub", checked_numbers(graph, features, model), model.mean_)
    scores = graph.arithmetic("Div", graph.product(centred, model.components_.T), model._scales())
    return columns_of(scores, model.get_feature_names_out())


@transformed.of(ml.TruncatedSVD)
def _projected(graph: Graph, model: Any, features: Features) -> Features:
    scores = graph.product(checked_numbers(graph, features, model), model.components_.T)
    return columns_of(scores, model.get_feature_names_out())


@transformed.of(ml.SimpleImputer)
def _imputed(graph: Graph, imputer: Any, features: Features) -> Features:
    fills, marker = imputer.statistics_.tolist(), imputer._marker()
    is_read = {*imputer._kept.tolist(), *imputer._indicated().tolist()}
    # A column that was empty in the fit is only indicated, and may be text.
    counted = [place for place in imputer._kept.tolist() if not isinstance(fills[place], str)]
    filled: dict[int, Column] = {}
    flags: dict[int, Column] = {}
    if counted:
        own = [features[place] for place in counted]
        X = checked_numbers(graph, own, imputer)
        gaps = graph.op("IsNaN", X)
        if not (marker is None or isinstance(marker, str)):
            gaps = graph.op("Or", gaps, graph.op("Equal", X, float(marker)))
        values = np.concatenate([exact_doubles(graph, features[place], [fills[place]]) for place in counted])
        filled.update(zip(counted, _like(own, graph.op("Where", gaps, values, X)), strict=True))
        flags.update(zip(counted, _like(own, graph.cast(gaps)), strict=True))
    for place in sorted(is_read.difference(counted)):
        column, fill = features[place], fills[place]
        cells = text(graph, column) if isinstance(fill, str) or isinstance(marker, str) else None
        gaps = gaps_in(graph, column)
        if cells and isinstance(marker, str):
            gaps = graph.op("Or", gaps, graph.op("Equal", cells, graph.text(marker)))
        elif not cells and marker is not None:
            marked = graph.op("Equal", numbers(graph, [column]), float(marker))
            gaps = graph.op("Or", gaps, graph.column(marked, 0))
        if isinstance(fill, str):
            filled[place] = Column(column.name, graph.op("Where", gaps, graph.text(fill), cells))
        (flags[place],) = _like([column], graph.upright(graph.cast(gaps)))
    return [*(filled[place] for place in imputer._kept), *(flags[place] for place in imputer._indicated())]


@transformed.of(ml.OneHotEncoder)
def _one_hot(graph: Graph, encoder: Any, features: Features) -> Features:
    result = []
    for place, (column, slots) in enumerate(zip(features, encoder._slots, strict=True)):
        if width := int(slots.max()) + 1:
            chosen = _encoded(graph, encoder, place, column, slots)
            result += columns_of(
                graph.cast(graph.op("Equal", chosen, np.arange(width))), [column.name] * width
            )
    return result


@transformed.of(ml.OrdinalEncoder)
def _ordinal(graph: Graph, encoder: Any, features: Features) -> Features:
    codes = [
        _encoded(graph, encoder, place, column, encoder._written(place).astype(np.float64))
        for place, column in enumerate(features)
    ]
    return _like(features, graph.beside(*codes))


def _encoded(graph: Graph, encoder: Any, place: int, column: Column, codes: Any) -> Tensor:
    """A column of `codes`, which has one for each category and then one for the unknown."""
    categories = list(encoder.categories_[place].astype(object))
    if encoder.categories_[place].dtype.kind in "mM":
        graph.refuse(f"has dates or durations as the categories of {column.name!r}; fit on them as text")
    gap = len(categories) - encoder._has_gap(place)
    places = places_among(graph, column, categories[:gap], gap, len(categories))
    if encoder._refuses_unknown(place):
        unknown = graph.op("Equal", places, len(categories))
        places = graph.failing_if(unknown, f"unknown category in column {column.name!r}", places)
    return graph.op("Gather", codes[:, None], places)


def _like(features: Features, matrix: Tensor) -> list[Column]:
    return columns_of(matrix, [column.name for column in features])
