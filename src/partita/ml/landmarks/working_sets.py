"""The exact machine, from its dual problem: a few rows at a time, those that are furthest from optimal.

The dual minimises b'Kb / 2 - y'b + epsilon |b| over coefficients b that sum to 0 and lie within bounds.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml import curves
from partita.ml.facts import weights_of
from partita.ml.landmarks.similarity import Similarity
from partita.ml.native import kernel
from partita.ml.samples import stacked

_WORKING_ROWS = 1024
_ROWS_A_ROUND = 40  # more rounds than this allows mean that the problem is too stiff
_FLAT = 1e-12  # the curvature between equal rows


class Duals(NamedTuple):
    """Some rows' variables, in the order of their positions. A slope is the row's score less its target."""

    positions: Any
    coefficients: Dense
    slopes: Dense
    lowest: Dense
    highest: Dense

    def at(self, places: Any) -> Duals:
        return Duals(*(column[places] for column in self))

    def coefficients_at(self, positions: Any) -> Dense:
        """Zero for rows that are not among these."""
        places = np.minimum(np.searchsorted(self.positions, positions), len(self.positions) - 1)
        return self.coefficients[places] * (self.positions[places] == positions)

    def sides(self, epsilon: float) -> tuple[Dense, Dense]:
        """The objective's slope above and below each coefficient; infinite at a bound."""
        own = self.coefficients
        above = np.where(own < self.highest, self.slopes + np.where(own < 0, -epsilon, epsilon), np.inf)
        below = np.where(own > self.lowest, self.slopes + np.where(own > 0, epsilon, -epsilon), -np.inf)
        return above, below

    def worst(self, count: int, epsilon: float) -> Any:
        """The places of up to `count` rows: half that most want to rise, and half that most want to fall."""
        above, below = self.sides(epsilon)
        chosen = np.zeros(len(above), bool)
        for keys in (above, -below):
            order = np.argsort(keys, kind="stable")[: count // 2]
            chosen[order[np.isfinite(keys[order])]] = True
        return np.flatnonzero(chosen)


class Rows(NamedTuple):
    X: Any
    duals: Duals

    def at(self, places: Any) -> Rows:
        return Rows(self.X[places], self.duals.at(places))

    def joined(self, other: Rows) -> Rows:
        duals = Duals(*map(np.concatenate, zip(self.duals, other.duals, strict=True)))
        return Rows(stacked([self.X, other.X]), duals).at(np.unique(duals.positions, return_index=True)[1])

    def worst(self, count: int, epsilon: float) -> Rows:
        return self.at(self.duals.worst(count, epsilon))


class Solution(NamedTuple):
    support: Rows
    intercept: float
    steps: int
    converged: bool


class Dual(NamedTuple):
    """With a `pair`, the labels are classes, of which the first is positive and others take no part."""

    similarity: Similarity
    C: float
    epsilon: float = 0.0
    pair: tuple[int, int] | None = None

    def solve(self, data: Dataset, rows: int, tol: float, most_steps: int) -> Solution:
        """A round is one pass, which applies the last round's changes and offers rows for the next."""
        state = data.state(self._start)
        working = changed = None
        steps, gaps = 0, []
        while True:
            count = _WORKING_ROWS if working is None else _WORKING_ROWS // 2
            offered = state.update(partial(self._step, changed, count), partial(self._merged, count))
            above, below = offered.duals.sides(self.epsilon)
            least, most = above.min(initial=np.inf), below.max(initial=-np.inf)
            gaps.append(max(0.0, most - least))
            if gaps[-1] <= tol or steps >= most_steps or len(gaps) > 30 + rows // _ROWS_A_ROUND:
                break
            # The rows nearest the last margin stay, or the rounds would undo each other.
            working = offered if working is None else offered.joined(working.worst(count, self.epsilon))
            duals, before = working.duals, working.duals.coefficients.copy()
            table = np.ascontiguousarray(self.similarity.table(working.X, working.X))
            enough = tol if rows <= _WORKING_ROWS else max(tol, gaps[-1] / 10)
            settings = float(self.epsilon), float(enough), int(most_steps - steps)
            steps += _descend(table, duals.coefficients, duals.slopes, duals.lowest, duals.highest, *settings)
            (places,) = np.nonzero(duals.coefficients != before)
            changed = (working.at(places), (duals.coefficients - before)[places]) if len(places) else None
        curves.record("largest violation", gaps)
        support = state.compute(_support, Rows.joined)
        ends = [end for end in (least, most) if np.isfinite(end)]
        return Solution(support, -float(np.mean(ends)), steps, gaps[-1] <= tol)

    def _start(self, part: Part) -> Duals:
        bounds, targets = self.C * weights_of(part), part.y
        lowest, highest = -bounds, bounds
        if self.pair:
            first, second = (part.y == code for code in self.pair)
            targets, lowest, highest = first * 2.0 - 1, lowest * second, highest * first
        duals = Duals(part.start + np.arange(len(part)), np.zeros(len(part)), -targets, lowest, highest)
        return duals.at(lowest < highest)

    def _step(
        self, changed: tuple[Rows, Dense] | None, count: int, part: Part, own: Duals
    ) -> tuple[Duals, Rows | None]:
        if not len(own.positions):
            return own, None
        X = part.X if len(own.positions) == len(part) else part.X[own.positions - part.start]
        if changed:
            rows, changes = changed
            coefficients = own.coefficients.copy()
            _, here, there = np.intersect1d(own.positions, rows.duals.positions, True, return_indices=True)
            coefficients[here] = rows.duals.coefficients[there]
            slopes = own.slopes + self.similarity.times(X, rows.X, changes[:, None])[:, 0]
            own = own._replace(coefficients=coefficients, slopes=slopes)
        return own, Rows(X, own).worst(count, self.epsilon)

    def _merged(self, count: int, first: Rows, second: Rows) -> Rows:
        return first.joined(second).worst(count, self.epsilon)


def _support(part: Part, own: Duals) -> Rows | None:
    """A first row stands in each part, so that a model is never empty."""
    kept = own.at((own.coefficients != 0) | (np.arange(len(own.positions)) == 0))
    return Rows(part.X[kept.positions - part.start], kept) if len(kept.positions) else None


@kernel
def _descend(
    table: Dense,
    coefficients: Dense,
    slopes: Dense,
    lowest: Dense,
    highest: Dense,
    epsilon: float,
    tol: float,
    most_steps: int,
) -> int:
    """Sequential minimal optimisation: the steepest coefficient rises, and its best partner falls."""
    size = len(slopes)
    squares = np.empty(size)
    for k in range(size):
        squares[k] = table[k, k]
    for step in range(most_steps):
        i, least = 0, np.inf
        for k in range(size):
            above = slopes[k] + (-epsilon if coefficients[k] < 0 else epsilon)
            above = above if coefficients[k] < highest[k] else np.inf
            if above < least:
                i, least = k, above
        j, best, length, gap = -1, 0.0, 0.0, 0.0
        for k in range(size):
            excess = slopes[k] + (epsilon if coefficients[k] > 0 else -epsilon) - least
            excess = max(excess, 0.0) if coefficients[k] > lowest[k] else 0.0
            curvature = max(squares[i] + squares[k] - 2 * table[i, k], _FLAT)
            gap = max(gap, excess)
            if excess * excess > best * curvature:
                j, best, length = k, excess * excess / curvature, excess / curvature
        if gap <= tol or j < 0:
            return step
        # A step stops at 0, where the slope jumps.
        top = 0.0 if coefficients[i] < 0 else highest[i]
        bottom = 0.0 if coefficients[j] > 0 else lowest[j]
        rise, fall = top - coefficients[i], coefficients[j] - bottom
        length = min(length, min(rise, fall))
        coefficients[i] = top if length == rise else coefficients[i] + length
        coefficients[j] = bottom if length == fall else coefficients[j] - length
        for k in range(size):
            slopes[k] += length * (table[i, k] - table[j, k])
    return most_steps
