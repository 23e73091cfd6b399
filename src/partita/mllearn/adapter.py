"""SystemML's conventions for fitting and predicting, around an estimator of `partita.ml`."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from partita.blocks.foreign import unmasked
from partita.blocks.matrices import Dense, is_scipy
from partita.context.mlcontext import MLContext
from partita.dataset.rows import Dataset
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.intake import is_frame
from partita.engines.choice import frame_package
from partita.engines.pieces import INDEX
from partita.ml.inputs import as_dataset, dense_of, is_partitioned
from partita.mllearn import folders
from partita.mllearn.batches import Output
from partita.traffic import Traffic, measure_traffic

try:
    from pyspark.ml import Estimator as _Base
except ImportError:
    _Base = object


def _as_the_context(method: Any) -> Any:
    def setter(self: Any, *values: Any, **named: Any) -> Any:
        """Refuses what `MLContext` does, and has no effect: no script runs."""
        method(MLContext(), *values, **named)
        return self

    return setter


class Adapter(_Base):
    """`model` is the fitted estimator. A subclass keeps its constructor's arguments as attributes."""

    _uid: ClassVar[str]
    _files: ClassVar[tuple[str, ...]]  # the names of `_matrices`
    transferUsingDF: bool

    def __init__(self) -> None:
        super().__init__()
        self.uid, self.features_col, self.label_col = self._uid, "features", "label"
        self.model: Any = None
        self._statistics = False
        self._estimator()  # refuses wrong settings now

    def _estimator(self) -> Any:
        """A new one with the present settings."""
        raise NotImplementedError

    def _learn(self, estimator: Any, data: Dataset) -> Any:
        return estimator.fit(data)

    def _matrices(self) -> list[Dense]:
        raise NotImplementedError

    def _restore(self, model: Any, *matrices: Dense) -> None:
        """Set the fitted attributes of a new estimator, which has its `classes_` if it needs any."""
        raise NotImplementedError

    def _outputs(self) -> list[Output]:
        return [Output("prediction", "predict")]

    def __repr__(self) -> str:
        return self.uid

    def fit(self, X: Any, y: Any = None, params: Any = None) -> Any:
        """From arrays, pandas, two paths, a `Dataset`, or a Spark DataFrame with `features` and `label`.

        `params` changes the constructor's arguments by name. With Spark's `Param`s, a copy is fitted.
        """
        if frame_package(X) == "spark" and isinstance(y, Mapping | list | tuple):
            y, params = None, y
        if isinstance(params, list | tuple):
            return [self.copy(one).fit(X, y) for one in params]
        if params and not all(isinstance(name, str) for name in params):
            return self.copy(params).fit(X, y)
        settings = self.copy(params)
        estimator = settings._estimator()
        with measure_traffic() as traffic:
            settings.model = settings._learn(estimator, self._training_data(estimator, X, y))
        self.__dict__.update(vars(settings))
        if self._statistics:
            print(f"{self.uid}: {traffic}")
        return self

    def _fit(self, dataset: Any) -> Any:
        return self.fit(dataset)

    def _training_data(self, estimator: Any, X: Any, y: Any) -> Dataset:
        if frame_package(X) == "spark":
            from partita.mllearn.frames import training_data

            if y is not None:
                raise DataError("a Spark DataFrame holds its own labels; name them with set_label_col")
            return training_data(estimator, X, [self.features_col], self.label_col)
        if isinstance(X, str | os.PathLike):
            if not isinstance(y, str | os.PathLike):
                raise DataError("if X is the path of a file, y must be one too")
            features = Dataset.read(X).map(attrgetter("X"))  # a matrix, without the columns' names
            return as_dataset(features, Dataset.read(y, engine=features))
        if is_partitioned(X):
            return as_dataset(X, y)
        return as_dataset(_as_matrix(X), None if y is None else _as_target(y), takes=estimator._takes)

    def predict(self, X: Any) -> Any:
        """An array for arrays. A Spark DataFrame gets `__INDEX` and `prediction` beside its columns."""
        model = self._fitted()
        if frame_package(X) != "spark":
            return model.predict(X) if is_partitioned(X) else self._shaped(model.predict(_as_matrix(X)), X)
        from partita.mllearn.frames import in_numbered_order, transformed

        others = [name for name in X.columns if name not in (INDEX, self.label_col)]
        features = [self.features_col] if self.features_col in X.columns else others
        return transformed(model, in_numbered_order(X), features, self._outputs())

    def transform(self, X: Any) -> Any:
        """The same as `predict`."""
        return self.predict(X)

    def _shaped(self, predictions: Any, X: Any) -> Any:
        is_flat = self.transferUsingDF and isinstance(X, np.ndarray)
        return predictions.reshape(-1) if is_flat else predictions.reshape(-1, 1)

    def score(self, X: Any, y: Any) -> float:
        """The accuracy, or R² for the regressor."""
        return float(self._fitted().score(_as_matrix(X), self._comparable(_as_target(y))))

    def _comparable(self, y: Any) -> Any:
        return y

    def _fitted(self) -> Any:
        if self.model is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit or load first")
        return self.model

    def save(self, outputDir: str | os.PathLike[str], format: str = "binary", sep: str = "/") -> Self:
        """Write a folder of matrices in one of DML's formats, and a classifier's labels.txt."""
        model, stem = self._fitted(), os.fspath(outputDir) + sep
        for name, matrix in zip(self._files, self._matrices(), strict=True):
            folders.write_matrix(matrix, f"{stem}{name}.mtx", format)
        if isinstance(self, ClassifierAdapter):
            folders.write_labels(model.classes_, f"{stem}labels.txt")
        return self

    def load(self, weights: str | os.PathLike[str], sep: str = "/", eager: bool = False) -> None:
        """Take the model from a folder that `save` wrote. It is always read at once."""
        model, stem = self._estimator(), os.fspath(weights) + sep
        matrices = [folders.read_matrix(f"{stem}{name}.mtx") for name in self._files]
        if isinstance(self, ClassifierAdapter):
            model.classes_ = _as_numbers_or_text(folders.read_labels(f"{stem}labels.txt"))
        self._restore(model, *matrices)
        model.traffic_ = Traffic()
        self.model = model

    def set_features_col(self, colName: str) -> None:
        """The column of vectors in a Spark DataFrame."""
        self.features_col = colName

    def set_label_col(self, colName: str) -> None:
        """The column of labels in a Spark DataFrame."""
        self.label_col = colName

    def getParam(self, paramName: str) -> Any:
        """An argument of the constructor as Spark's `Param`, for `ParamGridBuilder`."""
        from pyspark.ml.param import Param

        return Param(self, self._setting(paramName), "an argument of the constructor")

    def copy(self, extra: Mapping[Any, Any] | None = None) -> Self:
        """With other settings, whose keys are names or `Param`s. Those of other stages are passed over."""
        other = copy.copy(self)
        for key, value in (extra or {}).items():
            if getattr(key, "parent", self.uid) == self.uid:
                setattr(other, self._setting(getattr(key, "name", key)), value)
        return other

    def _setting(self, name: str) -> str:
        _session, *names = inspect.signature(type(self)).parameters
        if name not in names:
            raise ValueError(f"{name!r} is not one of {type(self).__name__}'s settings: {', '.join(names)}")
        return name

    def setStatistics(self, statistics: bool) -> Self:
        """After each fit, print its passes and the bytes that they moved."""
        self._statistics = bool(statistics)
        return self

    setStatisticsMaxHeavyHitters = _as_the_context(MLContext.setStatisticsMaxHeavyHitters)
    setExplain = _as_the_context(MLContext.setExplain)
    setExplainLevel = _as_the_context(MLContext.setExplainLevel)
    setGPU = _as_the_context(MLContext.setGPU)
    setForceGPU = _as_the_context(MLContext.setForceGPU)
    setConfigProperty = _as_the_context(MLContext.setConfigProperty)


class ClassifierAdapter(Adapter):
    """Labels come back as doubles if they all convert, and otherwise as text."""

    _scores: ClassVar[str] = "predict_proba"

    def _learn(self, estimator: Any, data: Dataset) -> Any:
        model = super()._learn(estimator, data)
        model.classes_ = _as_numbers_or_text(model.classes_)
        return model

    def predict_proba(self, X: Any) -> Any:
        """A column for each class, in the order of the sorted labels. For a Spark DataFrame, `predict`."""
        if self.transferUsingDF:
            raise ValueError("predict_proba does not take transferUsingDF=True")
        if frame_package(X) == "spark":
            return self.predict(X)
        if is_partitioned(X):
            return getattr(self._fitted(), self._scores)(X)
        scores = getattr(self._fitted(), self._scores)(_as_matrix(X))
        return scores if scores.ndim == 2 else np.column_stack([-scores, scores])

    def _outputs(self) -> list[Output]:
        return [*super()._outputs(), Output("probability", self._scores, True)]

    def _shaped(self, predictions: Any, X: Any) -> Any:
        return predictions

    def _comparable(self, y: Any) -> Any:
        return y.astype(np.float64 if self.model.classes_.dtype.kind == "f" else str)


def _as_matrix(X: Any) -> Any:
    """One dimension is a column."""
    return X if is_frame(X) or is_scipy(X) or np.ndim(X) != 1 else np.asanyarray(X)[:, None]


def _as_target(y: Any) -> Any:
    y = dense_of(y, "y") if is_scipy(y) else np.asarray(unmasked(y))
    if y.ndim not in (1, 2) or y.shape[1:] not in ((), (1,)):
        raise DataError(f"y must be flat or one column, but has the shape {y.shape}")
    return y.reshape(-1)


def _as_numbers_or_text(labels: Any) -> Any:
    """Labels that doubles would merge or lose, such as "01" and "1", or "nan", stay text."""
    with suppress(ValueError, TypeError):
        numbers = labels.astype(np.float64)
        if len(np.unique(numbers[np.isfinite(numbers)])) == len(labels):
            return numbers
    return labels.astype(str)
