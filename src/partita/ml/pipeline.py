"""Steps in a row, each of which runs inside the passes of the next."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import sklearn.pipeline
from sklearn.utils.metaestimators import available_if

from partita.dataset.rows import Dataset
from partita.dataset.rows.columns import Columns
from partita.dataset.rows.intake import as_columns
from partita.ml.base import Estimator, _as_given, takes_datasets
from partita.ml.composing import (
    collected,
    fit_once,
    fits_as_dataset,
    frame_library,
    has_many_rows,
    is_routing,
    members_of,
    named_for,
    own_score,
    refuse_gathering,
    restoring_members,
    takes_weights,
)
from partita.ml.inputs import Takes, as_dataset, is_partitioned, named_apart
from partita.ml.preparation.affine import Scaler

_ANYTHING = Takes("any", several_targets=True, gaps=True, text=True)


def _last_has(name: str) -> Any:
    return available_if(lambda pipeline: getattr(pipeline._final_estimator, name))


def _of_last_step(name: str) -> Any:
    def method(self: Pipeline, X: Any, **params: Any) -> Any:
        if not has_many_rows(X) or not takes_datasets(self):
            return getattr(self._final_estimator, name)(self._for_last_step(X), **params)
        data = self._for_last_step(as_dataset(X, takes=self._takes))
        result = getattr(self._final_estimator, name)(data, **params)
        return _as_array(result, X)

    method.__name__, method.__doc__ = name, f"The last step's `{name}` of the transformed rows."
    return _last_has(name)(method)


class Pipeline(sklearn.pipeline.Pipeline, Estimator):
    """scikit-learn's pipeline, for a `Dataset` too. A fit takes the passes of its steps, and stores no rows.

    The exception is the result of a step that is dear to repeat, such as reading text.

    Weights go to every step that takes them. Of pipelines that are fitted `together`, as in a search, those
    that begin with equal steps on the same data fit them once.
    """

    _parameter_constraints: ClassVar = sklearn.pipeline.Pipeline._parameter_constraints | {
        "transform_input": [None]
    }

    def __init__(
        self, steps: Any, *, transform_input: None = None, memory: Any = None, verbose: bool = False
    ) -> None:
        # These parameters are saved, so they and their defaults must not follow scikit-learn's releases.
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """`step__name=value` goes to that step's `fit`."""
        with self._fitting_steps(X, sample_weight):
            if not fits_as_dataset(self, X, sample_weight, params):
                X, y, sample_weight = named_apart(X, y, sample_weight)
                return super().fit(X, y, **(self._weights_by_step(sample_weight) | params))
            data, own = self._fit_leading(X, y, sample_weight, params)
            if self._final_estimator != "passthrough":
                self._final_estimator.fit(data, **own)
        return self

    @available_if(sklearn.pipeline.Pipeline._can_fit_transform)  # type: ignore[untyped-decorator]
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """`fit`, and then `transform`."""
        X, y, sample_weight = named_apart(X, y, sample_weight)
        if fits_as_dataset(self, X, sample_weight, params):
            X = list(X) if isinstance(X, Iterator) else X  # such as a file's lines, which are read twice
            return self.fit(X, y, sample_weight, **params).transform(X)
        with self._fitting_steps(X, sample_weight):
            return super().fit_transform(X, y, **(self._weights_by_step(sample_weight) | params))

    @_last_has("fit_predict")  # type: ignore[untyped-decorator]
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """The last step's `fit_predict` of the transformed rows."""
        with self._fitting_steps(X, sample_weight):
            if not fits_as_dataset(self, X, sample_weight, params):
                X, y, sample_weight = named_apart(X, y, sample_weight)
                return super().fit_predict(X, y, **(self._weights_by_step(sample_weight) | params))
            data, own = self._fit_leading(X, y, sample_weight, params)
            result = self._final_estimator.fit_predict(data, **own)
            return _as_array(result, X)

    predict = _of_last_step("predict")
    predict_proba = _of_last_step("predict_proba")
    predict_log_proba = _of_last_step("predict_log_proba")
    decision_function = _of_last_step("decision_function")
    score_samples = _of_last_step("score_samples")

    @available_if(sklearn.pipeline.Pipeline._can_transform)  # type: ignore[untyped-decorator]
    def transform(self, X: Any) -> Any:
        """The rows after every step."""
        steps = [step for _, _, step in self._iter()]
        if len(steps) > 1 and has_many_rows(X) and takes_datasets(self) and not frame_library(steps[-1]):
            return _as_array(self._through(steps, as_dataset(X, takes=self._takes)), X)
        return self._through(steps, X)

    @_last_has("score")  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """The last step's `score` of the transformed rows. A `Dataset` may hold its labels and weights."""
        X, y, sample_weight = named_apart(X, y, sample_weight)
        if has_many_rows(X) and takes_datasets(self):
            X, y, sample_weight = as_dataset(X, y, sample_weight, self._takes), None, None
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return own_score(self._final_estimator, self._for_last_step(X), y, **weights)

    @property
    def _takes(self) -> Takes:  # type: ignore[override]
        """The features as the first step takes them, and the target as the last does."""
        steps = [step for _, _, step in self._iter()]
        takes = [getattr(step, "_takes", _ANYTHING) for step in steps] or [_ANYTHING]
        meeting_gaps = (own for step, own in zip(steps, takes, strict=False) if not isinstance(step, Scaler))
        return replace(
            takes[0],
            target=takes[-1].target or "any",
            several_targets=takes[-1].several_targets,
            gaps=next(meeting_gaps, _ANYTHING).gaps,
            weights=True,
        )

    @contextmanager
    def _fitting_steps(self, X: Any, weights: Any) -> Iterator[None]:
        with self._fitting(X), restoring_members(self):
            self._validate_steps()
            last = self._final_estimator
            if weights is not None and hasattr(last, "predict") and not takes_weights(last):
                raise ValueError(f"sample_weight was given, but {type(last).__name__} takes none")
            if is_partitioned(X):
                refuse_gathering(self)
            yield

    def _collect_per_row(self) -> None:
        for member in members_of(self).values():
            if isinstance(member, Estimator) and not isinstance(member, Pipeline):
                member._collect_per_row()

    def _fit_leading(
        self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]
    ) -> tuple[Dataset, dict[str, Any]]:
        """Fit all steps but the last, and give the last one's data and parameters."""
        by_step: dict[str, dict[str, Any]] = {name: {} for name, _ in self.steps}
        for key, value in params.items():
            name, _, parameter = key.partition("__")
            if name not in by_step or not parameter:
                raise ValueError(f"fit takes {key!r} only as step__parameter; the steps are {list(by_step)}")
            by_step[name][parameter] = value
        data = as_dataset(X, y, sample_weight, self._takes)
        for _, name, step in self._iter(with_final=False):
            data = fit_once(step, data, by_step[name], feeds_passes=True)
        return data, by_step[self.steps[-1][0]]

    def _weights_by_step(self, weights: Any) -> dict[str, Any]:
        if weights is None:
            return {}
        if is_routing():
            return {"sample_weight": weights}
        return {f"{name}__sample_weight": weights for name, step in self.steps if takes_weights(step)}

    def _for_last_step(self, X: Any) -> Any:
        leading = [step for _, _, step in self._iter(with_final=False)]
        X = self._through(leading, X)
        return named_for(self._final_estimator, X) if leading else X

    def _through(self, steps: list[Any], X: Any) -> Any:
        if is_partitioned(X):
            refuse_gathering(self)
        is_outline = isinstance(X, Columns) and not X.shape[0]  # as an array, no rows would be refused
        for place, step in enumerate(steps):
            X = named_for(step, X) if place else X
            X = step.transform(as_columns(X, "X") if is_outline and isinstance(step, Estimator) else X)
        return X


def make_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> Pipeline:
    """A `Pipeline` whose steps are named after their classes, in lower case."""
    return Pipeline(sklearn.pipeline.make_pipeline(*steps).steps, memory=memory, verbose=verbose)


def _as_array(result: Any, X: Any) -> Any:
    """A dataset that was made from the arrays `X` gives an array."""
    if is_partitioned(X) or not isinstance(result, Dataset):
        return result
    columns = collected(result)
    return columns.cells()[:, 0] if columns.flat else _as_given(columns.cells(), X)
