"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from partita.blocks import sparse
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, Shape, shape_text, to_dense
from partita.graph.operation import Kind, Operand, Operation
from partita.kernels import products, sparse as sparse_kernels
from partita.kernels.ir import Target
from partita.kernels.stage import Recipe

_MULTIPLY_ADD = 0.08  # its cost beside reading a cell
# Beyond these sizes the small side no longer stays in cache, and one BLAS call on the whole is faster.
_LARGEST_FACTOR = 1 << 19
_LARGEST_PARTIAL = 1 << 22
_FEWEST_ROWS = 512  # that repay laying out a wide factor
# A result with two such sides and so low a rank dwarfs its factors, and is better streamed than stored.
_VAST_SIDE, _LOW_RANK = 4096, 128
_LARGEST_STREAMED_FACTOR = 1 << 24


class Product(Operation):
    """A %*% B. In a pass, each row of A meets all of B."""

    eager = staticmethod(np.matmul)

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        left, right = shapes
        if left[1] != right[0]:
            raise PartitaError(
                f"%*% cannot multiply shapes {shape_text(left)} and {shape_text(right)}: "
                "the left needs as many columns as the right has rows"
            )
        return left[0], right[1]

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        (rows, inner), (_, cols) = shapes
        small = inner * cols <= _LARGEST_FACTOR and rows >= min(cols, _FEWEST_ROWS)
        vast = inner <= _LOW_RANK and min(rows, cols) >= _VAST_SIDE
        streams = vast and inner * cols <= _LARGEST_STREAMED_FACTOR
        return Kind.ROW_LOCAL if small or streams or cols <= 4 else Kind.GATHER

    def aligned(self, shapes: Sequence[Shape], shape: Shape) -> tuple[bool, ...]:
        return True, False

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return _MULTIPLY_ADD * widths[0] * shape[1]

    def sparse_kind(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> Kind:
        return Kind.GATHER if sparse[1] else Kind.ROW_LOCAL

    def defers_sparse(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> bool:
        return not all(sparse)

    def recipe(self, operands: Sequence[Operand], target: Target, *parameters: Any) -> Recipe:
        tile, factor = operands
        if tile.index_size:
            return sparse_kernels.product(tile.index_size, tile.has_zeros, factor[:2], target)
        return products.product(factor.rows, factor.cols, target)

    def on_tile(self, inputs: Sequence[Block], first_row: int, rows: int, *parameters: Any) -> Block:
        """BLAS rounds a row differently in tiles of other heights, and a node must have one value."""
        if all(isinstance(block, np.ndarray) for block in inputs):
            return np.einsum("ij,jk->ik", *inputs)
        return self.sparse(inputs)

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        return sparse.product(*blocks)


class CrossProduct(Operation):
    """t(A) %*% B, summed over the rows that A and B share. With one input, it is t(A) %*% A."""

    least_tile_rows = 1024

    @staticmethod
    def eager(*factors: Dense) -> Dense:
        return factors[0].T @ factors[-1]

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        return shapes[0][1], shapes[-1][1]

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        rows, cols = self.shape(shapes)
        small = rows * cols <= _LARGEST_PARTIAL and min(rows, cols) <= shapes[0][0]
        return Kind.REDUCE if small else Kind.GATHER

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return _MULTIPLY_ADD * widths[0] * widths[-1]

    def sparse_kind(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> Kind:
        return Kind.GATHER if all(sparse) else Kind.REDUCE

    def recipe(self, operands: Sequence[Operand], target: Target, *parameters: Any) -> Recipe | None:
        left, right = operands[0], operands[-1]
        if left.index_size or right.index_size:
            stored, dense = (left, right) if left.index_size else (right, left)
            return sparse_kernels.cross_product(
                stored.index_size, stored.has_zeros, stored.cols, dense.cols, stored is left, target
            )
        return products.cross_product(left.cols, right.cols, len(operands) == 1, target)

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        return sparse.product(blocks[0].T, blocks[-1])


class SelectingProduct(Operation):
    """A small A %*% B. Its two parameters mark the factors whose zeros annihilate as sparse ones do."""

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        return MATMUL.shape(shapes)

    @staticmethod
    def eager(left: Dense, right: Dense, left_selects: bool, right_selects: bool) -> Dense:
        result = left @ right
        if not math.isnan(np.vdot(result, result)):  # so no zero has met NaN or infinity
            return result
        factors = (left, left_selects), (right, right_selects)
        return to_dense(sparse.product(*(sparse.as_csr(x) if selects else x for x, selects in factors)))


MATMUL = Product("%*%").offered("left right", "The matrix product.")
SELECTING = SelectingProduct("selecting %*%")
CROSS = CrossProduct("crossprod")
