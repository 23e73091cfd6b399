"""Running totals."""

from __future__ import annotations

import numpy as np

from partita import partitioned
from partita.blocks.matrices import Block, Dense
from partita.graph.structure import TRANSPOSE
from partita.language.builtins.placing import by_rows, on_engine
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape
from partita.numerics.cumulative import accumulate, recurrence


@builtin("cumsum")
@on_engine("x", lambda algebra, x: partitioned.scans.accumulate(algebra, x, np.add))
def running_sum(x: Block) -> Block:
    """The running sum down each column."""
    return accumulate(np.add, x)


@builtin("cumprod")
@on_engine("x", lambda algebra, x: partitioned.scans.accumulate(algebra, x, np.multiply))
def running_product(x: Block) -> Block:
    """The running product down each column."""
    return accumulate(np.multiply, x)


@builtin("cummin")
@on_engine("x", lambda algebra, x: partitioned.scans.accumulate(algebra, x, np.minimum))
def running_minimum(x: Block) -> Block:
    """The smallest value so far, down each column."""
    return accumulate(np.minimum, x)


@builtin("cummax")
@on_engine("x", lambda algebra, x: partitioned.scans.accumulate(algebra, x, np.maximum))
def running_maximum(x: Block) -> Block:
    """The largest value so far, down each column."""
    return accumulate(np.maximum, x)


@builtin("rowcumsum")
@by_rows("x", keeps_sparse=True)
def running_row_sum(x: Block) -> Block:
    """The running sum along each row."""
    if isinstance(x, np.ndarray):
        return x.cumsum(1)
    return TRANSPOSE.evaluate([accumulate(np.add, TRANSPOSE.evaluate([x]))])


@builtin("cumsumprod")
@on_engine("x", lambda algebra, x: partitioned.scans.recurrence(algebra, x))
def running_sum_product(x: Dense) -> Dense:
    """For each row of two columns, the first plus the second times the result of the row above."""
    check_shape(x, (len(x), 2), "the argument of cumsumprod")
    return recurrence(x[:, 0], x[:, 1])[:, None]
