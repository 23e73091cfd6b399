"""The functions that come with the matrix."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable
from typing import Any

from partita.algebra import Algebra, handle
from partita.arrays import formulas
from partita.arrays.listing import pending_work
from partita.arrays.value import derive, gather, matrix
from partita.arrays.workspace import current, use_engine
from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.blocks.matrices import Shape


def checked_shape(shape: Any, name: str) -> Shape:
    """Whole floats count, since 1e6 is how people write a million."""
    try:
        rows, cols = (int(n) if isinstance(n, float) and n.is_integer() else operator.index(n) for n in shape)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be two whole numbers, rows and columns, not {shape!r}") from None
    return rows, cols


def full(shape: Shape, fill_value: float) -> matrix:
    """A matrix with one number in every cell."""
    return derive(Algebra.fill, (float(fill_value), *checked_shape(shape, "shape")))


def seq(start: float | None = None, stop: float | None = None, step: float = 1) -> matrix:
    """The column start, start + step, ..., which includes `stop`. `seq(n)` counts from 0 to n."""
    from partita.language.sequences import step_and_count

    if stop is None:
        start, stop = None, start
    if stop is None:
        raise ValueError("seq needs a value to stop at")
    first = float(start or 0)
    _, count = step_and_count(first, float(stop), float(step))
    if not count:
        raise ValueError(f"a step of {step} leads from {first:g} away from {stop}")
    return derive(Algebra.sequence, (first, float(step), count))


def load(file: str | os.PathLike[str], format: str | None = None, **options: Any) -> matrix:
    """The matrix in a file, read as by DML's `read`. A file that does not show its format is CSV."""
    from partita.dataset.files import read_value
    from partita.io.locations import shown

    def loaded(algebra: Algebra) -> Any:
        value = read_value(algebra.runtime, file, "csv", format=format, **options)
        if isinstance(value, Frame | int | float | str):
            raise PartitaError(f"{shown(os.fspath(file))} holds a frame or a scalar, not a matrix")
        return handle(value)

    return derive(loaded, ())


def solve(A: Any, b: Any) -> matrix:
    """The x with A @ x = b, for a square matrix that is not singular."""
    return derive(formulas.solve, (), A, b)


def eval(outputs: matrix | Iterable[matrix], execute: bool = True) -> str | None:
    """Compute matrices together, so that they share passes. `execute=False` gives their work as text."""
    wanted = [outputs] if isinstance(outputs, matrix) else list(outputs)
    if not all(isinstance(output, matrix) for output in wanted):
        raise TypeError("eval takes a matrix or a list of matrices")
    workspace, boxes = gather(wanted)
    if execute:
        return workspace.run(lambda algebra: algebra.force(*[box[0] for box in boxes]))
    return workspace.run(lambda algebra: pending_work(algebra, [box[0] for box in boxes]))


def set_lazy(isLazy: bool) -> None:
    """With False, each operation is computed when it is written, and nothing is fused."""
    current().lazy = bool(isLazy)


def setSparkContext(sc: Any) -> None:
    """Make new matrices on this engine: any that `MLContext` takes. None goes back to threads."""
    use_engine(sc)


def debug_array_conversion(throwError: bool) -> None:
    """With True, turning a matrix into an array other than by `toNumPy()` raises, which shows where."""
    current().refuses_conversion = bool(throwError)
