"""What cannot fit is refused where it is written, before memory or disk is spent on it."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

import partita
from partita import MLContext, PartitaError, dml
from partita.arrays import Workspace, using
from partita.blocks import room
from partita.dataset.runtime import Runtime

MACHINE = 40_000_000
IMAGE = "input_shape=[1, 1, 1, 1], filter_shape=[1, 1, 1, 1]"

BEYOND_THE_BUDGET = [
    *(
        f"x = {name}(rand(rows=1e6, cols=1e6))"
        for name in ("inv", "det", "cholesky", "svd", "eigen", "as.frame")
    ),
    "x = inv(t(matrix(1, 1e6, 1e6)))",
    "x = solve(diag(v), v)",
]
BEYOND_THE_DISK = [
    "x = seq(1, 1e13)",
    "x = matrix(1, 1e6, 1e6)",
    'x = outer(v, t(v), "<")',
    "x = cumsum(v %*% t(v))",
    "X = matrix(1, 4e4, 130); K = X %*% t(X); x = K[3, ]",
    "x = rand(rows=1e9, cols=1e6, sparsity=0.01)",
    "x = lower.tri(target=diag(v))",
    "x = diag(v) + 1",
    "x = table(seq(1, 1e6) * 1e6, 1)",
]
BEYOND_THE_MACHINE = [
    *(f"x = {name}(Q)" for name in ("inv", "qr", "lu", "eigen", "svd", "sqrtMatrixJava", "fft")),
    "x = matrix(1, 1, 1e8)",
    "x = colSums(rand(rows=2, cols=1e8))",
    "x = matrix(0, 0, 1e12)",
    "x = matrix(0, 1e5, 0) %*% matrix(0, 0, 1e5)",
    "x = table(1e9, 1)",
    "x = table(1e9, 2)",
    "x = matrix(diag(v), 1e10, 1)",
    "S = table(v, 1, 1e5, 100); x = S %*% t(S)",
    'x = aggregate(target=v, groups=v * 1e6, fn="sum")',
    "x = sample(1e10, 1e9)",
    "x = sample(1e10, 1e9, TRUE)",
    'x = einsum("i,j->ij", v, v)',
    "[x, y] = stft(t(v), 50000, 49999)",
    f"x = conv2d(v[1], v[1], padding=[1e5, 1e5], {IMAGE})",
    f"x = conv2d(v, v[1], padding=[20, 20], {IMAGE})",
    "O = matrix(0, 1, 100); x = lstm(t(v), matrix(0, 101, 400), matrix(0, 1, 400), O, O, FALSE)",
    'x = frame("a", 1e6, 1e6)',
    'x = frame("a", 0, 1e9)',
    "x = t(as.frame(rbind(v, v)))",
    "x = as.frame(v) == as.frame(t(v[1:5000]))",
    "x = list(1); for (i in 1:100) x = list(x, x); x = toString(x)",
]


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(room, "machine_memory", lambda: MACHINE)
    monkeypatch.setattr(room, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**10))


def refusal(statement):
    inputs = {"v": np.arange(1.0, 100_001), "Q": np.zeros((1100, 1100))}
    script = dml(f"# a comment\n{statement}").input(**inputs).output("x")
    with pytest.raises(PartitaError) as caught:
        MLContext(memory=MACHINE // 2).execute(script)
    assert caught.value.position.line == 2
    return caught.value.message


@pytest.mark.parametrize(
    ("statement", "limit"),
    [
        *((statement, "the memory budget is 20.0 MB") for statement in BEYOND_THE_BUDGET),
        *((statement, "have room for 10.0 GB") for statement in BEYOND_THE_DISK),
        *((statement, "this process can have 40.0 MB") for statement in BEYOND_THE_MACHINE),
    ],
)
def test_what_cannot_fit_is_refused(statement, limit, small_machine):
    assert limit in refusal(statement)


def test_a_sparse_product_whose_terms_coincide_is_not_refused(small_machine):
    blocks = scipy.sparse.kron(scipy.sparse.eye_array(40), np.ones((50, 50)), format="csr")
    assert MLContext().execute(dml("x = max(S %*% S)").input(S=blocks).output("x")).get("x") == 50


@pytest.mark.parametrize(
    "statement",
    [
        'x = "a"; while (TRUE) x = x + x',
        'x = "a"; while (TRUE) x = append(x, x)',
        'x = "a"; while (TRUE) x = x + x + sum(v)',
        "x = toString(v %*% t(v), rows=-1, cols=-1)",
        "x = toString(as.frame(v), rows=-1)",
    ],
)
def test_strings_have_a_limit(statement, monkeypatch):
    monkeypatch.setattr(room, "LONGEST_STRING", 10_000)
    assert "at most 10,000 characters" in refusal(statement)


@pytest.mark.parametrize(
    "work",
    [
        lambda v: partita.full((1e6, 1e6), 1).toNumPy(),
        lambda v: (v @ v.T).eval(),
        lambda v: partita.solve(v - v.T, v),
        lambda v: (v @ v.T).cumsum(axis=0),
        lambda v: partita.matrix(scipy.sparse.eye_array(100_000)).toNumPy(),
        lambda v: partita.matrix(np.ones((1, 10_000)))[np.zeros(10_000, int), :],
    ],
)
def test_the_python_matrix_has_the_same_limits(work, small_machine):
    with using(Workspace(Runtime(memory=MACHINE // 2))), pytest.raises(room.TooLarge):
        work(partita.matrix(np.arange(100_000.0)))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce this cap")
def test_a_cap_on_the_process_is_its_memory():
    code = """if True:
        import resource
        from partita.blocks.room import machine_memory
        resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
        print(machine_memory())
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "500000000\n"
