"""The cleaning of a table, from values that are parsed already: ONNX cannot read "$1,200" or "3/4/2021"."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from partita import ml
from partita.dataset.rows.columns import EXACT_INTEGERS
from partita.ml.exporting.features import Column, Features, columns_of, numbers, places_among, text
from partita.ml.exporting.graph import Graph, Tensor
from partita.ml.exporting.registry import transformed
from partita.ml.preparation.uses import OTHER, ColumnUse
from partita.ml.preparation.written import BOOLEAN, POINT, doubles

_UNTRIMMED = r"(?s)[\s\v\pZ].*|.*[\s\v\pZ]"
_DAYS_FROM_MARCH_0000 = 719_468
_DAYS_IN_400_YEARS = 146_097


@transformed.of(ml.TableCleaner)
def _cleaned(graph: Graph, cleaner: Any, features: Features) -> Features:
    result: list[Column] = []
    for use, column in zip(cleaner.columns_, features, strict=True):
        if use.kind == "text":
            graph.refuse(f"reads column {use.name!r} as free text; leave it out, or use it as a category")
        if use.kind == "category":
            result.append(Column(use.name, _pooled(graph, use, column)))
        elif use.outputs:
            values = _finite(graph, column)
            parts = [values] if use.kind == "number" else _calendar(graph, values)[: len(use.outputs)]
            result += columns_of(graph.beside(*parts), use.outputs)
    return result


def _finite(graph: Graph, column: Column) -> Tensor:
    """Infinity is a gap."""
    values = numbers(graph, [column])
    return graph.op("Where", graph.op("IsInf", values), np.nan, values)


def _pooled(graph: Graph, use: ColumnUse, column: Column) -> Tensor:
    """Text, which is empty for a gap."""
    count = len(use.categories)
    if use.form:  # they were numbers or booleans
        written = pa.array(use.categories, pa.large_string())
        keys = np.fmax(doubles(written, POINT), doubles(written, BOOLEAN))
        if not (np.abs(keys) < EXACT_INTEGERS).all():
            graph.refuse(f"has categories in column {use.name!r} that a double cannot tell apart")
        (column,) = columns_of(_finite(graph, column), [use.name])
        places = places_among(graph, column, keys.tolist(), count, count + 1)
    else:
        untrimmed = graph.op("RegexFullMatch", text(graph, column), pattern=_UNTRIMMED)
        places = places_among(graph, column, use.categories, count, count + 1)
        places = graph.op("Where", graph.op("Equal", text(graph, column), graph.text("")), count, places)
        places = graph.failing_if(untrimmed, f"trim the blanks around the text of {use.name!r}", places)
    return graph.op("Gather", np.array([*use.categories, "", OTHER], object), places)


def _calendar(graph: Graph, days: Tensor) -> list[Tensor]:
    """Days from 1970, the month, the weekday and the hour. Years begin in March, after a leap day."""
    op, gaps = graph.op, graph.op("IsNaN", days)
    floor = op("Floor", op("Where", gaps, 0.0, days))
    whole = graph.cast(floor, np.int64)
    day = op("Mod", op("Add", whole, _DAYS_FROM_MARCH_0000), _DAYS_IN_400_YEARS)
    for length, usual in ((36_524, 3), (1461, 24), (365, 3)):  # the last century or year may have a day more
        day = op("Sub", day, op("Mul", op("Min", op("Div", day, length), usual), length))
    from_march = op("Div", op("Add", op("Mul", day, 5), 2), 153)
    month = op("Add", op("Mod", op("Add", from_march, 2), 12), 1)
    weekday = op("Mod", op("Add", whole, 3), 7)
    hour = op("Div", op("Round", op("Mul", op("Mul", op("Sub", days, floor), 24.0), 1e6)), 1e6)
    return [days, *(op("Where", gaps, np.nan, graph.cast(own)) for own in (month, weekday)), hour]
