"""The record that declares an operation: its shape rule, its eager forms and how it fuses."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from partita.blocks.matrices import Block, Dense, Shape, to_dense
from partita.kernels.ir import Target
from partita.kernels.stage import Recipe

Parameters = tuple[Any, ...]

OPERATIONS: dict[str, Operation] = {}


class Kind(enum.Enum):
    ROW_LOCAL = "a row of the result needs only that row of the aligned inputs"
    REDUCE = "each run of rows gives a partial result, and partials merge"
    GATHER = "the inputs are needed whole"


class Operand(NamedTuple):
    """An input as a kernel sees it. A row-aligned one has one row."""

    rows: int
    cols: int
    index_size: int = 0  # the bytes of an index, if it is sparse
    has_zeros: bool = False  # it is sparse, but computed in this pass, so some of its cells may be zero


class Public(NamedTuple):
    """How scripts call an operation, and what the reference says of it."""

    names: list[str]
    operands: list[str]
    summary: str


class Operation:
    """An operation on matrices. The defaults describe a gather, which works for any eager form.

    Methods take the inputs' shapes, then the node's parameters: whole numbers such as slice bounds.
    """

    eager: Callable[..., Any]
    public: Public | None = None
    is_view = False  # the result shares its input's memory
    stores_eagerly = False  # when it is needed whole, no pass beats the eager form
    starts_cells = False  # the result exists only at the stored cells of the first input
    least_tile_rows = 1  # what the eager form needs to run well on tiles

    def __init__(self, name: str) -> None:
        self.name = name
        OPERATIONS[name] = self

    def offered(self, operands: str, summary: str, names: str = "") -> Self:
        """Make it a builtin of DML, under its own name or under `names`. Spaces divide both lists."""
        self.public = Public((names or self.name).split(), operands.split(), summary)
        return self

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[[str], Operation], tuple[str]]:
        return _named, (self.name,)

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        """The result's shape, or a PartitaError if the inputs do not fit."""
        return shapes[0]

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.GATHER

    def aligned(self, shapes: Sequence[Shape], shape: Shape) -> tuple[bool, ...]:
        """Which inputs a pass reads row by row. The others are its parameters."""
        return (True,) * len(shapes)

    def sparse_kind(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> Kind:
        """Its kind when the marked inputs are sparse. Whatever runs in a pass gives a dense result."""
        return Kind.GATHER

    def defers_sparse(self, shapes: Sequence[Shape], sparse: Sequence[bool]) -> bool:
        """Whether the result's storage is known before it is computed, so that it may stay pending."""
        return False

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        """The cost of one row, given the cells stored in a row of each input, in units of reading a cell."""
        return 0.25 * shape[1]

    def merge(self, first: Dense, second: Dense) -> Dense:
        """Combine two partial results of a reduction."""
        return first + second

    def on_tile(self, inputs: Sequence[Block], first_row: int, rows: int, *parameters: Any) -> Block:
        """The general way to run in a pass: the eager form on some rows."""
        return self.evaluate(inputs, *parameters)

    def recipe(self, operands: Sequence[Operand], target: Target, *parameters: Any) -> Recipe | None:
        """The native form, if it has one for these shapes."""
        return None

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Any:
        """The eager form when an input is sparse."""
        return self.eager(*map(to_dense, blocks), *parameters)

    def evaluate(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        """The result as a block, from inputs of either storage."""
        dense = all(type(block) is np.ndarray for block in blocks)
        result = self.eager(*blocks, *parameters) if dense else self.sparse(blocks, *parameters)
        return np.full((1, 1), result) if isinstance(result, float) else result

    def on_whole(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        """The result outside a pass. It has the same bits whether or not the inputs were pending."""
        return self.evaluate(blocks, *parameters)


def declared_operations() -> dict[str, Operation]:
    from partita.graph import aggregates, cellwise, products, sparsity, structure  # noqa: F401  (they declare)

    return OPERATIONS


def _named(name: str) -> Operation:
    return declared_operations()[name]
