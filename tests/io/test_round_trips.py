"""What we write, we read back to the bit; and other libraries agree with us both ways."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import from_sparse, is_sparse, to_dense
from partita.io import read, write

CELL_FORMATS = ["text", "mm", "libsvm", "binary"]
ALL_FORMATS = [*CELL_FORMATS, "csv", "parquet", "npy"]
RANDOM = np.random.default_rng(0)
ANY_BITS = RANDOM.integers(0, 2**64, (300, 7), dtype=np.uint64).view(np.float64)

MATRICES = {
    "any bits": np.where(np.isnan(ANY_BITS), np.nan, ANY_BITS),
    "special": np.array([[np.nan, np.inf, -np.inf], [5e-324, 1 / 3, 1e300], [np.nan] * 3, [0, 0, 0]]),
    "zeros": np.zeros((3, 4)),
    "one column": np.array([[0], [1.5], [np.nan], [0], [0]]),
    "one row": np.array([[0, 2.5, 0]]),
    "no rows": np.zeros((0, 3)),
    "strided": RANDOM.normal(size=(30, 20)).T[::2],
    "several chunks": RANDOM.normal(size=(2100, 110)),
}


@pytest.mark.parametrize("format", ALL_FORMATS)
@pytest.mark.parametrize("kind", MATRICES)
def test_a_dense_matrix_comes_back(kind, format):
    write(MATRICES[kind], "m", format=format)
    found = read("m")
    assert_array_equal(found, MATRICES[kind], strict=True)
    assert found.flags.c_contiguous and found.flags.writeable
    write(np.ones((2, 2)), "m", format=format)
    assert_array_equal(found, MATRICES[kind])


@pytest.mark.parametrize("format", ["text", "mm", "binary", "csv", "npy"])
@pytest.mark.parametrize("shape", [(3, 0), (0, 0)])
def test_a_matrix_with_no_columns_comes_back(shape, format):
    write(np.zeros(shape), "m", format=format)
    assert read("m").shape == shape


@pytest.mark.parametrize("format", ALL_FORMATS)
@pytest.mark.parametrize("held_sparse", [True, False])
def test_formats_that_list_cells_give_sparse_blocks(format, held_sparse):
    matrix = sp.random_array((1100, 300), density=0.01, format="csr", random_state=1)
    write(matrix if held_sparse else matrix.toarray(), "m", format=format)
    found = read("m")
    assert is_sparse(found) == (format in CELL_FORMATS)
    assert_array_equal(to_dense(found), matrix.toarray())


@pytest.mark.parametrize("format", CELL_FORMATS)
def test_a_sparse_matrix_is_never_made_dense(format):
    cells = ([1.5, -2.0, 3.0], ([0, 7, 99_999], [0, 2_999_999_999, 12]))
    matrix = from_sparse(sp.coo_array(cells, shape=(100_000, 3_000_000_000)))
    write(matrix, "m", format=format)
    found = read("m")
    assert found.shape == matrix.shape
    for part in ("indptr", "indices", "data"):
        assert_array_equal(getattr(found, part), getattr(matrix, part))


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.CSV", "csv"), ("a.tsv", "csv"), ("a.Mtx", "mm"), ("a.svm", "libsvm"), ("a.parquet", "parquet"),
     ("a.npy", "npy")],
)  # fmt: skip
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_the_extension_decides(name, format, suffix):
    matrix = MATRICES["any bits"]
    write(matrix, name + suffix)
    assert format == "mm" or json.loads(Path(f"{name}{suffix}.mtd").read_text())["format"] == format
    Path(f"{name}{suffix}.mtd").unlink(missing_ok=True)
    assert_array_equal(read(name + suffix), matrix)
    if suffix:
        assert gzip.decompress(Path(name + suffix).read_bytes())


@pytest.mark.parametrize("format", ["csv", "text", "binary"])
def test_gzip_in_several_chunks(format):
    write(MATRICES["several chunks"], "m.gz", format=format.upper())
    assert_array_equal(read("m.gz"), MATRICES["several chunks"])
    Path("m.gz").write_bytes(Path("m.gz").read_bytes()[:-5000])
    with pytest.raises(PartitaError, match=r"m\.gz: the gzip data is damaged"):
        read("m.gz")


@pytest.mark.parametrize("kind", ["special", "one column", "zeros"])
@pytest.mark.parametrize("sep", [",", ";", "\t", " ", "::", "§"])
def test_csv_options_come_back_through_the_metadata(kind, sep):
    write(MATRICES[kind], "m", format="csv", header=True, sep=sep, sparse=True)
    assert "0" not in Path("m").read_text(encoding="utf-8").replace("\n", sep).split(sep)
    assert_array_equal(read("m"), MATRICES[kind], strict=True)


@pytest.mark.parametrize("value", [3.25, 1e-300, float("inf"), -42, True, False, "two\nlines é", ""])
def test_a_scalar_comes_back(value):
    write(value, "s.csv", format="csv")
    assert read("s.csv") == value and type(read("s.csv")) is type(value)


def every_type(rows):
    texts = ["a,b", 'say "x"', None, "NA", "Zoë 🙂", "x;y\tz", "007", "=1+1", "nul\0"]
    columns = [
        np.resize(np.array(texts, dtype=object), rows),
        np.resize([0.1, np.nan, -np.inf], rows),
        np.resize(np.float32([0.1, 3]), rows),
        np.resize([2**62 + 1, -1, 0], rows),
        np.resize(np.int32([7, 0]), rows),
        np.resize([True, False, False], rows),
    ]
    return Frame(columns, ["text, quoted", "é", "c", "d", "e", "f"])


@pytest.mark.parametrize("format", ["csv", "text", "binary", "parquet"])
@pytest.mark.parametrize("rows", [0, 9, 2100])
def test_a_frame_comes_back(format, rows):
    frame = every_type(rows)
    write(frame, "f", format=format, header=True)
    found = read("f")
    assert format == "text" or found.names == frame.names
    for ours, original in zip(found.columns, frame.columns, strict=True):
        assert_array_equal(ours, original, strict=True)


@pytest.mark.parametrize("sep", [",", "\t", "||"])
def test_text_stays_text_in_csv(sep):
    texts = [
        " lead",
        "trail ",
        "line\nbreak",
        "cr\r\n, lf",
        '"',
        'a", "b',
        None,
        "sep=;",
        "|a||b|",
        "\ufeffx",
    ]
    write(Frame([np.array(texts, dtype=object)], ["a\nb"]), "f.csv", header=True, sep=sep)
    assert read("f.csv").columns[0].tolist() == texts and read("f.csv").names == ["a\nb"]
    theirs = pd.read_csv("f.csv", keep_default_na=False)["a\nb"]
    assert theirs.tolist() == [text or "" for text in texts]


def test_what_a_format_cannot_hold_is_refused():
    with pytest.raises(PartitaError, match="mm cannot hold a frame"):
        write(every_type(2), "f.mtx")
    with pytest.raises(PartitaError, match=r"row 1, column 1: .* line break"):
        write(Frame([np.array(["a\nb"], dtype=object)]), "f")
    with pytest.raises(PartitaError, match="65,535 bytes"):
        write(Frame([np.array(["é" * 40_000], dtype=object)]), "f.bin")
    assert not list(Path().iterdir())


def test_other_libraries_read_what_we_write():
    matrix = np.where(RANDOM.random((40, 6)) < 0.5, 0, RANDOM.normal(size=(40, 6)))
    for name in ("m.csv", "m.mtx", "m.svm", "m.npy", "m.parquet"):
        write(matrix, name)
    features, labels = load_svmlight_file("m.svm", zero_based=False)
    assert_array_equal(np.column_stack([features.toarray(), labels]), matrix)
    assert_array_equal(np.loadtxt("m.csv", delimiter=","), matrix)
    assert_array_equal(scipy.io.mmread("m.mtx").toarray(), matrix)
    assert_array_equal(np.load("m.npy"), matrix)
    assert_array_equal(pd.read_parquet("m.parquet").to_numpy(), matrix)


@pytest.mark.parametrize("layout", [np.array, sp.coo_array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
def test_we_read_scipys_matrix_market(layout, symmetry):
    square = RANDOM.integers(-2, 3, (5, 5)) / 4
    matrix = {"general": square[:3], "symmetric": square + square.T, "skew-symmetric": square - square.T}
    scipy.io.mmwrite("m.mtx", layout(matrix[symmetry]), comment="two\nlines", symmetry=symmetry)
    assert_array_equal(read("m.mtx"), matrix[symmetry])


@pytest.mark.parametrize("zero_based", [True, False])
def test_we_read_scikit_learns_libsvm(zero_based):
    matrix = np.array([[1.5, 0, 2, 1], [0, 0, 0, -1], [0, -3, 0.25, 0]])
    dump_svmlight_file(matrix[:, :-1], matrix[:, -1], "m.svm", zero_based=zero_based, comment="a: b")
    assert_array_equal(read("m.svm"), matrix)
    assert_array_equal(read("m.svm", rows=3, cols=4), np.insert(matrix, 3, 0, axis=1))


@pytest.mark.parametrize(
    "array",
    [np.arange(6).reshape(2, 3), np.asfortranarray(np.arange(6.0).reshape(2, 3)), np.arange(3, dtype=">f4"),
     np.array([[True, False]]), np.array(2.5)],
)  # fmt: skip
def test_we_read_numpys_files(array):
    np.save("a.npy", array)
    found = read("a.npy")
    assert_array_equal(found, array.astype(float).reshape(-1, array.shape[1] if array.ndim == 2 else 1))
    assert found.dtype == np.float64 and found.flags.c_contiguous


def test_parquet_parts_are_matched_by_name():
    Path("d.parquet").mkdir()
    pd.DataFrame({"a": [1, 2, 3], "b": [True, False, True]}, index=[5, 9, 2]).to_parquet("d.parquet/part-0")
    pd.DataFrame({"b": [None, 2.5], "a": np.int8([4, 5])}).to_parquet("d.parquet/part-1")
    assert_array_equal(read("d.parquet"), [[1, 1], [2, 0], [3, 1], [4, np.nan], [5, 2.5]])
    assert read("d.parquet", data_type="frame").schema == ["INT64", "FP64"]
    pd.DataFrame({"a": [1], "c": [2]}).to_parquet("d.parquet/part-2")
    with pytest.raises(PartitaError, match="part-2 does not have the same columns"):
        read("d.parquet")


def test_parquet_text_needs_a_frame():
    table = {"n": [1, 2], "s": pd.Categorical(["x", None]), "t": pd.to_datetime(["2020-01-02"] * 2).date}
    pd.DataFrame(table).to_parquet("t.parquet")
    with pytest.raises(PartitaError, match=r"column 2 \('s'\).*data_type"):
        read("t.parquet")
    columns = [column.tolist() for column in read("t.parquet", data_type="frame").columns]
    assert columns == [[1, 2], ["x", None], ["2020-01-02"] * 2]


@pytest.mark.parametrize(
    ("format", "unwanted"),
    [
        ("binary", "pyarrow scipy numba"),
        ("npy", "pyarrow scipy"),
        ("csv", "pandas scipy"),
        ("text", "pandas scipy"),
    ],
)
def test_only_the_libraries_in_use_are_imported(format, unwanted):
    script = (
        "import sys, numpy, partita.io as io\n"
        f"io.write(numpy.eye(3), 'm', format={format!r}); io.read('m')\n"
        f"assert not set(sys.modules) & set({unwanted.split()})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
