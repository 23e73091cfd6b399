"""What both perceptrons share: their parameters, and fitting by Adam, SGD or L-BFGS."""

from __future__ import annotations

import math
from functools import partial
from numbers import Integral, Real
from operator import add
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, Options, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Estimator
from partita.ml.constraints import COUNT, FLAG, NOT_NEGATIVE, POSITIVE, SHARE
from partita.ml.curves import record
from partita.ml.draws import seed_of
from partita.ml.facts import Facts
from partita.ml.minimising import Local, minimise, warn_unconverged
from partita.ml.neural.network import Network, last_layer
from partita.ml.neural.training import Course, Trainer, sharded, usual_shards

_USUAL_BATCH = 200
_SAFE_RATES = {"adam": 0.016, "sgd": 0.004}  # shards raise no rate beyond these
_BELOW_ONE = [Interval(Real, 0, 1, closed="left")]


class Perceptron(Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "hidden_layer_sizes": ["array-like", *COUNT],
        "activation": [StrOptions({"identity", "logistic", "tanh", "relu"})],
        "solver": [StrOptions({"lbfgs", "sgd", "adam"})],
        "alpha": NOT_NEGATIVE,
        "batch_size": [StrOptions({"auto"}), *COUNT],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
        "learning_rate_init": POSITIVE,
        "power_t": NOT_NEGATIVE,
        "max_iter": COUNT,
        "shuffle": FLAG,
        "random_state": ["random_state"],
        "tol": NOT_NEGATIVE,
        "verbose": ["verbose"],
        "warm_start": FLAG,
        "momentum": SHARE,
        "nesterovs_momentum": FLAG,
        "early_stopping": FLAG,
        "validation_fraction": _BELOW_ONE,
        "beta_1": _BELOW_ONE,
        "beta_2": _BELOW_ONE,
        "epsilon": POSITIVE,
        "n_iter_no_change": [*COUNT, Options(Real, {math.inf})],
        "max_fun": COUNT,
        "shards": [StrOptions({"auto"}), *COUNT, None],
        "local_steps": [*COUNT, None],
    }

    coefs_: list[Dense]
    intercepts_: list[Dense]
    optimizer_: tuple[Dense, int, float] | None  # for `partial_fit`: what it remembers, its steps, its rate

    def _output(self, facts: Facts) -> tuple[int, str]:
        """The units of the last layer, and their activation."""
        raise NotImplementedError

    def _is_stochastic(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit needs the solver 'adam' or 'sgd'")
        return True

    def _fit(self, data: Dataset, facts: Facts) -> None:
        self.optimizer_ = None
        if self.solver == "lbfgs":
            converged = self._minimise(data, facts)
        else:
            converged = self._descend(data, facts, self.max_iter)
        if not converged:
            warn_unconverged(self)

    def _add_rows(self, data: Dataset, facts: Facts) -> None:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        self._descend(data, facts, 1)

    def _start(self, facts: Facts, seed: int) -> tuple[Network, Dense]:
        hidden = np.ravel(self.hidden_layer_sizes).tolist()
        if not all(isinstance(size, Integral) and int(size) > 0 for size in hidden):
            raise ValueError(f"hidden_layer_sizes must be > 0 and whole, not {self.hidden_layer_sizes!r}")
        self.n_outputs_, self.out_activation_ = self._output(facts)
        network = Network((facts.width, *hidden, self.n_outputs_), self.activation, self.out_activation_)
        self.n_layers_, model = len(network.sizes), network.random_model(seed)
        if hasattr(self, "coefs_"):
            coefs, intercepts = network.layers(model)
            views, known = [*coefs, *intercepts], [*self.coefs_, *self.intercepts_]
            if list(map(np.shape, views)) != list(map(np.shape, known)):
                raise DataError("the layers or targets differ from those of the fit that this one continues")
            for view, values in zip(views, known, strict=True):
                view[...] = values
        return network, model

    def _descend(self, data: Dataset, facts: Facts, epochs: int) -> bool:
        seed, adam = seed_of(self.random_state), self.solver == "adam"
        if self.early_stopping and not self.validation_fraction:
            raise ValueError("early_stopping needs a validation_fraction above 0")
        network, model = self._start(facts, seed)
        momentum = self.beta_1 if adam else self.momentum
        trainer = Trainer(
            network,
            tuple(map(float, (self.alpha, momentum, self.nesterovs_momentum, self.beta_2, self.epsilon))),
            "constant" if adam else self.learning_rate,
            self.power_t,
            max(1.0, _SAFE_RATES[self.solver] / self.learning_rate_init),
            _USUAL_BATCH if self.batch_size == "auto" else int(self.batch_size),
            self.local_steps,
            seed,
            self.shuffle,
            self.validation_fraction * self.early_stopping,
            self._takes.target == "class",
            epochs,
            self.tol,
            self.n_iter_no_change,
        )
        if self.shards is not None:
            count = usual_shards(facts.rows) if self.shards == "auto" else min(self.shards, facts.rows)
            data = sharded(data, count, seed)
        fresh = np.zeros((1 + adam, len(model))), 0, self.learning_rate_init
        memory, steps, rate = getattr(self, "optimizer_", None) or fresh
        if memory.shape != fresh[0].shape:  # the solver has been changed
            memory, steps, rate = fresh
        start = Course(np.vstack([model, memory]), steps, getattr(self, "t_", 0), rate)
        end, stopped = trainer.train(data, start)
        self.coefs_, self.intercepts_ = network.layers(end.state[0].copy())
        self.optimizer_ = end.state[1:].copy(), end.steps, end.rate
        self.n_iter_, self.t_, self.loss_ = len(end.losses), end.seen, end.losses[-1]
        self.loss_curve_ = [*getattr(self, "loss_curve_", ()), *end.losses]
        record("training loss", end.losses)
        self.best_loss_ = None if self.early_stopping else min(self.loss_curve_)
        self.validation_scores_ = list(end.scores) or None
        self.best_validation_score_ = max(end.scores, default=None)
        return stopped

    def _minimise(self, data: Dataset, facts: Facts) -> bool:
        network, model = self._start(facts, seed_of(self.random_state))
        penalties = np.zeros(len(model))
        for matrix in network.layers(penalties)[0]:
            matrix[...] = self.alpha

        def evaluate(x: Dense, _: bool) -> Local:
            total, pulls = data.compute(partial(network.gradient, x), add), penalties * x
            return Local((total[-1] + pulls @ x / 2) / facts.weight, (total[:-1] + pulls) / facts.weight)

        found = minimise(evaluate, model, 5 * self.tol, min(self.max_iter, self.max_fun), floor=1.0)
        self.coefs_, self.intercepts_ = network.layers(found.x)
        self.n_iter_, self.loss_, self.t_ = found.steps, found.value, 0
        return found.converged

    def _last_layer(self, part: Part) -> Dense:
        return last_layer(part.X, self.coefs_, self.intercepts_, self.activation)

    def _for_workers(self) -> Self:
        light = super()._for_workers()
        light.__dict__.pop("optimizer_", None)
        return light
