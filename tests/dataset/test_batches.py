"""A dataset as NumPy batches."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from partita import Dataset, measure_traffic
from partita.dataset.runtime import Runtime

ROWS = 1000
X = np.arange(2.0 * ROWS).reshape(ROWS, 2)
Y = np.arange(ROWS) // 100  # sorted by label
WEIGHTS = np.arange(ROWS) / 7


def order_of(data, size=64, **options):
    return np.concatenate([batch[0][:, 0] for batch in data.batches(size, **options)]).astype(int) // 2


def test_every_row_comes_once_with_its_label_and_weight(runtime):
    runtime.partition_bytes = 8000
    data = Dataset.from_arrays(X, Y, WEIGHTS, ids=Y, partitions=3, engine=runtime)
    batches = list(data.batches(64, seed=1))
    assert [len(own) for own, _, _ in batches] == [64] * 15 + [40]
    features, labels, weights = map(np.concatenate, zip(*batches, strict=True))
    rows = features[:, 0].astype(int) // 2
    assert sorted(rows) == list(range(ROWS))
    assert (features == X[rows]).all() and (labels == Y[rows]).all() and (weights == WEIGHTS[rows]).all()
    assert (rows == order_of(Dataset.from_arrays(X), seed=1)).all()


@pytest.mark.parametrize("fixture", ["spark", "dask_client"])
def test_a_cluster_gives_the_same_batches(fixture, request):
    data = Dataset.from_arrays(X, Y, partitions=3, engine=request.getfixturevalue(fixture))
    assert (order_of(data, seed=1) == order_of(Dataset.from_arrays(X), seed=1)).all()


def test_many_partitions_take_another_shuffle_and_give_the_same_order():
    data = Dataset.from_arrays(X, partitions=70, engine=Runtime(partition_bytes=300))
    with measure_traffic() as traffic:
        order = order_of(data, seed=1)
    assert traffic.passes == 4 and (order == order_of(Dataset.from_arrays(X), seed=1)).all()


def test_sorted_rows_are_well_mixed_and_each_seed_has_its_own_order():
    data = Dataset.from_arrays(X, Y, partitions=10)
    orders = [order_of(data, seed=seed) for seed in (0, 1, 2)]
    for order in orders:
        counts = [np.bincount(Y[rows], minlength=10) for rows in order.reshape(10, -1)]
        assert 0.001 < stats.chi2_contingency(counts).pvalue < 0.999
        assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.1
    assert np.abs(np.corrcoef(orders) - np.eye(3)).max() < 0.1
    assert (order_of(data) != order_of(data)).any()


def test_without_shuffling_rows_keep_their_order_across_partitions(runtime):
    data = Dataset.from_arrays(X, partitions=7, engine=runtime).filter(lambda part: part.X[:, 0] >= 600)
    assert order_of(data, 250, shuffle=False).tolist() == list(range(300, ROWS))
    assert order_of(data, 250, shuffle=False, drop_last=True).tolist() == list(range(300, 800))
    assert sorted(order_of(data, 10**9, seed=0)) == list(range(300, ROWS))
    assert not list(data.filter(lambda part: part.X[:, 0] < 0).batches(5))


@pytest.mark.parametrize("shuffle", [False, True])
def test_sparse_rows_stay_sparse(shuffle):
    matrix = sparse.random_array((50, 10**6), density=1e-5, format="csr", rng=0)
    for features, rows in Dataset.from_arrays(matrix, np.arange(50), partitions=4).batches(16, shuffle):
        assert isinstance(features, sparse.csr_array) and not (features != matrix[rows]).nnz
        features.data[:] = 0
    assert matrix.data.all()


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_table_gives_doubles_and_its_own_labels_in_arrays_that_the_caller_owns(shuffle):
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [0.5, None, 2], "c": [True, False, True], "y": list("pqr")})
    ((features, labels),) = Dataset.from_frame(frame, "y", partitions=5).batches(3, shuffle)
    np.testing.assert_array_equal(features[np.argsort(labels)], frame[["a", "b", "c"]].to_numpy(float))
    assert features.flags.writeable and labels.flags.writeable and sorted(labels) == list("pqr")


def test_a_batch_has_the_roles_that_there_are():
    assert len(next(Dataset.from_arrays(X).batches(5))) == 1
    assert next(Dataset.from_arrays(X, X).batches(5))[1].shape == (5, 2)
    assert next(Dataset.from_arrays(X, weights=WEIGHTS).batches(5))[1] is None


def test_rows_beyond_the_budget_are_never_all_in_memory():
    rows, width = 3000, 1000  # 24 MB
    runtime = Runtime(memory="12MB", partition_bytes=1_500_000)
    numbers = Dataset.from_arrays(np.arange(rows), partitions=24, engine=runtime)
    wide = numbers.map(lambda part: part.X.repeat(width, axis=1))
    tracemalloc.start()
    try:
        total = sum(features[:, -1].sum() for (features,) in wide.batches(32, seed=0))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total == rows * (rows - 1) / 2 and peak < 16e6


def test_bad_arguments_and_text_are_named():
    data = Dataset.from_frame({"town": ["Ely", "Rye"]})
    for size in (0, 2.5, True):
        with pytest.raises(ValueError, match="size of a batch"):
            data.batches(size)
    with pytest.raises(ValueError, match="seed must be"):
        data.batches(1, seed=-1)
    with pytest.raises(ValueError, match="column 'town' holds text"):
        next(data.batches(1))
