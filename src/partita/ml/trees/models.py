"""What all tree estimators share: their input, their bins, and the checks of their trees."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from partita.blocks.matrices import Dense
from partita.blocks.spelling import bytes_text
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.dataset.workspace import Workspace
from partita.ml.base import Estimator
from partita.ml.constraints import COUNT
from partita.ml.facts import Facts, FirstPass, weights_of
from partita.ml.labels import with_class_weight
from partita.ml.trees.binning import BINS, Bins, Encode, Extremes, binned, find_bins, joined_blocks
from partita.ml.trees.categories import Categories, categories_of, category_pass, encoded
from partita.ml.trees.records import RULES
from partita.ml.trees.structure import Trees

_SURVEY_BYTES = 64 << 10  # for each feature, while its edges are found

StartState = Callable[[Any], Dense]  # from the encoded features
Mask = Callable[[Part], Any]


class TreeModel(Estimator):
    """`trees_` are its trees, and `categories_` the categories of its categorical columns, by position."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "max_depth": [*COUNT, None],
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "max_bins": [Interval(Integral, 2, BINS - 1, closed="both")],
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
        "random_state": ["random_state"],
    }
    trees_: Trees

    @property
    def is_categorical_(self) -> Any:
        """A mask of the features, or None if none is categorical."""
        return np.isin(np.arange(self.n_features_in_), list(self.categories_)) if self.categories_ else None

    def _encode(self) -> Encode:
        return partial(encoded, self.categories_, type(self).__name__)

    def _encoded(self, part: Part) -> Any:
        return self._encode()(part) if len(part) else np.empty((0, self.n_features_in_))

    def _weighed(self, data: Dataset, facts: Facts) -> tuple[Dataset, float]:
        """The data with the weights of its classes, and its whole weight."""
        if facts.classes is None:
            return data, facts.weight
        data, classes = with_class_weight(data, self.class_weight, facts.classes)
        if not (np.isfinite(classes.weights).all() and classes.weights.min() >= 0 and classes.weights.any()):
            raise DataError("class_weight must be finite, not negative, and above zero for some class in y")
        return data, classes.weights.sum()

    def _first_pass(self) -> FirstPass:
        return category_pass(list(self.categories_) if hasattr(self, "trees_") else self.categorical_features)

    def _examined(self, data: Dataset, classes: Any = None) -> tuple[Dataset, Facts]:
        """More trees must be for the same classes."""
        return super()._examined(data, getattr(self, "classes_", classes))

    def _find_bins(self, data: Dataset, facts: Facts, fine: bool = False) -> tuple[Bins, Extremes]:
        what = f"a summary of {facts.width:,} features for {type(self).__name__}"
        data.runtime.check_fits(facts.width * _SURVEY_BYTES, what)
        if facts.sparse:
            _check_dense_bins(data, facts.width * 2 * (1 + fine), type(self).__name__)
        self.categories_: Categories = categories_of(facts, getattr(self, "categories_", {}))
        return find_bins(data, self._encode(), self.categories_, self.max_bins or BINS - 1, fine)

    def _workspace(
        self, data: Dataset, bins: Bins, start: StartState | None = None, holds_out: Mask | None = None
    ) -> Workspace:
        return Workspace(data, partial(_prepared, self._encode(), bins, start, holds_out), joined_blocks)

    def _rules(self, **values: Any) -> Any:
        rules = np.zeros(1, RULES)
        for name, value in {"deepest": min(self.max_depth or 2**31, 2**31), "rare": 1, **values}.items():
            rules[name] = value
        return rules

    def _columns(self) -> int:
        """Of a node's value."""
        raise NotImplementedError

    def _check_loaded(self) -> None:
        if hasattr(self, "trees_"):
            if not isinstance(self.trees_, Trees):
                raise ValueError("trees_ are not trees")
            self.trees_.check(self.n_features_in_, self._columns())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = False  # that tag promises to take any object
        return tags


def _check_dense_bins(data: Dataset, row_bytes: int, estimator: str) -> None:
    """Bins may be thousands of times the size of sparse rows, so spilling them is no way out."""
    runtime = data.runtime
    machines = 1 if runtime.engine.is_local else runtime.engine.slots
    size = max(len(data) // machines, *data.sizes) * row_bytes
    if 2 * size > runtime.memory:
        raise DataError(
            f"{estimator} bins sparse features densely, in {bytes_text(size)}, which is over half of the "
            f"memory budget of {bytes_text(runtime.memory)}; keep fewer columns, or raise it with memory="
        )


def _prepared(
    encode: Encode, bins: Bins, start: StartState | None, holds_out: Mask | None, part: Part
) -> tuple[Any, Any]:
    X = encode(part) if len(part) else np.empty((0, len(bins.highs)))
    block = binned(bins, X, part)
    if holds_out:
        held_out = weights_of(part) * holds_out(part)
        block = block._replace(weights=weights_of(part) - held_out, held_out=held_out)
    return block, start and start(X)
