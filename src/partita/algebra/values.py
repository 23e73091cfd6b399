"""What a program holds: blocks and Python numbers, or handles on nodes of the graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from partita.blocks.edits import SparseEdits
from partita.blocks.matrices import Block, is_sparse
from partita.graph.nodes import Node, stored_leaf


class Lazy:
    """While a handle exists, the planner expects its value to be needed."""

    __slots__ = ("_held", "edits", "node", "shape")

    def __init__(self, node: Node, held: dict[int, Node]) -> None:
        self.node = node
        self.shape = node.shape
        self.edits: SparseEdits | None = None
        self._held = held
        if node.value is None:
            held[id(self)] = node

    def __del__(self) -> None:
        self._held.pop(id(self), None)


class LazyMatrix(Lazy):
    __slots__ = ()

    @classmethod
    def editing(cls, edits: SparseEdits) -> LazyMatrix:
        """A sparse matrix that is being written to. It has no node until something asks for that."""
        matrix = cls.__new__(cls)
        matrix.edits, matrix.shape, matrix._held = edits, edits.shape, {}
        return matrix

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name: str) -> Node:
            if name != "node":
                raise AttributeError(name)
            self.node, self.edits = stored_leaf(self.edits.block()), None
            return self.node


class LazyScalar(Lazy):
    """A double that may not have been computed yet."""

    __slots__ = ()


Matrix: TypeAlias = "Block | LazyMatrix"
Number: TypeAlias = bool | int | float | LazyScalar


def handle(value: Any) -> Matrix:
    """The matrix value for a block or a PartitionedMatrix."""
    return value if is_matrix(value) else LazyMatrix(stored_leaf(value), {})


def is_matrix(value: object) -> bool:
    return type(value) is np.ndarray or type(value) is LazyMatrix or is_sparse(value)
