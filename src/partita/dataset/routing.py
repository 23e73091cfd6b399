"""Sorting a partition's values by the partition that each must go to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np


def by_target(targets: Any) -> Iterator[tuple[int, Any]]:
    """Each target that occurs, with its places in their order. Targets are small and not negative."""
    counts = np.bincount(targets)
    order = np.argsort(targets.astype(np.min_scalar_type(len(counts))), kind="stable")  # a radix sort
    ends = counts.cumsum()
    for target in np.flatnonzero(counts).tolist():
        yield target, order[ends[target] - counts[target] : ends[target]]
