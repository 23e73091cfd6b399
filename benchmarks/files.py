"""How long reading a file takes, beside the fastest plain way to get at the same bytes.

usage: python benchmarks/files.py [--scale 0.1]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv
import scipy.io
import scipy.sparse
from measuring import print_table, seconds_text, timed, verdict

from partita.blocks.matrices import Block, shape_text
from partita.io import read, write

REPEATS = 5
CSV_TARGET = 1.3
COPY_TARGET = 1.3  # a copy, and turning the bytes of each number round

Reader = Callable[[Path], object]
Peer = tuple[str, Reader]

ARROW: Peer = (
    "pyarrow.csv.read_csv",
    lambda path: pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(autogenerate_column_names=True)),
)
COPY: Peer = "numpy.fromfile", lambda path: np.fromfile(path, np.uint8)
SCIPY: Peer = "scipy.io.mmread", lambda path: scipy.io.mmread(path).tocsr()


def cases(scale: float) -> Iterator[tuple[str, str, Block, Peer, float | None]]:
    random = np.random.default_rng(0)
    height = int(1e6 * scale)
    yield "csv", "doubles", random.normal(size=(height, 20)), ARROW, CSV_TARGET
    yield "csv", "small integers", random.integers(0, 256, (height, 20)).astype(float), ARROW, CSV_TARGET
    yield "csv", "doubles", random.normal(size=(height, 1)), ARROW, CSV_TARGET
    yield "csv", "doubles", random.normal(size=(height // 500, 5000)), ARROW, CSV_TARGET
    yield "binary", "dense", random.normal(size=(height, 20)), COPY, COPY_TARGET
    yield "binary", "dense", random.normal(size=(height // 250, 5000)), COPY, COPY_TARGET
    sparse = scipy.sparse.random_array(
        (height // 4, 10_000), density=0.002, format="csr", random_state=random
    )
    yield "binary", "sparse", sparse, COPY, None
    yield "mm", "sparse", sparse, SCIPY, None


def rows(scale: float) -> Iterator[list[str]]:
    for format, kind, matrix, (peer, peer_reader), target in cases(scale):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "matrix")
            write(matrix, path, format=format)
            # Taking turns exposes both to the same disturbances.
            pairs = [[timed(partial(own, path))[0] for own in (read, peer_reader)] for _ in range(REPEATS)]
            ours, theirs = np.min(pairs, axis=0).tolist()
            label = f"Read {format}, {shape_text(matrix.shape)} {kind}, {path.stat().st_size / 1e6:.0f} MB"
        goal = verdict(ours / theirs, target, at_most=True) if target else ""
        yield [label, seconds_text(ours), f"{seconds_text(theirs)}, {peer}", f"{ours / theirs:.2f}x", goal]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    scale = parser.parse_args().scale
    print_table("Reading files", ["Work", "Partita", "Peer", "Partita / peer", "Target"], rows(scale))


if __name__ == "__main__":
    main()
