"""Transformers that learn nothing. `fit` only checks the data, in one pass, and may be left out."""

from __future__ import annotations

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Transformer, Unweighted
from partita.ml.cells import cells_of, with_values
from partita.ml.facts import Facts
from partita.ml.inputs import Takes
from partita.ml.native import summing_kernel

_POWERS = {"l1": 1.0, "l2": 2.0, "max": np.inf}
_SAFE = 1e140  # a norm between this and its inverse has not overflowed or lost digits


class _Stateless(OneToOneFeatureMixin, Unweighted, Transformer):
    _takes = Takes(weights=False, per_column=False)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        pass

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            self._validate_params()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class Normalizer(_Stateless):
    """Scales each row to length 1. `norm` is "l1", "l2", "max", or any p from 1. Zeros stay zeros."""

    _parameter_constraints: ClassVar = {
        "norm": [StrOptions(set(_POWERS)), Interval(Real, 1, None, closed="both")],
        "copy": ["boolean"],
    }

    def __init__(self, norm: str | float = "l2", *, copy: bool = True) -> None:
        self.norm = norm
        self.copy = copy

    def _transformed(self, part: Part) -> Any:
        starts, _, values = cells_of(part.X)
        result = np.empty(len(values))
        _normalize(starts, values, self._power(), result)
        return with_values(part.X, result)

    def _power(self) -> float:
        return _POWERS[self.norm] if isinstance(self.norm, str) else float(self.norm)


class Binarizer(_Stateless):
    """Gives 1 for values above `threshold`, and 0 for the others."""

    _parameter_constraints: ClassVar = {
        "threshold": [Interval(Real, None, None, closed="neither")],
        "copy": ["boolean"],
    }

    def __init__(self, *, threshold: float = 0.0, copy: bool = True) -> None:
        self.threshold = threshold
        self.copy = copy

    def _transformed(self, part: Part) -> Any:
        if is_sparse(part.X) and self.threshold < 0:
            raise DataError("a threshold below 0 would turn every zero of sparse features into 1")
        return (self.threshold < part.X).astype(np.float64)


@summing_kernel
def _normalize(starts: Any, values: Dense, power: float, result: Dense) -> None:
    for i in range(len(starts) - 1):
        row, out = values[starts[i] : starts[i + 1]], result[starts[i] : starts[i + 1]]
        norm = 0.0
        if power == 2:
            for j in range(len(row)):
                norm += row[j] * row[j]
            norm = np.sqrt(norm)
        elif power == 1:
            for j in range(len(row)):
                norm += abs(row[j])
        if not 1 / _SAFE < norm < _SAFE:
            largest, total = 0.0, 0.0
            for j in range(len(row)):
                largest = max(largest, abs(row[j]))
            for j in range(len(row)):
                out[j] = row[j] / (largest or 1.0)
            if power == np.inf or not largest:
                continue
            for j in range(len(row)):
                total += abs(out[j]) ** power
            for j in range(len(row)):
                out[j] /= total ** (1 / power)
        else:
            for j in range(len(row)):
                out[j] = row[j] / norm
