"""SystemML's estimators, and any estimator of `partita.ml` as a stage of Spark ML."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partita.extras import require

if TYPE_CHECKING:
    from partita.context.refused import Caffe2DML, Keras2DML
    from partita.mllearn.estimators import SVM, LinearRegression, LogisticRegression, NaiveBayes
    from partita.mllearn.stages import SparkModel as SparkModel, SparkStage as SparkStage

# The stages are left out, so that `import *` works without PySpark.
__all__ = ["SVM", "Caffe2DML", "Keras2DML", "LinearRegression", "LogisticRegression", "NaiveBayes"]


def __getattr__(name: str) -> Any:
    """Names load on first use, so an executor imports only `batches`."""
    if name in ("SparkStage", "SparkModel"):
        return getattr(require("partita.mllearn.stages"), name)
    if name in __all__:
        home = "context.refused" if name.endswith("2DML") else "mllearn.estimators"
        return getattr(import_module(f"partita.{home}"), name)
    raise AttributeError(f"module 'partita.mllearn' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
