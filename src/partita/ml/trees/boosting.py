"""Gradient boosting: what its classifier and its regressor share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from partita import progress
from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.records import places_of
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE
from partita.ml.curves import record
from partita.ml.draws import row_draws, seed_of
from partita.ml.facts import Facts
from partita.ml.inputs import is_partitioned
from partita.ml.trees.binning import Extremes
from partita.ml.trees.growing import Grower, Limits
from partita.ml.trees.losses import MULTINOMIAL, PINBALL, Loss
from partita.ml.trees.models import TreeModel
from partita.ml.trees.rounds import Leaves, Rounds
from partita.ml.trees.sampling import tree_keys
from partita.ml.trees.structure import Trees, harvested, joined_trees

_STOPS_EARLY_ABOVE = 10_000  # rows
_LEAST_CURVATURE = 1e-3  # of a leaf; below it a Newton step is not to be trusted
_NOISE = 1e-16  # above the square of a curvature's rounding
_RARE_ROWS = 10
_SCRATCH_A_SCORE = 32


class Boosting(TreeModel):
    """A row's scores are `baseline_` plus its leaves' values. Each round has a tree for each score."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "max_iter": COUNT,
        "min_samples_leaf": COUNT,
        "l2_regularization": NOT_NEGATIVE,
        "max_features": [Interval(RealNotInt, 0, 1, closed="right")],
        "monotonic_cst": ["array-like", dict, None],
        "interaction_cst": [None],
        "warm_start": FLAG,
        "early_stopping": [StrOptions({"auto"}), "boolean"],
        "scoring": [StrOptions({"loss"})],
        "validation_fraction": [Interval(RealNotInt, 0, 1, closed="neither"), *COUNT, None],
        "n_iter_no_change": COUNT,
        "tol": NOT_NEGATIVE,
        "verbose": ["verbose"],
    }
    baseline_: Dense
    loss_: tuple[Any, ...]  # a `Loss`

    @property
    def n_trees_per_iteration_(self) -> int:
        return len(self.baseline_)

    @property
    def n_iter_(self) -> int:
        return len(self.trees_.roots) // len(self.baseline_)

    @property
    def feature_importances_(self) -> Dense:
        """Each feature's share of the gains of all splits."""
        self._check_fitted()
        return self.trees_.importances(self.n_features_in_, each_tree=False)

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _check_target(self, extremes: Extremes) -> None:
        pass

    def _fit(self, data: Dataset, facts: Facts) -> None:
        done = self.n_iter_ if hasattr(self, "trees_") else 0
        if self.max_iter < done:
            raise ValueError(f"max_iter={self.max_iter} is below the {done} rounds of a warm start")
        self._add_rounds(self.max_iter - done, data, facts)

    def _add_more(self, data: Dataset, facts: Facts) -> None:
        self._add_rounds(self.max_iter, data, facts)

    def _add_rounds(self, count: int, data: Dataset, facts: Facts) -> None:
        sets = [self.trees_] if hasattr(self, "trees_") else []
        width, loss, done = self._trees_a_round(), self._loss(), self.n_iter_ if sets else 0
        if getattr(self, "loss_", loss) != loss:
            raise ValueError("the loss cannot change while trees are added; fit afresh")
        if not sets:  # so that a warm start holds out the same rows
            self.seed_, self.baseline_, self.loss_ = seed_of(self.random_state), np.zeros(width), tuple(loss)
        auto = self.early_stopping == "auto"
        self.do_early_stopping_ = facts.rows > _STOPS_EARLY_ABOVE if auto else bool(self.early_stopping)
        data, _ = self._weighed(data, facts)
        bins, extremes = self._find_bins(data, facts)
        self._check_target(extremes)
        start = partial(_scores_of, self.baseline_, sets[0] if sets else None)
        workspace = self._workspace(data, bins, start, self._held_out(facts.rows))
        workspace.keeps_scratch = facts.rows * width * _SCRATCH_A_SCORE <= workspace.room
        rounds = Rounds(workspace, loss, facts.rows, extremes, self.do_early_stopping_)
        means = rounds.target_means(len(getattr(self, "classes_", ())))
        if not sets:
            by_rank = loss.kind == PINBALL
            self.baseline_ = rounds.residual_quantiles(None) if by_rank else loss.best_constant(means)
        rounds.advance(None, np.zeros(width) if sets else self.baseline_)
        grower, directions = Grower(workspace, bins), self._directions(loss)
        for number in progress.counted(range(done, done + count), "rounds"):
            sets.append(self._round(grower, rounds, directions, tree_keys(self.seed_, number * width, width)))
            if self.do_early_stopping_ and self._has_stalled([own[-1] for own in rounds.scores]):
                break
        self.trees_ = joined_trees(sets)
        if not self.do_early_stopping_:  # the loss would cost a logarithm a row, and the gains are free
            record("gain of the round's splits", (trees.gain.sum() for trees in sets[done > 0 :]))
        for place, name in enumerate(("train_score_", "validation_score_")):
            scores = [own[place] for own in rounds.scores if place < len(own)]
            record(("training loss", "validation loss")[place], -np.array(scores))
            earlier = getattr(self, name, np.empty(0))
            setattr(self, name, np.concatenate([earlier, scores[len(earlier) > 0 :]]))

    def _round(self, grower: Grower, rounds: Rounds, directions: Any, keys: tuple[int, ...]) -> Trees:
        gradients = rounds.gradients
        curvature, slope = gradients.units
        l2, least = self.l2_regularization / curvature, _LEAST_CURVATURE / curvature
        rules = self._rules(
            monotonic=directions.any(),
            least_rows=min(self.min_samples_leaf, 2**60),
            least_weight=least,
            noise=_NOISE,
            l2=l2,
            rare=_RARE_ROWS,
            smoothing=_RARE_ROWS / curvature,
        )
        drawn = max(1, math.ceil(self.max_features * self.n_features_in_))
        grower.grow(gradients, keys, Limits(rules, drawn, self.max_leaf_nodes, directions))

        def steps(nodes: Any, sums: Any) -> Dense:
            newton = (sums[:, 2] / np.maximum(sums[:, 1] + l2, least)).clip(nodes["low"], nodes["high"])
            return newton[:, None] * (self.learning_rate * slope / curvature)

        worth = min(max(slope / curvature * slope, 1e-250), 1e250)
        trees, numbers = harvested(grower, np.arange(len(keys)), steps, curvature, worth)
        ends = trees.children_left < 0
        leaves = Leaves(gradients, grower.splits, numbers[ends])
        if gradients.loss.kind == PINBALL:  # it has no curvature, so a Newton step has the wrong length
            trees.value[ends, 0] = self.learning_rate * rounds.residual_quantiles(leaves)
        rounds.advance(leaves, trees.value[ends, 0])
        return trees

    def _directions(self, loss: Loss) -> Any:
        wanted, width = self.monotonic_cst, self.n_features_in_
        directions = np.zeros(width) if wanted is None or isinstance(wanted, dict) else np.asarray(wanted)
        if isinstance(wanted, dict):
            names = list(getattr(self, "feature_names_in_", [f"x{place}" for place in range(width)]))
            directions[places_of(names, list(wanted))] = list(wanted.values())
        if directions.shape != (width,) or not np.isin(directions, (-1, 0, 1)).all():
            raise ValueError(f"monotonic_cst must have -1, 0 or 1 for each of the {width} features")
        if directions[list(self.categories_)].any():
            raise ValueError("monotonic_cst cannot constrain a categorical feature")
        if directions.any() and loss.kind in (MULTINOMIAL, PINBALL):
            raise ValueError("monotonic_cst needs at most two classes, and no absolute or quantile loss")
        return directions.astype(np.int8)

    def _held_out(self, rows: int) -> Callable[[Part], Any] | None:
        if not self.do_early_stopping_ or (wanted := self.validation_fraction) is None:
            return None
        share = int(wanted) / rows if isinstance(wanted, Integral) else wanted
        return partial(_is_held_out, self.seed_, share)

    def _has_stalled(self, scores: list[float]) -> bool:
        patience = self.n_iter_no_change
        return len(scores) > patience and max(scores[-patience:]) <= scores[-patience - 1] + self.tol

    def _columns(self) -> int:
        return 1

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if hasattr(self, "trees_") and np.shape(self.baseline_) != (self._trees_a_round(),):
            raise ValueError("baseline_ does not have a number for each score")

    def _trees_a_round(self) -> int:
        classes = len(getattr(self, "classes_", ()))
        return classes if classes > 2 else 1

    def _raw(self, part: Part) -> Dense:
        return _scores_of(self.baseline_, self.trees_, self._encoded(part))

    def _outcome(self, finish: str, part: Part) -> Any:
        return getattr(self, finish)(self._raw(part))

    def _staged(self, X: Any, finish: str, names: Any) -> Iterator[Any]:
        """The method `finish` of the scores after each round."""
        self._check_fitted()
        width, scores = len(self.baseline_), self.baseline_[:, None]
        for stop in range(width, len(self.trees_.roots) + 1, width):
            stage = self._for_workers()
            if is_partitioned(X):
                stage.trees_ = self.trees_.between(0, stop)
                yield self._apply(X, partial(stage._outcome, finish), names)
            else:
                stage.trees_, stage.baseline_ = self.trees_.between(stop - width, stop), np.zeros(width)
                scores = scores + self._apply(X, partial(stage._outcome, "_by_row")).reshape(-1, width).T
                yield getattr(self, finish)(scores.copy())

    def _by_row(self, scores: Dense) -> Dense:
        return scores[0] if len(scores) == 1 else scores.T


def _scores_of(baseline: Dense, trees: Trees | None, X: Any) -> Dense:
    scores = np.tile(np.asarray(baseline, np.float64), (X.shape[0], 1))
    if trees is not None:
        trees.add_values(X, scores, np.arange(len(trees.roots)) % scores.shape[1])
    return np.ascontiguousarray(scores.T)


def _is_held_out(seed: int, share: float, part: Part) -> Any:
    return row_draws(part, seed) < share
