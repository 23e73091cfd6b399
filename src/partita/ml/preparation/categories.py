"""What the encoders share: finding each column's categories, and each row's place among them."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError, arrow_column, is_number
from partita.ml.base import Transformer, Unweighted
from partita.ml.checks import Layout, place_text
from partita.ml.facts import Facts, FirstPass
from partita.ml.inputs import Takes
from partita.ml.preparation.names import input_names
from partita.ml.tallies import Tally, merge_tallies, plain_columns, tallies_of

INFREQUENT = "infrequent_sklearn"


class Encoder(Unweighted, Transformer):
    """A gap is a category, and the last. Rare categories share one code, which follows the others."""

    _takes = Takes(sparse=False, gaps=True, text=True, weights=False)
    _gap_may_be_rare: ClassVar[bool]
    _parameter_constraints: ClassVar = {
        "categories": [StrOptions({"auto"}), list],
        "dtype": "no_validation",
        "max_categories": [Interval(Integral, 1, None, closed="left"), None],
        "min_frequency": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="neither"),
            None,
        ],
    }
    categories: Any
    handle_unknown: str
    max_categories: int | None
    min_frequency: float | None

    @property
    def infrequent_categories_(self) -> list[Any]:
        """For each column, those that share a code, or None."""
        pairs = zip(self.categories_, self._rare, strict=True)
        return [categories[rare] if rare.any() else None for categories, rare in pairs]

    def _first_pass(self) -> FirstPass:
        return FirstPass(tallies_of, merge_tallies)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        if isinstance(self.categories, str):
            tallies = [tally.sorted() for tally in facts.partial]
        elif len(self.categories) != facts.width:
            raise DataError(f"categories has {len(self.categories)} lists for {facts.width} columns")
        else:
            tallies = list(map(self._as_given, self.categories, facts.partial, input_names(self, None)))
        self.categories_ = [_as_array(tally.values) for tally in tallies]
        self._rare = [self._rare_among(tally, facts.rows) for tally in tallies]

    def _as_given(self, categories: Any, seen: Tally, name: str) -> Tally:
        values = arrow_column(categories, name)
        if len(values.unique()) < len(values) or values[:-1].null_count or not len(values):
            raise DataError(f"the categories of column {name!r} must be distinct, with any gap as the last")
        places = _places(seen.values, values, name)
        if self.handle_unknown == "error" and (unknown := places == len(values)).any():
            raise DataError(f"column {name!r} holds the unknown category {seen.values[unknown.argmax()]}")
        return Tally(values, np.bincount(places, seen.counts, len(values) + 1)[:-1])

    def _rare_among(self, tally: Tally, rows: int) -> Any:
        rare = np.zeros(len(tally.counts), bool)
        counts = tally.counts if self._gap_may_be_rare else tally.without_gap().counts
        least = self.min_frequency or 0
        rare[: len(counts)] = counts < (least if isinstance(least, Integral) else least * rows)
        if self.max_categories and len(counts) - rare.sum() >= self.max_categories:
            rare[np.argsort(counts, kind="stable")[: len(counts) - self.max_categories + 1]] = True
        return rare

    def _codes(self, column: int) -> Any:
        """Of each category."""
        rare = self._rare[column]
        counted = ~rare
        if not self._gap_may_be_rare and self._has_gap(column):
            counted[-1] = False
        return np.where(rare, counted.sum(), counted.cumsum() - 1)

    def _labels(self, column: int) -> Any:
        """What each code stands for."""
        categories, rare = self.categories_[column], self._rare[column]
        if not self._gap_may_be_rare and self._has_gap(column):
            categories, rare = categories[:-1], rare[:-1]
        return np.array([*categories[~rare], INFREQUENT], object) if rare.any() else categories

    def _has_gap(self, column: int) -> bool:
        last = self.categories_[column][-1]
        return bool(last != last)

    def _refuses_unknown(self, column: int) -> bool:
        return self.handle_unknown == "error"

    def _least_tile_rows(self) -> int:
        return 4 * max(map(len, self.categories_))  # each call hashes them

    def _located(self, part: Part) -> list[Any]:
        """For each column, each row's place among the categories; one past them if it is unknown."""
        located = []
        for place, (column, name) in enumerate(zip(plain_columns(part), part.columns, strict=True)):
            known = self.categories_[place]
            located.append(_places(column, arrow_column(known, name), name))
            if self._refuses_unknown(place) and (unknown := located[-1] == len(known)).any():
                where = place_text(part, part._records.features, row := unknown.argmax(), place)
                raise DataError(f"unknown category {column[row].as_py()!r} {where}; see handle_unknown")
        return located

    def _decoded(self, X: Any, width: int) -> Any:
        expected = Layout(type(self).__name__, width, None)
        names = getattr(self, "feature_names_in_", None)
        return self._apply(X, self._restored, names, expected, Takes(gaps=not self._gap_may_be_rare))

    def _restored(self, part: Part) -> Any:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


def stacked(columns: list[Any]) -> Any:
    """Objects, unless all are numbers or all are of one type."""
    kinds = {column.dtype.kind for column in columns}
    return np.stack(columns, axis=1, dtype=None if len(kinds) == 1 or kinds <= set("iuf") else object)


def _as_array(values: Any) -> Any:
    """A gap is NaN or NaT, and does not turn whole numbers into doubles."""
    if not values.null_count or pa.types.is_floating(values.type) or pa.types.is_temporal(values.type):
        return np.array(values.to_numpy(zero_copy_only=False))
    return np.array([*values[:-1].to_pylist(), np.nan], object)


def _places(column: Any, known: Any, name: str) -> Any:
    if column.null_count == len(column) or known.null_count == len(known):  # gaps have no type
        gap = len(known) - known.null_count
        return np.where(np.asarray(column.is_null()), gap, len(known))
    if column.type != known.type:
        if _family(column.type) != _family(known.type):
            raise DataError(f"column {name!r} holds {column.type}, but its categories are {known.type}")
        if is_number(known.type) and not (
            pa.types.is_integer(known.type) and pa.types.is_integer(column.type)
        ):
            column, known = column.cast(pa.float64(), safe=False), known.cast(pa.float64(), safe=False)
        elif _family(known.type) == "date":
            column, known = (own.cast(pa.timestamp("us"), safe=False) for own in (column, known))
    return pc.index_in(column, known).fill_null(len(known)).to_numpy()


def _family(kind: Any) -> str:
    if is_number(kind):
        return "number"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "date"
    return str(kind).removeprefix("large_").partition("(")[0]
