"""A file read in partitions is the file read whole, and partitions written are the matrix written."""

import gzip
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp
from mock_cluster import MockCluster
from numpy.testing import assert_array_equal

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import is_sparse, to_dense
from partita.dataset.files import loading, read_matrix, saving, write_matrix, write_partitions
from partita.dataset.matrix import distribute
from partita.dataset.runtime import Runtime
from partita.io import read, write
from partita.traffic import measure_traffic

FORMATS = ["csv", "text", "mm", "libsvm", "binary", "parquet", "npy"]
RANDOM = np.random.default_rng(0)
MATRICES = {
    "dense": np.where(RANDOM.random((2300, 9)) < 0.01, np.nan, RANDOM.normal(size=(2300, 9))),
    "sparse": sp.random_array((2100, 130), density=0.03, format="csr", random_state=1),
    "one row": np.array([[0, 2.5, 1]]),
}


@pytest.fixture(params=["threads", "cluster"])
def runtime(request):
    runtime = Runtime(MockCluster(3) if request.param == "cluster" else None)
    yield runtime
    runtime.engine.close()


def assert_reads_alike(runtime, name, counts=(2, 7), **options):
    """The same matrix in the same storage, or the same message."""
    try:
        whole = read(name, **options)
    except PartitaError as error:
        for count in counts:
            with pytest.raises(PartitaError) as caught:
                read_matrix(runtime, name, count, **options)
            assert caught.value.message == error.message
        return error.message
    for count in counts:
        matrix = read_matrix(runtime, name, count, **options)
        assert matrix.parts.count == count and matrix.is_sparse == is_sparse(whole)
        assert_array_equal(to_dense(matrix.collect()), to_dense(whole), strict=True)
    return to_dense(whole)


@pytest.mark.parametrize("name", ["m", "m.gz"])
@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_in_partitions(format, kind, name):
    write(MATRICES[kind], name, format=format, header=True, rows_in_block=400, cols_in_block=100)
    runtime = Runtime(MockCluster(3) if name == "m" else None)
    assert_array_equal(assert_reads_alike(runtime, name, [7]), to_dense(MATRICES[kind]))


@pytest.mark.parametrize("format", FORMATS)
def test_the_data_does_not_pass_the_driver(format):
    X = RANDOM.normal(size=(8000, 10))
    write(X, "in", format=format)
    with measure_traffic() as traffic:
        matrix = read_matrix(Runtime(MockCluster(2)), "in", 4)
        write_matrix(matrix, "out", format=format)
    assert traffic.bytes_sent + traffic.bytes_returned + traffic.bytes_loaded < X.nbytes / 10
    assert min(np.diff(matrix.bounds)) > 1500
    assert_array_equal(read("out"), X)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,2\n" * 9 + ",\n" * 9, {}),
        (",\n" * 5 + "1,2\n" * 9 + ",\n" * 9, {}),
        ("1,2\n,\n" * 9, {"rows": 9}),
        ("1,2\n" * 3 + ",\n" * 9, {"rows": 7}),
        ("1,2\n" * 9 + ",\n3,4\n", {"fill": False}),
        ("1\n" * 9 + "\n2\n", {}),
        ("1\n\n" * 9, {"default": 4}),
        ("1,2,\r" * 9, {}),
        ("1,2,\r\n" * 60 + "1,2,3", {}),
        ("a,b\n" + "1,2\n" * 9 + "3,x\n" + "y,2\n" * 9, {"header": True}),
        ("1,2\r\n" * 9 + "3\r\n", {}),
        ("1,2\n" * 9, {"rows": 8}),
        ("a,b\n", {"header": True}),
    ],
)
def test_what_only_the_whole_of_a_csv_file_shows(runtime, save, text, options):
    assert_reads_alike(runtime, save("t.csv", text), (2, 5, 50), **options)


BANNER = "%%MatrixMarket matrix coordinate real "


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("m.svm", "1 1:1\n" * 9 + "2 0:3 4:1\n", {}, (10, 6)),
        ("m.svm", "1 1:1\n" * 9 + "2 4:1\n", {"cols": 3}, "row 10: index 4 is beyond"),
        ("m.svm", "1 1:1\n" * 9, {"zero_based": True}, (9, 3)),
        ("m.svm", "1 1:1\n" * 9 + "2 0:3\n", {"zero_based": False}, "has an index 0"),
        (
            "m.ijv",
            "1 1 1\n2 1 1\n",
            {"rows": 3, "cols": 2, "nnz": 3},
            "only 2 cells, but the call says nnz=3",
        ),
        ("m.svm", "1\n" * 9, {}, (9, 1)),
        ("m.ijv", "".join(f"{i % 3 + 1} 1 {i}\n" for i in range(20)), {"rows": 3, "cols": 2}, (3, 2)),
        ("m.ijv", "1 1 1\n" * 9 + "4 1 1\n", {"rows": 3, "cols": 2}, "line 10"),
        ("m.mtx", BANNER + "general\n3 3 9\n" + "3 1 1\n" * 9, {}, (3, 3)),
        ("m.mtx", BANNER + "general\n3 3 8\n" + "3 1 1\n" * 9, {}, "has 9 values"),
        ("m.mtx", BANNER + "symmetric\n3 3 9\n1 2 1\n" + "3 1 1\n" * 8, {}, "row 1, column 2, outside"),
        ("m.mtx", "%%MatrixMarket matrix array real general\n3 3\n" + "1\n" * 10, {}, "has 10 values"),
    ],
)
def test_what_only_the_whole_of_other_text_shows(runtime, save, name, text, options, expected):
    found = assert_reads_alike(runtime, save(name, text), **options)
    assert expected in found if isinstance(expected, str) else found.shape == expected


@pytest.mark.parametrize("layout", [np.asarray, sp.coo_array])
@pytest.mark.parametrize("sign", [0, 1, -1])
def test_matrix_market_layouts_and_symmetries(runtime, layout, sign):
    square = RANDOM.integers(-9, 9, (13, 13)).astype(float)
    matrix = square + sign * square.T if sign else square[:, :5]
    scipy.io.mmwrite("m.mtx", layout(matrix), symmetry=["general", "symmetric", "skew-symmetric"][sign])
    assert_array_equal(assert_reads_alike(runtime, "m.mtx"), matrix)


def test_npy_parts_of_any_order_and_type(runtime):
    X = RANDOM.integers(0, 99, (90, 4))
    os.mkdir("d")
    np.save("d/part.2.npy", np.asfortranarray(X[:50], ">f4"))
    np.save("d/part.10.npy", X[50:])
    assert_array_equal(assert_reads_alike(runtime, "d"), X)
    assert_array_equal(assert_reads_alike(runtime, "d/*.1?.npy"), X[50:])


@pytest.mark.parametrize("height", [7, 100, 1000])
def test_parquet_row_groups_of_any_size_give_even_partitions(runtime, height):
    X = RANDOM.normal(size=(1000, 40))
    pq.write_table(pa.table({f"c.{j}": X[:, j] for j in range(40)}), "m.parquet", row_group_size=height)
    assert_array_equal(assert_reads_alike(runtime, "m.parquet"), X)
    assert max(np.diff(read_matrix(runtime, "m.parquet", 20).bounds)) <= 75


def test_binary_blocks_of_every_kind_are_cut_between_partitions(runtime):
    matrix = (RANDOM.random((730, 601)) < 0.03) * RANDOM.normal(size=(730, 601))
    matrix[100:200, :100], matrix[:100, 100:] = 2.5, 0
    matrix[300:, 300:] *= RANDOM.random((430, 301)) < 0.1
    write(matrix, "m.bin", rows_in_block=100)
    assert_array_equal(assert_reads_alike(runtime, "m.bin", (3, 40)), matrix)
    Path("m.bin.mtd").unlink()
    assert "says nnz=5" in assert_reads_alike(runtime, "m.bin", rows=730, cols=601, rows_in_block=100, nnz=5)


def test_gzip_members_and_damage(runtime, save):
    X = RANDOM.normal(size=(30_000, 3))
    write(X, "plain.csv")
    text = Path("plain.csv").read_bytes()
    packed = gzip.compress(text[:700_001], 1) + gzip.compress(text[700_001:], 1) + bytes(9)
    assert_array_equal(assert_reads_alike(runtime, save("m.csv.gz", packed), [9]), X)
    assert "cut short" in assert_reads_alike(runtime, save("m.csv.gz", packed[:-5000]), [9])


def test_a_size_that_nothing_could_hold_is_refused_at_once(runtime, save):
    with pytest.raises(PartitaError, match=r"have room for|partitions, and the limit"):
        read_matrix(runtime, save("m.ijv", "1 1 1\n"), rows=10**15, cols=1)


@pytest.mark.parametrize("format", FORMATS)
def test_a_lost_partition_is_read_again_unless_the_file_changed(format):
    X, cluster = MATRICES["dense"][:200], MockCluster(2)
    write(X, "m", format=format)
    matrix = read_matrix(Runtime(cluster), "m", 4)
    cluster.lose(1)
    assert_array_equal(matrix.collect(), X)
    write(X + 1, "m", format=format)
    assert_array_equal(matrix.collect(), X)
    cluster.lose(0)
    with pytest.raises(PartitaError, match="m changed"):
        matrix.collect()


@pytest.mark.parametrize("format", ["csv", "binary"])
def test_workers_that_cannot_see_the_path_go_through_the_driver(monkeypatch, format):
    monkeypatch.setattr(loading, "_are_visible", lambda *_: False)
    monkeypatch.setattr(saving, "_is_reached", lambda *_: False)
    X, cluster = MATRICES["dense"], MockCluster(2)
    write(X, "m", format=format)
    with measure_traffic() as traffic:
        matrix = read_matrix(Runtime(cluster), "m", 4)
    assert matrix.engine is cluster and traffic.bytes_loaded > X.nbytes
    write_matrix(matrix, "m", format=format)
    cluster.lose(0)
    assert_array_equal(matrix.collect(), X)
    assert_array_equal(read("m"), X)


@pytest.mark.parametrize("kind", ["dense", "sparse"])
@pytest.mark.parametrize("format", FORMATS)
def test_partitions_are_written_as_a_file_and_as_a_folder(runtime, format, kind):
    X = MATRICES[kind][:2001]
    matrix = distribute(runtime.engine, X, (0, 0, 700, 700, 1999, 2001))
    name = "m.gz" if kind == "sparse" else "m"
    write_partitions(matrix.parts, name, format=format, header=True)
    assert Path(name, "_SUCCESS").exists()
    assert_array_equal(to_dense(read(name)), to_dense(X))
    write_matrix(matrix, name, format=format, header=True)
    assert Path(name).is_file() or (format == "parquet" and runtime.on_cluster)
    assert_array_equal(to_dense(read(name)), to_dense(X))
    assert set(os.listdir()) <= {name, f"{name}.mtd"}


def test_a_wide_matrix_gets_lower_binary_blocks(runtime, monkeypatch):
    monkeypatch.setattr(saving, "_LARGEST_BLOCK_ROW", 8 * 9 * 100)
    write_matrix(distribute(runtime.engine, MATRICES["dense"], (0, 150, 2300)), "m.bin")
    assert '"rows_in_block": 100,' in Path("m.bin.mtd").read_text()
    assert_array_equal(read("m.bin"), MATRICES["dense"])


def test_a_write_that_fails_on_a_worker_leaves_the_old_file(runtime):
    def fail_late(site, block):
        if site.number:
            raise ZeroDivisionError
        return block

    write(np.eye(2), "m.csv")
    matrix = distribute(runtime.engine, MATRICES["sparse"], (0, 1000, 2100))
    matrix.parts = matrix.parts.map(fail_late)
    with pytest.raises(ZeroDivisionError):
        write_matrix(matrix, "m.csv")
    assert_array_equal(read("m.csv"), np.eye(2))
    assert sorted(os.listdir()) == ["m.csv", "m.csv.mtd"]
