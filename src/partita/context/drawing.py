"""A script's operations as written, as a diagram."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from partita.blocks.spelling import scalar_text
from partita.display.diagrams import CHOICE, MATRIX, OPERATION, SMALL, Diagram
from partita.language import syntax
from partita.language.parser import parse

if TYPE_CHECKING:
    from partita.context.mlcontext import MLContext
    from partita.context.script import Script

_MOST_DRAWN = 300  # boxes


class _Dot(str):
    """Graphviz text, which Jupyter shows as a picture."""

    diagram: Diagram

    def _repr_svg_(self) -> str | None:
        return self.diagram.svg() if len(self.diagram.boxes) <= _MOST_DRAWN else None


def getHopDAG(
    ml: MLContext,
    script: Script,
    lines: Collection[int] | None = None,
    conf: Any = None,
    apply_rewrites: bool = True,
    with_subgraph: bool = False,
) -> str:
    """DOT text for the top-level statements as written, or for those that start on the given `lines`.

    Nothing runs, so `conf` and `apply_rewrites` have no effect: plans are made from the sizes that a run
    meets, and `ml.explain` shows them. `with_subgraph` draws a box round each line.
    """
    drawing = _Drawing()
    for statement in syntax.statements_in(parse(script.source()).body):
        if not lines or statement.position.line in lines:
            drawing.group = f"line {statement.position.line}" if with_subgraph else None
            drawing.statement(statement)
    text = _Dot(drawing.dot("script"))
    text.diagram = drawing
    return text


class _Drawing(Diagram):
    """A variable's box is that of its latest assignment in the text."""

    def __init__(self) -> None:
        super().__init__()
        self._variables: dict[str, int] = {}

    def statement(self, statement: syntax.Statement) -> None:
        sources = [self._expression(expression) for expression in syntax.own_expressions(statement)]
        if isinstance(statement, syntax.If | syntax.While):
            self.add([type(statement).__name__.lower()], CHOICE, sources)
        names = [statement.variable.name] if isinstance(statement, syntax.IndexAssign) else []
        for name in names or syntax.assigned_by(statement):
            self._variables[name] = self.add([name], MATRIX, sources)

    def _expression(self, expression: syntax.Expression) -> int:
        match expression:
            case syntax.Literal():
                return self.add([scalar_text(expression.value)], SMALL)
            case syntax.Variable(name=name) | syntax.ScriptArgument(name=name):
                if name not in self._variables:
                    self._variables[name] = self.add([name], MATRIX)
                return self._variables[name]
            case syntax.Chain():
                node = self._expression(expression.first)
                for link in expression.links:
                    node = self.add([link.operator], OPERATION, [node, self._expression(link.operand)])
                return node
            case syntax.Unary(operator=label) | syntax.Call(function=label):
                pass
            case _:
                label = "[ ]"
        return self.add(
            [label], OPERATION, [self._expression(operand) for operand in syntax.operands(expression)]
        )
