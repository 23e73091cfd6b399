"""The classifier and the regressor."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Classifier, Regressor
from partita.ml.facts import Facts, FirstPass
from partita.ml.inputs import Takes
from partita.ml.neural.learning import Perceptron
from partita.ml.neural.network import FUNCTIONS


class MLPClassifier(Perceptron, Classifier):
    """A multi-layer perceptron with the log loss, for classes or for a column of 0 and 1 for each label.

    Rows are shuffled once into `shards`. Each takes `local_steps` (by default an epoch), and then their
    models are averaged: a pass, whose partial is up to three numbers a weight. `shards=None` trains on the
    partitions as they are. "lbfgs" moves no rows, and takes a pass a step.
    """

    _takes = Takes("class", several_targets=True)

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15_000,
        shards: int | str | None = "auto",
        local_steps: int | None = None,
    ) -> None:
        self._set(locals())

    @available_if(Perceptron._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch over these rows. The first call must list all the `classes`."""
        return self._fit_further(self._add_rows, X, y, sample_weight, classes)

    def predict(self, X: Any) -> Any:
        """The likeliest class; or 0 or 1 for each label."""
        self._check_fitted()
        names = self._class_columns("prediction") if self._has_labels() else "prediction"
        return self._apply(X, self._predicted, names)

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`."""
        return self._apply(X, self._probabilities, self._class_columns("probability"))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`."""
        return self._apply(X, self._log_probabilities, self._class_columns("log_probability"))

    def _examined(self, data: Dataset, classes: Any = None) -> tuple[Dataset, Facts]:
        known = getattr(self, "classes_", None)
        data, facts = super()._examined(data, classes)
        if facts.classes is None:
            self.classes_ = np.arange(facts.target_shape[0])
        if known is not None and not np.array_equal(known, self.classes_):
            raise DataError(f"y has the classes {self.classes_}, but the fit that this continues had {known}")
        return data, facts

    def _output(self, facts: Facts) -> tuple[int, str]:
        if facts.classes is None:
            return facts.target_shape[0], "logistic"
        return (len(self.classes_), "softmax") if len(self.classes_) > 2 else (1, "logistic")

    def _has_labels(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _scores(self, part: Part) -> Dense:
        values = self._last_layer(part)
        return np.hstack([-values, values]) if self.n_outputs_ == 1 else values

    def _predicted(self, part: Part) -> Any:
        return (self._scores(part) > 0).astype(np.int64) if self._has_labels() else super()._predicted(part)

    def _probabilities(self, part: Part) -> Dense:
        return FUNCTIONS[self.out_activation_](self._scores(part))

    def _log_probabilities(self, part: Part) -> Dense:
        scores = self._scores(part)
        return log_softmax(scores, axis=1) if self.out_activation_ == "softmax" else log_expit(scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class MLPRegressor(Perceptron, Regressor):
    """A multi-layer perceptron with the squared error or the Poisson loss, trained as `MLPClassifier` is."""

    _takes = Takes("number", several_targets=True)
    _parameter_constraints: ClassVar[dict[str, Any]] = Perceptron._parameter_constraints | {
        "loss": [StrOptions({"squared_error", "poisson"})]
    }

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15_000,
        shards: int | str | None = "auto",
        local_steps: int | None = None,
    ) -> None:
        self._set(locals())

    @available_if(Perceptron._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over these rows."""
        return self._fit_further(self._add_rows, X, y, sample_weight)

    def _first_pass(self) -> FirstPass | None:
        return FirstPass(_least_target, min) if self.loss == "poisson" else None

    def _output(self, facts: Facts) -> tuple[int, str]:
        if self.loss == "poisson" and facts.partial < 0:
            raise DataError(f"the Poisson loss takes no negative y, but y holds {facts.partial:g}")
        return (*facts.target_shape, 1)[0], "exp" if self.loss == "poisson" else "identity"

    def _predicted(self, part: Part) -> Dense:
        values = FUNCTIONS[self.out_activation_](self._last_layer(part))
        return values[:, 0] if self.n_outputs_ == 1 else values

    def _target_count(self) -> int:
        return self.n_outputs_


def _least_target(part: Part) -> float:
    return float(part.y.min())
