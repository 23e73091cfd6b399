"""AdaBoost (SAMME): each member learns from weights that stress the mistakes of those before it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial
from numbers import Integral, Real
from operator import add
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.utils._param_validation import HasMethods, Interval

from partita import progress
from partita.dataset.rows import Dataset, Part, State
from partita.dataset.rows.columns import DataError
from partita.ml.base import Classifier
from partita.ml.curves import record
from partita.ml.draws import seed_of
from partita.ml.ensembles.base import Ensemble, logarithm, mean_votes, seeded, winner
from partita.ml.facts import Facts, weights_of
from partita.ml.members import Rows, check_weighs, joined
from partita.ml.trees.single import DecisionTreeClassifier


class AdaBoostClassifier(Ensemble, Classifier):
    """Members follow each other, so each takes its own passes, and one more to reweigh the rows in place."""

    _parameter_constraints: ClassVar = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _templates(self) -> list[Any]:
        return [DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator]

    def _fit_members(self, rows: Rows, coded: Dataset, facts: Facts) -> None:
        (self.estimator_,), generator = self._templates(), np.random.default_rng(seed_of(self.random_state))
        check_weighs(self.estimator_)
        self.n_classes_, self.estimators_ = len(self.classes_), []
        self.estimator_weights_, self.estimator_errors_ = (
            np.zeros(self.n_estimators),
            np.ones(self.n_estimators),
        )
        data = rows.data.map(partial(_divided, facts.weight))
        for turn in progress.counted(range(self.n_estimators), "rounds"):
            member = rows.fit(seeded(self.estimator_, generator), data)
            marked = rows.apply(member.predict, data).state()
            wrong, right = marked.update(_mistakes, add)
            error = wrong / (wrong + right)
            if error >= 1 - 1 / self.n_classes_ - 1e-12:  # the last member again would score exactly chance
                if not turn:
                    raise DataError(
                        f"{type(member).__name__} is no better than chance, and cannot be boosted"
                    )
                break
            say = self.learning_rate * math.log(right / wrong * (self.n_classes_ - 1)) if wrong else 1.0
            self.estimators_.append(member)
            self.estimator_weights_[turn], self.estimator_errors_[turn] = say, error
            if not wrong:
                break
            factors = np.array([math.exp(-say), 1]) / (wrong + right * math.exp(-say))
            data = State(rows.data, marked._values).map(partial(_reweighted, factors))  # with no old member
        record("weighted error of the new member", self.estimator_errors_[: len(self.estimators_)])

    def predict(self, X: Any) -> Any:
        """The class with the greatest weight of votes."""
        scores = self._decisions()
        return self._joined(partial(winner, self.classes_, scores), X, "prediction")

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` by the first member, by the first two, and so on."""
        X, outputs = self._given(X), []
        for member in self.estimators_:
            outputs.append(member.predict(X))
            yield joined(
                partial(winner, self.classes_, self._decisions(len(outputs))), X, outputs, "prediction"
            )

    def decision_function(self, X: Any) -> Any:
        """A column for each class; or flat, and positive for the second of two."""
        names = self._class_columns("score")
        return self._joined(self._decisions(), X, names if len(names) > 2 else "score")

    def predict_proba(self, X: Any) -> Any:
        """A softmax of the decisions."""
        return self._joined(partial(_probabilities, self._decisions()), X, self._class_columns("probability"))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        function = partial(logarithm, partial(_probabilities, self._decisions()))
        return self._joined(function, X, self._class_columns("log_probability"))

    @property
    def feature_importances_(self) -> Any:
        """The weighted mean of the members' own."""
        self._check_fitted()
        own = [member.feature_importances_ for member in self.estimators_]
        return np.average(own, axis=0, weights=self.estimator_weights_[: len(own)])

    def _decisions(self, count: int | None = None) -> Any:
        self._check_fitted()
        return partial(_decisions, self.classes_, self.estimator_weights_[: count or len(self.estimators_)])

    def _joined(self, function: Any, X: Any, names: Any) -> Any:
        X = self._given(X)
        return joined(function, X, (member.predict(X) for member in self.estimators_), names)


def _divided(total: float, part: Part) -> Part:
    return part.replace(weights=weights_of(part) / total)


def _mistakes(part: Part, _: None) -> tuple[Any, Any]:
    wrong, weights = part.values.reshape(-1) != part.y, part.weights
    return (weights, wrong), np.array([weights @ wrong, weights @ ~wrong])


def _reweighted(factors: Any, part: Part, marked: tuple[Any, Any]) -> Part:
    return part.replace(weights=marked[0] * factors[marked[1].view(np.uint8)])


def _decisions(classes: Any, weights: Any, outputs: Iterable[Any]) -> Any:
    """A vote for a class counts against each of the others, so that the scores sum to 0."""
    shares = mean_votes(classes, [None] * len(weights), weights, outputs)
    scores = shares - (1 - shares) / (len(classes) - 1)
    return scores[:, 1] - scores[:, 0] if len(classes) == 2 else scores


def _probabilities(decisions: Any, outputs: Iterable[Any]) -> Any:
    scores = decisions(outputs)
    return softmax(
        np.outer(scores, [-0.5, 0.5]) if scores.ndim == 1 else scores / (scores.shape[1] - 1), axis=1
    )
