"""A transformer for each group of columns."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
import sklearn.compose
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import process_routing

from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import Columns, SparseColumns, TableColumns
from partita.dataset.rows.intake import as_columns, distinct, is_frame
from partita.dataset.rows.records import is_key
from partita.ml.base import Estimator, Transformer, _as_given, takes_datasets
from partita.ml.composing import (
    collected,
    fit_once,
    fits_as_dataset,
    frame_library,
    has_many_rows,
    is_routing,
    members_of,
    refuse_gathering,
    takes_weights,
)
from partita.ml.inputs import Takes, as_dataset, features_of, is_partitioned, named_apart
from partita.ml.preparation.names import input_names
from partita.ml.preparation.selectors import Choice, chosen_places, resolved
from partita.ml.preparation.tables import side_by_side

_PATTERNS = {True: "{transformer_name}__{feature_name}", False: "{feature_name}"}


class ColumnTransformer(sklearn.compose.ColumnTransformer, Transformer):
    """scikit-learn's, for a `Dataset` too. Its transformers are fitted together, in shared passes.

    Whether the result is sparse follows from shapes alone: a sparse part is taken to store one cell a row for
    each column that it was made from.
    """

    _takes = Takes("any", several_targets=True, gaps=True, text=True)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Fit a clone of each transformer on its columns. Weights go to those that take them."""
        if params or not fits_as_dataset(self, X, sample_weight, params):
            self._fit_on_arrays(*named_apart(X, y, sample_weight), params)
            return self
        with self._fitting_members(X):
            data = as_dataset(X, y, sample_weight, self._takes)
            outline = data.outline._records.features
            self._choose(outline)
            members = self._members()
            results = together(
                partial(_fitted, member, data.map(choice.of_part)) for _, member, choice in members
            )
            self._measure(
                outline,
                [
                    _transformed(member, choice, None, outline)
                    if isinstance(member, Estimator | str)
                    else result.outline._records.features
                    for (_, member, choice), result in zip(members, results, strict=True)
                ],
            )
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """`fit`, and then `transform`."""
        X, y, sample_weight = named_apart(X, y, sample_weight)
        if params or not fits_as_dataset(self, X, sample_weight, params):
            return self._joined(self._fit_on_arrays(X, y, sample_weight, params), X)
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: Any) -> Any:
        """The transformers' results side by side. Named columns are found by name, in any order."""
        self._check_fitted()
        if is_partitioned(X):
            return self._lazily(as_dataset(X), self._output_names())
        if has_many_rows(X) and takes_datasets(self):
            return self._as_configured(collected(self._lazily(as_dataset(X), None)), X)
        features = features_of(X, self._takes)
        results = [_transformed(member, choice, X, features) for _, member, choice in self._members()]
        return self._joined(results or [features.pick([])], X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Each transformer's names, after its own name unless `verbose_feature_names_out` says otherwise."""
        given, style = input_names(self, input_features), self.verbose_feature_names_out
        if not callable(style):
            style = partial(_formatted, style if isinstance(style, str) else _PATTERNS[bool(style)])
        names = []
        for name, member, choice in self._members():
            own = given[choice.places]
            if not isinstance(member, str):
                renamed = input_features is not None and not hasattr(self, "feature_names_in_")
                own = (_without_names(member) if renamed else member).get_feature_names_out(own)
            names += [style(name, feature) for feature in own]
        return np.array(distinct(names), dtype=object)

    def _output_names(self) -> Any:
        try:
            return super()._output_names()
        except AttributeError:  # a transformer does not name its columns
            return None

    @contextmanager
    def _fitting_members(self, X: Any) -> Iterator[None]:
        with self._fitting(X):
            self._validate_transformers()
            if is_partitioned(X):
                refuse_gathering(self)
            yield

    def _fit_on_arrays(self, X: Any, y: Any, weights: Any, params: dict[str, Any]) -> list[Columns]:
        if params and (is_partitioned(X) or not is_routing()):
            raise TypeError(f"fit takes {next(iter(params))!r} only on arrays, with metadata routing enabled")
        params = params | ({} if weights is None else {"sample_weight": weights})
        with self._fitting_members(X):
            features, results = features_of(X, self._takes), []
            self._choose(features)
            routed = process_routing(self, "fit_transform", **params) if params and is_routing() else None
            for name, member, choice in self._members():
                result = _input_of(member, choice, X, features)
                if not isinstance(member, str):
                    method = "fit_transform" if hasattr(member, "fit_transform") else "fit"
                    own = routed[name][method] if routed else params if takes_weights(member) else {}
                    if method == "fit_transform":  # which may differ, as in a target encoder
                        result = member.fit_transform(result, y, **own)
                    else:
                        result = member.fit(result, y, **own).transform(result)
                results.append(as_columns(result, f"the result of {name!r}"))
            self._measure(features, results)
        return results or [features.pick([])]

    def _choose(self, features: Columns) -> None:
        self._set_layout(features.shape[1], features.given)
        chosen = [(name, member, resolved(keys, features)) for name, member, keys in self.transformers]
        self._places = [chosen_places(keys, features) for _, _, keys in chosen]
        rest = sorted(set(range(features.shape[1])).difference(*self._places))
        self._remainder = (
            "remainder",
            self.remainder,
            list(map(features.name, rest)) if features.given else rest,
        )
        if rest:
            chosen.append(self._remainder)
            self._places.append(rest)
        self.transformers_ = [
            (name, member if isinstance(member, str) else clone(member), keys)
            for name, member, keys in chosen
        ]

    def _members(self) -> list[tuple[str, Any, Choice]]:
        """Those that give any columns."""
        layout = self._layout()
        return [
            (name, member, Choice(places, is_key(keys) and not isinstance(keys, slice), layout))
            for (name, member, keys), places in zip(self.transformers_, self._places, strict=True)
            if places and member != "drop"
        ]

    def _measure(self, features: Columns, results: list[Columns]) -> None:
        self.output_indices_ = {name: slice(0, 0) for name, *_ in (*self.transformers_, self._remainder)}
        width = stored = 0
        for (name, _, choice), result in zip(self._members(), results, strict=True):
            self.output_indices_[name] = slice(width, width := width + result.shape[1])
            sources = 1 if isinstance(features, SparseColumns) else len(choice.places)
            stored += min(sources, result.shape[1]) if isinstance(result, SparseColumns) else result.shape[1]
        some_sparse = any(isinstance(result, SparseColumns) for result in results)
        self.sparse_output_ = some_sparse and stored < self.sparse_threshold * width

    def _factors(self) -> list[Any]:
        return [(self.transformer_weights or {}).get(name) for name, _, _ in self._members()]

    def _lazily(self, data: Dataset, names: Any) -> Dataset:
        refuse_gathering(self)
        results = []
        for _, member, choice in self._members():
            if data._survey is not None:
                choice.places_in(data._survey.outline.features)  # refuses other columns now
            results.append(
                data._by_rows(choice.of_part)
                if isinstance(member, str)
                else member.transform(data._by_rows(choice.of_part))
            )
        join = partial(_joined_parts, self._factors(), self.sparse_output_)
        return data._by_rows(join, *results, names=names)

    def _joined(self, results: list[Columns], X: Any) -> Any:
        joined = _weighed(self._factors() or [None], self.sparse_output_, results)
        return self._as_configured(as_columns(joined, "the result"), X)

    def _as_configured(self, result: Columns, X: Any) -> Any:
        """A frame keeps each column's own type."""
        library = frame_library(self)
        if library is None or not isinstance(result, TableColumns):
            return _as_given(result.cells(), X)
        if library == "polars":
            import polars

            return polars.from_arrow(result.table())
        frame = result.table().to_pandas()
        return frame.set_axis(X.index) if is_frame(X) and hasattr(X, "index") else frame

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # the transformers check their own columns
        members = [member for member in members_of(self).values() if isinstance(member, Estimator)]
        tags.input_tags.allow_nan = all(member._takes.gaps for member in members)
        return tags


def make_column_transformer(*transformers: tuple[Any, Any], **options: Any) -> ColumnTransformer:
    """A `ColumnTransformer` of (transformer, columns) pairs, named after their classes in lower case."""
    return ColumnTransformer(sklearn.compose.make_column_transformer(*transformers).transformers, **options)


def _formatted(pattern: str, transformer_name: str, feature_name: str) -> str:
    return pattern.format(transformer_name=transformer_name, feature_name=feature_name)


def _without_names(member: Any) -> Any:
    """A copy that has forgotten `x0`, `x1`, ..., which its columns were given so that errors name them."""
    twin = deepcopy(member)
    for each in (twin, *members_of(twin).values()):
        vars(each).pop("feature_names_in_", None)
    return twin


def _fitted(member: Any, data: Dataset) -> Dataset:
    return data if isinstance(member, str) else fit_once(member, data, {})


def _input_of(member: Any, choice: Choice, X: Any, features: Columns) -> Any:
    """An estimator from elsewhere gets the caller's own kind of array or frame."""
    if isinstance(member, str) or takes_datasets(member) or X is None:
        return choice.of(features)
    places = choice.places_in(features)
    return _safe_indexing(
        X if is_frame(X) else features.cells(), places[0] if choice.flat else places, axis=1
    )


def _transformed(member: Any, choice: Choice, X: Any, features: Columns) -> Columns:
    given = _input_of(member, choice, X, features)
    return given if isinstance(member, str) else as_columns(member.transform(given), "a transformer's result")


def _weighed(factors: list[Any], sparse: bool, results: list[Columns]) -> Any:
    pairs = zip(factors, results, strict=True)
    return side_by_side([own if factor is None else own.numbers() * factor for factor, own in pairs], sparse)


def _joined_parts(factors: list[Any], sparse: bool, part: Part, *results: Part) -> Any:
    if not results:
        return np.empty((len(part), 0))
    return _weighed(factors, sparse, [result._records.features for result in results])
