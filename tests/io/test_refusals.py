"""Whatever the options and the bytes, the outcome is a value or our error."""

import contextlib
import random
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.io import npy, read, write


@pytest.mark.parametrize(
    ("metadata", "options", "message"),
    [
        ('{"rows": 5}', {}, "t.csv has 1 rows, but t.csv.mtd says rows=5"),
        ('{"header": true}', {"header": False}, "the call says header=False, but t.csv.mtd says header=True"),
        ('{"rows": 1.5}', {}, "t.csv.mtd: rows must be a whole number"),
        ('{"format": "hdf5"}', {}, "format must be one of .* not 'hdf5'"),
        ("{rows: 1", {}, "t.csv.mtd is not valid JSON"),
        ("[]", {}, "one JSON object"),
        ("{}", {"heder": True}, "there is no option heder"),
        ("{}", {"data_type": "scalar"}, "'1,2' is not of type FP64"),
    ],
)
def test_bad_options_and_metadata(save, metadata, options, message):
    save("t.csv.mtd", metadata)
    with pytest.raises(PartitaError, match=message):
        read(save("t.csv", "1,2"), **options)


def test_paths_that_hold_nothing():
    Path("hollow").mkdir()
    for name, message in [
        ("gone.csv", "gone.csv: No such file"),
        ("hollow", "no part"),
        ("", "not a file name"),
    ]:
        with pytest.raises(PartitaError, match=message):
            read(name)
    with pytest.raises(PartitaError, match="Protocol not known: scheme"):
        write(1.0, "scheme://folder/x")


def test_npy_is_never_unpickled_or_trusted():
    np.save("objects.npy", np.array([{}], dtype=object))
    with pytest.raises(PartitaError, match="not real numbers"):
        read("objects.npy")
    with open("huge.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    with pytest.raises(PartitaError, match="need 8,000 GB"):
        read("huge.npy")


def test_a_file_that_changes_during_the_read(monkeypatch):
    def read_then_overwrite(*arguments):
        found = original(*arguments)
        write(np.ones((1, 1)), "m.npy")
        return found

    original = npy.plan_matrix.read
    monkeypatch.setattr(npy.plan_matrix, "read", read_then_overwrite)
    write(np.eye(2), "m.npy")
    with pytest.raises(PartitaError, match="changed while it was being read"):
        read("m.npy")


@pytest.mark.filterwarnings("error")
def test_a_npy_file_from_python_2_is_read_quietly():
    np.save("m.npy", np.eye(2))
    Path("m.npy").write_bytes(Path("m.npy").read_bytes().replace(b"(2, 2), }  ", b"(2L, 2L), }"))
    assert read("m.npy").tolist() == [[1, 0], [0, 1]]


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(data))
        patch = chance.choice(
            [b"", b'"', b",", b";", b" ", b"\n", b"\r", b":", b"9", b"\xff", chance.randbytes(1)]
        )
        data[place : place + chance.randint(0, 1)] = patch
    return bytes(data[: chance.choice([None, None, None, chance.randrange(len(data))])])


SAMPLES = {
    "dense": np.array([[1.5, 0, -2], [0, np.nan, 1e300], [4, 0, 0]]),
    "sparse": sp.csr_array(([1.0, 2, 3, 4], ([0, 0, 1, 2], [0, 5, 9, 99_999])), shape=(3, 100_000)),
    "frame": Frame([np.array(["a, b", None], dtype=object), np.array([1, 2]), np.array([True, False])]),
}
DAMAGED = [("dense", format) for format in ("csv", "text", "mm", "libsvm", "binary", "npy", "parquet")]
DAMAGED += [("frame", format) for format in ("csv", "text", "binary", "parquet")] + [("sparse", "binary")]


@pytest.mark.parametrize(("sample", "format"), DAMAGED)
def test_damaged_bytes_give_a_value_or_our_error(sample, format, rounds=150):
    write(SAMPLES[sample], "m", format=format, header=True, rows_in_block=2, cols_in_block=50_000)
    options = {"format": format}
    if format == "csv":  # without its .mtd, more is inferred
        Path("m.mtd").unlink()
        options |= {"header": True, "data_type": "frame" if sample == "frame" else "matrix"}
    original, chance = Path("m").read_bytes(), random.Random(0)
    for _ in range(rounds):
        Path("m").write_bytes(damaged(original, chance))
        with contextlib.suppress(PartitaError):
            read("m", **options)
