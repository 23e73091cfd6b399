"""A network's shape, and what it computes from a model: one vector of all its weights and biases."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from partita.blocks.matrices import Dense, is_sparse
from partita.blocks.room import check_room
from partita.dataset.rows import Part
from partita.ml.facts import weights_of
from partita.ml.moments import flat_rows
from partita.ml.neural import loops

_TILE_ROWS = 256
FUNCTIONS: dict[str, Any] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": lambda x: np.tanh(x, out=x),
    "logistic": expit,
    "exp": np.exp,
    "softmax": lambda x: softmax(x, axis=1),
}


def last_layer(X: Any, coefs: Sequence[Dense], intercepts: Sequence[Dense], activation: str) -> Dense:
    """Its values before their activation, a tile of rows at a time."""
    result, height = np.empty((X.shape[0], len(intercepts[-1]))), 4 * _TILE_ROWS
    for start in range(0, len(result), height):
        values = X[start : start + height]
        for layer, (matrix, biases) in enumerate(zip(coefs, intercepts, strict=True)):
            values = (FUNCTIONS[activation](values) if layer else values) @ matrix
            values += biases
        result[start : start + height] = values
    return result


class Network(NamedTuple):
    """The units of each layer from the features on, and the activations. That of the output sets the loss."""

    sizes: tuple[int, ...]
    hidden: str
    output: str

    def random_model(self, seed: int) -> Dense:
        """Glorot's uniform start."""
        draw, gain = np.random.RandomState(seed).uniform, 2 if self.hidden == "logistic" else 6
        layers = [((gain / (ins + outs)) ** 0.5, (ins + 1) * outs) for ins, outs in pairwise(self.sizes)]
        size = sum(count for _, count in layers)
        check_room(32 * size, f"training a network of {size:,} weights")
        return np.concatenate([draw(-reach, reach, count) for reach, count in layers])

    def layers(self, model: Dense) -> tuple[list[Dense], list[Dense]]:
        """Views of the weights and of the biases."""
        ends = np.cumsum([(ins + 1) * outs for ins, outs in pairwise(self.sizes)])
        pieces = zip(np.split(model, ends[:-1]), self.sizes[1:], strict=True)
        matrices = [cells.reshape(-1, outs) for cells, outs in pieces]
        return [matrix[:-1] for matrix in matrices], [matrix[-1] for matrix in matrices]

    def for_loops(self, part: Part, height: int) -> tuple[Any, Any, Dense]:
        """The `rows`, `shape` and `work` that the loops take, for batches of `height` rows."""
        targets = np.array(part.y, np.float64, order="C").reshape(len(part), -1)
        shape = np.array(self.sizes), *map(loops.ACTIVATIONS.index, (self.hidden, self.output))
        units = self.sizes[0] * (not is_sparse(part.X)) + 2 * sum(self.sizes[1:])
        return (*flat_rows(part.X), targets, np.array(weights_of(part))), shape, np.empty(height * units)

    def gradient(self, model: Dense, part: Part) -> Dense | None:
        """Of the rows' total loss, which comes last."""
        if not len(part):
            return None
        height = len(part) if is_sparse(part.X) and len(model) > 1 << 16 else _TILE_ROWS
        height = min(height, 64 * _TILE_ROWS)
        (rows, shape, work), model = self.for_loops(part, height), np.array(model)
        total, slopes = np.zeros(len(model) + 1), np.empty(len(model))
        for start in range(0, len(part), height):
            batch = np.arange(start, min(start + height, len(part)))
            total[-1] += loops.backpropagate(rows, batch, shape, model, slopes, work)
            total[:-1] += slopes
        return total
