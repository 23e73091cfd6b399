"""Choosing parameters by cross-validation, with all candidates and folds in shared passes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from copy import deepcopy
from numbers import Integral, Real
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils import get_tags
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.metaestimators import available_if

from partita.ml.base import Estimator
from partita.ml.inputs import Takes, as_dataset, is_partitioned
from partita.ml.members import joint_takes
from partita.ml.selection.trials import Trial, Trials, scorers_for


def _of_the_best(name: str) -> Any:
    def method(self: Search, X: Any) -> Any:
        self._check_fitted()
        return getattr(self.best_estimator_, name)(X)

    def is_there(search: Search) -> Any:
        search._check_refits(name)
        return getattr(getattr(search, "best_estimator_", search.estimator), name)

    method.__name__, method.__doc__ = name, f"The best estimator's `{name}`."
    return available_if(is_there)(method)


class Search(MetaEstimatorMixin, Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [HasMethods(["fit"])],
        "refit": ["boolean", str, callable],
        "error_score": [StrOptions({"raise"}), Real],
        "cv": ["cv_object"],
        "return_train_score": ["boolean"],
    }

    def _candidates(self) -> Iterable[dict[str, Any]]:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Weights go to the fits and the scores, `groups` to the splitter, and `params` to the fits."""
        with self._fitting(X):
            if is_partitioned(X):
                X, y, sample_weight = as_dataset(X, y, sample_weight), None, None
            elif sample_weight is not None:
                params["sample_weight"] = sample_weight
            if not (settings := list(self._candidates())):
                raise ValueError("there are no candidates to search")
            candidates = [clone(self.estimator).set_params(**clone(own, safe=False)) for own in settings]
            trials = Trials(candidates, X, y, params, self.scoring, self.error_score)
            self.multimetric_ = not (
                self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)
            )
            deciding = self.refit if self.multimetric_ else "score"
            if self.refit and not callable(self.refit) and deciding not in trials.scorers:
                raise ValueError(
                    f"with several scorers, refit must be False or one of {list(trials.scorers)}"
                )
            folds, results = trials.run(self.cv, groups, on_train=self.return_train_score, weighed=True)
            self.n_splits_, self.cv_results_ = len(folds), _tabulated(settings, results)
            if deciding:
                self._choose(deciding)
            if self.refit:
                self._refit(clone(candidates[self.best_index_]), X, y, params)
        return self

    def _choose(self, deciding: Any) -> None:
        if callable(self.refit):
            best = self.refit(self.cv_results_)
            if not isinstance(best, Integral) or not 0 <= int(best) < len(self.cv_results_["params"]):
                raise ValueError(f"refit must return the index of a candidate, not {best!r}")
        else:
            best = self.cv_results_[f"rank_test_{deciding}"].argmin()
            self.best_score_ = self.cv_results_[f"mean_test_{deciding}"][best]
            if np.isnan(self.best_score_):
                raise ValueError("no candidate has a score on every fold; error_score='raise' shows why")
        self.best_index_, self.best_params_ = int(best), self.cv_results_["params"][best]

    def _refit(self, best: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
        start = perf_counter()
        best.fit(X, *[y][: y is not None], **params)
        self.best_estimator_, self.refit_time_ = best, perf_counter() - start
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(best, name):
                setattr(self, name, getattr(best, name))

    predict = _of_the_best("predict")
    predict_proba = _of_the_best("predict_proba")
    predict_log_proba = _of_the_best("predict_log_proba")
    decision_function = _of_the_best("decision_function")
    score_samples = _of_the_best("score_samples")
    transform = _of_the_best("transform")
    inverse_transform = _of_the_best("inverse_transform")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """The best estimator's, by the scorer that chose it."""
        self._check_refits("score")
        self._check_fitted()
        if self.multimetric_ and callable(self.refit):
            raise ValueError("no one scorer chose the best estimator; apply those of scorer_ to it")
        scorer = scorers_for(self.scoring, not is_partitioned(X))[
            self.refit if self.multimetric_ else "score"
        ]
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return scorer(self.best_estimator_, X, *[y][: y is not None], **weights)

    @property
    def scorer_(self) -> Any:
        """The scorer, or a dict of several."""
        self._check_fitted()
        scorers = scorers_for(self.scoring, True)
        return scorers if self.multimetric_ else scorers["score"]

    @property
    def _takes(self) -> Takes:  # type: ignore[override]
        return joint_takes([self.estimator])

    def _check_refits(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(f"{name} needs a refitted estimator, but refit=False")

    def _collect_per_row(self) -> None:
        if isinstance(best := getattr(self, "best_estimator_", None), Estimator):
            best._collect_per_row()

    def _sk_visual_block_(self) -> Any:
        """The HTML form shows the best estimator once there is one, as in scikit-learn's searches."""
        return model_selection.GridSearchCV._sk_visual_block_(self)

    def __sklearn_tags__(self) -> Any:
        return deepcopy(get_tags(self.estimator))


class GridSearchCV(Search):
    """Tries every combination. It takes the passes of the slowest fit, one or two to score, and the refit."""

    _parameter_constraints: ClassVar = Search._parameter_constraints | {"param_grid": [dict, list]}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score

    def _candidates(self) -> Iterable[dict[str, Any]]:
        return ParameterGrid(self.param_grid)


class RandomizedSearchCV(Search):
    """As `GridSearchCV`, for the `n_iter` candidates that scikit-learn would draw."""

    _parameter_constraints: ClassVar = Search._parameter_constraints | {
        "param_distributions": [dict, list],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score

    def _candidates(self) -> Iterable[dict[str, Any]]:
        return ParameterSampler(self.param_distributions, self.n_iter, random_state=self.random_state)


def _tabulated(settings: list[dict[str, Any]], results: list[list[Trial]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        times = np.array([[getattr(trial, name) for trial in own] for own in results])
        table |= {f"mean_{name}": times.mean(axis=1), f"std_{name}": times.std(axis=1)}
    for name in dict.fromkeys(name for own in settings for name in own):
        table[f"param_{name}"] = _parameter_column(settings, name)
    table["params"] = settings
    for name in results[0][0].scores:
        scores = np.array([[trial.scores[name] for trial in own] for own in results], np.float64)
        table |= {f"split{fold}_{name}": own for fold, own in enumerate(scores.T)}
        with np.errstate(invalid="ignore"):
            table |= {f"mean_{name}": scores.mean(axis=1), f"std_{name}": scores.std(axis=1)}
        if name.startswith("test_"):
            table[f"rank_{name}"] = _ranks(table[f"mean_{name}"])
    return table


def _parameter_column(settings: list[dict[str, Any]], name: str) -> Any:
    """Masked where a candidate does not set it."""
    values = {place: own[name] for place, own in enumerate(settings) if name in own}
    numbers = all(isinstance(value, Real) for value in values.values())
    cells = np.zeros(len(settings), np.array([*values.values()]).dtype if numbers else object)
    for place, value in values.items():
        cells[place] = value
    return np.ma.MaskedArray(cells, [name not in own for own in settings])


def _ranks(means: Any) -> Any:
    """NaN comes last. Scores that differ only by rounding tie, or the partitions would pick the winner."""
    if not np.isfinite(means).all():
        warnings.warn(f"some mean test scores are not finite: {means}", UserWarning, stacklevel=4)
    rising = np.sort(means[~np.isnan(means)])
    margin = 1e-12 * np.abs(np.nan_to_num(means, posinf=0, neginf=0))
    beaten_by = len(rising) - np.searchsorted(rising, means + margin, side="right")
    return 1 + np.where(np.isnan(means), len(rising), beaten_by).astype(np.int32)
