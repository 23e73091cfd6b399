"""Splitters. They have scikit-learn's parameters, and without a shuffle they give its folds."""

from __future__ import annotations

import heapq
import math
import warnings
from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils.validation import _num_samples, check_consistent_length

from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.draws import seed_of
from partita.ml.inputs import as_dataset, is_partitioned
from partita.ml.members import rows_at, targets_of
from partita.ml.selection.marks import (
    Split,
    folds_of,
    held_out,
    keyed,
    listed_split,
    marks_by_position,
    strata_of,
)
from partita.ml.shuffling import shuffled


class Splitter:
    n_splits: int
    random_state: Any

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        """Each split's training and test rows: indices for arrays, and lazy datasets for a dataset."""
        self._check_groups(groups)
        if is_partitioned(X):
            data = as_dataset(X, y)
            return ((train.of(data), test.of(data)) for train, test in self._splits(data, groups))
        data = as_dataset(np.zeros((_num_samples(X), 1), bool), y)
        return ((train.indices(), test.indices()) for train, test in self._splits(data, groups))

    def _splits(self, data: Dataset, groups: Any) -> list[Split]:
        raise NotImplementedError

    def _seed(self) -> int | None:
        return seed_of(self.random_state) if getattr(self, "shuffle", True) else None

    def _check_groups(self, groups: Any) -> None:
        if groups is not None and not isinstance(self, GroupKFold):
            message = (
                f"The groups parameter is ignored by {type(self).__name__}; GroupKFold keeps groups apart"
            )
            warnings.warn(message, UserWarning, stacklevel=3)

    def _check_enough(self, count: int, what: str) -> None:
        if self.n_splits > count:
            raise DataError(f"n_splits={self.n_splits} is greater than the number of {what}={count}")


class KFold(Splitter, model_selection.KFold):
    """Folds whose sizes differ by at most one row. It takes no pass."""

    def _splits(self, data: Dataset, groups: Any) -> list[Split]:
        self._check_enough(len(data), "rows: n_samples")
        cuts = _even_sizes(len(data), self.n_splits).cumsum()[:-1]
        return folds_of(marks_by_position(data, cuts, self._seed()), self.n_splits)


class StratifiedKFold(Splitter, model_selection.StratifiedKFold):
    """Each class is spread evenly over the folds. It takes one pass, to count the classes."""

    def _splits(self, data: Dataset, groups: Any) -> list[Split]:
        self._check_enough(len(data), "rows: n_samples")
        strata = strata_of(data, "y")
        labels, counts, _ = strata.whole
        self._check_enough(counts.max(), "rows in the largest class: n_samples")
        if counts.min() < self.n_splits:
            rarest = labels.tolist()[counts.argmin()]
            message = f"class {rarest!r} has only {counts.min()} row(s), fewer than n_splits={self.n_splits}"
            warnings.warn(message, UserWarning, stacklevel=3)
        # Rows are dealt to the folds in turn, class by class in the order of their first rows.
        order = np.argsort(strata.first_rows)
        dealt = np.array([_even_sizes(rows, self.n_splits) for rows in (0, *counts[order].cumsum())])
        cuts = np.diff(dealt, axis=0)[np.argsort(order)].cumsum(axis=1)[:, :-1]
        return folds_of(strata.marks(cuts, self._seed()), self.n_splits)


class GroupKFold(Splitter, model_selection.GroupKFold):
    """No group is on both sides. It takes two passes, and the driver counts the rows of every group."""

    def _splits(self, data: Dataset, groups: Any) -> list[Split]:
        if groups is None:
            raise DataError("GroupKFold needs groups: an array, a dataset or the name of a column")
        strata = strata_of(keyed(data, groups), "groups", whole_numbers=False)
        labels, counts, _ = strata.whole
        self._check_enough(len(labels), "groups: n_groups")
        if (seed := self._seed()) is None:
            folds = _balanced(counts, self.n_splits)
        else:
            folds = shuffled(np.arange(len(labels)), len(labels), seed) % self.n_splits
        marks = strata.state.map(partial(_by_group, labels, folds.astype(np.min_scalar_type(self.n_splits))))
        return folds_of(marks.cache(), self.n_splits)


class ShuffleSplit(Splitter, model_selection.ShuffleSplit):
    """Independent random splits of exact sizes. It takes no pass."""

    def _splits(self, data: Dataset, groups: Any) -> list[Split]:
        cuts, seed = np.cumsum(_sizes(len(data), self.train_size, self.test_size, 0.1)), self._seed()
        return [held_out(marks_by_position(data, cuts, seed, turn)) for turn in range(self.n_splits)]


class StratifiedShuffleSplit(Splitter, model_selection.StratifiedShuffleSplit):
    """Each side has each class's share of its rows, to within one. It takes one pass, to count them."""

    def _splits(self, data: Dataset, groups: Any) -> list[Split]:
        train, test = _sizes(len(data), self.train_size, self.test_size, 0.1)
        strata, seed = strata_of(data, "y"), self._seed()
        labels, counts, _ = strata.whole
        if counts.min() < 2:
            raise DataError(
                f"class {labels.tolist()[counts.argmin()]!r} has only 1 row, which cannot be split"
            )
        if min(train, test) < len(labels):
            raise DataError(f"a side of {min(train, test)} row(s) cannot hold {len(labels)} classes")
        splits = []
        for turn in range(self.n_splits):
            luck = np.random.default_rng([seed or 0, turn]).random(len(labels))
            trained = _shares(counts, train, luck)
            cuts = np.column_stack([trained, trained + _shares(counts - trained, test, luck)])
            splits.append(held_out(strata.marks(cuts, seed, turn)))
        return splits


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """The training and the test rows of each argument. A dataset's are lazy, and keep their order.

    For a dataset, `stratify` may also be the name of a column, or True for its label.
    """
    if not arrays:
        raise ValueError("train_test_split needs at least one array or dataset")
    if stratify is not None and not shuffle:
        raise ValueError("stratify needs shuffle=True")
    given = [as_dataset(own) if is_partitioned(own) else own for own in arrays]
    check_consistent_length(*[range(len(own)) if isinstance(own, Dataset) else own for own in given])
    data = next((own for own in given if isinstance(own, Dataset)), None)
    on_driver = data is None
    if data is None:
        data = as_dataset(np.zeros((_num_samples(given[0]), 1), bool))
    (train, test), seed = _sizes(len(data), train_size, test_size, 0.25), seed_of(random_state)
    if stratify is None:
        split = held_out(marks_by_position(data, [train, train + test], seed if shuffle else None))
    else:
        splitter = StratifiedShuffleSplit(1, train_size=train, test_size=test, random_state=seed)
        (split,) = splitter._splits(data if stratify is True else keyed(data, stratify), None)
    indices = [] if all(map(is_partitioned, given)) else [side.indices() for side in split]
    if shuffle and on_driver:
        indices = [np.random.default_rng(seed).permutation(own) for own in indices]
    return [
        side.of(own) if isinstance(own, Dataset) else rows_at(own, indices[place])
        for own in given
        for place, side in enumerate(split)
    ]


def splits_of(cv: Any, data: Dataset, groups: Any, classifies: bool, X: Any = None) -> list[Split]:
    """For whatever scikit-learn takes as `cv`. `X` is the user's array, if there is one."""
    if cv is None or isinstance(cv, Integral):
        label = data.outline._records.label if classifies else None
        usual = StratifiedKFold if label and label.shape[1] == 1 else KFold
        cv = (usual if groups is None else GroupKFold)(5 if cv is None else cv)  # or a group would leak
    for ours in (KFold, StratifiedKFold, GroupKFold):
        if type(cv) is getattr(model_selection, ours.__name__) and not cv.shuffle:
            cv = ours(cv.n_splits)  # the same folds, without their indices on the driver
    if getattr(type(cv), "split", None) is Splitter.split:
        cv._check_groups(groups)
        return cv._splits(data, groups)
    if isinstance(groups, str) or is_partitioned(groups):
        groups = targets_of(keyed(data, groups))[0]
    rows = np.zeros((len(data), 1), bool) if X is None else X
    pairs = model_selection.check_cv(cv).split(rows, targets_of(data)[0], groups)
    if not (splits := [listed_split(data, train, test) for train, test in pairs]):
        raise DataError("cv gave no splits; a generator gives its own only once")
    return splits


def _even_sizes(rows: int, count: int) -> Any:
    return rows // count + (np.arange(count) < rows % count)


def _sizes(rows: int, train_size: Any, test_size: Any, usual_test_size: float) -> tuple[int, int]:
    if train_size is None and test_size is None:
        test_size = usual_test_size
    train, test = (
        _size("train_size", train_size, rows, math.floor),
        _size("test_size", test_size, rows, math.ceil),
    )
    train, test = rows - test if train_size is None else train, rows - train if test_size is None else test
    if min(train, test) < 1 or train + test > rows:
        raise DataError(f"n_samples={rows} cannot be split by train_size={train_size}, test_size={test_size}")
    return train, test


def _size(name: str, size: Any, rows: int, rounded: Any) -> int:
    if size is None or isinstance(size, Integral):
        return int(size or 0)
    if not (isinstance(size, Real) and 0 < float(size) < 1):
        raise ValueError(f"{name} must be a number of rows, or a share between 0 and 1, not {size!r}")
    return rounded(size * rows)


def _shares(counts: Any, size: int, luck: Any) -> Any:
    """In proportion to the counts; the largest remainders are rounded up."""
    total = int(counts.sum())
    shares, remainders = np.array([divmod(count * size, total) for count in counts.tolist()]).T
    shares[np.lexsort((luck, -remainders))[: size - shares.sum()]] += 1
    return shares


def _balanced(counts: Any, count: int) -> Any:
    """From the largest group down, each joins the smallest fold."""
    folds, sizes = np.empty(len(counts), np.intp), [(0, fold) for fold in range(count)]
    for group in np.argsort(counts, kind="stable")[::-1].tolist():
        size, fold = sizes[0]
        folds[group] = fold
        heapq.heapreplace(sizes, (size + int(counts[group]), fold))
    return folds


def _by_group(labels: Any, folds: Any, part: Part, own: Any) -> Any:
    return folds[:0] if own is None else folds[np.searchsorted(labels, own[0])][own[1]]
