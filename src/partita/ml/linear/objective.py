"""A penalised sum of losses over the rows, as passes, and its minimum."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from partita.blocks.locks import kept_property
from partita.blocks.matrices import Dense
from partita.ml.linear.columns import DIAGONAL_SHARE, Spread, added
from partita.ml.linear.coordinates import Coordinates
from partita.ml.linear.losses import Loss
from partita.ml.linear.sums import Sums, given, squared_error_sums, sums_of
from partita.ml.minimising import Local, Minimum, minimise
from partita.ml.quadratics import solver_of

WIDEST_HESSIAN = 1024
_WIDE_STEPS = 20  # count as one iteration when there is no Hessian
_COLUMNS_A_GRADIENT = 12  # a Hessian costs about as much as one more gradient for each this many columns


class Penalty(NamedTuple):
    """l2 w²/2 + l1 |w|, beside the sum of the losses.

    With a `scaling`, the intercept is the penalised coefficient of a constant column, as in liblinear.
    """

    l2: float = 0.0
    l1: float = 0.0
    intercept: bool = True
    scaling: float | None = None
    positive: bool = False

    def of(self, model: Dense) -> float:
        """Its value on the coefficients."""
        return float(self.l2 / 2 * (model[:, :-1] ** 2).sum() + self.l1 * np.abs(model[:, :-1]).sum())


class Objective:
    """A model has a row for each output: its coefficients, and then its intercept.

    `source` is a dataset, or a state whose value `rows` also takes; or, for the squared error, the spread of
    the features and the target. `centre` is as for `Coordinates`.
    """

    def __init__(
        self,
        source: Any,
        spread: Spread,
        loss: Loss,
        penalty: Penalty,
        rows: Any = given,
        outputs: int = 1,
        centre: Dense | None = None,
    ) -> None:
        self.source, self.spread, self.loss, self.rows, self.outputs = source, spread, loss, rows, outputs
        self.penalty, self.width = penalty, len(spread.mean)
        self.size = self.width + penalty.intercept
        units = np.append(np.ones(self.width), 1 / penalty.scaling if penalty.scaling else 0)[: self.size]
        self.l2, self.l1 = penalty.l2 * units**2, np.tile(penalty.l1 * units, outputs)
        affordable = outputs == 1 or len(self.l1) <= WIDEST_HESSIAN + outputs  # one is as large as `products`
        self.has_hessian = spread.products is not None and affordable
        self._kinked = bool(penalty.l1 or penalty.positive)
        self.space = Coordinates(spread, self._centre() if centre is None else centre, self.l2)
        self.pull, self.anchor = 0.0, np.zeros((outputs, self.size))  # adds pull |x - anchor|²/2
        self.latest: tuple[Dense, bool, Sums] | None = None
        self._shape = self._first_shape()

    def minimum(
        self, start: Dense | None, tol: float, max_iter: int, newton: bool = False, floor: float = 0.0
    ) -> Minimum:
        """From and to a model; `steps` are iterations. `newton` prefers Hessians however much they cost.

        With no start it goes on from the latest pass, so only the pull may have changed since.
        """
        cost = math.comb(max(2, self.outputs), 2) * self.width // (_COLUMNS_A_GRADIENT * self.outputs)
        patience = math.inf if not self.has_hessian else 0 if self._kinked or newton else min(cost, 8)
        stride = 1 if self.has_hessian else _WIDE_STEPS
        positive = np.tile(np.arange(self.size) < self.width, self.outputs) & self.penalty.positive
        if start is None:
            assert self.latest is not None
            x = self.latest[0]
        else:
            x = self.space.variables(start).ravel()
        found = minimise(
            self, x, tol, max_iter * stride, l1=self.l1, positive=positive, patience=patience, floor=floor
        )
        model = self.space.model(found.x.reshape(self.outputs, -1))
        return found._replace(x=model, steps=min(max_iter, max(1, -(-found.steps // stride))))

    def __call__(self, flat: Dense, exact: bool) -> Local:
        space, x, exact = self.space, flat.reshape(self.outputs, -1), exact and self.has_hessian
        if not (self.latest and self.latest[0] is flat and self.latest[1] >= exact):
            model, rest = space.model(x, for_shifted_rows=True), space.rest if exact else None
            self.latest = flat, exact, self._sums(model, rest)
        _, exact, (losses, gradient, bend, hessian) = self.latest
        if not (math.isfinite(losses) and np.isfinite(gradient).all()):
            return Local(math.inf, np.zeros(len(flat)))
        gradient = np.array(gradient)
        gradient[:, :-1] -= gradient[:, -1:] * space.rest
        parameters, away = space.parameters(x), x - self.anchor
        shrinking = self.l2 * parameters
        value = losses + (np.vdot(shrinking, parameters) + self.pull * np.vdot(away, away)) / 2
        slopes = space.from_centred(gradient) + space.from_parameters(shrinking) + self.pull * away
        if exact and bend > 0:
            self._shape = _both_ways(space.from_centred, hessian).reshape(len(flat), len(flat)) / bend
        return Local(float(value), slopes.ravel(), self._curvature(bend), exact)

    @property
    def bend(self) -> float:
        """The total curvature of the losses in the latest pass."""
        return self.latest[2][2] if self.latest else 0.0

    def _sums(self, model: Dense, centre: Dense | None) -> Sums:
        if isinstance(self.source, Spread):
            return squared_error_sums(self.source, self.space.shift, model, centre)
        sums = partial(sums_of, self.loss, self.rows, self.space.shift, model, centre)
        return self.source.compute(sums, added)

    def _centre(self) -> Dense:
        """A Hessian needs only the large offsets gone, and an outlier would make the mean a poor centre."""
        if self._kinked and (self.penalty.scaling or not self.penalty.intercept):
            return np.zeros(self.width)  # a pivot with a kink would spread it over the other variables
        if not self.has_hessian:
            return self.spread.mean
        shift = self.spread.shift()
        return np.zeros(self.width) if shift is None else shift

    def _first_shape(self) -> Dense:
        """The Hessian of the losses over their total curvature, were that the same in all the rows.

        It is whole, or else one output's block, or else that block's diagonal.
        """
        spread, space, outputs = self.spread, self.space, self.outputs
        mean = np.append(spread.mean - space.centre, 1.0)
        if spread.products is None or (self._kinked and not self.has_hessian):
            variances = np.append(spread.squares / spread.weight, 0.0)[: self.size]
            return space.diagonal(variances) * DIAGONAL_SHARE + space.from_centred(mean) ** 2
        shape = np.outer(mean, mean)
        shape[:-1, :-1] += spread.products / spread.weight
        shape = _both_ways(space.from_centred, shape)
        if self.has_hessian and outputs > 1:
            return np.asarray(np.kron((np.eye(outputs) * outputs - 1) / (outputs - 1), shape), np.float64)
        return shape

    @kept_property
    def _ridge(self) -> Dense:
        """The Hessian of the L2 penalty, in the form of the losses'."""
        if self._shape.ndim == 1:
            return self.space.diagonal(self.l2)
        block = _both_ways(self.space.from_parameters, np.diag(self.l2))
        return block if block.shape == self._shape.shape else block_diag(*[block] * self.outputs)

    def _curvature(self, bend: float) -> Dense | Callable[[Dense], Dense]:
        # Where no row bends, a little curvature keeps the step finite.
        total = (bend if bend > 0 else self.spread.weight * 1e-3) * self._shape + self._ridge
        if total.ndim == 1:
            total = np.where(total > 0, total + self.pull, self.pull or 1)
            return lambda vector: (vector.reshape(self.outputs, -1) / total).ravel()
        total.flat[:: len(total) + 1] += self.pull
        if self.has_hessian:
            return total
        solve = solver_of(total)
        return lambda vector: solve(vector.reshape(self.outputs, -1).T).T.ravel()


def _both_ways(change: Callable[[Dense], Dense], hessian: Dense) -> Dense:
    """A change of variables for slopes, applied to a matrix or to one of a block for each pair of outputs."""
    axis = hessian.ndim // 2 - 1
    return change(change(hessian).swapaxes(axis, -1)).swapaxes(axis, -1)
