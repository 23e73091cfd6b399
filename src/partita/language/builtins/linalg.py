"""Linear systems and decompositions."""

from __future__ import annotations

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense, shape_text
from partita.language.builtins.registry import builtin


@builtin("solve")
def solve(A: Dense, b: Dense) -> Dense:
    """The x with A %*% x = b, for a square matrix that is not singular."""
    if not A.shape[0] == A.shape[1] == b.shape[0]:
        raise PartitaError(
            "solve needs a square matrix and a right-hand side with as many rows, "
            f"not shapes {shape_text(A.shape)} and {shape_text(b.shape)}"
        )
    if not A.size or not np.isfinite(A).all():
        return np.full(b.shape, np.nan)
    # Rounding seldom leaves a singular matrix an exact zero pivot, so a second right-hand side of no
    # special direction estimates the condition number, with rows and columns brought to one scale.
    row_sizes = np.abs(A).max(axis=1, keepdims=True)
    col_sizes = np.abs(A / row_sizes).max(axis=0, keepdims=True)
    probe = np.cos(np.arange(1.0, len(A) + 1) ** 2)[:, None]
    try:
        solution = np.linalg.solve(A, np.hstack([b, probe * row_sizes]))
    except np.linalg.LinAlgError:
        raise PartitaError("solve: the matrix is singular") from None
    growth = np.abs(solution[:, -1] * col_sizes).max() * np.abs(A / row_sizes / col_sizes).sum(axis=1).max()
    if not growth * np.finfo(np.float64).eps < 1:
        raise PartitaError("solve: the matrix is singular to working precision")
    return solution[:, :-1].astype(np.float64)
