"""Landmarks that are Gaussian clouds, wide in the directions that the target ignores.

The exact machine averages those directions out over many rows, and a cloud does so alone. Its RBF kernel with
a row is again an RBF kernel, after a linear map. So the objective is still that of the exact machine.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense, to_dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Part
from partita.ml.landmarks.problems import Problem, spaced
from partita.ml.landmarks.similarity import Similarity
from partita.ml.landmarks.space import Space

WIDEST = 512  # features
_THRESHOLDS = (0.02, 0.2)  # the relevance of a direction that is half blurred; the greatest is 1
_LEAST_GAIN = 0.02  # of the objective


class Blur(NamedTuple):
    """`centres` are multiplied by `projection` already, as the rows must be."""

    centres: Dense
    projection: Dense
    squeeze: Dense
    softening: float  # of C, for the greater norm of a kernel that is 1 at a cloud's centre

    def of(self, problem: Problem) -> Problem:
        data = problem.data.map(partial(_projected, self.projection))
        return problem._replace(data=data, C=problem.C * self.softening, squeeze=self.squeeze)


def best_blur(problem: Problem, candidates: Any, most: int) -> Blur | None:
    """The one whose rough fit on `most` of the candidates has the lowest objective, if any gains."""
    rows, places, sample = to_dense(candidates), spaced(candidates, most), problem.sample(most, 1)
    sharp = Space.of(sample, rows[places])
    coefficients, plain, _ = sharp.rough()
    slopes = _slopes(problem.similarity, rows, rows[places[sharp.places]], coefficients)
    del sharp
    blurs = _blurs(problem.similarity.gamma, rows, slopes)
    values = together(partial(_objective, blur.of(sample), blur.centres[places]) for blur in blurs)
    return blurs[np.argmin(values)] if blurs and min(values) < (1 - _LEAST_GAIN) * plain else None


def _objective(problem: Problem, landmarks: Dense) -> float:
    return Space.of(problem, landmarks).rough().value


def _slopes(similarity: Similarity, rows: Dense, landmarks: Dense, coefficients: Dense) -> Dense:
    """The model's gradient at each row, up to a factor."""
    centre = landmarks.mean(axis=0)
    terms = np.column_stack([landmarks - centre, np.ones(len(landmarks))]) * coefficients[:, None]
    sums = similarity.times(rows, landmarks, terms)
    return sums[:, :-1] - sums[:, -1:] * (rows - centre)


def _blurs(gamma: float, rows: Dense, slopes: Dense) -> list[Blur]:
    """Along each direction the centres shrink to the mean, and the clouds take up the lost variance."""
    mean = rows.mean(axis=0)
    scores, sizes, axes = np.linalg.svd(rows - mean, full_matrices=False)
    axes *= sizes[:, None]
    slopes = slopes / (np.abs(slopes).max() or 1)
    turn, relevance, _ = np.linalg.svd(axes @ (slopes.T @ slopes), full_matrices=False)
    if not relevance[0]:
        return []
    scores, axes, relevance, blurs = scores @ turn, turn.T @ axes, (relevance / relevance[0]) ** 2, []
    for threshold in _THRESHOLDS:
        kept = relevance / (relevance + threshold)
        variances, vectors = np.linalg.eigh(axes.T * (1 - kept) @ axes * (2 * gamma / len(rows)))
        once, twice = (1 + times * np.maximum(variances, 0) for times in (1, 2))
        projection, squeeze = (vectors * np.sqrt(own) @ vectors.T for own in (1 / once, once / twice))
        if (softening := np.prod(np.sqrt(twice) / once)) > 1e-100:
            blurs.append(
                Blur((mean + scores * np.sqrt(kept) @ axes) @ projection, projection, squeeze, softening)
            )
    return blurs


def _projected(projection: Dense, part: Part) -> Dense:
    return part.X @ projection
