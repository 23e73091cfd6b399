"""Replacing a rectangle of a matrix that is too large for the driver."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from partita.algebra.values import LazyMatrix, Matrix, Number, handle, is_matrix
from partita.blocks import sparse
from partita.blocks.matrices import Block, is_sparse, to_dense
from partita.dataset.matrix import map_blocks
from partita.dataset.orders import Site
from partita.graph.structure import CBIND, RBIND

if TYPE_CHECKING:
    from partita.algebra.core import Algebra


def write(
    algebra: Algebra, target: LazyMatrix, top: int, bottom: int, left: int, right: int, value: Matrix | Number
) -> Matrix:
    rows, cols = target.shape
    if is_matrix(value) and (bottom - top == rows or algebra.node(value).large):
        band = algebra.slice(target, top, bottom, 0, cols)
        band = _between(
            algebra, CBIND, band, (0, bottom - top, 0, left), value, (0, bottom - top, right, cols)
        )
        return _between(algebra, RBIND, target, (0, top, 0, cols), band, (bottom, rows, 0, cols))
    cells = algebra.local(value) if is_matrix(value) else float(algebra.scalar(value))
    matrix = algebra.partitioned(target)
    function = partial(_replace, top, bottom, left, right, cells)
    return handle(map_blocks(function, [matrix], matrix.is_sparse, list(pairwise(matrix.bounds))))


def _between(
    algebra: Algebra,
    bind: Any,
    whole: Matrix,
    before: tuple[int, ...],
    middle: Matrix,
    after: tuple[int, ...],
) -> Matrix:
    first, last = (
        [algebra.slice(whole, *at)] if at[0] < at[1] and at[2] < at[3] else [] for at in (before, after)
    )
    return algebra.apply(bind, *first, middle, *last) if first or last else middle


def _replace(top: int, bottom: int, left: int, right: int, cells: Any, site: Site, block: Block) -> Block:
    start, stop = site.argument
    first, last = max(top, start), min(bottom, stop)
    if first >= last:
        return block
    if not isinstance(cells, float):
        cells = cells[first - top : last - top]
    if is_sparse(block):
        return sparse.replace_rectangle(block, first - start, last - start, left, right, cells)
    block = block.copy()
    block[first - start : last - start, left:right] = to_dense(cells) if is_sparse(cells) else cells
    return block
