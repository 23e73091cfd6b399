"""Whatever a user passes as X, y and weights, as a `Dataset`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import _safe_indexing, check_array

from partita.blocks.foreign import checked_csr, unmasked
from partita.blocks.matrices import is_scipy, to_dense
from partita.dataset.engine_frames import engine_of
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import REAL_KINDS, Columns, DataError
from partita.dataset.rows.intake import checked_sparse, frame_names, is_frame, short_block
from partita.dataset.rows.records import ROLES, Records, places_of, role_columns
from partita.dataset.runtime import Runtime
from partita.engines.choice import frame_package


@dataclass(frozen=True)
class Takes:
    """What an estimator accepts. Its checks and its scikit-learn tags both follow from this."""

    target: Literal["number", "class", "any"] | None = None  # "any" is passed on unchecked
    several_targets: bool = False  # for classes: a column of 0 and 1 for each label
    one_class: bool = False
    sparse: bool = True
    gaps: bool = False
    negative: bool = True
    text: bool = False  # columns of any type, which it reads from `part.table` and checks itself
    documents: bool = False  # one flat column of text
    weights: bool = True  # if not, those of a dataset are left out
    per_column: bool = True  # a fit keeps some numbers for each column, however sparse X is


@cache
def local_runtime() -> Runtime:
    """Arrays share one, so that fits that run together can share passes."""
    return Runtime()


def is_partitioned(X: Any) -> bool:
    """Whether results for its rows stay on an engine: a `Dataset`, or a frame of Spark or Dask."""
    return isinstance(X, Dataset) or (type(X) is not np.ndarray and engine_of(X) is not None)


def as_dataset(X: Any, y: Any = None, sample_weight: Any = None, takes: Takes | None = None) -> Dataset:
    """From arrays, frames or a dataset. With named columns, `y` and `sample_weight` may be names."""
    takes = takes or Takes("any", several_targets=True, gaps=True, text=True)
    y = y if takes.target or isinstance(y, str) else None  # a named label is never a feature
    names = {role: name for role, name in (("label", y), ("weight", sample_weight)) if isinstance(name, str)}
    if not isinstance(X, Dataset) and (names or is_partitioned(X)):
        X = _from_frame(X, names, wants_label=y is None and takes.target is not None)
        y, sample_weight = (None if isinstance(value, str) else value for value in (y, sample_weight))
    if isinstance(X, Dataset):
        return _with_role(_with_role(X, "y", y), "weights", sample_weight)
    features = features_of(X, takes)
    given = features, _target(y, takes), _weights(sample_weight, features), None
    records = Records._make(map(role_columns, ROLES, given, ("X", "y", "sample_weight", "ids")))
    if records.label and records.label.shape[0] != records.height:
        heights = [records.height, records.label.shape[0]]
        raise DataError(f"X and y have inconsistent numbers of samples: {heights}")
    return Dataset._from_driver(records.check(), None, local_runtime())


def named_apart(X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    """The same arguments, with an X whose features are just those of the fit, to transform as well."""
    if is_partitioned(X):
        return as_dataset(X, y, sample_weight), None, None
    named = [value for value in (y, sample_weight) if isinstance(value, str)]
    if not (named and is_frame(X)):
        return X, y, sample_weight
    places_of(names := frame_names(X), named)  # names one that is missing
    others = [name for name in names if name not in named]
    y, sample_weight = (X[value] if isinstance(value, str) else value for value in (y, sample_weight))
    features = (
        {name: X[name] for name in others} if isinstance(X, Mapping) else _safe_indexing(X, others, axis=1)
    )
    return features, y, sample_weight


def _from_frame(frame: Any, roles: dict[str, Any], wants_label: bool) -> Dataset:
    """As in MLlib, a Spark frame's vectors `features` are all the features, and `label` is the label."""
    if frame_package(frame) == "spark" and dict(getattr(frame, "dtypes", ())).get("features") == "vector":
        if wants_label and "label" in frame.columns:
            roles = {**roles, "label": "label"}
        frame = frame.drop(*(name for name in frame.columns if name not in ("features", *roles.values())))
    return Dataset.from_frame(frame, **roles)


def features_of(X: Any, takes: Takes) -> Any:
    """The columns of an array or a frame on the driver, with the form checked but not the values."""
    if isinstance(X, Columns):  # from an earlier step
        return X
    X = unmasked(X)
    if takes.documents:
        if isinstance(X, str | bytes):
            raise DataError("X must be a sequence of documents, not one string")
        X = X if hasattr(X, "shape") or is_frame(X) else np.fromiter(X, object)
    elif not is_frame(X) and not _is_plain_matrix(X, takes):
        if takes.text and isinstance(X, list | tuple):
            X = _typed_rows(X)
        if is_scipy(X) and X.ndim == 2:
            X = checked_sparse(X, "X")
        kind = None if takes.text else "numeric"
        X = check_array(
            X, accept_sparse=takes.sparse and "csr", dtype=kind, ensure_all_finite=False, input_name="X"
        )
        if X.dtype == object and not takes.text:  # a list that holds None
            X = X.astype(np.float64)
    columns: Any = (not takes.documents and short_block(X)) or role_columns("features", X, "X")
    names: Any = getattr(X, "keys", tuple)() if is_frame(X) else ()
    if getattr(names, "inferred_type", None) != "string" and not all(isinstance(name, str) for name in names):
        columns.given = None  # as in scikit-learn, numbers are positions and not names
    return columns


def dense_of(matrix: Any, what: str) -> Any:
    """A caller's sparse matrix or vector as an array of its own type."""
    try:
        return to_dense(checked_csr(matrix)).astype(matrix.dtype, copy=False).reshape(matrix.shape)
    except ValueError as error:
        raise DataError(f"{what} is a malformed sparse matrix: {error}") from None


def label_of(data: Dataset) -> Dataset:
    """The labels as the features. A dataset that has none is taken to be them."""
    return data.map(_label_or_features)


def _label_or_features(part: Part) -> Any:
    return part if part.y is None else part.replace(X=part.y)


def _is_plain_matrix(X: Any, takes: Takes) -> bool:
    is_ready = type(X) is np.ndarray or (takes.sparse and is_scipy(X) and X.format == "csr")
    return is_ready and X.ndim == 2 and all(X.shape) and X.dtype.kind in REAL_KINDS


def _typed_rows(rows: Any) -> Any:
    array = np.asarray(rows)
    return np.array(rows, dtype=object) if array.dtype.kind in "US" else array  # or numbers would become text


def _target(y: Any, takes: Takes) -> Any:
    if y is None or is_frame(y):
        return y
    if not hasattr(y, "dtype"):
        y = _typed_rows(y)
        if y.dtype == object and all(isinstance(label, str) for label in y.flat):
            y = y.astype(str)
    if getattr(y.dtype, "kind", None) == "c":
        raise DataError("Complex data not supported in y")
    y = dense_of(y, "y") if is_scipy(y) else y
    wants_flat = takes.target == "class" or (takes.target == "number" and not takes.several_targets)
    if len(y.shape) == 2 and y.shape[1] == 1 and wants_flat:
        message = "A column-vector y was passed when a 1d array was expected; it is read as y.ravel()"
        warnings.warn(message, DataConversionWarning, stacklevel=6)
    return y


def _weights(weights: Any, features: Any) -> Any:
    if weights is None:
        return None
    rows, weights = features.shape[0], np.asarray(unmasked(weights), dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise DataError(f"sample_weight must have the shape {(rows,)}, not {weights.shape}")
    return weights if weights.ndim else np.full(rows, weights)


def _with_role(data: Dataset, role: str, value: Any) -> Dataset:
    if value is None:
        return data
    if isinstance(value, str):
        return data.map(partial(_column_as, role, value))
    if role == "weights" and np.isscalar(value):
        return data.map(partial(_weighing, value))
    if role == "y" and isinstance(value, Dataset):
        value = label_of(value)
    return data.combine(partial(_values_as, role), value)


def _column_as(role: str, name: str, part: Part) -> Part:
    others = [column for column in part.columns if column != name]
    return part.replace(**{role: part.column(name)}).select(others)


def _weighing(weight: Any, part: Part) -> Part:
    return part.replace(weights=np.full(len(part), weight))


def _values_as(role: str, part: Part, other: Part) -> Part:
    return part.replace(**{role: other.values})
