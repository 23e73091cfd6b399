"""Least squares, plain and with an L2 penalty."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE
from partita.ml.facts import Facts, FirstPass
from partita.ml.linear.columns import Spread, feature_spread, spread_pass
from partita.ml.linear.descent import local_minimum
from partita.ml.linear.direct import WIDEST_PRODUCTS, singular_values, solved
from partita.ml.linear.losses import SQUARED_ERROR
from partita.ml.linear.lsqr import lsqr
from partita.ml.linear.objective import Penalty
from partita.ml.linear.squared_error import ITERATIVE, SquaredErrorModel, one_target, target_count
from partita.ml.moments import Scatter

_LSQR_STEPS = 10_000


class _Ridged(SquaredErrorModel):
    solver: str
    positive: bool
    max_iter: int | None
    random_state: Any

    def _first_pass(self) -> FirstPass:
        return spread_pass(0 if self.solver in ITERATIVE else WIDEST_PRODUCTS, targets=True)

    def _ridged(self, data: Any, facts: Facts, alphas: Dense, flat: bool) -> tuple[Any, int | None]:
        """Sets the model. Gives each target's iterations if there were any, or else the rank."""
        penalties = [Penalty(alpha, 0.0, self.fit_intercept, None, self.positive) for alpha in alphas]
        if self.positive and self.solver in ITERATIVE:
            raise ValueError(f"solver={self.solver!r} cannot keep the coefficients positive; use 'auto'")
        if self.positive:
            start = np.zeros((len(alphas), facts.width + 1))
            found = self._constrained(data, facts, penalties, self.max_iter or 1000, start)
        elif self.solver == "sgd":
            spread, epochs = feature_spread(facts), self.max_iter or 1000
            descend = partial(local_minimum, data, spread, SQUARED_ERROR, self.tol, epochs, self.random_state)
            found = together(
                partial(descend, own, partial(one_target, place)) for place, own in enumerate(penalties)
            )
        elif not isinstance(facts.partial, Scatter):
            solve = partial(lsqr, data, facts, self.fit_intercept, self.tol, self.max_iter or _LSQR_STEPS)
            found = together(partial(solve, place, alpha) for place, alpha in enumerate(alphas))
        else:
            spread, model = Spread.of(facts.partial), np.empty((len(alphas), facts.width + 1))
            for alpha in set(alphas.tolist()):
                (places,) = np.nonzero(alphas == alpha)
                model[places], rank = solved(data, spread, facts.width, places, alpha, self.fit_intercept)
            self._keep(model, flat)
            return None, rank
        self._keep_all(found, flat)
        return np.array([each.steps for each in found], np.int32), None


class LinearRegression(_Ridged):
    """Least squares, as accurate as QR. Of equally good models it gives the smallest.

    One pass, or two if columns are nearly collinear; a partial is n_features² numbers. Beyond 2,048
    features, or with `solver="lsqr"`, a pass is an iteration of LSQR and a partial is n_features numbers.
    "sgd" is local by design: its model depends on the partitions.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": FLAG,
        "copy_X": FLAG,
        "tol": NOT_NEGATIVE,
        "n_jobs": [Integral, None],
        "positive": FLAG,
        "solver": [StrOptions({"auto", "lsqr", "sgd"})],
        "max_iter": [*COUNT, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        solver: str = "auto",
        max_iter: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.fit_intercept, self.copy_X, self.tol, self.n_jobs = fit_intercept, copy_X, tol, n_jobs
        self.positive, self.solver, self.max_iter, self.random_state = (
            positive,
            solver,
            max_iter,
            random_state,
        )

    def _solve(self, data: Dataset | None, facts: Facts) -> None:
        steps, rank = self._ridged(data, facts, np.zeros(target_count(facts)), not facts.target_shape)
        self.n_iter_ = 1 if steps is None else int(steps.max())
        if rank is not None:
            self.rank_, self.singular_ = (
                rank,
                singular_values(feature_spread(facts).about(self.fit_intercept)),
            )
            if data is not None:
                self.singular_ = self.singular_[: facts.rows]


class Ridge(_Ridged):
    """Least squares with an L2 penalty, by the solvers of `LinearRegression` and at their cost.

    "lsqr" and "sparse_cg" choose LSQR, and scikit-learn's other solvers mean "auto".
    "sgd" is local by design.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": [*NOT_NEGATIVE, "array-like"],
        "fit_intercept": FLAG,
        "copy_X": FLAG,
        "max_iter": [*COUNT, None],
        "tol": NOT_NEGATIVE,
        "solver": [StrOptions({"auto", "svd", "cholesky", "sag", "saga", "lbfgs", *ITERATIVE})],
        "positive": FLAG,
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha, self.fit_intercept, self.copy_X, self.max_iter = alpha, fit_intercept, copy_X, max_iter
        self.tol, self.solver, self.positive, self.random_state = tol, solver, positive, random_state

    def _solve(self, data: Dataset | None, facts: Facts) -> None:
        alphas, count = np.asarray(self.alpha, np.float64).ravel(), target_count(facts)
        if len(alphas) not in (1, count) or not ((alphas >= 0) & (alphas < np.inf)).all():
            raise ValueError(
                f"alpha must be a finite number from 0 up, or one for each of the {count} targets"
            )
        steps, _ = self._ridged(data, facts, np.broadcast_to(alphas, count), count == 1)
        self.n_iter_ = steps
        direct = isinstance(facts.partial, Scatter)
        self.solver_ = (
            "sgd" if self.solver == "sgd" else "lbfgs" if self.positive else "cholesky" if direct else "lsqr"
        )
