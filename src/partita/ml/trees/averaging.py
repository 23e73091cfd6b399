"""What single trees and forests share: leaves that hold means or shares of classes."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Classifier, Regressor
from partita.ml.constraints import CLASS_WEIGHT, COUNT, NOT_NEGATIVE
from partita.ml.facts import Facts
from partita.ml.inputs import Takes
from partita.ml.trees.binning import Extremes
from partita.ml.trees.growing import Grower, Limits
from partita.ml.trees.models import TreeModel
from partita.ml.trees.records import ENTROPY, POISSON, SQUARES
from partita.ml.trees.sampling import FixedPoint, Sampler
from partita.ml.trees.structure import Trees, harvested, prune

_CRITERIA = {"entropy": ENTROPY, "log_loss": ENTROPY, "poisson": POISSON}
_FRACTION = Interval(RealNotInt, 0, 1, closed="right")


class AveragingModel(TreeModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "min_samples_split": [Interval(Integral, 2, None, closed="left"), _FRACTION],
        "min_samples_leaf": [*COUNT, Interval(RealNotInt, 0, 1, closed="neither")],
        "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
        "max_features": [*COUNT, _FRACTION, StrOptions({"sqrt", "log2"}), None],
        "min_impurity_decrease": NOT_NEGATIVE,
        "monotonic_cst": [None],
        "max_bins": [*TreeModel._parameter_constraints["max_bins"], None],
        "ccp_alpha": NOT_NEGATIVE,
    }

    @property
    def feature_importances_(self) -> Dense:
        """Each feature's share of the decrease in impurity."""
        self._check_fitted()
        return self.trees_.importances(self.n_features_in_, each_tree=True)

    def _most_leaves(self, rows: int) -> int:
        return min(rows, self.max_leaf_nodes or rows, 2 ** min(int(self.max_depth or 62), 62))

    def _grows_in_full(self, rows: int) -> bool:
        return self.max_bins is None and self._most_leaves(rows) == rows

    def _fixed_point(self, facts: Facts, extremes: Extremes, terms: float) -> FixedPoint:
        if self.criterion == "poisson" and (np.min(extremes.lowest) < 0 or np.min(extremes.highest) <= 0):
            raise DataError("criterion='poisson' needs a y that is never negative, and not all zero")
        outputs = math.prod(facts.target_shape)
        if getattr(self, "n_outputs_", outputs) != outputs:
            raise DataError(f"y has {outputs} columns, but the trees so far have {self.n_outputs_}")
        self.n_outputs_: int = outputs
        classes = 0 if facts.classes is None else len(facts.classes.labels)
        return FixedPoint.fitting(extremes, terms, classes, centred=self.criterion != "poisson")

    def _grown(self, grower: Grower, sampler: Sampler, rows: int) -> tuple[Trees, Any]:
        """The sampler's trees that drew any rows, and their places among its keys."""
        point, criterion = sampler.point, _CRITERIA.get(self.criterion, SQUARES)
        # What a gain in the cells' units is worth, for each unit of weight.
        worth = point.target_unit * (point.target_unit if criterion == SQUARES else 1.0) / self.n_outputs_
        worth = min(max(worth / (math.log(2) if criterion == ENTROPY else 1), 1e-250), 1e250)
        rules = self._rules(
            criterion=criterion,
            classes=point.classes > 0,
            least_rows=_as_count(self.min_samples_leaf, rows),
            least_to_split=_as_count(self.min_samples_split, rows),
            least_share=self.min_weight_fraction_leaf,
        )
        free, least = np.zeros(self.n_features_in_, np.int8), self.min_impurity_decrease / worth
        limits = Limits(rules, self._drawn_features(), self.max_leaf_nodes, free, least)
        grower.grow(sampler, sampler.keys, limits)
        weights = grower.sums[: grower.roots, 0, 1]
        if self.ccp_alpha:
            prune(grower.nodes, self.ccp_alpha / worth * weights, grower.trees)
        roots = np.flatnonzero(weights)
        return harvested(
            grower, roots, lambda _, sums: point.means(sums), point.weight_unit, worth * point.weight_unit
        )[0], roots

    def _drawn_features(self) -> int:
        width, wanted = self.n_features_in_, self.max_features
        if isinstance(wanted, str):
            wanted = int(math.sqrt(width) if wanted == "sqrt" else math.log2(width))
        elif not isinstance(wanted, Integral):
            wanted = int((wanted or 1) * width)
        return max(1, min(int(wanted), width))

    def _columns(self) -> int:
        return self.n_outputs_

    def _means(self, part: Part) -> Dense:
        totals = np.zeros((len(part), self._columns()))
        self.trees_.add_values(self._encoded(part), totals)
        return np.divide(totals, len(self.trees_.roots), out=totals)

    def _leaves(self, part: Part) -> Any:
        return self.trees_.leaves(self._encoded(part))


class AveragingRegressor(AveragingModel, Regressor):
    _takes = Takes("number", several_targets=True, gaps=True, text=True)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **AveragingModel._parameter_constraints,
        "criterion": [StrOptions({"squared_error", "poisson"})],
    }

    def _predicted(self, part: Part) -> Dense:
        means = self._means(part)
        return means[:, 0] if self.n_outputs_ == 1 else means

    def _target_count(self) -> int:
        return self.n_outputs_


class AveragingClassifier(AveragingModel, Classifier):
    _takes = Takes("class", one_class=True, gaps=True, text=True)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **AveragingModel._parameter_constraints,
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
        "class_weight": CLASS_WEIGHT,
    }

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict_proba(self, X: Any) -> Any:
        """The share of each class in the row's leaf, averaged over the trees."""
        return self._apply(X, self._means, self._class_columns("probability"))

    def predict_log_proba(self, X: Any) -> Any:
        return self._apply(X, self._log_means, self._class_columns("log_probability"))

    def _log_means(self, part: Part) -> Dense:
        with np.errstate(divide="ignore"):
            return np.log(self._means(part))

    def _scores(self, part: Part) -> Dense:
        return self._means(part)

    def _columns(self) -> int:
        return len(self.classes_)


def _as_count(wanted: Any, rows: int) -> int:
    return min(int(wanted), 2**60) if isinstance(wanted, Integral) else math.ceil(wanted * rows)
