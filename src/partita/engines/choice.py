"""From what a user names as the engine to the engine. Spark and Dask load only when they are named."""

from __future__ import annotations

from typing import Any

from partita.engines.base import Engine
from partita.extras import require

# For each engine's module, which defines `connect(spec)`: the packages whose objects it takes.
_CLUSTERS = {"spark": ("pyspark",), "dask": ("distributed",)}
_CONNECT = (
    "Spark Connect is not supported, because it has no way to send a task to the executor that holds its "
    "data; use a classic SparkSession or a SparkContext"
)


def _refuse_spark_connect(value: Any) -> None:
    """Before Spark's engine loads, since Connect's own client lacks what that imports."""
    if any(kind.__module__.startswith("pyspark.sql.connect") for kind in type(value).__mro__):
        raise ValueError(_CONNECT)


def frame_package(value: Any) -> str | None:
    """The engine's name for a Spark DataFrame or RDD or a Dask frame or series, and else None."""
    for kind in type(value).__mro__:
        if kind.__name__ in ("DataFrame", "Series", "RDD"):
            if kind.__module__.startswith(("pyspark.sql", "pyspark.core")):
                _refuse_spark_connect(value)
                return "spark"
            if kind.__module__.startswith(("dask.dataframe", "dask_expr")):
                return "dask"
    return None


def connect(spec: Any) -> Engine:
    """The engine for a SparkContext, a SparkSession, a Dask Client, or a local "spark" or "dask"."""
    if isinstance(spec, Engine):
        return spec
    _refuse_spark_connect(spec)
    packages = {kind.__module__.partition(".")[0] for kind in type(spec).__mro__}
    for name, owners in _CLUSTERS.items():
        if spec == name if isinstance(spec, str) else packages.intersection(owners):
            return require(f"partita.engines.{name}").connect(spec)
    given = repr(spec) if isinstance(spec, str) else f"a {type(spec).__name__}"
    raise ValueError(
        'the engine must be "threads", "spark", "dask", a SparkContext, a SparkSession or a Dask Client, '
        f"not {given}"
    )
