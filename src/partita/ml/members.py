"""Fitting other estimators on some of the rows, whether they take datasets or only arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import _num_samples

from partita.blocks.foreign import unmasked
from partita.blocks.matrices import is_scipy
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.intake import checked_sparse, is_frame
from partita.dataset.rows.records import Records, joined_records
from partita.ml.base import takes_datasets
from partita.ml.composing import members_of, refuse_gathering, takes_weights
from partita.ml.inputs import Takes, as_dataset, features_of, is_partitioned
from partita.ml.labels import codes_in


class Rows:
    """The arguments of a fit as one dataset, `data`, which its caller filters, weighs and labels.

    If some member takes only arrays, the features of `data` are the rows' positions in `X`.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, members: Sequence[Any], takes: Takes) -> None:
        has_arrays = not (is_partitioned(X) or isinstance(y, str) or isinstance(sample_weight, str))
        for member in members:
            if get_tags(member).input_tags.pairwise:
                raise DataError(
                    f"{type(member).__name__} takes precomputed pairs of rows, which are not split"
                )
            if sample_weight is not None:
                check_weighs(member)
            if not has_arrays:
                refuse_gathering(member)
        self.X: Any = X if has_arrays else None
        self.y: Any = y if has_arrays else None
        self.is_direct = not has_arrays or all(map(takes_datasets, members))
        features = X if self.is_direct else np.arange(_num_samples(X))[:, None]
        self.data = as_dataset(
            features, y, sample_weight, replace(takes, documents=takes.documents and self.is_direct)
        )

    def together(self, algorithms: Iterable[Callable[[], Any]]) -> list[Any]:
        """Members that take arrays run in turn, since each needs its own copy of the rows."""
        if not self.is_direct:
            return [algorithm() for algorithm in algorithms]
        with config_context():  # the members' own contexts overlap, and would leave their settings behind
            return together(algorithms)

    def fit(self, member: Any, data: Dataset, columns: Any = None, /, **params: Any) -> Any:
        """The member, fitted on some `data` made of ours, and on only these `columns`."""
        if self.is_direct:
            member.fit(with_columns(data, columns), **params)
        else:
            y, weights = targets_of(data)
            if weights is not None and takes_weights(member):
                params["sample_weight"] = weights
            member.fit(self._features(data, columns), *[y][: y is not None], **params)
        return member

    def apply(self, method: Callable[[Any], Any], data: Dataset, columns: Any = None) -> Dataset:
        """`data`, with the output of a fitted member's method as its features."""
        output = method(with_columns(data, columns) if self.is_direct else self._features(data, columns))
        return data.combine(_features_of, output)

    def _features(self, data: Dataset, columns: Any) -> Any:
        return with_columns(rows_at(self.X, data.to_numpy()[:, 0]), columns)


def joint_takes(members: Sequence[Any]) -> Takes:
    """What all the members accept."""
    tags = [get_tags(member).input_tags for member in members]
    own = [getattr(member, "_takes", Takes()) for member in members]
    return Takes(
        "any",
        several_targets=True,
        sparse=all(each.sparse for each in tags),
        gaps=all(each.allow_nan for each in tags),
        negative=not any(each.positive_only for each in tags),
        text=any(each.text for each in own),
        documents=any(each.documents for each in own),
    )


def weighs(member: Any) -> bool:
    """Whether weights reach each model in it. A pipeline takes them even if its last step does not."""
    models = [own for own in members_of(member).values() if hasattr(own, "predict")]
    return all(map(takes_weights, (member, *models)))


def check_weighs(member: Any) -> None:
    if not weighs(member):
        raise DataError(f"the rows have weights, but {type(member).__name__} takes no sample_weight")


def rows_at(values: Any, positions: Any) -> Any:
    if is_scipy(values) and values.ndim == 2:
        checked_sparse(values, "X")  # before SciPy follows its indices
    return None if values is None else _safe_indexing(indexable(unmasked(values))[0], positions)


def targets_of(data: Dataset) -> tuple[Any, Any]:
    """Copies of the labels and weights of a dataset that was made of arrays."""
    whole = Part(joined_records(data.compute(_without_features)), 0, 0)
    return tuple(None if own is None else own.copy() for own in (whole.y, whole.weights))  # type: ignore[return-value]


def with_columns(X: Any, columns: Any) -> Any:
    """Some features of a dataset, a frame or an array; all of them for None."""
    if columns is None:
        return X
    if isinstance(X, Dataset):
        return X._by_rows(partial(_picked, columns))
    return _safe_indexing(X if is_frame(X) else features_of(X, Takes(text=True)).data, columns, axis=1)


def joined(function: Callable[..., Any], X: Any, outputs: Iterable[Any], names: Any = None) -> Any:
    """`function(arrays)` of the members' outputs for X: lazily for a dataset, and else one at a time."""
    if isinstance(X, Dataset):
        return X._by_rows(partial(_of_values, function), *outputs, names=names)
    return function(iter(outputs))


def in_columns(classes: Any, own: Any, probabilities: Any) -> Any:
    """A member's probabilities, with zeros for the classes that were not in its rows."""
    if len(own) == len(classes):
        return probabilities
    spread = np.zeros((len(probabilities), len(classes)))
    spread[:, codes_in(classes, own)] = probabilities
    return spread


def _features_of(part: Part, other: Part) -> Part:
    return part._with(part._records._replace(features=other._records.features))


def _without_features(part: Part) -> Records:
    return part._records._replace(features=part._records.features.pick([]))


def _picked(columns: Any, part: Part) -> Part:
    picked = part._records.features.pick(list(columns))
    if part._records.features.given is None:
        picked.given = None  # as in an array
    return part.replace(X=picked)


def _of_values(function: Callable[..., Any], part: Part, *outputs: Part) -> Any:
    return function(output.values for output in outputs)
