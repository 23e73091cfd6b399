"""Better landmarks than random ones: the candidates along which a rough model's loss falls most steeply."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Part
from partita.ml.landmarks.problems import Problem, spaced
from partita.ml.landmarks.similarity import Similarity
from partita.ml.landmarks.space import Space, spanning

_NEARLY_SPANNED = 1e-8  # of a candidate's square; the slope along less than this is mostly rounding
_BATCHES = 16
_LEAST_GAIN = 0.1  # beside the best in its batch


def chosen(problem: Problem, candidates: Any, most: int) -> Any:
    """The places of up to `most` candidates. A third are random, and a fit on those shows what they lack."""
    if candidates.shape[0] <= most:
        return np.arange(candidates.shape[0])
    first = spaced(candidates, -(-most // 3))
    space = Space.of(problem, candidates[first])
    slopes = space.rough().sloping.compute(partial(_slopes, problem.similarity, candidates), np.add)
    return _steepest(
        problem.similarity, problem.inner(candidates), first[space.places], space.whitening, slopes, most
    )


def _slopes(similarity: Similarity, candidates: Any, part: Part) -> Dense:
    """Of the loss along each candidate's kernel."""
    total, moving = np.zeros(candidates.shape[0]), np.flatnonzero(part.y)
    for span, table in similarity.tiles(part.X[moving], candidates):
        total += part.y[moving[span]] @ table
    return total


def _steepest(
    similarity: Similarity, candidates: Any, first: Any, whitening: Dense, slopes: Dense, most: int
) -> Any:
    """`first`, and then up to `most` in all, by orthogonal matching pursuit in the kernel's space.

    A line of `basis` has every candidate's coordinate along one direction of an orthonormal basis.
    """
    basis, places, count = np.empty((most, len(slopes))), np.empty(most, np.intp), 0
    squares = similarity.diagonal(candidates)
    best, rest, lines = first, squares, similarity.times(candidates, candidates[first], whitening).T
    while True:
        new, count = slice(count, count + len(best)), count + len(best)
        basis[new], places[new] = lines, best
        slopes, rest = slopes - slopes[best] @ whitening @ lines, rest - np.einsum("ij,ij->j", lines, lines)
        rest[best] = 0
        (open_,) = np.nonzero(rest > _NEARLY_SPANNED * squares)
        if count == most or not len(open_):
            return places[:count]
        gains = np.abs(slopes[open_]) / np.sqrt(rest[open_]) + np.finfo(float).tiny
        order = np.argsort(-gains, kind="stable")[: min(most - count, 1 + most // _BATCHES)]
        best = open_[order]
        lines = similarity.table(candidates[best], candidates) - basis[:count, best].T @ basis[:count]
        kept, whitening = spanning(lines[:, best], gains[order] / gains.max(), _LEAST_GAIN)
        best, lines = best[kept], whitening.T @ lines[kept]
