"""Short ways to build Python's `ast` nodes."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

_LOAD, _STORE = ast.Load(), ast.Store()


def local(variable: str) -> str:
    """The Python name of a DML variable. Nothing else that we name has this prefix."""
    return f"v_{variable}"


def load(name: str) -> ast.expr:
    return ast.Name(name, _LOAD)


def target(names: Sequence[str]) -> ast.expr:
    stores: list[ast.expr] = [ast.Name(name, _STORE) for name in names]
    return stores[0] if len(stores) == 1 else ast.Tuple(stores, _STORE)


def assign(names: Sequence[str], value: ast.expr) -> ast.stmt:
    return ast.Assign([target(names)], value)


def drop(variables: Iterable[str]) -> list[ast.stmt]:
    targets = [target([local(variable)]) for variable in sorted(variables)]
    return [ast.Assign(targets, ast.Constant(None))] if targets else []


def bind(name: str, value: ast.expr) -> ast.expr:
    return ast.NamedExpr(ast.Name(name, _STORE), value)


def move(name: str) -> ast.expr:
    """The variable's value, which the variable no longer holds."""
    return item(tuple_of([load(name), bind(name, ast.Constant(None))]), 0)


def call(function: ast.expr, *arguments: ast.expr) -> ast.expr:
    return ast.Call(function, list(arguments), [])


def attribute(name: str, field: str) -> ast.expr:
    return ast.Attribute(load(name), field, _LOAD)


def method(name: str, field: str, *arguments: ast.expr) -> ast.expr:
    return call(attribute(name, field), *arguments)


def tuple_of(items: Iterable[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), _LOAD)


def list_of(items: Iterable[ast.expr]) -> ast.expr:
    return ast.List(list(items), _LOAD)


def item(sequence: ast.expr, place: int) -> ast.expr:
    return ast.Subscript(sequence, ast.Constant(place), _LOAD)


def first_items(sequence: ast.expr, count: int) -> ast.expr:
    return ast.Subscript(sequence, ast.Slice(upper=ast.Constant(count)), _LOAD)


def is_none(value: ast.expr) -> ast.expr:
    return ast.Compare(value, [ast.Is()], [ast.Constant(None)])


def first_true(branches: Sequence[tuple[ast.expr, list[ast.stmt]]], otherwise: list[ast.stmt]) -> ast.stmt:
    """`if` with any number of `elif`s. Those would nest, so a chain is a `match` with guards."""
    if len(branches) == 1:
        return ast.If(branches[0][0], branches[0][1] or [ast.Pass()], otherwise)
    cases = [ast.match_case(ast.MatchAs(), test, body or [ast.Pass()]) for test, body in branches]
    return ast.Match(
        ast.Constant(None), [*cases, ast.match_case(ast.MatchAs(), None, otherwise or [ast.Pass()])]
    )


def function(name: str, parameters: Sequence[str], body: list[ast.stmt]) -> ast.stmt:
    arguments = ast.arguments([], [ast.arg(parameter) for parameter in parameters], None, [], [], None, [])
    return ast.FunctionDef(name, arguments, body, [])


def spread_lines(root: ast.stmt) -> None:
    """Give each node that has no line its parent's, without recursion."""
    pending: list[tuple[ast.AST, int]] = [(root, root.lineno)]
    while pending:
        node, line = pending.pop()
        fields = node.__dict__
        children = list(fields.values())
        if node._attributes:
            line = fields.get("lineno", line)
            fields.update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        for child in children:
            if type(child) is list:
                pending += [(each, line) for each in child]
            elif isinstance(child, ast.AST):
                pending.append((child, line))
