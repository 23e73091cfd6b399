"""Following a body forwards, to learn each expression's kind and each call's callee."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from partita.blocks.errors import PartitaError
from partita.language.builtins.registry import is_arithmetic
from partita.language.kinds import DOUBLE, FRAME, INT, LIST, MATRIX, MISSING, PLAIN, STRING, Kind
from partita.language.scopes import Scope, UserFunction
from partita.language.signatures import Match, did_you_mean
from partita.language.syntax import (
    Assign,
    Call,
    Chain,
    Evaluate,
    Expression,
    For,
    If,
    Index,
    IndexAssign,
    Link,
    ListLiteral,
    Literal,
    Mentions,
    ScriptArgument,
    Statement,
    Subscript,
    Unary,
    Variable,
    While,
    blocks_of,
    own_expressions,
    tested_name,
)
from partita.language.translation.selectors import may_return_selector
from partita.language.values import INT_MAX, INT_MIN, Scalar

Variables = dict[str, Kind]

NEVER = Kind(0)  # of an expression that can only fail
UNSET = Kind(MISSING << 1)  # of a variable that holds a `Missing` until it is assigned
# Scripts may assign to these, so they are variables that start with a value.
CONSTANTS = {"pi": math.pi, "Inf": math.inf, "NaN": math.nan}

_DEEPEST_CALLS = 20  # that are followed to learn whether a result is a selector
_ROUNDS_BEFORE_WIDENING = 2
_COUNTER = "#counter"  # what a `for` gives its variable, whatever the body then assigns to it


class Resolution(NamedTuple):
    """The overloads that a call may reach, in order, and the kinds of its arguments and results."""

    matches: list[Match]
    arguments: list[Kind]
    results: list[Kind]


class Inference:
    """Findings by the `id` of a node. A loop is followed until they hold for every iteration."""

    def __init__(
        self,
        scope: Scope,
        arguments: Mapping[str, Scalar],
        tested: set[str],
        callers: tuple[UserFunction, ...] = (),
    ) -> None:
        self._callers = callers
        self.mentions = Mentions()
        self._scope = scope
        self._arguments = arguments
        self._tested = tested
        self._loop_heads: dict[int, tuple[Variables, int]] = {}
        self.kinds: dict[int, Kind] = {}
        self.calls: dict[int, Resolution | PartitaError] = {}
        self.stands_for: dict[int, Expression] = {}
        self.undefined: dict[int, Variables] = {}  # with the variables that a hint may name
        self.counters: dict[int, Kind] = {}
        self.defined_above: dict[int, set[str]] = {}  # for a parfor, what the text above it assigns
        self.cells: set[int] = set()  # subscripts of one cell that are read as a double
        self.heavy: set[str] = set()  # variables that may hold more than a number
        self.skipped: set[int] = set()  # statements that the caller has taken the place of

    def block(self, block: list[Statement], variables: Variables) -> None:
        """Follow the block, leaving `variables` as they are after it."""
        for statement in block:
            if id(statement) not in self.skipped:
                self._statement(statement, variables)

    def define(self, name: str, kind: Kind, variables: Variables) -> None:
        variables[name] = kind
        if not kind.within(PLAIN & ~STRING | MISSING | UNSET.flags):
            self.heavy.add(name)

    def _statement(self, statement: Statement, variables: Variables) -> None:
        match statement:
            case Assign():
                kinds = [self.expression(statement.value, variables)]
                if isinstance(call := self.calls.get(id(statement.value)), Resolution):
                    kinds += call.results[1:]
                for place, name in enumerate(statement.targets):
                    self.define(name, kinds[place] if place < len(kinds) else NEVER, variables)
            case IndexAssign():
                into_matrix = self.expression(statement.place, variables).within(MATRIX)
                self.expression(statement.value, variables, into_matrix and is_one_cell(statement.place))
            case Evaluate():
                self.expression(statement.call, variables)
            case If():
                self._if(statement, variables)
            case While() | For():
                self._loop(statement, variables)

    def _if(self, statement: If, variables: Variables) -> None:
        for branch in statement.branches:
            self.expression(branch.condition, variables)
        blocks, joined, paths = blocks_of(statement), Variables(), Counter[str]()
        for block in blocks:
            names = self.mentions.of_block(block)
            before = _only(names, variables)
            self.block(block, variables)
            _join_into(joined, {name: variables.pop(name) for name in names if name in variables})
            variables.update(before)
            paths.update(names)
        _join_into(joined, _only({name for name in paths if paths[name] < len(blocks)}, variables))
        variables.update(joined)

    def _loop(self, loop: While | For, variables: Variables) -> None:
        names = self.mentions.of(loop)
        entry = _only(names, variables)
        if isinstance(loop, For):
            kinds = [self.expression(expression, variables) for expression in own_expressions(loop)]
            entry[_COUNTER] = self.counters[id(loop)] = _counter_kind(loop, kinds[: len(loop.bounds)])
            if loop.parallel and id(loop) not in self.defined_above:
                self.defined_above[id(loop)] = {name for name in names if entry.get(name, UNSET) != UNSET}
        # The head is kept from one visit to the next, or nested loops would take exponential time.
        head, rounds = self._loop_heads.get(id(loop), ({}, 0))
        changed = _join_into(head, entry, widen=rounds > _ROUNDS_BEFORE_WIDENING) or not rounds
        while changed:
            rounds += 1
            variables.update(head)
            if isinstance(loop, For):
                variables[loop.variable] = variables.pop(_COUNTER)
            else:
                self.expression(loop.condition, variables)
            self.block(loop.body, variables)
            changed = _join_into(head, _only(names, variables), widen=rounds > _ROUNDS_BEFORE_WIDENING)
        self._loop_heads[id(loop)] = head, rounds
        variables.update((name, kind) for name, kind in head.items() if name != _COUNTER)

    def expression(self, expression: Expression, variables: Variables, one_cell: bool = False) -> Kind:
        """With `one_cell`, a double will do for a 1 x 1 matrix, and is many times quicker."""
        kind = self.kinds[id(expression)] = self._kind(expression, variables, one_cell)
        return kind

    def selectors_entering(self, loop: For) -> set[str]:
        return {name for name, kind in self._loop_heads[id(loop)][0].items() if kind.selects}

    def is_native(self, call: Call) -> bool:
        return call.function not in self._scope.functions

    def _kind(self, expression: Expression, variables: Variables, one_cell: bool) -> Kind:
        match expression:
            case Literal():
                return Kind.of(expression.value)
            case Variable():
                return self._variable(expression, variables)
            case ScriptArgument(name=name):
                return Kind.of(self._arguments[name]) if name in self._arguments else Kind(MISSING)
            case Unary():
                one_cell = one_cell and is_arithmetic(expression.operator, 1)
                kind = self.expression(expression.operand, variables, one_cell)
                return self._resolve(expression, expression.operator, [kind])
            case Chain():
                one_cell = one_cell and all(is_arithmetic(link.operator, 2) for link in expression.links)
                kind = self.expression(expression.first, variables, one_cell)
                for link in expression.links:
                    operand = self.expression(link.operand, variables, one_cell)
                    kind = self._resolve(link, link.operator, [kind, operand])
                return kind
            case ListLiteral():
                return self._resolve(
                    expression, "list", [self.expression(e, variables) for e in expression.items]
                )
            case Index():
                for bound in expression.bounds:
                    self.expression(bound, variables)
                target = self.expression(expression.target, variables)
                if one_cell and target.flags == MATRIX and is_one_cell(expression):
                    self.cells.add(id(expression))
                    return Kind(DOUBLE)
                self.cells.discard(id(expression))
                return Kind(target.flags & (MATRIX | FRAME | LIST), selects=target.selects)
            case Call():
                return self._call(expression, variables, one_cell)

    def _variable(self, variable: Variable, variables: Variables) -> Kind:
        kind = variables.get(variable.name)
        if kind is None or (kind == UNSET and variable.name not in self._tested):
            self.undefined[id(variable)] = variables
            return NEVER
        self.undefined.pop(id(variable), None)
        return as_read(kind)

    def _call(self, call: Call, variables: Variables, one_cell: bool) -> Kind:
        native = self.is_native(call)
        if native and id(call) not in self.stands_for and (meant := self._meaning(call)):
            self.stands_for[id(call)] = meant
        if id(call) in self.stands_for:
            return self.expression(self.stands_for[id(call)], variables)
        unwraps = native and call.function == "as.scalar" and call.names == [None]
        one_cell = unwraps or (one_cell and native and is_arithmetic(call.function, len(call.arguments)))
        kinds = [self.expression(argument, variables, one_cell) for argument in call.arguments]
        kind = self._resolve(call, call.function, kinds, call.names)
        return kinds[0] if unwraps and kinds[0].within(PLAIN) else kind

    def _meaning(self, call: Call) -> Expression | None:
        """What `ifdef` chooses, or `exists("x")` with its variable."""
        match call:
            case Call(function="ifdef", arguments=[ScriptArgument() as argument, default]):
                return argument if argument.name in self._arguments else default
            case Call(arguments=[Literal(position=position)]) if name := tested_name(call):
                return call._replace(arguments=[Variable(position, name)])
        return None

    def _resolve(
        self,
        node: Expression | Link,
        name: str,
        arguments: list[Kind],
        names: Sequence[str | None] | None = None,
    ) -> Kind:
        """`names` is None for an operator, which no function of the script can hide."""
        try:
            if names is None:
                matches = self._scope.library.native(name, (None,) * len(arguments))
            else:
                matches = self._scope.matches(name, names)
        except PartitaError as error:
            self.calls[id(node)] = error
            return NEVER
        matches = _reachable(matches, [kind.flags for kind in arguments])
        matches = [self._followed(match, arguments) for match in matches]
        each = [
            match.callee.results(
                [arguments[slot.argument] for slot in match.slots if slot.argument is not None]
            )
            for match in matches
        ]
        results = [reduce(Kind.join, kinds) for kinds in zip(*each, strict=False)]
        self.calls[id(node)] = Resolution(matches, arguments, results)
        if not all(kind.flags for kind in arguments):
            return NEVER
        return results[0] if results else Kind(MISSING)

    def _followed(self, match: Match, arguments: list[Kind]) -> Match:
        """Selectors stay so as the arguments and results of a function that is written in DML."""
        if not isinstance(match.callee, UserFunction):
            return match
        given = [s.parameter for s in match.slots if s.argument is not None and arguments[s.argument].selects]
        function = match.callee.given(frozenset(p.name for p in given if p.type.keeps & MATRIX))
        may_follow = function not in self._callers and len(self._callers) < _DEEPEST_CALLS
        if function.selecting_results is None and may_follow:
            variables = dict.fromkeys(CONSTANTS, Kind(DOUBLE)) | function.parameter_kinds
            if may_return_selector(function):
                inner = Inference(function.scope, self._arguments, set(), (*self._callers, function))
                inner.block(function.definition.body or [], variables)
            results = {result.name for result in function.definition.results}
            function.selecting_results = {
                name for name, kind in _only(results, variables).items() if kind.selects
            }
        return match if function is match.callee else match._replace(callee=function)

    def undefined_error(self, variable: Variable) -> PartitaError:
        known = self.undefined[id(variable)]
        hint = did_you_mean(variable.name, (name for name in known if known[name] != UNSET))
        if variable.name.upper() in ("TRUE", "FALSE"):
            hint = f"; did you mean {variable.name.upper()}?"
        return PartitaError(f"undefined variable '{variable.name}'{hint}", variable.position)


def as_read(kind: Kind) -> Kind:
    """The kind of the value in a variable of this kind."""
    return kind._replace(flags=kind.flags & ~UNSET.flags | MISSING) if kind.flags & UNSET.flags else kind


def is_one_cell(index: Index) -> bool:
    return all(map(_is_one_place, (index.rows, index.cols)))


def _is_one_place(subscript: Subscript) -> bool:
    return subscript.first is not None and subscript.last is None


def _reachable(matches: list[Match], flags: list[int]) -> list[Match]:
    reachable = []
    for match in matches:
        if match.may_suit(flags):
            reachable.append(match)
            if match.must_suit(flags):
                break
    return reachable or matches


def _counter_kind(loop: For, bounds: list[Kind]) -> Kind:
    whole = not loop.over_seq or all(kind.within(INT) for kind in bounds)
    ends = [kind if kind.within(INT) else Kind(INT) for kind in bounds[:2]]
    return ends[0].join(ends[1])._replace(flags=INT if whole else INT | DOUBLE)


def _only(names: set[str], variables: Variables) -> Variables:
    return {name: variables[name] for name in names if name in variables}


def _join_into(variables: Variables, others: Variables, widen: bool = False) -> bool:
    """Whether anything changed. With `widen`, a range that grows goes to its limit at once."""
    changed = False
    for name, other in others.items():
        old = variables.get(name)
        if old is other:
            continue
        new = other if old is None else old.join(other)
        if new != old:
            if widen and old is not None and old.flags & INT:
                new = new._replace(
                    low=INT_MIN if new.low < old.low else old.low,
                    high=INT_MAX if new.high > old.high else old.high,
                )
            variables[name] = new
            changed = True
    return changed
