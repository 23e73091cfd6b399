"""Rules that make cell-wise work cheaper."""

from __future__ import annotations

from partita.graph.cellwise import DIVIDE, HALF_POWER, MULTIPLY, POWER
from partita.graph.nodes import Node
from partita.plan.rewriting import Builder, rewrite

_HIGHEST_POWER = 8


@rewrite(POWER)
def power_by_multiplication(node: Node, build: Builder) -> Node | None:
    """X^3 -> X * X * X for small whole exponents, X^-1 -> 1 / X and X^0.5 -> a square root

    NumPy does the same for 2, -1 and 0.5. Each further multiplication may round once more.
    """
    x, exponent = node.inputs
    if not x.large or (x.is_sparse and not x.is_cells) or exponent.size != 1 or exponent.value is None:
        return None
    power = float(exponent.value[0, 0])
    if power == 0.5:
        return build(HALF_POWER, x)
    if power == -1:
        return build(DIVIDE, 1.0, x)
    if power not in range(1, _HIGHEST_POWER + 1):
        return None
    result = x
    for bit in f"{int(power):b}"[1:]:
        result = build(MULTIPLY, result, result)
        if bit == "1":
            result = build(MULTIPLY, result, x)
    return result
