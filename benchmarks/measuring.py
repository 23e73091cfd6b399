"""What the benchmarks share: clocks, whole processes, the machine's limits and tables."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.machine import usable_cores

SCRIPTS = Path(__file__).parent / "scripts"
# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {usage.ru_maxrss}")
sys.exit(status != 0)
"""


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def best(function: Callable[[], Any], repeats: int = 3) -> float:
    return min(timed(function)[0] for _ in range(repeats))


class Process(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def run_process(command: Sequence[object], check: bool = True, **options: Any) -> Process:
    with tempfile.NamedTemporaryFile("r") as figures:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(launcher, capture_output=True, text=True, **options)
        if done.returncode and check:
            raise RuntimeError(f"{command} failed:\n{done.stdout[-1500:]}\n{done.stderr[-1500:]}")
        seconds, peak = figures.read().split()
    return Process(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024), done.stdout)


def reading_seconds(X: np.ndarray) -> float:
    """The quickest of a few ways to read every cell once on all cores."""
    cells, ones, cores = X.ravel(), np.ones(X.shape[1]), usable_cores()
    with ThreadPoolExecutor(cores) as pool:
        ways = (
            lambda: X @ ones,
            lambda: cells @ cells,
            lambda: list(pool.map(np.bitwise_or.reduce, np.array_split(cells.view(np.int64), cores))),
        )
        return min(best(way, 7) for way in ways)


def machine() -> str:
    names = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    name = next((line.partition(": ")[2] for line in names if "model name" in line), platform.processor())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    software = f"Python {platform.python_version()}, NumPy {np.__version__}"
    return f"{name}, {usable_cores()} cores, {memory:.0f} GiB, {software}"


def seconds_text(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.995 else f"{1000 * seconds:.0f} ms"


def verdict(ratio: float, target: float, at_most: bool = False) -> str:
    met = ratio <= target if at_most else ratio >= target
    return f"{'at most ' * at_most}{target:g}x{'' if met else ', **missed**'}"


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(head)} |\n|{'---|' * len(head)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
