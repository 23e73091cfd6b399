"""`SVC` and `SVR`."""

from __future__ import annotations

from functools import partial, reduce
from itertools import combinations, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils._param_validation import Options, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.kernels.blas import one_blas_thread
from partita.ml.base import Classifier, Regressor
from partita.ml.constraints import CLASS_WEIGHT, FLAG, NOT_NEGATIVE
from partita.ml.draws import seed_of
from partita.ml.facts import Facts
from partita.ml.labels import class_factors, with_class_weight
from partita.ml.landmarks.machines import CONSTRAINTS, Machine, used
from partita.ml.landmarks.moving import WIDEST_SPARSE, moved
from partita.ml.landmarks.problems import Problem
from partita.ml.landmarks.working_sets import Dual, Rows
from partita.ml.linear.losses import named_loss
from partita.ml.minimising import Minimum, warn_unconverged
from partita.ml.samples import sample_of, stacked


class _Fits(NamedTuple):
    """Each class's rows and their positions, and each pair's coefficients for those and its intercept."""

    rows: list[Any]
    positions: list[Any]
    found: list[Minimum]


class SVC(Machine, Classifier):
    """A kernel SVM for each pair of classes: exact on up to 30,000 rows, and then on 700 landmarks.

    With over 700 features it is exact on up to 200,000 rows. With `n_components`, it always takes that many
    landmarks, m. That fit takes 50 to 150 passes over n x m stored numbers, and a partial is m². An exact
    one takes about a pass for each 200 support vectors.
    `shrinking`, `cache_size` and `verbose` have no effect.
    """

    _usual_landmarks = 700
    _rows_a_landmark = 4
    _parameter_constraints: ClassVar[dict[str, Any]] = CONSTRAINTS | {
        "probability": [Options(bool, {False})],
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": FLAG,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_components: int | None = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.shrinking, self.probability, self.tol, self.cache_size = shrinking, probability, tol, cache_size
        self.class_weight, self.verbose, self.max_iter = class_weight, verbose, max_iter
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.random_state, self.n_components = random_state, n_components

    def decision_function(self, X: Any) -> Any:
        """Positive for the second of two classes. Of more, their votes; or with "ovo", each pair's score."""
        names = self._class_columns("score")
        if len(names) > 2 and self.decision_function_shape == "ovo":
            pairs = combinations(range(len(names)), 2)
            return self._apply(X, self._margins, [f"score_{first}_{second}" for first, second in pairs])
        return self._apply(X, self._scores, "score" if len(names) == 2 else names)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        assert facts.classes is not None
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        classes, seed = facts.classes, seed_of(self.random_state)
        self.similarity_ = self._similarity(facts)
        self.class_weight_ = class_factors(self.class_weight, classes._replace(weights=classes.counts * 1.0))
        weights = dict(zip(classes.labels.tolist(), self.class_weight_, strict=True))
        data, classes = with_class_weight(data, None if self.class_weight is None else weights, classes)
        if np.count_nonzero(classes.weights) < 2:
            raise DataError("SVC needs two classes or more, but only one class has any weight")
        most_rows = int(np.sort(classes.counts)[-2:].sum())
        whole = Problem(self.similarity_, data, named_loss("hinge"), self.C, classes.weights, seed)
        with one_blas_thread:  # the driver's many small products stall on a busy machine otherwise
            fits = self._on_supports(whole, most_rows, facts.width) or self._on_landmarks(whole, most_rows)
        if not all(each.converged for each in fits.found):
            warn_unconverged(self)
        self._keep(*fits)

    def _on_supports(self, whole: Problem, most_rows: int, width: int) -> _Fits | None:
        count = len(whole.weights)
        pairs = list(combinations(range(count), 2))
        duals = [Dual(self.similarity_, self.C, pair=(1, 0) if count == 2 else pair) for pair in pairs]
        if not whole.weights.all() or not (solved := self._exact(duals, whole.data, most_rows, width)):
            return None
        sides: list[list[Rows]] = [[] for _ in range(count)]
        for dual, each in zip(duals, solved, strict=True):
            is_positive = each.support.duals.highest > 0
            for code, own in zip(dual.pair or (), (is_positive, ~is_positive), strict=True):
                sides[code].append(each.support.at(np.flatnonzero(own)))
        of_class = [reduce(Rows.joined, own) for own in sides]
        positions, found = [own.duals.positions for own in of_class], []
        for (first, second), each in zip(pairs, solved, strict=True):
            x = each.support.duals.coefficients_at(np.append(positions[first], positions[second]))
            found.append(Minimum(np.append(x, each.intercept), np.nan, each.steps, each.converged))
        return _Fits([own.X for own in of_class], positions, found)

    def _on_landmarks(self, whole: Problem, most_rows: int) -> _Fits:
        data, seed, count = whole.data, whole.seed, len(whole.weights)
        drawn = together(partial(sample_of, data, self._candidates // 2, seed, code) for code in range(count))
        rows, positions = map(list, zip(*drawn, strict=True))
        if count > 2:
            return _Fits(rows, positions, self._contests(whole, rows, most_rows))
        problem, both = self._blurred(
            whole._replace(data=data.map(partial(_signed, 1))), stacked(rows), most_rows
        )
        rows = [both[: len(positions[0])], both[len(positions[0]) :]]
        return _Fits(rows, positions, [self._solved(problem, both)])

    def _contests(self, whole: Problem, rows: list[Any], most_rows: int) -> list[Minimum]:
        """As many pairs at once as the budget has room for."""
        pairs, found = list(combinations(range(len(rows)), 2)), list[Minimum]()
        most = min(self._landmarks, most_rows)
        at_once = max(1, whole.data.runtime.memory // (64 * most * (most_rows + 8 * most)))
        for start in range(0, len(pairs), at_once):
            found += together(
                partial(self._contest, whole, rows, *pair) for pair in pairs[start : start + at_once]
            )
        return found

    def _contest(self, whole: Problem, rows: list[Any], first: int, second: int) -> Minimum:
        """Its score is positive for the first class."""
        sizes = rows[first].shape[0], rows[second].shape[0]
        if not all(sizes):  # a class without weight loses
            return Minimum(np.append(np.zeros(sum(sizes)), np.sign(sizes[0] - sizes[1])), 0.0, 0, True)
        own = whole.data.filter(partial(_is_either, first, second)).map(partial(_signed, first))
        problem = whole._replace(data=own, weights=whole.weights[[second, first]])
        return self._solved(problem, stacked([rows[first], rows[second]]))

    def _keep(self, rows: list[Any], positions: list[Any], found: list[Minimum]) -> None:
        """As in LIBSVM, a landmark has a coefficient against each of the other classes."""
        count = len(rows)
        codes = np.repeat(np.arange(count), list(map(len, positions)))
        coefficients = np.zeros((count - 1, len(codes)))
        for (first, second), each in zip(combinations(range(count), 2), found, strict=True):
            halves = np.split(each.x[:-1], [len(positions[first])])
            coefficients[second - 1, codes == first], coefficients[first, codes == second] = halves
        kept = used(coefficients)
        self.support_vectors_, self.support_ = stacked(rows)[kept], np.concatenate(positions)[kept]
        self.dual_coef_ = np.ascontiguousarray(coefficients[:, kept])
        self.n_support_ = np.bincount(codes[kept], minlength=count).astype(np.int32)
        self.intercept_ = np.array([each.x[-1] for each in found])
        self.n_iter_ = np.array([each.steps for each in found], np.int32)

    def _spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *self.n_support_.cumsum().tolist()])]

    def _margins(self, part: Part) -> Dense:
        count = len(self.classes_)
        pair_of = np.zeros((count, count), np.intp)
        pair_of[np.triu_indices(count, 1)] = np.arange(len(self.intercept_))
        X, margins = self._placed(part), np.tile(self.intercept_, (len(part), 1))
        for code, span in enumerate(self._spans()):
            if span.start < span.stop:
                own = self.similarity_.times(X, self.support_vectors_[span], self.dual_coef_[:, span].T)
                margins[:, np.append(pair_of[:code, code], pair_of[code, code + 1 :])] += own
        return margins

    def _scores(self, part: Part) -> Dense:
        """Votes, with a fraction under a third that grows with the margins."""
        margins, count = self._margins(part), len(self.classes_)
        if count == 2:
            return margins[:, 0]
        votes, totals = np.zeros((2, count, len(part)))
        for (first, second), margin in zip(combinations(range(count), 2), margins.T, strict=True):
            votes[first] += margin >= 0
            votes[second] += margin < 0
            totals[first] += margin
            totals[second] -= margin
        return np.ascontiguousarray((votes + totals / (3 * (np.abs(totals) + 1))).T)

    def _predicted(self, part: Part) -> Any:
        if self.break_ties or len(self.classes_) == 2:
            return super()._predicted(part)
        return self.classes_[self._scores(part).round().argmax(axis=1)]


class SVR(Machine, Regressor):
    """Kernel regression in which errors up to `epsilon` are free: exact or on landmarks, as `SVC` is.

    It usually takes 1,600. Where clouds do not help, ten rough fits on samples move them, in more passes.
    """

    _usual_landmarks = 1600  # nearly every row is a support vector of the exact machine
    _rows_a_landmark = 2
    _parameter_constraints: ClassVar[dict[str, Any]] = CONSTRAINTS | {"epsilon": NOT_NEGATIVE}

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        random_state: Any = None,
        n_components: int | None = None,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0, self.tol = kernel, degree, gamma, coef0, tol
        self.C, self.epsilon, self.shrinking, self.cache_size = C, epsilon, shrinking, cache_size
        self.verbose, self.max_iter = verbose, max_iter
        self.random_state, self.n_components = random_state, n_components

    def _fit(self, data: Dataset, facts: Facts) -> None:
        self.similarity_ = self._similarity(facts)
        with one_blas_thread:
            rows, positions, found = self._on_supports(data, facts) or self._on_landmarks(data, facts)
        if not found.converged:
            warn_unconverged(self)
        kept = used(found.x[None, :-1])
        self.support_vectors_, self.support_ = rows[kept], positions[kept]
        self.dual_coef_, self.intercept_, self.n_iter_ = found.x[None, kept], found.x[-1:], found.steps
        self.n_support_ = np.array([len(self.support_)], np.int32)

    def _on_supports(self, data: Dataset, facts: Facts) -> tuple[Any, Any, Minimum] | None:
        solved = self._exact([Dual(self.similarity_, self.C, self.epsilon)], data, facts.rows, facts.width)
        if not solved:
            return None
        (rows, duals), intercept, steps, converged = solved[0]
        return (
            rows,
            duals.positions,
            Minimum(np.append(duals.coefficients, intercept), np.nan, steps, converged),
        )

    def _on_landmarks(self, data: Dataset, facts: Facts) -> tuple[Any, Any, Minimum]:
        loss, seed = named_loss("epsilon_insensitive", self.epsilon), seed_of(self.random_state)
        problem = Problem(self.similarity_, data, loss, self.C, np.array([facts.weight]), seed)
        rows, positions = sample_of(data, self._candidates, seed)
        problem, rows = self._blurred(problem, rows, facts.rows)
        can_move = self.projection_ is None and not (facts.sparse and facts.width > WIDEST_SPARSE)
        if can_move and self._needs_more(rows, facts.rows):
            rows = moved(problem, rows[: self._landmarks])
        return rows, positions, self._solved(problem, rows)

    def _predicted(self, part: Part) -> Dense:
        sums = self.similarity_.times(self._placed(part), self.support_vectors_, self.dual_coef_.T)
        return sums[:, 0] + self.intercept_


def _is_either(first: int, second: int, part: Part) -> Any:
    return (part.y == first) | (part.y == second)


def _signed(positive: int, part: Part) -> Part:
    return part.replace(y=(part.y == positive) * 2.0 - 1)
