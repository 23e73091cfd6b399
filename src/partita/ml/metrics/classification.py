"""Metrics of predicted classes. A partial is a few numbers for each class."""

from __future__ import annotations

from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.room import check_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import REAL_KINDS, DataError
from partita.ml.labels import classes_of, codes_in
from partita.ml.metrics.pairs import (
    check_choice,
    measured,
    paired,
    predicted_labels,
    true_labels,
    undefined,
)


class _Table(NamedTuple):
    """Weights with a row for each sorted label. `_square` ones have a column for each too."""

    labels: Any
    cells: Any
    multilabel: bool = False

    def rows_of(self, wanted: Any) -> Any:
        """Zeros for a label that was not seen."""
        places = {label: place for place, label in enumerate(self.labels.tolist())}
        padded = np.vstack([self.cells, np.zeros(self.cells.shape[1])])
        return padded[[places.get(label, -1) for label in np.asarray(wanted).tolist()]]

    def square_of(self, wanted: Any) -> Any:
        _check_square(wanted)
        return self._replace(cells=self.rows_of(wanted).T).rows_of(wanted).T


def accuracy_score(y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None) -> float:
    """The share of the rows that are right; with several labels, right in all of them."""
    right, weight = measured(paired(y_true, y_pred, sample_weight), _right, add)
    return float(right / weight if normalize else right)


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, normalize: str | None = None
) -> Any:
    """A row for each true class and a column for each predicted one: whole numbers, if they all are."""
    check_choice("normalize", normalize, None, "true", "pred", "all")
    measure = partial(_confusion, None if labels is None else set(np.asarray(labels).tolist()))
    table = measured(paired(y_true, y_pred, sample_weight), measure, partial(_merged, _Table.square_of))
    if labels is not None and not table.rows_of(labels).any():
        raise DataError("at least one of the labels must be in y_true")
    cells = table.cells if labels is None else table.square_of(labels)
    if normalize:
        totals = cells.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
        return cells / np.where(totals > 0, totals, 1)
    return cells if (cells % 1).any() else cells.astype(np.int64)


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: tuple[str, ...] = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Any]:
    """All four in one pass. The support is None when they are averaged."""
    check_choice("average", average, None, "binary", "micro", "macro", "weighted", "samples")
    if zero_division == zero_division:
        check_choice("zero_division", zero_division, "warn", 0, 1)
    pair = paired(y_true, y_pred, sample_weight)
    if average == "samples":
        sums, defined, lacking = measured(pair, partial(_by_row, beta, labels), add)
    else:
        tallies = _tallies_for(pair, labels, pos_label, average)
        ratios, known = _ratios(beta, *tallies.T)
        support = tallies[:, 2]
        shares = support if average == "weighted" and support.any() else np.ones(len(support))
        sums, defined, lacking = ratios @ shares, known @ shares, ~known @ shares
    for name, weight in zip(("precision", "recall", "f-score"), lacking, strict=True):
        if weight and zero_division == "warn" and name in warn_for:
            undefined(f"{name} is ill-defined where nothing is counted, and is set to 0; see zero_division")
    filler = 0.0 if zero_division == "warn" else float(zero_division)
    if average is None:
        precision, recall, score = np.where(known, ratios, filler)
        return precision, recall, score, support if (support % 1).any() else support.astype(np.int64)
    with np.errstate(invalid="ignore"):
        means = sums / defined if np.isnan(filler) else (sums + filler * lacking) / (defined + lacking)
    return float(means[0]), float(means[1]), float(means[2]), None


def _one_of(place: int, name: str, summary: str) -> Any:
    def metric(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = 1,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: Any = "warn",
    ) -> Any:
        return precision_recall_fscore_support(
            y_true,
            y_pred,
            labels=labels,
            pos_label=pos_label,
            average=average,
            warn_for=(("precision", "recall", "f-score")[place],),
            sample_weight=sample_weight,
            zero_division=zero_division,
        )[place]

    metric.__name__ = metric.__qualname__ = name
    metric.__doc__ = summary
    return metric


precision_score = _one_of(0, "precision_score", "The share of the rows predicted as a class that are of it.")
recall_score = _one_of(1, "recall_score", "The share of a class's rows that are predicted as it.")
f1_score = _one_of(2, "f1_score", "The harmonic mean of precision and recall.")


def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes that occur. If `adjusted`, chance scores 0."""
    hits, _, actual = _tallies_for(paired(y_true, y_pred, sample_weight), None, None, None).T
    recalls = hits[actual > 0] / actual[actual > 0]
    chance = np.float64(adjusted / len(recalls))
    return float((recalls.mean() - chance) / (1 - chance))


def _both(part: Part) -> tuple[Any, Any]:
    truth, predicted = true_labels(part), predicted_labels(part)
    if truth.shape != predicted.shape:
        widths = [own.size // len(own) for own in (truth, predicted)]
        raise DataError(f"y_true has {widths[0]} column(s), but y_pred has {widths[1]}")
    if truth.ndim == 1 and isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise DataError(
            f"the labels mix text and numbers: {truth[0]!r} in y_true, {predicted[0]!r} in y_pred"
        )
    return truth, predicted


def _right(part: Part, weights: Any) -> Any:
    same = np.equal(*_both(part))
    return np.array([weights @ (same if same.ndim == 1 else same.all(axis=1)), weights.sum()])


def _coded(truth: Any, predicted: Any) -> tuple[Any, Any, Any]:
    kind = None if truth.dtype.kind in REAL_KINDS + "U" else object
    classes, codes = classes_of(np.concatenate([truth, predicted], dtype=kind))
    return classes.labels, codes[: len(truth)], codes[len(truth) :]


def _check_square(labels: Any) -> None:
    check_dense((len(labels), len(labels)), "a {} confusion matrix", copies=3)


def _confusion(wanted: set[Any] | None, part: Part, weights: Any) -> _Table:
    truth, predicted = _both(part)
    if truth.ndim == 2:
        raise DataError("a confusion matrix is for one label a row, not for a column for each label")
    labels, rows, columns = _coded(truth, predicted)
    if wanted is not None:  # the others, which may be very many, are counted under the first of them
        is_wanted = np.array([label in wanted for label in labels.tolist()])
        stand_ins = np.where(is_wanted, np.arange(len(labels)), is_wanted.argmin())
        kept, places = np.unique(stand_ins, return_inverse=True)
        labels, rows, columns = labels[kept], places[rows], places[columns]
    _check_square(labels)
    cells = np.bincount(rows * np.intp(len(labels)) + columns, weights, len(labels) ** 2)
    return _Table(labels, cells.reshape(len(labels), -1))


def _tallies(part: Part, weights: Any) -> _Table:
    """Each label's hits, predictions and occurrences."""
    truth, predicted = _both(part)
    if truth.ndim == 2:
        sums = [weights @ marked for marked in (truth & predicted, predicted, truth)]
        return _Table(np.arange(truth.shape[1]), np.column_stack(sums), True)
    labels, truth, predicted = _coded(truth, predicted)
    counted = (truth, weights * (truth == predicted)), (predicted, weights), (truth, weights)
    return _Table(labels, np.column_stack([np.bincount(*own, len(labels)) for own in counted]))


def _merged(spread: Any, first: _Table, second: _Table) -> _Table:
    labels = np.union1d(first.labels, second.labels)
    return first._replace(labels=labels, cells=spread(first, labels) + spread(second, labels))


def _tallies_for(pair: Dataset, labels: Any, pos_label: Any, average: str | None) -> Any:
    table = measured(pair, _tallies, partial(_merged, _Table.rows_of))
    seen = table.labels.tolist()
    if average == "binary":
        if table.multilabel or len(seen) > 2:
            kind = "multilabel" if table.multilabel else "multiclass"
            raise DataError(f"the target is {kind}, but average='binary'; choose another average")
        if pos_label not in seen and (
            len(seen) == 2 or isinstance(pos_label, str) != isinstance(seen[0], str)
        ):
            raise DataError(f"pos_label={pos_label!r} is not among the labels {seen}")
        labels = [pos_label]
    elif table.multilabel and labels is not None:
        codes_in(table.labels, np.asarray(labels))  # refuses a column that is not there
    tallies = table.cells if labels is None else table.rows_of(labels)
    return tallies.sum(axis=0, keepdims=True) if average == "micro" else tallies


def _ratios(beta: float, hits: Any, predicted: Any, actual: Any) -> tuple[Any, Any]:
    """Precision, recall and F-score, each 0 where it is not defined; and where it is."""
    share = 1 / (1 + beta**2)
    totals = np.array([predicted, actual, share * predicted + (1 - share) * actual])
    return hits / np.where(totals > 0, totals, 1), totals > 0


def _by_row(beta: float, labels: Any, part: Part, weights: Any) -> Any:
    truth, predicted = _both(part)
    if truth.ndim == 1:
        raise DataError("average='samples' is for multilabel targets; use accuracy_score")
    if labels is not None:
        truth, predicted = truth[:, labels], predicted[:, labels]
    ratios, known = _ratios(beta, *(own.sum(axis=1) for own in (truth & predicted, predicted, truth)))
    return np.array([ratios @ weights, known @ weights, ~known @ weights])
