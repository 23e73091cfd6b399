"""A table with named, typed columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from partita.blocks.room import check_room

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
_COLUMN_BYTES = 300
_TYPE_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}

Column: TypeAlias = "NDArray[Any]"


class Note(NamedTuple):
    """What a transform learned of a column, apart from the metadata's cells."""

    imputed: str | None = None
    distinct: int = -1


def type_of(column: Column) -> str:
    return _TYPE_NAMES[column.dtype]


def check_frame(shape: Shape) -> None:
    """Refuse one that cannot be built. Each column is an array with a name, even if it has no cells."""
    check_room((8 * shape[0] + _COLUMN_BYTES) * shape[1], "a {} frame", shape)


def default_names(count: int) -> list[str]:
    return [f"C{j + 1}" for j in range(count)]


class Frame:
    """Columns are 1-D arrays of one of `DTYPES`. A missing string is None, a missing number NaN.

    Frames may share columns. Only a transform's metadata has `notes`: one for each column.
    """

    __slots__ = ("columns", "names", "notes", "rows")

    def __init__(
        self,
        columns: Sequence[Column],
        names: Sequence[str] | None = None,
        rows: int = 0,
        notes: Sequence[Note] | None = None,
    ) -> None:
        self.columns = list(columns)
        self.names = list(names) if names is not None else default_names(len(columns))
        self.rows = len(columns[0]) if columns else rows
        self.notes = list(notes) if notes and any(note != Note() for note in notes) else None

    @property
    def shape(self) -> Shape:
        return self.rows, len(self.columns)

    @property
    def schema(self) -> list[str]:
        return list(map(type_of, self.columns))
