"""URLs, against an S3-compatible server on this machine."""

import traceback
import uuid

import numpy as np
import pyarrow as pa
import pytest
from mock_cluster import MockCluster
from numpy.testing import assert_array_equal

from partita import MLContext, dml
from partita.blocks.errors import PartitaError
from partita.dataset.files import read_matrix, read_partitions, write_matrix, write_partitions
from partita.dataset.parts import upload
from partita.dataset.runtime import Runtime
from partita.io import read, write
from partita.traffic import measure_traffic

SECRET = "hunter2-not-for-print"  # that of the fixture `storage`
X = np.random.default_rng(0).normal(size=(3000, 5))


@pytest.fixture
def system(storage):
    import s3fs

    return s3fs.S3FileSystem(**storage, use_listings_cache=False)


@pytest.fixture
def bucket(system):
    name = uuid.uuid4().hex
    system.mkdir(name)
    return f"s3://{name}"


def keys(system, bucket):
    return sorted(key.partition("/")[2] for key in system.find(bucket))


@pytest.mark.parametrize("name", ["m[1].csv.gz", "m.mtx", "m.bin", "m.npy", "m.parquet"])
def test_workers_read_and_write_objects(storage, system, bucket, name):
    url = f"{bucket}/in/{name}"
    write(X, url, storage_options=storage)
    with measure_traffic() as traffic:
        matrix = read_matrix(Runtime(MockCluster(2)), url, 2, storage_options=storage)
        write_matrix(matrix, url, storage_options=storage)
    assert traffic.bytes_sent + traffic.bytes_returned + traffic.bytes_loaded < X.nbytes / 3
    assert_array_equal(read(url, storage_options=storage), X)
    assert all(key.startswith((f"in/{name}/", f"in/{name}.mtd")) for key in keys(system, bucket))


def test_globs_and_replacing_a_folder(storage, system, bucket):
    tables = [pa.table({"id": ["a"], "x": [number]}) for number in range(3)]
    runtime = Runtime(MockCluster(2))
    write_partitions(upload(runtime.engine, tables), f"{bucket}/t", storage_options=storage)
    parts = read_partitions(runtime, f"{bucket}/t/*[12].csv", storage_options=storage)
    assert pa.concat_tables(parts.fetch()).to_pydict() == {"id": ["a", "a"], "x": [1, 2]}
    write(2.5, f"{bucket}/t", storage_options=storage)
    assert keys(system, bucket) == ["t", "t.mtd"] and read(f"{bucket}/t", storage_options=storage) == 2.5


def test_a_rebuild_notices_a_replaced_object(storage, bucket):
    url, cluster = f"{bucket}/m.npy", MockCluster(2)
    write(X, url, storage_options=storage)
    matrix = read_matrix(Runtime(cluster), url, 2, storage_options=storage)
    write(-X, url, storage_options=storage)
    cluster.lose(0)
    with pytest.raises(PartitaError, match="changed"):
        matrix.collect()


def test_a_failed_write_leaves_the_old_object_or_the_new(storage, system, bucket, monkeypatch):
    def refuse(*arguments, **options):
        raise RuntimeError(f"signature {SECRET} was refused")

    url = f"{bucket}/m.csv"
    write(X, url, storage_options=storage)
    with pytest.raises(PartitaError, match="could not be told"):
        write(-X, url, sep="1", storage_options=storage)
    assert_array_equal(read(url, storage_options=storage), X)
    assert keys(system, bucket) == ["m.csv", "m.csv.mtd"]
    monkeypatch.setattr(type(system), "_copy_basic", refuse)
    with pytest.raises(PartitaError, match=r"signature \*\*\* was refused") as caught:
        write(-X, url, storage_options=storage)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert_array_equal(read(url, storage_options=storage), -X)


def test_what_is_not_there_or_not_ours(storage, system, bucket):
    system.pipe_file(f"{bucket}/d/notes.txt", b"precious")
    for action, message in [
        (lambda: read(f"{bucket}/gone.csv", storage_options=storage), "gone.csv: No such file"),
        (lambda: read(f"{bucket}/*.csv", storage_options=storage), "no file matches"),
        (lambda: read("m.csv", storage_options=[SECRET]), "items have names$"),
        (lambda: write(X, f"{bucket}/d", storage_options=storage), "not a part file"),
        (lambda: write(X, f"{bucket}x/m", storage_options=storage), "inside a bucket"),
        (lambda: read(f"scheme://me:{SECRET}@place/m?sig={SECRET}"), "read scheme://place/m: Protocol"),
    ]:
        with pytest.raises(PartitaError, match=message):
            action()
    assert keys(system, bucket) == ["d/notes.txt"]


def test_dml_takes_a_named_list_and_shows_no_secret(storage, system, bucket, capsys):
    literal = (
        f'list(key="dummy", secret="{SECRET}", client_kwargs=list(endpoint_url="{storage["endpoint_url"]}"))'
    )
    text = f"""
        write(X, "{bucket}/m.csv", storage_options={literal})
        Y = 2 * read("{bucket}/m.csv", storage_options={literal})
    """
    context = MLContext().setExplain(True).setStatistics(True)
    assert_array_equal(context.execute(dml(text).input(X=X).output("Y")).get("Y").toNumPy(), 2 * X)
    with pytest.raises(PartitaError, match="No such file") as caught:
        context.execute(dml(f'Y = read("{bucket}/a", storage_options={literal})'))
    shown = str(caught.value) + "".join(capsys.readouterr()) + system.cat_file(f"{bucket}/m.csv.mtd").decode()
    assert "storage_options" in shown and SECRET[:7] not in shown


def test_a_file_system_in_memory():
    url = f"memory://{uuid.uuid4().hex}/m.bin"
    write(X, url)
    write_partitions(read_partitions(Runtime(), url, 3), url)
    assert_array_equal(read(url), X)
