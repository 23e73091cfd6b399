"""One minimiser for smooth functions whose every evaluation is a pass. An L1 penalty and bounds are optional.

It is L-BFGS on top of whatever curvature the function knows. With none that is plain L-BFGS (OWL-QN with
a penalty), and with the exact Hessian at each step it is Newton's method (proximal Newton).
"""

from __future__ import annotations

import math
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from partita.blocks.matrices import Dense
from partita.ml.curves import note, traced
from partita.ml.quadratics import solver_of, sparse_minimum

_HISTORY = 12
_TRIALS = 40
_SLOW = 0.1  # a step that leaves more than this share of the promised decrease


class Local(NamedTuple):
    """A function near a point. `curvature` is a Hessian, or a function that multiplies by its inverse."""

    value: float
    gradient: Dense
    curvature: Dense | Callable[[Dense], Dense] | None = None
    exact: bool = False  # otherwise the curvature is a guess, which the latest steps correct


class Minimum(NamedTuple):
    x: Dense
    value: float
    steps: int
    converged: bool


class _Point(NamedTuple):
    x: Dense
    value: float  # with the L1 penalty
    local: Local


@traced("objective")
def minimise(
    evaluate: Callable[[Dense, bool], Local],
    start: Dense,
    tol: float,
    most_steps: int,
    *,
    l1: Dense | None = None,
    positive: Any = None,
    patience: float = math.inf,
    floor: float = 0.0,
) -> Minimum:
    """Minimise `evaluate(x, exact).value + l1 @ abs(x)`, keeping the entries marked `positive` from below 0.

    It has converged when a further step promises under `tol`² of the value, or of `floor` if that is more.
    `exact` asks for the true Hessian: always if `patience` is 0, or else once that many steps were slow.
    """
    kinks = _Kinks.of(len(start), l1, positive)

    def at(x: Dense, exact: bool) -> _Point:
        local = evaluate(x, exact)
        return _Point(x, local.value + float(kinks.l1 @ np.abs(x) if kinks else 0), local)

    here = at(np.where(kinks.positive, np.maximum(start, 0), start) if kinks else start, False)
    if not math.isfinite(here.value):
        raise ValueError("the loss overflows at the start of the fit; scale the data down")
    history: deque[tuple[Dense, Dense, float]] = deque(maxlen=_HISTORY)
    floor, promised, gained, slow_steps = max(floor, here.value * 1e-12), math.inf, math.inf, 0
    for steps in range(most_steps + 1):
        note(here.value)
        known = isinstance(here.local.curvature, np.ndarray)
        direction, slope, project = _direction(here, history, kinks)
        slow, promised = -slope / 2 > _SLOW * promised, -slope / 2
        # Without a Hessian the promise is itself a guess; and a slow step may be crossing a plateau.
        doubt = (1 if here.local.exact else 1e-1 if known else 1e-2) * (1e-3 if slow and known else 1)
        enough = max(tol * tol * doubt, 1e-17) * max(here.value, floor)
        if promised <= enough and (known or gained <= 100 * enough or promised <= 0):
            return Minimum(project(here.x + direction), here.value - promised, steps, True)
        if steps == most_steps:
            break
        slow_steps += slow
        exact = slow_steps >= patience
        length = 1.0 if history or here.local.curvature is not None else min(1.0, (-slope) ** -0.5)
        there = _searched(at, exact, here, direction, slope, length, project, kinks)
        if there is None:
            if history or (patience < math.inf and not here.local.exact):
                history.clear()
                here = at(here.x, True)
                continue
            close = promised <= max(tol * tol, 1e-10) * max(here.value, floor)  # rounding hides the rest
            return Minimum(here.x, here.value, steps, close)
        moved, turned = there.x - here.x, there.local.gradient - here.local.gradient
        if patience < math.inf and moved @ direction < direction @ direction / 2:
            patience = 0  # a step that overshot so far shows that the Hessian changes quickly
        if there.local.exact:
            history.clear()
            slow_steps = 0
        elif (bend := float(moved @ turned)) > 1e-12 * abs(moved @ here.local.gradient):
            history.append((moved, turned, bend))
        here, gained = there, here.value - there.value
    return Minimum(here.x, here.value, most_steps, False)


def warn_unconverged(estimator: Any, remedy: str = "raise max_iter or tol") -> None:
    message = f"{type(estimator).__name__} has not converged; {remedy}"
    warnings.warn(message, ConvergenceWarning, stacklevel=2)


class _Kinks(NamedTuple):
    l1: Dense
    positive: Any

    @classmethod
    def of(cls, size: int, l1: Dense | None, positive: Any) -> _Kinks | None:
        if not (np.any(l1) or np.any(positive)):
            return None
        return cls(
            np.zeros(size) if l1 is None else l1, np.zeros(size, bool) if positive is None else positive
        )

    def steepest(self, x: Dense, gradient: Dense) -> Dense:
        """The smallest subgradient."""
        rising = np.minimum(gradient + self.l1, 0)
        at_zero = rising + np.where(self.positive, 0, np.maximum(gradient - self.l1, 0))
        return np.where(x == 0, at_zero, gradient + self.l1 * np.sign(x))


def _unchanged(x: Dense) -> Dense:
    return x


def _direction(
    here: _Point, history: Any, kinks: _Kinks | None
) -> tuple[Dense, Any, Callable[[Dense], Dense]]:
    """A step, the slope along it, and what keeps a trial point from crossing zero."""
    x, gradient, curvature = here.x, here.local.gradient, here.local.curvature
    if isinstance(curvature, np.ndarray):
        if kinks:
            goal = sparse_minimum(curvature, gradient, x, *kinks)[0]
            return goal - x, gradient @ (goal - x) + kinks.l1 @ (np.abs(goal) - np.abs(x)), _unchanged
        direction = -_corrected(solver_of(curvature), history, gradient, rescale=False)
        return direction, direction @ gradient, _unchanged
    inverse = curvature or _unchanged
    if not kinks:
        direction = -_corrected(inverse, history, gradient)
        return direction, direction @ gradient, _unchanged
    kinked, gradient = (kinks.l1 > 0) | kinks.positive, kinks.steepest(x, gradient)
    # Entries that stay at zero take no part, so the steps are L-BFGS on the others.
    (free,) = np.nonzero((x != 0) | (gradient != 0) | ~kinked)
    pairs = [(moved[free], turned[free]) for moved, turned, _ in history]
    own = [(moved, turned, bend) for moved, turned in pairs if (bend := moved @ turned) > 0]
    scales, direction = inverse(np.ones(len(x)))[free], np.zeros(len(x))
    direction[free] = -_corrected(scales.__mul__, own, gradient[free])
    side = np.where(x == 0, -np.sign(gradient), np.sign(x)) * kinked
    direction[(x == 0) & (direction * side < 0)] = 0
    return direction, direction @ gradient, lambda trial: np.where(trial * side < 0, 0, trial)


def _corrected(inverse: Callable[[Dense], Dense], history: Any, vector: Dense, rescale: bool = True) -> Dense:
    """The two loops of L-BFGS."""
    shares = []
    for moved, turned, bend in reversed(history):
        shares.append(moved @ vector / bend)
        vector = vector - shares[-1] * turned
    vector = inverse(vector)
    if history and rescale:
        _, turned, bend = history[-1]
        vector = vector * (bend / (turned @ inverse(turned)))
    for moved, turned, bend in history:
        vector = vector + (shares.pop() - turned @ vector / bend) * moved
    return vector


def _searched(
    at: Callable[[Dense, bool], _Point],
    exact: bool,
    here: _Point,
    direction: Dense,
    slope: float,
    length: float,
    project: Callable[[Dense], Dense],
    kinks: _Kinks | None,
) -> _Point | None:
    """A point on the line that meets Wolfe's conditions, or else the lowest seen, if that is lower."""
    low, high, best = (0.0, here.value, slope), None, here
    for _ in range(_TRIALS):
        trial = at(project(here.x + length * direction), exact)
        gradient = trial.local.gradient
        if kinks:
            gradient = gradient + kinks.l1 * np.sign(trial.x + here.x * (trial.x == 0))
        ending = float(gradient @ (trial.x - here.x)) / length if math.isfinite(trial.value) else math.nan
        lower = trial.value <= here.value + 1e-4 * length * slope + 1e-15 * abs(here.value)
        if lower and (kinks is not None or abs(ending) <= -0.9 * slope):
            return trial
        best = trial if trial.value < best.value else best
        if lower and ending < 0:
            low = length, trial.value, ending
        else:
            high = length, trial.value, ending
        if high and (high[0] - low[0]) * -slope <= 1e-15 * abs(here.value):
            break
        length = _between(low, high) if high else 4 * length
    return None if best is here else best


def _between(low: tuple[float, ...], high: tuple[float, ...]) -> float:
    """Where the cubic with the values and slopes of both ends is lowest, kept off those ends."""
    span = high[0] - low[0]
    with np.errstate(all="ignore"):
        mixed = np.float64(low[2] + high[2] - 3 * (high[1] - low[1]) / span)
        root = np.sqrt(mixed * mixed - low[2] * high[2])
        share = 1 - (high[2] + root - mixed) / (high[2] - low[2] + 2 * root)
    return low[0] + span * (min(max(share, 0.02), 0.9) if math.isfinite(share) else 0.1)
