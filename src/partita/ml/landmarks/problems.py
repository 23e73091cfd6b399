"""What a machine minimises, and samples of it for rough fits."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.draws import row_draws
from partita.ml.facts import weights_of
from partita.ml.landmarks.similarity import Similarity
from partita.ml.linear.losses import Ramp

_ROWS_A_LANDMARK = 24  # in a sample


class Problem(NamedTuple):
    """The labels of `data` are the loss's targets. The penalty is on the kernel among `inner(landmarks)`."""

    similarity: Similarity
    data: Dataset
    loss: Ramp
    C: float
    weights: Dense  # of each class, or of all the rows
    seed: int
    squeeze: Dense | None = None

    def inner(self, landmarks: Any) -> Any:
        return landmarks if self.squeeze is None else landmarks @ self.squeeze

    def sample(self, landmarks: int, stream: int) -> Problem:
        """About the same loss, from a bounded number of rows of each class. They stay on the engine."""
        odds = _ROWS_A_LANDMARK * landmarks / len(self.weights) / self.weights
        drawn = self.data.filter(partial(_is_drawn, odds, self.seed, stream))
        return self._replace(data=drawn.map(partial(_reweighted, odds)))


def spaced(candidates: Any, count: int) -> Any:
    """Places from all over the candidates, which are in a random order within each class."""
    return np.linspace(0, candidates.shape[0] - 1, count).astype(np.intp)


def _own(odds: Dense, part: Part) -> Dense:
    return np.where(part.y > 0, odds[-1], odds[0])


def _is_drawn(odds: Dense, seed: int, stream: int, part: Part) -> Any:
    return row_draws(part, seed, stream) < _own(odds, part) * weights_of(part)


def _reweighted(odds: Dense, part: Part) -> Part:
    """Each row also stands for those like it that were not drawn."""
    return part.replace(weights=np.maximum(weights_of(part), 1 / _own(odds, part)))
