"""Latent Dirichlet allocation, by variational Bayes in batch or online (Hoffman, Bach and Blei, 2010)."""

from __future__ import annotations

import math
import warnings
from functools import partial
from numbers import Real
from operator import add
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.decomposition
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from partita.blocks.matrices import Dense
from partita.blocks.room import check_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Transformer, Unweighted
from partita.ml.curves import note_change, traced
from partita.ml.facts import Facts, examine
from partita.ml.inputs import Takes, as_dataset, is_partitioned
from partita.ml.text.inference import Inference, divergence, expected_logs

_PRIOR = [None, Interval(Real, 1e-100, 1e100, closed="both")]


class LatentDirichletAllocation(ClassNamePrefixFeaturesOutMixin, Unweighted, Transformer):
    """Topics in counts of words. It starts from scikit-learn's topics, but each document from an even mix.

    A fit takes `max_iter` + 2 passes, and online one for each batch. A partial is topics x words numbers.
    """

    _takes = Takes(negative=False, weights=False)
    _is_dear = True
    _parameter_constraints: ClassVar = (
        sklearn.decomposition.LatentDirichletAllocation._parameter_constraints
        | {
            "doc_topic_prior": _PRIOR,
            "topic_word_prior": _PRIOR,
        }
    )

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 10,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 0.1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learning_method = learning_method
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.evaluate_every = evaluate_every
        self.total_samples = total_samples
        self.perp_tol = perp_tol
        self.mean_change_tol = mean_change_tol
        self.max_doc_update_iter = max_doc_update_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @traced("relative change of the topics")
    def _fit(self, data: Dataset, facts: Facts) -> None:
        self._start(facts.width)
        data = data.cache() if self.learning_method == "online" else data
        last, is_settled = math.inf, False
        while self.n_iter_ < self.max_iter:
            topics = self.components_
            if self.learning_method == "online":
                self._online_epoch(data, facts.rows)
            else:
                self._step(data, None, 1.0, 1.0)
            note_change(topics, self.components_)
            if self.evaluate_every > 0 and (self.n_iter_ + 1) % self.evaluate_every == 0:
                before, last = last, self._perplexity(data)
                if is_settled := abs(before - last) < self.perp_tol:
                    break
            self.n_iter_ += 1
        if self.evaluate_every > 0 and not is_settled:
            message = f"the perplexity had not settled within perp_tol after max_iter={self.max_iter}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self.bound_ = last if is_settled else self._perplexity(data)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Online steps over these documents, taken as a sample of `total_samples`."""
        return self._fit_further(self._continue, X, None, None)

    def _continue(self, data: Dataset, facts: Facts) -> None:
        if not hasattr(self, "components_"):
            self._start(facts.width)
        self._online_epoch(data.cache(), self.total_samples)

    def _start(self, words: int) -> None:
        check_dense((self.n_components, words), "the {} table of topics and words", copies=4)
        self.doc_topic_prior_ = self.doc_topic_prior or 1 / self.n_components
        self.topic_word_prior_ = self.topic_word_prior or 1 / self.n_components
        self.components_ = check_random_state(self.random_state).gamma(100, 0.01, (self.n_components, words))
        self.n_iter_, self.n_batch_iter_ = 0, 1

    def _online_epoch(self, data: Dataset, documents: float) -> None:
        for start in range(0, len(data), self.batch_size):
            rows = range(start, min(start + self.batch_size, len(data)))
            rate = (self.learning_offset + self.n_batch_iter_) ** -self.learning_decay
            self._step(data, rows, documents / len(rows), rate)

    def _step(self, data: Dataset, rows: range | None, scale: float, rate: float) -> None:
        assigned = data.compute(partial(self._inference().assignments, rows=rows), add)
        self.components_ = (
            rate * (self.topic_word_prior_ + scale * assigned.T) + (1 - rate) * self.components_
        )
        self.n_batch_iter_ += 1

    def _inference(self) -> Inference:
        settings = self.doc_topic_prior_, self.mean_change_tol, self.max_doc_update_iter
        return Inference.of(self.components_, *settings)

    @property
    def exp_dirichlet_component_(self) -> Dense:
        """exp E[log p(word | topic)]."""
        return np.exp(expected_logs(self.components_))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Any, *, normalize: bool = True) -> Any:
        """Each document's share of each topic; or without `normalize`, its Dirichlet parameters."""
        self._check_fitted()
        names = self.get_feature_names_out() if is_partitioned(X) else None
        return self._apply(X, partial(_mixtures, self._inference(), normalize), names)

    def fit_transform(self, X: Any, y: Any = None, *, normalize: bool = True) -> Any:  # type: ignore[override]
        """`fit`, and then `transform`."""
        X = as_dataset(X, y) if is_partitioned(X) else X
        return self.fit(X).transform(X, normalize=normalize)

    def score(self, X: Any, y: Any = None) -> float:
        """A lower bound on the log likelihood."""
        return self._bound(self._checked(X))[0]

    def perplexity(self, X: Any, sub_sampling: bool = False) -> float:
        """exp(-score / words). With `sub_sampling`, X is taken as a sample of `total_samples`."""
        return self._perplexity(self._checked(X), sub_sampling)

    def _checked(self, X: Any) -> Dataset:
        self._check_fitted()
        data = as_dataset(X, takes=self._takes)
        return examine(data, self._takes, type(self).__name__, layout=self._layout())[0]

    def _bound(self, data: Dataset, is_sample: bool = False) -> tuple[float, float]:
        of_documents, words, documents = data.compute(self._inference().bound, add)
        scale = self.total_samples / documents if is_sample else 1
        return float(
            scale * of_documents - divergence(self.components_, self.topic_word_prior_)
        ), scale * words

    def _perplexity(self, data: Dataset, is_sample: bool = False) -> float:
        bound, words = self._bound(data, is_sample)
        if not words:
            raise DataError("the documents hold no words: every count in X is zero")
        with np.errstate(over="ignore"):
            return float(np.exp(-bound / words))

    def _check_loaded(self) -> None:
        if self.__sklearn_is_fitted__() and np.shape(self.components_)[1:] != (self.n_features_in_,):
            raise ValueError("components_ must have a column for each feature")


def _mixtures(inference: Inference, normalize: bool, part: Part) -> Dense:
    mixtures = inference.mixtures(part)
    return mixtures / mixtures.sum(axis=1, keepdims=True) if normalize else mixtures
