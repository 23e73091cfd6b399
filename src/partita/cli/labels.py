"""A table's label: the task that it sets, and its values in the type that the task needs."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from partita.blocks.errors import PartitaError
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import TableColumns
from partita.ml.preparation.profiles import FEW, Profile, comparable, profiles_of
from partita.ml.preparation.uses import ColumnUse, in_form
from partita.ml.preparation.written import BOOLEAN, NUMBER_FORMS, POINT, as_text

_MOST_NUMBERED_CLASSES = 20
# Unlike NA, None or unknown, these are nobody's name for a class.
_NO_CLASS = {"?", "n/a", "#n/a", "<na>", "null", "nan", "\\n"}


class Label(NamedTuple):
    use: ColumnUse
    type: Any  # Arrow's
    task: str
    could_be_either: bool = False

    def given_to(self, data: Dataset) -> Dataset:
        """The dataset with this column as its label, in which a gap is null."""
        return data.map(partial(_with_label, self))


def has_label(part: Part) -> Any:
    assert part._records.label is not None
    return np.asarray(part._records.label.table().column(0).is_valid(), bool)


def label_for_training(data: Dataset, name: str, task: str | None) -> Label:
    profile = _profile(data, name)
    form = profile.evident_form()
    parsed = profile.forms[form] if form in NUMBER_FORMS else None
    classes = (
        len(profile.few.counts) - (len(parsed.strays.counts) if parsed else 0) if profile.few else FEW + 1
    )
    if classes == 1:
        raise PartitaError(f"the label {name!r} has one value in every row, so there is nothing to learn")
    if task is None:
        is_coded = (
            parsed and parsed.is_whole and classes <= min(_MOST_NUMBERED_CLASSES, max(2, profile.present / 3))
        )
        task = "classification" if parsed is None or is_coded else "regression"
    if task == "regression":
        return Label(
            _as_numbers(name, profile),
            pa.float64(),
            task,
            classes <= FEW and bool(parsed and parsed.is_whole),
        )
    if classes > FEW:
        raise PartitaError(
            f"the label {name!r} has over {FEW:,} different values, which is too many classes"
            + "; if they are numbers, --task regression names a value that is not" * (parsed is None)
        )
    if form and parsed and parsed.is_whole and max(-parsed.low, parsed.high) < 2.0**63:
        return Label(
            in_form(name, profile, form), pa.bool_() if form == BOOLEAN else pa.int64(), task, classes > 2
        )
    return Label(ColumnUse(name, "category", markers=_gap_words(profile)), pa.large_string(), task)


def label_for_scoring(data: Dataset, name: str, classes: Any) -> Label:
    """In the type of the model's `classes`, which are None for regression."""
    profile = _profile(data, name)
    if classes is None:
        return Label(_as_numbers(name, profile), pa.float64(), "regression")
    if classes.dtype.kind not in "biuf":
        known = tuple(map(str, classes.tolist()))
        markers = tuple(word for word in _gap_words(profile) if word not in known)
        use = ColumnUse(name, "category", markers=markers, categories=known)
        return Label(use, pa.large_string(), "classification")
    return Label(_as_numbers(name, profile), pa.from_numpy_dtype(classes.dtype), "classification")


def _profile(data: Dataset, name: str) -> Profile:
    (profile,) = profiles_of(data.select([name]))
    if not profile.present:
        raise PartitaError(f"the label {name!r} has no values")
    return profile


def _gap_words(profile: Profile) -> tuple[str, ...]:
    words = as_text(profile.few.values).to_pylist() if profile.few else []
    return tuple(sorted(word for word in words if word.lower() in _NO_CLASS))


def _as_numbers(name: str, profile: Profile) -> ColumnUse:
    form = profile.evident_form()
    return in_form(name, profile, form) if form in NUMBER_FORMS else ColumnUse(name, "number", POINT)


def _with_label(label: Label, part: Part) -> Part:
    use, column = label.use, part.table.column(label.use.name)
    if use.kind == "category":
        values = use.spelt(column)
        values = pc.if_else(pc.is_in(values, pa.array(use.markers, values.type)), None, values)
    elif pa.types.is_integer(column.type) and pa.types.is_integer(label.type):  # a double might round them
        values = comparable(column)
    else:
        values = pa.array(use.numbers(column, part._start), from_pandas=True)
    try:
        labels = TableColumns(
            pa.table({use.name: values.cast(label.type, label.type != pa.float64())}), flat=True
        )
    except pa.ArrowInvalid:
        raise PartitaError(
            f"the label {use.name!r} has fractions, but the classes are whole numbers"
        ) from None
    return part.replace(y=labels).select([name for name in part.columns if name != use.name])
