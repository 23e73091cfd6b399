import threading

import numpy as np
import pytest

from partita import MLContext, dml
from partita.dataset.runtime import Runtime
from partita.engines.threads import Threads
from partita.language.parfor import iterations, scheduling

SCRIPT = """
    fit = function(matrix[double] X, matrix[double] y, double penalty) return (matrix[double] w) {
        w = solve(t(X) %*% X + diag(matrix(penalty, ncol(X), 1)), t(X) %*% y)
    }
    Z = X * 2
    W = matrix(0, ncol(X), 40); total = matrix(0, nrow(X), 1)
    parfor (k in 1:40, par=$par) {
        W[, k] = fit(Z, y, k)
        total += Z %*% W[, k]
    }
    Z[1, 1] = 100
    first = matrix(0, 1, 4)
    parfor (k in 1:4, par=$par) first[1, k] = sum(Z)
"""


@pytest.fixture
def workers(monkeypatch):
    """The threads that ran iterations away from the plain loop. The first two wait for each other."""
    threads, both, run = set(), threading.Barrier(2, timeout=60), iterations.Worker.run

    def noting(self, *arguments, **named):
        if len(threads) < 2 and threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            both.wait()
        return run(self, *arguments, **named)

    monkeypatch.setattr(iterations.Worker, "run", noting)
    monkeypatch.setattr(scheduling, "_LEAST_GAIN", 0)
    return threads


@pytest.mark.parametrize("lazy_cells", [None, 50])
@pytest.mark.parametrize(
    ("heavy_from", "par", "threads"),
    [(-1, 2, 2), (-1, 1, 0), (np.inf, 2, 0)],
    ids=["heavy", "par=1", "light"],
)
def test_threads_serve_heavy_bodies(heavy_from, par, threads, lazy_cells, workers, monkeypatch):
    monkeypatch.setattr(scheduling, "HEAVY_SECONDS", heavy_from)
    rng = np.random.default_rng(1)
    X, y = rng.random((300, 5)), rng.random((300, 1))
    context = MLContext(runtime=Runtime(Threads(4), lazy_cells=lazy_cells))
    script = dml(SCRIPT).input("$par", par, X=X, y=y).output("W", "total", "first")
    W, total, first = context.execute(script).get("W", "total", "first")

    Z = 2 * X
    expected = np.hstack([np.linalg.solve(Z.T @ Z + k * np.eye(5), Z.T @ y) for k in range(1, 41)])
    np.testing.assert_allclose(W, expected, rtol=1e-10)
    np.testing.assert_allclose(total, Z @ expected.sum(axis=1, keepdims=True), rtol=1e-10)
    np.testing.assert_allclose(first, Z.sum() - Z[0, 0] + 100)
    assert len(workers) == threads


def test_an_input_too_large_to_build_keeps_the_loop_on_one_thread(monkeypatch):
    monkeypatch.setattr(scheduling, "HEAVY_SECONDS", -1)
    monkeypatch.delattr(scheduling.Parfor, "_on_threads")
    script = "X = matrix(1, 1e5, 100); R = matrix(0, 4, 1); parfor (i in 1:4) R[i, 1] = sum(X + i)"
    R = MLContext(runtime=Runtime(Threads(2), memory=10**7)).execute(dml(script).output("R")).get("R")
    assert R.toNumPy().ravel().tolist() == [2e7, 3e7, 4e7, 5e7]
