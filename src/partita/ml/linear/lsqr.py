"""LSQR (Paige and Saunders, 1982), for data too wide for its products. An iteration is one pass."""

from __future__ import annotations

import math
from collections import deque
from functools import partial

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.curves import note, traced
from partita.ml.facts import Facts
from partita.ml.linear.columns import DIAGONAL_SHARE, Spread, added, targets_of
from partita.ml.minimising import Minimum
from partita.ml.moments import shifted

_WINDOW = 5  # iterations, whose gains together stand for what is still to be gained


@traced("objective")
def lsqr(
    data: Dataset, facts: Facts, intercept: bool, tol: float, max_iter: int, target: int, alpha: float
) -> Minimum:
    """The model for one target. The left vector of the bidiagonalisation stays beside the rows."""
    whole = Spread.of(facts.partial)
    spread, level = whole.first(facts.width), whole.mean[facts.width + target] * intercept
    mean, shift = spread.mean * intercept, spread.shift() if intercept else None
    rest = mean if shift is None else mean - shift
    squares = spread.squares if intercept else spread.squares + spread.weight * spread.mean**2
    # Scaled columns converge sooner, but would change which of many exact fits is the smallest.
    scales = 1.0 * (squares > 0)
    if alpha or facts.rows > scales.sum():
        scales /= np.sqrt(np.where(squares > 0, squares * DIAGONAL_SHARE + alpha, 1))
    damping, left = math.sqrt(alpha) * scales, data.state()

    def advance(right: Dense, decay: float, below: Dense) -> tuple[float, Dense, Dense]:
        """Left becomes A right - decay left. `below` is its part for the rows that the penalty adds."""
        step = partial(_advanced, shift, scales * right, float(rest @ (scales * right)), decay, target, level)
        size, back, total = left.update(step, added)
        below = damping * right - decay * below
        return math.sqrt(size + below @ below), scales * (back - total * rest) + damping * below, below

    x, right = np.zeros(facts.width), np.zeros(facts.width)
    beta, back, below = advance(right, -1.0, x)
    residual, floor, gains = beta, 1e-6 * beta**2, deque[float](maxlen=_WINDOW)
    direction, cosine, sine, rho, steps, converged = x, -1.0, 0.0, 1.0, 0, True
    while beta > 0:
        right = back / beta - beta * right
        length = float(np.linalg.norm(right))
        if length <= 1e-14 * beta * bool(steps):
            break
        if steps == max_iter:
            converged = False
            break
        right, steps = right / length, steps + 1
        direction, pending = right - sine * length / rho * direction, -cosine * length
        beta, back, below = advance(right, length / beta, below)
        rho = math.hypot(pending, beta)
        cosine, sine = pending / rho, beta / rho
        x = x + cosine * residual / rho * direction
        gains.append((cosine * residual) ** 2)
        residual *= sine
        note(residual**2 / 2)
        enough = max(tol * tol / 100, 1e-26) * max(residual**2, floor)
        if min(sum(gains), residual**2) <= enough or gains[-1] <= 1e-28 * floor:
            break
    coef = scales * x
    return Minimum(np.append(coef, level - mean @ coef)[None], residual**2 / 2, max(1, steps), converged)


def _advanced(
    shift: Dense | None,
    right: Dense,
    offset: float,
    decay: float,
    target: int,
    level: float,
    part: Part,
    old: Dense | None,
) -> tuple[Dense, tuple[float, Dense, float]]:
    X = shifted(part.X, shift)
    new = X @ right - offset - decay * (targets_of(part)[:, target] - level if old is None else old)
    weighed = new if part.weights is None else new * part.weights
    return new, (float(weighed @ new), weighed @ X, float(weighed.sum()))
