"""What the neighbour estimators share: keeping the training rows, and finding the nearest of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.records import Records, role_columns
from partita.ml.base import Unweighted
from partita.ml.coalescing import coalesced
from partita.ml.constraints import COUNT
from partita.ml.facts import Facts
from partita.ml.inputs import is_partitioned, local_runtime
from partita.ml.neighbors.joins import Shards, search_array, search_dataset
from partita.ml.neighbors.metric import NAMES, Metric
from partita.ml.neighbors.shards import Found, Query, Shard
from partita.ml.samples import stacked

MakeShard = Callable[[Metric, Any, Any, int], Shard]
Answer = Callable[[Found], Any]  # its ranks are the distances


class Searcher(Unweighted):
    """Its own copy of the rows is in `shards_`. Once saved it is `rows_` and `targets_`, with no index."""

    shards_: Shards
    n_neighbors: int
    metric: Any
    p: float
    metric_params: dict[str, Any] | None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_neighbors": COUNT,
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric": [StrOptions(NAMES), callable],
        "metric_params": [dict, None],
    }

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and the positions of each row's nearest training rows; of equals, the earlier.

        Without X, those of each training row, leaving itself out. A dataset gives datasets.
        """
        query = self._query(n_neighbors)
        stems = {"distance": _distances, "neighbor": _positions}
        if not return_distance:
            del stems["distance"]
        answers = [(how, [f"{stem}_{n}" for n in range(query.neighbours)]) for stem, how in stems.items()]
        results = self._answered(X, query, *answers)
        return tuple(results) if return_distance else results[0]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix with a column for each training row, of ones or of distances."""
        if mode not in ("connectivity", "distance"):
            raise DataError(f"mode must be 'connectivity' or 'distance', not {mode!r}")
        query = self._query(n_neighbors)
        return self._answered(X, query, (partial(_graph, self.n_samples_fit_, mode == "distance"), None))[0]

    def _fit(self, data: Dataset, facts: Facts) -> None:
        metric = Metric.of(self.metric, self.p, self.metric_params)
        self.effective_metric_, self.effective_metric_params_ = metric
        self.n_samples_fit_, self.n_outputs_ = facts.rows, math.prod(facts.target_shape)
        self._plan(data, facts)
        self._keep(data, facts)

    def _keep(self, data: Dataset, facts: Facts) -> None:
        if data.runtime is local_runtime():  # the caller's arrays, which one index serves best
            parts = [Part(data._parts.local_value(number), 0, 0) for number in range(data.partitions)]
            self._keep_here(stacked([part.X for part in parts]), np.concatenate([part.y for part in parts]))
        else:
            joined = coalesced(data)
            build = partial(_built, self._shard_maker(), self._metric(), joined is data)
            (self.shards_,), _ = joined._pass(build, outputs=1)
            self.home_ = joined.runtime, joined._starts

    def _keep_here(self, X: Any, targets: Any) -> None:
        self.shards_ = [self._shard_maker()(self._metric(), X, targets, 0)]

    def _plan(self, data: Dataset, facts: Facts) -> None:
        """Set what `_shard_maker` needs."""
        raise NotImplementedError

    def _shard_maker(self) -> MakeShard:
        raise NotImplementedError

    def _has_tree(self) -> bool:
        return False

    def _metric(self) -> Metric:
        return Metric(self.effective_metric_, self.effective_metric_params_)

    def _query(self, n_neighbors: int | None = None) -> Query:
        self._check_fitted()
        self._validate_params()  # some may be set after the fit
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(count, Integral) or count < 1:
            raise DataError(f"n_neighbors must be a positive whole number, not {count!r}")
        return Query(int(count))

    def _answered(
        self, X: Any, query: Query, *answers: tuple[Answer, Sequence[str] | str | None]
    ) -> list[Any]:
        """One search, and what each answer makes of it, with its names."""
        own, shards = X is None, self._shards()
        if query.neighbours > self.n_samples_fit_ - own:
            raise DataError(
                f"n_neighbors={query.neighbours}, but there are only {self.n_samples_fit_ - own} "
                f"{'other ' * own}rows to choose from (n_samples_fit={self.n_samples_fit_})"
            )
        query = query._replace(neighbours=query.neighbours + own)
        finish = partial(_finished, self._metric(), self._has_tree())
        if not own:
            X = self._apply(X, _numbers)
        elif isinstance(shards, Parts):
            X = Dataset(self.home_[0], shards.map(_as_records), self.home_[1])
        else:
            X = shards[0].X
        if not is_partitioned(X):
            block = csr_array(X) if issparse(X) else X
            found = finish(search_array(shards, query, block), 0 if own else None)
            return [answer(found) for answer, _ in answers]
        beside = search_dataset(shards, query, X)
        return [X._map(partial(_answer_part, finish, own, how), names, [beside]) for how, names in answers]

    def _shards(self) -> Shards:
        """After loading, the index is made at the first search."""
        if not hasattr(self, "shards_"):
            if not self.rows_.shape[0] == len(self.targets_) == self.n_samples_fit_:
                raise DataError("the model's rows_, targets_ and n_samples_fit_ do not agree")
            self._keep_here(self.rows_, self.targets_)
        return self.shards_

    def __getstate__(self) -> dict[str, Any]:
        """Brings the training rows from their engine, if the budget has room."""
        state = super().__getstate__()
        shards, home = state.pop("shards_", None), state.pop("home_", None)
        if isinstance(shards, Parts):
            home[0].check_fits(shards.lineage.bytes, f"the training set of {type(self).__name__}")
            blocks, targets = zip(*((shard.X, shard.targets) for shard in shards.fetch()), strict=True)
            state["rows_"], state["targets_"] = stacked(list(blocks)), np.concatenate(targets)
        elif shards:
            state["rows_"], state["targets_"] = shards[0].X, shards[0].targets
        return state


def _built(make: MakeShard, metric: Metric, is_borrowed: bool, site: Site, records: Records) -> Made:
    part = Part(records, site.number, site.argument)
    X = part.X.copy() if is_borrowed else part.X
    return Made((make(metric, X, part.y.copy(), part.start),))


def _as_records(site: Site, shard: Shard) -> Records:
    return Records(role_columns("features", shard.X, "X"))  # type: ignore[arg-type]


def _numbers(part: Part) -> Any:
    return part.X


def _finished(metric: Metric, are_rooted: bool, found: Found, own_start: int | None) -> Found:
    """With true distances, and without the queries themselves if they are the training rows from there on."""
    if not np.isfinite(found.ranks).all():
        raise DataError("a distance to a nearest row is not finite: it overflows, or the metric is undefined")
    if own_start is not None:
        is_own = found.positions == own_start + np.arange(len(found.ranks))[:, None]
        found = found.only(np.argsort(is_own, axis=1, kind="stable")[:, :-1])
    return found._replace(ranks=metric.distances(found.ranks, are_rooted))


def _answer_part(finish: Callable[..., Found], own: bool, answer: Answer, part: Part, found: Found) -> Any:
    return answer(finish(found, part.start if own else None))


def _distances(found: Found) -> Dense:
    return found.ranks


def _positions(found: Found) -> Any:
    return found.positions


def _graph(width: int, with_distances: bool, found: Found) -> Any:
    rows, count = found.ranks.shape
    values = found.ranks.flatten() if with_distances else np.ones(rows * count)
    return csr_matrix((values, found.positions.flatten(), np.arange(rows + 1) * count), (rows, width))
