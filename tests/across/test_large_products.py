import os
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from mock_cluster import MockCluster
from numpy.testing import assert_allclose
from random_programs import Program, check

from partita import MLContext, dml
from partita.dataset.matrix import assemble, distribute, even_bounds
from partita.dataset.runtime import PRODUCT_STRATEGIES, Runtime
from partita.engines.threads import Threads
from partita.graph import products as fused
from partita.plan.across import layouts
from partita.plan.across.products import predict
from partita.plan.across.strategies import STRATEGIES
from partita.plan.across.tiles import Stage, run_stages
from partita.traffic import measure_traffic


def random_block(rng, shape, density=None):
    if density is None:
        return rng.normal(size=shape)
    return scipy.sparse.csr_array(rng.normal(size=shape) * (rng.random(shape) < density))


def dense(block):
    return block.toarray() if scipy.sparse.issparse(block) else block


def multiplied(runtime, strategy, factors, flips=(False, False), bounds=None):
    """The product, the traffic that was predicted for it, and what it caused."""
    stages = []
    for block, flipped in zip(factors, flips, strict=True):
        if flipped:
            block = block.T.tocsr() if scipy.sparse.issparse(block) else block.T
        rows = block.shape[0]
        own = bounds(rows) if bounds else even_bounds(runtime, rows, dense(block).nbytes)
        stages.append(Stage.of(distribute(runtime.engine, block, own), flipped))
    predicted, plan = predict(runtime, *stages)[strategy]
    with measure_traffic() as traffic:
        result = assemble(*run_stages(plan), plan[-1].density is not None)
    return dense(result.collect()), predicted, traffic


def test_the_runtime_accepts_each_strategy_and_no_other():
    assert tuple(STRATEGIES) == PRODUCT_STRATEGIES
    with pytest.raises(ValueError, match=r"product must be one of broadcast, .*, not 'strassen'"):
        MLContext(product="strassen")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_any_shapes_slots_layouts_and_storage(rng, strategy):
    def uneven(rows):
        return (0, *sorted(rng.integers(0, rows + 1, rng.integers(0, 6)).tolist()), rows)

    for case in range(32):
        slots = (1, 2, 3, 4, 6, 9, 5)[case % 7]
        engine = (
            Threads(slots) if case % 5 == 0 else MockCluster(slots, loss=0.2 * (case % 3 == 0), seed=case)
        )
        rows, inner, cols = rng.choice([1, 2, 7, 20, 33], 3)
        a = random_block(rng, (rows, inner), 0.3 if case & 1 else None)
        b = random_block(rng, (inner, cols), 0.3 if case & 2 else None)
        runtime = Runtime(engine, partition_bytes=1500)
        result, _, _ = multiplied(runtime, strategy, (a, b), (bool(case & 4), bool(case & 8)), uneven)
        assert_allclose(result, dense(a) @ dense(b), atol=1e-12, err_msg=f"case {case}")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_only_a_sparse_zero_annihilates(rng, strategy):
    a, b = random_block(rng, (12, 10), 0.2), rng.normal(size=(10, 9))
    b[3, 4], b[7, 1] = np.nan, np.inf
    for left in (a, a.toarray()):
        result, _, _ = multiplied(Runtime(MockCluster(4), partition_bytes=300), strategy, (left, b))
        with np.errstate(invalid="ignore"):
            assert_allclose(result, left @ b, atol=1e-12)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("slots", "flips", "density"),
    [
        (4, (False, False), None),
        (3, (True, False), None),
        (6, (False, True), None),
        (4, (False, False), 0.04),
    ],
)
def test_the_prediction_is_what_moves(rng, strategy, slots, flips, density):
    factors = random_block(rng, (600, 500), density), random_block(rng, (500, 400), density)
    runtime = Runtime(MockCluster(slots), partition_bytes=300_000)
    _, predicted, traffic = multiplied(runtime, strategy, factors, flips)
    assert traffic.bytes_shuffled == pytest.approx(predicted, rel=0.02 if density is None else 0.1)
    assert traffic.bytes_loaded == 0
    assert traffic.bytes_returned < 30_000


@pytest.mark.parametrize("fixture", ["spark", "dask_client"])
def test_the_prediction_holds_on_real_engines(request, rng, fixture):
    runtime = Runtime(request.getfixturevalue(fixture), partition_bytes=1_000_000)
    a, b = random_block(rng, (500, 400)), random_block(rng, (400, 300))
    for strategy in STRATEGIES:
        result, predicted, traffic = multiplied(runtime, strategy, (a, b))
        assert_allclose(result, a @ b, atol=1e-11)
        assert traffic.bytes_shuffled == pytest.approx(predicted, rel=0.02)
        assert traffic.bytes_returned < 30_000


def test_a_broadcast_reaches_each_slot_once(rng):
    a, b = random_block(rng, (2000, 200)), random_block(rng, (200, 200))
    _, predicted, traffic = multiplied(Runtime(MockCluster(4), partition_bytes=100_000), "broadcast", (a, b))
    assert predicted == 3 * b.nbytes == pytest.approx(traffic.bytes_shuffled, rel=0.01)


@pytest.fixture
def nothing_fuses(monkeypatch):
    monkeypatch.setattr(fused, "_LARGEST_FACTOR", 0)
    monkeypatch.setattr(fused, "_LARGEST_PARTIAL", 0)


@pytest.mark.parametrize(
    ("expression", "shapes", "chosen"),
    [
        ("a %*% b", [(900, 20), (20, 20)], "broadcast"),
        ("t(a) %*% b", [(900, 20), (900, 20)], "columns-by-rows"),
        ("a %*% b", [(90, 90), (90, 90)], "summa"),
    ],
)
def test_the_planner_picks_the_least_traffic(runner, rng, capsys, nothing_fuses, expression, shapes, chosen):
    run = runner(MockCluster(9), partition_bytes=20_000)
    run.context.setExplain(True)
    a, b = (rng.normal(size=shape) for shape in shapes)
    assert_allclose(run(expression, a=a, b=b), (a.T if "t(a)" in expression else a) @ b, atol=1e-11)
    assert (
        f"product by {chosen}: it moves least between workers; predicted: {chosen} "
        in capsys.readouterr().out
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_forced_strategy_takes_products_from_passes(rng, capsys, strategy):
    a, b = rng.normal(size=(600, 500)), rng.normal(size=(500, 510))
    script = dml("c = a %*% b; d = t(a) %*% a; e = a %*% b[, 1]").input(a=a, b=b).output("c", "d", "e")
    results = MLContext(product=strategy).setExplain(True).execute(script)
    for name, wanted in ("c", a @ b), ("d", a.T @ a), ("e", a @ b[:, :1]):
        assert_allclose(results.get(name).toNumPy(), wanted, atol=1e-10)
    assert capsys.readouterr().out.count(f"product by {strategy}: it was asked for") == 2


@pytest.mark.parametrize("density", [None, 0.2])
def test_no_transpose_is_built(run, rng, monkeypatch, nothing_fuses, small_sparse, gathered, density):
    monkeypatch.delattr(layouts, "transposed")
    a, b = random_block(rng, (40, 30), density), random_block(rng, (50, 30), density)
    assert_allclose(run("a %*% t(b)", a=a, b=b), dense(a @ b.T), atol=1e-12)
    assert_allclose(run("t(a) %*% a", a=a), dense(a.T @ a), atol=1e-12)
    assert gathered == []


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_product_beyond_memory(strategy):
    text = """
        A = rand(rows=1000, cols=1000, seed=1)
        B = rand(rows=1000, cols=1000, seed=2)
        result = sum((A %*% B) ^ 2)
    """
    script = dml(text).output("result")
    wanted = MLContext().execute(script).get("result")
    context = MLContext(runtime=Runtime(Threads(2), memory="2MB", product=strategy, partition_bytes=400_000))
    tracemalloc.start()
    try:
        assert context.execute(script).get("result") == pytest.approx(wanted, rel=1e-12)
        assert tracemalloc.get_traced_memory()[1] < 6_000_000  # each matrix takes 8 MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("inside", ["u %*% t(v)", "exp(u %*% t(v)) - w", "t(v %*% t(u)) * w[, 1] + w[1, ]"])
def test_a_sparse_mask_stays_on_the_engine(run, eager, rng, small_sparse, gathered, inside):
    inputs = {"s": random_block(rng, (70, 50), 0.1), "w": rng.normal(size=(70, 50))}
    inputs |= {"u": rng.normal(size=(70, 3)), "v": rng.normal(size=(50, 3))}
    assert_allclose(run(f"s * ({inside})", **inputs), eager(f"s * ({inside})", **inputs), atol=1e-12)
    assert all(min(shape) <= 3 and max(shape) <= 70 for shape in gathered)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_random_programs_with_a_forced_strategy(small_sparse, strategy):
    count = 4 * int(os.environ.get("PARTITA_FUZZ", "1"))
    first = count * PRODUCT_STRATEGIES.index(strategy)
    for seed in range(first, first + count):
        program = Program(seed, (9, 17, 65)[seed % 3], [3 + seed % 7, 5], sparse=seed % 2 == 1)
        settings = {
            "lazy_cells": (0, 20)[seed // 2 % 2],
            "driver_bytes": 0,
            "partition_bytes": 1000,
            "native": False,
        }
        context = MLContext(runtime=Runtime(MockCluster(1 + seed % 4), product=strategy, **settings))
        results = context.execute(
            dml("\n".join(program.dml)).input(**program.inputs).output(*program.outputs)
        )
        compared, _ = check(program, {name: results.get(name).toNumPy() for name in program.outputs})
        assert compared, f"seed {seed}"


@pytest.mark.parametrize(("density", "cols"), [(0.001, 20), (None, 4)])
def test_a_right_factor_beyond_the_budget_is_never_needed_whole(rng, density, cols):
    left, right = random_block(rng, (5, 40_000), density), rng.normal(size=(40_000, cols))
    context = MLContext(runtime=Runtime(memory="1MB", lazy_cells=1000))
    script = dml("C = A %*% (B + 1)").input(A=left, B=right).output("C")
    assert_allclose(context.execute(script).get("C").toNumPy(), left @ (right + 1), atol=1e-9)


def test_selecting_a_few_rows_by_a_product_does_not_gather_the_matrix(rng):
    left, right = random_block(rng, (10, 40_000), 0.0001), rng.normal(size=(40_000, 20))
    context = MLContext(runtime=Runtime(MockCluster(2), driver_bytes=1_000_000))
    results = context.execute(dml("C = A %*% (B + 1)").input(A=left, B=right).output("C"))
    assert_allclose(results.get("C").toNumPy(), left @ (right + 1))
    assert results.traffic.bytes_moved < right.nbytes / 20


@pytest.mark.parametrize(("density", "rows", "cols"), [(0.01, 50, 3000), (None, 400, 300)])
def test_partials_that_would_overflow_the_budget_are_not_made(rng, capsys, density, rows, cols):
    left, right = random_block(rng, (rows, cols), density), rng.normal(size=(rows, 200))
    context = MLContext(runtime=Runtime(memory="1MB", lazy_cells=1000)).setExplain(True)
    script = dml("C = t(A) %*% (B + 1)").input(A=left, B=right).output("C")
    assert_allclose(context.execute(script).get("C").toNumPy(), left.T @ (right + 1), atol=1e-9)
    assert "the result of a product by" in capsys.readouterr().out
