"""Boosting's losses. Scores have a row for each tree of a round, and a column for each row of data."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.ml.native import kernel
from partita.ml.trees.filling import COUNT_BITS

SQUARED, PINBALL, POISSON, GAMMA, BINARY, MULTINOMIAL = range(6)
LARGEST_EXPONENT = 700.0
_LEAST_SHARE = 1e-15


class Loss(NamedTuple):
    kind: int
    quantile: float = 0.5
    scale: float = 1.0  # of what is reported; absolute error is twice the median's pinball loss

    def best_constant(self, means: Dense) -> Dense:
        """The scores that predict the target's mean, or the classes' shares."""
        if self.kind in (SQUARED, PINBALL):
            return means
        if self.kind in (POISSON, GAMMA):
            return np.log(np.maximum(means, np.finfo(float).tiny))
        logs = np.log(np.maximum(means, _LEAST_SHARE))
        return logs[1:] - logs[0] if self.kind == BINARY else logs - logs.mean()

    def means(self, scores: Dense) -> Dense:
        if self.kind in (SQUARED, PINBALL):
            return scores
        if self.kind == MULTINOMIAL:
            shares = np.exp(scores - scores.max(axis=0))
            return np.divide(shares, sum(shares), out=shares)  # NumPy's order would depend on the shape
        if self.kind != BINARY:
            return np.exp(scores.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
        with np.errstate(over="ignore"):
            odds = np.exp(scores)
        return _shares_of(odds)

    def of(self, y: Any, scores: Dense) -> Dense:
        """For each row, without the terms that depend on y alone."""
        score = scores[0]
        if self.kind == MULTINOMIAL:
            top = scores.max(axis=0)
            return np.log(np.exp(scores - top).sum(axis=0)) + top - scores[y, np.arange(len(y))]
        if self.kind == BINARY:
            return np.log1p(np.exp(-np.abs(score))) + np.maximum(score, 0) - y * score
        if self.kind == POISSON:
            return self.means(score) - y * score
        if self.kind == GAMMA:
            return score + y / self.means(score)
        errors = y - score
        return errors**2 / 2 if self.kind == SQUARED else self.scale * errors * (self.quantile - (errors < 0))

    def reach(self, y: Any, scores: Dense, weights: Dense, heaviest: float) -> Dense:
        """Bounds on a row's weighted curvature and slope."""
        if self.kind in (BINARY, MULTINOMIAL, PINBALL):
            return np.array([heaviest if self.kind == PINBALL else heaviest / 4, heaviest])
        return np.array(_largest(self.kind, y, self.means(scores[0]), weights))


@kernel
def _shares_of(odds: Dense) -> Dense:
    cells = odds.reshape(-1)
    for i in range(len(cells)):
        cells[i] = 1 - 1 / (1 + cells[i])
    return odds


@kernel
def _derivatives(kind: int, quantile: float, layer: int, y: float, mean: float) -> tuple[float, float]:
    """The curvature, and the slope downhill."""
    if kind >= BINARY:
        return mean * (1 - mean), (y == layer + (kind == BINARY)) - mean
    if kind == GAMMA:
        return y / mean, y / mean - 1
    if kind == PINBALL:
        return 1.0, quantile - (y < mean)
    return mean if kind == POISSON else 1.0, y - mean


@kernel
def _largest(kind: int, y: Dense, means: Dense, weights: Dense) -> tuple[float, float]:
    sharpest = steepest = 0.0
    for i in range(len(y)):
        curvature, slope = _derivatives(kind, 0.0, 0, y[i], means[i])
        weight = weights[i] if len(weights) else 1.0
        if weight:
            sharpest, steepest = max(sharpest, curvature * weight), max(steepest, abs(slope) * weight)
    return sharpest, steepest


@kernel
def pack_derivatives(
    kind: int, quantile: float, y: Any, means: Dense, weights: Dense, units: Any, amounts: Any
) -> None:
    """As `fill_every_feature` takes them. A row without weight is not counted."""
    per_curvature, per_slope = 1 / units[0], 1 / units[1]
    for layer in range(len(means)):
        own, packed = means[layer], amounts[layer].reshape(-1)
        for i in range(len(y)):
            curvature, slope = _derivatives(kind, quantile, layer, y[i], own[i])
            weight = weights[i] if len(weights) else 1.0
            whole: Any = max(np.int64(np.rint(curvature * weight * per_curvature)), 1)
            packed[2 * i] = (whole << COUNT_BITS | 1) if weight else 0
            packed[2 * i + 1] = np.int64(np.rint(slope * weight * per_slope)) if weight else 0
