"""What PCA and TruncatedSVD have in common."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.applying import applied_now
from partita.ml.base import Transformer, Unweighted
from partita.ml.checks import check_values
from partita.ml.constraints import COUNT, NOT_NEGATIVE
from partita.ml.decomposition.spectra import dataset_scatter
from partita.ml.facts import Facts, FirstPass
from partita.ml.inputs import Takes, as_dataset, features_of, is_partitioned
from partita.ml.moments import Moments, Scatter, merged_spreads, moments_of, proves_finite, scatter_of

NARROW = 256  # up to this many features, the first pass takes all their products
_WIDEST_PRODUCTS = 1000
_FEATURES_A_VECTOR = 30  # whose products cost as much as iterating on one vector does


class Projection(ClassNamePrefixFeaturesOutMixin, Unweighted, Transformer):
    components_: Dense

    _takes = Takes(weights=False)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "tol": NOT_NEGATIVE,
        "n_oversamples": COUNT,
        "power_iteration_normalizer": [StrOptions({"auto", "QR", "LU", "none"})],
        "random_state": ["random_state"],
    }

    def inverse_transform(self, X: Any) -> Any:
        """The rows in the space of the features that have these scores."""
        self._check_fitted()
        restore = partial(_restored, type(self).__name__, *self._way_back())
        if is_partitioned(X):
            return as_dataset(X).map(restore, getattr(self, "feature_names_in_", None))
        return applied_now(restore, features_of(X, self._takes))

    def _way_back(self) -> tuple[Dense, Dense | float]:
        """What scores are multiplied by, and what is then added."""
        return self.components_, 0.0

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _output_names(self) -> list[str]:
        return list(self.get_feature_names_out())

    def _first_pass(self) -> FirstPass:
        return FirstPass(_spread, merged_spreads, proves_finite)


def products_pay(facts: Facts, block: int) -> bool:
    """Whether all the features' products are cheaper than iterating on a block of vectors."""
    affordable = min(_WIDEST_PRODUCTS, _FEATURES_A_VECTOR * block, facts.rows)
    return facts.width <= max(NARROW, affordable)


def scatter_from(data: Dataset, facts: Facts) -> Scatter:
    return facts.partial if isinstance(facts.partial, Scatter) else dataset_scatter(data)


def total_squares(facts: Facts) -> float:
    """Of all the cells about their columns' means."""
    spread = facts.partial
    total = float(spread.products.trace() if isinstance(spread, Scatter) else spread.squares.sum())
    if not np.isfinite(total):
        raise DataError("the squares of the values of X overflow; scale them down")
    return total


def _spread(part: Part) -> Scatter | Moments:
    return scatter_of(part.X) if part.X.shape[1] <= NARROW else moments_of(part.X)


def _restored(estimator: str, matrix: Dense, offset: Dense | float, part: Part) -> Dense:
    if part.X.shape[1] != len(matrix):
        raise DataError(f"X has {part.X.shape[1]} columns, but {estimator} has {len(matrix)} components")
    check_values(part, Takes(), estimator)
    return part.X @ matrix + offset
