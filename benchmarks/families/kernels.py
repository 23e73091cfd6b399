"""Kernel machines beside LIBSVM's exact solver, which takes minutes on these rows."""

from functools import partial

import numpy as np
from comparing import Comparison, Cost, features, scaled
from sklearn import kernel_approximation, svm

from partita.ml import SVC, SVR, Nystroem

HELD_OUT = 10_000


def curved(rows, classes=False):
    """A noisy target that no linear model fits."""
    X = features(rows)
    y = 2 * np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + np.abs(X[:, 3]) - X[:, 4] / 2
    y = y / y.std() + np.random.default_rng(2).normal(size=rows) / 3
    return X, y > np.median(y) if classes else y


def beside(ours, theirs, classes, rows, target, **settings):
    def fitted(estimator, given):
        return estimator.fit(given[0][:rows], given[1][:rows])

    return Comparison(
        f"{ours.__name__}, {settings['kernel']} kernel, {rows:,} x 20; the quality is the held-out score",
        partial(curved, rows + HELD_OUT, classes),
        partial(fitted, ours(random_state=0, **settings)),
        {"scikit-learn": partial(fitted, theirs(cache_size=4000, **settings))},
        lambda given, model: model.score(given[0][rows:], given[1][rows:]),
        target,
        tolerance=0.01,
        higher_is_better=True,
    )


COMPARISONS = [
    beside(SVC, svm.SVC, True, scaled(100_000), 20, kernel="rbf"),
    beside(SVR, svm.SVR, False, scaled(100_000), 20, kernel="rbf"),
]

STIFFER = "more rows make the problem stiffer, so more passes return a Hessian; none returns over m² numbers"
EXACT = "the exact machine, up to 30,000 rows, fetches each support vector a few times"
COSTS = [
    cost
    for ours, theirs, data in ((SVC, svm.SVC, partial(curved, classes=True)), (SVR, svm.SVR, curved))
    for cost in (
        Cost(ours(), "n s p, for s support vectors", "s p", data, None, EXACT, theirs(), rows=1500),
        Cost(
            ours(n_components=700, random_state=0),
            "n m (p + m), for m landmarks",
            "m p",
            data,
            why_it_grows=STIFFER,
            rows=3000,
        ),
    )
]
COSTS += [
    Cost(Nystroem(random_state=0), "n + m³", "m (p + m)", curved, small_peer=kernel_approximation.Nystroem()),
]
