"""Machine learning written once: DML scripts on a fusing planner."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partita.version import __version__

if TYPE_CHECKING:
    from partita.arrays import (
        debug_array_conversion,
        eval,
        full,
        load,
        matrix,
        seq,
        set_lazy,
        setSparkContext,
        solve,
    )
    from partita.blocks.errors import PartitaError
    from partita.context.converters import convertToLabeledDF, convertToPandasDF, getNumCols
    from partita.context.drawing import getHopDAG
    from partita.context.mlcontext import MLContext
    from partita.context.refused import (
        Caffe2DML,
        Keras2DML,
        pydml,
        pydmlFromFile,
        pydmlFromResource,
        pydmlFromUrl,
    )
    from partita.context.results import Matrix, MLResults
    from partita.context.script import (
        Script,
        dml,
        dmlFromFile,
        dmlFromResource,
        dmlFromUrl,
    )
    from partita.dataset.rows import Dataset, together, traffic_growth
    from partita.scripted import DMLClassifier, DMLRegressor
    from partita.traffic import Traffic, measure_traffic

__all__ = [
    "Caffe2DML",
    "DMLClassifier",
    "DMLRegressor",
    "Dataset",
    "Keras2DML",
    "MLContext",
    "MLResults",
    "Matrix",
    "PartitaError",
    "Script",
    "Traffic",
    "__version__",
    "convertToLabeledDF",
    "convertToPandasDF",
    "debug_array_conversion",
    "dml",
    "dmlFromFile",
    "dmlFromResource",
    "dmlFromUrl",
    "eval",
    "full",
    "getHopDAG",
    "getNumCols",
    "load",
    "matrix",
    "measure_traffic",
    "pydml",
    "pydmlFromFile",
    "pydmlFromResource",
    "pydmlFromUrl",
    "seq",
    "setSparkContext",
    "set_lazy",
    "solve",
    "together",
    "traffic_growth",
]

# Names load on first use, so the command and the workers import only what they need.
_HOMES = (
    "blocks.errors",
    "context.script",
    "context.results",
    "context.mlcontext",
    "context.refused",
    "context.converters",
    "context.drawing",
    "arrays",
    "traffic",
    "dataset.rows",
    "scripted",
)
# These are not in __all__, where they would hide others' modules.
_MODULES = ("io", "linalg", "ml", "mllearn", "random", "stats")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"partita.{name}")
    if name in __all__:
        for home in _HOMES:
            if name in vars(module := import_module(f"partita.{home}")):
                return getattr(module, name)
    raise AttributeError(f"module 'partita' has no attribute '{name}'")


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext partita` calls this."""
    from partita.notebook import DMLMagics

    ipython.register_magics(DMLMagics)


def __dir__() -> list[str]:
    return __all__
