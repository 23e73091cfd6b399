"""Operations that make, move or join cells without computing with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from partita.blocks import sparse
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, Shape, check_sparse, from_sparse, shape_text
from partita.graph.operation import Kind, Operand, Operation
from partita.kernels.copy import copy_columns
from partita.kernels.ir import Target
from partita.kernels.stage import Recipe


class Same(Operation):
    """Its input, unchanged."""

    is_view = True

    @staticmethod
    def eager(x: Dense) -> Dense:
        return x

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        return blocks[0]


class Transpose(Operation):
    is_view = True
    eager = staticmethod(np.ndarray.transpose)

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        return shapes[0][1], shapes[0][0]

    def defers_sparse(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> bool:
        return shapes[0][0] > 1  # a single column is always dense

    def sparse(self, blocks: Sequence[Any], *parameters: Any) -> Block:
        check_sparse(blocks[0].shape[::-1], blocks[0].nnz)
        return from_sparse(blocks[0].T.tocsr())


class Bind(Operation):
    """Matrices joined side by side (axis 1) or one below another (axis 0)."""

    def __init__(self, name: str, axis: int) -> None:
        super().__init__(name)
        self.axis = axis
        self.eager = lambda *parts: np.concatenate(parts, axis)

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        shared = {shape[1 - self.axis] for shape in shapes}
        if len(shared) > 1:
            raise PartitaError(
                f"{self.name} cannot join shapes {' and '.join(map(shape_text, shapes))}: "
                f"they need the same number of {'rows' if self.axis else 'columns'}"
            )
        joined = sum(shape[self.axis] for shape in shapes)
        return (shared.pop(), joined) if self.axis else (joined, shared.pop())

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL if self.axis else Kind.GATHER

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return 0.0

    def recipe(self, operands: Sequence[Operand], target: Target, *parameters: Any) -> Recipe:
        total = sum(part.cols for part in operands)
        calls, offset = [], 0
        for index, cols in enumerate(part.cols for part in operands):
            calls.append(copy_columns(index, cols, source=(0, cols), result=(offset, total)))
            offset += cols
        return Recipe(tuple(calls))

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        return sparse.concatenate(blocks, self.axis)


class Columns(Operation):
    """The columns from `start` up to `stop`, counted from 0."""

    @staticmethod
    def eager(x: Dense, start: int, stop: int) -> Dense:
        return x[:, start:stop].copy()

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        start, stop = parameters
        return shapes[0][0], stop - start

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return 0.0

    def recipe(self, operands: Sequence[Operand], target: Target, *parameters: Any) -> Recipe:
        start, stop = parameters
        cols = stop - start
        return Recipe((copy_columns(0, cols, source=(start, operands[0].cols), result=(0, cols)),))

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        start, stop = parameters
        return from_sparse(blocks[0][:, start:stop])


class Rows(Operation):
    """The rows from `start` up to `stop`, counted from 0."""

    @staticmethod
    def eager(x: Dense, start: int, stop: int) -> Dense:
        return x[start:stop].copy()

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        start, stop = parameters
        return stop - start, shapes[0][1]

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        start, stop = parameters
        return from_sparse(blocks[0][start:stop])


class Diagonal(Operation):
    """A square matrix's diagonal, as a column."""

    @staticmethod
    def eager(x: Any) -> Dense:
        return x.diagonal().reshape(-1, 1).copy()

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        return shapes[0][0], 1

    def defers_sparse(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> bool:
        return True

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        return self.eager(blocks[0])


class Generator(Operation):
    """A matrix whose shape is given by its parameters, and whose cells are made where they are used."""

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        rows, cols = parameters
        return rows, cols

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL

    def aligned(self, shapes: Sequence[Shape], shape: Shape) -> tuple[bool, ...]:
        return (False,) * len(shapes)

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return 0.0


class Fill(Generator):
    """One value in every cell."""

    stores_eagerly = True

    @staticmethod
    def eager(value: Dense, rows: int, cols: int) -> Dense:
        # Zeros cost no memory until they are written.
        return np.full((rows, cols), value) if value.view(np.int64).any() else np.zeros((rows, cols))

    def on_tile(self, inputs: Sequence[Block], first_row: int, rows: int, *parameters: Any) -> Block:
        return inputs[0]


class Positions(Generator):
    """Each cell's number, counted from 0 along the rows: the root of sequences and random matrices."""

    @staticmethod
    def eager(rows: int, cols: int) -> Dense:
        return np.arange(rows * cols, dtype=np.float64).reshape(rows, cols)

    def on_tile(self, inputs: Sequence[Block], first_row: int, rows: int, *parameters: Any) -> Block:
        _, cols = parameters
        return self.eager(rows, cols) + first_row * cols


SAME = Same("same")
# Stands for a rewritten expression that is right only if all its cells are finite.
IF_FINITE = Same("if finite")
TRANSPOSE = Transpose("t").offered("x", "The transpose.")
CBIND = Bind("cbind", 1)
RBIND = Bind("rbind", 0)
COLUMNS = Columns("columns")
ROWS = Rows("rows")
DIAGONAL = Diagonal("diagonal")
FILL = Fill("fill")
POSITIONS = Positions("positions")
