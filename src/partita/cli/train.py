"""`partita train`."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

from sklearn.base import clone

from partita import ml
from partita.blocks.errors import PartitaError
from partita.blocks.spelling import counted
from partita.cli.fitting import Steps, fit, new_encoder, new_estimator, typed_settings
from partita.cli.labels import has_label, label_for_training
from partita.cli.layout import number_text, shown
from partita.cli.models import FOR_TEXT, MODELS
from partita.cli.scores import scores
from partita.cli.summaries import classes_text, listed_text, use_lines
from partita.cli.tables import check_output, is_model_file, listed_names, named_columns, opened
from partita.cli.usage import UsageError, say
from partita.dataset.rows import Dataset
from partita.ml.preparation.written import is_marker
from partita.traffic import measure_traffic

_FEWEST_TO_SCORE = 20  # rows
_HEADLINES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "r2": "R2", "rmse": "RMSE"}


def run(given: Namespace) -> None:
    _check_options(given)
    with opened(given) as table:
        check_output(given.output, table.files)
        if os.path.isfile(given.output) and os.path.getsize(given.output) and not is_model_file(given.output):
            raise UsageError(f"-o would overwrite {given.output}, which is not a model")
        as_text = [name for name, kind in given.type if kind in ("category", "text")]
        data = table.read([*as_text, *listed_names(given.ignore, table.untyped_columns)])
        if not len(data):
            raise PartitaError(f"{table.name} has no rows")
        kinds = {named_columns([name], data.columns)[0]: kind for name, kind in given.type}
        kinds |= dict.fromkeys(named_columns(given.ignore, data.columns), "unused")
        if given.label in kinds:
            raise UsageError(f"{given.label!r} is the label; --task says how to use it")
        data, task = _labelled(data, given)
        with measure_traffic() as traffic:
            steps = _fitted_steps(data, task, kinds, given)
        model: Any = ml.Pipeline(steps)
        model.traffic_ = traffic
        ml.save(model, given.output)
    say(f"saved {given.output}")


def _check_options(given: Namespace) -> None:
    tasks = MODELS[given.model].estimators
    if given.label is None and "clustering" not in tasks:
        raise UsageError("name the column to predict with --label, or find groups with --model kmeans")
    if "clustering" in tasks and (given.label is not None or given.task):
        raise UsageError(f"{given.model} takes no --label or --task; leave a column out with --ignore")
    if not 0 <= given.holdout < 1:
        raise UsageError(f"--holdout must be at least 0 and less than 1, not {given.holdout}")
    if not 0 <= given.seed < 2**32:
        raise UsageError(f"--seed must be from 0 to {2**32 - 1}")


def _labelled(data: Dataset, given: Namespace) -> tuple[Dataset, str]:
    """The rows that have a label, and the task."""
    if given.label is None:
        say(f"clustering {len(data):,} rows")
        return data, "clustering"
    label = label_for_training(data, given.label, given.task)
    if label.task not in MODELS[given.model].estimators:
        raise UsageError(f"{given.model} cannot do {label.task}; choose another --model or --task")
    if len(data.columns) == 1:
        raise PartitaError(f"the table has no column but the label {given.label!r}")
    kept = label.given_to(data).filter(has_label).cache()
    other = "regression" if label.task == "classification" else "classification"
    is_open = given.task is None and label.could_be_either
    say(
        f"{label.task} of {shown(given.label)} on {len(kept):,} rows" + f" (or give --task {other})" * is_open
    )
    if missing := len(data) - len(kept):
        markers = f", or with {listed_text(label.use.markers)}" if label.use.markers else ""
        say(f"  left out: {counted(missing, 'row')} with no label{markers}")
    return kept, label.task


def _fitted_steps(data: Dataset, task: str, kinds: dict[str, str], given: Namespace) -> Steps:
    model = MODELS[given.model]
    cleaner = ml.TableCleaner(kinds=kinds or None, max_categories=model.max_categories)
    cleaned = cleaner.fit_transform(data).cache()
    for line in use_lines(cleaner.columns_):
        say(f"  {line}")
    if any(use.kind == "text" for use in cleaner.columns_):
        model = FOR_TEXT.get(given.model, model)
    estimator = new_estimator(model, task, given.seed, typed_settings(given.set), cleaned)
    steps = [*new_encoder(model, cleaner.columns_), ("model", estimator)]
    unfitted = [(name, clone(step)) for name, step in steps]
    fit(steps, cleaned)
    if task == "classification":
        say(f"  classes: {classes_text(estimator)}")
        for marker in filter(is_marker, map(str, estimator.classes_.tolist())):
            say(f"  {marker!r} is a class; if it means that there is no label, give --missing {marker!r}")
    if task != "clustering" and given.holdout:
        say(_held_out_score(unfitted, cleaned, given.holdout, given.seed))
    return [("clean", cleaner), *steps]


def _held_out_score(steps: Steps, data: Dataset, share: float, seed: int) -> str:
    """Of a second model, so that the one that is saved learns from every row."""
    if len(data) < _FEWEST_TO_SCORE:
        return f"no held-out score: there are fewer than {_FEWEST_TO_SCORE} rows"
    try:
        train, test = ml.train_test_split(data, test_size=share, random_state=seed)
        found = scores(fit(steps, train.cache()), test.cache(), in_full=False)
    except ValueError as error:  # such as a class whose only rows were held out
        return f"no held-out score: {error}"
    figures = [
        f"{words} {number_text(float(f'{found[key]:.4g}'))}"
        for key, words in _HEADLINES.items()
        if key in found
    ]
    return f"held-out score on {counted(found['rows'], 'row')}: {', '.join(figures)}"
