"""Features whose dot products approximate a kernel."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.ml.base import Transformer, Unweighted
from partita.ml.constraints import COUNT, FINITE, NOT_NEGATIVE
from partita.ml.draws import seed_of
from partita.ml.facts import Facts
from partita.ml.inputs import Takes
from partita.ml.landmarks.similarity import Similarity
from partita.ml.samples import sample_of

_ROUNDING = 1e-12  # an eigenvalue, relative to the largest, that is only noise
_SETTINGS = {"linear": (), "rbf": ("gamma",), "laplacian": ("gamma",)}
_SETTINGS_OF_POLYNOMIAL = ("gamma", "degree", "coef0")


class Nystroem(ClassNamePrefixFeaturesOutMixin, Transformer, Unweighted):
    """Each row's kernel with `n_components` random rows, whitened so that dot products approximate it.

    Two passes; a partial is that many rows. A seed draws other rows than it does in scikit-learn. `n_jobs`
    has no effect.
    """

    _takes = Takes(weights=False)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions({*_SETTINGS, "poly", "polynomial"})],
        "gamma": [*NOT_NEGATIVE, None],
        "coef0": [*FINITE, None],
        "degree": [Interval(Real, 1, None, closed="left"), None],
        "kernel_params": [dict, None],
        "n_components": COUNT,
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel, self.gamma, self.coef0, self.degree = kernel, gamma, coef0, degree
        self.kernel_params, self.n_components = kernel_params, n_components
        self.random_state, self.n_jobs = random_state, n_jobs

    def _fit(self, data: Dataset, facts: Facts) -> None:
        known, given = _SETTINGS.get(self.kernel, _SETTINGS_OF_POLYNOMIAL), dict(self.kernel_params or {})
        if unknown := sorted(set(given) - set(known)):
            raise ValueError(f"kernel={self.kernel!r} takes no kernel_params {unknown}")
        given |= {name: value for name in known if (value := getattr(self, name)) is not None}
        settings = {"gamma": 1 / facts.width, "degree": 3, "coef0": 1} | given
        self.similarity_ = Similarity(self.kernel, **{name: float(value) for name, value in settings.items()})
        if self.n_components > facts.rows:
            message = f"n_components > n_samples, so all {facts.rows} rows are the components"
            warnings.warn(message, UserWarning, stacklevel=4)
        rows, self.component_indices_ = sample_of(data, self.n_components, seed_of(self.random_state))
        values, vectors = np.linalg.eigh(self.similarity_.table(rows, rows))
        kept = values > _ROUNDING * np.abs(values).max()
        self.components_ = rows
        self.normalization_ = vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T

    @property
    def _n_features_out(self) -> int:
        return len(self.normalization_)

    def _transformed(self, part: Part) -> Dense:
        return self.similarity_.times(part.X, self.components_, self.normalization_)
