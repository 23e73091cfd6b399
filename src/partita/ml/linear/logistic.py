"""Logistic regression."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, log_expit, log_softmax
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.constraints import CLASS_WEIGHT, FLAG, NOT_NEGATIVE, POSITIVE, SHARE
from partita.ml.facts import Facts, FirstPass
from partita.ml.labels import with_class_weight
from partita.ml.linear.columns import feature_spread, spread_pass
from partita.ml.linear.losses import logistic, softmax
from partita.ml.linear.models import LinearClassifier
from partita.ml.linear.objective import WIDEST_HESSIAN, Objective, Penalty
from partita.ml.linear.sums import against_the_rest
from partita.ml.minimising import warn_unconverged


class LogisticRegression(LinearClassifier):
    """Binary or multinomial, with an L2, L1 or elastic-net penalty.

    Every `solver` takes every penalty and reaches the optimum; "liblinear" penalises the intercept, and
    "newton-cholesky" uses a Hessian at each step. About 6 to 15 passes; a partial is a gradient, or a Hessian
    while the model has at most 1,024 coefficients.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [StrOptions({"deprecated", "l1", "l2", "elasticnet"}), None],
        "C": [Interval(Real, 0, None, closed="right")],
        "l1_ratio": [*SHARE, None],
        "dual": FLAG,
        "tol": NOT_NEGATIVE,
        "fit_intercept": FLAG,
        "intercept_scaling": POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "random_state": ["random_state"],
        "solver": [StrOptions({"lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"})],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "verbose": ["verbose"],
        "warm_start": FLAG,
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty, self.C, self.l1_ratio, self.dual, self.tol = penalty, C, l1_ratio, dual, tol
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.class_weight, self.random_state, self.solver = class_weight, random_state, solver
        self.max_iter, self.verbose, self.warm_start, self.n_jobs = max_iter, verbose, warm_start, n_jobs

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`."""
        return self._apply(X, self._probabilities, self._class_columns("probability"))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`, which stay finite."""
        return self._apply(X, self._log_probabilities, self._class_columns("log_probability"))

    def _first_pass(self) -> FirstPass:
        return spread_pass(WIDEST_HESSIAN, targets=False)

    def _penalty(self) -> Penalty:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet")
        share = {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", self.l1_ratio or 0.0)
        strength = 0.0 if self.penalty is None else 1 / self.C
        scaling = self.intercept_scaling if self.solver == "liblinear" else None
        return Penalty(strength * (1 - share), strength * share, self.fit_intercept, scaling)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        assert facts.classes is not None
        data, classes = with_class_weight(data, self.class_weight, facts.classes)
        self._check_weighted(classes)
        count, spread, penalty = len(classes.labels), feature_spread(facts), self._penalty()
        priors = np.log(np.maximum(classes.weights / classes.weights.sum(), 1e-12))
        if count == 2:
            objective = Objective(data, spread, logistic, penalty, against_the_rest(np.ones(2))[0])
        else:
            objective = Objective(data, spread, softmax, penalty, outputs=count)
        start = self._start(objective.outputs, facts.width)
        if self.fit_intercept and not hasattr(self, "coef_"):
            start[:, -1] = priors[1] - priors[0] if count == 2 else priors - priors.mean()
        model, _, steps, converged = objective.minimum(
            start,
            self.tol,
            self.max_iter,
            newton=self.solver == "newton-cholesky",
            floor=1e-4 * classes.weights[classes.weights > 0].min(),  # for classes that separate
        )
        if count > 2:  # the same amount added to every class changes no probability
            loose = slice(None) if not penalty.l1 else slice(-1, 0 if penalty.scaling else None)
            model[:, loose] -= model[:, loose].mean(axis=0)
        self._keep(model)
        self.n_iter_ = np.array([steps], np.int32)
        if not converged:
            warn_unconverged(self)

    def _probabilities(self, part: Part) -> Dense:
        scores = self._scores(part)
        if scores.ndim == 1:
            return expit(np.column_stack([-scores, scores]))
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True)

    def _log_probabilities(self, part: Part) -> Dense:
        scores = self._scores(part)
        return (
            log_expit(np.column_stack([-scores, scores])) if scores.ndim == 1 else log_softmax(scores, axis=1)
        )
