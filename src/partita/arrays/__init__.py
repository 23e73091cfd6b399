"""The Python matrix: NumPy's notation on the graph that DML uses."""

from partita.arrays.functions import (
    debug_array_conversion,
    eval,
    full,
    load,
    seq,
    set_lazy,
    setSparkContext,
    solve,
)
from partita.arrays.value import matrix
from partita.arrays.workspace import Workspace, using

__all__ = [
    "Workspace",
    "debug_array_conversion",
    "eval",
    "full",
    "load",
    "matrix",
    "seq",
    "setSparkContext",
    "set_lazy",
    "solve",
    "using",
]
