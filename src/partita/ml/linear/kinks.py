"""The exact minimum of a loss with a kink, such as the hinge, by the method of multipliers.

Each round minimises a smoothed loss whose margins are offset by the rows' dual variables, and then updates
those. So the smoothing need not vanish, and the duality gap tells when to stop.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.curves import note, traced
from partita.ml.linear.columns import Spread, added
from partita.ml.linear.losses import Ramp, values_of
from partita.ml.linear.objective import Objective, Penalty
from partita.ml.linear.sums import Rows, margins_of
from partita.ml.minimising import Minimum

_NARROWING = 4
_ROWS_A_VARIABLE = 3


class Pace(NamedTuple):
    first_width: float = 2  # of the smoothing, in units
    least_gain: float = 3  # by which a round should divide the gap
    looseness: float = 1  # of each round's accuracy


_CAREFUL = Pace()


@traced("relative duality gap")
def kinked_minimum(
    data: Dataset,
    spread: Spread,
    loss: Ramp,
    penalty: Penalty,
    rows: Any,
    unit: float,
    tol: float,
    max_iter: int,
    pace: Pace = _CAREFUL,
) -> Minimum:
    """`unit` is the size of a typical error of the zero model."""
    duals, width, steps, gap, accuracy = data.state(), pace.first_width * unit, 0, 1.0, 1.0
    objective = Objective(duals, spread, loss, penalty)
    narrowest = unit * (1e-6 if objective.has_hessian else 1e-2)
    model, value, floor = np.zeros((1, objective.width + 1)), np.inf, 1e-9 * unit * spread.weight
    while steps < max_iter:
        smooth = loss._replace(width=width)
        objective.loss, objective.rows = smooth, partial(_offset, rows, width)
        accuracy = min(accuracy / 2, (max(gap / 100, tol / 10) / 10) ** 0.5)
        model, _, taken, solved = objective.minimum(
            model, accuracy * pace.looseness, max_iter - steps, newton=width < unit / 4
        )
        space, steps = objective.space, steps + taken
        x = model[0, : objective.size]
        step = partial(_updated, loss, smooth, rows, space.shift, space.model(space.variables(model), True))
        losses, slack = duals.update(step, added)
        value = losses + objective.l2 @ (x * x) / 2 + objective.l1 @ np.abs(x)
        before, gap = gap, slack / max(value, floor)
        note(gap)
        if gap <= tol / 2 and solved and before <= 1000 * tol:
            return Minimum(model, value, steps, True)
        # A sharp bend slows a gradient's steps, and Newton's too once few rows are left in it.
        is_crowded = objective.has_hessian and objective.bend * width > _ROWS_A_VARIABLE * objective.size
        if is_crowded or gap > before / pace.least_gain:
            width = max(width / _NARROWING, narrowest)
    return Minimum(model, value, steps, False)


def dual_slack(loss: Ramp, y: Dense, margins: Dense, duals: Dense, weights: Dense | None) -> tuple[Any, Any]:
    """The rows' loss, and their share of the duality gap. A dual variable is minus the slope of its loss."""
    values = values_of(loss, y, margins)
    worth = (
        duals * (y - margins) - loss.edge * np.abs(duals)
        if loss.two_sided
        else duals * (loss.edge * y - margins)
    )
    slack = values - worth + loss.width / 2 * duals * duals
    return (values.sum(), slack.sum()) if weights is None else (weights @ values, weights @ slack)


def _offset(rows: Any, width: float, part: Part, duals: Dense | None) -> Rows:
    return rows(part)._replace(offsets=None if duals is None else -width * duals)


def _updated(
    loss: Ramp, smooth: Ramp, rows: Any, shift: Dense | None, model: Dense, part: Part, old: Dense | None
) -> tuple[Dense, tuple[float, float]]:
    y, weights, offsets = _offset(rows, smooth.width, part, old)
    margins = margins_of(part, shift, model)
    duals = -smooth(y, margins if offsets is None else margins + offsets)[1]
    return duals, dual_slack(loss, y, margins, duals, weights)
