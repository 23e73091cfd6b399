"""The peak resident memory of a script that makes several passes over a file larger than its budget.

usage: python benchmarks/beyond_memory.py [--scale 0.1] [--formats csv npy]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from measuring import print_table, run_process, seconds_text

FORMATS = ("csv", "binary", "npy", "parquet", "parquet by PyArrow", "csv.gz")
COLUMNS = 100
FILE_BYTES = 1.6e9
BUDGET = "200MB"
TARGET_BYTES = 600e6

MAKE = """
X = rand(rows=$rows, cols=$cols, seed=1)
write(X, $path, format=$format)
print(sum(X))
"""
PASSES = """
X = read($path)
print(sum(X))
v = matrix(1, ncol(X), 1)
for (i in 1:5) {
  v = t(X) %*% (X %*% v)
  v = v / sqrt(sum(v^2))
}
print(max(colSds(X)) + sum(v))
if ($fail) stop("as planned")
"""


def run_script(folder: Path, text: str, **arguments: object) -> tuple[float, int, float]:
    """Seconds, the peak of resident bytes, and the first number printed. It must leave no spill file."""
    script, spills = folder / "script.dml", folder / "spills"
    script.write_text(text)
    spills.mkdir(exist_ok=True)
    named = [f"{name}={value}" for name, value in arguments.items()]
    command = [sys.executable, "-m", "partita", script, "--memory", BUDGET, "-nvargs", *named]
    environment = os.environ | {"TMPDIR": str(spills)}
    if arguments.get("fail") == "TRUE":
        failed = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert "as planned" in failed.stderr, failed.stderr
        figures = 0.0, 0, 0.0
    else:
        seconds, peak, output = run_process(command, env=environment)
        figures = seconds, peak, float(output.split()[0])
    assert not any(spills.iterdir()), "spill files were left"
    return figures


def write_by_pyarrow(path: Path, rows: int) -> float:
    """With its defaults: row groups of a million rows, which here take 840 MB each."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = np.random.default_rng(0).random((COLUMNS, rows))
    pq.write_table(pa.table({f"x{j}": column for j, column in enumerate(columns)}), path)
    return float(columns.sum())


def measurements(formats: Sequence[str], scale: float) -> Iterator[list[str]]:
    for label in formats:
        format = label.split()[0].removesuffix(".gz")
        rows = int(scale * FILE_BYTES / COLUMNS / (19.3 if format == "csv" else 8))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            path = folder / f"X.{label.split()[0]}"
            if "PyArrow" in label:
                total, writing = write_by_pyarrow(path, rows), ["", ""]
            else:
                seconds, peak, total = run_script(
                    folder, MAKE, rows=rows, cols=COLUMNS, path=path, format=format
                )
                writing = [seconds_text(seconds), f"{peak / 1e6:.0f} MB"]
            seconds, peak, found = run_script(folder, PASSES, path=path, fail="FALSE")
            assert abs(found / total - 1) < 1e-9, (found, total)
            if label == formats[0]:
                run_script(folder, PASSES, path=path, fail="TRUE")
            goal = f"under {TARGET_BYTES / 1e6:.0f} MB" + ", **missed**" * (peak >= TARGET_BYTES)
            size = f"{path.stat().st_size / 1e9:.2f} GB, {rows:,} x {COLUMNS}"
        yield [label, size, *writing, seconds_text(seconds), f"{peak / 1e6:.0f} MB", goal]


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    chosen = parser.parse_args(arguments)
    head = ["Format", "File", "Make and write", "Peak", "Read, and several passes", "Peak", "Target"]
    print_table(f"Beyond memory, with --memory {BUDGET}", head, measurements(chosen.formats, chosen.scale))


if __name__ == "__main__":
    main(sys.argv[1:])
