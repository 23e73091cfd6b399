"""The ALS estimator."""

from __future__ import annotations

from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils._param_validation import StrOptions

from partita import progress
from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.intake import is_frame
from partita.dataset.rows.records import Key, places_of
from partita.ml.base import Regressor, Unweighted
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE
from partita.ml.curves import note_change, traced
from partita.ml.distances import Heaps
from partita.ml.draws import seed_of
from partita.ml.facts import Facts, FirstPass
from partita.ml.inputs import Takes, as_dataset, is_partitioned
from partita.ml.recommendation.factors import Loss, best_factors
from partita.ml.recommendation.grouping import grouped
from partita.ml.recommendation.identities import counted_ids, places_among
from partita.ml.tallies import merge_tallies, plain_columns

_TABLE_CELLS = 1 << 18


class ALS(Unweighted, Regressor):
    """Factors for users and items, whose dot product is a rating, or with `implicit_prefs` a preference.

    X has a column of users and one of items, and y the ratings. The parameters mean what they do in MLlib.
    One shuffle moves two copies of the ratings. Each iteration then takes two passes, which move `rank`
    numbers for each user and item.
    """

    _takes = Takes("number", sparse=False, text=True, weights=False)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "rank": COUNT,
        "max_iter": COUNT,
        "reg_param": NOT_NEGATIVE,
        "implicit_prefs": FLAG,
        "alpha": NOT_NEGATIVE,
        "nonnegative": FLAG,
        "cold_start_strategy": [StrOptions({"mean", "nan"})],
        "user_col": [str, Integral],
        "item_col": [str, Integral],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        rank: int = 10,
        *,
        max_iter: int = 10,
        reg_param: float = 0.1,
        implicit_prefs: bool = False,
        alpha: float = 1.0,
        nonnegative: bool = False,
        cold_start_strategy: str = "mean",
        user_col: Key = 0,
        item_col: Key = 1,
        random_state: Any = None,
    ) -> None:
        self.rank, self.max_iter, self.reg_param = rank, max_iter, reg_param
        self.implicit_prefs, self.alpha, self.nonnegative = implicit_prefs, alpha, nonnegative
        self.cold_start_strategy, self.user_col, self.item_col = cold_start_strategy, user_col, item_col
        self.random_state = random_state

    def recommend(self, users: Any, k: int = 10, *, exclude: Any = None) -> Any:
        """Each user's best `k` items and their scores, best first. A stranger gets the average user's.

        `exclude` holds pairs as X does, such as the training set. Where it leaves too few items, the last
        scores are minus infinity. For IDs in a `Dataset`, the result is one too: `item_1`, `score_1`, ...
        """
        self._check_fitted()
        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"k must be a whole number of 1 or more, not {k!r}")
        k, seen = min(k, len(self.items_)), None if exclude is None else self._seen(exclude)
        if is_partitioned(users):
            return as_dataset(users).map(partial(self._for_workers()._best_as_columns, k, seen))
        if not (is_frame(users) or hasattr(users, "dtype")):
            users = np.array([users] if np.isscalar(users) else list(users), dtype=object)
        found = Dataset.from_arrays(users).compute(partial(self._for_workers()._best, k, seen))
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def _first_pass(self) -> FirstPass:
        return FirstPass(partial(_counted, self.user_col, self.item_col), merge_tallies)

    @traced("relative change of the users' factors")
    def _fit(self, data: Dataset, facts: Facts) -> None:
        users, items = (tally.sorted() for tally in facts.partial)
        self.users_, self.items_ = (
            np.array(own.values.to_numpy(zero_copy_only=False)) for own in (users, items)
        )
        size = 8 * self.rank * (len(self.users_) + len(self.items_))
        data.runtime.check_fits(size, "the table of users' and items' factors")
        coded = data.map(partial(_coded, self.user_col, self.item_col, self.users_, self.items_))
        groups = grouped(coded, (users.counts, items.counts))
        loss = Loss(
            float(self.reg_param), bool(self.implicit_prefs), float(self.alpha), bool(self.nonnegative)
        )
        start = np.abs(
            np.random.default_rng(seed_of(self.random_state)).normal(size=(len(self.users_), self.rank))
        )
        self.user_factors_ = start / np.linalg.norm(start, axis=1, keepdims=True)
        for _ in progress.counted(range(self.max_iter), "iterations"):
            self.item_factors_ = best_factors(groups, 1, self.user_factors_, loss)
            before, self.user_factors_ = self.user_factors_, best_factors(groups, 0, self.item_factors_, loss)
            note_change(before, self.user_factors_)
        self.mean_user_, self.mean_item_ = self.user_factors_.mean(axis=0), self.item_factors_.mean(axis=0)
        self.n_iter_ = self.max_iter

    def _places(self, part: Part) -> Any:
        return _coded(self.user_col, self.item_col, self.users_, self.items_, part)

    def _predicted(self, part: Part) -> Dense:
        users, items = (places := self._places(part)).T
        left = _factors_at(users, self.user_factors_, self.mean_user_)
        scores = np.einsum("ij,ij->i", left, _factors_at(items, self.item_factors_, self.mean_item_))
        if self.cold_start_strategy == "nan":
            scores[(places < 0).any(axis=1)] = np.nan
        return scores

    def _least_tile_rows(self) -> int:
        return max(len(self.users_), len(self.items_))  # each call hashes the known IDs

    def _seen(self, pairs: Any) -> Any:
        """A line for each user, and an empty last one for strangers."""
        places = np.concatenate(as_dataset(pairs).compute(self._for_workers()._places))
        users, items = places[(places >= 0).all(axis=1)].T
        return csr_array(
            (np.ones(len(users), bool), (users, items)), (len(self.users_) + 1, len(self.items_))
        )

    def _best(self, k: int, seen: Any, part: Part) -> tuple[Any, Dense]:
        (ids,) = plain_columns(part if len(part.columns) == 1 else part.select([self.user_col]))
        users, height = places_among(self.users_, ids, "user"), max(8, _TABLE_CELLS // len(self.items_))
        heaps = Heaps(len(users), k)
        for start in range(0, len(users), height):
            own = users[start : start + height]
            table = -_factors_at(own, self.user_factors_, self.mean_user_) @ self.item_factors_.T
            if seen is not None:
                table[seen[own].nonzero()] = np.inf
            heaps.offer_table(table, start)
        ranks, places = heaps.nearest_first()
        return self.items_[places], -ranks

    def _best_as_columns(self, k: int, seen: Any, part: Part) -> dict[str, Any]:
        items, scores = self._best(k, seen, part)
        columns = {"user": part.column(0 if len(part.columns) == 1 else self.user_col)}
        for place in range(k):
            columns |= {f"item_{place + 1}": items[:, place], f"score_{place + 1}": scores[:, place]}
        return columns


def _pairs(user: Key, item: Key, part: Part) -> Part:
    features = part._records.features
    if features.shape[1] < 2:
        raise DataError("ALS needs a column of users and one of items, but X has 1 feature(s)")
    if places_of(features, [user]) == places_of(features, [item]):
        raise DataError("user_col and item_col are the same column")
    return part.select([user, item])


def _counted(user: Key, item: Key, part: Part) -> Any:
    return counted_ids(_pairs(user, item, part))


def _coded(user: Key, item: Key, users: Any, items: Any, part: Part) -> Any:
    first, second = plain_columns(_pairs(user, item, part))
    return np.column_stack([places_among(users, first, "user"), places_among(items, second, "item")])


def _factors_at(places: Any, factors: Dense, usual: Dense) -> Dense:
    found = factors.take(places, axis=0)
    found[places < 0] = usual
    return found
