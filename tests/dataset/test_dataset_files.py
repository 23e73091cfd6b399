import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from partita import Dataset, PartitaError

X = np.random.default_rng(0).normal(size=(30, 3))
Y = np.arange(30.0) % 2


def test_csv_files_with_text_and_gaps_become_predictions_beside_their_ids(runtime, tmp_path):
    (tmp_path / "a.csv").write_text("id;city;age;y\n9007199254740993;Oslo;30;no\n2;;41;yes\n")
    (tmp_path / "b.csv").write_text("id;city;age;y\n3;Rome;;yes\n4;Oslo;8.5;no\n")
    data = Dataset.read(tmp_path / "*.csv", label="y", ids="id", sep=";", partitions=7, engine=runtime)
    assert (data.columns, data.partitions) == (("city", "age"), 7)
    assert list(np.concatenate(data.compute(lambda p: p.column("city")))) == ["Oslo", None, "Rome", "Oslo"]
    guesses = data.map(lambda p: ["old" if age > 35 else "young" for age in p.column("age")], "guess")
    guesses.partition_by("y").write(tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").sort_values("id").to_dict("list") == {
        "id": [2, 3, 4, 2**53 + 1],
        "guess": ["old", "young", "young", "young"],
        "y": ["yes", "yes", "no", "no"],
    }


@pytest.mark.parametrize("extension", ["csv", "parquet", "npy", "mtx", "ijv", "bin", "libsvm"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_what_is_written_reads_back(runtime, tmp_path, extension, form):
    path, kept = tmp_path / f"rows.{extension}", np.arange(30) >= 12
    data = Dataset.from_arrays(form(X), Y, partitions=4, engine=runtime)
    data.filter(lambda p: kept[p.start : p.start + len(p)]).write(path)
    back = Dataset.read(path, label=None if extension == "libsvm" else -1, partitions=3, engine=runtime)
    np.testing.assert_array_equal(np.asarray(back), X[kept])
    np.testing.assert_array_equal(np.concatenate(back.compute(lambda p: p.y)), Y[kept])


def test_wide_sparse_rows_stay_sparse_through_files(tmp_path):
    matrix = sparse.random_array((300, 2_000_000), density=1e-5, format="csr", rng=np.random.default_rng(0))
    data = Dataset.from_arrays(matrix, np.arange(300) % 2, partitions=3, memory="100MB")
    data.write(tmp_path / "wide.libsvm")
    back = Dataset.read(tmp_path / "wide.libsvm", partitions=4).partition_by("x2000000", 1)
    assert (back.to_scipy() != matrix).nnz == 0
    with pytest.raises(PartitaError, match="write them as libsvm"):
        data.write(tmp_path / "wide.csv")


def test_a_text_file_is_parsed_once(tmp_path):
    np.savetxt(path := tmp_path / "rows.csv", np.tile(X, (1000, 1)), delimiter=",")
    data = Dataset.read(path, memory="1MB")
    path.unlink()
    np.testing.assert_allclose(data.compute(lambda p: p.X.sum(axis=0), np.add), 1000 * X.sum(axis=0))


def test_remote_paths(tmp_path):
    Dataset.from_arrays(X, Y, partitions=2).write(path := f"memory://{tmp_path.name}/rows.parquet")
    np.testing.assert_array_equal(np.asarray(Dataset.read(path, "y", storage_options={})), X)


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (lambda: Dataset.from_arrays(X, Y, Y), "out.libsvm", "no weights or IDs"),
        (lambda: Dataset.from_arrays(X), "out.libsvm", "features and one label"),
        (lambda: Dataset.from_arrays([1], ids=[2**60]), "out.npy", "would round these IDs"),
        (lambda: Dataset.from_arrays([1], ["a"]), "out.npy", "column 'y' holds text"),
        (
            lambda: Dataset.from_arrays([1, 2], [1, "a"], partitions=2),
            "out.csv",
            "disagree about a column's type",
        ),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_nothing_is_written(tmp_path, data, name, message):
    with pytest.raises(PartitaError, match=message):
        data().write(tmp_path / name)
    assert not list(tmp_path.iterdir())
