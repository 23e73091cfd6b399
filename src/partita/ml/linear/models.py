"""What fitted linear models share: `coef_`, `intercept_` and predictions from them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.blocks.room import check_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Classifier, Estimator, Regressor
from partita.ml.facts import Facts
from partita.ml.labels import Classes


class LinearModel(Estimator):
    coef_: Any
    intercept_: Any

    def _examined(self, data: Dataset, classes: Any = None) -> tuple[Dataset, Facts]:
        data, facts = super()._examined(data, classes)
        outputs = math.prod(facts.target_shape) if facts.classes is None else len(facts.classes.labels)
        check_dense((outputs, facts.width), "fitting {} coefficients", copies=4)
        return data, facts

    def _margins(self, part: Part) -> Dense:
        return part.X @ self.coef_.T + self.intercept_

    def _start(self, outputs: int, width: int) -> Dense:
        """The model so far, or zeros: a row for each output, with its intercept last."""
        model = np.zeros((outputs, width + 1))
        if hasattr(self, "coef_"):
            if self.coef_.size != outputs * width:
                raise DataError("the classes or targets differ from those of the fit that this one continues")
            model[:, :-1], model[:, -1] = self.coef_, self.intercept_
        return model


class LinearRegressor(LinearModel, Regressor):
    def _keep(self, model: Dense, flat: bool = True) -> None:
        self.coef_ = np.array(model[0, :-1] if flat else model[:, :-1])
        self.intercept_ = model[0, -1] if flat else np.array(model[:, -1])

    def _predicted(self, part: Part) -> Dense:
        return self._margins(part)

    def _target_count(self) -> int:
        return 1 if self.coef_.ndim == 1 else len(self.coef_)


class LinearClassifier(LinearModel, Classifier):
    def decision_function(self, X: Any) -> Any:
        """A score for each class; with two classes one score, which is positive for the second."""
        names = self._class_columns("score")
        return self._apply(X, self._scores, "score" if len(names) == 2 else names)

    def _keep(self, model: Dense) -> None:
        self.coef_, self.intercept_ = np.array(model[:, :-1]), np.array(model[:, -1])

    def _scores(self, part: Part) -> Dense:
        scores = self._margins(part)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def _check_weighted(self, classes: Classes) -> None:
        if np.count_nonzero(classes.weights) < 2:
            raise DataError(
                f"{type(self).__name__} needs two classes or more, but only one class has any weight"
            )
