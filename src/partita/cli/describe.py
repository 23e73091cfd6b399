"""`partita describe`."""

from __future__ import annotations

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from partita import ml, stats
from partita.blocks.spelling import counted
from partita.cli.fitting import feature_text
from partita.cli.layout import json_text, number_text, shown, table_text
from partita.cli.saved import cleaner_of
from partita.cli.summaries import listed_text, use_lines
from partita.cli.tables import is_model_file, opened
from partita.dataset.rows import Dataset, Part
from partita.ml.preparation.profiles import FEW, Profile, profiles_of
from partita.ml.preparation.uses import ColumnUse, choose_uses, in_form
from partita.ml.preparation.written import BOOLEAN, as_text

_FIGURES = ("min", "median", "max", "mean", "std")
_COMMONEST, _IMPORTANT = 3, 8


def run(given: Namespace) -> None:
    if len(given.data) == 1 and is_model_file(given.data[0]):
        facts, text = _of_model(ml.load(given.data[0]))
    else:
        with opened(given) as table:
            facts = _of_table(table.read(insists=True))
        text = _table_text(facts)
    print(json_text(facts) if given.json else text)


def _of_table(data: Dataset) -> dict[str, Any]:
    profiles = profiles_of(data)
    uses = choose_uses(data, {}, 1, profiles)
    columns = {use.name: _of_column(use, own, len(data)) for use, own in zip(uses, profiles, strict=True)}
    forms = zip(data.columns, profiles, map(Profile.evident_form, profiles), strict=True)
    if measured := [
        in_form(name, profile, form) for name, profile, form in forms if form and form != BOOLEAN
    ]:
        numbers = data.map(partial(_numbers, measured)).cache()
        summary = stats.summary(numbers)
        figures = zip(
            summary.min, stats.quantiles(numbers, 0.5), summary.max, summary.mean, summary.std, strict=True
        )
        for use, values, gaps in zip(measured, figures, summary.gaps.tolist(), strict=True):
            spelt = map(float, values) if use.kind == "number" else map(_date_text, values[:3])
            columns[use.name] |= {"gaps": gaps, **dict(zip(_FIGURES, spelt, strict=False))}
    return {"rows": len(data), "columns": list(columns.values())}


def _numbers(uses: list[ColumnUse], part: Part) -> Any:
    table = part.table
    return np.column_stack([use.numbers(table.column(use.name)) for use in uses])


def _date_text(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))


def _of_column(use: ColumnUse, profile: Profile, rows: int) -> dict[str, Any]:
    few, kind = profile.few and profile.few.sorted(), "boolean" if use.form == BOOLEAN else use.kind
    kind = use.reason.removeprefix("looks like an ") or kind
    distinct = few and len(few.counts) - len(use.markers)
    facts = {"name": use.name, "kind": kind, "gaps": rows - profile.present, "distinct": distinct}
    if few and kind in ("category", "boolean", "constant"):
        top = few.take(np.argsort(-few.counts, kind="stable")[:_COMMONEST])
        facts["commonest"] = dict(zip(as_text(top.values).to_pylist(), top.counts.tolist(), strict=True))
    return facts


def _table_text(facts: dict[str, Any]) -> str:
    rows = [["column", "kind", "gaps", "distinct", *_FIGURES, "commonest"]]
    for column in facts["columns"]:
        distinct = f">{FEW}" if column["distinct"] is None else str(column["distinct"])
        figures = [column.get(key, "") for key in _FIGURES]
        commonest = (f"{shown(value, 16)} ({count})" for value, count in column.get("commonest", {}).items())
        texts = [own if isinstance(own, str) else number_text(own) for own in figures]
        rows.append(
            [
                shown(column["name"]),
                shown(column["kind"]),
                str(column["gaps"]),
                distinct,
                *texts,
                ", ".join(commonest),
            ]
        )
    heading = f"{facts['rows']:,} row{'s' * (facts['rows'] != 1)}, {counted(len(facts['columns']), 'column')}"
    return f"{heading}\n{table_text(rows, left=(0, 1, len(rows[0]) - 1))}"


def _of_model(model: Any) -> tuple[dict[str, Any], str]:
    if not isinstance(model, ml.Estimator):
        return {"model": type(model).__name__}, f"a {type(model).__name__}, which is not an estimator"
    last: Any = model[-1] if isinstance(model, ml.Pipeline) else model
    cleaner, facts = cleaner_of(model), {"model": " ".join(repr(last).split())}
    known: dict[str, Any] = {
        "task": "classification" if is_classifier(model) else "regression" if is_regressor(model) else None,
        "label": cleaner and cleaner.label_name_,
        "classes": last.classes_.tolist() if hasattr(last, "classes_") else None,
        "steps": [type(step).__name__ for _, step in getattr(model, "steps", ())],
        "features": None if cleaner else list(getattr(model, "feature_names_in_", ())),
    }
    names = getattr(last, "feature_names_in_", None)
    if names is not None and hasattr(last, "feature_importances_"):
        weights = last.feature_importances_
        known["important"] = {
            feature_text(names[j], cleaner.columns_ if cleaner else ()): round(float(weights[j]), 3)
            for j in np.argsort(-weights)[:_IMPORTANT]
        }
    facts |= {key: value for key, value in known.items() if value}
    lines = [f"{key}: {_fact_text(value)}" for key, value in facts.items()]
    if cleaner is None:
        return facts, "\n".join(lines)
    columns = [{"name": use.name, "kind": use.kind} for use in cleaner.columns_]
    return {**facts, "columns": columns}, "\n".join([*lines, *use_lines(cleaner.columns_)])


def _fact_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} ({weight})" for name, weight in value.items()]
    return listed_text(value) if isinstance(value, list) else shown(value, 400)
