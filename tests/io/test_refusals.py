"""Whatever the options and the bytes, the outcome is a value or our error."""

from pathlib import Path

import numpy as np
import pytest

from partita.blocks.errors import PartitaError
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
    with pytest.raises(PartitaError, match="does not hold exactly the 1,000,000,000,000 x 1"):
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
