"""Making matrices: constants, sequences, random draws, and joins of others."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from partita import partitioned
from partita.algebra import Matrix, Number
from partita.algebra.generators import check_extents
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, Shape, check_sparse, from_sparse, shape_text
from partita.blocks.room import MOST_CELLS, check_room
from partita.blocks.spelling import scalar_text
from partita.graph.structure import CBIND, RBIND
from partita.language.builtins.placing import on_engine
from partita.language.builtins.registry import builtin
from partita.language.conversions import to_boolean, to_double, to_int
from partita.language.sequences import step_and_count
from partita.language.values import Scalar

if TYPE_CHECKING:
    from partita.language.session import Session


@builtin("matrix")
def filled(session: Session, data: Number, rows: int, cols: int, byrow: bool = True) -> Matrix:
    """A matrix with one number in every cell."""
    return session.algebra.fill(data, rows, cols)


@builtin("matrix")
def from_text(session: Session, data: str, rows: int, cols: int, byrow: bool = True) -> Matrix:
    """A matrix of the numbers in a string, row by row whatever `byrow` says."""
    cells = [to_double(word) for word in data.split()]
    if len(cells) == 1:
        return session.algebra.fill(cells[0], rows, cols)
    _check_cell_count(f"{len(cells):,} numbers", len(cells), rows, cols)
    return np.array(cells, np.float64).reshape(rows, cols)


@builtin("matrix")
def reshaped(session: Session, data: Matrix, rows: int, cols: int, byrow: bool = True) -> Matrix:
    """The same cells in another shape, read and written by row, or both by column."""
    if data.shape == (rows, cols):
        return data
    if data.shape == (1, 1):
        return session.algebra.fill(session.algebra.cell(data), rows, cols)
    _check_cell_count(f"a {shape_text(data.shape)} matrix", data.shape[0] * data.shape[1], rows, cols)
    return _reshape(session, data, (rows, cols), byrow)


@on_engine("data", lambda algebra, *arguments: partitioned.rearranging.reshape(algebra, *arguments))
def _reshape(data: Block, shape: Shape, by_row: bool) -> Block:
    if not isinstance(data, np.ndarray):
        check_sparse(shape, data.nnz)
    result = data.reshape(shape, order="C" if by_row else "F")
    return result if isinstance(result, np.ndarray) else from_sparse(result.tocsr(copy=True))


def _check_cell_count(given: str, cells: int, rows: int, cols: int) -> None:
    if min(rows, cols) < 0 or cells != rows * cols:
        raise PartitaError(f"cannot make a {shape_text((rows, cols))} matrix from {given}")
    check_extents(rows, cols)


@builtin("seq")
def sequence(session: Session, from_: float, to: float, incr: float | None = None) -> Matrix:
    """The column from + i * incr, as far as `to`. The step defaults to 1 or -1."""
    step, count = step_and_count(from_, to, incr)
    if not count:
        bounds = ", ".join(map(scalar_text, (from_, to, step)))
        raise PartitaError(f"the step of seq({bounds}) leads away from its end")
    return session.algebra.sequence(from_, step, count)


@builtin("rand", "Rand")
def random(
    session: Session,
    rows: int = 1,
    cols: int = 1,
    min: float = 0.0,
    max: float = 1.0,
    sparsity: float = 1.0,
    pdf: str = "uniform",
    seed: int = -1,
    lambda_: float = 1.0,
) -> Matrix:
    """Uniform, normal or poisson draws, each kept with probability `sparsity`. Seed -1 is a fresh one."""
    return session.algebra.random(
        rows,
        cols,
        pdf=pdf.lower(),
        low=min,
        high=max,
        sparsity=sparsity,
        rate=lambda_,
        seed=None if seed == -1 else seed,
    )


@builtin("sample")
def sample(range: int, size: int, replace: Scalar = False, seed: int | None = None, /) -> Dense:
    """A column of `size` draws from 1 to `range`. A number in place of `replace` is the seed."""
    if seed is None and not isinstance(replace, bool | str):
        replace, seed = False, to_int(replace)
    replace = to_boolean(replace)
    if not (0 <= size <= MOST_CELLS and min(size, 1) <= range <= MOST_CELLS):
        raise PartitaError(f"sample cannot draw {size:,} values from 1 to {range:,}")
    if size > range and not replace:
        raise PartitaError(f"sample cannot draw {size:,} of {range:,} values without replacement")
    shuffled = range if size > range // 50 and not replace else 0  # NumPy then permutes them all
    check_room(24 * size + 8 * shuffled, f"a sample of {size:,} from {range:,} values")
    generator = np.random.default_rng(None if seed is None or seed == -1 else seed % 2**64)
    return generator.choice(range, (size, 1), replace).astype(np.float64) + 1


@builtin("cbind", "append")
def side_by_side(session: Session, first: Matrix, *more: Matrix) -> Matrix:
    """Matrices joined side by side."""
    return session.algebra.apply(CBIND, first, *more) if more else first


@builtin("rbind")
def stacked(session: Session, first: Matrix, *more: Matrix) -> Matrix:
    """Matrices joined one below another."""
    return session.algebra.apply(RBIND, first, *more) if more else first
