"""The rows' whitened kernels with some landmarks, on which a kernel machine is a linear one."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.curves import traced
from partita.ml.facts import weights_of
from partita.ml.landmarks.problems import Problem
from partita.ml.landmarks.similarity import Similarity
from partita.ml.linear.columns import Spread
from partita.ml.linear.kinks import Pace, kinked_minimum
from partita.ml.linear.losses import Ramp
from partita.ml.linear.objective import Objective, Penalty
from partita.ml.linear.sums import given
from partita.ml.minimising import Minimum
from partita.ml.moments import Moments, Scatter, moments_of, scatter_of

_REDUNDANT = 1e-10  # a landmark of which the others leave no more than this share unexplained
_ROUGH_TOL, _ROUGH_STEPS = 3e-2, 30
_STIFF = 40  # the loss's curvature over the penalty's; below it, gradients are quicker than Hessians
_HASTY = Pace(0.5, 10, 30)  # for a problem that is not stiff, where a gradient shows what is left to gain
_FEW_LANDMARKS = 100  # whose Hessian costs less than the passes that it saves


class Rough(NamedTuple):
    """A quick fit."""

    coefficients: Dense
    value: float
    sloping: Dataset  # with the slope of each row's loss as its label


class Space(NamedTuple):
    """`places` are those of the landmarks that are not redundant."""

    problem: Problem
    places: Any
    whitening: Dense
    features: Dataset
    spread: Spread
    mean: float  # of the targets
    unit: float  # a typical error of a constant model

    @classmethod
    def of(cls, problem: Problem, landmarks: Any) -> Space:
        inner = problem.inner(landmarks)
        kept, whitening = spanning(problem.similarity.table(inner, inner))
        features = problem.data.map(
            partial(_features, problem.similarity, landmarks[kept], whitening)
        ).cache()
        spread = Spread.of(features.compute(_moments, Moments.merge))
        mean, variance = spread.mean[-1], spread.squares[-1] / spread.weight
        unit = float(np.sqrt(variance) or 1) if problem.loss.two_sided else 1.0
        if len(kept) <= _FEW_LANDMARKS or problem.C * spread.squares[:-1].max() > _STIFF * unit:
            some = problem._replace(data=features).sample(len(kept), 1)  # enough to shape the first steps
            spread = spread._replace(products=some.data.compute(_scatter, Scatter.merge).products)
        return cls(problem, kept, whitening, features, spread.first(len(kept)), mean, unit)

    def minimum(self, tol: float, max_iter: int) -> Minimum:
        """A coefficient for each of `places`, and then the intercept."""
        loss, penalty = self.problem.loss, Penalty(1 / self.problem.C)
        pace = _HASTY if self.spread.products is None else Pace()
        found = kinked_minimum(
            self.features, self.spread, loss, penalty, given, self.unit, tol, max_iter, pace
        )
        return found._replace(x=np.append(self.whitening @ found.x[0, :-1], found.x[0, -1]))

    @traced(None)
    def rough(self) -> Rough:
        smooth = self.problem.loss.rounded(self.unit / 2)
        objective = Objective(self.features, self.spread, smooth, Penalty(1 / self.problem.C))
        start = np.append(np.zeros(len(self.places)), self.mean)[None]
        (model,), value, _, _ = objective.minimum(start, _ROUGH_TOL, _ROUGH_STEPS)
        sloping = self.problem.data.combine(partial(_with_slopes, smooth, model), self.features)
        return Rough(self.whitening @ model[:-1], value, sloping)


def spanning(table: Dense, priorities: Any = 1.0, least: float = _REDUNDANT) -> tuple[Any, Dense]:
    """The landmarks that are not redundant, and the inverse of their kernel's Cholesky factor.

    One is kept while its unexplained share, times the square of its priority, exceeds `least`.
    """
    scales = priorities / np.sqrt(np.where(table.diagonal() > 0, table.diagonal(), 1))
    scaled = table * scales
    scaled *= scales[:, None]
    factor, order, rank, _ = dpstrf(scaled.T, tol=least, lower=True, overwrite_a=True)
    if not rank:
        return np.arange(1), np.zeros((1, 1))
    kept, inverse = order[:rank] - 1, dtrtri(factor[:rank, :rank], lower=True, overwrite_c=True)[0]
    return kept, np.triu(inverse.T) * scales[kept, None]


def _features(similarity: Similarity, landmarks: Any, whitening: Dense, part: Part) -> Dense:
    return similarity.times(part.X, landmarks, whitening, upper=True)


def _moments(part: Part) -> Moments | None:
    if not len(part):
        return None
    both = (moments_of(cells, part.weights) for cells in (part.X, part.y[:, None]))
    return Moments(*map(np.concatenate, zip(*both, strict=True)))


def _scatter(part: Part) -> Scatter | None:
    return scatter_of(part.X, part.weights) if len(part) else None


def _with_slopes(loss: Ramp, model: Dense, part: Part, features: Part) -> Part:
    return part.replace(y=loss(part.y, features.X @ model[:-1] + model[-1])[1] * weights_of(part))
