"""A mixture of normal distributions, fitted by expectation-maximisation."""

from __future__ import annotations

import math
from functools import partial
from itertools import cycle
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import Dense
from partita.blocks.room import check_dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Unweighted
from partita.ml.cluster.centres import COLUMN_MOMENTS
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE, WHOLE
from partita.ml.curves import record
from partita.ml.densities import count_and_mean
from partita.ml.draws import seed_of
from partita.ml.facts import Facts, FirstPass
from partita.ml.inputs import Takes
from partita.ml.minimising import warn_unconverged
from partita.ml.mixture.gaussians import Expected, Gaussians, expected, gaussians_of, has_matrices, roots_of
from partita.ml.mixture.starting import STARTS, Parameters, checked_start, first_parameters


class _Run(NamedTuple):
    parameters: Parameters
    bounds: list[float]
    converged: bool


class GaussianMixture(DensityMixin, Unweighted):
    """scikit-learn's EM, a pass a step, after `KMeans` by default. Several starts share their passes.

    A partial is n_components x features² numbers for "full" and "tied", and 2 x n_components x features
    for "diag" and "spherical".
    """

    _takes = Takes(sparse=False, weights=False)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": COUNT,
        "covariance_type": [StrOptions({"full", "tied", "diag", "spherical"})],
        "tol": NOT_NEGATIVE,
        "reg_covar": NOT_NEGATIVE,
        "max_iter": WHOLE,
        "n_init": COUNT,
        "init_params": [StrOptions(STARTS)],
        "weights_init": ["array-like", None],
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
        "random_state": ["random_state"],
        "warm_start": FLAG,
        "verbose": ["verbose"],
        "verbose_interval": COUNT,
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `predict` on the same rows."""
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Any:
        """Each row's likeliest component."""
        return self._apply(X, partial(_likeliest, self._gaussians()), "prediction")

    def predict_proba(self, X: Any) -> Any:
        """Each component's share in each row."""
        model = self._gaussians()
        return self._apply(X, partial(_shares, model), [f"probability_{n}" for n in range(len(model.means))])

    def score_samples(self, X: Any) -> Any:
        """Each row's log density."""
        return self._apply(X, partial(_log_densities, self._gaussians()), "log_density")

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return count_and_mean(self.score_samples(X))[1]

    def aic(self, X: Any) -> float:
        """Akaike's information criterion; lower is better."""
        rows, mean = count_and_mean(self.score_samples(X))
        return 2 * (self._free_parameters() - rows * mean)

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion; lower is better."""
        rows, mean = count_and_mean(self.score_samples(X))
        return self._free_parameters() * math.log(rows) - 2 * rows * mean

    def sample(self, n_samples: int = 1) -> tuple[Dense, Any]:
        """Rows drawn from the mixture, sorted by component, and those components."""
        model, rng = self._gaussians(), check_random_state(self.random_state)
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise DataError(f"n_samples must be a positive whole number, not {n_samples!r}")
        counts, blocks = rng.multinomial(n_samples, model.weights), []
        for count, mean, root in zip(counts, model.means, cycle(model.roots)):
            white = rng.standard_normal((count, len(mean)))
            blocks.append(mean + (np.linalg.solve(root.T, white.T).T if root.ndim == 2 else white / root))
        return np.concatenate(blocks), np.repeat(np.arange(len(counts)), counts)

    def _first_pass(self) -> FirstPass:
        return COLUMN_MOMENTS

    def _fit(self, data: Dataset, facts: Facts) -> None:
        kind, count = self.covariance_type, self.n_components
        if facts.rows < max(2, count):
            raise DataError(f"X has {facts.rows} sample(s), but n_components={count} needs {max(2, count)}")
        lines = count * (facts.width if has_matrices(kind) else 1)
        check_dense((lines, facts.width), f"fitting {kind} covariances of {{}} cells", copies=4)
        if hasattr(self, "means_"):  # a warm start
            if (kind, count) != (self.covariance_type_, len(self.means_)):
                raise DataError("warm_start cannot change n_components or covariance_type")
            old = Parameters(self.weights_, self.means_, self.covariances_)
            runs = [self._run(data, old, self.lower_bound_)]
        else:
            given = checked_start(
                self.weights_init, self.means_init, self.precisions_init, kind, count, facts.width
            )
            start = partial(
                first_parameters, data, facts, given, self.init_params, kind, count, self.reg_covar
            )
            seeds = (
                np.random.default_rng(seed_of(self.random_state)).integers(2**31, size=self.n_init).tolist()
            )
            runs = together(
                [partial(lambda seed: self._run(data, start(seed), -math.inf), seed) for seed in seeds]
            )
        bounds = np.array([run.bounds[-1] if run.bounds else -math.inf for run in runs])
        best = int(np.argmax(bounds >= bounds.max() - 1e-9))  # rounding must not pick among equals
        self._keep(runs[best], float(bounds[best]))

    def _run(self, data: Dataset, parameters: Parameters, bound: float) -> _Run:
        kind, bounds = self.covariance_type, list[float]()
        for _ in range(self.max_iter):
            weights, means, covariances = parameters
            model = gaussians_of(weights, means, roots_of(covariances, kind), kind)
            seen = data.compute(partial(expected, model), Expected.merge)
            parameters = Parameters(*seen.maximised(means, kind, self.reg_covar))
            bounds.append(float(seen.log_density / len(data)))
            if abs(bounds[-1] - bound) < self.tol:
                return _Run(parameters, bounds, True)
            bound = bounds[-1]
        return _Run(parameters, bounds, False)

    def _keep(self, run: _Run, bound: float) -> None:
        self.covariance_type_: str = self.covariance_type
        self.weights_: Dense = run.parameters.weights
        self.means_: Dense = run.parameters.means
        self.covariances_: Dense = run.parameters.covariances
        self.precisions_cholesky_ = roots = roots_of(self.covariances_, self.covariance_type)
        self.precisions_ = roots @ roots.swapaxes(-1, -2) if has_matrices(self.covariance_type) else roots**2
        self.lower_bound_: float = bound
        self.lower_bounds_, self.n_iter_, self.converged_ = run.bounds, len(run.bounds), run.converged
        record("mean log likelihood", run.bounds)
        if self.max_iter and not run.converged:
            warn_unconverged(self, f"raise max_iter={self.max_iter}, or tol")

    def _gaussians(self) -> Gaussians:
        self._check_fitted()
        return gaussians_of(self.weights_, self.means_, self.precisions_cholesky_, self.covariance_type_)

    def _free_parameters(self) -> int:
        count, width = self.means_.shape
        triangle = width * (width + 1) // 2
        spreads = {"full": count * triangle, "tied": triangle, "diag": count * width, "spherical": count}
        return int(spreads[self.covariance_type_] + count * width + count - 1)


def _log_densities(model: Gaussians, part: Part) -> Dense:
    return model.applied(part.X)[0]


def _shares(model: Gaussians, part: Part) -> Dense:
    return model.applied(part.X)[1].T


def _likeliest(model: Gaussians, part: Part) -> Any:
    return model.log_joint(part.X).argmax(axis=0)
