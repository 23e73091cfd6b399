"""A table with named, typed columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from partita.blocks.matrices import Shape

DTYPES: dict[str, Any] = {
    "STRING": object,
    "FP64": np.float64,
    "FP32": np.float32,
    "INT64": np.int64,
    "INT32": np.int32,
    "BOOLEAN": np.bool_,
}


class Frame:
    """Columns are 1-D arrays of one of `DTYPES`. A missing string is None, a missing number NaN."""

    __slots__ = ("columns", "names", "rows")

    def __init__(
        self, columns: Sequence[NDArray[Any]], names: Sequence[str] | None = None, rows: int = 0
    ) -> None:
        self.columns = list(columns)
        self.names = list(names) if names is not None else [f"C{j + 1}" for j in range(len(columns))]
        self.rows = len(columns[0]) if columns else rows

    @property
    def shape(self) -> Shape:
        return self.rows, len(self.columns)

    @property
    def schema(self) -> list[str]:
        return [next(name for name, kind in DTYPES.items() if c.dtype == kind) for c in self.columns]
