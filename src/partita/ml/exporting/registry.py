"""Which function converts which estimator, and what a predictor's converter gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from partita.ml.exporting.features import Features
from partita.ml.exporting.graph import Graph, Tensor

Result = TypeVar("Result")


@dataclass(frozen=True)
class Prediction:
    """`values` has `shape` for each row. With `classes`, they are places among those."""

    values: Tensor
    shape: tuple[int, ...] = ()
    kind: type = np.float64
    classes: Any = None
    probabilities: Tensor | None = None  # a column for each class or label
    scores: Tensor | None = None  # of `decision_function`, with one column for two classes


class Converters(Generic[Result]):
    """By exact class, since a subclass may compute anything."""

    def __init__(self) -> None:
        self._functions: dict[type, Callable[[Graph, Any, Features], Result]] = {}

    def of(self, *kinds: type) -> Callable[[Callable[[Graph, Any, Features], Result]], Any]:
        def register(function: Callable[[Graph, Any, Features], Result]) -> Any:
            self._functions.update(dict.fromkeys(kinds, function))
            return function

        return register

    def __call__(self, graph: Graph, model: Any, features: Features, member: str = "") -> Result:
        """`member` is how Python reaches `model` from the estimator that holds it."""
        with graph.inside(member):
            kind = type(model)
            if kind not in self._functions:
                is_ours = kind.__module__.startswith("partita.")
                name = kind.__name__ if is_ours else f"{kind.__module__}.{kind.__name__}"
                graph.refuse(f"is a {name}, which has no converter")
            if hasattr(model, "_check_fitted") and not hasattr(model, "steps"):
                model._check_fitted()
            return self._functions[kind](graph, model, features)


transformed: Converters[Features] = Converters()
predicted: Converters[Prediction] = Converters()


def regression(graph: Graph, matrix: Tensor, width: int, flat: bool) -> Prediction:
    return Prediction(graph.column(matrix, 0)) if flat else Prediction(matrix, (width,))


def best_class(graph: Graph, classes: Any, ranks: Tensor, **more: Tensor | None) -> Prediction:
    """`ranks` has a column for each class. The first of equals wins."""
    places = graph.op("ArgMax", ranks, axis=1, keepdims=0)
    return Prediction(places, (), np.int64, classes, **more)


def for_each_class(graph: Graph, scores: Tensor, width: int) -> Tensor:
    """One score, which is positive for the second of two classes, as a score for each."""
    return graph.beside(graph.op("Neg", scores), scores) if width == 1 else scores


def as_shares(graph: Graph, chances: Tensor) -> Tensor:
    """Rows that sum to 1. One of zeros becomes equal shares."""
    chances = graph.op("Where", graph.op("Equal", graph.op("ReduceSum", chances, [1]), 0.0), 1.0, chances)
    return graph.op("Div", chances, graph.op("ReduceSum", chances, [1]))


def marks(graph: Graph, margins: Tensor, width: int, **more: Tensor | None) -> Prediction:
    """For several labels a row: 1 where the margin is positive."""
    return Prediction(
        graph.cast(graph.op("Greater", margins, 0.0), np.int64), (width,), np.int64, None, **more
    )
