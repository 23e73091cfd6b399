"""What a pass costs on Spark and Dask, beside their own ways to do the same work.

usage: python benchmarks/engines.py [--rows N] [spark] [dask] [partitions]
"""

import argparse
import statistics
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measuring import machine, print_table, seconds_text, timed, verdict

from partita import MLContext, dml
from partita.blocks.machine import usable_cores
from partita.dataset.matrix import distribute, even_bounds
from partita.engines import cluster
from partita.store import Store

COLUMNS, STEPS = 100, 10
CORES = usable_cores()
PARTITIONS = (10, 100, 10_000)
PRODUCT = "q = t(X) %*% (X %*% p)"
CONJUGATE_GRADIENT = f"""
    w = 0 * b; r = b; p = b; norm = sum(r * r)
    for (step in 1:{STEPS}) {{
        q = t(X) %*% (X %*% p)
        alpha = norm / sum(p * q)
        w = w + alpha * p; r = r - alpha * q
        before = norm; norm = sum(r * r)
        p = r + norm / before * p
    }}
"""

Product = Callable[[np.ndarray], np.ndarray]


def conjugate_gradient(product: Product, b: np.ndarray) -> np.ndarray:
    w, r, p, norm = 0 * b, b, b, np.sum(b * b)
    for _ in range(STEPS):
        q = product(p)
        alpha = norm / np.sum(p * q)
        w, r = w + alpha * p, r - alpha * q
        before, norm = norm, np.sum(r * r)
        p = r + norm / before * p
    return w


def medians(*functions: Callable[[], Any], repeats: int = 11) -> list[float]:
    """They take turns, so that a warming JVM or a busy moment treats them alike."""
    rounds = [[timed(function)[0] for function in functions] for _ in range(repeats + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def one_pass(ml: MLContext, X: Any) -> Callable[[], Any]:
    return lambda: ml.execute(dml(PRODUCT).input(X=X, p=np.random.rand(COLUMNS, 1)).output("q"))


def in_partitions(engine: Any, count: int) -> Any:
    """So few rows that a pass takes only what its partitions cost."""
    return distribute(engine, np.ones((30_000, COLUMNS)), tuple(range(0, 30_001, 30_000 // count)))


class Peer(NamedTuple):
    """An engine's own way to hold X: `load(setting)` gives the product, and X goes with that."""

    name: str
    target: float
    settings: tuple[int, ...]
    unit: str
    load: Callable[[int], Product]


class Figures(NamedTuple):
    passing: list[str]
    solving: list[str]
    by_partitions: list[float]


def measure(name: str, spec: Any, empty_job: Callable[[], Any], peer: Peer, X: np.ndarray) -> Figures:
    b = X.T @ X[:, :1] ** 2
    expected = conjugate_gradient(lambda p: X.T @ (X @ p), b)
    with MLContext(spec) as ml:
        engine = ml.runtime.engine
        by_partitions = [medians(one_pass(ml, in_partitions(engine, n)), repeats=3)[0] for n in PARTITIONS]
        loading, resident = timed(lambda: distribute(engine, X, even_bounds(ml.runtime, len(X), X.nbytes)))
        ours, empty, threads = medians(one_pass(ml, resident), empty_job, one_pass(MLContext(), X))
        script = dml(CONJUGATE_GRADIENT).input(X=resident, b=b).output("w")
        solving, w = min((timed(lambda: ml.execute(script).get("w").toNumPy()) for _ in range(2)), key=first)
        np.testing.assert_allclose(w, expected, rtol=1e-6)

    def try_peer(setting: int) -> tuple[float, float, int]:
        loading, product = timed(lambda: peer.load(setting))
        seconds, w = timed(lambda: conjugate_gradient(product, b))
        np.testing.assert_allclose(w, expected, rtol=1e-6)
        return seconds, loading, setting

    theirs, their_loading, setting = min(map(try_peer, peer.settings))

    ratio, gain = ours / (empty + threads), theirs / solving
    return Figures(
        [name, *map(seconds_text, (ours, empty, threads)), f"{ratio:.2f}x", verdict(ratio, 1.5, True)],
        [
            f"{peer.name}, {setting} {peer.unit}",
            *map(seconds_text, (solving, theirs)),
            f"{gain:.1f}x",
            verdict(gain, peer.target),
            *map(seconds_text, (loading, their_loading)),
        ],
        by_partitions,
    )


def first(pair: tuple[float, Any]) -> float:
    return pair[0]


def on_spark(X: np.ndarray) -> Figures:
    from partita.engines.spark_local import start_local

    # Both sides get what suits the RDD best: room for all of it, uncompressed, and large socket buffers.
    settings = {"spark.driver.memory": "3g", "spark.rdd.compress": "false", "spark.buffer.size": "1048576"}
    sc, folder = start_local(settings=settings), tempfile.TemporaryDirectory()

    def load(blocks: int) -> Product:
        """Through a file: `parallelize` would send the blocks again with every task."""
        np.save(file := Path(folder.name, "X.npy"), X)
        spans = sc.parallelize(list(pairwise(np.linspace(0, len(X), blocks + 1, dtype=int))), CORES)
        spread = spans.map(lambda span: np.array(np.load(file, "r")[slice(*span)])).cache()
        spread.count()

        def product(p: np.ndarray) -> np.ndarray:
            return spread.map(lambda block: block.T @ (block @ p)).reduce(np.add)

        weakref.finalize(product, spread.unpersist)
        return product

    def empty_job() -> Any:
        return sc.parallelize(range(CORES), CORES).map(lambda number: number).collect()

    try:
        return measure("Spark", sc, empty_job, Peer("Cached RDD", 5, (100, 1000), "blocks", load), X)
    finally:
        sc.stop()
        folder.cleanup()


def on_dask(X: np.ndarray) -> Figures:
    import dask.array
    from distributed import wait

    from partita.engines.dask_local import LocalWorkers

    workers = LocalWorkers(CORES)
    client = workers.client

    def load(chunks: int) -> Product:
        blocks = np.array_split(X, chunks)
        futures = client.scatter(blocks, hash=False)
        parts = [dask.array.from_delayed(f, x.shape, float) for f, x in zip(futures, blocks, strict=True)]
        spread = dask.array.concatenate(parts).persist()
        wait(spread)
        return lambda p: (spread.T @ (spread @ p)).compute()

    def empty_job() -> Any:
        return client.gather(client.map(int, range(CORES), pure=False))

    try:
        peer = Peer("Persisted dask.array", 2, (CORES, 4 * CORES, 16 * CORES), "chunks", load)
        return measure("Dask", client, empty_job, peer, X)
    finally:
        workers.close()


class Stopwatch(cluster.Cluster):
    """Any number of slots in this process, to time the driver's own share of a pass."""

    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self.stores = [Store(1 << 30) for _ in range(slots)]

    def run_packed(self, payloads: Mapping[int, bytes]) -> dict[int, bytes]:
        self.sent = time.perf_counter()
        replies = {slot: cluster.serve(payload, self.stores[slot]) for slot, payload in payloads.items()}
        self.answered = time.perf_counter()
        return replies

    def exchange_packed(self, payloads: Mapping[int, bytes], receiver: bytes) -> dict[int, bytes]:
        raise NotImplementedError

    def close(self) -> None:
        self.stores.clear()


def driver_rows() -> Iterator[list[str]]:
    for count, slots in ((10, 10), (100, 10), (100, 100), (10_000, 10), (10_000, 100), (10_000, 1000)):
        engine = Stopwatch(slots)
        run, rounds = one_pass(MLContext(engine), in_partitions(engine, count)), []
        for _ in range(4):
            started, traffic, ended = time.perf_counter(), run().traffic, time.perf_counter()
            rounds.append((engine.sent - started, ended - engine.answered, engine.answered - engine.sent))
        planning, merging, working = (1000 * min(times) for times in zip(*rounds, strict=True))
        times = [f"{milliseconds:.1f} ms" for milliseconds in (planning, merging, working / slots)]
        yield [f"{count:,}", f"{slots:,}", *times, f"{traffic.bytes_moved / 1000:,.0f} kB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=float, default=1e6)
    parser.add_argument("parts", nargs="*", default=["spark", "dask", "partitions"])
    given = parser.parse_args()
    print(machine())
    engines = {name: run for name, run in (("spark", on_spark), ("dask", on_dask)) if name in given.parts}
    if engines:
        X = np.random.default_rng(0).random((int(given.rows), COLUMNS))
        X *= np.linspace(1, 10, COLUMNS)  # so that no step is spent on a residual of mere rounding
        figures = [run(X) for run in engines.values()]
        size = f"{len(X):,} x {COLUMNS}"
        print_table(
            f"One pass, `{PRODUCT}`, over {size} resident doubles",
            ["Engine", "The pass", "An empty job", "The pass on threads", "Pass / (job + threads)", "Target"],
            [one.passing for one in figures],
        )
        print_table(
            f"Conjugate gradient, {STEPS} steps at {size}",
            ["Peer", "Partita", "Peer", "Faster by", "Target", "Loading, Partita", "Loading, peer"],
            [one.solving for one in figures],
        )
        print_table(
            f"One pass over tiny partitions, on {CORES} slots",
            ["Engine", *(f"{count:,} partitions" for count in PARTITIONS)],
            [[one.passing[0], *map(seconds_text, one.by_partitions)] for one in figures],
        )
    if "partitions" in given.parts:
        print_table(
            "The driver's share of a pass, without the engine's own scheduling",
            ["Partitions", "Slots", "Planning and packing", "Merging", "Overhead on a slot", "Moved"],
            driver_rows(),
        )


if __name__ == "__main__":
    main()
