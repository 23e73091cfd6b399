"""Filling gaps."""

from __future__ import annotations

import warnings
from functools import partial
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.utils._param_validation import MissingValues, StrOptions
from sklearn.utils.metaestimators import available_if

from partita.blocks.matrices import is_sparse, to_dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import ArrayColumns, DataError, SparseColumns, common_schema, is_number
from partita.dataset.rows.records import names_text
from partita.ml.base import Transformer, Unweighted
from partita.ml.cells import with_values
from partita.ml.checks import Layout
from partita.ml.facts import Facts, FirstPass
from partita.ml.inputs import Takes
from partita.ml.moments import moments_of
from partita.ml.preparation.names import input_names
from partita.ml.preparation.tables import is_text, side_by_side, unnamed_table
from partita.ml.quantiles import exact_quantiles, first_bins
from partita.ml.tallies import modes, plain_columns


class Indicator(NamedTuple):
    """The columns that had gaps in the fit."""

    features_: Any


class _Counts(NamedTuple):
    gaps: Any
    stored: Any  # fewer than the rows only in a sparse column
    schema: Any  # None for a block of doubles
    own: Any  # the strategy's partial

    def merge(self, other: _Counts) -> _Counts:
        own = self.own and self.own.merge(other.own)
        schema = self.schema and other.schema and common_schema(self.schema, other.schema)
        return _Counts(self.gaps + other.gaps, self.stored + other.stored, schema, own)


class SimpleImputer(Unweighted, Transformer):
    """Fills each column's gaps with its mean, its exact median, its most frequent value or a constant.

    The last two take text as well. NaN, None and null are always gaps, and `missing_values` adds one more.
    A mean or a constant takes one pass, the most frequent value two, and a median usually three or four.
    """

    _parameter_constraints: ClassVar = {
        "missing_values": [MissingValues()],
        "strategy": [StrOptions({"mean", "median", "most_frequent", "constant"})],
        "fill_value": "no_validation",
    } | {name: ["boolean"] for name in ("copy", "add_indicator", "keep_empty_features")}

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        strategy: str = "mean",
        fill_value: Any = None,
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
    ) -> None:
        self.missing_values = missing_values
        self.strategy = strategy
        self.fill_value = fill_value
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features

    @property
    def _takes(self) -> Takes:  # type: ignore[override]
        return Takes(gaps=True, text=self.strategy in ("most_frequent", "constant"), weights=False)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The columns that are kept, and then the indicators."""
        names = input_names(self, input_features)
        indicators = [f"missingindicator_{name}" for name in names[self._indicated()]]
        return np.array([*names[self._kept], *indicators], dtype=object)

    @available_if(lambda imputer: imputer.add_indicator)  # type: ignore[untyped-decorator]
    def inverse_transform(self, X: Any) -> Any:
        """The rows with gaps where the indicators show them."""
        self._check_fitted()
        expected = Layout(type(self).__name__, len(self._kept) + len(self._indicated()), None)
        return self._apply(X, self._restored, getattr(self, "feature_names_in_", None), expected)

    def _marker(self) -> Any:
        marker = self.missing_values
        return marker if isinstance(marker, str) or (isinstance(marker, Real) and marker == marker) else None

    def _marked(self) -> Any:
        return partial(_with_gaps, self._marker(), self._takes.text)

    def _indicated(self) -> Any:
        return self.indicator_.features_ if self.indicator_ else np.empty(0, np.intp)

    def _first_pass(self) -> FirstPass:
        own = {"mean": _moments, "median": first_bins(1).map}.get(self.strategy)
        return FirstPass(partial(_counts, self._marked(), own), _Counts.merge)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        gaps, stored, schema, own = facts.partial
        empty, marked = gaps == facts.rows, data if self._marker() is None else data.map(self._marked())
        if self.strategy == "mean":
            fills = own.mean
        elif self.strategy == "median":
            fills = exact_quantiles(marked, 0.5, own)[0]
        elif self.strategy == "constant":
            fills = self._constants(schema)
        else:
            fills = np.zeros(facts.width, object)
            places = np.flatnonzero(facts.rows - stored <= stored - gaps)  # elsewhere zeros are the majority
            if len(places):
                fills[places] = modes(marked.select(places.tolist()) if facts.sparse else marked)
        if not self.keep_empty_features:
            fills[empty] = np.nan
        elif self.strategy != "constant":
            fills[empty] = _usual_fills(schema, facts.width)[empty]
        self.statistics_ = _as_doubles(fills) if fills.dtype == object else fills
        self._kept = np.flatnonzero(~empty | self.keep_empty_features)
        self.indicator_ = Indicator(np.flatnonzero(gaps)) if self.add_indicator else None
        if len(self._kept) < facts.width:
            dropped = names_text(input_names(self, None)[empty])
            warnings.warn(f"SimpleImputer drops the columns that have no value: {dropped}", stacklevel=4)

    def _constants(self, schema: Any) -> Any:
        if self.fill_value is None:
            return _usual_fills(schema, self.n_features_in_)
        if schema is None and not isinstance(self.fill_value, Real):
            raise DataError(f"fill_value={self.fill_value!r} cannot fill columns of numbers")
        for field in schema or ():
            _filled(pa.array([], field.type), self.fill_value, field.name)  # refuses another type now
        return np.full(self.n_features_in_, self.fill_value, object)

    def _transformed(self, part: Part) -> Any:
        part, indicated = self._marked()(part), self._indicated()
        if _is_block(part, self._takes.text) and self.statistics_.dtype != object:
            X = part.X
            values = X.data if is_sparse(X) else X
            fills = self.statistics_[X.indices] if is_sparse(X) else self.statistics_
            filled = with_values(X, np.where(values == values, values, fills))
            if len(self._kept) < X.shape[1]:
                filled = filled[:, self._kept]
            if not len(indicated):
                return filled
            flags = with_values(X, np.isnan(values) * 1.0)[:, indicated]
            return side_by_side([filled, flags], is_sparse(X))
        columns, names = plain_columns(part), part.columns
        filled = [_filled(columns[place], self.statistics_[place], names[place]) for place in self._kept]
        filled += [columns[place].is_null() for place in indicated]
        return unnamed_table(filled) if filled else np.empty((len(part), 0))

    def _restored(self, part: Part) -> Any:
        cells = to_dense(part._records.features.cells())
        kind = np.float64 if cells.dtype.kind in "biuf" else object
        result = np.full((len(part), self.n_features_in_), self.missing_values, kind)
        result[:, self._kept] = cells[:, : len(self._kept)]
        rows, places = np.nonzero(cells[:, len(self._kept) :])
        result[rows, self._indicated()[places]] = self.missing_values
        return result


def _is_block(part: Part, takes_text: bool) -> bool:
    """Whether doubles will do; columns of other types keep them."""
    features = part._records.features
    is_doubles = type(features) is ArrayColumns and features.data.dtype.kind == "f"
    return is_doubles or isinstance(features, SparseColumns) or not takes_text


def _with_gaps(marker: Any, takes_text: bool, part: Part) -> Part:
    """The part with a gap for each `marker`."""
    if marker is None:
        return part
    if _is_block(part, takes_text):
        if marker == 0 and is_sparse(part.X):
            raise DataError("missing_values=0 would fill every zero of sparse features; make them dense")
        values = part.X.data if is_sparse(part.X) else part.X
        return part.replace(X=with_values(part.X, np.where(values == marker, np.nan, values)))
    columns = [
        pc.if_else(pc.equal(column, marker), None, column) if _suits(marker, column.type) else column
        for column in plain_columns(part)
    ]
    return part.replace(X=pa.table(columns, names=part.columns))


def _suits(marker: Any, kind: Any) -> bool:
    if isinstance(marker, str):
        return is_text(kind)
    return is_number(kind) and kind != pa.bool_()


def _counts(marked: Any, own: Any, part: Part) -> _Counts:
    part = marked(part)
    width = part._records.features.shape[1]
    stored, schema = np.full(width, len(part)), None
    if not _is_block(part, own is None):
        table = pa.table(plain_columns(part), names=part.columns)
        gaps, schema = np.array([column.null_count for column in table.columns]), table.schema
    elif is_sparse(X := part.X):
        stored = np.bincount(X.indices, minlength=width)
        gaps = np.bincount(X.indices[np.isnan(X.data)], minlength=width)
    else:
        gaps = np.bincount(np.flatnonzero(np.isnan(X)) % width, minlength=width)
    return _Counts(gaps, stored, schema, own and own(part))


def _moments(part: Part) -> Any:
    return moments_of(part.X)


def _usual_fills(schema: Any, width: int) -> Any:
    kinds = [pa.float64()] * width if schema is None else schema.types
    return np.array(["missing_value" if is_text(kind) else 0 for kind in kinds], object)


def _as_doubles(fills: Any) -> Any:
    """If that loses nothing."""
    exact = all(isinstance(fill, float) or (isinstance(fill, Real) and float(fill) == fill) for fill in fills)
    return fills.astype(np.float64) if exact else fills


def _filled(column: Any, fill: Any, name: str) -> Any:
    """A column keeps its type, unless the fill needs doubles."""
    if column.type != pa.null() and isinstance(fill, str) == is_text(column.type):
        for kind in (column.type, pa.float64()):
            try:
                if (scalar := pa.scalar(fill).cast(kind)).as_py() == fill or fill != fill:
                    return column.cast(kind).fill_null(scalar)
            except pa.ArrowException:
                continue
    if column.type == pa.null() or column.null_count == len(column) > 0:  # gaps do not show a type
        return pa.repeat(fill, len(column))
    raise DataError(f"column {name!r} holds {column.type}, which {fill!r} cannot fill")
