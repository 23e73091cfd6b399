"""Constant, sequential and random matrices, as formulas of each cell's position."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from partita.algebra.values import Matrix, Number
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import shape_text, should_be_sparse
from partita.blocks.room import check_cells, check_dense
from partita.graph import cellwise as ops
from partita.graph.structure import FILL, POSITIONS
from partita.kernels.random import stream_key

if TYPE_CHECKING:
    from partita.algebra.core import Algebra

MOST_POISSON_RATE = 1e9
DISTRIBUTIONS = ("uniform", "normal", "poisson")


def check_extents(rows: int, cols: int) -> None:
    if min(rows, cols) < 0:
        raise PartitaError(f"a matrix cannot have the shape {shape_text((rows, cols))}")
    check_cells((rows, cols))
    if not rows or not cols:  # it is never planned, so its summaries must fit
        check_dense((rows + cols, 1), "a summary of this empty matrix")


def _positions(algebra: Algebra, rows: int, cols: int) -> Matrix:
    check_extents(rows, cols)
    return algebra.matrix_result(POSITIONS, (), (rows, cols))


def fill(algebra: Algebra, value: Number, rows: int, cols: int) -> Matrix:
    if type(value) in (float, int) and min(rows, cols) > 0 and rows * cols <= algebra.eager_cells:
        return np.full((rows, cols), float(value))  # type: ignore[arg-type]
    check_extents(rows, cols)
    return algebra.matrix_result(FILL, (value,), (rows, cols))


def sequence(algebra: Algebra, start: float, step: float, count: int) -> Matrix:
    """The column of start + i * step."""
    return _affine(algebra, _positions(algebra, count, 1), step, start)


def _affine(algebra: Algebra, x: Matrix, scale: float, shift: float) -> Matrix:
    if scale != 1:
        x = algebra.apply(ops.MULTIPLY, x, scale)
    return algebra.apply(ops.ADD, x, shift) if shift else x


def random(
    algebra: Algebra,
    rows: int,
    cols: int,
    *,
    pdf: str = "uniform",
    low: float = 0.0,
    high: float = 1.0,
    sparsity: float = 1.0,
    rate: float = 1.0,
    seed: int | None = None,
) -> Matrix:
    """Independent draws, each kept with probability `sparsity`. `low` and `high` bound a uniform one."""
    check_extents(rows, cols)
    if pdf not in DISTRIBUTIONS:
        raise PartitaError(f"pdf must be one of {', '.join(DISTRIBUTIONS)}, not {pdf!r}")
    if not 0 <= sparsity <= 1:
        raise PartitaError(f"sparsity must be between 0 and 1, not {sparsity}")
    if pdf == "poisson" and not 0 < rate <= MOST_POISSON_RATE:
        raise PartitaError(f"lambda must be above 0 and at most {MOST_POISSON_RATE:.0e}, not {rate}")
    draws = Draws(pdf, low, high, rate, int.from_bytes(os.urandom(16)) if seed is None else seed)
    if should_be_sparse((rows, cols), sparsity * rows * cols):
        from partita.algebra.sparse_draws import sparse_random

        return sparse_random(algebra, draws, (rows, cols), sparsity)
    apply, positions = algebra.apply, _positions(algebra, rows, cols)
    u = draws.uniform(algebra, positions)
    if sparsity == 1:
        return draws.values(algebra, positions, u)
    # A draw that falls below `sparsity` is uniform there, so it gives the cell's value too.
    rescaled = apply(ops.MULTIPLY, u, (1 - 2.0**-50) / (sparsity or 1))  # rounding must not make it 1
    return apply(ops.IF_ELSE, apply(ops.LESS, u, sparsity), draws.values(algebra, positions, rescaled), 0.0)


class Draws(NamedTuple):
    pdf: str
    low: float
    high: float
    rate: float
    seed: int

    def uniform(self, algebra: Algebra, positions: Matrix, stream: int = 0) -> Matrix:
        return algebra.apply(ops.UNIFORM, positions, stream_key(self.seed, stream))

    def values(self, algebra: Algebra, positions: Matrix, u: Matrix) -> Matrix:
        apply, (pdf, low, high, rate, _) = algebra.apply, self
        if pdf == "uniform":
            return _affine(algebra, u, high - low, low) if high != low else fill(algebra, low, *u.shape)
        if pdf == "poisson":
            return apply(ops.POISSON_QUANTILE, u, rate)
        squared_radius = apply(ops.MULTIPLY, apply(ops.LOG, apply(ops.SUBTRACT, 1.0, u)), -2.0)
        sine = apply(ops.HALF_TURN_SINE, self.uniform(algebra, positions, 1))
        return apply(ops.MULTIPLY, apply(ops.SQRT, squared_radius), sine)
