"""What estimators that are made of other estimators share."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import has_fit_parameter

from partita.dataset import lockstep
from partita.dataset.batches import fingerprint
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import Columns, DataError, joined
from partita.dataset.rows.intake import as_columns, is_frame
from partita.ml.base import Classifier, Estimator, Regressor, takes_datasets
from partita.ml.inputs import is_partitioned

_MANY_ROWS = 20_000


def members_of(estimator: Any) -> dict[str, Any]:
    """The estimators among its parameters, at any depth."""
    parameters = estimator.get_params().items()
    return {
        name: value for name, value in parameters if hasattr(value, "fit") and not isinstance(value, type)
    }


def refuse_gathering(estimator: Any) -> None:
    """Given a dataset, scikit-learn's own estimators would collect it on the driver."""
    for name, member in {"estimator": estimator, **members_of(estimator)}.items():
        if not isinstance(member, Estimator) and str(member.fit.__module__).startswith("sklearn."):
            raise DataError(
                f"{name!r} is scikit-learn's {type(member).__name__}, which cannot run on a Dataset; "
                "use an estimator of partita.ml, or pass arrays"
            )


@contextmanager
def restoring_members(estimator: Any) -> Iterator[None]:
    """If the block fails, no member is left fitted on other data than the rest."""
    before = [(member, dict(vars(member))) for member in members_of(estimator).values()]
    try:
        yield
    except BaseException:
        for member, state in before:
            vars(member).clear()
            vars(member).update(state)
        raise


def is_routing() -> bool:
    """Whether scikit-learn's metadata routing is on, so that each member says which metadata it wants."""
    return bool(get_config()["enable_metadata_routing"])


def fits_as_dataset(estimator: Any, X: Any, weights: Any, params: dict[str, Any]) -> bool:
    """If not, its members get whole arrays: some are from elsewhere, or scikit-learn routes metadata."""
    is_routed = is_routing() and (weights is not None or bool(params))
    return is_partitioned(X) or (takes_datasets(estimator) and not is_routed)


def takes_weights(estimator: Any) -> bool:
    return hasattr(estimator, "fit") and has_fit_parameter(estimator, "sample_weight")


def own_score(estimator: Any, X: Any, *y: Any, **weights: Any) -> Any:
    """Its `score`. Those of scikit-learn's mixins take only arrays, so ours stand in for a dataset."""
    for theirs, ours in ((ClassifierMixin, Classifier), (RegressorMixin, Regressor)):
        if is_partitioned(X) and getattr(estimator.score, "__func__", None) is theirs.score:
            return ours.score(estimator, X, *y, **weights)
    return estimator.score(X, *y, **weights)


def named_for(estimator: Any, X: Any) -> Any:
    """An array from an earlier step, under the names that its columns had as a dataset in the fit."""
    names = getattr(estimator, "feature_names_in_", None) if isinstance(estimator, Estimator) else None
    if names is None or is_frame(X) or is_partitioned(X) or X.shape[1:] != names.shape:
        return X
    return as_columns(X, "X").renamed(names)


def has_many_rows(X: Any) -> bool:
    """Whether making a dataset is quicker than passing whole arrays from step to step."""
    return not is_partitioned(X) and (getattr(X, "shape", None) or (0,))[0] >= _MANY_ROWS


def fit_once(step: Any, data: Dataset, params: dict[str, Any], feeds_passes: bool = False) -> Dataset:
    """Fit the step, or copy the fit of an equal one alongside, and give the result.

    That is lazy, unless it `feeds_passes` and is dear to compute in each.
    """

    def transformed() -> Dataset:
        parts = (step, *members_of(step).values()) if feeds_passes and isinstance(step, Estimator) else ()
        if any(getattr(own, "_is_dear", False) for own in parts):
            return step.fit_transform(data, **params).cache()
        return step.fit(data, **params).transform(data)

    if not lockstep.is_running():
        return transformed()
    fitted_here = False

    def fit() -> tuple[Dataset, Any]:
        nonlocal fitted_here
        fitted_here = True
        return transformed(), copy.deepcopy(step)

    result, model = lockstep.once(fingerprint((step, params, feeds_passes), [data._parts]), fit)
    if not fitted_here:
        vars(step).update(vars(copy.deepcopy(model)))
    return result


def collected(data: Dataset) -> Columns:
    """The features of a dataset that was made from arrays on the driver, in new memory."""
    return joined([columns for columns in data.compute(_features) if columns.shape[0]])


def frame_library(transformer: Any) -> str | None:
    """What `set_output` or scikit-learn's configuration asks for."""
    chosen = getattr(transformer, "_sklearn_output_config", {}).get(
        "transform", get_config()["transform_output"]
    )
    return None if chosen == "default" else chosen


def _features(part: Part) -> Columns:
    return part._records.features
