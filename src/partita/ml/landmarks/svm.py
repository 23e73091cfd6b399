"""`SVC` and `SVR`."""

from __future__ import annotations

from functools import partial
from itertools import combinations, pairwise
from typing import Any, ClassVar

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
from partita.ml.linear.losses import named_loss
from partita.ml.minimising import Minimum, warn_unconverged
from partita.ml.samples import sample_of, stacked


class SVC(Machine, Classifier):
    """A kernel SVM for each pair of classes, on `n_components` landmarks chosen among their rows.

    The landmarks stand in for the support vectors, so it is exact on up to `n_components` rows. A fit takes
    50 to 150 passes over n x `n_components` stored numbers, and a partial is the square of `n_components`.
    `shrinking`, `cache_size` and `verbose` have no effect.
    """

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
        n_components: int = 700,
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
        count = len(classes.labels)
        drawn = together(partial(sample_of, data, self._candidates // 2, seed, code) for code in range(count))
        rows, positions = map(list, zip(*drawn, strict=True))

        whole = Problem(self.similarity_, data, named_loss("hinge"), self.C, classes.weights, seed)
        with one_blas_thread:  # the driver's many small products stall on a busy machine otherwise
            if count == 2:
                signed = whole._replace(data=data.map(partial(_signed, 1)))
                problem, both = self._blurred(signed, stacked(rows), facts.rows)
                rows = [both[: len(positions[0])], both[len(positions[0]) :]]
                found = [self._solved(problem, both)]
            else:
                found = self._contests(whole, rows, int(np.sort(classes.counts)[-2:].sum()))
        if not all(each.converged for each in found):
            warn_unconverged(self)
        self._keep(rows, positions, found)

    def _contests(self, whole: Problem, rows: list[Any], most_rows: int) -> list[Minimum]:
        """As many pairs at once as the budget has room for."""
        pairs, found = list(combinations(range(len(rows)), 2)), list[Minimum]()
        most = min(self.n_components, most_rows)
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
    """Kernel regression in which errors up to `epsilon` are free, on landmarks as in `SVC`.

    Where clouds do not help, ten rough fits on samples move the landmarks, which takes more passes.
    """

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
        n_components: int = 700,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0, self.tol = kernel, degree, gamma, coef0, tol
        self.C, self.epsilon, self.shrinking, self.cache_size = C, epsilon, shrinking, cache_size
        self.verbose, self.max_iter = verbose, max_iter
        self.random_state, self.n_components = random_state, n_components

    def _fit(self, data: Dataset, facts: Facts) -> None:
        self.similarity_ = self._similarity(facts)
        loss, seed = named_loss("epsilon_insensitive", self.epsilon), seed_of(self.random_state)
        problem = Problem(self.similarity_, data, loss, self.C, np.array([facts.weight]), seed)
        rows, positions = sample_of(data, self._candidates, seed)
        with one_blas_thread:
            problem, rows = self._blurred(problem, rows, facts.rows)
            can_move = self.projection_ is None and not (facts.sparse and facts.width > WIDEST_SPARSE)
            if can_move and self._needs_more(rows, facts.rows):
                rows = moved(problem, rows[: self.n_components])
            found = self._solved(problem, rows)
        if not found.converged:
            warn_unconverged(self)
        kept = used(found.x[None, :-1])
        self.support_vectors_, self.support_ = rows[kept], positions[kept]
        self.dual_coef_, self.intercept_, self.n_iter_ = found.x[None, kept], found.x[-1:], found.steps
        self.n_support_ = np.array([len(self.support_)], np.int32)

    def _predicted(self, part: Part) -> Dense:
        sums = self.similarity_.times(self._placed(part), self.support_vectors_, self.dual_coef_.T)
        return sums[:, 0] + self.intercept_


def _is_either(first: int, second: int, part: Part) -> Any:
    return (part.y == first) | (part.y == second)


def _signed(positive: int, part: Part) -> Part:
    return part.replace(y=(part.y == positive) * 2.0 - 1)
