"""Checks of one partition's values, whose errors name the column and the row."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import numpy as np

from partita.blocks.matrices import all_finite, is_sparse, to_dense
from partita.blocks.room import check_room
from partita.dataset.rows import Part
from partita.dataset.rows.columns import (
    REAL_KINDS,
    ArrayColumns,
    Columns,
    DataError,
    SparseColumns,
    arrow_column,
)
from partita.dataset.rows.records import names_text
from partita.dataset.rows.vectors import SparseVectors
from partita.ml.inputs import Takes

_FEW_CELLS = 100_000
_LEAST_COLUMN_BYTES = 48


class Layout(NamedTuple):
    """The features that an estimator was fitted on."""

    estimator: str
    width: int
    names: tuple[str, ...] | None

    def check(self, features: Columns) -> None:
        width, names = features.shape[1], features.given
        if self.names and names and names != self.names:
            known, given = set(self.names), set(names)
            unseen = [name for name in names if name not in known]
            missing = [name for name in self.names if name not in given]
            faults = [
                f"{how}: {names_text(own)}" for how, own in (("unseen", unseen), ("missing", missing)) if own
            ]
            cause = "; ".join(faults) or f"they must be in the same order: {names_text(self.names)}"
            raise DataError(f"the feature names should match those that were passed during fit ({cause})")
        if width != self.width:
            raise DataError(
                f"X has {width} features, but {self.estimator} is expecting {self.width} features as input"
            )


def in_form(part: Part, takes: Takes, estimator: str) -> Part:
    """The part, if its features have a form that is taken. Only MLlib's vectors are made dense for it."""
    features = part._records.features
    if not features.shape[1]:
        raise DataError(f"X has 0 feature(s), while a minimum of 1 is required by {estimator}")
    if takes.sparse or not isinstance(features, SparseColumns):
        return part
    if not isinstance(features, SparseVectors):
        raise DataError(f"{estimator} does not take sparse features; make them dense in a map")
    return densified(part)


def check_width(width: int, estimator: str) -> None:
    """For a fit that keeps numbers for each column. Its kernels count the columns in 32 bits."""
    if width >= 2**31:
        raise DataError(f"{estimator} takes at most {2**31 - 1:,} features, but X has {width:,}")
    check_room(_LEAST_COLUMN_BYTES * width, f"{estimator} on {width:,} features")


def densified(part: Part) -> Part:
    """With the same names."""
    old = part._records.features
    new = ArrayColumns(to_dense(old.numbers()), old.given, old.flat, old.stem)
    return part._with(part._records._replace(features=new))


def check_values(part: Part, takes: Takes, estimator: str) -> None:
    if takes.text or takes.documents:
        return
    cells = (part.X.data if is_sparse(part.X) else part.X).reshape(-1)
    if not _surely_finite(cells):
        if not takes.gaps and (gaps := np.isnan(cells)).any():
            _refuse(part, gaps, "X contains NaN", f"{estimator} takes no gaps: fill them with SimpleImputer")
        if (infinite := np.isinf(cells)).any():
            _refuse(part, infinite, "X contains infinity", f"{estimator} needs finite values")
    if not takes.negative and cells.size and np.fmin.reduce(cells) < 0:
        _refuse(part, cells < 0, "Negative values in data", f"{estimator} takes none")


def checked_numbers(part: Part, columns: Columns, what: str) -> Any:
    """A target or a weight as finite doubles, in two dimensions."""
    numbers = to_dense(columns.numbers())
    if not (finite := np.isfinite(numbers)).all():
        row, place = np.argwhere(~finite)[0]
        value = "NaN" if np.isnan(numbers[row, place]) else "infinity"
        raise DataError(f"{what} contains {value} {place_text(part, columns, row, place)}")
    return numbers


def check_labels(part: Part, columns: Columns, labels: Any) -> None:
    """Classes may be of any one type, but have no gaps and no fractions."""
    if labels.dtype.kind in REAL_KINDS:
        if labels.dtype.kind == "f" and (checked_numbers(part, columns, "y") % 1).any():
            raise DataError("Unknown label type: y is continuous, but a classifier needs classes")
    elif labels.dtype.kind in "OmM":
        column = arrow_column(labels, "y")
        if column.null_count:
            row = np.argmax(np.asarray(column.is_null()))
            raise DataError(f"y contains NaN or a gap {place_text(part, columns, row, 0)}")
        if column.type == "double":
            check_labels(part, columns, column.to_numpy())


def place_text(part: Part, columns: Columns, row: Any, place: Any) -> str:
    start = part._start
    where = f"row {row:,} of partition {part.index}" if start is None else f"row {start + row:,}"
    return f"in column {columns.name(int(place))!r}, {where}"


def _surely_finite(cells: Any) -> bool:
    """A dot product is the quickest scan, but BLAS would wake its threads for a small one."""
    if cells.size < _FEW_CELLS:
        return all_finite(cells)
    with np.errstate(all="ignore"):
        return bool(np.isfinite(cells @ cells))  # overflow only costs a closer look


def _refuse(part: Part, marked: Any, fault: str, remedy: str) -> NoReturn:
    X, cell = part.X, int(np.argmax(marked))
    if is_sparse(X):
        row, place = np.searchsorted(X.indptr, cell, side="right") - 1, X.indices[cell]
    else:
        row, place = divmod(cell, X.shape[1])
    raise DataError(f"{fault} {place_text(part, part._records.features, row, place)}; {remedy}")
