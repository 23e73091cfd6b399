"""Naive Bayes. The models follow from sums that merge, so `partial_fit` gives exactly what `fit` would."""

from __future__ import annotations

import warnings
from functools import partial, reduce
from operator import add
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from partita.blocks.matrices import Dense, is_sparse, to_dense
from partita.blocks.room import check_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Classifier
from partita.ml.constraints import FLAG, NOT_NEGATIVE
from partita.ml.facts import Facts, weights_of
from partita.ml.groups import group_sums
from partita.ml.inputs import Takes
from partita.ml.mixture.gaussians import Gaussians
from partita.ml.moments import Moments, moments_of

_TINY = np.finfo(np.float64).tiny
_LEAST_ALPHA = 1e-10


class _NaiveBayes(Classifier):
    """`_fit` adds to what is known, and `_scores` are the joint log probabilities."""

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. The first call must list all the `classes`."""
        return self._fit_further(self._fit, X, y, sample_weight, classes)

    def predict_joint_log_proba(self, X: Any) -> Any:
        """log P(x, class), with a column for each class."""
        return self._apply(X, self._scores, self._class_columns("joint_log_probability"))

    def predict_log_proba(self, X: Any) -> Any:
        """log P(class | x)."""
        return self._apply(X, self._log_probabilities, self._class_columns("log_probability"))

    def predict_proba(self, X: Any) -> Any:
        """P(class | x)."""
        return self._apply(X, self._probabilities, self._class_columns("probability"))

    def _log_probabilities(self, part: Part) -> Dense:
        scores = np.ascontiguousarray(self._scores(part).T)
        scores -= scores.max(axis=0)
        return (scores - np.log(np.exp(scores).sum(axis=0))).T

    def _probabilities(self, part: Part) -> Dense:
        return np.exp(self._log_probabilities(part))

    def _given_priors(self, name: str) -> Dense:
        priors = np.array(getattr(self, name), np.float64)
        if priors.shape != self.classes_.shape:
            raise DataError(f"{name} has {priors.size} priors, but y has {len(self.classes_)} classes")
        if not (np.isfinite(priors).all() and priors.min() >= 0 and priors.any()):
            raise DataError(f"{name} must be finite and non-negative, and not all zero")
        return priors


class GaussianNB(_NaiveBayes):
    """A normal distribution for each class and feature. Two passes; a partial is 3 x classes x features.

    `epsilon_` follows the weighted variance of all the rows so far, not that of the latest batch.
    """

    _takes = Takes("class", sparse=False)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "priors": ["array-like", None],
        "var_smoothing": NOT_NEGATIVE,
    }

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _fit(self, data: Dataset, facts: Facts) -> None:
        check_dense((len(self.classes_), facts.width), "the {} table of classes and features", copies=8)
        moments = data.compute(partial(_class_moments, len(self.classes_)), Moments.merge)
        self.moments_: Moments = self.moments_.merge(moments) if hasattr(self, "moments_") else moments
        overall = reduce(Moments.merge, map(Moments, *self.moments_))
        self.epsilon_ = self.var_smoothing * (overall.variance.max() or 1.0)
        self.theta_, self.var_ = self.moments_.mean.copy(), self.moments_.variance + self.epsilon_
        self.class_count_ = self.moments_.weight[:, 0].copy()
        self.class_prior_ = self.class_count_ / self.class_count_.sum()
        if self.priors is not None:
            self.class_prior_ = self._given_priors("priors")
            if not np.isclose(self.class_prior_.sum(), 1):
                raise DataError(f"the sum of the priors should be 1, not {self.class_prior_.sum():g}")

    def _gaussians(self) -> Gaussians:
        return Gaussians(self.class_prior_, self.theta_, 1 / np.sqrt(np.maximum(self.var_, _TINY)))

    def _scores(self, part: Part) -> Dense:
        return self._gaussians().log_joint(part.X).T


class _CountingBayes(_NaiveBayes):
    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": [*NOT_NEGATIVE, "array-like"],
        "force_alpha": FLAG,
        "fit_prior": FLAG,
        "class_prior": ["array-like", None],
    }

    def _fit(self, data: Dataset, facts: Facts) -> None:
        assert facts.classes is not None
        alpha, count = self._checked_alpha(facts.width), len(self.classes_)
        check_dense((count, facts.width), "the {} table of classes and features", copies=4)
        sums = data.compute(partial(_class_sums, count, getattr(self, "binarize", None)), add)
        self.feature_count_ = getattr(self, "feature_count_", 0) + to_dense(sums)
        self.class_count_ = getattr(self, "class_count_", 0) + facts.classes.weights
        priors = self.class_count_ / self.class_count_.sum() if self.fit_prior else np.full(count, 1 / count)
        smoothed = self.feature_count_ + alpha
        with np.errstate(divide="ignore"):
            self.class_log_prior_ = np.log(
                priors if self.class_prior is None else self._given_priors("class_prior")
            )
            self.feature_log_prob_ = np.log(smoothed / np.maximum(self._totals(smoothed, alpha), _TINY))

    def _totals(self, smoothed: Dense, alpha: Dense) -> Dense:
        raise NotImplementedError

    def _checked_alpha(self, width: int) -> Dense:
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.shape not in ((), (width,)):
            raise DataError(f"alpha must be one number or {width}, one for each feature, not {alpha.size}")
        if not (np.isfinite(alpha).all() and alpha.min() >= 0):
            raise DataError("alpha must be finite and non-negative")
        if self.force_alpha or alpha.min() >= _LEAST_ALPHA:
            return alpha
        warnings.warn(f"alpha is raised to {_LEAST_ALPHA}; force_alpha=True keeps it as it is", stacklevel=5)
        return np.maximum(alpha, _LEAST_ALPHA)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on blobs, which are not counts
        return tags


class MultinomialNB(_CountingBayes):
    """For counts, such as those of words. Two passes; a partial is at most classes x features."""

    _takes = Takes("class", negative=False)

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _totals(self, smoothed: Dense, alpha: Dense) -> Dense:
        return smoothed.sum(axis=1, keepdims=True)

    def _scores(self, part: Part) -> Dense:
        X, logs = _in_use(part.X, self.feature_log_prob_)
        return X @ _finite(logs).T + self.class_log_prior_


class BernoulliNB(_CountingBayes):
    """For features that are present or absent. Two passes; a partial is at most classes x features."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_CountingBayes._parameter_constraints,
        "binarize": [None, *NOT_NEGATIVE],
    }

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _fit(self, data: Dataset, facts: Facts) -> None:
        super()._fit(data, facts)
        if self.feature_count_.min() < 0 or self.feature_log_prob_.max() > 1e-9:
            raise DataError("with binarize=None, the features must lie between 0 and 1")
        self.absent_log_prob_ = _log_complement(self.feature_log_prob_).sum(axis=1)

    def _totals(self, smoothed: Dense, alpha: Dense) -> Dense:
        return self.class_count_[:, None] + 2 * alpha

    def _scores(self, part: Part) -> Dense:
        X, logs = _in_use(_binarized(part.X, self.binarize), self.feature_log_prob_)
        return X @ (_finite(logs) - _log_complement(logs)).T + (self.class_log_prior_ + self.absent_log_prob_)


def _finite(logs: Dense) -> Dense:
    """With alpha=0 a probability may be 0, and a count of 0 times its logarithm must be 0."""
    return np.maximum(logs, np.log(_TINY))


def _log_complement(logs: Dense) -> Dense:
    return np.log(np.maximum(-np.expm1(logs), _TINY))


def _in_use(X: Any, by_class: Dense) -> tuple[Any, Dense]:
    """Both without the features that X lacks, if that is most of them."""
    if not is_sparse(X) or 4 * X.nnz > X.shape[1]:
        return X, by_class
    used, places = np.unique(X.indices, return_inverse=True)
    return csr_array((X.data, places, X.indptr), (X.shape[0], len(used))), by_class[:, used]


def _binarized(X: Any, threshold: float | None) -> Any:
    if threshold is None:
        return X
    if is_sparse(X):
        return csr_array(((X.data > threshold).astype(np.float64), X.indices, X.indptr), X.shape)
    return np.greater(X, threshold).astype(np.float64)


def _class_sums(count: int, threshold: float | None, part: Part) -> Any:
    return group_sums(_binarized(part.X, threshold), part.y, weights_of(part), count) if len(part) else None


def _class_moments(count: int, part: Part) -> Moments:
    result, weights = np.zeros((3, count, part.X.shape[1])), weights_of(part)
    order = np.argsort(part.y.astype(np.min_scalar_type(count)), kind="stable")
    for code, rows in enumerate(np.split(order, np.bincount(part.y).cumsum()[:-1])):
        if len(rows):
            result[:, code] = moments_of(part.X.take(rows, axis=0), weights[rows])
    return Moments(*result)
