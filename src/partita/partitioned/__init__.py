"""Forms of the numerics for matrices that live on the engine, one family a module.

A form takes the algebra and then matrices that may be anywhere. It gives a `PartitionedMatrix` or a value on
the driver. Each module loads when it is first named, since most runs need none.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["distinct", "grouping", "quantiles", "rearranging", "rows", "scans", "sorting"]

if TYPE_CHECKING:
    from partita.partitioned import distinct, grouping, quantiles, rearranging, rows, scans, sorting


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
