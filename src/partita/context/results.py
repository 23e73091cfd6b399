"""What a run gives back, and how values cross between Python and DML."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from partita.algebra.inputs import borrow
from partita.algebra.outputs import Convertible
from partita.blocks import frames
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Shape, is_scipy, shape_text
from partita.blocks.spelling import bytes_text, counted, scalar_text
from partita.engines.choice import frame_package
from partita.language.signatures import did_you_mean
from partita.language.values import INT_MAX, INT_MIN, Scalar, Value, ValueList
from partita.tables.inputs import from_pandas, has_text

if TYPE_CHECKING:
    from partita.dataset.matrix import PartitionedMatrix
    from partita.dataset.runtime import Runtime
    from partita.traffic import Traffic

_SHOWN_OUTPUTS = 12


class Matrix(Convertible):
    """A matrix that a script gave. It never changes, and can be the input of another script."""

    def __init__(self, stored: Block | PartitionedMatrix, runtime: Runtime) -> None:
        self._stored = stored
        self._runtime = runtime

    @property
    def shape(self) -> Shape:
        return self._stored.shape

    def __partita_block__(self) -> Block | PartitionedMatrix:
        return self._stored

    def _own_runtime(self) -> Runtime:
        return self._runtime

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a Matrix gives only copies of its cells")
        return self.toNumPy().astype(dtype or np.float64, copy=False)

    def __repr__(self) -> str:
        return f"Matrix({shape_text(self.shape)})"

    def _repr_html_(self) -> str:
        from partita.dataset.previews import matrix_html

        return matrix_html("Matrix", self._stored, first=1)


class Frame:
    """A frame that a script gave. It can be the input of another script."""

    def __init__(self, table: frames.Frame) -> None:
        self._table = table

    @property
    def shape(self) -> Shape:
        return self._table.shape

    def toPandas(self) -> Any:
        import pandas

        frame = pandas.DataFrame(dict(enumerate(self._table.columns)), index=range(self.shape[0]), copy=True)
        return frame.set_axis(self._table.names, axis=1)

    def __repr__(self) -> str:
        return f"Frame({shape_text(self.shape)})"

    def _repr_html_(self) -> str:
        from partita.dataset.previews import frame_html

        return frame_html(self._table)


class MLResults:
    """The outputs of one run. Scalars are plain Python values, and a DML list is a list or a dict."""

    def __init__(self, values: Mapping[str, Value], runtime: Runtime, traffic: Traffic) -> None:
        self.traffic = traffic
        self._values = {name: _to_python(value, runtime) for name, value in values.items()}

    def get(self, *outputs: str) -> Any:
        """One output's value, or a list of several in the order asked for."""
        for name in outputs:
            if name not in self._values:
                hint = did_you_mean(str(name), self._values) or f"; ask for it with .output({name!r})"
                raise PartitaError(f"{name!r} is not an output of the script{hint}")
        values = [self._values[name] for name in outputs]
        return values[0] if len(values) == 1 else values

    def variables(self) -> dict[str, Any]:
        """Every output, by name."""
        return dict(self._values)

    def __repr__(self) -> str:
        return f"MLResults({', '.join(f'{name}={value!r}' for name, value in self._values.items())})"

    def _repr_html_(self) -> str:
        from partita.display.cards import card

        cost = counted(self.traffic.passes, "pass"), f"{bytes_text(self.traffic.bytes_moved)} moved"
        return card("Results", [counted(len(self._values), "output"), *cost], _items_html(self._values))


def _items_html(values: Mapping[str, Any]) -> str:
    """A list is only counted, since it may be long and deep."""
    from partita.display.cards import Html, folded, pairs

    def shown(value: Any) -> Any:
        if isinstance(value, list | dict):
            return f"a list of {counted(len(value), 'item')}"
        if isinstance(value, Matrix | Frame):
            return folded(repr(value), Html(value._repr_html_()), is_open=len(values) == 1)
        return scalar_text(value)

    items = [(name, shown(value)) for name, value in islice(values.items(), _SHOWN_OUTPUTS)]
    hidden = len(values) - len(items)
    return pairs(items + [("…", f"{hidden:,} more")] * (hidden > 0))


def _to_python(value: Value, runtime: Runtime) -> Any:
    if isinstance(value, ValueList):
        items = [_to_python(item, runtime) for item in value.items]
        return dict(zip(value.names, items, strict=True)) if value.names and all(value.names) else items
    if isinstance(value, frames.Frame):
        return Frame(value)
    return value if isinstance(value, Scalar) else Matrix(value, runtime)


def to_scalar(value: Any) -> Scalar | None:
    """A Python or NumPy scalar as DML's, or None for anything else."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = float(value) if value.dtype.kind == "f" else value.item()
    for kind in (bool, str, float):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, int):
        return int(value) if INT_MIN <= value <= INT_MAX else float(value)
    return None


def to_dml(value: Any, runtime: Runtime) -> Value:
    """An input as a DML value. The caller's arrays are borrowed, and never changed."""
    if (scalar := to_scalar(value)) is not None:
        return scalar
    if isinstance(value, Frame):
        return value._table
    if frame_package(value):
        from partita.dataset.frame_matrices import read_frame

        value = read_frame(runtime, value, may_hold_text=True)
    if has_text(value):
        return from_pandas(value)
    if isinstance(value, dict) and not is_scipy(value):
        return ValueList([to_dml(item, runtime) for item in value.values()], map(str, value))
    if isinstance(value, list | tuple):
        return ValueList([to_dml(item, runtime) for item in value])
    return borrow(value.__partita_block__() if hasattr(type(value), "__partita_block__") else value)
