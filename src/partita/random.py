"""Random matrices. A large one is drawn where it is used, and need never be built.

`sparsity` is the share of cells that are drawn; the others are zero. With a `seed`, the matrix is the one
that DML's `rand` gives for that seed.
"""

from __future__ import annotations

import operator
from typing import Any

from partita.arrays.functions import checked_shape
from partita.arrays.value import derive, matrix
from partita.blocks.matrices import Shape

__all__ = ["normal", "poisson", "uniform"]


def _draw(pdf: str, size: Shape, sparsity: float, seed: int | None, **bounds: float) -> matrix:
    shape = checked_shape(size, "size")
    settings: dict[str, Any] = {
        name: float(value) for name, value in {**bounds, "sparsity": sparsity}.items()
    }
    chosen = None if seed is None else operator.index(seed)
    return derive(lambda algebra: algebra.random(*shape, pdf=pdf, seed=chosen, **settings), ())


def normal(
    loc: float = 0.0,
    scale: float = 1.0,
    size: Shape = (1, 1),
    sparsity: float = 1.0,
    *,
    seed: int | None = None,
) -> matrix:
    """Normal draws with the mean `loc` and the standard deviation `scale`."""
    if scale < 0:
        raise ValueError(f"scale must not be negative, but is {scale}")
    standard = _draw("normal", size, sparsity, seed)
    scaled = standard if scale == 1 else standard * scale
    if not loc:
        return scaled
    return scaled + (loc if sparsity == 1 else (standard != 0) * loc)


def uniform(
    low: float = 0.0,
    high: float = 1.0,
    size: Shape = (1, 1),
    sparsity: float = 1.0,
    *,
    seed: int | None = None,
) -> matrix:
    """Uniform draws from `low` up to `high`."""
    return _draw("uniform", size, sparsity, seed, low=low, high=high)


def poisson(
    lam: float = 1.0, size: Shape = (1, 1), sparsity: float = 1.0, *, seed: int | None = None
) -> matrix:
    """Poisson draws with the mean `lam`."""
    return _draw("poisson", size, sparsity, seed, rate=lam)
