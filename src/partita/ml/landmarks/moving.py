"""Landmarks that leave their rows, and move down the objective."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense, to_dense
from partita.dataset.rows import Part
from partita.ml.landmarks.problems import Problem
from partita.ml.landmarks.similarity import Similarity
from partita.ml.landmarks.space import Space

_MOVES = 0.5 * 0.8 ** np.arange(10)  # in widths of the kernel
WIDEST_SPARSE = 4096  # features; a landmark that moves becomes dense


def moved(problem: Problem, landmarks: Any) -> Dense:
    """Each step follows a rough fit on another sample. The problem must not be blurred."""
    similarity, landmarks = problem.similarity, np.array(to_dense(landmarks))
    width = similarity.gamma**-0.5 if similarity.name == "rbf" else np.sqrt(landmarks.var(axis=0).sum())
    for stream, length in enumerate(width * _MOVES, 1):
        space = Space.of(problem.sample(len(landmarks), stream), landmarks)
        (coefficients, _, sloping), kept = space.rough(), landmarks[space.places]
        pulls = _pulls(similarity, kept, kept, coefficients / problem.C)
        pulls += sloping.compute(partial(_part_pulls, similarity, kept), np.add)
        sizes = np.linalg.norm(pulls, axis=1)
        steps = length * np.sign(coefficients) / np.where(sizes > 0, sizes, np.inf)
        landmarks[space.places] -= steps[:, None] * pulls
    return landmarks


def _pulls(similarity: Similarity, landmarks: Dense, X: Any, factors: Dense) -> Dense:
    """For each landmark, the way to move that most raises the sum of `factors` times its kernel."""
    radial = similarity.name == "rbf"
    derivative = similarity if radial else similarity._replace(degree=similarity.degree - 1)
    total, centre = np.zeros(landmarks.shape), landmarks.mean(axis=0) * radial
    for span, table in derivative.tiles(X, landmarks):
        total += table.T @ ((to_dense(X[span]) - centre) * factors[span, None])
        if radial:
            total -= (factors[span] @ table)[:, None] * (landmarks - centre)
    return total


def _part_pulls(similarity: Similarity, landmarks: Dense, part: Part) -> Dense:
    return _pulls(similarity, landmarks, part.X, part.y)
