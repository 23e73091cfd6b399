"""Generalised linear models of the Tweedie family."""

from __future__ import annotations

from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.checks import place_text
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE, POSITIVE
from partita.ml.facts import Facts, FirstPass, examine, weights_of
from partita.ml.inputs import as_dataset
from partita.ml.linear.columns import added, feature_spread, spread_pass
from partita.ml.linear.losses import Tweedie
from partita.ml.linear.models import LinearRegressor
from partita.ml.linear.objective import WIDEST_HESSIAN, Objective, Penalty
from partita.ml.minimising import warn_unconverged


class _Generalised(LinearRegressor):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": NOT_NEGATIVE,
        "fit_intercept": FLAG,
        "solver": [StrOptions({"lbfgs", "newton-cholesky"})],
        "max_iter": COUNT,
        "tol": POSITIVE,
        "warm_start": FLAG,
        "verbose": ["verbose"],
    }
    power: float
    link = "log"

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.alpha, self.fit_intercept, self.solver, self.max_iter = alpha, fit_intercept, solver, max_iter
        self.tol, self.warm_start, self.verbose = tol, warm_start, verbose

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """D², the share of the deviance explained. A `Dataset` may hold its own labels and weights."""
        loss, margins = self._loss(), self._apply(as_dataset(X, y, sample_weight, self._takes), self._margins)
        first = FirstPass(partial(_deviance_and_total, loss), added)
        data, facts = examine(margins, self._takes, type(self).__name__, first)
        deviance, total = facts.partial
        null = data.compute(partial(_deviance_at, loss, loss.margin_of(total / facts.weight)), np.add)
        return float(1 - deviance / null) if null else float(not deviance)

    def _loss(self) -> Tweedie:
        return Tweedie(float(self.power), self.link == "log" or (self.link == "auto" and self.power > 0))

    def _first_pass(self) -> FirstPass:
        plain = spread_pass(WIDEST_HESSIAN, targets=True)
        return plain._replace(map=partial(_in_range, self.power, plain.map))

    def _fit(self, data: Dataset, facts: Facts) -> None:
        loss, start = self._loss(), self._start(1, facts.width)
        if not loss.log_link and loss.power and not self.fit_intercept:
            raise ValueError(
                "link='identity' needs fit_intercept=True unless power is 0, to start from a positive mean"
            )
        if self.fit_intercept and not hasattr(self, "coef_"):
            start[0, -1] = loss.margin_of(facts.partial.mean[-1])
        # The deviance of a perfect fit is rounding, which follows the size of the targets.
        floor = (
            1e-6 * facts.weight * (abs(facts.partial.mean[-1]) or 1) ** (2 - loss.power) * bool(loss.power)
        )
        penalty = Penalty(self.alpha * facts.weight, 0.0, self.fit_intercept)
        model, _, self.n_iter_, converged = Objective(data, feature_spread(facts), loss, penalty).minimum(
            start, self.tol, self.max_iter, newton=self.solver == "newton-cholesky", floor=floor
        )
        self._keep(model)
        if not converged:
            warn_unconverged(self)

    def _predicted(self, part: Part) -> Dense:
        return np.exp(self._margins(part)) if self._loss().log_link else self._margins(part)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = isinstance(self.power, Real) and self.power > 0
        return tags


class PoissonRegressor(_Generalised):
    """For counts, with a log link. Its solver and its cost are those of `LogisticRegression`."""

    power = 1.0


class GammaRegressor(_Generalised):
    """For positive amounts, with a log link. Its solver and its cost are those of `LogisticRegression`."""

    power = 2.0


class TweedieRegressor(_Generalised):
    """For a variance of mean^`power`. Its solver and its cost are those of `LogisticRegression`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = _Generalised._parameter_constraints | {
        "power": [Interval(Real, None, None, closed="neither")],
        "link": [StrOptions({"auto", "identity", "log"})],
    }

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.power, self.link = power, link
        self.alpha, self.fit_intercept, self.solver, self.max_iter = alpha, fit_intercept, solver, max_iter
        self.tol, self.warm_start, self.verbose = tol, warm_start, verbose


def _in_range(power: float, then: Any, part: Part) -> Any:
    if power > 0 and (outside := part.y <= 0 if power >= 2 else part.y < 0).any():
        assert part._records.label is not None
        place = place_text(part, part._records.label, np.argmax(outside), 0)
        wanted = "positive" if power >= 2 else "0 or more"
        raise DataError(f"y is out of the valid range {place}; with power {power:g} it must be {wanted}")
    return then(part)


def _deviance_and_total(loss: Tweedie, part: Part) -> tuple[float, float]:
    return _in_range(loss.power, partial(_deviance_at, loss, part.X[:, 0]), part), weights_of(part) @ part.y


def _deviance_at(loss: Tweedie, margins: Any, part: Part) -> float:
    return float(weights_of(part) @ loss(part.y, margins)[0])
