"""Linear models by stochastic gradient descent."""

from __future__ import annotations

import math
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if

from partita.blocks.matrices import Dense
from partita.dataset.lockstep import together
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.constraints import CLASS_WEIGHT, COUNT, FLAG, NOT_NEGATIVE, POSITIVE, SHARE
from partita.ml.draws import row_draws, seed_of
from partita.ml.facts import Facts, FirstPass
from partita.ml.labels import class_factors
from partita.ml.linear.columns import Spread, spread_pass, target_unit
from partita.ml.linear.descent import Rates
from partita.ml.linear.losses import named_loss
from partita.ml.linear.models import LinearClassifier, LinearModel, LinearRegressor
from partita.ml.linear.objective import Penalty
from partita.ml.linear.stepping import Progress, Stepper
from partita.ml.linear.sums import against_the_rest, given
from partita.ml.minimising import warn_unconverged

_WIDEST_HESSIAN = 256  # each step factorises it
_REGRESSION_LOSSES = {"squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"}


class _Descending(LinearModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "loss": [StrOptions(_REGRESSION_LOSSES)],
        "penalty": [StrOptions({"l1", "l2", "elasticnet"}), None],
        "alpha": NOT_NEGATIVE,
        "l1_ratio": [*SHARE, None],
        "fit_intercept": FLAG,
        "max_iter": COUNT,
        "tol": [*NOT_NEGATIVE, None],
        "shuffle": FLAG,
        "verbose": ["verbose"],
        "epsilon": NOT_NEGATIVE,
        "random_state": ["random_state"],
        "learning_rate": [StrOptions({"constant", "optimal", "invscaling", "adaptive"})],
        "eta0": POSITIVE,
        "power_t": NOT_NEGATIVE,
        "early_stopping": FLAG,
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": COUNT,
        "warm_start": FLAG,
        "average": [*COUNT, "boolean"],
        "solver": [StrOptions({"implicit", "local"})],
        "batch_size": [*COUNT, None],
    }

    t_: float
    progress_: tuple[Dense, Dense] | None  # with `average`: the latest models, and the rows averaged

    def _first_pass(self) -> FirstPass:
        return spread_pass(_WIDEST_HESSIAN * (self.solver == "implicit"), self._takes.target == "number")

    def _problems(self, facts: Facts) -> tuple[list[Any], float]:
        """A function of a part for each output, and the width over which to round off a kink."""
        raise NotImplementedError

    def _fit(self, data: Dataset, facts: Facts) -> None:
        self.progress_ = None
        seed, held_out = seed_of(self.random_state), None
        if self.early_stopping:
            side = partial(_on_side, seed, self.validation_fraction)
            held_out, data = data.filter(partial(side, True)), data.filter(partial(side, False))
            if not (len(held_out) and len(data)):
                raise DataError(f"{facts.rows} rows are too few to hold out validation_fraction of them")
        if not self._descend(data, facts, seed, held_out, self.max_iter, True) and self.tol is not None:
            warn_unconverged(self)

    def _add_rows(self, data: Dataset, facts: Facts) -> None:
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit")
        self._descend(data, facts, seed_of(self.random_state), None, 1, False)

    def _descend(
        self, data: Dataset, facts: Facts, seed: int, held_out: Dataset | None, epochs: int, centred: bool
    ) -> bool:
        if self.solver == "local" and self.batch_size is not None:
            raise ValueError("solver='local' steps row by row, and takes no batch_size")
        problems, rounding = self._problems(facts)
        spread = Spread.of(facts.partial)
        is_quadratic = self.loss == "squared_error" and self._takes.target == "number"
        stepper = Stepper(
            data,
            spread.first(facts.width),
            named_loss(self.loss, self.epsilon),
            rounding,
            self._penalty(),
            centred and self.fit_intercept,  # the mean of a few rows is no centre for `partial_fit`
            self.solver == "local",
            self.batch_size,
            seed if self.shuffle else None,
            self.average or math.inf,
            spread if is_quadratic and held_out is None and spread.products is not None else None,
        )
        models, before = self._start(len(problems), facts.width), getattr(self, "progress_", None)
        latest, averaged = before or (models, np.zeros(len(models)))
        t = self.t_ if hasattr(self, "t_") and not centred else 1.0
        limits = self.tol, self.n_iter_no_change, epochs
        run = partial(stepper.run, self._rates(), self.learning_rate == "adaptive", held_out, limits)
        ends, counts, converged = zip(
            *together(
                partial(run, rows, Progress(latest[k : k + 1], models[k : k + 1], averaged[k], t))
                for k, rows in enumerate(problems)
            ),
            strict=True,
        )
        latest, models, averaged, times = (np.vstack(each) for each in zip(*ends, strict=True))
        self._keep(models)
        self.intercept_ = models[:, -1].copy()
        self.n_iter_, self.t_ = max(counts), float(times.max())
        self.progress_ = (latest, averaged[:, 0]) if self.average else None
        return all(converged)

    def _penalty(self) -> Penalty:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be set when penalty is 'elasticnet'")
        share = {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty, 0.0)
        alpha = self.alpha if self.penalty else 0.0
        return Penalty(alpha * (1 - share), alpha * share, self.fit_intercept)

    def _rates(self) -> Rates:
        if self.learning_rate != "optimal":
            return Rates(self.eta0, self.power_t if self.learning_rate == "invscaling" else 0.0)
        if not self.alpha:
            raise ValueError("alpha must be > 0 when learning_rate is 'optimal', which divides by it")
        return Rates(1 / self.alpha, 1.0, self.alpha**-0.75 - 1 if self.alpha < 1 else 0.0)  # Bottou's start

    def _for_workers(self) -> Self:
        light = super()._for_workers()
        light.__dict__.pop("progress_", None)
        return light


class SGDRegressor(_Descending, LinearRegressor):
    """Regression by SGD, with scikit-learn's losses, penalties and learning rates.

    "implicit" steps are stable at any rate, and cover `batch_size` rows (by default all) drawn by seed and
    position. A step takes a few passes; a partial is a gradient, or up to 256 features a Hessian.
    "local" descends row by row in each partition and averages each epoch: it depends on the partitions.
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        solver: str = "implicit",
        batch_size: int | None = None,
    ) -> None:
        self._set(locals())

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over these rows."""
        return self._fit_further(self._add_rows, X, y, sample_weight)

    def _problems(self, facts: Facts) -> tuple[list[Any], float]:
        return [given], target_unit(facts) / 20


class SGDClassifier(_Descending, LinearClassifier):
    """Classification by the solvers of `SGDRegressor`. Several classes are each set against the rest."""

    _parameter_constraints: ClassVar[dict[str, Any]] = _Descending._parameter_constraints | {
        "loss": [
            StrOptions(
                {"hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron", *_REGRESSION_LOSSES}
            )
        ],
        "class_weight": CLASS_WEIGHT,
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
        solver: str = "implicit",
        batch_size: int | None = None,
    ) -> None:
        self._set(locals())

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over these rows. The first call must list all the `classes`."""
        if self.class_weight == "balanced":
            raise ValueError("class_weight 'balanced' needs all the rows; give partial_fit a dict of weights")
        return self._fit_further(self._add_rows, X, y, sample_weight, classes)

    def _has_probabilities(self) -> bool:
        if self.loss not in ("log_loss", "modified_huber"):
            raise AttributeError(f"probability estimates are not available for loss={self.loss!r}")
        return True

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`, with the losses "log_loss" and "modified_huber"."""
        return self._apply(X, self._probabilities, self._class_columns("probability"))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`."""
        return self._apply(X, self._log_probabilities, self._class_columns("log_probability"))

    def _problems(self, facts: Facts) -> tuple[list[Any], float]:
        assert facts.classes is not None
        return against_the_rest(class_factors(self.class_weight, facts.classes)), 0.5

    def _probabilities(self, part: Part) -> Dense:
        scores = self._scores(part)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        chances = expit(scores) if self.loss == "log_loss" else scores.clip(-1, 1) + 1
        chances[~chances.any(axis=1)] = 1
        return chances / chances.sum(axis=1, keepdims=True)

    def _log_probabilities(self, part: Part) -> Dense:
        with np.errstate(divide="ignore"):
            return np.log(self._probabilities(part))


def _on_side(seed: int, share: float, held_out: bool, part: Part) -> Any:
    return (row_draws(part, seed) < share) == held_out
