"""The metrics that suit a model."""

from __future__ import annotations

import warnings
from typing import Any

from sklearn.base import is_classifier
from sklearn.exceptions import UndefinedMetricWarning

from partita import ml
from partita.cli.labels import has_label
from partita.dataset.rows import Dataset

_SILHOUETTE_ROWS = 2000


def scores(model: Any, data: Dataset, in_full: bool = True) -> dict[str, Any]:
    """On the rows that have a label. A precision with no predictions to count is 0, without a warning."""
    predicted = model.predict(data).filter(has_label).cache()
    found: dict[str, Any] = {"rows": len(predicted)}
    metrics: dict[str, Any]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        warnings.filterwarnings("ignore", "y_pred contains classes not in y_true")
        if not is_classifier(model):
            metrics = {"r2": ml.r2_score, "rmse": ml.root_mean_squared_error, "mae": ml.mean_absolute_error}
        else:
            metrics = {"accuracy": ml.accuracy_score, "balanced_accuracy": ml.balanced_accuracy_score}
        found |= {name: float(metric(predicted, predicted)) for name, metric in metrics.items()}
        return found | _by_class(model, data, predicted) if in_full and is_classifier(model) else found


def _by_class(model: Any, data: Dataset, predicted: Dataset) -> dict[str, Any]:
    classes = model.classes_
    columns = ml.precision_recall_fscore_support(predicted, predicted, labels=classes)
    by_class = [
        {"class": label, "precision": precision, "recall": recall, "f1": f1, "rows": int(rows)}
        for label, precision, recall, f1, rows in zip(
            *(own.tolist() for own in (classes, *columns)), strict=True
        )
    ]
    found: dict[str, Any] = {}
    counts = [own["rows"] for own in by_class]
    if strangers := len(predicted) - sum(counts):
        warnings.warn(f"{strangers:,} of the rows have a class that the model never saw", stacklevel=1)
    elif hasattr(model, "predict_proba"):
        chances = model.predict_proba(data).filter(has_label).cache()
        found["log_loss"] = float(ml.log_loss(chances, chances, labels=classes))
        if len(classes) == 2 and all(counts):
            found["roc_auc"] = float(ml.roc_auc_score(chances, chances.select([1])))
    return found | {"classes": by_class}


def cluster_scores(model: Any, data: Dataset) -> dict[str, Any]:
    features = (
        model[:-1].transform(data).cache() if isinstance(model, ml.Pipeline) and len(model) > 1 else data
    )
    last = model[-1] if isinstance(model, ml.Pipeline) else model
    sampled: dict[str, Any] = {"sample_size": min(_SILHOUETTE_ROWS, len(data)), "random_state": 0}
    silhouette = ml.silhouette_score(features, last.predict(features), **sampled)
    return {"rows": len(data), "inertia": -float(last.score(features)), "silhouette": float(silhouette)}
