"""Cell-wise operations on Python numbers, by IEEE's rules rather than Python's."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from partita.graph.cellwise import Cellwise

INT_LIMIT = 2**63


def apply_to_scalars(op: Cellwise, *operands: Any) -> bool | int | float:
    """Ints stay ints where the operation allows it, and become doubles when they leave 64 bits."""
    try:
        result = op.scalar(*operands) if op.scalar else _through_numpy(op, operands)
    except (ArithmeticError, ValueError):
        return _through_numpy(op, operands)
    if op.gives == "double":
        return float(result)
    if op.gives != "same":
        return result
    kinds = set(map(type, operands))
    whole = int in kinds and float not in kinds and math.isfinite(result)
    return int(result) if whole and -INT_LIMIT <= result < INT_LIMIT else float(result)


def _through_numpy(op: Cellwise, operands: tuple[Any, ...]) -> float:
    return float(op.eager(*map(np.float64, operands)))
