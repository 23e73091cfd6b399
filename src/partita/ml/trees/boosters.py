"""The gradient boosting estimators."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Classifier, Regressor
from partita.ml.constraints import CLASS_WEIGHT
from partita.ml.inputs import Takes
from partita.ml.trees.binning import Extremes
from partita.ml.trees.boosting import Boosting
from partita.ml.trees.losses import BINARY, GAMMA, MULTINOMIAL, PINBALL, POISSON, SQUARED, Loss

_LOSSES = {
    "squared_error": Loss(SQUARED),
    "absolute_error": Loss(PINBALL, scale=2.0),
    "poisson": Loss(POISSON),
    "gamma": Loss(GAMMA),
}


class HistGradientBoostingClassifier(Boosting, Classifier):
    """Boosted trees for log loss, grown leaf by leaf. It takes gaps, text and categories.

    A round takes one pass, and about one more a level; the trees of all classes share them. A partial is a
    histogram for each node that the level splits. The rows for early stopping are not stratified.
    """

    _takes = Takes("class", gaps=True, text=True)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Boosting._parameter_constraints,
        "loss": [StrOptions({"log_loss"})],
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: str = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        class_weight: Any = None,
    ) -> None:
        self._set(locals())

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add up to `max_iter` rounds, which correct the model so far on these rows."""
        return self._fit_further(self._add_more, X, y, sample_weight, classes)

    def decision_function(self, X: Any) -> Any:
        """The log odds of the second of two classes, or else a score for each class."""
        return self._apply(X, self._scores, self._score_names())

    def predict_proba(self, X: Any) -> Any:
        return self._apply(X, self._probabilities, self._class_columns("probability"))

    def staged_decision_function(self, X: Any) -> Iterator[Any]:
        """`decision_function` after each round."""
        return self._staged(X, "_by_row", self._score_names())

    def staged_predict_proba(self, X: Any) -> Iterator[Any]:
        return self._staged(X, "_shares", self._class_columns("probability"))

    def staged_predict(self, X: Any) -> Iterator[Any]:
        return self._staged(X, "_labels", "prediction")

    def _loss(self) -> Loss:
        return Loss(BINARY if len(self.classes_) == 2 else MULTINOMIAL)

    def _score_names(self) -> list[str]:
        names = self._class_columns("score")
        return ["score"] if len(names) == 2 else names

    def _scores(self, part: Part) -> Dense:
        return self._by_row(self._raw(part))

    def _probabilities(self, part: Part) -> Dense:
        return self._shares(self._raw(part))

    def _shares(self, scores: Dense) -> Dense:
        return Loss(MULTINOMIAL).means(_for_each_class(scores)).T

    def _labels(self, scores: Dense) -> Any:
        return self.classes_[_for_each_class(scores).argmax(axis=0)]


class HistGradientBoostingRegressor(Boosting, Regressor):
    """Boosted regression trees, grown as those of `HistGradientBoostingClassifier` are.

    The absolute and quantile losses take a few more passes a round, to find each leaf's quantile.
    """

    _takes = Takes("number", gaps=True, text=True)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Boosting._parameter_constraints,
        "loss": [StrOptions({*_LOSSES, "quantile"})],
        "quantile": [Interval(Real, 0, 1, closed="neither"), None],
    }

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: str = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._set(locals())

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add up to `max_iter` rounds, which correct the model so far on these rows."""
        return self._fit_further(self._add_more, X, y, sample_weight)

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each round."""
        return self._staged(X, "_means", "prediction")

    def _loss(self) -> Loss:
        if self.loss != "quantile":
            return _LOSSES[self.loss]
        if self.quantile is None:
            raise ValueError("loss='quantile' needs a quantile between 0 and 1")
        return Loss(PINBALL, float(self.quantile))

    def _check_target(self, extremes: Extremes) -> None:
        if self.loss == "gamma" and extremes.lowest <= 0:
            raise DataError("loss='gamma' needs a y that is always above zero")
        if self.loss == "poisson" and (extremes.lowest < 0 or extremes.highest <= 0):
            raise DataError("loss='poisson' needs a y that is never negative, and not all zero")

    def _predicted(self, part: Part) -> Dense:
        return self._means(self._raw(part))

    def _means(self, scores: Dense) -> Dense:
        return Loss(*self.loss_).means(scores)[0]


def _for_each_class(scores: Dense) -> Dense:
    """Of two classes, the first has the score 0."""
    return np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores
