"""Buffers for native code."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.blocks.matrices import Dense, Shape

CACHE_LINE = 64


def address_of(array: Any) -> int:
    return array.__array_interface__["data"][0]


def aligned_zeros(shape: Shape) -> Dense:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    cells = shape[0] * shape[1]
    buffer = np.zeros(cells + CACHE_LINE // 8)
    skip = -address_of(buffer) % CACHE_LINE // 8
    return buffer[skip : skip + cells].reshape(shape)
