"""DML scripts beside the same lines in NumPy.

usage: python benchmarks/beside_numpy.py [--rows N] [SCRIPT ...]
"""

import argparse
import contextlib
import io
import math
import shutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import numpy_twins
from measuring import SCRIPTS, best, print_table, reading_seconds, run_process, seconds_text, timed, verdict

from partita import MLContext, MLResults, dmlFromFile
from partita.blocks.machine import usable_cores

COLUMNS = 100


def execute(name: str, **inputs: Any) -> MLResults:
    named = {key if isinstance(value, np.ndarray) else f"${key}": value for key, value in inputs.items()}
    with contextlib.redirect_stdout(io.StringIO()):
        return MLContext().execute(dmlFromFile(str(SCRIPTS / f"{name}.dml")).input(**named).output("result"))


def cases(X: np.ndarray) -> list[tuple[str, str, dict[str, Any], float | None]]:
    random = np.random.default_rng(1)
    y = X @ random.normal(size=(COLUMNS, 1)) + random.normal(size=(len(X), 1))
    classes = np.eye(10)[(X @ random.normal(size=(COLUMNS, 10))).argmax(1)]
    return [
        ("Conjugate gradient, 20 steps", "conjugate_gradient", {"X": X, "y": y, "steps": 20}, 3),
        ("Direct solve", "direct_solve", {"X": X, "y": y}, None),
        ("Gradient descent, 10 steps", "gradient_descent", {"X": X, "y": y, "steps": 10}, None),
        ("Logistic regression, 20 steps", "logistic_steps", {"X": X, "y": 1.0 * (y > 0), "steps": 20}, 2.5),
        ("Robust regression, 20 steps", "robust_steps", {"X": X, "y": y, "steps": 20}, 2.5),
        ("Standardising, then four moments", "moments", {"X": X}, 6),
        (
            "Softmax in a function, 10 classes, 10 steps",
            "softmax_steps",
            {"X": X, "Y": classes, "steps": 10},
            3,
        ),
        ("k-means in a function, k = 10, 10 steps", "kmeans_steps", {"X": X, "steps": 10}, 3),
        ("100,000 power steps on 20 x 20", "power_steps", {"steps": 100_000}, 0.5),
        ("A scalar loop of 3e6, beside plain Python", "scalar_loop", {"steps": 3_000_000}, 0.5),
    ]


def script_rows(X: np.ndarray, chosen: Sequence[str]) -> Iterator[list[str]]:
    reading = reading_seconds(X)
    for label, name, inputs, target in cases(X):
        if chosen and name not in chosen:
            continue
        ours, theirs = partial(execute, name, **inputs), partial(getattr(numpy_twins, name), **inputs)
        (first, results), (peer, expected) = timed(ours), timed(theirs)
        if not math.isclose(results.get("result"), expected, rel_tol=1e-8):
            raise AssertionError(f"{name} gave {results.get('result')}, but NumPy {expected}")
        later, peer, passes = best(ours), min(peer, best(theirs, 2)), results.traffic.passes
        yield [
            label,
            *map(seconds_text, (peer, first, later)),
            f"{peer / first:.1f}x",
            f"{peer / later:.1f}x",
            verdict(peer / later, target) if target else "",
            f"{passes} at {later / passes / reading:.2f}x" if passes else "",
        ]


def draw(rows: int) -> None:
    """Only drawing the numbers: NumPy's quickest generator, on all cores, into a buffer in cache."""

    def share(seed: int) -> None:
        random, buffer = np.random.Generator(np.random.SFC64(seed)), np.empty((32, 1000))
        for _ in range(rows // 32 // usable_cores()):
            random.random(out=buffer)

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(share, range(usable_cores())))


def limit_rows(X: np.ndarray) -> Iterator[list[str]]:
    def row(label: str, ours: float, limit_name: str, limit: float, target: float) -> list[str]:
        ratio = ours / limit
        return [
            label,
            seconds_text(ours),
            f"{limit_name}: {seconds_text(limit)}",
            f"{ratio:.2f}x",
            verdict(ratio, target, True),
        ]

    y = X[:, :1].copy()
    short, long = (
        best(partial(execute, "conjugate_gradient", X=X, y=y + X[:, 1:2] ** 2, steps=n)) for n in (2, 22)
    )
    yield row(
        "One step of conjugate gradient", (long - short) / 20, "reading X once", reading_seconds(X), 1.4
    )
    command = shutil.which("partita", path=sys.prefix + "/bin") or "partita"
    whole = run_process([command, SCRIPTS / "gram_sum.dml", "-nvargs", f"rows={len(X)}"])
    label = f"`sum(t(R) %*% R)`, R random, {len(X):,} x 1000: whole process, {whole.peak_bytes / 1e6:.0f} MB"
    yield row(label, whole.seconds, "drawing the numbers", best(partial(draw, len(X))), 1)
    commands = [command, SCRIPTS / "hello.dml"], [sys.executable, "-c", "import numpy"]
    hello, numpy = np.min([[run_process(one).seconds for one in commands] for _ in range(15)], axis=0)
    yield row("`partita hello.dml`, whole process", hello, "`import numpy`", numpy, 2)


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=1_000_000)
    parser.add_argument("scripts", nargs="*")
    options = parser.parse_args(words)
    random = np.random.default_rng(0)
    X = random.standard_normal((options.rows, COLUMNS))
    X *= random.uniform(0.2, 1, COLUMNS)  # uneven scales keep the solvers from finishing in a step or two
    head = (
        "Work",
        "NumPy",
        "Ours, first call",
        "Ours, later",
        "First",
        "Later",
        "Target",
        "Passes, each beside reading X",
    )
    print_table(f"Beside NumPy, X of {len(X):,} x {COLUMNS}", head, script_rows(X, options.scripts))
    if not options.scripts or "limits" in options.scripts:
        print_table("Beside the limits", ("Work", "Ours", "Limit", "Ratio", "Target"), limit_rows(X))


if __name__ == "__main__":
    main()
