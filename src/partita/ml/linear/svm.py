"""Linear support vector machines."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset
from partita.ml.constraints import CLASS_WEIGHT, COUNT, FLAG, NOT_NEGATIVE, POSITIVE
from partita.ml.draws import seed_of
from partita.ml.facts import Facts, FirstPass
from partita.ml.labels import class_factors
from partita.ml.linear.cocoa import cocoa
from partita.ml.linear.columns import Spread, feature_spread, spread_pass, target_unit
from partita.ml.linear.descent import local_minimum
from partita.ml.linear.kinks import kinked_minimum
from partita.ml.linear.losses import Ramp, named_loss
from partita.ml.linear.models import LinearClassifier, LinearModel, LinearRegressor
from partita.ml.linear.objective import WIDEST_HESSIAN, Objective, Penalty
from partita.ml.linear.sums import against_the_rest, given
from partita.ml.minimising import Minimum, warn_unconverged

_COMMON: dict[str, Any] = {
    "dual": ["boolean", StrOptions({"auto"})],
    "tol": POSITIVE,
    "C": POSITIVE,
    "fit_intercept": FLAG,
    "intercept_scaling": [*POSITIVE, None],
    "verbose": ["verbose"],
    "random_state": ["random_state"],
    "max_iter": [Interval(Integral, 0, None, closed="left")],
    "solver": [StrOptions({"auto", "cocoa", "sgd"})],
    "local_steps": [*COUNT, None],
}


class _Machine(LinearModel):
    C: float
    tol: float
    fit_intercept: bool
    intercept_scaling: float | None
    random_state: Any
    max_iter: int
    solver: str
    local_steps: int | None

    def _first_pass(self) -> FirstPass:
        return spread_pass(WIDEST_HESSIAN * (self.solver == "auto"), self._takes.target == "number")

    def _solved(
        self, data: Dataset, facts: Facts, loss: Ramp, l1: bool, problems: list[Any], unit: float
    ) -> Any:
        """The model, with a row for each problem's function of a part."""
        strengths = (0.0, 1 / self.C) if l1 else (1 / self.C, 0.0)
        penalty = Penalty(*strengths, self.fit_intercept, self.intercept_scaling)
        spread, limits = feature_spread(facts), (self.tol, self.max_iter)
        if self.solver == "cocoa":
            solve: Any = partial(
                cocoa, data, loss, penalty, *limits, self.local_steps, seed_of(self.random_state)
            )
            found, gaps = zip(*together(partial(solve, rows) for rows in problems), strict=True)
            self.duality_gap_ = self.C * np.array(gaps)
        else:
            if self.local_steps is not None:
                raise ValueError("local_steps is a setting of solver='cocoa'")
            if self.solver == "sgd":
                solve = partial(local_minimum, data, spread, loss, *limits, self.random_state, penalty)
            else:
                solve = partial(_minimum, data, spread, loss, penalty, unit, *limits)
            found = tuple(together(partial(solve, rows) for rows in problems))
        self.n_iter_ = max(each.steps for each in found)
        if not all(each.converged for each in found):
            warn_unconverged(self)
        return np.vstack([each.x for each in found])


def _minimum(
    data: Dataset,
    spread: Spread,
    loss: Ramp,
    penalty: Penalty,
    unit: float,
    tol: float,
    max_iter: int,
    rows: Any,
) -> Minimum:
    if not loss.width:
        return kinked_minimum(data, spread, loss, penalty, rows, unit, tol, max_iter)
    start = np.zeros((1, len(spread.mean) + 1))
    return Objective(data, spread, loss, penalty, rows).minimum(start, tol, max_iter)


class LinearSVC(_Machine, LinearClassifier):
    """A linear SVM; several classes are each set against the rest, in shared passes.

    As in liblinear the intercept is penalised, unless `intercept_scaling` is None. "auto" takes about 10
    passes, or 15 to 80 for the hinge; a partial is a gradient, or up to 1,024 features a Hessian.
    "cocoa" (`local_steps` rows a partition between merges; see `duality_gap_`) and "sgd" are local by design,
    and take a pass a round.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = _COMMON | {
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "multi_class": [StrOptions({"ovr"})],
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        solver: str = "auto",
        local_steps: int | None = None,
    ) -> None:
        self.penalty, self.loss, self.dual, self.tol, self.C = penalty, loss, dual, tol, C
        self.multi_class, self.fit_intercept, self.intercept_scaling = (
            multi_class,
            fit_intercept,
            intercept_scaling,
        )
        self.class_weight, self.verbose, self.random_state = class_weight, verbose, random_state
        self.max_iter, self.solver, self.local_steps = max_iter, solver, local_steps

    def _fit(self, data: Dataset, facts: Facts) -> None:
        assert facts.classes is not None
        factors = class_factors(self.class_weight, facts.classes)
        self._check_weighted(facts.classes._replace(weights=facts.classes.weights * factors))
        problems = against_the_rest(factors)
        self._keep(self._solved(data, facts, named_loss(self.loss), self.penalty == "l1", problems, 1.0))


class LinearSVR(_Machine, LinearRegressor):
    """Regression in which errors up to `epsilon` are free, with the solvers and the cost of `LinearSVC`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = _COMMON | {
        "epsilon": NOT_NEGATIVE,
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        solver: str = "auto",
        local_steps: int | None = None,
    ) -> None:
        self.epsilon, self.tol, self.C, self.loss, self.fit_intercept = epsilon, tol, C, loss, fit_intercept
        self.intercept_scaling, self.dual, self.verbose = intercept_scaling, dual, verbose
        self.random_state, self.max_iter, self.solver, self.local_steps = (
            random_state,
            max_iter,
            solver,
            local_steps,
        )

    def _fit(self, data: Dataset, facts: Facts) -> None:
        unit = target_unit(facts)
        model = self._solved(data, facts, named_loss(self.loss, self.epsilon), False, [given], unit)
        self._keep(model)
        self.intercept_ = model[:, -1].copy()
