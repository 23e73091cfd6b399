"""`partita export`."""

from __future__ import annotations

from argparse import Namespace

from partita import ml
from partita.cli.layout import shown, table_text
from partita.cli.tables import check_output


def run(given: Namespace) -> None:
    check_output(given.output, [given.model])
    graph = ml.to_onnx(ml.load(given.model), given.output, gap_text=given.gap_text).graph
    rows = [["", "name", "type", "shape"]]
    for role, ports in (("input", graph.input), ("output", graph.output)):
        for port in ports:
            tensor = port.type.tensor_type
            shape = " x ".join(own.dim_param or str(own.dim_value) for own in tensor.shape.dim)
            rows.append([role, shown(port.name), _type_name(tensor.elem_type), shape])
    print(table_text(rows, left=range(4)))


def _type_name(number: int) -> str:
    from onnx import TensorProto

    return TensorProto.DataType.Name(number).lower()
