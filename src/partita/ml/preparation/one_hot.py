"""A column of 0 and 1 for each category."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csc_array, csr_array
from sklearn.utils._param_validation import StrOptions

from partita.blocks.matrices import to_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.facts import Facts
from partita.ml.preparation.categories import Encoder, stacked
from partita.ml.preparation.names import input_names


class OneHotEncoder(Encoder):
    """A column for each category. One pass; a partial is the distinct values and their counts.

    Unlike scikit-learn's, it encodes an unseen category as zeros by default. That is an error only in a
    column with a dropped category, which zeros stand for.
    """

    _gap_may_be_rare = True
    _parameter_constraints: ClassVar = Encoder._parameter_constraints | {
        "drop": [StrOptions({"first", "if_binary"}), "array-like", None],
        "handle_unknown": [StrOptions({"auto", "error", "ignore", "infrequent_if_exist", "warn"})],
        "sparse_output": ["boolean"],
        "feature_name_combiner": [StrOptions({"concat"}), callable],
    }

    def __init__(
        self,
        *,
        categories: Any = "auto",
        drop: Any = None,
        sparse_output: bool = True,
        dtype: Any = np.float64,
        handle_unknown: str = "auto",
        min_frequency: float | None = None,
        max_categories: int | None = None,
        feature_name_combiner: Any = "concat",
    ) -> None:
        self.categories = categories
        self.drop = drop
        self.sparse_output = sparse_output
        self.dtype = dtype
        self.handle_unknown = handle_unknown
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.feature_name_combiner = feature_name_combiner

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Such as `colour_red`."""
        combine = self.feature_name_combiner if callable(self.feature_name_combiner) else "{}_{!s}".format
        names = [
            combine(name, label)
            for column, name in enumerate(input_names(self, input_features))
            for label in self._written_labels(column)
        ]
        return np.array(names, dtype=object)

    def inverse_transform(self, X: Any) -> Any:
        """The categories. Zeros give the dropped one if there is one, and otherwise None."""
        self._check_fitted()
        return self._decoded(X, self._starts()[-1])

    def _fit(self, data: Dataset, facts: Facts) -> None:
        super()._fit(data, facts)
        if not (self.drop is None or isinstance(self.drop, str) or len(self.drop) == facts.width):
            raise DataError(f"drop has {len(self.drop)} categories for {facts.width} columns")
        asked = np.asarray(self.drop, dtype=object)
        dropped = [self._dropped(column, asked, name) for column, name in enumerate(input_names(self, None))]
        self.drop_idx_ = None if self.drop is None else np.array(dropped, dtype=object)
        # For each column: where each category is written, and then an unknown one; -1 is nowhere.
        self._slots = list(map(self._slots_of, range(facts.width), dropped))

    def _dropped(self, column: int, asked: Any, name: str) -> int | None:
        codes, categories = self._codes(column), self.categories_[column].tolist()
        if self.drop is None:
            return None
        if isinstance(self.drop, str):
            return int(codes.argmin()) if self.drop == "first" or codes.max() == 1 else None
        wanted = asked[column]
        if (wanted is None or wanted != wanted) and self._has_gap(column):
            wanted = categories[-1]
        if wanted not in categories:
            raise DataError(f"drop names {wanted!r}, which is not a category of column {name!r}")
        if self._rare[column][place := categories.index(wanted)]:
            raise DataError(f"drop names {wanted!r}, which is infrequent in column {name!r}")
        return int(place)

    def _slots_of(self, column: int, dropped: int | None) -> Any:
        codes = self._codes(column)
        joins_rare = self.handle_unknown in ("infrequent_if_exist", "warn") and self._rare[column].any()
        slots = np.append(codes, codes.max() if joins_rare else -1)
        if dropped is not None:
            slots = np.where(slots == codes[dropped], -1, slots - (slots > codes[dropped]))
        return slots

    def _refuses_unknown(self, column: int) -> bool:
        if self.handle_unknown == "auto":
            return self.drop_idx_ is not None and self.drop_idx_[column] is not None
        return super()._refuses_unknown(column)

    def _starts(self) -> list[int]:
        return np.cumsum([0, *(max(slots.max(), -1) + 1 for slots in self._slots)]).tolist()

    def _dropped_code(self, column: int) -> Any:
        place = None if self.drop_idx_ is None else self.drop_idx_[column]
        return None if place is None else self._codes(column)[place]

    def _written_labels(self, column: int) -> Any:
        code = self._dropped_code(column)
        return self._labels(column) if code is None else np.delete(self._labels(column), code)

    def _transformed(self, part: Part) -> Any:
        starts, located = self._starts(), self._located(part)
        kind = np.int32 if max(starts[-1], len(part) * len(located)) < 2**31 else np.int64
        cells = np.empty((len(part), len(located)), kind)
        counts: Any = np.zeros(len(part) + 1, kind)
        for column, (slots, places) in enumerate(zip(self._slots, located, strict=True)):
            cells[:, column] = own = np.where(slots >= 0, slots + starts[column], -1).astype(kind)[places]
            counts[1:] += own >= 0
            if self.handle_unknown == "warn" and (places == len(slots) - 1).any():
                warnings.warn(f"column {part.columns[column]!r} has unknown categories", stacklevel=2)
        written = cells[cells >= 0]
        content = np.ones(len(written), self.dtype), written, counts.cumsum(dtype=kind)
        matrix = csr_array(content, (len(part), starts[-1]))
        return matrix if self.sparse_output else to_dense(matrix)

    def _restored(self, part: Part) -> Any:
        X, starts, columns = csc_array(part.X), self._starts(), []
        for column in range(self.n_features_in_):
            block, code = X[:, starts[column] : starts[column + 1]].tocsr(), self._dropped_code(column)
            zeros = np.diff(block.indptr) == 0
            codes = np.zeros(len(part), np.intp) if zeros.all() else block.argmax(axis=1).reshape(-1)
            if code is not None:
                codes = np.where(zeros, code, codes + (codes >= code))
            labels = self._labels(column)[codes]
            columns.append(np.where(zeros, None, labels) if code is None and zeros.any() else labels)
        return stacked(columns)
