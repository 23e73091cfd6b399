"""Reading and writing rectangles of a matrix. Bounds count from 0, exclude their end, and are in range."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from partita.algebra.values import LazyMatrix, Matrix, Number, is_matrix
from partita.blocks import sparse
from partita.blocks.edits import SparseEdits, edits_for
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import (
    Block,
    Dense,
    from_cells,
    from_sparse,
    is_sparse,
    shape_text,
    should_be_sparse,
    to_dense,
)
from partita.blocks.ownership import is_alone, is_owned
from partita.graph.nodes import pending_under
from partita.graph.structure import COLUMNS, FILL, ROWS, TRANSPOSE

if TYPE_CHECKING:
    from partita.algebra.core import Algebra

# A view makes the next write to its matrix copy all of it, so only a large share is left as a view.
_VIEW_FROM_SHARE = 1 / 8
_VAST_CELLS = 1 << 28


def read(algebra: Algebra, matrix: Matrix, top: int, bottom: int, left: int, right: int) -> Matrix:
    rows, cols = matrix.shape
    if bottom - top == rows and right - left == cols:
        return matrix
    if type(matrix) is not np.ndarray and (edits := _edits_of(matrix, bottom - top, right - left)):
        return edits.read(top, bottom, left, right)
    if bottom - top == rows and (isinstance(matrix, LazyMatrix) or rows * cols > algebra.graph.lazy_cells):
        return _columns(algebra, matrix, left, right)
    if isinstance(matrix, LazyMatrix):
        node = matrix.node
        if node.op is TRANSPOSE:
            inner = LazyMatrix(node.inputs[0], algebra.graph.held)
            return algebra.apply(TRANSPOSE, read(algebra, inner, left, right, top, bottom))
        if node.value is None and top < bottom:
            some_rows = algebra.planner.compute_rows(node, range(top, bottom))
            if some_rows is not None:
                return read(algebra, some_rows, 0, bottom - top, left, right)
        if algebra.lives_on_engine(matrix):
            band = algebra.computed(algebra.apply(ROWS, matrix, parameters=(top, bottom)))
            return read(algebra, band, 0, bottom - top, left, right)
    block = matrix if type(matrix) is np.ndarray else algebra.local(matrix)
    part = block[top:bottom, left:right]
    if type(block) is not np.ndarray:
        return from_sparse(part)
    if right - left == cols and (
        not block.flags.writeable or part.size >= _VIEW_FROM_SHARE * block.size > 64
    ):
        return part
    return part.copy()


def _columns(algebra: Algebra, matrix: Matrix, left: int, right: int) -> Matrix:
    if isinstance(matrix, LazyMatrix) and matrix.node.op is TRANSPOSE:
        inner = LazyMatrix(matrix.node.inputs[0], algebra.graph.held)
        return algebra.apply(TRANSPOSE, read(algebra, inner, left, right, 0, matrix.shape[0]))
    block: Any = matrix.node.value if isinstance(matrix, LazyMatrix) else matrix
    if is_sparse(block):
        return algebra.column_reads.read(block, left, right)
    # Only many cells repay compiling a pass, which would also first copy a transposed matrix whole.
    cells, lazy_cells = matrix.shape[0] * (right - left), algebra.graph.lazy_cells
    if type(block) is np.ndarray and (cells <= lazy_cells or not block.flags.c_contiguous):
        return COLUMNS.eager(block, left, right)
    return algebra.apply(COLUMNS, matrix, parameters=(left, right))


def _edits_of(matrix: Matrix, rows: int, cols: int) -> SparseEdits | None:
    """A sparse matrix as single lines, if it is computed, and a part of this shape is best handled so."""
    edits = matrix.edits if isinstance(matrix, LazyMatrix) else SparseEdits(matrix)
    return edits if edits and edits.suits(rows, cols) else None


def write(
    algebra: Algebra, box: list[Any], top: int, bottom: int, left: int, right: int, value: Matrix | Number
) -> Matrix:
    """The boxed matrix with a rectangle replaced: changed in place if the box is its only holder."""
    if type(box[0]) is LazyMatrix and _is_beyond_driver(algebra, box[0]):
        if _starts_sparse(algebra, box[0], bottom - top, value):
            box[0] = from_cells(box[0].shape, np.zeros(0, int), np.zeros(0, int), np.zeros(0))
            return write(algebra, box, top, bottom, left, right, value)
        from partita.algebra import partitioned_writes

        _check_fit(value, (bottom - top, right - left))
        return partitioned_writes.write(algebra, box.pop(), top, bottom, left, right, value)
    cells: Any = value
    if type(value) is not float and not (
        type(value) is np.ndarray and value.shape == (bottom - top, right - left)
    ):
        cells = _cells(algebra, value, (bottom - top, right - left))
    if type(box[0]) is not np.ndarray:
        alone = type(box[0]) is LazyMatrix and is_alone(box)
        if not (alone and _edits_of(box[0], bottom - top, right - left)):
            box[0] = algebra.local(box[0])
        if type(box[0]) is not np.ndarray:
            return _write_sparse(box.pop(), top, bottom, left, right, cells)
    if not is_owned(box):
        if algebra.graph.held:
            _finish_small_readers(algebra, box[0])
        if not is_owned(box):
            box[0] = box[0].copy()
    target: Dense = box.pop()
    algebra.graph.forget(target)
    target[top:bottom, left:right] = cells if isinstance(cells, float | np.ndarray) else to_dense(cells)
    return target


def _write_sparse(target: Matrix, top: int, bottom: int, left: int, right: int, cells: Any) -> Matrix:
    edits = target.edits if isinstance(target, LazyMatrix) else edits_for(target, bottom - top, right - left)
    if edits is None:
        return sparse.replace_rectangle(target, top, bottom, left, right, cells)
    edits.write(top, bottom, left, right, cells)
    return LazyMatrix.editing(edits) if should_be_sparse(edits.shape, edits.nnz) else edits.block()


def _starts_sparse(algebra: Algebra, target: LazyMatrix, rows: int, value: Matrix | Number) -> bool:
    """Whether it is a vast matrix of zeros, and would be sparse with all its rows filled like these."""
    node = target.node
    if node.op is not FILL or node.size < _VAST_CELLS or (fill := node.inputs[0].value) is None or fill.any():
        return False
    nonzeros = algebra.node(value).nonzeros
    if type(value) is np.ndarray:
        nonzeros = int(np.count_nonzero(value))
    return should_be_sparse(node.shape, nonzeros / max(rows, 1) * node.shape[0])


def _is_beyond_driver(algebra: Algebra, matrix: LazyMatrix) -> bool:
    """A loop of writes is far cheaper on the driver, so a matrix comes there if the budget has room."""
    if matrix.edits:
        return False
    node, runtime = matrix.node, algebra.runtime
    away = node.value is None or node.is_partitioned
    return away and node.large and not (runtime.driver_bytes and runtime.has_room(node.bytes))


def _cells(algebra: Algebra, value: Any, shape: tuple[int, int]) -> Block | float:
    _check_fit(value, shape)
    return algebra.local(value) if is_matrix(value) else float(algebra.scalar(value))


def _check_fit(value: Any, shape: tuple[int, int]) -> None:
    if is_matrix(value) and value.shape != shape:
        raise PartitaError(
            f"cannot assign a {shape_text(value.shape)} matrix to a {shape_text(shape)} part of a matrix"
        )


def _finish_small_readers(algebra: Algebra, target: Dense) -> None:
    """Compute pending results that read `target` and are much smaller, which is cheaper than a copy."""
    readers = [
        root
        for root in algebra.graph.held.copy().values()
        if root.value is None
        and 2 * root.size <= target.size
        and any(operand.value is target for node in pending_under([root]) for operand in node.inputs)
    ]
    if readers:
        algebra.planner.compute(readers)
