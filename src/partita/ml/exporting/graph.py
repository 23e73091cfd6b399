"""An ONNX graph while it is built. It is plain data, so that only `protos` needs the package onnx."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, NoReturn, TypeAlias

import numpy as np

from partita.dataset.rows.columns import DataError

Tensor: TypeAlias = str  # its name; the rows are its first dimension

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


@dataclass(frozen=True)
class Node:
    kind: str
    inputs: Sequence[Tensor]
    output: Tensor
    name: str
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Port:
    """An input or an output: its NumPy type, with `object` for text, and the shape of one row."""

    kind: Any
    shape: tuple[int, ...] = ()


class Graph:
    """`gap_text` stands for a gap in text, which ONNX has no other way to show."""

    def __init__(self, reserved: Collection[str], gap_text: str) -> None:
        self.gap_text = gap_text
        self.inputs: dict[Tensor, Port] = {}
        self.outputs: dict[Tensor, Port] = {}
        self.nodes: list[Node] = []
        self.constants: dict[Tensor, Any] = {}
        self._reserved = frozenset(reserved)
        self._numbers = count()
        self._place = "model"

    def op(self, kind: str, *inputs: Any, note: str = "", **attributes: Any) -> Tensor:
        """An operator's result. An input that is not a tensor becomes a constant."""
        names = [own if isinstance(own, str) else self.constant(own) for own in inputs]
        output = self._unused(f"{kind}_{next(self._numbers)}")
        self.nodes.append(Node(kind, names, output, f"{note} ({output})" if note else output, attributes))
        return output

    def constant(self, value: Any) -> Tensor:
        name, value = self._unused(f"constant_{next(self._numbers)}"), np.asarray(value)
        self.constants[name] = value.astype(object) if value.dtype.kind == "U" else value
        return name

    def text(self, value: str) -> Tensor:
        return self.constant(np.array(value, object))

    def arithmetic(self, kind: str, matrix: Tensor, terms: Any) -> Tensor:
        """Add, Sub, Mul or Div with a number, or with one for each column."""
        terms, neutral = np.asarray(terms, np.float64), _NEUTRAL[kind]
        if (terms == neutral).all():
            return matrix
        if terms.size == 1 and abs(terms - neutral) < 1e-6:
            # onnxruntime drops a lone term that is neutral as a float32, unless it adds a dimension.
            return self.op("Squeeze", self.op(kind, matrix, terms.reshape(1, 1, 1)), [0])
        return self.op(kind, matrix, terms)

    def product(self, matrix: Tensor, weights: Any, offsets: Any = 0.0) -> Tensor:
        """Not MatMul, into which onnxruntime folds a neighbouring factor as a float32."""
        return self.op("Gemm", matrix, weights, np.full(weights.shape[1], offsets, np.float64))

    def clipped(self, values: Tensor, low: float, high: float) -> Tensor:
        """Unlike Clip, it is sure to keep NaN."""
        values = self.op("Where", self.op("Less", values, float(low)), float(low), values)
        return self.op("Where", self.op("Greater", values, float(high)), float(high), values)

    def cast(self, values: Tensor, kind: type = np.float64) -> Tensor:
        return self.op("Cast", values, to=np.dtype(kind))

    def beside(self, *matrices: Tensor) -> Tensor:
        return matrices[0] if len(matrices) == 1 else self.op("Concat", *matrices, axis=1)

    def column(self, matrix: Tensor, place: int) -> Tensor:
        return self.op("Gather", matrix, place, axis=1)

    def upright(self, values: Tensor) -> Tensor:
        """A value for each row as a matrix of one column."""
        return self.op("Unsqueeze", values, [1])

    def failing_if(self, marked: Tensor, fault: str, values: Tensor) -> Tensor:
        """`values`, unless any cell is marked: then an index is out of range, in a node named `fault`."""
        faults = self.op("ReduceSum", self.cast(marked, np.int64), keepdims=0)
        return self.op("Gather", self.op("Unsqueeze", values, [0]), faults, note=fault)

    def give(self, name: str, values: Tensor, port: Port) -> None:
        name = self._unused(name)
        self.nodes.append(Node("Identity", [values], name, name, {}))
        self.outputs[name] = port

    def needed(self) -> set[Tensor]:
        """What the outputs depend on."""
        needed = set(self.outputs)
        for node in reversed(self.nodes):
            if node.output in needed:
                needed.update(node.inputs)
        return needed

    @contextmanager
    def inside(self, member: str) -> Iterator[None]:
        """For refusals. `member` is how Python reaches it, such as `['scale']`."""
        outer, self._place = self._place, self._place + member
        yield
        self._place = outer

    def refuse(self, reason: str) -> NoReturn:
        raise DataError(f"cannot export to ONNX: {self._place} {reason}")

    def _unused(self, name: str) -> str:
        while name in self._reserved:
            name += "_"
        return name
