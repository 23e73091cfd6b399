"""A script that arrives an entry at a time. Variables, functions and namespaces last from one to the next."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from partita.blocks.errors import PartitaError, Position, Source
from partita.dataset.runtime import Runtime
from partita.language.expression_parser import ExpressionParser
from partita.language.parser import parse
from partita.language.scopes import Library
from partita.language.session import Session
from partita.language.syntax import (
    Assign,
    Expression,
    For,
    IndexAssign,
    Module,
    Statement,
    assigned_by,
    statements_in,
)
from partita.language.tokens import Token, tokenize
from partita.language.translation.bodies import translate_script
from partita.language.values import Missing, Scalar, Value
from partita.plan.report import Report

_NAME = "<prompt>"
_SHOWN = "#shown"  # a variable that no script can name


class UnfinishedError(PartitaError):
    """The entry is right so far, and needs more lines."""


class Entry(NamedTuple):
    """Statements, and perhaps a last expression whose value is wanted."""

    statements: Module
    expression: Expression | None


def parse_entry(text: str) -> Entry:
    source = Source(_NAME, text)
    try:
        tokens = tokenize(source)
    except PartitaError as error:
        is_open = error.message.endswith("is never closed")
        raise (UnfinishedError(error.message, error.position) if is_open else error) from None
    errors = []
    for start in (_last_statement(tokens), None):
        try:
            if start is None:
                return Entry(parse(source), None)
            if tokens[start].kind != "end" and tokens[start].text not in ("source", "setwd"):
                before = parse(Source(_NAME, text[: _offset(tokens[start].position)]))
                return Entry(before, _expression(source, start))
        except PartitaError as error:
            if error.message.endswith(("the end of the script", "is never closed")):
                raise UnfinishedError(error.message, error.position) from None
            errors.append(error)
    # The reading that got further is the one that was meant.
    raise max(reversed(errors), key=lambda error: error.position[1:] if error.position else ())


def _last_statement(tokens: list[Token]) -> int:
    """The place after the last `;` outside braces that does not end the entry."""
    start = depth = 0
    for place, token in enumerate(tokens[:-2]):
        depth += {"{": 1, "}": -1}.get(token.text, 0)
        if token.text == ";" and not depth:
            start = place + 1
    return start


def _expression(source: Source, start: int) -> Expression:
    parser = ExpressionParser(source)
    while parser.place < start:
        parser.advance()
    expression = parser.expression()
    parser.accept(";")
    if parser.token.kind != "end":
        parser.fail("an operator")
    return expression


def _offset(position: Position) -> int:
    return sum(len(line) + 1 for line in position.source.lines[: position.line - 1]) + position.column - 1


class Conversation:
    """An entry that fails, or is interrupted, changes no variable and defines nothing."""

    def __init__(self, runtime: Runtime, arguments: Mapping[str, Scalar]) -> None:
        self.variables: dict[str, Value] = {}
        self.definitions: dict[str, str] = {}  # the text of each function, and of each `namespace::`
        self._runtime = runtime
        self._arguments = arguments

    def session(self, report: Report | None = None) -> Session:
        return Session(self._runtime, self._arguments, report)

    def run(self, entry: Entry, report: Report | None = None) -> Value | None:
        """The value of the entry's expression, if it has one."""
        new = dict(_definitions(entry.statements))
        earlier = [text for name, text in self.definitions.items() if name not in new]
        # As one text, which is how a parfor's functions reach a cluster.
        source = Source(_NAME, "\n".join([entry.statements.source.text, *earlier]))
        session = self.session(report)
        with session.running():
            try:
                values = self._results(session, source, entry.expression)
            except session.FAULTS as error:
                raise session.placed(error) from None
        shown = values.pop(_SHOWN, None)
        named = {name: value for name, value in values.items() if not name.startswith("#")}
        self.variables, self.definitions = self.variables | named, self.definitions | new
        return shown

    def _results(self, session: Session, source: Source, expression: Expression | None) -> dict[str, Value]:
        library = session.library = Library(source, None)
        block = library.main.module.body
        if expression:
            library.scopes[expression.position.source] = library.main
            block.append(Assign(expression.position, [_SHOWN], expression))
        for sourced in library.main.module.imports.values():
            library.sourced(library.main, sourced)
        statements = list(statements_in(block))
        private = {id(s) for loop in statements if _is_parfor(loop) for s in statements_in([loop])}
        assigned = {name for s in statements if id(s) not in private for name in assigned_by(s)}
        changed = {name for statement in statements for name in _changed_by(statement)}
        inputs, outputs = self.variables, sorted(assigned | changed.intersection(self.variables))
        # `self.variables` still holds the inputs, so an indexed write copies its target.
        values = translate_script(session, library.main, inputs, outputs, binds=False)(*inputs.values())
        pairs = zip(outputs, session.computed(values), strict=True)
        return {name: value for name, value in pairs if not isinstance(value, Missing)}


def _is_parfor(statement: Statement) -> bool:
    return isinstance(statement, For) and statement.parallel


def _changed_by(statement: Statement) -> list[str]:
    return [statement.variable.name] if isinstance(statement, IndexAssign) else assigned_by(statement)


def _definitions(module: Module) -> Iterator[tuple[str, str]]:
    text, tokens = module.source.text, tokenize(module.source)
    for namespace, sourced in module.imports.items():
        path = os.path.abspath(os.path.join(sourced.folder, sourced.path)) if sourced.folder else sourced.path
        yield f"{namespace}::", 'source("{}") as {}'.format(path.replace('"', '\\"'), namespace)
    for name, function in module.functions.items():
        depth = 0
        for token in tokens if function.body is not None else ():
            if token.position[1:] > function.position[1:] and token.text in ("{", "}"):
                depth += 1 if token.text == "{" else -1
                if not depth:
                    yield name, text[_offset(function.position) : _offset(token.position) + 1]
                    break
