"""Packages that only some features need, and the command that installs a missing one."""

from importlib import import_module
from types import ModuleType

from partita.blocks.errors import PartitaError

_EXTRAS = {
    "cryptography": "dask",
    "dask": "dask",
    "distributed": "dask",
    "matplotlib": "plot",
    "onnx": "onnx",
    "py4j": "spark",
    "pyspark": "spark",
    "s3fs": "s3",
}


class MissingPackage(PartitaError, ModuleNotFoundError):
    """Reported as any fault of the user's, and caught as any failed import."""


def require(module: str) -> ModuleType:
    """Import a module. If it needs a package that is absent, say how to install that."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise missing(error) from None


def missing(error: ModuleNotFoundError) -> MissingPackage:
    package = str(error.name).partition(".")[0]
    extra = _EXTRAS.get(package)  # Partita is not on PyPI, so its extras are installed by path
    command = f'`pip install ".[{extra}]"` in a clone of Partita' if extra else f"`pip install {package}`"
    return MissingPackage(f"this needs the package {package}: run {command}")
