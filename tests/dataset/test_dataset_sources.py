import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from partita import Dataset, MLContext, PartitaError

X = np.random.default_rng(0).normal(size=(23, 3))


def add(a, b):
    return a + b


def joined(data, pick):
    return np.concatenate(data.compute(pick))


def messy():
    return pd.DataFrame(
        {
            "id": 2**60 + np.arange(6),
            "city": ["Oslo", None, "Rome", "Oslo", "Åre", "Rome"],
            "age": pd.array([31, None, 45, 22, 60, 7], "Int64"),
            "height": [1.8, 1.6, np.nan, 1.7, 1.5, 1.2],
            "w": [1, 2, 3, 4, 5, 6],
            "y": list("abaabb"),
        }
    )


@pytest.mark.parametrize("partitions", [1, 4, 50])
@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, sparse.csr_matrix, sparse.coo_array, sparse.dok_array, pd.DataFrame]
)
def test_arrays_keep_their_rows_in_any_partitioning(runtime, partitions, form):
    y, weights = np.arange(23) % 3, np.arange(23, dtype=np.int32)
    data = Dataset.from_arrays(form(X), y, weights, ids=np.arange(23), partitions=partitions, engine=runtime)
    assert (data.shape, data.partitions, sum(data.sizes)) == ((23, 3), partitions, 23)
    np.testing.assert_allclose(data.compute(lambda p: p.X.T @ (p.y * p.weights), add), X.T @ (y * weights))
    np.testing.assert_array_equal(np.asarray(data), X)
    assert data.compute(lambda p: p.index) == list(range(partitions))
    assert all(data.compute(lambda p: list(p.ids) == list(range(p.start, p.start + len(p)))))
    assert data.compute(lambda p: {sparse.issparse(p.X)}, set.union) == {sparse.issparse(form(X))}


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "bb", "a"]),
        np.array([True, False, True]),
        np.array([2**62, 1, 2**62 + 1]),
        np.array([1, 2, 3], np.uint8),
        np.array(["2020-01-01", "2021-01-01", "NaT"], "M8[D]"),
        np.array([frozenset([1]), None, datetime.date(2020, 1, 1)]),
        np.eye(3),
    ],
)
def test_labels_come_back_as_they_went_in(runtime, labels):
    data = Dataset.from_arrays(X[:3], labels, partitions=4, engine=runtime)
    np.testing.assert_array_equal(joined(data.repartition(2), lambda p: p.y), labels, strict=True)


def test_a_list_of_mixed_labels_is_not_turned_into_text():
    assert list(joined(Dataset.from_arrays([1, 2, 3], [1, "1", None]), lambda p: p.y)) == [1, "1", None]


def test_features_are_doubles_in_two_dimensions_and_masks_are_gaps():
    data = Dataset.from_arrays(np.ma.array([1, 2, 3], mask=[0, 1, 0]))
    np.testing.assert_array_equal(joined(data, lambda p: p.X), np.array([[1], [np.nan], [3]]), strict=True)
    assert data.compute(lambda p: (p.y, p.weights, p.ids)) == [(None, None, None)]


def test_a_sparse_matrix_with_repeated_cells_is_summed_and_left_alone():
    matrix = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    assert Dataset.from_arrays(matrix).compute(lambda p: p.X.max(), max) == 5
    assert list(matrix.indices) == [1, 0, 1]


def test_millions_of_sparse_columns_stay_sparse(runtime):
    matrix = sparse.random_array((2000, 5_000_000), density=1e-6, format="csr", rng=np.random.default_rng(0))
    data = Dataset.from_arrays(matrix, ids=np.arange(2000), partitions=3, engine=runtime)
    assert (data.filter(lambda p: p.ids % 2 == 0).repartition(2).to_scipy() != matrix[::2]).nnz == 0
    with pytest.raises(PartitaError, match="needed whole"):
        np.asarray(data)


def as_polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


@pytest.mark.parametrize("form", [lambda frame: frame, pa.table, as_polars])
def test_frames_keep_text_and_gaps(runtime, form):
    frame = messy()
    data = Dataset.from_frame(form(frame), "y", weight="w", ids="id", partitions=8, engine=runtime)
    assert data.columns == ("city", "age", "height")
    assert list(joined(data, lambda p: p.column("city"))) == ["Oslo", None, "Rome", "Oslo", "Åre", "Rome"]
    assert list(joined(data, lambda p: p.y)) == list("abaabb")
    assert list(joined(data, lambda p: p.ids)) == list(frame["id"])
    assert data.compute(lambda p: sum(column.null_count for column in p.table.columns), add) == 3
    np.testing.assert_array_equal(
        joined(data.select(["height", 1]), lambda p: p.X),
        frame[["height", "age"]].to_numpy(float, na_value=np.nan),
    )
    assert (
        data.to_arrow()
        .select(["id", "city", "age", "height", "w", "y"])
        .equals(pa.table(frame).cast(data.to_arrow().select(list(frame)).schema))
    )
    with pytest.raises(ValueError, match="column 'city' holds text"):
        data.compute(lambda p: p.X)


def test_columns_of_numbers_keep_their_types_and_large_integers(runtime):
    frame = pd.DataFrame(
        {"n": [1, 2, 2**60 + 1, 4], "b": [True, False] * 2, "f": np.float32([0.1, 2, np.nan, 4])}
    )
    data = Dataset.from_frame(frame, partitions=4, engine=runtime)
    pd.testing.assert_frame_equal(data.to_pandas(), frame)
    pd.testing.assert_frame_equal(data.repartition(3).to_pandas(), frame)
    assert data.compute(lambda p: p.column("n").dtype) == [np.int64] * 4


@pytest.mark.parametrize("form", [lambda frame: frame, as_polars])
def test_categories_are_read_as_their_values(runtime, form):
    frame = pd.DataFrame({"c": pd.Categorical(["x", "y", None, "x"]), "y": pd.Categorical(list("abab"))})
    data = Dataset.from_frame(form(frame), "y", partitions=3, engine=runtime).partition_by("y", 1)
    assert list(joined(data, lambda p: p.column("c"))) == ["x", "y", None, "x"]
    assert list(joined(data, lambda p: p.y)) == list("abab")
    assert data.to_pandas()["c"].dtype == "category"


def test_series_give_their_names_and_unused_columns_may_hold_anything():
    frame = messy().assign(junk=[1, "a", {}, [], 2.0, None])
    data = Dataset.from_arrays(frame[["age"]], frame["city"], ids=frame["id"])
    assert list(data.to_pandas()) == ["id", "age", "city"]
    assert Dataset.from_frame(frame, ["w", "age"], features="height").outline.y.shape == (0, 2)
    with pytest.raises(PartitaError, match="column 'junk' must hold values of one plain type"):
        Dataset.from_frame(frame)


def test_no_rows_and_no_features(runtime):
    empty = Dataset.from_arrays(np.empty((0, 3)), [], partitions=2, engine=runtime)
    assert np.asarray(empty.partition_by("y")).shape == (0, 3)
    assert list(empty.compute(lambda p: p.X.sum(axis=0), add)) == [0, 0, 0]
    labels = Dataset.from_frame(messy(), "y", features=[], partitions=2, engine=runtime)
    assert labels.repartition(3).shape == (6, 0)
    assert labels.to_pandas().to_dict("list") == {"y": list("abaabb")}


def test_default_partitions_follow_the_size_and_the_budget():
    large = np.zeros((100_000, 10))
    assert Dataset.from_arrays(X).partitions == 1
    assert Dataset.from_arrays(large).partitions == 8
    assert max(Dataset.from_arrays(large, memory="4MB").sizes) * 80 <= 4e6 / 30


def test_threads_share_the_callers_rows_and_a_context_shares_its_runtime():
    ml = MLContext()
    data = Dataset.from_arrays(X, partitions=3, engine=ml)
    assert data.runtime is ml.runtime
    assert all(data.compute(lambda p: np.shares_memory(p.X, X)))


def test_repr_runs_no_pass():
    data = Dataset.from_frame(messy(), "y", weight="w", ids="id", partitions=2)
    assert repr(data).startswith(
        "Dataset(6 rows; 3 features (city, age, height); label: y; weight: w; ids: id; 2 partitions on "
    )
    assert repr(data.filter(lambda p: 1 / 0)).startswith("Dataset(uncounted rows; 2 lazy partitions on ")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dataset.from_arrays(X, [1, 2]), "features have 23 rows, but the label 2"),
        (lambda: Dataset.from_arrays(np.zeros((2, 2, 2))), "X must be an array of one or two dimensions"),
        (lambda: Dataset.from_arrays(None), "not a NoneType"),
        (lambda: Dataset.from_arrays([[1, 2], [3]]), "X must have rows of one length"),
        (lambda: Dataset.from_arrays(X, weights=X), "one weight, not 3"),
        (lambda: Dataset.from_arrays([1], weights=["a"]), "column 'weight' holds text"),
        (lambda: Dataset.from_arrays([["1.5"]]).compute(lambda p: p.X), "column 'x0' holds text"),
        (lambda: Dataset.from_arrays([1j]).compute(lambda p: p.X), "column 'x'"),
        (lambda: Dataset.from_arrays(X, partitions=0), "partitions must be a whole number"),
        (lambda: Dataset.from_arrays(X, partitions=10**12), "partitions must be a whole number"),
        (lambda: Dataset.from_arrays(X, engine=MLContext(), memory="1GB"), "its own budget"),
        (lambda: Dataset.from_frame(X), "not a ndarray"),
        (lambda: Dataset.from_frame(messy(), "hieght"), "did you mean 'height'"),
        (lambda: Dataset.from_frame(messy(), 6), "no column 6"),
        (lambda: Dataset.from_frame(messy(), "y", features=["y"]), "in both features= and label="),
        (lambda: Dataset.from_frame(messy()[["y", "y"]]), "more than one column is named 'y'"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(PartitaError, match=message):
        make()
