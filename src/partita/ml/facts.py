"""The first pass of every fit: it checks the data, counts it, and finds the classes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Merge
from partita.dataset.passes import merge_pair
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import ArrayColumns, DataError, SparseColumns
from partita.dataset.rows.records import Records
from partita.dataset.rows.survey import Survey, merge_surveys
from partita.ml.checks import (
    Layout,
    check_labels,
    check_values,
    check_width,
    checked_numbers,
    densified,
    in_form,
    place_text,
)
from partita.ml.inputs import Takes
from partita.ml.labels import Classes, classes_of, codes_in


class FirstPass(NamedTuple):
    """An estimator's own work in that pass. `map` gets no empty part, and classes as they were given."""

    map: Callable[[Part], Any]
    reduce: Merge
    # Whether a partial proves that X was finite, which saves a scan. `map` may then meet NaN and infinity.
    proves_finite: Callable[[Any], bool] | None = None


class Facts(NamedTuple):
    rows: int
    width: int
    names: tuple[str, ...] | None
    sparse: bool
    weight: float  # of all the rows
    weighted: bool
    target_shape: tuple[int, ...]  # of one row's target: () for a flat y
    classes: Classes | None
    partial: Any  # of the `FirstPass`


class _Seen(NamedTuple):
    survey: Survey
    weight: float = 0.0
    classes: Classes | None = None
    partial: Any = None


def examine(
    data: Dataset,
    takes: Takes,
    estimator: str,
    first: FirstPass | None = None,
    layout: Layout | None = None,
    known_classes: Any = None,
) -> tuple[Dataset, Facts]:
    """The data as an algorithm wants it, and its facts.

    A target of numbers becomes doubles, flat unless several are taken. Classes become int32 positions in
    `facts.classes.labels`; but several columns of them become doubles of 0 and 1, with no `classes`.
    """
    look = partial(_look, takes, estimator, first, layout)
    merge = partial(_merge, first and first.reduce)
    codes, seen = data._pass(look, outputs=int(takes.target == "class"), reduce=merge)
    data._learn(seen.survey)
    features, label, weight, _ = seen.survey.outline
    if not (rows := len(data)):
        raise DataError(f"X has 0 sample(s), while a minimum of 1 is required by {estimator}")
    if not seen.weight:
        raise DataError("sample_weight is zero for every row; at least one must be a non-zero number")
    classes = seen.classes if known_classes is None else seen.classes and seen.classes.among(known_classes)
    if classes is not None and len(classes.labels) < 2 and not takes.one_class:
        raise DataError(
            f"{estimator} needs two classes or more, but y has one class: {classes.labels.tolist()[0]!r}"
        )
    if (sparse := isinstance(features, SparseColumns)) and not takes.sparse:
        data, sparse = data._map(densified, None), False
    if classes is not None:
        data = data._map(partial(_with_codes, takes, classes.labels), None, codes)
    elif not _is_ready(seen.survey.outline, takes):
        data = data._map(partial(_prepared, takes), None)
    flat = label is None or classes is not None or label.flat or not takes.several_targets
    return data, Facts(
        rows,
        features.shape[1],
        features.given,
        sparse,
        seen.weight,
        weight is not None and takes.weights,
        () if flat else label.shape[1:],
        classes,
        seen.partial,
    )


def weights_of(part: Part) -> Dense:
    """Ones, if there are none."""
    weights = part.weights
    return np.ones(len(part)) if weights is None else weights


def _look(
    takes: Takes, estimator: str, first: FirstPass | None, layout: Layout | None, site: Site, records: Records
) -> Made:
    survey = Survey([records.height], records.outline(), records.bytes)
    kept: tuple[Any, ...] = (None,) * (takes.target == "class")
    if not records.height:
        return Made(kept, _Seen(survey))
    if layout:
        layout.check(records.features)
    if takes.per_column:
        check_width(records.features.shape[1], estimator)
    part = in_form(Part(records, site.number, site.argument), takes, estimator)
    weights = _checked_weights(part) if takes.weights else None
    classes = None
    if takes.target in ("number", "class"):
        if _has_classes(part, takes, estimator):
            assert records.label is not None
            check_labels(part, records.label, labels := part.y.reshape(-1))
            classes, codes = classes_of(labels, weights)
            kept = ((classes.labels, codes),)
        else:
            _check_numbers(part, takes)
    if first is None or first.proves_finite is None:
        check_values(part, takes, estimator)
    own = None
    if first is not None:
        with np.errstate(all="ignore"):
            own = first.map(part if classes is not None else _prepared(takes, part))
        if first.proves_finite and not (first.proves_finite(own) and takes.negative):
            check_values(part, takes, estimator)
    return Made(kept, _Seen(survey, len(part) if weights is None else weights.sum(), classes, own))


def _merge(reduce: Any, first: _Seen, second: _Seen) -> _Seen:
    return _Seen(
        merge_surveys(first.survey, second.survey),
        first.weight + second.weight,
        merge_pair(Classes.merge, first.classes, second.classes),
        merge_pair(reduce, first.partial, second.partial),
    )


def _checked_weights(part: Part) -> Dense | None:
    if (columns := part._records.weight) is None:
        return None
    weights = checked_numbers(part, columns, "sample_weight")[:, 0]
    if weights.min() < 0:
        raise DataError(f"sample_weight is negative {place_text(part, columns, np.argmin(weights), 0)}")
    return weights


def _has_classes(part: Part, takes: Takes, estimator: str) -> bool:
    if (label := part._records.label) is None:
        raise DataError(
            f"{estimator} requires y to be passed, but the target y is None; a Dataset needs a label"
        )
    if label.shape[1] != 1 and not takes.several_targets:
        raise DataError(f"y should be a 1d array for {estimator}, but has {label.shape[1]} columns")
    return takes.target == "class" and label.shape[1] == 1


def _check_numbers(part: Part, takes: Takes) -> None:
    assert part._records.label is not None
    numbers = checked_numbers(part, part._records.label, "y")
    if takes.target == "class" and not np.isin(numbers, (0, 1)).all():
        raise DataError("a y of several columns must hold only 0 and 1, with a column for each label")


def _is_ready(outline: Records, takes: Takes) -> bool:
    if outline.weight and not takes.weights:
        return False
    label = outline.label
    if label is None or takes.target in (None, "any"):
        return True
    return (
        type(label) is ArrayColumns
        and label.data.dtype == np.float64
        and (label.flat or takes.several_targets)
    )


def _prepared(takes: Takes, part: Part, label: ArrayColumns | None = None) -> Part:
    records = part._records
    if label is None and records.label and takes.target in ("number", "class"):
        numbers = checked_numbers(part, records.label, "y") if len(part) else np.empty(records.label.shape)
        label = ArrayColumns(numbers, None, records.label.flat or not takes.several_targets, "y")
    prepared = part._with(
        records._replace(label=label or records.label, weight=records.weight if takes.weights else None)
    )
    prepared._numbers = part._numbers
    return prepared


def _with_codes(takes: Takes, labels: Any, part: Part, own: tuple[Any, Any] | None) -> Part:
    if own is None:
        codes = np.empty(0, np.int32)
    else:
        codes = own[1] if len(own[0]) == len(labels) else codes_in(labels, own[0])[own[1]]
    return _prepared(takes, part, ArrayColumns(codes[:, None], None, True, "y"))
