"""Python loops fuse, and nothing else shows that work is put off."""

import gc
import pickle
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import partita
from partita import MLContext, dml, matrix
from partita.arrays import Workspace, using
from partita.arrays.ufuncs import operation_of

X = np.random.default_rng(0).normal(size=(2000, 10))
Y = X @ np.arange(10.0)[:, None]


def test_a_gradient_step_reads_the_data_once(report):
    def descend(x, y, w):
        for _ in range(20):
            w = w - 1e-3 * (x.T @ (1 / (1 + np.exp(-(x @ w))) - (y > 0)))
        return np.asarray(w)

    start = np.zeros((10, 1))
    assert_allclose(descend(matrix(X), matrix(Y), start), descend(X, Y, start))
    assert report.passes == 20


def test_eval_shares_a_pass(report):
    m = matrix(X)
    sums, largest = np.log1p(m * m).sum(axis=0), abs(m).max()
    assert "log1p(T1)" in partita.eval([sums, largest], execute=False)
    assert "pending" in repr(sums) and report.passes == 0
    partita.eval([sums, largest])
    assert float(largest) == abs(X).max() and "pending" not in repr(sums) and report.passes == 1


def test_pending_work_is_listed(report, capsys):
    (matrix(X) * 2).sum(axis=0).print_ast()
    steps = ["# X1: 2,000 x 10", "T1 = X1 * 2.0  # 2,000 x 10", "T2 = colSums(T1)  # 1 x 10", "out1 = T2"]
    assert capsys.readouterr().out.splitlines() == steps


def test_set_lazy(report):
    partita.set_lazy(False)
    doubled = matrix(X) * 2
    assert report.passes == 1
    assert_array_equal(doubled, X * 2)


def test_debug_array_conversion(report):
    partita.debug_array_conversion(True)
    assert float(np.sum(matrix(X) * 0)) == 0 and matrix(X).toNumPy().shape == X.shape
    with pytest.raises(RuntimeError, match="converted"):
        np.median(matrix(X))


def test_the_callers_arrays_are_copied(either_path):
    data, row, stored = X.copy(), np.ones(10), sp.csr_array(X)
    pending = matrix(data) * row + data - matrix(stored)
    data[:], row[:], stored.data[:] = 0, 0, 0
    pending.toNumPy()[:] = 0
    np.asarray(pending)[:] = 0
    assert_array_equal(pending, X)
    assert float((matrix(data) * 2).sum()) == 0


def test_a_shared_array_is_never_written(either_path):
    data = X.copy()
    m = matrix(data, copy=False)
    assert np.shares_memory(np.asarray(m, copy=False), data)
    m[0, 0] = 7
    assert_array_equal(data, X)


def test_assignment_leaves_earlier_expressions(either_path):
    m = matrix(X)
    earlier = [m * 2, m.T, m[:1500, :], m.copy(), matrix(m), np.asarray(m, copy=False), m.sum()]
    m[0, 0] = 100
    for found, expected in zip(earlier, [X * 2, X.T, X[:1500], X, X, X, X.sum()], strict=True):
        assert_allclose(found, expected)
    del earlier, found
    for value in (1, 2):  # now in place, which must not revive a remembered sum
        m[0, 0] = value
        assert float(m.sum()) == pytest.approx(X.sum() - X[0, 0] + value)


def test_assignment_does_not_copy_each_time(either_path):
    m = partita.full(X.shape, 0)
    m[0, 0] = 1
    cells = weakref.ref(m.__partita_block__())
    for row in range(1, 50):
        m[row, :] = m[row - 1, :] + 1
    assert cells() is m.__partita_block__() and float(m[49, 0]) == 50


def test_a_long_loop_takes_constant_memory(report):
    def steps(count):
        nonlocal m, total
        for step in range(count):
            m = m * 0.5 + step
            total = total + step
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    m, total = matrix(X), matrix(X).sum()
    steps(200)
    tracemalloc.start()
    try:
        settled, later = steps(200), steps(1000)
    finally:
        tracemalloc.stop()
    assert later < settled + 300_000
    assert_allclose(m, np.full(X.shape, 2 * 998.0))


def test_threads_share_matrices(report):
    shared, board = matrix(X) * 1, partita.full((8, 200), 0)

    def work(worker):
        for step in range(30):
            unused = [shared + k for k in range(5)]
            board[worker, step] = ((shared + step) * worker).sum()
            del unused

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert_allclose(board[:, :30], np.outer(np.arange(8), X.sum() + X.size * np.arange(30)))


def test_workspaces_mix(report):
    ours = matrix(X) * 1
    with using(Workspace()):
        theirs = matrix(X) * 2
    assert float((ours + theirs).sum()) == pytest.approx(3 * X.sum())
    theirs[0, 0] += 1
    assert float((ours + theirs).sum()) == pytest.approx(3 * X.sum() + 1)


def test_matrices_pass_to_and_from_scripts(either_path):
    m = matrix(X) * 2
    result = MLContext().execute(dml("Z = A; A[1, 1] = 0").input(A=m).output("Z")).get("Z")
    assert_array_equal(m, 2 * X)
    m[0, 0] = 5
    back = matrix(result)
    back[1, 1] = 5
    assert_array_equal(result, 2 * X)
    assert_array_equal(matrix(X) + result, 3 * X)


def test_a_seed_gives_the_matrix_of_rand(either_path):
    script = dml("R = rand(rows=20, cols=3, min=1, max=2, seed=7)").output("R")
    assert_array_equal(partita.random.uniform(1, 2, (20, 3), seed=7), MLContext().execute(script).get("R"))


def test_the_operation_of_a_ufunc_can_be_sent_to_a_worker():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).eager(3.0, 4.0))"
    sent = pickle.dumps(operation_of(np.hypot))
    assert subprocess.check_output([sys.executable, "-c", code], input=sent).strip() == b"5.0"
