"""Nearest neighbours, beside SciPy's distances and scikit-learn's estimators."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from estimator_checks import Case, common_tests
from mock_cluster import MockCluster
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.datasets import make_blobs

from partita import Dataset, measure_traffic
from partita.dataset.runtime import Runtime
from partita.kernels.jit import Compiler
from partita.ml import (
    ApproximateNeighborsClassifier,
    ApproximateNeighborsRegressor,
    KNeighborsClassifier,
    KNeighborsRegressor,
)
from partita.ml.distances import Heaps, all_distances, loops, nearest_row, screening

CASES = [
    Case(KNeighborsClassifier()),
    Case(KNeighborsRegressor(3, algorithm="kd_tree", weights="distance")),
    Case(ApproximateNeighborsClassifier(3, n_representatives=8, n_probes=2, random_state=0)),
    Case(ApproximateNeighborsRegressor(1, n_representatives=120, n_probes=0, random_state=0)),
]
TestCommon = common_tests(CASES)

rng = np.random.default_rng(0)
X, QUERIES = (rng.normal(size=(rows, 5)) * (rng.random((rows, 5)) < 0.8) for rows in (301, 70))
X[:, 0], QUERIES[:, 0] = rng.normal(size=301), rng.normal(size=70)  # so that no two are at one distance
y = rng.integers(3, size=len(X))


def by_sorting(table, count):
    positions = np.argsort(table, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(table, positions, 1), positions


def assert_found(found, expected):
    np.testing.assert_allclose(found[0], expected[0], atol=1e-9)
    np.testing.assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize(
    ("store", "algorithm"), [(np.asarray, "brute"), (np.asarray, "kd_tree"), (sp.csr_array, "auto")]
)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", 3, 0.5])
def test_the_usual_metrics(metric, store, algorithm):
    name, options = (metric, {}) if isinstance(metric, str) else ("minkowski", {"p": metric})
    model = KNeighborsClassifier(7, metric=name, algorithm=algorithm, **options)
    distances, positions = model.fit(Dataset.from_arrays(store(X), y, partitions=3)).kneighbors(
        store(QUERIES)
    )
    table = cdist(QUERIES, X, name, **options)
    np.testing.assert_allclose(distances, by_sorting(table, 7)[0], atol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(table, positions, 1), atol=1e-12)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("canberra", {}),
        ("hamming", {}),
        ("seuclidean", {"V": np.arange(1.0, 6)}),
        ("minkowski", {"w": np.arange(1.0, 6)}),
        (lambda a, b: abs(a[0] - b[0]), {}),
    ],
)
def test_other_metrics(metric, options):
    model = KNeighborsRegressor(metric=metric, metric_params=options).fit(
        Dataset.from_arrays(X, y, partitions=3)
    )
    assert_found(model.kneighbors(QUERIES[:9]), by_sorting(cdist(QUERIES[:9], X, metric, **options), 5))


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize("count", [1, 7, 250])
def test_a_tree_over_rows_that_repeat(count, partitions):
    rng = np.random.default_rng(0)
    rows = rng.integers(-2, 3, size=(600, 2)) * (rng.random((600, 1)) < 0.6)
    queries = rng.integers(-5, 6, size=(40, 2)) / 2
    model = KNeighborsRegressor(count, algorithm="kd_tree")
    model.fit(Dataset.from_arrays(rows, rows[:, 0], partitions=partitions))
    assert_found(model.kneighbors(queries), by_sorting(cdist(queries, rows), count))


def test_a_row_of_zeros_is_at_cosine_distance_one():
    model = KNeighborsRegressor(2, metric="cosine").fit([[0, 0], [2, 0]], [0, 1])
    assert_found(model.kneighbors([[0, 0], [1, 0]]), ([[1, 1], [0, 1]], [[0, 1], [1, 0]]))


@pytest.mark.parametrize("partitions", [1, 9])
@pytest.mark.parametrize(
    ("store", "algorithm"), [(np.asarray, "brute"), (np.asarray, "kd_tree"), (sp.csr_array, "auto")]
)
def test_ties_go_to_the_earlier_row_at_any_offset(store, algorithm, partitions):
    grid = np.random.default_rng(1).integers(3, size=(2500, 3)) + 1e9
    model = KNeighborsRegressor(algorithm=algorithm)
    model.fit(Dataset.from_arrays(store(grid), np.zeros(len(grid)), partitions=partitions))
    for count in (1, 150):
        expected = by_sorting(cdist(grid[:40] + 0.5, grid), count)
        assert_found(model.kneighbors(store(grid[:40] + 0.5), count), expected)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: np.exp(-distances)])
def test_predictions_are_scikit_learns(weights):
    queries, labels = np.vstack([QUERIES, X[:5]]), np.array(["a", "b", "c"])[y]
    model, peer = (
        kind(4, weights=weights).fit(X, labels)
        for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    np.testing.assert_allclose(model.predict_proba(queries), peer.predict_proba(queries))
    np.testing.assert_array_equal(model.predict(queries), peer.predict(queries))
    np.testing.assert_array_equal(model.predict(None), peer.predict(None))
    graphs = (own.kneighbors_graph(QUERIES, mode="distance").toarray() for own in (model, peer))
    np.testing.assert_allclose(*graphs)
    model, peer = (
        kind(4, weights=weights).fit(X, X[:, :2])
        for kind in (KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    np.testing.assert_allclose(model.predict(queries), peer.predict(queries))


@pytest.mark.parametrize(
    "homes", ["cluster cluster", "threads threads", "threads cluster", "cluster threads"]
)
def test_large_queries_meet_large_training_rows_block_by_block(homes):
    engines = {"cluster": MockCluster(3, loss=0.1), "threads": None}
    first, second = (Runtime(engines[home], partition_bytes=2000) for home in homes.split())
    model = KNeighborsRegressor().fit(Dataset.from_arrays(X, y, partitions=4, engine=first))
    queries = Dataset.from_arrays(QUERIES, partitions=5, engine=second).filter(lambda part: part.X[:, 0] > 0)
    assert_found(model.kneighbors(queries), by_sorting(cdist(QUERIES[QUERIES[:, 0] > 0], X), 5))
    assert_found(model.kneighbors(), by_sorting(cdist(X, X) + np.diag(np.full(len(X), np.inf)), 5))


def test_neither_side_of_a_large_search_comes_to_the_driver():
    runtime, rows = Runtime(MockCluster(2), partition_bytes=2000), rng.normal(size=(2000, 20))
    data = Dataset.from_arrays(rows, np.arange(2000), partitions=8, engine=runtime)
    with measure_traffic() as traffic:
        predictions = KNeighborsRegressor(1).fit(data).predict(data).cache()
    assert traffic.bytes_returned < rows.nbytes / 10
    np.testing.assert_array_equal(predictions, np.arange(2000))


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("partitions", [None, 1, 8])
def test_the_model_has_its_own_copy_of_the_rows(store, partitions):
    rows, targets = store(X), y.astype(float)
    given = (Dataset.from_arrays(rows, targets, partitions=partitions),) if partitions else (rows, targets)
    model = KNeighborsRegressor().fit(*given)
    expected = neighbors.KNeighborsRegressor().fit(X, y).predict(QUERIES)
    (rows.data if sp.issparse(rows) else rows)[:] = targets[:] = 0
    for own in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(own.predict(QUERIES), expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_recall_is_measured_and_rises_with_the_probes(metric):
    rows, queries = np.split(np.random.default_rng(2).normal(size=(3200, 6)), [3000])
    true = by_sorting(cdist(queries, rows, metric), 5)[1]
    model = ApproximateNeighborsRegressor(n_representatives=40, metric=metric, random_state=0)
    model.fit(Dataset.from_arrays(rows, rows[:, 0], partitions=4))
    recalls = []
    for probes in (1, 8, 40):
        found = model.set_params(n_probes=probes).kneighbors(queries, return_distance=False)
        recalls.append((found[:, :, None] == true[:, None, :]).mean() * 5)
        assert (
            model.recall(queries) == model.recall(Dataset.from_arrays(queries)) == pytest.approx(recalls[-1])
        )
    assert recalls[0] < 0.8 < 0.95 < recalls[1] <= recalls[2] == 1


def test_cells_with_too_few_rows_give_an_exact_search():
    model = ApproximateNeighborsRegressor(40, n_representatives=50, n_probes=1, random_state=0).fit(X, y)
    assert_found(model.kneighbors(QUERIES), by_sorting(cdist(QUERIES, X), 40))


def test_representatives_alone_classify_with_a_small_model():
    rows, labels = make_blobs(6000, 4, centers=5, cluster_std=2, random_state=0)
    model = ApproximateNeighborsClassifier(n_representatives=60, n_probes=0, random_state=0)
    model.fit(rows[:5000], labels[:5000])
    exact = KNeighborsClassifier().fit(rows[:5000], labels[:5000])
    assert model.score(rows[5000:], labels[5000:]) > exact.score(rows[5000:], labels[5000:]) - 0.02
    assert len(pickle.dumps(model)) < 10_000


def test_the_kernel_for_narrower_vectors(monkeypatch):
    compiler = Compiler("generic", "")
    monkeypatch.setattr(loops, "host_address", lambda kernel: compiler.addresses([kernel])[0])
    np.testing.assert_allclose(all_distances(QUERIES, X, 1), cdist(QUERIES, X, "cityblock"))
    np.testing.assert_array_equal(nearest_row(QUERIES, X)[0], cdist(QUERIES, X).argmin(axis=1))


@pytest.mark.parametrize(
    ("model", "queries", "message"),
    [
        (KNeighborsClassifier(302), QUERIES, "only 301 rows"),
        (KNeighborsClassifier(301), None, "only 300 other rows"),
        (KNeighborsClassifier(), QUERIES * 1e200, "overflows"),
        (KNeighborsClassifier(algorithm="kd_tree"), QUERIES * 1e200, "overflow"),
        (KNeighborsClassifier(metric="mahalanobis"), QUERIES, "needs metric_params={'VI'"),
        (KNeighborsClassifier(metric_params={"q": 1}), QUERIES, r"no metric_params \['q'\]"),
        (KNeighborsClassifier(metric="canberra"), sp.csr_array(QUERIES), "does not take sparse"),
        (KNeighborsClassifier(weights=np.zeros_like), QUERIES, "not only zeros"),
        (ApproximateNeighborsClassifier(metric="hamming"), QUERIES, "Minkowski or the cosine"),
    ],
)
def test_bad_input_is_named(model, queries, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y).predict(queries)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", [KNeighborsClassifier, ApproximateNeighborsClassifier])
def test_a_query_whose_distances_overflow_is_refused(kind, metric, store):
    with pytest.raises(ValueError, match="overflow"):
        kind(metric=metric).fit(store(X), y).predict(store(QUERIES * 1e200))


WIDE = {
    "plain": lambda rows: rows,
    "offset": lambda rows: rows + 1e9,
    "ties": lambda rows: (rows > 2) * 1.0,
    "far groups": lambda rows: rows + 1e6 * (rows[:, :3] > 0).sum(axis=1, keepdims=True),
    "near groups": lambda rows: rows + 30 * (rows[:, :1] > 0),
    "subnormal in single precision": lambda rows: rows * 1e-22,
    "some too large for it": lambda rows: rows * np.where(rows[:, :1] > 2, 1e40, 1e17),
}


@pytest.mark.parametrize("change", WIDE.values(), ids=WIDE)
def test_the_screen_for_wide_rows_changes_no_bit(change, monkeypatch):
    monkeypatch.setattr(screening, "_QUERIES", 50)
    monkeypatch.setattr(screening, "_ROWS", 700)
    points = change(np.random.default_rng(0).normal(size=(2570, 67)))
    queries, rows = points[:70], points[60:]
    assert screening.pays(queries, rows, 4)
    heaps = Heaps(len(queries), 4)
    heaps.offer(queries, np.arange(len(queries)), rows, np.arange(len(rows)), 2)
    table = all_distances(queries, rows)
    np.testing.assert_allclose(table, cdist(queries, rows, "sqeuclidean"))
    for found, true in zip(heaps.nearest_first(), by_sorting(table, 4), strict=True):
        np.testing.assert_array_equal(found, true)


@pytest.mark.parametrize("width", [3, 70])
def test_a_long_search_is_cut_into_calls_that_change_nothing(monkeypatch, width):
    from partita.ml.distances import search

    def found():
        heaps = search.Heaps(len(X), 2)
        heaps.offer(X, np.arange(len(X)), X, np.arange(len(X)), 2)
        return heaps.nearest_first()

    X = np.random.default_rng(0).normal(size=(1100, width))
    whole = found()
    monkeypatch.setattr(search, "_WORK_A_CALL", 0)
    np.testing.assert_array_equal(found(), whole)
