"""Pending work as text, and a matrix as HTML."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from partita.algebra import Algebra, LazyMatrix, Matrix
from partita.blocks.matrices import shape_text
from partita.graph.nodes import Node, pending_under

_SHOWN_STEPS = 12


def pending_work(algebra: Algebra, values: Sequence[Matrix]) -> str:
    """One assignment a step, in DML's notation, below the data that they read."""
    roots = [algebra.node(value) for value in values]
    names: dict[Node, str] = {}
    data: list[str] = []
    steps: list[str] = []

    def name(node: Node) -> str:
        if node.value is not None and node.size == 1:
            return repr(float(node.value[0, 0]))
        if node not in names:
            names[node] = f"X{len(data) + 1}"
            data.append(f"# {names[node]}: {shape_text(node.shape)}{', sparse' * node.is_sparse}")
        return names[node]

    for node in pending_under(roots):
        operands, op = [name(operand) for operand in node.inputs], node.op.name.partition("#")[0]
        is_infix = len(operands) == 2 and not op[0].isalpha()
        call = f"{op}({', '.join([*operands, *map(str, node.parameters)])})"
        names[node] = f"T{len(steps) + 1}"
        expression = f" {op} ".join(operands) if is_infix else call
        steps.append(f"{names[node]} = {expression}  # {shape_text(node.shape)}")
    results = [f"out{number} = {name(root)}" for number, root in enumerate(roots, 1)]
    return "\n".join([*data, *steps, *results])


def value_html(algebra: Algebra, value: Any) -> str:
    """Its first cells if it is computed, and else its last steps."""
    from partita.dataset.previews import matrix_html
    from partita.display.cards import card, listing

    if (stored := value.node.value if isinstance(value, LazyMatrix) else value) is not None:
        return matrix_html("matrix", stored, first=0)
    lines = pending_work(algebra, [value]).split("\n")[:-1]
    if (hidden := len(lines) - _SHOWN_STEPS) > 1:
        lines[:hidden] = [f"# {hidden:,} earlier lines"]
    return card("matrix", [shape_text(value.shape), "pending"], listing(lines), "eval() computes it.")
