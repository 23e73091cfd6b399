"""What every real engine must do. The tests run these in their own process, and on separate executors."""

import gc
import os
import sys
import time
from functools import partial

import cloudpickle
import numpy as np
from random_programs import Program, check

from partita import MLContext, dml
from partita.dataset.orders import Made
from partita.dataset.parts import run_pass, upload
from partita.dataset.runtime import Runtime

cloudpickle.register_pickle_by_value(sys.modules[__name__])

DESCENT = """
    w = matrix(0, ncol(X), 1); r = y
    for (i in 1:4) {
        step = t(X) %*% r / nrow(X)
        r = r - X %*% step
        w = w + step
        print(sum(r ^ 2))
    }
"""


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def listening(process):
    """The addresses on which a process and its descendants accept connections."""
    ours = [process, *process.children(recursive=True)]
    return {one.laddr for own in ours for one in own.net_connections() if one.status == "LISTEN"}


def forced(engine):
    """A runtime that puts even the smallest matrix on the engine."""
    return Runtime(engine, lazy_cells=0, driver_bytes=0)


def on_every_slot(engine, call):
    return list(engine.run(dict.fromkeys(range(engine.slots), call)).values())


def _names(store):
    folder = store._existing_folder()
    return {*store._held, *(os.listdir(folder) if folder and folder.exists() else ())}


def stored_names(engine):
    gc.collect()
    return set().union(*on_every_slot(engine, _names))


def regression(rows):
    X = np.random.default_rng(rows).normal(size=(rows, 6))
    return {"X": X, "y": X @ np.arange(6.0)[:, None]}


def run_random_program(engine, seed):
    program = Program(seed, 65, [5, 3], False)
    script = dml("\n".join(program.dml)).input(**program.inputs).output(*program.outputs)
    results = MLContext(runtime=forced(engine)).execute(script)
    compared, _ = check(program, {name: results.get(name).toNumPy() for name in program.outputs})
    assert compared and results.traffic.bytes_sent


def agrees_with_threads(engine):
    text = """
        R = rand(rows=nrow(X), cols=4, seed=3); S = rand(rows=300, cols=400, sparsity=0.01, seed=4)
        T = t(cbind(X, R)) + 1; B = rbind(X, X[3:40, ]); G = t(X) %*% R; Q = t(S) * 2
    """
    script = dml(text).input(X=regression(501)["X"]).output(*"RSTBGQ")
    ours, theirs = MLContext(runtime=forced(engine)).execute(script), MLContext().execute(script)
    for name in "RS":
        np.testing.assert_array_equal(ours.get(name).toNumPy(), theirs.get(name).toNumPy())
    for name in "TBGQ":
        np.testing.assert_allclose(ours.get(name).toNumPy(), theirs.get(name).toNumPy(), rtol=1e-9)
    assert ours.traffic.bytes_shuffled


def _advance(shift, site, rows, state):
    state = np.cos(state + shift) + rows.sum(axis=1)
    return Made((state,), state.mean())


def iterate(engine, between=lambda step: None):
    """State that stays on the workers, where a step applied twice or never would show."""
    blocks = np.array_split(regression(400)["X"], 4)
    rows, state, shift = upload(engine, blocks), upload(engine, [np.zeros(100)] * 4), 0.0
    for step in range(6):
        between(step)
        (state,), shift = run_pass(partial(_advance, shift), [rows, state], outputs=1, merge=np.add)
    return np.concatenate(list(state.fetch()))


def survives(engine, kill):
    expected = iterate(Runtime().engine)
    np.testing.assert_array_equal(iterate(engine, lambda step: step == 3 and kill()), expected)
