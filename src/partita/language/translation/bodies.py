"""A script or a function as one Python function: how its variables start, and what it returns."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from partita.blocks.errors import PartitaError, Position
from partita.language.kinds import DOUBLE, Kind
from partita.language.scopes import Scope, UserFunction
from partita.language.signatures import did_you_mean
from partita.language.syntax import (
    Assign,
    Call,
    Evaluate,
    Expression,
    Statement,
    Variable,
    always_assigned,
    own_expressions,
    statements_in,
    subexpressions,
    tested_name,
)
from partita.language.translation import python
from partita.language.translation.dependencies import find_sharings
from partita.language.translation.expressions import ExpressionTranslator
from partita.language.translation.inference import CONSTANTS, UNSET, Inference, Variables, as_read
from partita.language.translation.liveness import Liveness
from partita.language.translation.statements import JOURNAL, StatementTranslator
from partita.language.values import Missing, Value

if TYPE_CHECKING:
    from partita.language.parfor.iterations import Loop
    from partita.language.session import Session


class _Body:
    """`kept` maps each variable that is returned to the error for never assigning it."""

    def __init__(
        self,
        session: Session,
        scope: Scope,
        block: list[Statement],
        parameters: Mapping[str, Kind],
        kept: Mapping[str, str],
        defaults: Sequence[Expression] = (),
    ) -> None:
        self._namespace = session.namespace
        self._block = block
        self._parameters = parameters
        self._kept = kept
        own = (expression for statement in statements_in(block) for expression in own_expressions(statement))
        expressions = list(subexpressions([*defaults, *own]))
        tested = {name for name in map(tested_name, expressions) if name is not None}
        read = {expression.name for expression in expressions if isinstance(expression, Variable)}
        self.inference = Inference(scope, session.arguments, tested)
        self.expressions = ExpressionTranslator(session, scope, self.inference)

        assigned = always_assigned(block)
        starting: dict[str, Value] = {name: Missing(f"'{name}' has no value") for name in tested}
        starting |= {name: Missing(reason) for name, reason in kept.items() if name not in assigned}
        starting |= {name: value for name, value in CONSTANTS.items() if name in read}
        self.variables: Variables = {}
        self.code: list[ast.stmt] = []
        for name, value in starting.items():
            if name not in parameters:
                self.variables[name] = UNSET if isinstance(value, Missing) else Kind(DOUBLE)
                self.code.append(python.assign([python.local(name)], self._namespace.value(value)))
        for name, kind in parameters.items():
            self.inference.define(name, kind, self.variables)

    def translate(self, iterating: Loop | None = None) -> None:
        """`iterating` is the `parfor` whose body this is."""
        self.inference.block(self._block, self.variables)
        inference = self.inference
        liveness = Liveness(self._block, inference.heavy, self._kept, inference.skipped, inference.mentions)
        self.code += python.drop(self.inference.heavy.intersection(self._parameters) - liveness.live_on_entry)
        sharings = iterating.sharings if iterating else find_sharings(self._block, self.inference, self._kept)
        journaled = iterating.sharing.updated if iterating else ()
        self.code += StatementTranslator(self.expressions, liveness, sharings, journaled).block(self._block)

    def define(self, position: Position, result: ast.expr | None) -> Callable[..., Value]:
        parameters = [python.local(name) for name in self._parameters]
        return self._namespace.define(position, parameters, [*self.code, ast.Return(result)])


def translate_script(
    session: Session, scope: Scope, inputs: Mapping[str, Value], outputs: Sequence[str], binds: bool = True
) -> Callable[..., Value]:
    """A function from the inputs to a tuple of the outputs. If it `binds` them, they replace their files."""
    block = scope.module.body
    kept = {name: f"the script did not assign the output '{name}'" for name in outputs}
    body = _Body(session, scope, block, {name: Kind.of(value) for name, value in inputs.items()}, kept)
    if binds:
        body.inference.skipped = {id(s) for s in statements_in(block) if _is_replaced(s, inputs, outputs)}
    body.expressions.certain = True
    body.translate()
    for name in outputs:
        if body.variables[name] == UNSET:
            hint = did_you_mean(name, body.variables)
            raise PartitaError(f"the script never assigns the output '{name}'{hint}")
    # The script's own functions are translated now, so that their mistakes show before anything runs.
    for function in body.expressions.called:
        if function.scope is scope and function.definition.body is not None:
            session.entry(function)
    results = python.tuple_of(python.load(python.local(name)) for name in outputs)
    return body.define(Position(scope.module.source, 1, 1), results)


def _is_replaced(statement: Statement, inputs: Mapping[str, Value], outputs: Sequence[str]) -> bool:
    """A bound input takes the place of its `read`, and a requested output that of its `write`."""
    match statement:
        case Assign(targets=[name], value=Call(function="read")):
            return name in inputs
        case Evaluate(call=Call(function="write", arguments=[Variable(name=name), *_])):
            return name in outputs
    return False


def translate_iteration(session: Session, loop: Loop, given: Mapping[str, Kind]) -> Callable[..., Value]:
    """A function from a journal and a dict, which it empties, to a dict of what outlives an iteration."""
    kept = sorted(loop.sharing.seen | loop.sharing.results)
    given = {name: kind._replace(selects=name in loop.selectors) for name, kind in given.items()}
    body = _Body(session, loop.scope, loop.syntax.body, given, dict.fromkeys(kept, ""))
    body.inference.skipped = loop.skipped
    body.translate(loop)
    taken = [python.assign([python.local(n)], python.method("given", "pop", ast.Constant(n))) for n in given]
    ends = ast.Dict([ast.Constant(name) for name in kept], [python.load(python.local(name)) for name in kept])
    code = [*taken, *body.code, ast.Return(ends)]
    return session.namespace.define(loop.syntax.position, [JOURNAL, "given"], code)


def translate_function(session: Session, function: UserFunction) -> Callable[..., Value]:
    position, name, declared, results, block = function.definition
    if block is None:
        raise PartitaError(
            f"'{name}' is an externalFunction, and functions written in Java are not supported"
        )
    types = [parameter.type for parameter in function.signature.parameters]
    kept = {result.name: f"{name} did not assign its result '{result.name}'" for result in results}
    body = _Body(
        session,
        function.scope,
        block,
        function.parameter_kinds,
        kept,
        [p.default for p in declared if p.default],
    )

    # A default may use the parameters that have none, and those before it.
    optional = {parameter.name for parameter in declared if parameter.default}
    known = {key: kind for key, kind in body.variables.items() if key not in optional}
    for parameter, type_ in zip(declared, types, strict=True):
        if parameter.default:
            body.inference.expression(parameter.default, known)
            value = body.expressions.as_type(parameter.default, type_, f"the default of '{parameter.name}'")
            local = python.local(parameter.name)
            body.code.append(ast.If(python.is_none(python.load(local)), [python.assign([local], value)], []))
            known[parameter.name] = type_.kind
    body.translate()

    values = []
    for result, type_ in zip(results, function.result_types, strict=True):
        kind = as_read(body.variables[result.name])
        value = python.load(python.local(result.name))
        value = body.expressions.converted(value, kind, type_, f"the result '{result.name}' of {name}")
        values.append(session.namespace.at(result.position, value))
    return body.define(position, values[0] if len(values) == 1 else python.tuple_of(values))
