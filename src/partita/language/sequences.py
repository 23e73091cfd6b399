"""The values of `first:last` and `seq`, as loops and as columns."""

from __future__ import annotations

import math
from collections.abc import Iterable

from partita.blocks.errors import PartitaError
from partita.blocks.spelling import scalar_text
from partita.language.values import INT_MAX

_ROUNDING = 2.0**-51


def counting(first: int, last: int) -> range:
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)


def step_and_count(first: float, last: float, step: float | None) -> tuple[float, int]:
    """The count is 0 if the step leads away from `last`."""
    step = (1 if first <= last else -1) if step is None else step
    if step == 0 and first == last:
        return step, 1
    if not (step and math.isfinite(step) and math.isfinite(steps := (last - first) / step)):
        raise PartitaError(f"seq({', '.join(map(scalar_text, (first, last, step)))}) never ends")
    if all(value == int(value) for value in (first, last, step)):
        return step, max(0, (int(last) - int(first)) // int(step) + 1)
    # 0.3 / 0.1 falls just short of 3, yet seq(0, 0.3, 0.1) is meant to reach 0.3.
    slack = min(0.5, _ROUNDING * (abs(first) + abs(last)) / abs(step))
    return step, max(0, math.floor(steps + slack) + 1)


def stepping(first: float, last: float, step: float | None = None) -> Iterable[float]:
    """Ints if the start and the step are whole, and doubles if not."""
    step, count = step_and_count(first, last, step)
    if first == int(first) and step == int(step) and max(abs(first), abs(last)) <= INT_MAX:
        return range(int(first), int(first) + count * int(step or 1), int(step or 1))
    return (float(first + k * step) for k in range(count))
