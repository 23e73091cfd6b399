"""Each operation and each rewrite rule against NumPy, on random dense and sparse inputs, on every engine."""

import os

import numpy as np
import pytest
import scipy.sparse
from mock_cluster import MockCluster
from random_programs import BITWISE, OF_EXACT, OF_EXACT_TO_INEXACT, SMOOTH, SUMMARIES, TESTS, Program, check

from partita import MLContext, dml
from partita.blocks import matrices
from partita.dataset.runtime import Runtime
from partita.engines.local import Local
from partita.engines.threads import Threads
from partita.graph import aggregates, cellwise, products, sparsity, structure
from partita.graph.operation import Operation
from partita.plan import planner
from partita.plan.large_products import TIMES_TRANSPOSE
from partita.plan.rewriting import RULES

SCALE = int(os.environ.get("PARTITA_FUZZ", "1"))

DECLARED = {
    value
    for module in (aggregates, cellwise, products, sparsity, structure)
    for value in vars(module).values()
    if isinstance(value, Operation)
}
# N and M hold NaN and infinities. U and the narrow ones are dense, whatever the others are.
SHAPES = {**dict.fromkeys("XYNMU", (65, 6)), "W": (6, 6), "w": (6, 1), "u": (65, 1)}
DRAWS = [f"rand(rows=65, cols=6, pdf='{pdf}', seed=1)" for pdf in ("uniform", "normal", "poisson")]
EXTREMES = [(f"{name}({{}}, {{}})", f"np.{name}imum({{}}, {{}})") for name in ("min", "max")]

FORMS = [
    *((dml.format("N"), numpy.format("N")) for dml, numpy in SMOOTH + OF_EXACT + OF_EXACT_TO_INEXACT),
    *((dml.format("N", "M"), numpy.format("N", "M")) for dml, numpy in TESTS + BITWISE + EXTREMES),
    *(
        (f"as.matrix({name}(N){')' * name.count('(')})", numpy.format("N").replace("AXIS", str(axis)))
        for names, numpy, _ in SUMMARIES[1:]
        for name, axis in zip(names.split(), (None, 1, 0), strict=True)
    ),
    *((text, f'eagerly("{text}")') for text in DRAWS),
    ("rowIndexMax(N)", "last_index(N, 1)"),
    ("rowIndexMin(N)", "last_index(N, -1)"),
    ("ifelse(X, N, M)", "np.where(X, N, M)"),
    ("-X * Y - X ^ 3", "-X * Y - X ** 3"),
    ("X ^ 1", "X"),
    ("t(t(X))", "X"),
    ("t(matrix(2, 65, 6)) + t(Y)", "2 + Y.T"),
    ("t(X) + t(Y)", "X.T + Y.T"),
    ("rbind(t(X), t(Y))", "np.vstack([X.T, Y.T])"),
    ("rbind(X, Y)", "np.vstack([X, Y])"),
    ("cbind(X + 1, Y)[, 2:9]", "np.hstack([X + 1, Y])[:, 1:9]"),
    ("rowSums(t(X))", "X.sum(0)[:, None]"),
    ("t(X) %*% Y", "X.T @ Y"),
    ("W %*% t(X)", "W @ X.T"),
    ("(X %*% t(U)) %*% u", "X @ U.T @ u"),
    ("as.matrix(sum(t(U) %*% X))", "(U.T @ X).sum(keepdims=True)"),
    ("rowSums(X %*% t(U))", "(X @ U.T).sum(1)[:, None]"),
    ("diag(X %*% t(U))", "np.diag(X @ U.T)[:, None]"),
    ("diag(abs(X %*% t(Y)))", "abs(np.diag(X @ Y.T))[:, None]"),
    ("u %*% t(w)", "u @ w.T"),
    ("t(X %*% w) %*% u", "(X @ w).T @ u"),
    ("cbind(X, Y) %*% rbind(w, w)", "(X + Y) @ w"),
    ("t(cbind(X, Y)) %*% u", "np.hstack([X, Y]).T @ u"),
    ("X * (U %*% W + u)", "X * (U @ W + u)"),
    ("table(1, 2, 1, 6) %*% t(colMaxs(N))", "N[:, 1:2].max(0, keepdims=True)"),
    ("Y[1:30, ] %*% t(cumsum(U + 1))", "Y[:30] @ (U + 1).cumsum(0).T"),
]


class Form(Program):
    def __init__(self, text, numpy, seed, sparse):
        random = np.random.default_rng(seed)
        self.dml, self.numpy, self.outputs = [f"r = {text}"], [f"r = noisy({numpy})"], ["r"]
        self.inputs = {}
        for name, shape in SHAPES.items():
            x, thinned = random.integers(-3, 4, shape).astype(float), sparse and name in "XYNM"
            x = np.where(random.random(shape) < 0.2, x, 0.0) if thinned else x
            if name in "NM":
                x[random.integers(65, size=3), [0, 2, 2]] = np.nan, np.inf, -np.inf
            self.inputs[name] = scipy.sparse.csr_array(x) if thinned else x


@pytest.fixture(autouse=True)
def small_sparse_matrices(monkeypatch):
    monkeypatch.setattr(matrices, "SPARSE_FROM_CELLS", 20)
    monkeypatch.setattr(matrices, "SPARSE_BELOW_DENSITY", 0.4)


@pytest.fixture
def ran(monkeypatch):
    """The operations, and the names of the rules, behind every node that is computed."""
    seen, sweep, evaluate = set(), planner.sweep, planner.Planner._evaluate

    def note(nodes):
        seen.update(each for node in nodes for each in (node.op, *node.rules))

    monkeypatch.setattr(
        planner, "sweep", lambda *given, **how: note(given[1].members) or sweep(*given, **how)
    )
    monkeypatch.setattr(planner.Planner, "_evaluate", lambda self, node: note([node]) or evaluate(self, node))
    return seen


def tour(runtime, forms, seed):
    context = MLContext(runtime=runtime)
    for text, numpy in forms:
        for sparse in (False, True):
            form = Form(text, numpy, seed, sparse)
            results = context.execute(dml(form.dml[0]).input(**form.inputs).output("r"))
            compared, cells = check(form, {"r": results.get("r").toNumPy()})
            assert compared > cells / 2, text


def on(engine, native):
    return Runtime(engine, lazy_cells=100, driver_bytes=0, partition_bytes=2000, native=native)


RUNTIMES = {
    "native": lambda seed: Runtime(lazy_cells=100),
    "tiled NumPy": lambda seed: Runtime(lazy_cells=100, native=False),
    "spilled": lambda seed: on(Local(Threads(2), 0), seed % 2),
    "losing workers": lambda seed: on(MockCluster(3, 0.15, seed), seed % 2),
}


@pytest.mark.parametrize("place", RUNTIMES)
def test_every_operation_and_rule(place, ran):
    for seed in range(SCALE):
        tour(RUNTIMES[place](seed), FORMS, seed)
    # Rules replace these, so they run only as written.
    summaries = [form for form in FORMS if any(word in form[0].lower() for word in ("mean", "var", "index"))]
    as_written = RUNTIMES[place](0)
    as_written.disabled_rules = frozenset(RULES)
    tour(as_written, summaries, 0)
    wanted = {*DECLARED, *RULES, *[TIMES_TRANSPOSE] * (as_written.driver_bytes == 0)}
    assert not wanted - ran


def test_eagerly():
    for seed in range(SCALE):
        tour(Runtime(lazy_cells=10**9), FORMS, seed)


@pytest.mark.parametrize(("engine", "first"), [("spark", 0), ("dask_client", 1)])
def test_on_a_cluster(engine, first, request):
    """A job is slow, so it takes a PARTITA_FUZZ of 30 to run all the forms here."""
    step = -(-30 // SCALE)
    tour(on(request.getfixturevalue(engine), True), FORMS[first % step :: step], first)
