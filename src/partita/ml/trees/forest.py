"""Random forests."""

from __future__ import annotations

import warnings
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from partita.dataset.rows import Dataset
from partita.ml.constraints import COUNT, FLAG
from partita.ml.draws import seed_of
from partita.ml.facts import Facts
from partita.ml.labels import class_factors
from partita.ml.trees.averaging import AveragingClassifier, AveragingModel, AveragingRegressor
from partita.ml.trees.bags import accuracy, explained_share, first_column, out_of_bag
from partita.ml.trees.growing import Grower
from partita.ml.trees.sampling import Sampler, tree_keys
from partita.ml.trees.single import DecisionTreeClassifier, DecisionTreeRegressor
from partita.ml.trees.structure import Trees, joined_trees

_OWN_CONSTRAINTS = {
    "n_estimators": COUNT,
    "bootstrap": FLAG,
    "max_samples": [*COUNT, Interval(RealNotInt, 0, None, closed="neither"), None],
    "oob_score": FLAG,
    "warm_start": FLAG,
    "n_jobs": [Integral, None],
    "verbose": ["verbose"],
}
_NODE_BYTES = 256  # while it grows


class Forest(AveragingModel):
    """`tree_keys_` seed each tree's draws."""

    _member: ClassVar[Any]

    @property
    def estimators_(self) -> list[Any]:
        """Each tree as an estimator, made on request."""
        self._check_fitted()
        own = self._member().get_params().keys() - {"splitter", "class_weight"}
        shared = ("n_features_in_", "feature_names_in_", "classes_", "n_outputs_", "categories_", "traffic_")
        members = [self._member(**{name: getattr(self, name) for name in own}) for _ in self.trees_.roots]
        for place, member in enumerate(members):
            vars(member).update({name: vars(self)[name] for name in shared if name in vars(self)})
            member.trees_ = self.trees_.between(place, place + 1)
        return members

    def apply(self, X: Any) -> Any:
        """The number of each row's leaf in each tree."""
        self._check_fitted()
        return self._apply(X, self._leaves, [f"leaf_{place}" for place in range(len(self.trees_.roots))])

    def _fit(self, data: Dataset, facts: Facts) -> None:
        grown = len(getattr(self, "tree_keys_", ()))
        if self.n_estimators < grown:
            raise ValueError(f"n_estimators={self.n_estimators} is below the {grown} trees of a warm start")
        if self.n_estimators == grown:
            warnings.warn("a warm start adds no trees unless n_estimators is raised", stacklevel=4)
        self._add_trees(self.n_estimators - grown, data, facts, True)

    def _add_more(self, data: Dataset, facts: Facts) -> None:
        self._add_trees(self.n_estimators, data, facts, False)

    def _add_trees(self, count: int, data: Dataset, facts: Facts, same_rows: bool) -> None:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True")
        weighed, weight = self._weighed(data, facts)
        bins, extremes = self._find_bins(weighed, facts, self._grows_in_full(facts.rows))
        rate, factors, terms = None, self._later_factors(facts), facts.rows
        if self.bootstrap:
            draws = self._draws(facts.rows, weight)
            rate, terms = draws / weight, 2 * draws
            extremes = extremes._replace(heaviest=max(factors or [1.0]))
        sampler = Sampler(self._fixed_point(facts, extremes, terms), (), rate, factors)
        workspace = self._workspace(weighed, bins)
        at_once = workspace.room // (16 * facts.rows + _NODE_BYTES * self._most_leaves(facts.rows))
        workspace.keeps_scratch = at_once > 0
        grower, seed = Grower(workspace, bins), seed_of(self.random_state)
        sets: list[Trees] = [self.trees_] if hasattr(self, "trees_") else []
        keys = list(getattr(self, "tree_keys_", ()))
        first, tried = 0 if same_rows else len(keys), getattr(self, "n_draws_", 0)
        while count:  # a tree that draws no row, as it may from very few, is replaced
            batch = tree_keys(seed, tried, min(count, max(1, at_once)))
            trees, places = self._grown(grower, sampler._replace(keys=batch), facts.rows)
            sets.append(trees)
            keys += [batch[place] for place in places]
            count, tried = count - len(places), tried + len(batch)
        self.trees_, self.tree_keys_, self.n_draws_ = joined_trees(sets), np.array(keys, np.int64), tried
        if self.oob_score:
            sampler = sampler._replace(keys=tuple(map(int, keys[first:])))
            means = partial(out_of_bag, self._encode(), self.trees_.between(first, len(keys)), sampler)
            self._score_out_of_bag(weighed.map(means).cache())

    def _draws(self, rows: int, weight: float) -> int:
        if self.max_samples is None or isinstance(self.max_samples, Integral):
            return int(self.max_samples or rows)
        return max(1, int(self.max_samples * weight * (1 + 1e-12)))  # the weight's last bits may vary

    def _later_factors(self, facts: Facts) -> tuple[float, ...] | None:
        return None

    def _score_out_of_bag(self, means: Dataset) -> None:
        raise NotImplementedError


class RandomForestClassifier(Forest, AveragingClassifier):
    """The mean of classification trees on bootstrap samples. It takes gaps, text and categories.

    A tree draws each row a Poisson number of times. The trees grow in the same passes: three, and then one
    a level or one for each 64 MB of its histograms.
    """

    _member = DecisionTreeClassifier
    _per_row = ("oob_decision_function_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **AveragingClassifier._parameter_constraints,
        **_OWN_CONSTRAINTS,
        "class_weight": [dict, StrOptions({"balanced", "balanced_subsample"}), None],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        random_state: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set(locals())

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add `n_estimators` trees that are grown on these rows."""
        return self._fit_further(self._add_more, X, y, sample_weight, classes)

    def _weighed(self, data: Dataset, facts: Facts) -> tuple[Dataset, float]:
        return (data, facts.weight) if self._later_factors(facts) else super()._weighed(data, facts)

    def _later_factors(self, facts: Facts) -> tuple[float, ...] | None:
        if self.class_weight != "balanced_subsample" or not self.bootstrap or facts.classes is None:
            return None
        return tuple(class_factors("balanced", facts.classes).tolist())

    def _score_out_of_bag(self, means: Dataset) -> None:
        self.oob_decision_function_, self.oob_score_ = means, accuracy(means)


class RandomForestRegressor(Forest, AveragingRegressor):
    """The mean of regression trees, grown as those of `RandomForestClassifier` are."""

    _member = DecisionTreeRegressor
    _per_row = ("oob_prediction_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = (
        AveragingRegressor._parameter_constraints | _OWN_CONSTRAINTS
    )

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        random_state: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set(locals())

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add `n_estimators` trees that are grown on these rows."""
        return self._fit_further(self._add_more, X, y, sample_weight)

    def _score_out_of_bag(self, means: Dataset) -> None:
        self.oob_prediction_ = means.map(first_column) if self.n_outputs_ == 1 else means
        self.oob_score_ = explained_share(means)
