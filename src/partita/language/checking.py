"""A script's mistakes, found without running it.

Inference is the translator's own, so a name or a call means here what it would in a run. But no `$` argument
is known, every branch counts, and the search goes on after the first mistake.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from partita.blocks.errors import PartitaError, Position, Source
from partita.blocks.spelling import counted
from partita.language.conversions import Type, type_named
from partita.language.kinds import DOUBLE, FRAME, LIST, MATRIX, MISSING, PLAIN, STRING, UNKNOWN, Kind
from partita.language.scopes import Library, Scope, UserFunction
from partita.language.script_path import Place
from partita.language.signatures import Match
from partita.language.syntax import (
    Assign,
    Call,
    Chain,
    Expression,
    If,
    Index,
    Link,
    ScriptArgument,
    Statement,
    Variable,
    While,
    own_expressions,
    statements_in,
    subexpressions,
    tested_name,
)
from partita.language.translation.dependencies import find_sharings
from partita.language.translation.inference import CONSTANTS, UNSET, Inference, Resolution, Variables

_NOUNS = {MATRIX: "a matrix", FRAME: "a frame", LIST: "a list", STRING: "a string"}


def find_mistakes(source: Source, folder: Place | None, inputs: Iterable[str] = ()) -> list[PartitaError]:
    """Those of the script, and of the functions that it calls in the files that it sources.

    `inputs` are the variables that a caller would bind.
    """
    try:
        search = _Search(Library(source, folder).main)
    except PartitaError as error:
        return [error]
    search.script(inputs)

    def order(error: PartitaError) -> tuple[bool, str, int, int]:
        file, line, column = error.position or Position(source, 0, 0)
        return file is not source, file.name, line, column

    return sorted({str(error): error for error in search.mistakes}.values(), key=order)


class _AnyArguments(Inference):
    def _kind(self, expression: Expression, variables: Variables, one_cell: bool) -> Kind:
        match expression:
            case ScriptArgument():
                return Kind(PLAIN | MISSING)
            case Call(function="ifdef", arguments=[ScriptArgument(), default]) if self.is_native(expression):
                return Kind(PLAIN).join(self.expression(default, variables))
        return super()._kind(expression, variables, one_cell)


class _Search:
    def __init__(self, main: Scope) -> None:
        self.mistakes: list[PartitaError] = []
        self._main = main
        self._functions = list(main.functions.values())  # grows as calls are found

    def script(self, inputs: Iterable[str]) -> None:
        for sourced in self._main.module.imports.values():
            try:
                self._main.library.sourced(self._main, sourced)
            except PartitaError as error:
                self._add(error, sourced.position)
        self._body(self._main, self._main.module.body, dict.fromkeys(inputs, UNKNOWN))
        # A script may have a branch for Java that its data never takes. At the top it cannot be missed.
        for call in subexpressions(e for own in self._main.module.body for e in own_expressions(own)):
            defined = self._main.module.functions.get(call.function) if isinstance(call, Call) else None
            if defined and defined.body is None:
                self._add(
                    f"'{defined.name}' is an externalFunction, and Java is not supported", call.position
                )
        for function in self._functions:
            _, _, declared, results, block = function.definition
            kinds = {parameter.name: parameter.type.kind for parameter in function.signature.parameters}
            defaults = [parameter.default for parameter in declared if parameter.default]
            self._body(function.scope, block or [], kinds, [result.name for result in results], defaults)

    def _add(self, error: PartitaError | str, position: Position) -> None:
        own = error.position if isinstance(error, PartitaError) else None
        self.mistakes.append(PartitaError(getattr(error, "message", str(error)), own or position))

    def _body(
        self,
        scope: Scope,
        block: list[Statement],
        given: Mapping[str, Kind],
        results: Sequence[str] = (),
        defaults: Sequence[Expression] = (),
    ) -> None:
        statements = list(statements_in(block))
        expressions = list(subexpressions([*defaults, *(e for s in statements for e in own_expressions(s))]))
        tested = {name for name in map(tested_name, expressions) if name is not None}
        inference = _AnyArguments(scope, {}, tested)
        variables = dict.fromkeys([*tested, *results], UNSET) | dict.fromkeys(CONSTANTS, Kind(DOUBLE))
        variables.update(given)
        for default in defaults:
            inference.expression(default, variables)
        inference.block(block, variables)

        undefined = [e for e in expressions if isinstance(e, Variable) and id(e) in inference.undefined]
        undefined.sort(key=lambda variable: variable.position[1:], reverse=True)
        self.mistakes += map(inference.undefined_error, {own.name: own for own in undefined}.values())
        for expression in expressions:
            nodes: Sequence[Expression | Link] = (
                expression.links if isinstance(expression, Chain) else [expression]
            )
            for node in nodes:
                self._call(scope, node, inference.calls.get(id(node)))
            if isinstance(expression, Index) and _is_scalar(inference.kinds[id(expression.target)]):
                self._add("a scalar cannot be indexed", expression.position)
        for statement in statements:
            for message, position in _statement_mistakes(statement, inference):
                self._add(message, position)
        self.mistakes += [own.fault for own in find_sharings(block, inference, results).values() if own.fault]

    def _call(self, scope: Scope, node: Expression | Link, found: Resolution | PartitaError | None) -> None:
        if isinstance(found, PartitaError):
            self._add(found, node.position)
        elif found:
            complaints = [_wrong_argument(match, found.arguments) for match in found.matches]
            if all(complaints):
                self._add(complaints[0], node.position)
            callee = found.matches[0].callee
            # Functions on the script path are a library's, not this script's.
            is_own = isinstance(node, Call) and scope.defines(node.function)
            if is_own and isinstance(callee, UserFunction) and callee not in self._functions:
                self._functions.append(callee)


def _statement_mistakes(statement: Statement, inference: Inference) -> Iterator[tuple[str, Position]]:
    match statement:
        case Assign(targets=targets, value=Call() as call):
            found = inference.calls.get(id(call))
            if isinstance(found, Resolution) and len(targets) > max(1, len(found.results)):
                results = counted(len(found.results), "result")
                yield f"{call.function} gives {results}, not {len(targets)}", call.position
        case If() | While():
            for condition in own_expressions(statement):
                kind = inference.kinds[id(condition)]
                if complaint := _complaint("a condition", type_named("bool"), kind, unwraps=False):
                    yield complaint, condition.position


def _wrong_argument(match: Match, kinds: Sequence[Kind]) -> str:
    complaints = (
        _complaint(match.subject(slot), slot.parameter.type, kinds[slot.argument], match.callee.is_native)
        for slot in match.slots
        if slot.argument is not None
    )
    return next(filter(None, complaints), "")


def _complaint(subject: str, wanted: Type, kind: Kind, unwraps: bool) -> str:
    """Only if no value of this kind would do. One that can only fail has been reported already."""
    if not kind.flags or kind.flags & (wanted.convertible(unwraps) | MISSING):
        return ""
    found = _NOUNS.get(kind.flags, "a scalar" if _is_scalar(kind) else "this value")
    return f"{subject} must be {wanted.words}, not {found}"


def _is_scalar(kind: Kind) -> bool:
    return bool(kind.flags) and not kind.flags & (MATRIX | FRAME | LIST | MISSING)
