"""Principal component analysis."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from partita.blocks.matrices import Dense, to_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.constraints import FLAG, WHOLE
from partita.ml.decomposition.centring import projected
from partita.ml.decomposition.projecting import Projection, products_pay, scatter_from, total_squares
from partita.ml.decomposition.spectra import Spectrum, by_krylov, by_powers, by_qr, of_products
from partita.ml.densities import count_and_mean
from partita.ml.draws import seed_of
from partita.ml.facts import Facts

_EPSILON = np.finfo(np.float64).eps
_TILE_CELLS = 1 << 18


class PCA(Projection):
    """Principal components of dense or sparse rows, with scikit-learn's signs. "auto" is always exact.

    Up to 256 features take one pass, with a partial of features² numbers, and a second by QR if a wanted
    variance is too small for that. Wider data takes a pass for each step of block Lanczos, with a partial of
    features x (n_components + n_oversamples).
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Projection._parameter_constraints,
        "n_components": [
            *WHOLE,
            Interval(RealNotInt, 0, 1, closed="neither"),
            StrOptions({"mle"}),
            None,
        ],
        "copy": FLAG,
        "whiten": FLAG,
        "svd_solver": [StrOptions({"auto", "full", "covariance_eigh", "arpack", "randomized"})],
        "iterated_power": [StrOptions({"auto"}), *WHOLE],
    }

    def __init__(
        self,
        n_components: Any = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def get_covariance(self) -> Dense:
        """That of the probabilistic model: the components' variances, and the noise's across them."""
        self._check_fitted()
        along, across = self._model_variances()
        return self._with_spectrum(along, across)

    def get_precision(self) -> Dense:
        """The inverse of `get_covariance`."""
        self._check_fitted()
        along, across = self._model_variances(invertible=True)
        return self._with_spectrum(1 / along, 1 / across)

    def score_samples(self, X: Any) -> Any:
        """Each row's log density under the probabilistic model."""
        return self._apply(X, self._log_densities, "log_density")

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return count_and_mean(self.score_samples(X))[1]

    def _fit(self, data: Dataset, facts: Facts) -> None:
        rank = min(facts.rows, facts.width)
        if facts.rows < 2:
            raise DataError("PCA needs two rows or more for a variance, but X has 1 sample")
        if self.n_components == "mle" and facts.rows < facts.width:
            raise DataError("n_components='mle' needs at least as many rows as features")
        if isinstance(self.n_components, Integral) and int(self.n_components) > rank:
            raise DataError(f"n_components={self.n_components} must be at most min(rows, features)={rank}")
        total, self.mean_, self.n_samples_ = total_squares(facts), facts.partial.mean, facts.rows
        spectrum = self._spectrum(data, facts)
        self.n_components_ = count = self._count(spectrum, facts)
        squares, self.components_ = spectrum.leading(count)
        rest = (
            spectrum.squares[count:].sum() if len(spectrum.squares) >= rank else max(total - squares.sum(), 0)
        )
        self.singular_values_ = np.sqrt(squares)
        self.explained_variance_ = squares / (facts.rows - 1)
        self.explained_variance_ratio_ = squares / (total or 1)
        self.noise_variance_ = float(rest / ((facts.rows - 1) * (rank - count))) if count < rank else 0.0

    def _spectrum(self, data: Dataset, facts: Facts) -> Spectrum:
        solver, rank = self.svd_solver, min(facts.rows, facts.width)
        count = int(self.n_components) if isinstance(self.n_components, Integral) else rank
        block = min(count + self.n_oversamples, rank)
        exact = solver in ("full", "covariance_eigh") or products_pay(facts, block)
        if not exact and solver == "randomized":
            usual = 7 if count < rank / 10 else 4
            steps = usual if self.iterated_power == "auto" else int(self.iterated_power)
            return by_powers(data, self.mean_, block, steps, seed_of(self.random_state))[0]
        if not exact and 6 * block < rank:
            seed = seed_of(0 if self.random_state is None else self.random_state)
            return by_krylov(data, self.mean_, count, block, self.tol, seed)
        if solver == "covariance_eigh" or (solver != "full" and (exact or facts.rows >= facts.width)):
            data.runtime.check_fits(8 * facts.width**2, f"the covariance of {facts.width:,} features")
            spectrum = of_products(scatter_from(data, facts).products)
            if solver == "covariance_eigh" or spectrum.resolves(self._count(spectrum, facts)):
                return spectrum
        data.runtime.check_fits(8 * rank * facts.width, f"a full PCA of {facts.width:,} features")
        return by_qr(data, self.mean_)

    def _count(self, spectrum: Spectrum, facts: Facts) -> int:
        rank = min(facts.rows, facts.width)
        if self.n_components == "mle":
            return _likeliest_rank(spectrum.squares / (facts.rows - 1), facts.rows)
        if isinstance(self.n_components, RealNotInt):
            totals = spectrum.squares.cumsum()
            return min(rank, int(np.searchsorted(totals, self.n_components * totals[-1], side="right")) + 1)
        return rank if self.n_components is None else int(self.n_components)

    def _scales(self) -> Dense:
        """A component with no variance but rounding's is not blown up."""
        if not self.whiten:
            return np.ones(len(self.components_))
        spreads = np.sqrt(self.explained_variance_)
        return np.where(spreads > 100 * _EPSILON * spreads.max(initial=0), spreads, 1.0)

    def _transformed(self, part: Part) -> Dense:
        return projected(part.X, self.mean_, self.components_.T) / self._scales()

    def _way_back(self) -> tuple[Dense, Dense]:
        return self.components_ * self._scales()[:, None], self.mean_

    def _model_variances(self, invertible: bool = False) -> tuple[Dense, float]:
        along = np.maximum(self.explained_variance_, self.noise_variance_)
        across = self.noise_variance_ if len(along) < len(self.mean_) else float(along.min())
        if invertible and across <= 0:
            raise DataError("the model's covariance is singular, so it has no density; keep fewer components")
        return along, across

    def _with_spectrum(self, along: Dense, across: float) -> Dense:
        if len(along) == len(self.mean_):
            across = 0.0
        return self.components_.T * (along - across) @ self.components_ + across * np.eye(len(self.mean_))

    def _log_densities(self, part: Part) -> Dense:
        (along, across), width = self._model_variances(invertible=True), len(self.mean_)
        squares, height = np.empty(len(part)), 1 + _TILE_CELLS // width
        for start in range(0, len(part), height):
            rows = to_dense(part.X[start : start + height]) - self.mean_
            scores = rows @ self.components_.T
            rows -= scores @ self.components_
            squares[start : start + height] = scores**2 @ (1 / along) + (rows * rows).sum(axis=1) / across
        volume = np.log(along).sum() + (width - len(along)) * np.log(across)
        return -(squares + volume + width * np.log(2 * np.pi)) / 2


def _likeliest_rank(variances: Dense, rows: int) -> int:
    """By Laplace's approximation of the evidence (Minka, "Automatic choice of dimensionality for PCA")."""
    from scipy.special import gammaln

    width, floor = len(variances), 1e-15 * variances[0]
    evidence = np.full(width, -np.inf)
    for rank in range(1, width):
        if variances[rank - 1] <= floor:
            break
        noise, halves = max(floor, variances[rank:].mean()), (width - np.arange(rank)) / 2
        model = np.where(np.arange(width) < rank, variances, noise)
        i, j = np.triu_indices(rank, 1, width)
        with np.errstate(divide="ignore"):
            curvature = np.log(
                rows * np.abs((variances[i] - variances[j]) * (1 / model[j] - 1 / model[i]))
            ).sum()
        prior = (gammaln(halves) - halves * np.log(np.pi) - np.log(2)).sum()
        volume = (len(i) + rank) * np.log(2 * np.pi) - curvature - rank * np.log(rows)
        evidence[rank] = prior + (volume - rows * np.log(model).sum()) / 2
    return max(1, int(evidence.argmax()))
