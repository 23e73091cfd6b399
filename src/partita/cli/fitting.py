"""The steps that follow the cleaning of a table, for each model that `train` offers."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from partita import ml, stats
from partita.cli.models import Model
from partita.cli.usage import UsageError
from partita.dataset.rows import Dataset
from partita.language.signatures import did_you_mean
from partita.ml.inputs import label_of
from partita.ml.preparation.uses import ColumnUse

Steps = list[tuple[str, Any]]

_MOST_LEAVES = 20_000  # or a tree, and the traffic of its fit, would grow with the rows


def typed_settings(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A value is a Python literal, or else text."""
    named = {"true": True, "false": False, "none": None}

    def value(text: str) -> Any:
        try:
            return named[text.lower()] if text.lower() in named else ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            return text

    return {name: value(text) for name, text in pairs}


def new_estimator(model: Model, task: str, seed: int, settings: dict[str, Any], data: Dataset) -> Any:
    estimator = getattr(ml, model.estimators[task])()
    known, kind = estimator.get_params(), type(estimator).__name__
    for name in settings.keys() - known.keys():
        hint = did_you_mean(name, known) or f"; it has {', '.join(known)}"
        raise UsageError(f"--set: {kind} has no parameter {name!r}{hint}")
    defaults = {"random_state": seed, **model.defaults}
    if known.get("min_samples_leaf") == 1:
        defaults["min_samples_leaf"] = max(1, len(data) // _MOST_LEAVES)
    if "n_neighbors" in known:
        defaults["n_neighbors"] = min(known["n_neighbors"], len(data))
    if kind == "SVR":  # its own defaults suit a label whose spread is 1
        spread = _centre_and_spread(data)[1]
        defaults |= {"C": spread, "epsilon": spread / 10}
    estimator.set_params(**{name: value for name, value in defaults.items() if name in known} | settings)
    try:
        estimator._validate_params()
    except ValueError as error:
        raise UsageError(f"--set: {error}") from None
    return estimator


def new_encoder(model: Model, uses: Sequence[ColumnUse]) -> Steps:
    """What turns cleaned columns into those that the model takes, if it needs a step for that."""
    numbers = [name for use in uses if use.kind in ("number", "date") for name in use.outputs]
    categories = [use.name for use in uses if use.kind == "category"]
    words = [
        (f"words{number}", ml.TfidfVectorizer(max_features=model.max_words, sublinear_tf=True), use.name)
        for number, use in enumerate(use for use in uses if use.kind == "text")
    ]
    if model.features == "as they are":
        if not words:
            return []
        plain: list[Any] = [("columns", "passthrough", numbers + categories)]
    else:
        is_sparse = model.features == "sparse"
        filling = ml.SimpleImputer(strategy="median", add_indicator=is_sparse, keep_empty_features=True)
        plain = [
            ("numbers", ml.make_pipeline(filling, ml.StandardScaler()), numbers),
            ("categories", ml.OneHotEncoder(), categories),
        ]
    groups = [group for group in plain if group[2]] + words
    return [("encode", ml.ColumnTransformer(groups, sparse_threshold=0.3 * (model.features == "sparse")))]


def feature_text(name: str, uses: Sequence[ColumnUse]) -> str:
    """The name of a feature that a tree sees, with the user's column in place of the encoder's group."""
    texts = [use.name for use in uses if use.kind == "text"]
    groups = {"columns": ""} | {f"words{number}": f"{text}: " for number, text in enumerate(texts)}
    group, _, own = name.partition("__")
    return groups[group] + own if texts and group in groups else name


def fit(steps: Steps, data: Dataset) -> Any:
    """The pipeline of these steps. Unlike its own `fit`, this stores what the last step reads."""
    *leading, (_, estimator) = steps
    for _, step in leading:
        data = step.fit_transform(data).cache()
    if type(estimator).__name__ == "MLPRegressor":
        # Its steps are too short to reach a label in the thousands. The last layer is linear, and can.
        centre, spread = _centre_and_spread(data)
        estimator.fit(data.map(lambda part: part.replace(y=(part.y - centre) / spread)))
        estimator.coefs_[-1] = estimator.coefs_[-1] * spread
        estimator.intercepts_[-1] = estimator.intercepts_[-1] * spread + centre
    else:
        estimator.fit(data)
    return ml.Pipeline(steps)


def _centre_and_spread(data: Dataset) -> tuple[float, float]:
    summary = stats.summary(label_of(data), ddof=0)
    return float(summary.mean[0]), float(summary.std[0]) or 1.0
