import os

import numpy as np
import pandas as pd
import pytest

import partita
from partita import Dataset, MLContext, dml, measure_traffic

ROWS = 20_000
GENERATOR = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "city": GENERATOR.choice(np.array(["Oslo", "Rome", None]), ROWS),
        "a": GENERATOR.normal(size=ROWS),
        "b": GENERATOR.normal(size=ROWS),
    }
).assign(y=lambda frame: 2 * frame.a - frame.b)


def add(a, b):
    return a + b


@pytest.fixture(params=["spark", "dask_client"])
def cluster(request):
    """The engine, FRAME as its own frame, and how to collect such a frame."""
    engine = request.getfixturevalue(request.param)
    if request.param == "spark":
        return engine, engine.createDataFrame(FRAME), lambda frame: frame.toPandas()
    frames = pytest.importorskip("dask.dataframe")
    return engine, frames.from_pandas(FRAME, npartitions=3), lambda frame: frame.compute()


def test_an_engines_frame_goes_to_predictions_without_passing_the_driver(cluster):
    engine, frame, collect = cluster
    data = Dataset.from_frame(frame, "y", ids=["id", "city"], partitions=5)
    assert data.traffic.bytes_moved < 60_000
    assert os.getpid() not in data.compute(lambda p: os.getpid())
    with measure_traffic() as traffic:
        state, w = data.state(lambda p: p.y), np.zeros(2)
        for _ in range(3):
            w += state.update(lambda p, _, w=w: (left := p.y - p.X @ w, p.X.T @ left), add) / ROWS
        result = data.map(lambda p: p.X @ w, "prediction").filter(lambda p: p.y > 0).to_frame()
        total = MLContext(engine).execute(dml("s = sum(X)").input(X=data).output("s")).get("s")
        sums = partita.matrix(data).sum(axis=0).toNumPy()
    assert traffic.bytes_moved < 100_000
    np.testing.assert_allclose(w, [2, -1], atol=1e-4)
    np.testing.assert_allclose([*sums.ravel(), total], [FRAME.a.sum(), FRAME.b.sum(), sums.sum()])
    found, expected = collect(result), FRAME[FRAME.y > 0]
    assert list(found["id"]) == list(expected["id"])
    np.testing.assert_allclose(found["prediction"], expected[["a", "b"]] @ w)


def test_mllibs_vectors_become_features(spark):
    from pyspark.ml.linalg import Vectors

    cells = np.diag([1.0, 2, 3])
    rows = [(Vectors.dense(row), Vectors.sparse(3, {k: row[k]}), k) for k, row in enumerate(cells)]
    rows[0] = (rows[0][0], rows[0][0], 0)  # MLlib mixes the two kinds in one column
    frame = spark.createDataFrame(rows, ["v", "s", "k"])
    dense = Dataset.from_frame(frame, features=["k", "v"], partitions=5)
    assert dense.columns == ("k", "v_0", "v_1", "v_2")
    np.testing.assert_array_equal(dense, np.column_stack([range(3), cells]))
    sparse = Dataset.from_frame(frame, "k", features="s", partitions=5)
    assert set(sparse.compute(lambda p: (p.X.format, p.columns))) == {("csr", ("s_0", "s_1", "s_2"))}
    np.testing.assert_array_equal(sparse.compute(lambda p: p.X.T @ p.y, add), [0, 2, 6])


def test_a_shuffle_gives_the_partitions_that_threads_give(cluster):
    def homes(engine):
        data = Dataset.from_frame(FRAME, "y", ids="id", partitions=3, engine=engine)
        return data.partition_by("city", 4).compute(lambda p: (list(p.ids), p.y.sum()))

    assert homes(cluster[0]) == homes(None)
