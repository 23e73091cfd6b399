"""Laziness never shows."""

import pickle
import tracemalloc

import numpy as np
import pytest

from partita import MLContext, PartitaError, dml
from partita.dataset import passes
from partita.dataset.runtime import Runtime
from partita.engines.threads import Threads
from partita.plan.task import Task


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_callers_array_is_not_changed_and_does_not_change_results(random, order):
    X = np.asarray(random.random((300, 20)), order=order)
    before, ml = X.copy(), MLContext(runtime=Runtime(lazy_cells=1000))
    text = "Same = X; Part = X[2:200, ]; Flipped = t(X); Twice = X * 2; G = t(X) %*% X; X[1, 1] = 7"
    script = dml(text).input(X=X).output("Same", "Part", "Flipped", "Twice", "G")
    first = ml.execute(script)
    np.testing.assert_array_equal(X, before)
    X += 1
    for result, data in ((first, before), (ml.execute(script), X)):
        expected = {
            "Same": data,
            "Part": data[1:200],
            "Flipped": data.T,
            "Twice": data * 2,
            "G": data.T @ data,
        }
        for name, value in expected.items():
            np.testing.assert_allclose(result.get(name).toNumPy(), value, rtol=1e-13)


def test_unseeded_draws_differ_and_each_has_one_value(run):
    out = run("A = rand(rows=500, cols=9); B = rand(rows=500, cols=9); s = sum(A); d = sum(A == B)", "A s d")
    assert out["d"] == 0
    assert out["s"] == pytest.approx(out["A"].sum(), rel=1e-13)


@pytest.mark.parametrize("body", ["v = v * 0.5 + X", "s = s + sum(X * i)", "v = v + sum(v * X) * 1e-9"])
def test_a_loop_that_asks_for_nothing_takes_constant_memory(run, random, body):
    X, peaks = random.random((1100, 1)), []
    for steps in (100, 400, 1200):
        tracemalloc.start()
        run(f"v = X; s = 0; for (i in 1:{steps}) {body}", "v s", X=X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1] + 200_000


def test_reused_buffers_do_not_reach_results_that_are_still_held(run, random):
    X = random.random((140_000, 1))
    text = """
        kept = list()
        for (i in 1:6) {
          v = exp(X * i)
          part = v[1:100000, ]
          if (sum(v) < 0) stop("impossible")
          if (i %% 2 == 0) kept = append(kept, part)
          total = sum(as.matrix(order(target=v)))
        }
        R = cbind(kept)
    """
    out = run(text, "R total", X=X)
    np.testing.assert_allclose(out["R"], np.exp(X[:100_000] * [2, 4, 6]), rtol=1e-14)
    assert out["total"] == pytest.approx(np.exp(6 * X).sum())


def test_a_rule_for_finite_values_does_not_hide_nan(run, random):
    X = random.random((300, 20))
    X[3, :2] = np.inf, 0
    assert np.isnan(run("s = sum(t(X) %*% X)", "s", X=X)["s"])


def test_any_number_of_threads_gives_the_same_bits(run, random, monkeypatch):
    monkeypatch.setattr(passes, "_LEAST_WORK", 64)
    inputs = {"X": random.normal(size=(20_000, 13)), "v": random.normal(size=(13, 1))}
    text = "g = t(X) %*% exp(X %*% v); c = colSums(X); s = sum(X ^ 2)"
    first, *others = (run(text, "g c s", Runtime(Threads(n), lazy_cells=1000), **inputs) for n in (1, 2, 5))
    for other in others:
        np.testing.assert_equal(other, first)


def test_a_task_survives_pickling(run, random, monkeypatch):
    call = Task.in_runs
    monkeypatch.setattr(Task, "in_runs", lambda task, *rest: call(pickle.loads(pickle.dumps(task)), *rest))
    X, v = random.random((300, 20)), random.random((20, 1))
    np.testing.assert_allclose(run("g = t(X) %*% sin(X %*% v)", "g", X=X, v=v)["g"], X.T @ np.sin(X @ v))


def test_a_shape_error_names_its_own_line_at_once(run, random):
    with pytest.raises(PartitaError, match=r"<script>:2:\d+: .*300 x 20 and 300 x 20"):
        run("Y = X + 1\nZ = Y %*% X\ns = 1", "s", X=random.random((300, 20)))


@pytest.mark.parametrize("part", ["colSums(Wide)", "Tall[, 2]"])
def test_an_expression_has_the_same_bits_before_and_after_its_operand_is_computed(run, random, part):
    text = f"""
        Wide = W / 3; Tall = T / 3; c = {part}
        before = exp(c) + sum(c)
        if (sum(before) < 0) stop("impossible")
        Wide[1, 1] = Wide[1, 1]; Tall[1, 1] = 0
        differ = sum(before != exp(c) + sum(c)) + sum(before != exp({part}) + sum({part}))
    """
    inputs = {"W": random.random((20, 20_000)), "T": random.random((50_000, 8))}
    assert run(text, "differ", Runtime(), **inputs)["differ"] == 0
