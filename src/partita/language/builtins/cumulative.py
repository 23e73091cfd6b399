"""Running totals."""

from __future__ import annotations

import numpy as np

from partita.blocks.matrices import Block, Dense
from partita.graph.structure import TRANSPOSE
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape
from partita.numerics.cumulative import accumulate, recurrence


@builtin("cumsum")
def running_sum(x: Block) -> Block:
    """The running sum down each column."""
    return accumulate(np.add, x)


@builtin("cumprod")
def running_product(x: Block) -> Block:
    """The running product down each column."""
    return accumulate(np.multiply, x)


@builtin("cummin")
def running_minimum(x: Block) -> Block:
    """The smallest value so far, down each column."""
    return accumulate(np.minimum, x)


@builtin("cummax")
def running_maximum(x: Block) -> Block:
    """The largest value so far, down each column."""
    return accumulate(np.maximum, x)


@builtin("rowcumsum")
def running_row_sum(x: Block) -> Block:
    """The running sum along each row."""
    if isinstance(x, np.ndarray):
        return x.cumsum(1)
    return TRANSPOSE.evaluate([accumulate(np.add, TRANSPOSE.evaluate([x]))])


@builtin("cumsumprod")
def running_sum_product(x: Dense) -> Dense:
    """For each row of two columns, the first plus the second times the result of the row above."""
    check_shape(x, (len(x), 2), "the argument of cumsumprod")
    return recurrence(x[:, 0], x[:, 1])[:, None]
