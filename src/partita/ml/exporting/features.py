"""The columns that pass from step to step. An input gets its type from the step that reads it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from partita.ml.exporting.graph import Graph, Port, Tensor
from partita.ml.inputs import Takes


class TextInMatrixError(Exception):
    """A step reads text from the one matrix of numbers that was to be the input."""


@dataclass(frozen=True, slots=True)
class Column:
    """A `place` in a matrix of doubles that has `width` columns; or with no place, a flat tensor."""

    name: str
    tensor: Tensor
    place: int | None = None
    width: int = 1
    is_input: bool = False


Features: TypeAlias = Sequence[Column]


def columns_of(matrix: Tensor, names: Sequence[str] | int, is_input: bool = False) -> list[Column]:
    """Of a matrix of doubles, given their names or their count."""
    names = [f"x{place}" for place in range(names)] if isinstance(names, int) else names
    return [Column(name, matrix, place, len(names), is_input) for place, name in enumerate(names)]


def numbers(graph: Graph, features: Features) -> Tensor:
    """As one matrix of doubles."""
    if not features:
        graph.refuse("has no columns")
    blocks = []
    for tensor, run in groupby(features, lambda column: column.tensor):
        columns = list(run)
        places = [column.place for column in columns]
        if places[0] is None:
            blocks += [graph.upright(_flat(graph, column, np.float64)) for column in columns]
        elif places == list(range(columns[0].width)):
            blocks.append(tensor)
        else:
            blocks.append(graph.op("Gather", tensor, places, axis=1))
    return graph.beside(*blocks)


def checked_numbers(graph: Graph, features: Features, model: Any, takes: Takes | None = None) -> Tensor:
    """`numbers`, with the run failing on the values that `model` refuses."""
    X, takes, reader = numbers(graph, features), takes or model._takes, type(model).__name__
    if takes.text:
        return X
    if takes.gaps:
        marked, fault = graph.op("Equal", graph.op("Abs", X), np.inf), "infinity"
    else:
        marked, fault = graph.op("Not", graph.op("Less", graph.op("Abs", X), np.inf)), "NaN or infinity"
    X = graph.failing_if(marked, f"{reader} takes no {fault}", X)
    if not takes.negative:
        X = graph.failing_if(graph.op("Less", X, 0.0), f"{reader} takes no negative values", X)
    return X


def text(graph: Graph, column: Column) -> Tensor:
    if column.place is not None:
        if column.is_input:
            raise TextInMatrixError
        graph.refuse(f"needs text in column {column.name!r}, which holds numbers")
    return _flat(graph, column, object)


def gaps_in(graph: Graph, column: Column) -> Tensor:
    """An input is taken to be of numbers, unless it is known to be text. No step leaves gaps in text."""
    if column.place is not None or _kind(graph, column, np.float64) is np.float64:
        return graph.op("IsNaN", graph.column(numbers(graph, [column]), 0))
    if column.is_input:
        return graph.op("Equal", column.tensor, graph.text(graph.gap_text))
    return graph.op("Expand", False, graph.op("Shape", column.tensor))


def places_among(graph: Graph, column: Column, categories: Sequence[Any], gap: int, unknown: int) -> Tensor:
    """Each row's place among `categories`, which hold no gap."""
    places: dict[str, Any] = {
        "values_tensor": np.arange(len(categories)),
        "default_tensor": np.array([unknown]),
    }
    if not categories:
        return graph.op("Where", gaps_in(graph, column), gap, unknown)
    if isinstance(categories[0], str):
        gaps = [graph.gap_text] * column.is_input
        if column.is_input and graph.gap_text in categories:
            graph.refuse(
                f"has the category {graph.gap_text!r} in column {column.name!r}, which is also the text "
                "that stands for a gap; choose another with gap_text="
            )
        places["values_tensor"] = np.array([*range(len(categories)), *[gap] * len(gaps)])
        keys = np.array([*categories, *gaps], object)
        return graph.op("LabelEncoder", text(graph, column), keys_tensor=keys, **places)
    keys = exact_doubles(graph, column, categories)
    values = graph.column(numbers(graph, [column]), 0)
    found = graph.op("LabelEncoder", values, keys_tensor=keys, **places)
    return graph.op("Where", graph.op("IsNaN", values), gap, found)


def exact_doubles(graph: Graph, column: Column, values: Sequence[Any]) -> Any:
    for value in values:
        if not (isinstance(value, Real | np.bool_) and (float(value) == value or value != value)):
            graph.refuse(
                f"holds {value!r} for column {column.name!r}, which is neither text nor exactly a double; "
                "fit on that column as text"
            )
    return np.array(values, np.float64)


def _kind(graph: Graph, column: Column, wanted: type) -> Any:
    """Between steps, only text is flat."""
    return graph.inputs.setdefault(column.tensor, Port(wanted)).kind if column.is_input else object


def _flat(graph: Graph, column: Column, wanted: type) -> Tensor:
    if not column.tensor:
        graph.refuse("reads a column whose name is empty, which an input's cannot be")
    if _kind(graph, column, wanted) is not wanted:
        need, has = ("text", "numbers") if wanted is object else ("numbers", "text")
        graph.refuse(f"needs {need} in column {column.name!r}, which holds {has}")
    return column.tensor
