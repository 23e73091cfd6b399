"""Decision trees."""

from __future__ import annotations

from typing import Any, ClassVar

from sklearn.utils._param_validation import StrOptions

from partita.dataset.rows import Dataset, Part
from partita.ml.draws import seed_of
from partita.ml.facts import Facts
from partita.ml.trees.averaging import AveragingClassifier, AveragingModel, AveragingRegressor
from partita.ml.trees.growing import Grower
from partita.ml.trees.sampling import Sampler, tree_keys
from partita.ml.trees.structure import Trees

_OWN_CONSTRAINTS = {"splitter": [StrOptions({"best"})]}
_SCRATCH_A_ROW = 48


class DecisionTree(AveragingModel):
    @property
    def tree_(self) -> Trees:
        return self.trees_

    @property
    def max_features_(self) -> int:
        return self._drawn_features()

    def get_depth(self) -> int:
        self._check_fitted()
        return self.trees_.max_depth

    def get_n_leaves(self) -> int:
        self._check_fitted()
        return self.trees_.n_leaves

    def apply(self, X: Any) -> Any:
        """The number of each row's leaf in `tree_`."""
        return self._apply(X, self._leaf, "leaf")

    def _leaf(self, part: Part) -> Any:
        return self._leaves(part)[:, 0]

    def _fit(self, data: Dataset, facts: Facts) -> None:
        data, _ = self._weighed(data, facts)
        bins, extremes = self._find_bins(data, facts, self._grows_in_full(facts.rows))
        # With all the features, a seed only breaks ties: without one, they are broken the same way each time.
        unseeded = self.random_state is None and self._drawn_features() == facts.width
        keys = tree_keys(0 if unseeded else seed_of(self.random_state), 0, 1)
        sampler = Sampler(self._fixed_point(facts, extremes, facts.rows), keys, None)
        workspace = self._workspace(data, bins)
        workspace.keeps_scratch = facts.rows * _SCRATCH_A_ROW <= workspace.room
        self.trees_ = self._grown(Grower(workspace, bins), sampler, facts.rows)[0]


class DecisionTreeClassifier(DecisionTree, AveragingClassifier):
    """A classification tree on binned features. It takes gaps, text and categories.

    A fit takes three passes and one a level. A partial is a histogram for each node of the level.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = (
        AveragingClassifier._parameter_constraints | _OWN_CONSTRAINTS
    )

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        random_state: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        splitter: str = "best",
        class_weight: Any = None,
    ) -> None:
        self._set(locals())


class DecisionTreeRegressor(DecisionTree, AveragingRegressor):
    """A regression tree for one target or several, grown as `DecisionTreeClassifier` is."""

    _parameter_constraints: ClassVar[dict[str, Any]] = (
        AveragingRegressor._parameter_constraints | _OWN_CONSTRAINTS
    )

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        random_state: Any = None,
        max_bins: int | None = None,
        categorical_features: Any = "from_dtype",
        splitter: str = "best",
    ) -> None:
        self._set(locals())
