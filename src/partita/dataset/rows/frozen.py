"""Values as they were at one moment: a function with all that it closes over, or a partition's state."""

from __future__ import annotations

import io
import pickle
from typing import Any

import cloudpickle
import numpy as np

from partita.dataset.rows.columns import DataError


class _Freezer(cloudpickle.Pickler):  # type: ignore[misc]
    """Sets classes aside: loading one that was pickled by value would replace the methods of the original."""

    classes: list[type]

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, type):
            return None
        if value not in self.classes:
            self.classes.append(value)
        return self.classes.index(value)


class _Thawer(pickle.Unpickler):
    classes: list[type]

    def persistent_load(self, place: int) -> type:
        return self.classes[place]


class Frozen:
    """Neither the value's owner nor whoever thaws it can change what the next `thaw` gives."""

    def __init__(self, value: Any, what: str) -> None:
        stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        freezer = _Freezer(stream, protocol=5, buffer_callback=buffers.append)
        self._classes = freezer.classes = []
        try:
            freezer.dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise DataError(f"{what} must be picklable, with all that it refers to: {error}") from error
        self._pickle = stream.getvalue()
        self._arrays = [np.array(buffer.raw()) for buffer in buffers]

    def thaw(self) -> Any:
        """A new copy of the value. Its arrays are shared, and so are read-only."""
        thawer = _Thawer(
            io.BytesIO(self._pickle), buffers=[cells.data.toreadonly() for cells in self._arrays]
        )
        thawer.classes = self._classes
        return thawer.load()

    def __call__(self, *arguments: Any) -> Any:
        return self.thaw()(*arguments)


def frozen_function(function: Any, what: str) -> Frozen:
    """For what runs later or again. Each call starts from the values of now."""
    if not callable(function):
        raise DataError(f"{what} must be a function, not {type(function).__name__}")
    return Frozen(function, what)
