"""Support vector machines: exact while that is quick, and then among the combinations of landmark rows."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset, Part
from partita.ml.base import Estimator
from partita.ml.constraints import COUNT, FINITE, FLAG, NOT_NEGATIVE, POSITIVE, WHOLE
from partita.ml.facts import Facts, FirstPass
from partita.ml.landmarks.blurring import WIDEST, best_blur
from partita.ml.landmarks.choosing import chosen
from partita.ml.landmarks.problems import Problem, spaced
from partita.ml.landmarks.similarity import Similarity
from partita.ml.landmarks.space import Space, spanning
from partita.ml.landmarks.working_sets import Dual, Solution
from partita.ml.minimising import Minimum
from partita.ml.moments import Moments, moments_of

_MOST_EXACT_ROWS = 30_000  # its time grows with their square
_MOST_EXACT_WIDE_ROWS = 200_000  # with more features than landmarks, those do not even span a linear model
_STEPS_A_ROW = 100
_LEAST_ROWS = 700  # that the steps are counted for
_MOST_STEPS = 1000
_CANDIDATES_A_LANDMARK = 4

CONSTRAINTS: dict[str, Any] = {
    "kernel": [StrOptions({"rbf", "poly", "linear"})],
    "degree": WHOLE,
    "gamma": [StrOptions({"scale", "auto"}), *NOT_NEGATIVE],
    "coef0": FINITE,
    "tol": POSITIVE,
    "C": POSITIVE,
    "shrinking": FLAG,
    "cache_size": POSITIVE,
    "verbose": ["verbose"],
    "max_iter": [Interval(Integral, -1, None, closed="left")],
    "n_components": [*COUNT, None],
    "random_state": ["random_state"],
}


class Machine(Estimator):
    _usual_landmarks: ClassVar[int]
    _rows_a_landmark: ClassVar[int]  # that it stands for well, where it is

    kernel: str
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    C: float
    max_iter: int
    n_components: int | None
    random_state: Any
    similarity_: Similarity
    support_vectors_: Any
    dual_coef_: Dense
    intercept_: Dense
    projection_: Dense | None = None  # earlier releases saved none

    def _first_pass(self) -> FirstPass:
        return FirstPass(_moments, Moments.merge)

    def _similarity(self, facts: Facts) -> Similarity:
        if self.kernel == "poly" and self.coef0 < 0:
            raise ValueError("kernel='poly' needs coef0 >= 0, or else the problem is not convex")
        gamma = self.gamma
        if isinstance(gamma, str):
            variance = facts.partial.variance.mean() + facts.partial.mean.var()  # of all the cells
            gamma = 1 / facts.width if gamma == "auto" else 1 / (facts.width * variance) if variance else 1
        return Similarity(self.kernel, float(gamma), float(self.degree), float(self.coef0))

    def _exact(self, duals: list[Dual], data: Dataset, rows: int, width: int) -> list[Solution] | None:
        """None if landmarks should serve: they were asked for, are quicker, or the duals are too stiff."""
        is_spanned = self.kernel == "linear" and width <= self._landmarks < rows
        most_rows = _MOST_EXACT_WIDE_ROWS if width > self._landmarks else _MOST_EXACT_ROWS
        if self.n_components is not None or rows > most_rows or is_spanned:
            return None
        steps = _STEPS_A_ROW * max(rows, _LEAST_ROWS) if self.max_iter < 0 else self.max_iter
        found = together(partial(dual.solve, data, rows, self.tol, steps) for dual in duals)
        return found if self.max_iter >= 0 or all(each.converged for each in found) else None

    @property
    def _landmarks(self) -> int:
        return self.n_components or self._usual_landmarks

    @property
    def _candidates(self) -> int:
        return _CANDIDATES_A_LANDMARK * self._landmarks

    def _needs_more(self, candidates: Any, rows: int) -> bool:
        """Whether `n_components` rows can neither be the main support vectors nor span the kernel."""
        if self.kernel == "linear" or rows <= self._rows_a_landmark * self._landmarks:
            return False
        if candidates.shape[0] <= self._landmarks:  # the other rows have no weight
            return False
        some = candidates[spaced(candidates, self._landmarks)]
        return len(spanning(self.similarity_.table(some, some))[0]) > max(1, self._landmarks / 2)

    def _blurred(self, problem: Problem, candidates: Any, rows: int) -> tuple[Problem, Any]:
        """Both as they are, unless clouds do better."""
        can_blur = (
            self.kernel == "rbf" and candidates.shape[1] <= WIDEST and self._needs_more(candidates, rows)
        )
        if not can_blur or not (blur := best_blur(problem, candidates, self._landmarks)):
            return problem, candidates
        self.projection_ = blur.projection
        return blur.of(problem), blur.centres

    def _placed(self, part: Part) -> Any:
        """The rows, in the space of `support_vectors_`."""
        return part.X if self.projection_ is None else part.X @ self.projection_

    def _solved(self, problem: Problem, candidates: Any) -> Minimum:
        """A coefficient for each candidate, and then the intercept."""
        places = chosen(problem, candidates, self._landmarks)
        space = Space.of(problem, candidates[places])
        found = space.minimum(self.tol, _MOST_STEPS if self.max_iter < 0 else self.max_iter)
        model = np.zeros(candidates.shape[0] + 1)
        model[np.append(places[space.places], -1)] = found.x
        return found._replace(x=model)


def used(coefficients: Dense) -> Any:
    """The columns that are not all zero; or else the first, so that a model is never empty."""
    places = np.flatnonzero(coefficients.any(axis=0))
    return places if len(places) else np.arange(1)


def _moments(part: Part) -> Moments:
    return moments_of(part.X)
