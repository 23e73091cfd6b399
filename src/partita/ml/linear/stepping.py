"""The epochs of the SGD estimators, for one output."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.curves import note, traced
from partita.ml.draws import row_draws
from partita.ml.linear.columns import Spread, added
from partita.ml.linear.descent import Descent, Rates
from partita.ml.linear.losses import Ramp, values_of
from partita.ml.linear.objective import Objective, Penalty
from partita.ml.linear.sums import margins_of

_STEP_ACCURACY = 3e-3  # a step stops within the square of this of its least value
_STEP_ITERATIONS = 30
_SMALLEST_RATE = 1e-6


class Progress(NamedTuple):
    """The latest model, and the mean of the models over `averaged` rows. `t` numbers the next row."""

    latest: Dense
    mean: Dense
    averaged: float
    t: float


class Stepper(NamedTuple):
    """`penalty` is for one row, and `rounding` is the width over which implicit steps round off a kink."""

    data: Dataset
    spread: Spread
    loss: Any
    rounding: float
    penalty: Penalty
    centred: bool
    local: bool
    batch_size: int | None
    seed: int | None  # None keeps the rows in order
    average_from: float
    summary: Spread | None = None  # for the squared error, stands in for a batch of all the rows

    @traced("loss")
    def run(
        self, rates: Rates, adaptive: bool, held_out: Dataset | None, limits: Any, rows: Any, now: Progress
    ) -> tuple[Progress, int, bool]:
        """Epochs until `patience` in a row gain under `tol`; their count; whether it came to that."""
        tol, patience, epochs = limits
        epoch = (
            partial(self._local, rows) if self.local else partial(self._implicit, self._batch_objective(rows))
        )
        best, idle = math.inf, 0
        for done in range(1, epochs + 1):
            now, value = epoch(rates, now)
            if not np.isfinite(now.latest).all():
                raise ValueError(
                    f"SGD overflowed in epoch {done}; scale the data, or lower the learning rate"
                )
            if held_out is not None:
                losses, weight = held_out.compute(partial(_losses, self.loss, rows, now.mean), added)
                value = losses / (weight or 1)
            note(value)
            idle = idle + 1 if tol is not None and value > best - tol else 0
            best = min(best, value)
            if idle >= patience:
                if not adaptive or rates.first <= _SMALLEST_RATE:
                    return now, done, True
                rates, idle = Rates(rates.first / 5), 0
        return now, epochs, False

    def _local(self, rows: Any, rates: Rates, now: Progress) -> tuple[Progress, float]:
        count, seed = len(self.data), None if self.seed is None else (self.seed, int(now.t))
        model, losses = Descent(self.loss, self.penalty, rows).epoch(
            self.data, now.latest, rates, now.t, seed
        )
        return self._moved(now, model, count), losses / count + self.penalty.of(now.latest)

    def _implicit(self, objective: Objective, rates: Rates, now: Progress) -> tuple[Progress, float]:
        """A step takes the gradient at the point where it ends, so no rate or batch can make it unstable."""
        count, batches, value, stream = len(self.data), self._batches(), 0.0, int(now.t)
        for batch in range(batches):
            if batches > 1:
                objective.source = self.data.filter(
                    partial(_in_batch, self.seed, stream, count, batches, batch)
                )
            objective.pull, objective.anchor = (
                1 / rates.mean(now.t, count / batches),
                objective.space.variables(now.latest),
            )
            start = now.latest if batches > 1 or objective.latest is None else None
            model, least, _, _ = objective.minimum(start, _STEP_ACCURACY, _STEP_ITERATIONS)
            moved = objective.space.variables(model) - objective.anchor
            now, value = (
                self._moved(now, model, count / batches),
                value + least - objective.pull / 2 * float(np.vdot(moved, moved)),
            )
        return now._replace(t=float(stream + count)), value / count

    def _batches(self) -> int:
        return -(-len(self.data) // (self.batch_size or len(self.data)))

    def _batch_objective(self, rows: Any) -> Objective:
        size, penalty = len(self.data) / self._batches(), self.penalty
        loss = self.loss.rounded(self.rounding) if isinstance(self.loss, Ramp) else self.loss
        penalty = penalty._replace(l2=penalty.l2 * size, l1=penalty.l1 * size)
        source = self.summary if self.summary and self._batches() == 1 else self.data
        return Objective(source, self.spread, loss, penalty, rows, centre=self.spread.mean * self.centred)

    def _moved(self, now: Progress, model: Dense, count: float) -> Progress:
        if now.t + count <= self.average_from:
            return Progress(model, model, 0.0, now.t + count)
        averaged = now.averaged + count
        return Progress(model, now.mean + (model - now.mean) * (count / averaged), averaged, now.t + count)


def _in_batch(seed: int | None, stream: int, count: int, batches: int, batch: int, part: Part) -> Any:
    if seed is None:
        return np.arange(part.start, part.start + len(part)) * batches // count == batch
    return (row_draws(part, seed, stream) * batches).astype(np.intp) == batch


def _losses(loss: Any, rows: Any, model: Dense, part: Part) -> tuple[float, float]:
    y, weights, _ = rows(part)
    values = values_of(loss, y, margins_of(part, None, model))
    return (values.sum(), len(part)) if weights is None else (weights @ values, weights.sum())
