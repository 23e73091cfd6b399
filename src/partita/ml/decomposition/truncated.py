"""The leading singular vectors of rows that are not centred."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.constraints import COUNT, WHOLE
from partita.ml.decomposition import spectra
from partita.ml.decomposition.projecting import Projection, products_pay, scatter_from, total_squares
from partita.ml.draws import seed_of
from partita.ml.facts import Facts


class TruncatedSVD(Projection):
    """Latent semantic analysis. With few features it is exact, in one or two passes.

    Otherwise "randomized" takes n_iter + 3 passes, and "arpack" runs block Lanczos to `tol`. A partial is
    then features x (n_components + n_oversamples) numbers.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Projection._parameter_constraints,
        "n_components": COUNT,
        "algorithm": [StrOptions({"arpack", "randomized"})],
        "n_iter": WHOLE,
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    def _fit(self, data: Dataset, facts: Facts) -> None:
        if self.n_components > facts.width:
            raise DataError(f"n_components={self.n_components} must be at most n_features={facts.width}")
        total, count = total_squares(facts), min(self.n_components, facts.rows)
        spectrum, centred = self._spectrum(data, facts, count)
        squares, self.components_ = spectrum.leading(count)
        self.singular_values_ = np.sqrt(squares)
        self.explained_variance_ = centred[:count] / facts.rows
        self.explained_variance_ratio_ = centred[:count] / (total or 1)

    def _spectrum(self, data: Dataset, facts: Facts, count: int) -> tuple[spectra.Spectrum, Dense]:
        """With the rows' centred squares along each of the first `count` vectors."""
        block, seed = min(count + self.n_oversamples, facts.width), seed_of(self.random_state)
        if products_pay(facts, block):
            spread = scatter_from(data, facts)
            spectrum = spectra.uncentred(spread)
            if spectrum.squares[count - 1] < spectra.RESOLVED * total_squares(facts):
                spectrum = spectra.by_qr(data, None)
            return spectrum, spectra.squares_along(spectrum.vectors[:count], spread.products)
        if self.algorithm == "randomized":
            return spectra.by_powers(data, None, block, self.n_iter, seed)
        spectrum = spectra.by_krylov(data, None, count, block, self.tol, seed)
        return spectrum, np.diag(spectra.scatter_along(data, None, spectrum.vectors[:count].T).products)

    def _transformed(self, part: Part) -> Dense:
        return part.X @ self.components_.T
