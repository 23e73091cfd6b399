"""`read` and `write` in scripts whose matrices do not fit the budget."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from partita import MLContext, dml
from partita.blocks.errors import PartitaError
from partita.io import read, write

X = np.random.default_rng(0).normal(size=(30_000, 10))
SCRIPT = """
    X = read($path)
    write(2 * X, $path, format=$format)
    totals = colSums(X) + colSums(read($path))
"""


def run_over_its_own_input(context, format):
    write(X, "m", format=format)
    script = dml(SCRIPT).input("$path", "m").input("$format", format).output("totals")
    assert_allclose(context.execute(script).get("totals").toNumPy()[0], 3 * X.sum(axis=0), rtol=1e-9)
    assert_array_equal(read("m"), 2 * X)


@pytest.mark.parametrize("format", ["csv", "binary", "npy", "parquet"])
def test_a_file_larger_than_the_budget(format, capsys):
    run_over_its_own_input(MLContext(memory="2MB").setExplain(True), format)
    plan = capsys.readouterr().out
    assert "read in partitions" in plan and "gathered" not in plan


@pytest.mark.parametrize("engine", ["spark", "dask_client"])
def test_workers_in_other_processes(engine, request, monkeypatch):
    monkeypatch.setenv("PARTITA_DRIVER_BYTES", "0")
    context = MLContext(request.getfixturevalue(engine))
    for format in ("csv", "binary", "parquet"):
        run_over_its_own_input(context, format)
    assert Path("m").is_dir()


def test_a_late_fault_leaves_no_spilled_partition(monkeypatch):
    os.mkdir("spills")
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("spills"))
    write(X, "m.csv")
    with open("m.csv", "a") as file:
        file.write("1," * 9 + "x\n")
    with pytest.raises(PartitaError, match="row 30001, column 10"):
        MLContext(memory="2MB").execute(dml('print(sum(read("m.csv")))'))
    assert not list(Path("spills").glob("*/*/*"))


def test_a_frame_must_fit_the_budget():
    write(X, "m.csv")
    os.remove("m.csv.mtd")
    with pytest.raises(PartitaError, match=r"frame m\.csv is needed whole"):
        MLContext(memory="2MB").execute(dml('F = read("m.csv", data_type="frame")'))
