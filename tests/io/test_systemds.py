"""The real SystemDS reads our files, and we read its own. Needs Java and the `systemds` package."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from partita.blocks.frames import Frame
from partita.blocks.matrices import to_dense
from partita.io import read, write

PACKAGE = importlib.util.find_spec("systemds")
pytestmark = pytest.mark.skipif(not (PACKAGE and shutil.which("java")), reason="needs systemds and Java")


def run_systemds(lines):
    home = Path(PACKAGE.submodule_search_locations[0])
    classes = os.pathsep.join(str(home / jars) for jars in ("SystemDS.jar", "lib/*", "lib/hadoop/*"))
    Path("copy.dml").write_text("\n".join(lines))
    java = ["java", "--add-modules=jdk.incubator.vector", "-Dfile.encoding=UTF-8", "-cp", classes]
    script = ["org.apache.sysds.api.DMLScript", "-exec", "singlenode", "-f", "copy.dml"]
    run = subprocess.run([*java, *script], capture_output=True, text=True, check=True)
    assert "Exception" not in run.stdout + run.stderr, run.stdout + run.stderr


def test_matrices_pass_through_systemds():
    random = np.random.default_rng(0)
    matrices = {
        "dense": np.array([[1 / 3, np.nan, 0], [np.inf, -np.inf, 1e-300]]),
        "blocks": random.normal(size=(1003, 1002)),
        "sparse": sp.random_array((2100, 1001), density=0.02, format="csr", random_state=1),
        "ultra": sp.random_array((2100, 3001), density=1e-5, format="csr", random_state=2),
        "empty": sp.csr_array((1200, 1100)),
    }
    copies = [(name, "binary") for name in matrices]
    copies += [(name, format) for name in ("dense", "ultra") for format in ("text", "mm")] + [
        ("dense", "csv")
    ]
    lines = []
    for name, format in copies:
        write(matrices[name], f"{name}_{format}", format=format)
        # Doubling makes SystemDS decode the cells, where it might otherwise copy the file.
        lines += [f'{name}_{format} = 2 * read("{name}_{format}")']
        lines += [f'write({name}_{format}, "{name}_{format}.out", format="{format}")']
    run_systemds(lines)
    for name, format in copies:
        assert_array_equal(
            to_dense(read(f"{name}_{format}.out")), 2 * to_dense(matrices[name]), f"{name} {format}"
        )
        write(matrices[name], f"{name}_{format}.out", format=format)  # over its folders of parts, too
    run_systemds(['X = read("blocks_binary.out")', 'Y = read("dense_csv.out")', "print(sum(X) + sum(Y))"])


def test_a_frame_passes_through_systemds():
    rows = 2100
    columns = [
        np.resize(np.array(["Ada", "Zoë 🙂", None], dtype=object), rows),
        np.arange(rows) / 3,
        np.arange(rows, dtype=np.float32) / 3,
        np.arange(rows) + 2**60,
        np.arange(rows, dtype=np.int32),
        np.arange(rows) % 3 == 0,
    ]
    write(Frame(columns, list("abcdef")), "f.bin")
    run_systemds(['A = read("f.bin")', "B = A[2:nrow(A), ]", 'write(B, "g.bin", format="binary")'])
    found = read("g.bin")
    assert found.names == list("abcdef")
    for theirs, ours in zip(found.columns, columns, strict=True):
        assert_array_equal(theirs, ours[1:], strict=True)
