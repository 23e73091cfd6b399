import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from mock_cluster import MockCluster
from scipy import sparse

import partita
from partita import Dataset, MLContext, PartitaError, dml, measure_traffic, traffic_growth
from partita.engines.threads import Threads

X = np.random.default_rng(0).normal(size=(200, 4))
Y = X @ [1, -2, 3, 0.5]


def add(a, b):
    return a + b


@pytest.fixture
def data(runtime):
    return Dataset.from_arrays(X, Y, ids=np.arange(200), partitions=7, engine=runtime)


def test_partials_merge_in_order_and_in_the_same_tree_on_every_engine(data):
    tree = data.compute(lambda p: p.index, lambda a, b: (a, b))
    assert tree == (((0, 1), (2, 3)), ((4, 5), 6))
    assert (
        Dataset.from_arrays(X, partitions=7, engine=Threads(5)).compute(lambda p: p.index, lambda *ab: ab)
        == tree
    )


def test_a_partial_of_none_is_skipped_but_a_merge_may_not_give_one(data):
    assert data.compute(lambda p: p.index if p.index % 3 == 0 else None, add) == 9
    assert data.compute(lambda p: None, add) is None
    with pytest.raises(PartitaError, match="reduce returned None"):
        data.compute(lambda p: {p.index}, lambda a, b: a.update(b))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
def test_a_function_cannot_change_the_data(runtime, form):
    features, labels = form(X), Y.copy()
    data = Dataset.from_arrays(features, labels, labels, ids=labels, partitions=2, engine=runtime)
    cells = (lambda p: p.X.data) if form is sparse.csr_array else (lambda p: p.X)
    for pick in (cells, lambda p: p.y, lambda p: p.weights, lambda p: p.ids, lambda p: p.column("y")):
        with pytest.raises(ValueError, match="read-only"):
            data.compute(lambda p, pick=pick: pick(p).fill(0))
    np.asarray(data).fill(0)
    np.testing.assert_array_equal(np.asarray(data), X)
    assert labels.flags.writeable


def test_maps_and_filters_run_inside_the_next_pass(data):
    with measure_traffic() as traffic:
        chosen = data.map(lambda p: p.X * 2).filter(lambda p: p.y > 0).map(lambda p: p.X[:, :2] + 1)
        assert traffic.passes == 0
        total = chosen.compute(lambda p: p.X.sum(axis=0), add)
    assert traffic.passes == chosen.traffic.passes == 1
    np.testing.assert_allclose(total, (2 * X[Y > 0, :2] + 1).sum(axis=0))
    assert chosen.shape == ((Y > 0).sum(), 2)


def test_filtered_rows_are_numbered_afresh_when_a_function_asks(data):
    def numbered(part):
        try:
            return part.start + np.arange(len(part))
        except Exception:
            return np.zeros(len(part))

    odd = data.filter(lambda p: p.y > 0).filter(lambda p: numbered(p) % 2 == 1).map(numbered, "row")
    frame = odd.to_pandas()
    assert list(frame["id"]) == list(np.flatnonzero(Y > 0)[1::2])
    assert list(frame["row"]) == list(range(len(frame)))


def test_a_map_gives_text_columns_or_a_new_part(data):
    signs = data.filter(lambda p: p.ids > 100).map(lambda p: np.array(["+" if y > 0 else "-" for y in p.y]))
    assert list(np.asarray(signs)) == ["+" if y > 0 else "-" for y in Y[101:]]
    table = data.map(lambda p: p.replace(X={"a": p.X[:, 0], "big": p.y > 0}, y=None, weights=p.ids * 2))
    expected = pd.DataFrame({"id": range(200), "a": X[:, 0], "big": Y > 0, "weight": np.arange(200) * 2})
    pd.testing.assert_frame_equal(table.to_pandas(), expected)


def test_a_map_sees_the_values_of_when_it_was_made(data):
    w, settings, results = np.ones(4), {"shift": 0}, []
    for scale in range(3):
        results.append(data.map(lambda p: scale * p.X @ w + settings["shift"]))  # noqa: B023
        w -= 0.25
        settings["shift"] += 1
    for scale, result in enumerate(results):
        np.testing.assert_allclose(np.asarray(result), scale * X.sum(axis=1) * (1 - scale / 4) + scale)


def test_a_seeded_filter_keeps_the_same_rows_at_each_pass(data):
    generator = np.random.default_rng(0)
    sample = data.filter(lambda p: generator.random(len(p)) < 0.5)
    assert sample.compute(lambda p: list(p.ids), add) == sample.compute(lambda p: list(p.ids), add)


def test_a_cached_map_does_not_run_again(tmp_path):
    def logged(part):
        with open(tmp_path / "calls", "a") as calls:
            calls.write(".")
        return part.X

    cached = Dataset.from_arrays(X, partitions=3).map(logged).cache()
    np.testing.assert_array_equal(np.asarray(cached), np.asarray(cached))
    assert (tmp_path / "calls").read_text() == "..."


def test_a_small_budget_spills_and_limits_what_is_collected():
    large = np.random.default_rng(0).normal(size=(40_000, 10))
    doubled = Dataset.from_arrays(large, memory="2MB").map(lambda p: 2 * p.X).cache()
    assert 0 < doubled.runtime.engine.store.used <= 1e6
    np.testing.assert_allclose(doubled.compute(lambda p: p.X.sum(axis=0), add), 2 * large.sum(axis=0))
    np.testing.assert_array_equal(np.asarray(doubled.map(lambda p: p.X[:, 0])), 2 * large[:, 0])
    with pytest.raises(PartitaError, match="40,000 rows is needed whole"):
        np.asarray(doubled)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda d: d.map(lambda p: p.X[1:]).cache(), "a map keeps every row"),
        (lambda d: d.map(lambda p: None).cache(), "returned None"),
        (lambda d: d.map(lambda p: p.X[:, : 1 + p.index % 2]).cache(), "features of one partition: "),
        (lambda d: d.map(lambda p: p.X, ["a"]).cache(), "4 columns for 1 names"),
        (lambda d: d.map(lambda p: p.y, "y").to_pandas(), "more than one column is named 'y'"),
        (lambda d: d.filter(lambda p: p.ids).cache(), "a boolean for each"),
        (lambda d: d.map(lambda p, lock=threading.Lock(): p.X), "must be picklable"),  # noqa: B008
        (lambda d: d.map(3), "must be a function"),
        (lambda d: d.select("z"), "no column 'z'"),
        (lambda d: d.partition_by("z"), "no column 'z'"),
        (lambda d: d.state().update(lambda p, old: 1), r"must return \(new state, partial\)"),
    ],
)
def test_misuse_is_named(run, message):
    with pytest.raises(PartitaError, match=message):
        run(Dataset.from_arrays(X, Y, ids=np.arange(200), partitions=3))


def test_steps_agree_with_numpy_while_the_caller_changes_what_they_close_over(data):
    residuals, change, w = data.state(lambda p: p.y), np.zeros(4), np.zeros(4)

    def step(part, old):
        new = old - part.X @ change
        return new, part.X.T @ new

    for _ in range(30):
        change[:] = residuals.update(step, add) / 400
        w += X.T @ (Y - X @ w) / 400
        if isinstance(engine := data.runtime.engine, MockCluster) and residuals.version % 7 == 0:
            engine.lose(residuals.version % 3)
    assert residuals.version == 30
    np.testing.assert_allclose(
        np.asarray(residuals.map(lambda p, r: r - p.X @ change)), Y - X @ w, atol=1e-12
    )


def test_a_step_that_fails_commits_nothing(data):
    state = data.state(lambda p: {"seen": [], "sums": np.zeros(1)})

    def step(part, old, fails):
        old["seen"].append(part.index)
        if part.index == fails:
            raise KeyError("mine")
        return old, None

    with pytest.raises(KeyError, match="mine") as caught:
        state.update(lambda p, old: step(p, old, 5))
    assert "in partition 5" in caught.value.__notes__
    with pytest.raises(ValueError, match="read-only"):
        state.update(lambda p, old: (old["sums"].fill(1), None))
    assert (state.version, state.compute(lambda p, old: old["seen"], add)) == (0, [])
    state.update(lambda p, old: step(p, old, None))
    assert state.compute(lambda p, old: old["seen"], add) == list(range(7))


def test_versions_are_independent_of_each_other_and_of_partials(data):
    state = data.state()
    for partial in state.update(lambda p, old: (ones := np.ones(len(p)), ones)):
        partial += 5
    earlier, column = state.copy(), state.map(lambda p, value: value)
    state.update(lambda p, old: (old + 1, None))
    assert [one.compute(lambda p, value: value.sum(), add) for one in (earlier, state)] == [200, 400]
    assert np.asarray(column).sum() == 200


@pytest.mark.parametrize("key", ["city", "n", "day", ["city", "n"], lambda p: p.ids % 4])
def test_partition_by_collocates_rows_and_keeps_them_whole(runtime, key):
    ids = np.arange(60)
    frame = pd.DataFrame(
        {
            "id": ids,
            "city": np.array(["Oslo", "Rome", None, "Åre", ""])[ids % 5],
            "n": pd.array([None if i == 7 else i % 6 for i in ids], "Int64"),  # a gap in one partition only
            "day": pd.to_datetime(ids % 9, unit="D"),
        }
    )
    data = Dataset.from_frame(frame, ids="id", partitions=4, engine=runtime)
    found = (
        data.partition_by(key, 11)
        .map(lambda p: p.table.append_column("home", [[p.index] * len(p)]))
        .to_pandas()
    )
    groups = found.groupby(found["id"] % 4 if callable(key) else key, dropna=False)
    assert set(groups["home"].nunique()) == {1} and found["home"].nunique() > 2
    assert found.groupby("home")["id"].is_monotonic_increasing.all()
    pd.testing.assert_frame_equal(found.sort_values("id", ignore_index=True)[list(frame)], data.to_pandas())


def test_equal_keys_of_other_types_meet():
    def homes(keys):
        data = Dataset.from_arrays(np.zeros(4), keys, ids=range(4)).partition_by("y", 16)
        return data.compute(lambda p: list(p.ids))

    assert homes([0.0, 1.0, 2.0, np.nan]) == homes([-0.0, True, 2, None]) == homes([-0.0, 1, 2, -np.nan])


def test_the_hash_is_the_same_in_every_process():
    code = (
        "from partita import Dataset\n"
        "print(Dataset.from_arrays(range(26), list('abcdefghijklmnopqrstuvwxyz')).partition_by('y', 7).sizes)"
    )
    runs = [
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    ]
    assert runs[0] == runs[1]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
def test_features_are_a_matrix_for_scripts(runtime, form):
    data = Dataset.from_arrays(form(X), Y, partitions=7, engine=runtime).filter(lambda p: p.y > -9)
    script = dml("w = solve(t(X) %*% X, t(X) %*% y)").input(X=data, y=data.map(lambda p: p.y)).output("w")
    w = MLContext(runtime=runtime).execute(script).get("w").toNumPy()
    np.testing.assert_allclose(w.ravel(), [1, -2, 3, 0.5])


@pytest.mark.parametrize("engine", [lambda: None, lambda: MockCluster(3)])
@pytest.mark.parametrize("density", [1, 0.01])
def test_a_matrix_of_features_does_not_pass_through_the_driver(engine, density):
    engine, cells = engine(), sparse.random_array((20_000, 40), density=density, rng=np.random.default_rng(0))
    data = Dataset.from_arrays(cells if density < 1 else cells.toarray(), partitions=4, engine=engine)
    with measure_traffic() as traffic:
        in_script = MLContext(engine).execute(dml("s = sum(X * X)").input(X=data).output("s")).get("s")
        in_python = partita.matrix(data).sum().toNumPy()
    assert in_script == pytest.approx((cells * cells).sum())
    np.testing.assert_allclose(in_python, cells.sum())
    assert traffic.bytes_moved + traffic.bytes_loaded < 40_000


def test_text_is_refused_as_a_matrix():
    with pytest.raises(PartitaError, match="the input 'X': column 'a' holds text"):
        MLContext().execute(dml("s = sum(X)").input(X=Dataset.from_frame({"a": ["x"]})))


def descend(data):
    w = np.zeros(4)
    for _ in range(3):
        w = w - data.compute(lambda p, w=w: p.X.T @ (p.X @ w - p.y), add) / len(data)


def send_a_mask(data):
    mask = np.ones(len(data), bool)
    data.map(lambda p: mask[: len(p)]).compute(len, add)


@pytest.mark.parametrize(
    ("algorithm", "grows"),
    [
        (descend, False),
        (lambda data: data.state().update(lambda p, old: (p.y * 2, len(p)), add), False),
        (lambda data: data.compute(lambda p: list(p.y[::20]), add), True),
        (lambda data: data.partition_by("y"), True),
        (lambda data: [data.compute(len, add) for _ in range(len(data) // 500)], True),
        (send_a_mask, True),
    ],
)
@pytest.mark.parametrize("engine", [lambda: Threads(2), lambda: MockCluster(3)])
def test_traffic_growth_tells_flat_from_growing(engine, algorithm, grows):
    data = Dataset.from_arrays(np.tile(X, (100, 1)), np.tile(Y, 100), partitions=6, engine=engine())
    growth = traffic_growth(algorithm, data)
    assert growth.grows is grows, growth
    assert ("grows" in str(growth)) is grows


def test_traffic_growth_of_a_script():
    def made(rows):
        return Dataset.from_arrays(np.ones((rows, 3)), partitions=4, engine=ml)

    ml = MLContext(MockCluster(2))
    assert not traffic_growth(lambda X: ml.execute(dml("G = t(X) %*% X").input(X=X).output("G")), made)
    with pytest.raises(PartitaError, match="ran no pass"):
        traffic_growth(np.sum, np.ones)


def test_a_filter_that_draws_with_no_seed_is_refused_in_any_later_pass():
    data = Dataset.from_arrays(np.zeros((40_000, 1)), partitions=8)
    sample = data.filter(lambda part: np.random.default_rng().random(len(part)) < 0.5)
    assert 0 < len(sample) < len(data)
    with pytest.raises(ValueError, match="kept other rows than before"):
        sample.compute(len)
