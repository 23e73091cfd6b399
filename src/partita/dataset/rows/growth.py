"""Whether an algorithm distributes well: it does if its traffic stays the same when the rows grow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from partita.blocks.spelling import bytes_text
from partita.dataset.rows.columns import DataError
from partita.dataset.rows.dataset import Dataset
from partita.dataset.rows.hashing import mixed
from partita.dataset.rows.part import Part
from partita.traffic import Traffic, measure_traffic

_FACTOR = 10
_LEAST_ROWS = 1000
# Larger numbers take more bytes to write, and a solver may need a few more steps on other data.
_NOISE_A_ROW = 1 / 16
_NOISE_SHARE = 0.05
_NOISE_IN_PASSES = 3


@dataclass(frozen=True)
class TrafficGrowth:
    """The traffic of one algorithm on `rows[0]` and on `rows[1]` rows. It is true if the traffic `grows`."""

    rows: tuple[int, int]
    small: Traffic
    large: Traffic

    @property
    def grows(self) -> bool:
        """Whether the passes tripled, or the bytes rose by more than additional passes explain."""
        more_passes = max(1, self.large.passes / self.small.passes)
        expected = self.small.bytes_moved * more_passes
        noise = max(_NOISE_SHARE * expected, _NOISE_A_ROW * (self.rows[1] - self.rows[0]))
        return more_passes >= _NOISE_IN_PASSES or self.large.bytes_moved > expected + noise

    def __bool__(self) -> bool:
        return self.grows

    def __str__(self) -> str:
        small, large = (
            f"{bytes_text(traffic.bytes_moved)} in {traffic.passes:,} pass{'es' * (traffic.passes != 1)} "
            f"at {rows:,} rows"
            for rows, traffic in zip(self.rows, (self.small, self.large), strict=True)
        )
        return f"traffic {'grows with the rows' if self.grows else 'is flat'}: {small}, {large}"


def traffic_growth(
    algorithm: Callable[[Any], Any], data: Dataset | Callable[[int], Any], rows: int = 100_000
) -> TrafficGrowth:
    """Run `algorithm(data)` at a tenth of the size and at the whole, and compare what it moves.

    `data` is a `Dataset`, or a function that makes the algorithm's input from a number of rows, of which
    `rows` is then the larger. Making the input is not counted.
    """
    if isinstance(data, Dataset):
        data = data.cache()
        rows = len(data)
    elif not callable(data):
        raise DataError(f"data must be a Dataset or a function of the rows, not {type(data).__name__}")
    if rows < _LEAST_ROWS:
        raise DataError(f"growth shows only on {_LEAST_ROWS:,} rows or more, not on {rows:,}")
    sample = data.filter(_one_in_ten).cache() if isinstance(data, Dataset) else data(rows // _FACTOR)
    few = len(sample) if isinstance(data, Dataset) else rows // _FACTOR
    small = _measured(algorithm, sample)
    if not small.passes:
        raise DataError(f"the algorithm ran no pass on {few:,} rows; give it a Dataset, or more rows")
    return TrafficGrowth(
        (few, rows), small, _measured(algorithm, data if isinstance(data, Dataset) else data(rows))
    )


def _one_in_ten(part: Part) -> Any:
    """By hash, since every tenth row could miss a class."""
    return mixed(part.start + np.arange(len(part))) % np.uint64(_FACTOR) == 0


def _measured(algorithm: Callable[[Any], Any], data: Any) -> Traffic:
    with measure_traffic() as traffic:
        algorithm(data)
    return traffic
