"""A finished graph as ONNX's own messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from partita.extras import require
from partita.ml.exporting.graph import Graph, Node, Port
from partita.version import __version__

_IR_VERSION = 9
_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 4}
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")
_MOST_BYTES = 2**31 - 1  # of a Protocol Buffers message


def model_proto(graph: Graph, title: str, order: Sequence[str], notes: Mapping[str, str]) -> Any:
    """Only what the outputs need, with the inputs in this `order`."""
    onnx, needed = require("onnx"), graph.needed()
    nodes = [node for node in graph.nodes if node.output in needed]
    constants = {name: cells for name, cells in graph.constants.items() if name in needed}
    held = [*constants.values(), *(value for node in nodes for value in node.attributes.values())]
    if sum(value.nbytes for value in held if isinstance(value, np.ndarray)) > _MOST_BYTES:
        graph.refuse("takes over 2 GB, which is the most that a file holds")
    content = onnx.helper.make_graph(
        [_node(onnx, node) for node in nodes],
        title,
        [_port(onnx, name, graph.inputs[name]) for name in order if name in needed],
        [_port(onnx, name, port) for name, port in graph.outputs.items()],
        [onnx.numpy_helper.from_array(cells, name) for name, cells in constants.items()],
    )
    domains = sorted({"", *(node.domain for node in content.node)})
    model = onnx.helper.make_model(
        content,
        ir_version=_IR_VERSION,
        opset_imports=[onnx.helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
        producer_name="partita",
        producer_version=__version__,
    )
    onnx.helper.set_model_props(model, dict(notes))
    return model


def _port(onnx: Any, name: str, port: Port) -> Any:
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(port.kind))
    return onnx.helper.make_tensor_value_info(name, kind, ["rows", *port.shape])


def _node(onnx: Any, node: Node) -> Any:
    domain = _ML if node.kind in _ML_OPERATORS else None
    proto = onnx.helper.make_node(node.kind, node.inputs, [node.output], node.name, domain=domain)
    proto.attribute.extend(_attribute(onnx, name, value) for name, value in node.attributes.items())
    return proto


def _attribute(onnx: Any, name: str, value: Any) -> Any:
    if isinstance(value, np.dtype):
        value = onnx.helper.np_dtype_to_tensor_dtype(value)
    elif name.endswith("_tensor"):
        value = onnx.numpy_helper.from_array(value)
    elif isinstance(value, np.ndarray):  # the helper would test the type of each of a forest's nodes
        field = {"i": "ints", "f": "floats", "S": "strings"}[value.dtype.kind]
        return onnx.AttributeProto(name=name, type=field.upper(), **{field: value.tolist()})
    return onnx.helper.make_attribute(name, value)
