"""The elastic net on data split by columns, whose coefficients stay beside their columns.

It is the dual augmented Lagrangian method (Tomioka and Sugiyama, 2009). A round is a proximal step on the
coefficients. Given the residual, each partition updates its own in closed form; so the driver looks only
for the residual, which minimises a smooth function of one variable for each sample.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from partita.blocks.matrices import Dense, is_sparse, to_dense
from partita.dataset.rows import Part
from partita.dataset.rows.state import State
from partita.ml.curves import note, traced
from partita.ml.linear.by_columns import ByColumns, checked_columns
from partita.ml.linear.columns import added
from partita.ml.linear.objective import Penalty
from partita.ml.minimising import Local, minimise
from partita.ml.moments import moments_of

_NEWTON_SAMPLES = 2048  # beyond which a Hessian is too large to send
_EASING = 0.25  # of the L1 penalty in each round, down to its true value, so that few columns come in at once
_MOST_STEPS = 200  # in a round
_EASY_STEPS = 3
_GROWTH = 3
_LONGEST_REACH = 1e6
_INEXACTNESS = 0.5
_GAP_SHARE = 1e-2  # of `tol`


class Solution(NamedTuple):
    model: Dense  # one row, with the intercept last
    gap: float
    rounds: int
    converged: bool


class _Own(NamedTuple):
    """A partition's share of the model, with its columns' means and their inverse squares about those."""

    coef: Dense
    mean: Dense
    scales: Dense


class _Round(NamedTuple):
    """`reach` is the length of the proximal step, in standardised columns."""

    penalty: Penalty
    reach: float
    roots: Dense  # of the weights

    def centred(self, values: Dense) -> Dense:
        """Weighted values, one for each sample in the first axis, less what the intercept explains."""
        if not self.penalty.intercept:
            return values
        return values - np.multiply.outer(self.roots, self.roots @ values / (self.roots @ self.roots))

    def stepped(self, residual: Dense, part: Part, own: _Own) -> tuple[Dense, Dense, Dense]:
        """The new coefficients, how quickly they follow the columns' pulls, and those pulls."""
        pulls = part.X @ (self.roots * self.centred(residual)) * (own.scales > 0)
        lengths = self.reach * own.scales
        goal = own.coef + lengths * pulls
        excess = np.maximum((goal if self.penalty.positive else np.abs(goal)) - lengths * self.penalty.l1, 0)
        damping = 1 + lengths * self.penalty.l2
        return np.sign(goal) * excess / damping * (own.scales > 0), lengths / damping, pulls

    def columns(self, part: Part, own: _Own, places: Any) -> Any:
        """Dense ones lose their offsets here, before those can cancel."""
        return part.X[places] if is_sparse(part.X) else part.X[places] - own.mean[places, None]

    def evaluated(self, residual: Dense, part: Part, own: _Own) -> tuple[Any, ...] | None:
        if not len(part):
            return None
        coef, rates, _ = self.stepped(residual, part, own)
        (used,) = np.nonzero(coef)
        moved = (coef - own.coef) ** 2 @ (1 / np.where(rates > 0, self.reach * own.scales, 1))
        fitted = coef[used] @ self.columns(part, own, used)
        return coef[used] ** 2 @ (0.5 / rates[used]), fitted, len(used), moved

    def bend(self, residual: Dense, as_products: bool, part: Part, own: _Own) -> Dense | None:
        """Rows whose products are these columns' share of the Hessian; or the products."""
        if not len(part):
            return None
        coef, rates, _ = self.stepped(residual, part, own)
        (used,) = np.nonzero(coef)
        rows = self.columns(part, own, used) * np.sqrt(rates[used, None]) * self.roots
        return to_dense(rows.T @ rows if as_products else rows)

    def committed(self, residual: Dense, true: Penalty, part: Part, own: _Own) -> tuple[_Own, Any]:
        """Also the terms of the duality gap."""
        if not len(part):
            return own, None
        coef, _, pulls = self.stepped(residual, part, own)
        (used,) = np.nonzero(coef)
        felt = np.maximum(pulls, 0) if true.positive else np.abs(pulls)
        cost = true.l1 * np.abs(coef).sum() + true.l2 / 2 * coef @ coef
        excess = np.maximum(felt - true.l1, 0)
        return own._replace(coef=coef), (
            felt.max(),
            coef[used] @ self.columns(part, own, used),
            cost,
            excess @ excess,
        )


def column_state(X: ByColumns, weights: Dense, intercept: bool) -> State:
    """One pass, which also checks X."""
    return X.transpose.state(partial(_measured, weights, intercept))


@traced("duality gap")
def column_minimum(
    state: State, y: Dense, weights: Dense, penalty: Penalty, tol: float, most_rounds: int, start: Dense
) -> Solution:
    """It stops once the duality gap is well within `tol` of the objective."""
    state, step = state.copy(), _Round(penalty, 0.0, np.sqrt(weights))
    if len(places := np.flatnonzero(start)):
        state.update(partial(_started, places, start[places]))
    level = np.average(y, weights=weights) * penalty.intercept
    goal = step.roots * (y - level)
    residual, newton, l1, reach, rounds = goal, len(y) <= _NEWTON_SAMPLES, 0.0, 1.0, 0
    while True:
        top, fitted, cost, excess = state.update(partial(step.committed, residual, penalty), _merged_terms)
        fitted = step.centred(step.roots * fitted)
        value = (goal - fitted) @ (goal - fitted) / 2 + cost
        gap = max(0.0, value - _dual_value(goal, step.centred(residual), penalty, top, excess))
        note(gap)
        converged = gap <= max(_GAP_SHARE * tol * value, 1e-13 * goal @ goal)
        if converged or rounds == most_rounds:
            break
        if not rounds:
            l1, residual = (max(top, penalty.l1), goal) if not len(places) else (penalty.l1, goal - fitted)
        if l1 > penalty.l1 > 0:
            before, l1 = l1, max(_EASING * l1, penalty.l1)
            residual = residual * (l1 / before if not penalty.l2 else 1)
        step = step._replace(penalty=penalty._replace(l1=l1 if penalty.l1 else 0.0), reach=reach)
        found = minimise(partial(_dual, state, step, goal, newton), residual, 0.0, _MOST_STEPS)
        # Longer steps take fewer rounds, but make each harder.
        effort = found.steps / (_EASY_STEPS if newton else 5 * _EASY_STEPS)
        reach = min(_LONGEST_REACH, reach * (_GROWTH if effort <= 1 else 1.5 if effort <= 2 else 0.7))
        residual, rounds = found.x, rounds + 1
    model = np.zeros((1, len(start) + 1))
    found = state.compute(_non_zeros)
    for places, coef, _ in found:
        model[0, places] = coef
    model[0, -1] = level - sum(offset for *_, offset in found)
    return Solution(model, gap, rounds, bool(converged))


def _dual(state: State, step: _Round, goal: Dense, newton: bool, residual: Dense, _: bool) -> Local:
    """A slope that is small beside the coefficients' move counts as none: the round is sure to gain."""
    value, fitted, used, moved = state.compute(partial(step.evaluated, residual), added)
    miss = residual - goal
    value, slope = value + miss @ miss / 2, miss + step.centred(step.roots * fitted)
    if slope @ slope <= _INEXACTNESS * moved:
        return Local(value, np.zeros(len(slope)))
    inverse = cache(partial(_inverse_hessian, state, step, residual, used))  # only if this point is accepted
    return Local(value, slope, (lambda vector: inverse()(vector)) if newton and used else None, newton)


def _inverse_hessian(state: State, step: _Round, residual: Dense, used: int) -> Callable[[Dense], Dense]:
    """Of I + FF', where F has a column for each coefficient that is in use."""
    if used >= len(residual):
        products = step.centred(step.centred(state.compute(partial(step.bend, residual, True), add)).T)
        return partial(cho_solve, cho_factor(products + np.eye(len(products))))
    F = step.centred(state.compute(partial(step.bend, residual, False), lambda *both: np.vstack(both)).T)
    inner = cho_factor(F.T @ F + np.eye(F.shape[1]))
    return lambda vector: vector - F @ cho_solve(inner, F.T @ vector)


def _dual_value(goal: Dense, residual: Dense, penalty: Penalty, top: float, excess: float) -> float:
    """A bound from the residual: shrunk until it is feasible, or else paying for what is not."""
    share = penalty.l1 / top if top > penalty.l1 else 1.0
    along, squares = goal @ residual, residual @ residual / 2
    paying = along - squares - excess / (2 * penalty.l2) if penalty.l2 else 0.0
    return float(max(share * along - share**2 * squares, paying))


def _merged_terms(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return max(first[0], second[0]), *added(first[1:], second[1:])


def _measured(weights: Dense, intercept: bool, part: Part) -> _Own:
    if not len(part):
        return _Own(*np.zeros((3, 0)))
    X = checked_columns(part)
    weight, mean, squares = moments_of(X.T.tocsr() if is_sparse(X) else np.ascontiguousarray(X.T), weights)
    if not intercept:
        mean, squares = np.zeros(len(part)), squares + weight * mean**2
    varies = squares > weight * (1e-14 * mean) ** 2
    return _Own(np.zeros(len(part)), mean, varies / np.where(varies, squares, 1))


def _started(places: Any, values: Dense, part: Part, own: _Own) -> tuple[_Own, None]:
    coef, here = np.zeros(len(part)), (places >= part.start) & (places < part.start + len(part))
    coef[places[here] - part.start] = values[here]
    return own._replace(coef=coef), None


def _non_zeros(part: Part, own: _Own) -> tuple[Any, Dense, float]:
    (used,) = np.nonzero(own.coef)
    return part.start + used, own.coef[used], float(own.coef @ own.mean)
