"""Local SGD: each partition descends row by row from the same model, and the results are averaged."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.rows import Dataset, Part
from partita.ml.curves import note, traced
from partita.ml.draws import row_draws, seed_of
from partita.ml.linear.columns import Spread, added
from partita.ml.linear.losses import Ramp, values_of
from partita.ml.linear.objective import Penalty
from partita.ml.minimising import Minimum
from partita.ml.moments import flat_rows, shifted
from partita.ml.native import summing_kernel

_HALVINGS = 10


class Rates(NamedTuple):
    """The rate for row number t is `first / (t + delay) ** power`."""

    first: float
    power: float = 0.0
    delay: float = 0.0

    def at(self, t: Any) -> Any:
        return self.first / (t + self.delay) ** self.power

    def mean(self, t: float, count: float) -> float:
        """Over `count` rows from number t on."""
        first = t + self.delay - 0.5
        edges = first * (1 + count / first) ** (np.arange(17) / 16) - self.delay
        return float(np.diff(edges) @ self.at((edges[1:] + edges[:-1]) / 2) / count)


class Descent(NamedTuple):
    """`penalty` is for one row. `scales` multiply the columns' rates, and the model is for shifted rows."""

    loss: Any
    penalty: Penalty
    rows: Callable[[Part], Any]
    shift: Dense | None = None
    scales: Dense | None = None

    def epoch(self, data: Dataset, model: Dense, rates: Rates, t: float, seed: Any) -> tuple[Dense, float]:
        """The next model, and this one's losses. Without a (seed, stream), rows keep their order."""
        total, count, losses = data.compute(partial(_epoch, self, model, rates, t, seed), added)
        return total / count, losses


@traced("objective")
def local_minimum(
    data: Dataset,
    spread: Spread,
    loss: Ramp,
    tol: float,
    epochs: int,
    random_state: Any,
    penalty: Penalty,
    rows: Any,
) -> Minimum:
    """With no rate to choose: columns are standardised, and the rate halves when an epoch gains little.

    The intercept is not penalised.
    """
    count, seed = len(data), seed_of(random_state)
    shift = (spread.shift() if is_sparse(data.outline.X) else spread.mean) if penalty.intercept else None
    shift = np.zeros(len(spread.mean)) if shift is None else shift
    squares = spread.squares + spread.weight * (spread.mean - shift) ** 2
    scales = spread.weight / np.where(squares > 0, squares + penalty.l2, np.inf)
    each = penalty._replace(l2=penalty.l2 / count, l1=penalty.l1 / count)
    descent = Descent(loss, each, rows, shift if shift.any() else None, scales)
    rate = (loss.width or 1) * count / (2 * (scales @ squares + spread.weight))
    model = best = np.zeros((1, len(shift) + 1))
    lowest, halvings, done = math.inf, 0, 0
    while done < epochs and halvings < _HALVINGS:
        following, losses = descent.epoch(data, model, Rates(rate / 2**halvings), 1, (seed, done))
        value, done = losses + penalty.of(model), done + 1
        note(value)
        halvings += not value < lowest * (1 - tol)
        if value < lowest:
            best, lowest = model, value
        model = following if np.isfinite(following).all() and value < 2 * lowest else best
    best = np.append(best[0, :-1], best[0, -1] - best[0, :-1] @ shift)[None]
    return Minimum(best, lowest, done, halvings == _HALVINGS)


def _epoch(descent: Descent, model: Dense, rates: Rates, t: float, seed: Any, part: Part) -> Any:
    if not (count := len(part)):
        return None
    loss, penalty, rows, shift, scales = descent
    (y, weights, _), X, x = rows(part), shifted(part.X, shift), np.array(model[0])
    weights = np.ones(count) if weights is None else np.array(weights)
    with np.errstate(all="ignore"):
        losses = weights @ values_of(loss, y, X @ x[:-1] + x[-1])
    order = np.arange(count) if seed is None else np.argsort(row_draws(part, *seed))
    scales = np.append(np.ones(len(x) - 1) if scales is None else scales, float(penalty.intercept))
    ramp: Any = loss if isinstance(loss, Ramp) else Ramp(False, 0.0, -1.0)
    strengths = float(penalty.l2), float(penalty.l1)
    given = np.array(y), weights, order, rates.at(t + np.arange(count, dtype=float)), scales
    arguments: Any = (*flat_rows(X), *given, *ramp, *strengths, x)
    _descend(*arguments)
    return x[None] * count, count, losses


@summing_kernel
def _descend(
    starts: Any,
    places: Any,
    cells: Dense,
    y: Dense,
    weights: Dense,
    order: Any,
    rates: Dense,
    scales: Dense,
    two_sided: bool,
    edge: float,
    width: float,
    cap: float,
    l2: float,
    l1: float,
    x: Dense,
) -> None:
    """A negative `width` means the logistic loss. A coefficient pays its penalty when it is next read."""
    paid, taken, elapsed = np.zeros(len(x)), np.zeros(len(x)), 0.0
    for step in range(len(order)):
        i, rate = order[step], rates[step]
        start, stop, margin = starts[i], starts[i + 1], x[-1]
        for k in range(start, stop):
            j = places[k] if len(places) else k - start
            _pay(x, taken, j, (elapsed - paid[j]) * scales[j] * l2, elapsed * scales[j] * l1)
            paid[j] = elapsed
            margin += cells[k] * x[j]
        way = y[i] if not two_sided else 1.0 if y[i] > margin else -1.0
        excess = abs(y[i] - margin) - edge if two_sided else edge - way * margin
        if width < 0:
            slope = 1 / (1 + math.exp(-excess))
        else:
            slope = 0.0 if excess < 0 else min(excess / width, cap) if width else cap
        change = way * slope * weights[i] * rate
        elapsed += rate
        if change != 0:
            x[-1] += change * scales[-1]
            for k in range(start, stop):
                j = places[k] if len(places) else k - start
                x[j] += change * scales[j] * cells[k]
    for j in range(len(x) - 1):
        _pay(x, taken, j, (elapsed - paid[j]) * scales[j] * l2, elapsed * scales[j] * l1)


@summing_kernel
def _pay(x: Dense, taken: Dense, j: int, shrinking: float, owed: float) -> None:
    """The L1 penalty is cumulative (Tsuruoka and others, 2009), so noise does not lift an entry off zero."""
    x[j] /= 1 + shrinking
    if owed:
        side = math.copysign(1.0, x[j])
        amount = side * min(abs(x[j]), owed - side * taken[j])
        x[j] -= amount
        taken[j] += amount
