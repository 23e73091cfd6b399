"""Moving values across the lanes of vectors."""

from __future__ import annotations

from partita.kernels.ir import Vector


def transposed(square: list[Vector]) -> list[Vector]:
    """Of as many vectors as each has lanes. A round swaps the blocks of side `span` across the diagonal."""
    lanes, span = len(square), 1
    while span < lanes:
        low = [lane - span + lanes if lane & span else lane for lane in range(lanes)]
        high = [lane + span for lane in low]
        square = [
            square[i - span].shuffle(own, high) if i & span else own.shuffle(square[i + span], low)
            for i, own in enumerate(square)
        ]
        span *= 2
    return square
