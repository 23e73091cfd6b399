"""From JSON and a stream of cells to a model, in time and memory that the file's size bounds."""

from __future__ import annotations

import inspect
import math
import sys
from numbers import Integral
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from partita.blocks.matrices import is_scipy
from partita.dataset.rows.columns import DataError
from partita.ml.base import Estimator
from partita.ml.inputs import Takes
from partita.ml.saving.encoding import CHUNK_BYTES, MOST_DEPTH
from partita.ml.saving.kinds import KIND_OF_TAG
from partita.ml.saving.registry import Registry, is_record
from partita.ml.saving.rehearsal import rehearse

# Pipelines that each hold the one before twice are small in a file, and would never finish predicting.
_MOST_VALUES_A_BYTE = 200
# A range or an empty array takes no room in the file however long it is, but whatever lists it pays in full.
_FREE_ITEMS = 1 << 22
_COUNTS_OF_COLUMNS = ("n_outputs_", "n_components_")  # each of which gets a name


class Decoder:
    def __init__(self, registry: Registry, cells: IO[bytes], cell_bytes: int, json_bytes: int) -> None:
        self._registry, self._cells, self._unread = registry, cells, cell_bytes
        self._finished: list[tuple[Any, int]] = []  # each object, and the values inside it
        self._values, self._most_values = 0, _MOST_VALUES_A_BYTE * json_bytes
        self._unpaid, self._most_unpaid = 0, _FREE_ITEMS + cell_bytes + json_bytes
        self._bytes, self._estimators = cell_bytes + json_bytes, 0

    def decode(self, node: Any, depth: int = 0) -> Any:
        self._values += 1
        if not isinstance(node, list | dict):
            return node
        if depth > MOST_DEPTH:
            raise DataError("it is nested too deeply")
        depth += 1
        if isinstance(node, list):
            return [self.decode(item, depth) for item in node]
        ((tag, content),) = node.items()
        value = self._tagged(tag, content, depth)
        self._unpaid += _unpaid_items(value)
        return value

    def _tagged(self, tag: str, content: Any, depth: int) -> Any:
        match tag:
            case "dict":
                return self._named(content, depth)
            case "array":
                return self._array(self.decode(content[0], depth), *content[1:])
            case "record":
                return self._record(content[0], self._named(content[1], depth))
            case "same":
                return self._same(content)
            case "name":
                return self._registry.find(content)
            case "object":
                return self._object(content[0], content[1], depth)
        return KIND_OF_TAG[tag].rebuilt(self.decode(content, depth))

    def _named(self, nodes: dict[str, Any], depth: int) -> dict[str, Any]:
        values = {}
        for name, node in nodes.items():
            before, values[name] = self._unpaid, self.decode(node, depth)
            if name == "param_distributions":  # which are only sampled
                self._unpaid = before
            elif name in _COUNTS_OF_COLUMNS and isinstance(values[name], Integral):
                self._unpaid += abs(int(values[name]))
        return values

    def _array(self, cell: Any, shape: list[int], order: Any) -> Any:
        dtype = npy.descr_to_dtype(cell)
        if dtype.hasobject or not dtype.itemsize or len(shape) > 64 or order not in ("C", "F"):
            raise ValueError("an array is not of plain cells")
        if not all(type(extent) is int and 0 <= extent < 2**63 for extent in shape):
            raise ValueError("an array has an impossible shape")
        self._unread -= math.prod(shape) * dtype.itemsize
        if self._unread < 0:
            raise ValueError("an array is larger than the file")
        array = np.empty(shape, dtype, order)
        cells = array.ravel("K").view(np.uint8)
        for start in range(0, len(cells), CHUNK_BYTES):
            chunk = cells[start : start + CHUNK_BYTES]
            chunk.data[:] = self._cells.read(len(chunk))
        return array

    def _record(self, name: str, fields: dict[str, Any]) -> Any:
        kind = self._registry.record(name, [*fields])
        if not is_record(kind):
            raise ValueError(f"{name} is not a named tuple")
        self._check_expansion()
        return _checked(kind(**fields))

    def _same(self, number: int) -> Any:
        value, inside = self._finished[number]
        self._values += inside
        self._estimators += hasattr(value, "fit")
        self._check_expansion()
        return value

    def _check_expansion(self) -> None:
        if self._values > self._most_values or self._unpaid > self._most_unpaid:
            raise DataError(
                "it expands to far more than its size, by repeats, ranges, counts or empty arrays"
            )

    def _object(self, name: str, nodes: dict[str, Any], depth: int) -> Any:
        kind, before, estimators = self._registry.find(name), self._values, self._estimators
        value = object.__new__(kind)
        state = self._named(nodes, depth)
        self._check_expansion()
        for attribute in state:
            if attribute.startswith("__") or _is_code(getattr(kind, attribute, None)):
                raise ValueError(f"{name} may not have its {attribute} replaced")
        if hasattr(kind, "__setstate__") and not name.startswith("sklearn."):
            value.__setstate__(state)
        else:
            vars(value).update(state)
        if hasattr(kind, "_distrust"):  # it holds scripts
            value._distrust()
        self._finished.append((value, self._values - before))
        _checked(value)
        # One with members has had them rehearsed, and they may hold scripts or the user's own code.
        if isinstance(value, Estimator) and self._estimators == estimators and _is_built_in(kind):
            rehearse(value, self._bytes)
        self._estimators += hasattr(kind, "fit")
        return value


def _is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("partita.ml.")


def _is_code(member: Any) -> bool:
    """A method, or what says which checks an estimator makes."""
    return inspect.isroutine(member) or isinstance(member, Takes)


def _unpaid_items(value: Any) -> int:
    if isinstance(value, range):
        return len(value[: sys.maxsize])
    if isinstance(value, np.ndarray) and not value.size:
        return math.prod(filter(None, value.shape))
    return value.shape[0] if is_scipy(value) and value.format == "csc" else 0


def _checked(value: Any) -> Any:
    """An estimator with no fitted attribute, such as the one that a search clones, has nothing to check."""
    if isinstance(value, Estimator):
        _check_common(value)
    if hasattr(type(value), "_check_loaded") and (
        isinstance(value, tuple) or any(name.endswith("_") for name in vars(value))
    ):
        value._check_loaded()
    return value


def _check_common(estimator: Estimator) -> None:
    """What the checks of every estimator's input rest on."""
    state = vars(estimator)
    width, names = state.get("n_features_in_", 0), state.get("feature_names_in_")
    if not isinstance(width, Integral) or not 0 <= int(width) < 2**63:
        raise ValueError("n_features_in_ is not a count")
    if names is not None and "n_features_in_" in state and np.shape(names) != (width,):
        raise ValueError("feature_names_in_ must have a name for each feature")
