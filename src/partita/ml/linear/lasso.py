"""Least squares with an L1 penalty."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE, SHARE
from partita.ml.facts import Facts
from partita.ml.linear.columns import Spread
from partita.ml.linear.losses import SQUARED_ERROR
from partita.ml.linear.objective import Objective, Penalty
from partita.ml.linear.splitting import SplitEitherWay
from partita.ml.linear.squared_error import one_target, target_count


class ElasticNet(SplitEitherWay):
    """Least squares with L1 and L2 penalties.

    Up to 2,048 features it is solved exactly on the driver after one pass, whose partial is n_features²
    numbers. Beyond that a pass is a quasi-Newton step, and a partial is n_features numbers.
    With `split="columns"`, or a `ByColumns` as X, the traffic depends on the samples and not on the features.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": NOT_NEGATIVE,
        "l1_ratio": SHARE,
        "fit_intercept": FLAG,
        "precompute": FLAG,
        "max_iter": [*COUNT, None],
        "copy_X": FLAG,
        "tol": NOT_NEGATIVE,
        "warm_start": FLAG,
        "positive": FLAG,
        "random_state": ["random_state"],
        "selection": [StrOptions({"cyclic", "random"})],
        "split": [StrOptions({"rows", "columns"})],
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        split: str = "rows",
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.precompute, self.max_iter, self.copy_X, self.tol = precompute, max_iter, copy_X, tol
        self.warm_start, self.positive = warm_start, positive
        self.random_state, self.selection, self.split = random_state, selection, split

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a CSR matrix."""
        from scipy.sparse import csr_matrix

        return csr_matrix(self.coef_)

    def _solve(self, data: Dataset | None, facts: Facts) -> None:
        count, strength = target_count(facts), self.alpha * facts.weight
        l2, l1 = strength * (1 - self.l1_ratio), strength * self.l1_ratio
        penalty = Penalty(l2, l1, self.fit_intercept, None, self.positive)
        start = self._start(count, facts.width)
        found = self._constrained(data, facts, [penalty] * count, self.max_iter or 1000, start)
        self._keep_all(found, count == 1)
        if facts.target_shape:
            self.intercept_ = np.atleast_1d(self.intercept_)
        gap = partial(_duality_gap, data, Spread.of(facts.partial), penalty)
        gaps = (
            np.array(together(partial(gap, place, each.x) for place, each in enumerate(found))) / facts.weight
        )
        steps = [each.steps for each in found]
        self.n_iter_ = steps[0] if count == 1 else steps
        self.dual_gap_ = gaps[0] if count == 1 else gaps


class Lasso(ElasticNet):
    """`ElasticNet` with only the L1 penalty."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        name: allowed for name, allowed in ElasticNet._parameter_constraints.items() if name != "l1_ratio"
    }
    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool = False,
        copy_X: bool = True,
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        split: str = "rows",
    ) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept
        self.precompute, self.max_iter, self.copy_X, self.tol = precompute, max_iter, copy_X, tol
        self.warm_start, self.positive = warm_start, positive
        self.random_state, self.selection, self.split = random_state, selection, split


def _duality_gap(data: Dataset | None, spread: Spread, penalty: Penalty, place: int, model: Dense) -> float:
    """With the residual, scaled down until it is feasible, as the dual point."""
    coef = model[0, :-1]
    width = len(coef)
    if spread.products is None:
        plain = Penalty(intercept=penalty.intercept)
        objective = Objective(
            data,
            spread.first(width),
            SQUARED_ERROR,
            plain,
            partial(one_target, place),
            centre=spread.mean[:width] * penalty.intercept,
        )
        local = objective(objective.space.variables(model).ravel(), False)
        squares, pulls = np.float64(2 * local.value), -local.gradient[:width]
    else:
        products, goal = spread.about(penalty.intercept), width + place
        pulls = products[:width, goal] - products[:width, :width] @ coef
        squares = products[goal, goal] - coef @ (products[:width, goal] + pulls)
    squares, pulls = squares + penalty.l2 * np.vdot(coef, coef), pulls - penalty.l2 * coef
    felt = np.maximum(pulls, 0) if penalty.positive else np.abs(pulls)
    if not penalty.l1:
        return felt @ felt / (2 * penalty.l2 or 1)
    share = penalty.l1 / max(felt.max(), penalty.l1)
    return max(0.0, squares * (1 - share) ** 2 / 2 + penalty.l1 * np.abs(coef).sum() - share * coef @ pulls)
