"""Operations between sparse matrices and dense ones.

Work on the stored cells of a sparse matrix, its *pattern*, runs as work on a column of those cells.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from partita.blocks import sparse
from partita.blocks.matrices import Block, Dense, Shape
from partita.graph.operation import Kind, Operand, Operation
from partita.kernels.ir import Target
from partita.kernels.sparse import Densify, SampledDots
from partita.kernels.stage import RESULT, Call, Recipe


class ToDense(Operation):
    """A sparse matrix with its zeros written out, a tile at a time."""

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL

    def sparse_kind(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> Kind:
        return Kind.ROW_LOCAL

    def defers_sparse(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> bool:
        return True

    def recipe(self, operands: Sequence[Operand], target: Target, *parameters: Any) -> Recipe:
        (x,) = operands
        return Recipe((Call(Densify(x.index_size), (0, RESULT), (x.cols,)),))

    def sparse(self, blocks: Sequence[Any], *parameters: Any) -> Dense:
        return blocks[0].toarray()


class ValuesAt(Operation):
    """(X, pattern): the column of what X, broadcast if need be, holds at the `count` cells of the pattern."""

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        (count,) = parameters
        return count, 1

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Dense:
        return sparse.values_at(*blocks)[:, None]


class Coordinates(Operation):
    """The row and the column, from 0, of each of a pattern's `count` cells."""

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        (count,) = parameters
        return count, 2

    def sparse(self, blocks: Sequence[Any], *parameters: Any) -> Dense:
        (pattern,) = blocks
        return np.stack([sparse.stored_rows(pattern), pattern.indices], axis=1, dtype=np.float64)


class SampledProduct(Operation):
    """(coordinates, U, V): the column of those cells of U %*% t(V)."""

    @staticmethod
    def eager(coordinates: Dense, left: Dense, right: Dense) -> Dense:
        rows, cols = coordinates.astype(np.intp).T
        return np.add.reduce(left[rows] * right[cols], 1, keepdims=True)

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        return shapes[0][0], 1

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL

    def aligned(self, shapes: Sequence[Shape], shape: Shape) -> tuple[bool, ...]:
        return True, False, False

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return widths[1]

    def recipe(self, operands: Sequence[Operand], target: Target, *parameters: Any) -> Recipe:
        return Recipe((Call(SampledDots(operands[1].cols), (0, 1, 2, RESULT)),))


class WithValues(Operation):
    """(pattern, column): the matrix that holds the column's values at the pattern's cells."""

    def sparse(self, blocks: Sequence[Any], *parameters: Any) -> Block:
        pattern, column = blocks
        return sparse.with_values(pattern, column.ravel())


TO_DENSE = ToDense("to dense")
VALUES_AT = ValuesAt("values at")
COORDINATES = Coordinates("coordinates")
SAMPLED_PRODUCT = SampledProduct("sampled product")
WITH_VALUES = WithValues("with values")
