"""`partita evaluate`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from sklearn.base import is_classifier, is_regressor

from partita.blocks.errors import PartitaError
from partita.blocks.spelling import counted
from partita.cli.labels import label_for_scoring
from partita.cli.layout import json_text, number_text, shown, table_text
from partita.cli.saved import cleaner_of, features_for, load_predictor, typed_columns
from partita.cli.scores import cluster_scores, scores
from partita.cli.tables import opened
from partita.cli.usage import UsageError, say


def run(given: Namespace) -> None:
    model = load_predictor(given.model, given.data)
    name = given.label or getattr(cleaner_of(model), "label_name_", None)
    is_supervised = is_classifier(model) or is_regressor(model)
    if is_supervised and name is None:
        raise UsageError(f"{given.model} does not hold the name of its label; give --label")
    classes = model.classes_ if is_classifier(model) else None
    has_text_label = classes is not None and classes.dtype.kind not in "biuf"
    with opened(given) as table:
        typed = typed_columns(model, table) | {name}
        data = table.read(set(table.untyped_columns) - typed | ({name} if has_text_label and name else set()))
        if not len(data):
            raise PartitaError(f"{table.name} has no rows")
        if is_supervised and name:
            labelled = label_for_scoring(data, name, classes).given_to(data)
            found = scores(model, features_for(model, labelled, (), table.name))
        else:
            found = cluster_scores(model, features_for(model, data, (), table.name))
        if missing := len(data) - found["rows"]:
            say(f"left out: {counted(missing, 'row')} with no label")
    print(json_text(found) if given.json else _text(found))


def _text(found: dict[str, Any]) -> str:
    text = table_text(
        [[key, number_text(value)] for key, value in found.items() if key != "classes"], left=(0, 1)
    )
    if "classes" not in found:
        return text
    rows = [
        [shown(own["class"]), *(f"{own[key]:.3f}" for key in ("precision", "recall", "f1")), str(own["rows"])]
        for own in found["classes"]
    ]
    return f"{text}\n\n{table_text([list(found['classes'][0]), *rows])}"
