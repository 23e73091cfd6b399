"""CoCoA+ (Ma and others, 2015): each partition improves its own dual variables, and the changes are added."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.curves import note, traced
from partita.ml.linear.columns import added
from partita.ml.linear.kinks import dual_slack
from partita.ml.linear.losses import Ramp
from partita.ml.linear.objective import Penalty
from partita.ml.linear.sums import margins_of
from partita.ml.minimising import Minimum
from partita.ml.moments import flat_rows
from partita.ml.native import summing_kernel


@traced("duality gap")
def cocoa(
    data: Dataset,
    loss: Ramp,
    penalty: Penalty,
    tol: float,
    rounds: int,
    steps: int | None,
    seed: int,
    rows: Any,
) -> tuple[Minimum, float]:
    """The model and its duality gap. A round is one pass, which also measures the gap of the round before."""
    if penalty.l1 or (penalty.intercept and not penalty.scaling):
        raise ValueError("solver='cocoa' needs penalty='l2', and a number as intercept_scaling")
    constant, sharers = float((penalty.intercept and penalty.scaling) or 0), np.count_nonzero(data.sizes)
    duals, x, done = data.state(), np.zeros(data.shape[1] + 1), 0
    while True:
        step = partial(_round, loss, rows, x, constant, sharers / penalty.l2, steps, (seed, done))
        losses, gap, change = duals.update(step, added)
        value = losses + penalty.l2 * (x @ x) / 2
        note(gap)
        if (converged := gap <= tol * value) or done == rounds:
            return Minimum(_model(x, constant), value, done, converged), gap
        x, done = x + change / sharers, done + 1


def _model(x: Dense, constant: float) -> Dense:
    return np.append(x[:-1], x[-1] * constant)[None]


def _round(
    loss: Ramp,
    rows: Any,
    x: Dense,
    constant: float,
    caution: float,
    steps: int | None,
    seed: tuple[int, int],
    part: Part,
    old: Dense | None,
) -> tuple[Dense, Any]:
    """A partition acts as though all the others made the same change, which makes adding them safe."""
    duals = np.zeros(len(part)) if old is None else np.array(old)
    if not (count := len(part)):
        return duals, None
    y, weights, _ = rows(part)
    losses, gap = dual_slack(loss, y, margins_of(part, None, _model(x, constant)), duals, weights)
    random, steps = np.random.default_rng([*seed, part.index]), steps or count
    reach, own = np.full(count, caution) * (1 if weights is None else weights), np.array(x)
    cells, y = flat_rows(part.X), np.array(y)
    for done in range(0, steps, count):
        order = random.choice(count, min(count, steps - done), replace=False)
        _ascend(
            *cells, y, reach, order, constant, loss.two_sided, loss.edge, loss.width, loss.cap, duals, own
        )
    return duals, (losses, gap, own - x)


@summing_kernel
def _ascend(
    starts: Any,
    places: Any,
    cells: Dense,
    y: Dense,
    reach: Dense,
    order: Any,
    constant: float,
    two_sided: bool,
    edge: float,
    width: float,
    cap: float,
    duals: Dense,
    x: Dense,
) -> None:
    for i in order:
        start, stop = starts[i], starts[i + 1]
        margin, size = x[-1] * constant, constant * constant
        for k in range(start, stop):
            margin += cells[k] * x[places[k] if len(places) else k - start]
            size += cells[k] * cells[k]
        bend = size * reach[i]
        pull = (y[i] if two_sided else edge * y[i]) - margin + bend * duals[i]
        way = y[i] if not two_sided else 1.0 if pull > 0 else -1.0
        excess = way * pull - (edge if two_sided else 0.0)
        new = way * min(excess / (bend + width), cap) if excess > 0 else 0.0
        change, duals[i] = (new - duals[i]) * reach[i], new
        if change != 0:
            x[-1] += change * constant
            for k in range(start, stop):
                x[places[k] if len(places) else k - start] += change * cells[k]
