"""Packages that only some features need, and the command that installs a missing one."""

from importlib import import_module
from types import ModuleType

_EXTRAS = {
    "dask": "dask",
    "distributed": "dask",
    "matplotlib": "plot",
    "onnx": "onnx",
    "pyspark": "spark",
    "s3fs": "s3",
}


def install_command(package: str) -> str:
    """Partita is not on PyPI, so its extras are installed by path."""
    if extra := _EXTRAS.get(package):
        return f'`pip install ".[{extra}]"` in a clone of Partita'
    return f"`pip install {package}`"


def require(module: str) -> ModuleType:
    """Import a module. If it needs a package that is absent, say how to install that."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        message = f"this needs the package {package}: run {install_command(package)}"
        raise ModuleNotFoundError(message, name=package) from None
