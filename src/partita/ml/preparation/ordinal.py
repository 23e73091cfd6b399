"""A whole number for each category."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import to_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.checks import place_text
from partita.ml.facts import Facts
from partita.ml.preparation.categories import Encoder, stacked
from partita.ml.preparation.names import input_names


class OrdinalEncoder(OneToOneFeatureMixin, Encoder):
    """Numbers the categories from 0. One pass; a partial is the distinct values and their counts."""

    _gap_may_be_rare = False
    _parameter_constraints: ClassVar = Encoder._parameter_constraints | {
        "handle_unknown": [StrOptions({"error", "use_encoded_value"})],
        "unknown_value": [Integral, "nan", None],
        "encoded_missing_value": [Integral, "nan"],
    }

    def __init__(
        self,
        *,
        categories: Any = "auto",
        dtype: Any = np.float64,
        handle_unknown: str = "error",
        unknown_value: float | None = None,
        encoded_missing_value: float = np.nan,
        min_frequency: float | None = None,
        max_categories: int | None = None,
    ) -> None:
        self.categories = categories
        self.dtype = dtype
        self.handle_unknown = handle_unknown
        self.unknown_value = unknown_value
        self.encoded_missing_value = encoded_missing_value
        self.min_frequency = min_frequency
        self.max_categories = max_categories

    def inverse_transform(self, X: Any) -> Any:
        """The categories, with None for `unknown_value`."""
        self._check_fitted()
        return self._decoded(X, self.n_features_in_)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        if (self.unknown_value is None) != (self.handle_unknown == "error"):
            raise ValueError("unknown_value and handle_unknown='use_encoded_value' must be given together")
        super()._fit(data, facts)
        for column, name in enumerate(input_names(self, None)):
            special = {"unknown_value": self.unknown_value}
            if self._has_gap(column):
                special["encoded_missing_value"] = self.encoded_missing_value
            for parameter, value in special.items():
                if value is not None and 0 <= value < len(self._labels(column)):
                    raise DataError(f"{parameter}={value} is already a code in column {name!r}")
                if value is not None and not _holds(np.dtype(self.dtype), value):
                    raise DataError(f"{parameter}={value} does not fit {np.dtype(self.dtype)}")
            if not _holds(np.dtype(self.dtype), max(0, len(self._labels(column)) - 1)):
                raise DataError(f"column {name!r} has too many categories for {np.dtype(self.dtype)}")

    def _transformed(self, part: Part) -> Any:
        result = np.empty((len(part), self.n_features_in_), self.dtype)
        for column, places in enumerate(self._located(part)):
            result[:, column] = self._written(column)[places]
        return result

    def _written(self, column: int) -> Any:
        """For each category, and then for an unknown one."""
        codes = np.append(self._codes(column).astype(np.float64), self.unknown_value or 0)
        if self._has_gap(column):
            codes[-2] = self.encoded_missing_value
        return codes.astype(self.dtype)

    def _restored(self, part: Part) -> Any:
        columns = []
        for column, codes in enumerate(to_dense(part.X).T):
            labels = self._labels(column)
            known = (codes >= 0) & (codes < len(labels)) & (codes % 1 == 0)
            places = np.where(known, codes, -1).astype(np.intp)
            for value, label in ((self.unknown_value, None), (self.encoded_missing_value, np.nan)):
                if value is None or (label is not None and not self._has_gap(column)):
                    continue
                if (found := np.isclose(codes, value, rtol=0, equal_nan=True)).any():
                    gap = self.categories_[column][-1:] if label else np.array([None])
                    places[found], labels = len(labels), np.concatenate([labels, gap])
            if (places < 0).any():
                where = place_text(part, part._records.features, row := places.argmin(), column)
                raise DataError(f"{codes[row]} {where} is not the code of a category")
            columns.append(labels[places])
        return stacked(columns)


def _holds(kind: Any, value: float) -> bool:
    return kind.kind == "f" or (kind.kind in "iu" and np.iinfo(kind).min <= value <= np.iinfo(kind).max)
