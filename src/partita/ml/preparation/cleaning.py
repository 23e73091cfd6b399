"""The first step of a model that is fitted on a table as it comes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from sklearn.utils._param_validation import Interval

from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.records import names_text, places_of
from partita.ml.applying import applied_now
from partita.ml.base import Transformer, Unweighted
from partita.ml.checks import Layout
from partita.ml.facts import Facts
from partita.ml.inputs import Takes, as_dataset, features_of, is_partitioned
from partita.ml.preparation.uses import ColumnUse, choose_uses

KINDS = ("number", "category", "date", "text", "unused")


class TableCleaner(Unweighted, Transformer):
    """Finds what each column holds, and gives doubles for numbers and dates, and text for the rest.

    Constant, empty and ID-like columns are dropped. `kinds` maps a column's name to number, category, date,
    text or unused, where the choice should not be left to the fit. Beyond the commonest `max_categories`,
    categories are pooled. Later tables may have other types for the same values, and their columns in any
    order. `columns_` has the use of each column, and `label_name_` the name of the label, if it had one.

    A fit takes up to four passes. A partial holds up to 20,000 values a column, and all the categories.
    """

    _takes = Takes("any", sparse=False, gaps=True, text=True, weights=False)
    _is_dear = True
    _parameter_constraints: ClassVar = {
        "kinds": [dict, None],
        "max_categories": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(self, *, kinds: dict[str, str] | None = None, max_categories: int = 253) -> None:
        self.kinds = kinds
        self.max_categories = max_categories

    def _fit(self, data: Dataset, facts: Facts) -> None:
        kinds, label = self.kinds or {}, data.outline._records.label
        places_of(data.columns, list(kinds))  # names one that is missing
        if wrong := [kind for kind in kinds.values() if kind not in KINDS]:
            raise ValueError(f"{wrong[0]!r} is not a kind of column; the kinds are {', '.join(KINDS)}")
        self.columns_ = choose_uses(data, kinds, self.max_categories)
        self.label_name_ = label.given[0] if label and label.given else None
        if not len(self.get_feature_names_out()):
            unused = names_text([f"{use.name} ({use.reason})" for use in self.columns_])
            why = "there is only 1 sample" if len(data) == 1 else unused
            raise DataError(f"no column is left to learn from: {why}")

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """A date gives several columns, such as `joined: month`."""
        self._check_fitted()
        return np.array([name for use in self.columns_ for name in use.outputs], dtype=object)

    def transform(self, X: Any) -> Any:
        """The columns that are used. They are found by name, and the others need not be there."""
        self._check_fitted()
        clean = partial(_cleaned, self.columns_, self._layout())
        return (
            as_dataset(X).map(clean) if is_partitioned(X) else applied_now(clean, features_of(X, self._takes))
        )


def _cleaned(uses: Sequence[ColumnUse], layout: Layout, part: Part) -> Any:
    features, table = part._records.features, part.table
    if layout.names and features.given:
        uses = [use for use in uses if use.outputs]
        table = table.select(places_of(features, [use.name for use in uses]))
    else:
        layout.check(features)
    arrays = [
        pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
        for use, column in zip(uses, table.columns, strict=True)
        if use.outputs
        for values in use.converted(column, part._start)
    ]
    return pa.table(arrays, names=[name for use in uses for name in use.outputs])
