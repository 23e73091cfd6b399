"""Data that is split by columns: each partition holds all the values of some features."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.exchange import Source, exchange
from partita.dataset.matrix import Bounds, equal_bounds
from partita.dataset.orders import Made, Site
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.intake import as_columns
from partita.dataset.rows.records import Records
from partita.dataset.rows.survey import merge_surveys, surveyed
from partita.ml.checks import check_values
from partita.ml.inputs import Takes, as_dataset, features_of


class ByColumns:
    """An X for `Lasso` and `ElasticNet`, made from its transpose: a `Dataset` with a row for each feature."""

    def __init__(self, transpose: Any) -> None:
        self.transpose = as_dataset(transpose)

    @classmethod
    def from_arrays(cls, X: Any, **layout: Any) -> ByColumns:
        """From X with a row for each sample. `partitions`, `engine` and `memory` are as for a `Dataset`."""
        return cls(Dataset.from_arrays(features_of(X, Takes()).numbers().T, **layout))

    @classmethod
    def from_rows(cls, data: Dataset) -> ByColumns:
        """The features of a dataset, in one shuffle."""
        source = Source([data._parts], partial(_cut, equal_bounds(data.shape[1], data.partitions)))
        parts, surveys = data._run(partial(exchange, [source], data.partitions, _turned))
        return cls(Dataset._ready(data.runtime, parts, reduce(merge_surveys, surveys), data.traffic))

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and features."""
        return self.transpose.shape[::-1]

    def __repr__(self) -> str:
        return f"ByColumns({self.transpose!r})"

    def times(self, coef: Dense) -> Dense:
        """X @ coef, in one pass that sends only the rows of `coef` that are not zero."""
        (places,) = np.nonzero(coef.reshape(len(coef), -1).any(axis=1))
        return self.transpose.compute(partial(_times, places, coef[places]), add)


def checked_columns(part: Part) -> Any:
    """The part's features, one a row."""
    try:
        check_values(part, Takes(), "")
    except DataError:
        from scipy.sparse import coo_array

        cells = coo_array(part.X)
        bad = np.argmin(np.isfinite(cells.data))
        place = f"column 'x{part.start + cells.row[bad]}', row {cells.col[bad]:,}"
        raise DataError(
            f"X contains {'NaN' if np.isnan(cells.data[bad]) else 'infinity'} in {place}"
        ) from None
    return part.X


def _times(places: Any, coef: Dense, part: Part) -> Dense | None:
    if not len(part):
        return None
    own = slice(*np.searchsorted(places, [part.start, part.start + len(part)]))
    return checked_columns(part)[places[own] - part.start].T @ coef[own]


def _cut(bounds: Bounds, site: Site, records: Records) -> Iterator[tuple[int, Any]]:
    if records.height:
        X: Any = records.features.numbers()
        X = X.tocsc() if is_sparse(X) else X
        yield from enumerate(X[:, start:stop].T for start, stop in pairwise(bounds))


def _turned(site: Site, pieces: Iterator[Any]) -> Made:
    from scipy.sparse import hstack

    blocks = list(pieces)
    whole = np.hstack(blocks) if isinstance(blocks[0], np.ndarray) else hstack(blocks, format="csr")
    return surveyed(True, site, Records(as_columns(whole, "X")))
