"""What every estimator shares: one `fit` for arrays and datasets, and one way to apply the model."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from inspect import isfunction
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from partita import progress
from partita.blocks.matrices import is_scipy
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml import plots
from partita.ml.applying import applied_now
from partita.ml.checks import Layout, check_values, in_form
from partita.ml.curves import recording
from partita.ml.facts import Facts, FirstPass, examine
from partita.ml.inputs import Takes, as_dataset, features_of, is_partitioned, named_apart
from partita.traffic import TrafficLog, measure_traffic


class Estimator(BaseEstimator):
    """A subclass says what it `_takes`, learns in `_fit`, and gives functions of a part to `_apply`.

    After a fit, `traffic_` is what it cost; `traffic_history_` and `convergence_` are what the plots show.
    A fit that fails leaves the estimator as it was.
    """

    _takes: Takes = Takes()
    _parameter_constraints: ClassVar[dict[str, Any]] = {}
    # Fitted attributes with a value for each row. `_fit` sets datasets, which become arrays if X was one.
    _per_row: ClassVar[tuple[str, ...]] = ()

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from arrays, a frame, or a `Dataset`, which may hold its own labels and weights."""
        return self._fit_afresh(X, y, sample_weight)

    def plot_convergence(self, ax: Any = None) -> Any:
        """Plot the latest fit's progress by iteration, on Matplotlib axes, which it gives."""
        self._check_fitted()
        return plots.plot_convergence(self, ax)

    def plot_traffic(self, ax: Any = None) -> Any:
        """Plot the bytes that each pass of the latest fit moved, on Matplotlib axes, which it gives."""
        self._check_fitted()
        return plots.plot_traffic(self, ax)

    def _set(self, arguments: dict[str, Any]) -> None:
        """Store a long constructor's arguments, given as its `locals()`."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _first_pass(self) -> FirstPass | None:
        """Work to do while the data is checked; its result is `facts.partial`."""
        return None

    def _fit(self, data: Dataset, facts: Facts) -> None:
        raise NotImplementedError

    def _fit_afresh(self, X: Any, y: Any, sample_weight: Any) -> Self:
        with self._fitting(X, forget=not getattr(self, "warm_start", False)):
            self._fit(*self._examined(as_dataset(X, y, sample_weight, self._takes)))
        return self

    def _fit_further(
        self, learn: Callable[[Dataset, Facts], None], X: Any, y: Any, sample_weight: Any, classes: Any = None
    ) -> Self:
        """For `partial_fit`. `learn` must replace fitted arrays, and not change them in place."""
        known = getattr(self, "classes_", None)
        if classes is not None:
            classes = np.unique(classes)
            if known is not None and not np.array_equal(classes, known):
                raise DataError(f"classes={classes} is not the same as on the first call: {known}")
        elif known is None and self._takes.target == "class":
            raise DataError("classes must be passed on the first call to partial_fit")
        with self._fitting(X, forget=False):
            data = as_dataset(X, y, sample_weight, self._takes)
            learn(*self._examined(data, classes if known is None else known))
        return self

    @contextmanager
    def _fitting(self, X: Any, forget: bool = True) -> Iterator[None]:
        self._validate_params()
        before = dict(vars(self))
        try:
            for name in before if forget else ():
                if name.endswith("_") and not name.startswith("__"):
                    delattr(self, name)
            with (
                progress.shown(f"Fitting {type(self).__name__}"),
                recording() as curves,
                measure_traffic(log := TrafficLog()),
                measure_traffic() as traffic,
            ):
                self.traffic_ = traffic  # now, so that `_fit` can apply the model
                yield
            self.convergence_, self.traffic_history_ = curves, np.array(log.history())
            if not is_partitioned(X):
                self._collect_per_row()
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _collect_per_row(self) -> None:
        for name in self._per_row:
            if isinstance(values := getattr(self, name, None), Dataset):
                values = values.cache()
                setattr(
                    self, name, values.to_scipy() if is_scipy(values.outline.values) else values.to_numpy()
                )

    def _examined(self, data: Dataset, classes: Any = None) -> tuple[Dataset, Facts]:
        layout = self._layout() if hasattr(self, "n_features_in_") else None
        data, facts = examine(data, self._takes, type(self).__name__, self._first_pass(), layout, classes)
        if layout is None:
            self._set_layout(facts.width, facts.names)
        if facts.classes is not None:
            self.classes_ = facts.classes.labels
        return data, facts

    def _set_layout(self, width: int, names: Sequence[str] | None) -> None:
        if not self._takes.documents:
            self.n_features_in_ = width
            if names is not None:
                self.feature_names_in_ = np.array(names, dtype=object)

    def _layout(self) -> Layout:
        names = getattr(self, "feature_names_in_", None)
        return Layout(type(self).__name__, self.n_features_in_, None if names is None else tuple(names))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "traffic_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _apply(
        self,
        X: Any,
        method: Callable[[Part], Any],
        names: str | Sequence[str] | None = None,
        layout: Layout | None = None,
        takes: Takes | None = None,
    ) -> Any:
        """`method(part)` for each row: an array for arrays, and a lazy dataset for a dataset.

        `method` is one of this estimator's, or any picklable function. It gets empty parts too. `layout`
        and `takes` are for columns other than those of the fit.
        """
        self._check_fitted()
        takes = takes or self._takes
        layout = layout or (self._layout() if hasattr(self, "n_features_in_") else None)
        if not is_partitioned(X):
            features = features_of(X, takes)
            if layout:
                layout.check(features)
                if layout.names and features.given is None:
                    message = f"X has no feature names, but {layout.estimator} was fitted with them"
                    warnings.warn(message, UserWarning, stacklevel=3)
            result = applied_now(
                partial(_checked, takes, type(self).__name__, None, method), features, self._least_tile_rows()
            )
            return _as_given(result, X)
        data = as_dataset(X)
        if layout and data._survey is not None:
            layout.check(data._survey.outline.features)
        if getattr(method, "__self__", None) is self:
            method = getattr(self._for_workers(), method.__name__)
        return data._by_rows(partial(_checked, takes, type(self).__name__, layout, method), names=names)

    def _least_tile_rows(self) -> int:
        """For a model with a cost for each call, which that many rows outweigh."""
        return 0

    def _for_workers(self) -> Self:
        """A copy without what has a value for each row, or differs between equal fits."""
        light = copy.copy(self)
        for name in (*self._per_row, "traffic_", "traffic_history_", "convergence_"):
            light.__dict__.pop(name, None)
        return light

    def __getstate__(self) -> dict[str, Any]:
        """Results that are on an engine stay there."""
        state = super().__getstate__()
        return {
            name: value
            for name, value in state.items()
            if not (name in self._per_row and isinstance(value, Dataset))
        }

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """Without its datasets: scikit-learn would ask each for its shape, and so run a pass."""
        shown: Any = object.__new__(type(self))  # copy.copy would gather the rows of a neighbour model
        vars(shown).update((name, own) for name, own in vars(self).items() if not isinstance(own, Dataset))
        return BaseEstimator._get_fitted_attr_html(shown, doc_link)

    def __sklearn_tags__(self) -> Any:
        tags, takes = super().__sklearn_tags__(), self._takes
        tags.input_tags.sparse = takes.sparse and not takes.documents
        tags.input_tags.allow_nan = takes.gaps
        tags.input_tags.positive_only = not takes.negative
        tags.input_tags.string = takes.text or takes.documents
        tags.input_tags.two_d_array = not takes.documents
        tags.target_tags.multi_output = takes.several_targets and takes.target == "number"
        return tags


class Unweighted(Estimator):
    """For estimators that take no weights; their `_takes` must say so too."""

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Learn from arrays, a frame or a `Dataset`."""
        return self._fit_afresh(X, y, None)


class Regressor(RegressorMixin, Estimator):
    _takes = Takes("number")

    def predict(self, X: Any) -> Any:
        """A number for each row, or one for each target."""
        return self._apply(X, self._predicted, self._prediction_names())

    def _predicted(self, part: Part) -> Any:
        raise NotImplementedError

    def _target_count(self) -> int:
        return 1

    def _prediction_names(self) -> Sequence[str]:
        self._check_fitted()
        count = self._target_count()
        return ["prediction"] if count == 1 else [f"prediction_{place}" for place in range(count)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R². A `Dataset` may hold its own labels and weights."""
        from partita.ml.metrics import r2_score

        return scored(r2_score, self.predict, X, y, sample_weight)


class Classifier(ClassifierMixin, Estimator):
    _takes = Takes("class")

    def predict(self, X: Any) -> Any:
        """The label of the class with the highest score."""
        return self._apply(X, self._predicted, "prediction")

    def _scores(self, part: Part) -> Any:
        """A column for each class; or flat, and positive for the second of two."""
        raise NotImplementedError

    def _predicted(self, part: Part) -> Any:
        scores = self._scores(part)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]

    def _class_columns(self, stem: str) -> list[str]:
        """Names for a column a class, such as `probability_yes`."""
        self._check_fitted()
        return [f"{stem}_{label}" for label in self.classes_.tolist()]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. A `Dataset` may hold its own labels and weights."""
        from partita.ml.metrics import accuracy_score

        return scored(accuracy_score, self.predict, X, y, sample_weight)


class Transformer(TransformerMixin, Estimator):
    """A subclass also defines `get_feature_names_out`, or takes it from one of scikit-learn's mixins."""

    _is_dear: ClassVar[bool] = False  # if so, a pipeline's fit stores its result for the later passes

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _spare_datasets(cls)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """`fit`, and then `transform`."""
        X, y, weights = named_apart(X, y, params.pop("sample_weight", None))
        params |= {} if weights is None else {"sample_weight": weights}
        X = list(X) if isinstance(X, Iterator) else X  # such as a file's lines, which are read twice
        return self.fit(X, y, **params).transform(X)

    def transform(self, X: Any) -> Any:
        """New features for each row. A dataset keeps its labels, weights and IDs."""
        return self._apply(X, self._transformed, self._output_names() if is_partitioned(X) else None)

    def _transformed(self, part: Part) -> Any:
        raise NotImplementedError

    def _output_names(self) -> Sequence[str] | None:
        """Features that had no names get none, since there may be millions. Nor do names that clash."""
        names = self.get_feature_names_out() if hasattr(self, "feature_names_in_") else None
        return names if names is not None and len(set(names)) == len(names) else None


def _spare_datasets(kind: type) -> None:
    """scikit-learn wraps these methods for `set_output`, and would collect a dataset into a frame."""

    def sparing(framing: Any) -> Any:
        @wraps(framing)
        def method(self: Any, X: Any, *more: Any, **params: Any) -> Any:
            return (framing.__wrapped__ if is_partitioned(X) else framing)(self, X, *more, **params)

        return method

    for name in ("transform", "fit_transform"):
        if isfunction(framing := vars(kind).get(name)) and hasattr(framing, "__wrapped__"):
            setattr(kind, name, sparing(framing))


_spare_datasets(Transformer)


def scored(
    metric: Callable[..., Any], predict: Callable[[Any], Any], X: Any, y: Any, sample_weight: Any
) -> Any:
    """`metric(truth, prediction)`. Predictions for a dataset keep its labels and weights."""
    if is_partitioned(X) or isinstance(y, str):
        data = as_dataset(X, y, sample_weight)
        return metric(data.map(_with_label), predict(data))
    if y is None:
        raise DataError("score requires y to be passed, but the target y is None")
    return metric(y, predict(X), sample_weight=sample_weight)


def takes_datasets(estimator: Any) -> bool:
    """Whether it and all its parts are known to, so that arrays may be handed to it as a dataset."""
    inner = [value for value in estimator.get_params().values() if hasattr(value, "fit")]
    return all(isinstance(each, Estimator) for each in (estimator, *inner))


def _with_label(part: Part) -> Part:
    if part.y is None:
        raise DataError("a score needs the true values: give the Dataset a label, or pass y")
    return part


def _checked(
    takes: Takes, estimator: str, layout: Layout | None, method: Callable[[Part], Any], part: Part
) -> Any:
    if layout:
        layout.check(part._records.features)
    part = in_form(part, takes, estimator)
    check_values(part, takes, estimator)
    return method(part)


def _as_given(result: Any, X: Any) -> Any:
    """Sparse results are SciPy's arrays for its arrays, and otherwise its matrices, as in scikit-learn."""
    if not is_scipy(result):
        return result
    from scipy.sparse import csr_array, csr_matrix, sparray

    return csr_array(result) if isinstance(X, sparray) else csr_matrix(result)
