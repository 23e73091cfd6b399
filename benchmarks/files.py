"""How long reading a file takes, beside the fastest plain way to get at the same bytes.

usage: python benchmarks/files.py [--scale 0.1]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv
import scipy.io
import scipy.sparse

from partita.blocks.matrices import Block
from partita.io import read, write

REPEATS = 3

Baseline = Callable[[Path], object]


def arrow_csv(path: Path) -> object:
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(autogenerate_column_names=True))


def copy(path: Path) -> object:
    return np.fromfile(path, np.uint8)


def cases(scale: float) -> Iterator[tuple[str, Block, str, Baseline]]:
    random = np.random.default_rng(0)
    rows = int(1e6 * scale)
    tall = random.normal(size=(rows, 20))
    yield "csv", tall, "pyarrow read_csv", arrow_csv
    yield "csv", random.integers(0, 256, (rows, 20)).astype(float), "pyarrow read_csv", arrow_csv
    yield "csv", random.normal(size=(rows // 500, 5000)), "pyarrow read_csv", arrow_csv
    yield "binary", tall, "numpy fromfile", copy
    sparse = scipy.sparse.random_array((rows, 10_000), density=0.002, format="csr", random_state=random)
    yield "binary", sparse, "numpy fromfile", copy
    yield "mm", sparse[: rows // 4], "scipy mmread", lambda path: scipy.io.mmread(path).tocsr()


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    print("| Format | Matrix | MB | Write | Read | Baseline | Read / baseline |\n|" + "---|" * 7)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix")
        for format, matrix, baseline_name, baseline in cases(parser.parse_args().scale):
            writing = seconds(partial(write, matrix, path, format=format))
            # Taking turns exposes both to the same disturbances.
            pairs = [(seconds(partial(read, path)), seconds(partial(baseline, path))) for _ in range(REPEATS)]
            ours, theirs = np.min(pairs, axis=0)
            kind = "dense" if isinstance(matrix, np.ndarray) else "sparse"
            print(
                f"| {format} | {matrix.shape[0]:,} x {matrix.shape[1]:,} {kind} "
                f"| {path.stat().st_size / 1e6:.0f} | {writing:.2f} s | {ours:.2f} s "
                f"| {theirs:.2f} s, {baseline_name} | {ours / theirs:.2f} |"
            )


if __name__ == "__main__":
    main()
