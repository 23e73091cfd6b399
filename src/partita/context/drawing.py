"""A script's operations as a Graphviz drawing."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from partita.blocks.spelling import scalar_text
from partita.language import syntax
from partita.language.parser import parse

if TYPE_CHECKING:
    from partita.context.mlcontext import MLContext
    from partita.context.script import Script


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
    meets, and `setExplain` shows them. `with_subgraph` draws a box round each statement.
    """
    drawing = _Drawing()
    for number, statement in enumerate(syntax.statements_in(parse(script.source()).body)):
        if not lines or statement.position.line in lines:
            opening = f'subgraph cluster{number} {{ label="line {statement.position.line}";'
            drawing.text += [opening] * with_subgraph
            drawing.statement(statement)
            drawing.text += ["}"] * with_subgraph
    return "\n  ".join(["digraph script {", *drawing.text]) + "\n}\n"


class _Drawing:
    """A variable's node is that of its latest assignment in the text."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self._variables: dict[str, str] = {}

    def statement(self, statement: syntax.Statement) -> None:
        sources = [self._expression(expression) for expression in syntax.own_expressions(statement)]
        if isinstance(statement, syntax.If | syntax.While):
            self._node(type(statement).__name__.lower(), sources, "diamond")
        names = [statement.variable.name] if isinstance(statement, syntax.IndexAssign) else []
        for name in names or syntax.assigned_by(statement):
            self._variables[name] = self._node(name, sources, "box")

    def _node(self, label: str, sources: Iterable[str] = (), shape: str = "ellipse") -> str:
        sources = list(sources)
        name = f"n{len(self.text)}"
        quoted = label.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        self.text.append(f'{name} [label="{quoted}", shape={shape}];')
        self.text += [f"{source} -> {name};" for source in sources]
        return name

    def _expression(self, expression: syntax.Expression) -> str:
        match expression:
            case syntax.Literal():
                return self._node(scalar_text(expression.value), shape="plaintext")
            case syntax.Variable(name=name) | syntax.ScriptArgument(name=name):
                if name not in self._variables:
                    self._variables[name] = self._node(name, shape="box")
                return self._variables[name]
            case syntax.Chain():
                node = self._expression(expression.first)
                for link in expression.links:
                    node = self._node(link.operator, [node, self._expression(link.operand)])
                return node
            case syntax.Unary(operator=label) | syntax.Call(function=label):
                pass
            case _:
                label = "[ ]"
        return self._node(label, [self._expression(operand) for operand in syntax.operands(expression)])
