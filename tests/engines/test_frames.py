"""The engines' own data frames, as partitions and as matrices."""

import gc
import os

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
import scipy.sparse

import partita
from partita import MLContext, PartitaError, dml
from partita.dataset.engine_frames import engine_of, export_frame, import_frame
from partita.dataset.runtime import Runtime
from partita.engines.choice import connect
from partita.traffic import measure_traffic

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet")

CELLS = np.random.default_rng(0).normal(size=(40, 3))


def own_frame(spec, table):
    if hasattr(spec, "sparkContext"):
        return spec.createDataFrame(pa.Table.from_pandas(table, preserve_index=False))
    import dask.dataframe

    return dask.dataframe.from_pandas(table, npartitions=5, sort=False)


def collected(frame):
    return frame.toArrow().to_pandas() if hasattr(frame, "toArrow") else frame.compute()


def matrix_of(spec, value):
    return MLContext(spec).execute(dml("Y = X").input(X=value).output("Y")).get("Y")


def test_other_things_have_no_engine():
    assert [engine_of(one) for one in (pd.DataFrame(CELLS), pd.Series([1]), CELLS, None)] == [None] * 4


def test_a_round_trip_outlives_the_handles_and_avoids_the_driver(spec, engine):
    rows = 20_000
    table = pd.DataFrame({"a.b": np.arange(rows) / 2, "n": np.arange(rows), "s": ["x", None] * (rows // 2)})
    frame = own_frame(spec, table)
    assert connect(engine_of(frame)) is engine
    with measure_traffic() as traffic:
        parts = import_frame(Runtime(spec, partition_bytes=100_000), frame)
        schema = next(parts.map(lambda site, one: one.schema).fetch([0]))
        back = export_frame(parts, schema)
    assert parts.count > 2
    assert traffic.bytes_moved < 20_000 < traffic.bytes_loaded
    del parts
    gc.collect()
    engine.close()
    pd.testing.assert_frame_equal(collected(back), table, check_dtype=False)


def test_a_frame_with_no_rows_keeps_its_columns(spec):
    frame = own_frame(spec, pd.DataFrame(CELLS, columns=list("abc")))
    parts = import_frame(Runtime(spec), frame[frame.a > 99])
    (table,) = parts.fetch()
    assert (table.num_rows, table.column_names) == (0, list("abc"))
    assert collected(export_frame(parts, table.schema)).shape == (0, 3)


def test_a_source_is_computed_once_and_a_changed_one_is_refused(spec, engine):
    if hasattr(spec, "sparkContext"):
        frame = spec.sparkContext.parallelize(range(2), 2).map(lambda _: list(os.urandom(8)))
    else:
        frame = own_frame(spec, pd.DataFrame(CELLS)).map_partitions(
            lambda x: x + int.from_bytes(os.urandom(4))
        )
    parts = import_frame(Runtime(spec), frame)
    first = list(parts.fetch())
    engine.discard(parts.lineage.name)
    assert list(parts.fetch()) == first

    pieces = parts.lineage.maker._pieces  # as if the worker that had persisted them were lost too
    if hasattr(spec, "sparkContext"):
        pieces._pieces.unpersist(blocking=True)
    else:
        pieces._pieces = type(pieces)(engine, frame.map_partitions(lambda x: x + 1))._pieces
    engine.discard(parts.lineage.name)
    with pytest.raises(PartitaError, match="came out differently"):
        list(parts.fetch())


def test_the_index_column_orders_the_rows_in_and_out(spec):
    order = np.random.default_rng(1).permutation(40)
    table = pd.DataFrame(CELLS[order], columns=list("abc")).assign(__INDEX=order + 1.0)
    script = dml("Y = X * 2; s = as.scalar(X[2, 3])").input(X=own_frame(spec, table)).output("Y", "s")
    Y, s = MLContext(spec).execute(script).get("Y", "s")
    back = collected(Y.toDF())
    assert list(back.columns) == ["__INDEX", "C1", "C2", "C3"]
    np.testing.assert_array_equal(back, np.column_stack([np.arange(1, 41), 2 * CELLS]))
    assert s == CELLS[1, 2]


def test_the_python_matrix_stays_on_its_frame_s_engine(spec):
    X = partita.matrix(own_frame(spec, pd.DataFrame(CELLS, columns=list("abc"))))
    assert "partitions on" in repr(X)
    Y = partita.matrix(CELLS) + X
    np.testing.assert_allclose((Y.transpose() @ X).toNumPy(), 2 * CELLS.T @ CELLS)
    np.testing.assert_array_equal(collected(Y.toDF()).iloc[:, 1:], 2 * CELLS)
    X[0, 0] = 7
    assert (X[0, 0].item(), Y[0, 0].item()) == (7, 2 * CELLS[0, 0])
    np.testing.assert_array_equal(matrix_of(None, Y).toNumPy(), 2 * CELLS)


def test_text_makes_a_dml_frame_but_no_matrix(dask_client):
    frame = own_frame(dask_client, pd.DataFrame({"n": [1, 2], "s": ["a", "b"]}))
    assert matrix_of(dask_client, frame).toPandas()["s"].tolist() == ["a", "b"]
    with pytest.raises(PartitaError, match="column 's' must hold real numbers"):
        partita.matrix(frame)


def test_threads_take_a_cluster_s_frame(dask_client):
    frame = own_frame(dask_client, pd.DataFrame(CELLS))
    np.testing.assert_array_equal(matrix_of(None, frame).toNumPy(), CELLS)


def test_setSparkContext_chooses_where_new_matrices_go(dask_client):
    partita.setSparkContext(dask_client)
    try:
        X = (partita.full((2000, 1000), 2.0) + partita.seq(1, 2000)).eval()
    finally:
        partita.setSparkContext(None)
    assert "on Dask" in repr(X)
    assert X.sum().item() == 1000 * (4000 + 2000 * 2001 / 2)


def test_an_import_keeps_spark_s_warm_python_workers(spark):
    engine = connect(spark)
    workers = {worker for _ in range(4) for worker in engine.run({0: lambda store: os.getpid()}).values()}
    import_frame(Runtime(spark), spark.range(100, numPartitions=8))
    assert all(map(psutil.pid_exists, workers))


def test_vector_columns(spark):
    from pyspark.ml.linalg import Vectors

    rows = [(Vectors.sparse(3, {1: 4.0}), 7), (Vectors.dense([1, 0, 3]), None), (Vectors.sparse(3, {}), 1)]
    expected = [[0, 4, 0, 7], [1, 0, 3, np.nan], [0, 0, 0, 1]]
    np.testing.assert_array_equal(matrix_of(spark, spark.createDataFrame(rows)).toNumPy(), expected)
    with pytest.raises(PartitaError, match="vectors of one length, not of 2 and 3"):
        matrix_of(spark, spark.createDataFrame([*rows, (Vectors.dense([1, 2]), 0)]))


def test_sparse_vectors_stay_sparse(spark):
    X = scipy.sparse.random_array((50, 100_000), density=1e-4, format="csr", rng=0)
    Y = matrix_of(spark, partita.convertToLabeledDF(spark, X, np.arange(50)))
    assert Y.__partita_block__().is_sparse
    assert (Y.toSciPy() != scipy.sparse.hstack([X, np.arange(50.0)[:, None]])).nnz == 0


@pytest.mark.parametrize("rows", [["1,2", "3, 4"], [np.array([1, 2]), (3, 4.0)]], ids=["csv", "sequences"])
def test_rdds(spark, rows):
    assert matrix_of(spark, spark.sparkContext.parallelize(rows, 2)).toNumPy().tolist() == [[1, 2], [3, 4]]
