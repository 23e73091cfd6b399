"""How a family of estimators declares what is measured of it, and the tables that those measurements use."""

import importlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

SHARE = float(os.environ.get("PARTITA_BENCHMARK_SHARE", "1"))  # of the rows, for a quick look
_FOLDER = tempfile.TemporaryDirectory()
os.environ.setdefault("NUMBA_CACHE_DIR", _FOLDER.name)  # so that a first call includes its compiling


@dataclass
class Comparison:
    """`prepare()` makes the input, untimed. A side is `run(input)`, and `quality(input, result)` judges it.

    The fastest peer counts, so list one only at settings that reach our quality within `tolerance`.
    """

    work: str
    prepare: Callable[[], Any]
    ours: Callable[[Any], Any]
    peers: dict[str, Callable[[Any], Any]]
    quality: Callable[[Any, Any], float]
    target: float | None
    tolerance: float = 1e-4  # how much worse ours may be, relative to the larger of 1 and the peer's
    higher_is_better: bool = False
    on_spark: bool = False


@dataclass
class Cost:
    """A row of the table of costs. `run(dataset)` is by default `estimator.fit`."""

    estimator: Any  # or a name, with `run`
    training: str  # in n rows and p features
    predicting: str
    data: Callable[[int], tuple[Any, ...]]  # rows -> X, y
    run: Callable[[Any], Any] | None = None
    why_it_grows: str = ""
    small_peer: Any = None  # scikit-learn's estimator, to time both on 1,000 rows
    rows: int = 10_000


def declared(kind: str) -> Iterator[Any]:
    """The `COMPARISONS` or the `COSTS` of every module in families/."""
    for path in sorted(Path(__file__).with_name("families").glob("*.py")):
        yield from getattr(importlib.import_module(f"families.{path.stem}"), kind, ())


def scaled(rows: int) -> int:
    return int(rows * SHARE)


def features(rows: int, width: int = 20) -> np.ndarray:
    """Correlated columns of several scales."""
    rng = np.random.default_rng(0)
    mixing = np.eye(width) + rng.normal(size=(width, width)) / (2 * width**0.5)
    return rng.normal(size=(rows, width)) @ (mixing * rng.uniform(0.5, 2, width))


def regression(rows: int, width: int = 20) -> tuple[np.ndarray, np.ndarray]:
    X = features(rows, width)
    signal = X @ np.random.default_rng(1).normal(size=width) / width**0.5
    return X, signal + np.random.default_rng(2).normal(size=rows) / 2


def classification(rows: int, width: int = 20, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    X = features(rows, width)
    scores = 2 * X @ np.random.default_rng(1).normal(size=(width, classes)) / width**0.5
    return X, (scores + np.random.default_rng(2).gumbel(size=scores.shape)).argmax(axis=1)


def blobs(rows: int, width: int = 20, count: int = 10) -> tuple[np.ndarray, np.ndarray]:
    centres = np.random.default_rng(1).normal(size=(count, width)) * 2
    labels = np.random.default_rng(2).integers(count, size=rows)
    return centres[labels] + np.random.default_rng(0).normal(size=(rows, width)), labels


@cache
def spark() -> Any:
    """One local session on all cores, for both sides."""
    from pyspark.sql import SparkSession

    from partita.engines.spark_local import start_local

    settings = {"spark.driver.memory": "8g", "spark.sql.execution.arrow.pyspark.enabled": "true"}
    return SparkSession(start_local("local[*]", settings | {"spark.sql.shuffle.partitions": "4"}))


def spark_frame(X: np.ndarray, y: np.ndarray) -> Any:
    """Cached `features` and `label` for MLlib, in a partition or more for each core."""
    import pyarrow as pa
    from pyarrow.parquet import write_table
    from pyspark.ml.functions import array_to_vector

    rows = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1]).cast(pa.list_(pa.float64()))
    table = pa.table({"features": rows, "label": y.astype(float)})
    folder, cores = tempfile.mkdtemp(dir=_FOLDER.name), spark().sparkContext.defaultParallelism
    share = -(-len(table) // cores)
    for number in range(cores):  # far quicker than createDataFrame
        write_table(table.slice(number * share, share), f"{folder}/{number}.parquet", use_dictionary=False)
    frame = spark().read.parquet(folder).withColumn("features", array_to_vector("features")).cache()
    frame.count()
    assert frame.rdd.getNumPartitions() >= cores
    return frame
