"""Counter-based random numbers: a cell depends on a key and its position alone.

The generator is SplitMix64 (Steele, Lea and Flood, 2014) read at any index. Each formula here is
written once, for NumPy arrays and for vector code, and gives the same bits in both.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from partita.blocks.matrices import Dense
from partita.kernels.ir import Vector

_WHOLE = 2.0**52  # added to a smaller whole number, it leaves that number in the low bits
_SINE_TERMS = [(-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(11)]


def stream_key(seed: int, stream: int) -> float:
    """A 52-bit key, held in a double so that it is an operand like any other."""
    from hashlib import blake2b

    return float(int.from_bytes(blake2b(f"{seed}/{stream}".encode(), digest_size=8).digest()) >> 12)


def _one_to_two(position: Any, key: Any) -> Any:
    state = position * 0x9E3779B97F4A7C15 + (key << 12)
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return ((state ^ (state >> 31)) >> 12) | (1023 << 52)


def uniform(position: Dense, key: Dense | float) -> Dense:
    """Numbers in [0, 1)."""
    words = [np.atleast_2d(np.add(operand, _WHOLE)).view(np.uint64) for operand in (position, key)]
    return _one_to_two(*words).view(np.float64) - 1.0


def uniform_vector(position: Vector, key: Vector) -> Vector:
    return _one_to_two((position + _WHOLE).bits(), (key + _WHOLE).bits()).doubles() - 1.0


def sine_of_half_turn(u: Any) -> Any:
    """sin(pi (u - 1/2)) for u in [0, 1]: the angle's share in the Box-Muller transform."""
    x = u - 0.5
    square = x * x
    total = square * _SINE_TERMS[-1]
    for term in reversed(_SINE_TERMS[1:-1]):
        total = (total + term) * square
    return (total + _SINE_TERMS[0]) * x


def poisson_quantile(u: Dense, rate: Dense | float) -> Dense:
    """The smallest counts whose cumulative probability exceeds u."""
    from scipy.special import pdtr

    mean = float(np.reshape(rate, ()))
    reach = 10 * math.sqrt(mean) + 30  # beyond this the probability is below the step of u
    counts = np.arange(max(0, math.floor(mean - reach)), math.ceil(mean + reach), dtype=np.float64)
    return counts[np.searchsorted(pdtr(counts[:-1], mean), u, side="right")]
