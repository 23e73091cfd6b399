"""Local steps between rounds: each shard descends from the same state, and the results are averaged."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita import progress
from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.draws import row_draws
from partita.ml.facts import weights_of
from partita.ml.linear.columns import added
from partita.ml.moments import Moments, moments_of
from partita.ml.neural import loops
from partita.ml.neural.network import FUNCTIONS, Network, last_layer

_SHARD_ROWS = 5000  # shards number the root of the rows over this, so both grow
_MOST_SHARD_ROWS = 1 << 17
_SMALLEST_RATE = 1e-6

Compute = Callable[[Callable[[Part], Any], Any], Any]


def usual_shards(rows: int) -> int:
    """The engine and the partitions have no say, so they do not change the model."""
    return max(1 << max(0, math.isqrt(rows // _SHARD_ROWS).bit_length() - 1), -(-rows // _MOST_SHARD_ROWS))


def sharded(data: Dataset, count: int, seed: int) -> Dataset:
    """Rows dealt by seed and position, so that each shard is a fair sample whatever their order was."""
    return data if count == data.partitions == 1 else data._shuffled(count, partial(_shard_of, seed, count))


def _shard_of(seed: int, count: int, part: Part) -> Any:
    return (row_draws(part, seed) * count).astype(np.intp)


class Course(NamedTuple):
    """Where training stands. The rows of `state` are the model and what the solver remembers."""

    state: Dense
    steps: int
    seen: int  # rows
    rate: float
    losses: tuple[float, ...] = ()
    scores: tuple[float, ...] = ()


class Trainer(NamedTuple):
    network: Network
    rule: tuple[float, ...]  # as `loops.descend` takes it
    schedule: str
    power: float
    most_speed_up: float  # of the learning rate, with several shards
    batch_size: int
    local_steps: int | None
    seed: int
    shuffle: bool
    held_out: float  # the share of each shard, for early stopping
    classifies: bool
    epochs: int
    tol: float
    patience: float

    def train(self, shards: Dataset, course: Course) -> tuple[Course, bool]:
        """The course after more epochs, and whether it stopped gaining. One shard needs only one pass."""
        if shards.partitions == 1:
            return shards.compute(partial(self._alone, course))[0]
        return self._epochs(shards.compute, shards.sizes, course)

    def _alone(self, course: Course, part: Part) -> tuple[Course, bool]:
        return self._epochs(lambda function, _: function(part), [len(part)], course)

    def _epochs(self, compute: Compute, sizes: list[int], course: Course) -> tuple[Course, bool]:
        heights = [size - self._held(size) for size in sizes]
        if self.held_out and sum(sizes) - sum(heights) < 2:
            raise DataError("the validation set is too small; raise validation_fraction, or give more rows")
        best, record, idle, stopped = course.state, -math.inf, 0, False
        for _ in progress.counted(range(self.epochs), "epochs"):
            course = self._epoch(compute, heights, course)
            if self.held_out:
                course = course._replace(scores=(*course.scores, self._score(compute, course.state[0])))
            merit = course.scores[-1] if self.held_out else -course.losses[-1]
            idle = idle + 1 if merit < record + self.tol else 0
            if merit > record or not self.held_out:
                best, record = course.state, max(merit, record)
            if idle > self.patience:
                if stopped := self.schedule != "adaptive" or course.rate <= _SMALLEST_RATE:
                    break
                course, idle = course._replace(rate=course.rate / 5), 0
        return course._replace(state=best), stopped

    def _epoch(self, compute: Compute, heights: list[int], course: Course) -> Course:
        (state, steps, seen, rate, losses, scores), rows = course, sum(heights)
        batches = -(-max(heights) // self.batch_size)
        rounds, loss = -(-batches // (self.local_steps or batches)), 0.0
        # Each of k shards takes a kth of the epoch's steps, and their average has a kth of the noise.
        speed = min(rows / max(heights), self.most_speed_up)
        now = rate * speed / (seen + 1) ** (self.power if self.schedule == "invscaling" else 0)
        for turn in range(rounds):
            span = turn * batches // rounds, (turn + 1) * batches // rounds, batches
            total, count, own = compute(partial(self._round, state, steps, seen, now, span), added)
            state, steps, loss = total / count, steps + span[1] - span[0], loss + own
        if not (math.isfinite(loss) and np.isfinite(state).all()):
            raise ValueError("the weights became non-finite; scale the data, or lower learning_rate_init")
        return Course(state, steps, seen + rows, rate, (*losses, loss / rows), scores)

    def _round(self, state: Dense, steps: int, seen: int, rate: float, span: Any, part: Part) -> Any:
        """A shard runs its own share of the `span` of the tallest shard's batches."""
        order = self._sides(part)[1]
        if self.shuffle:
            order = np.random.default_rng([self.seed, part.index, 1, seen]).permutation(order)
        size, (first, stop, batches) = max(1, min(self.batch_size, len(order))), span
        own = -(-len(order) // size)
        order = order[first * own // batches * size : stop * own // batches * size]
        if not len(order):
            return None
        numbers = steps + 1 + np.arange(-(-len(order) // size))
        rates, state = np.full(len(numbers), rate), np.array(state)
        if len(state) == 3:  # Adam's means start at zero
            rates *= np.sqrt(1 - self.rule[3] ** numbers) / (1 - self.rule[1] ** numbers)
        rows, shape, work = self.network.for_loops(part, size)
        loss = loops.descend(rows, order, size, shape, self.rule, rates, state, work)
        return state * len(order), len(order), loss

    def _held(self, rows: int) -> int:
        return max(0, min(math.ceil(self.held_out * rows), rows - 1))

    def _sides(self, part: Part) -> tuple[Any, Any]:
        """The rows that are held out, and those to learn from."""
        held = np.zeros(len(part), bool)
        if count := self._held(len(part)):
            held[np.random.default_rng([self.seed, part.index]).choice(len(part), count, False)] = True
        return np.flatnonzero(held), np.flatnonzero(~held)

    def _score(self, compute: Compute, model: Dense) -> float:
        """Accuracy or R² on the rows that are held out."""
        found = compute(partial(self._validated, model), Moments.merge)
        if not found.weight.any():
            raise DataError("every row of the validation set has a weight of zero; raise validation_fraction")
        if self.classifies:
            return float(found.mean[0])
        errors, spread = np.split(found.mean, 2)[0], np.split(found.variance, 2)[1]
        return float(np.mean(1 - errors / np.where(spread > 0, spread, 1)))

    def _validated(self, model: Dense, part: Part) -> Moments | None:
        if not len(rows := self._sides(part)[0]):
            return None
        network, truth = self.network, part.y[rows].reshape(len(rows), -1)
        values = last_layer(part.X[rows], *network.layers(model), network.hidden)
        if self.classifies:
            chosen = values.argmax(axis=1)[:, None] if network.output == "softmax" else values > 0
            columns = (chosen == truth).all(axis=1, keepdims=True).astype(np.float64)
        else:
            columns = np.hstack([(FUNCTIONS[network.output](values) - truth) ** 2, truth])
        return moments_of(columns, weights_of(part)[rows])
