"""The tree that the parser builds. Analyses key their findings by a node's `id`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from partita.blocks.errors import Position, Source


class Literal(NamedTuple):
    position: Position
    value: bool | int | float | str


class Variable(NamedTuple):
    position: Position
    name: str


class ScriptArgument(NamedTuple):
    """`$name` or `$1`; `name` includes the dollar."""

    position: Position
    name: str


class Unary(NamedTuple):
    position: Position
    operator: str
    operand: Expression


class Link(NamedTuple):
    position: Position
    operator: str
    operand: Expression


class Chain(NamedTuple):
    """Binary operators applied from the left. It is flat, so a sum of many terms is not a deep tree."""

    position: Position
    first: Expression
    links: list[Link]


class Call(NamedTuple):
    """`names` has an entry for each argument: its name, or None if it is positional."""

    position: Position
    function: str
    arguments: list[Expression]
    names: list[str | None]


class ListLiteral(NamedTuple):
    position: Position
    items: list[Expression]


class Subscript(NamedTuple):
    """`first:last`, one place (`last` is None), or everything (both are)."""

    first: Expression | None = None
    last: Expression | None = None


class Index(NamedTuple):
    position: Position
    target: Expression
    rows: Subscript
    cols: Subscript

    @property
    def bounds(self) -> list[Expression]:
        return [bound for bound in (*self.rows, *self.cols) if bound is not None]


Expression: TypeAlias = Literal | Variable | ScriptArgument | Unary | Chain | Call | ListLiteral | Index


class Assign(NamedTuple):
    """`a = value` or `[a, b] = value`. For `a += b`, `value` is `a + b` and `accumulates` is set."""

    position: Position
    targets: list[str]
    value: Expression
    accumulates: bool = False


class IndexAssign(NamedTuple):
    """`variable[...] = value`, or `+=` if it `accumulates`."""

    position: Position
    variable: Variable
    place: Index
    value: Expression
    accumulates: bool


class Evaluate(NamedTuple):
    position: Position
    call: Call


class Branch(NamedTuple):
    condition: Expression
    body: list[Statement]


class If(NamedTuple):
    """An `if` with all its `else if`s."""

    position: Position
    branches: list[Branch]
    otherwise: list[Statement]


class While(NamedTuple):
    position: Position
    condition: Expression
    body: list[Statement]


class For(NamedTuple):
    """A loop over `first:last`, or over `seq(first, last[, step])`. Only a `parfor` heeds `options`."""

    position: Position
    variable: str
    bounds: list[Expression]
    over_seq: bool
    body: list[Statement]
    parallel: bool
    options: dict[str, Expression]

    @property
    def workers(self) -> Expression | None:
        """The only option that is evaluated: the others are constants, or bare words such as LOCAL."""
        return self.options.get("par") if self.parallel else None


Statement: TypeAlias = Assign | IndexAssign | Evaluate | If | While | For


class Declaration(NamedTuple):
    """A parameter or result. `type` is matrix, frame, list, int, double, boolean, string or unknown."""

    position: Position
    type: str
    name: str
    default: Expression | None


class Function(NamedTuple):
    """`body` is None for an `externalFunction`."""

    position: Position
    name: str
    parameters: list[Declaration]
    results: list[Declaration]
    body: list[Statement] | None


class Import(NamedTuple):
    """`source(path) as ...`, with the folder that the last `setwd` above it named."""

    position: Position
    path: str
    folder: str


class Module(NamedTuple):
    source: Source
    body: list[Statement]
    functions: dict[str, Function]
    imports: dict[str, Import]


def operands(expression: Expression) -> list[Expression]:
    match expression:
        case Unary():
            return [expression.operand]
        case Chain():
            return [expression.first, *(link.operand for link in expression.links)]
        case Call():
            return expression.arguments
        case ListLiteral():
            return expression.items
        case Index():
            return [expression.target, *expression.bounds]
    return []


def subexpressions(expressions: Iterable[Expression]) -> Iterator[Expression]:
    pending = list(expressions)
    while pending:
        yield (expression := pending.pop())
        pending += operands(expression)


def tested_name(expression: Expression) -> str | None:
    """The variable that `exists(x)` or `exists("x")` asks about."""
    match expression:
        case Call(function="exists", arguments=[Variable(name=name) | Literal(value=str(name))]):
            return name
    return None


def reads(expressions: Iterable[Expression]) -> list[str]:
    """The variables that the expressions read, once for each time."""
    names = (e.name if isinstance(e, Variable) else tested_name(e) for e in subexpressions(expressions))
    return [name for name in names if name is not None]


def own_expressions(statement: Statement) -> list[Expression]:
    """A statement's expressions, without those of the blocks inside it."""
    match statement:
        case Assign():
            return [statement.value]
        case IndexAssign():
            return [statement.value, statement.place]
        case Evaluate():
            return [statement.call]
        case If():
            return [branch.condition for branch in statement.branches]
        case While():
            return [statement.condition]
        case For():
            return statement.bounds + ([] if statement.workers is None else [statement.workers])


def blocks_of(statement: Statement) -> list[list[Statement]]:
    """The blocks directly inside a statement, in the order of the text."""
    if isinstance(statement, If):
        return [*(branch.body for branch in statement.branches), statement.otherwise]
    return [statement.body] if isinstance(statement, While | For) else []


def statements_in(block: list[Statement]) -> Iterator[Statement]:
    """Every statement at any depth, in the order of the text."""
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from statements_in(inner)


def assigned_by(statement: Statement) -> list[str]:
    """The variables that the statement itself replaces whole."""
    if isinstance(statement, For):
        return [statement.variable]
    return statement.targets if isinstance(statement, Assign) else []


class Mentions:
    """The variables that code reads or assigns, at any depth.

    An analysis of a branch or a loop copies only these, so its time does not grow with the rest of a script.
    """

    def __init__(self) -> None:
        self._found: dict[int, set[str]] = {}

    def of_block(self, block: list[Statement]) -> set[str]:
        return set().union(*map(self.of, block))

    def of(self, statement: Statement) -> set[str]:
        if id(statement) not in self._found:
            names = {*reads(own_expressions(statement)), *assigned_by(statement)}
            self._found[id(statement)] = names.union(*map(self.of_block, blocks_of(statement)))
        return self._found[id(statement)]


def always_assigned(block: list[Statement]) -> set[str]:
    """The variables that every path through the block assigns."""
    names: set[str] = set()
    for statement in block:
        if isinstance(statement, If):
            names |= set.intersection(*map(always_assigned, blocks_of(statement)))
        elif isinstance(statement, Assign):
            names.update(statement.targets)
    return names
