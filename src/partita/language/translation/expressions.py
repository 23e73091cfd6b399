"""Expressions as Python expressions."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from partita.algebra import selectors
from partita.blocks.errors import PartitaError, Position
from partita.blocks.spelling import counted, scalar_text
from partita.graph.products import MATMUL
from partita.language.builtins.operators import join
from partita.language.builtins.registry import OperationBuiltin
from partita.language.conversions import Type
from partita.language.dispatch import dispatcher
from partita.language.kinds import DOUBLE, INT, NUMBER, PENDING, PLAIN, STRING, Kind
from partita.language.scopes import Scope, UserFunction
from partita.language.signatures import Callee, Match
from partita.language.syntax import (
    Call,
    Chain,
    Expression,
    Index,
    Link,
    ListLiteral,
    Literal,
    ScriptArgument,
    Unary,
    Variable,
    reads,
)
from partita.language.translation import python
from partita.language.translation.inference import Inference, Resolution, is_one_cell
from partita.language.translation.inlining import Inliner
from partita.language.values import Missing, Value

if TYPE_CHECKING:
    from partita.language.session import Session

_LINKS_A_STEP = 12  # a longer chain is evaluated in steps, since CPython compiles by recursion

# An argument is translated only when its turn comes, so that a variable's last read is the last one run.
Operand = Callable[[], ast.expr]


def _fail(message: str, position: Position | None) -> NoReturn:
    raise PartitaError(message, position)


class ExpressionTranslator:
    """`certain` is set while the code being translated is sure to be reached, so its faults need not wait."""

    def __init__(self, session: Session, scope: Scope, inference: Inference) -> None:
        self.session = session
        self.namespace = session.namespace
        self.inference = inference
        self.certain = False
        self.called: dict[UserFunction, None] = {}
        self.scope = scope
        self._is_main = scope is session.library.main
        self._reads_left: Counter[str] = Counter()
        self._temporaries = itertools.count()
        self._inliner = Inliner(self.namespace, self._temporary)

    def begin(self, expressions: Iterable[Expression], dying: set[str]) -> None:
        """Start on expressions that read the `dying` variables for the last time."""
        self._reads_left = (
            Counter(name for name in reads(expressions) if name in dying) if dying else Counter()
        )
        self._temporaries = itertools.count()

    def unmoved(self) -> list[str]:
        """The dying variables whose last read was never translated."""
        return [name for name, left in self._reads_left.items() if left]

    def refuse(self, error: PartitaError, position: Position, is_mistake: bool = False) -> ast.expr:
        """Code that raises the error when reached. A mistake in the user's own file is raised now."""
        if self.certain or (is_mistake and self._is_main):
            _fail(error.message, error.position or position)
        raising = partial(_fail, error.message, error.position)
        return self.namespace.at(position, self.namespace.call(raising))

    def translate(self, expression: Expression) -> ast.expr:
        return self.namespace.at(expression.position, self._translate(expression))

    def as_type(self, expression: Expression, wanted: Type, subject: str, unwraps: bool = False) -> ast.expr:
        value = self.converted(self.translate(expression), self.kind(expression), wanted, subject, unwraps)
        return self.namespace.at(expression.position, value)

    def converted(
        self, value: ast.expr, kind: Kind, wanted: Type, subject: str, unwraps: bool = False
    ) -> ast.expr:
        if kind.within(wanted.keeps):
            return value
        make = partial(wanted.converter, self.session.algebra, subject, unwraps)
        convert = self.namespace.once((wanted, subject, unwraps), make)
        kept = kind.flags & wanted.keeps
        if kind.within(NUMBER) and kept in (INT, DOUBLE):
            return self._inliner.unless_type(int if kept == INT else float, value, convert)
        if kind.within(INT) and wanted.keeps & (INT | DOUBLE) == DOUBLE:
            return self.namespace.call(float, value)
        return python.call(convert, value)

    def kind(self, expression: Expression) -> Kind:
        return self.inference.kinds[id(expression)]

    def subscripts(self, index: Index) -> list[ast.expr]:
        bounds = (*index.rows, *index.cols)
        return [ast.Constant(None) if bound is None else self.translate(bound) for bound in bounds]

    def results(self, call: Call, count: int) -> ast.expr:
        """The call's first `count` results: a tuple if that is several, and anything if it is none."""
        resolution = self.inference.calls.get(id(call))
        if isinstance(resolution, PartitaError):
            return self.refuse(resolution, call.position, is_mistake=call.function in self.scope.functions)
        available = 1 if resolution is None else len(resolution.results)
        if count > max(1, available):
            error = PartitaError(f"{call.function} gives {counted(available, 'result')}, not {count}")
            return self.refuse(error, call.position, is_mistake=call.function in self.scope.functions)
        if resolution is None:
            return self.translate(self.inference.stands_for[id(call)])
        value = self.namespace.at(call.position, self._call(call, resolution))
        if count in (0, available):
            return value
        if not available:
            # Apache's scripts assign the result of functions that have none.
            nothing = self.namespace.value(Missing(f"{call.function} gives no result"))
            return python.item(python.tuple_of([value, nothing]), 1)
        return python.item(value, 0) if count == 1 else python.first_items(value, count)

    def _temporary(self) -> str:
        return f"t{next(self._temporaries)}"

    def _translate(self, expression: Expression) -> ast.expr:
        match expression:
            case Literal():
                return ast.Constant(expression.value)
            case Variable():
                return self._variable(expression)
            case ScriptArgument(name=name):
                missing = Missing(f"the argument {name} was not given")
                return self.namespace.value(self.session.arguments.get(name, missing))
            case Unary():
                return self._operator(expression, self._operands([expression.operand]))
            case ListLiteral():
                return self._operator(expression, self._operands(expression.items))
            case Chain():
                return self._chain(expression)
            case Index() if id(expression) in self.inference.cells:
                return self._cell(expression)
            case Index():
                target = self.translate(expression.target)
                return self.namespace.call(self.session.indexer.read, target, *self.subscripts(expression))
            case Call():
                return self.results(expression, 1)

    def _variable(self, variable: Variable) -> ast.expr:
        if id(variable) in self.inference.undefined:
            return self.refuse(self.inference.undefined_error(variable), variable.position, is_mistake=True)
        if variable.name in self._reads_left:
            self._reads_left[variable.name] -= 1
            if not self._reads_left[variable.name] and not self.kind(variable).within(PLAIN & ~STRING):
                return python.move(python.local(variable.name))
        return python.load(python.local(variable.name))

    def _operands(self, expressions: Iterable[Expression]) -> list[Operand]:
        return [partial(self.translate, expression) for expression in expressions]

    def _chain(self, chain: Chain) -> ast.expr:
        value = self.translate(chain.first)
        steps, partial_result = [], self._temporary()
        joined = self._text_with_pending(chain)
        for count, link in enumerate(chain.links[: len(chain.links) - len(joined)]):
            if count and count % _LINKS_A_STEP == 0:
                steps.append(python.is_none(python.bind(partial_result, value)))
                value = python.move(partial_result)
            value = self._operator(link, [partial(_itself, value), *self._operands([link.operand])])
        if joined:
            join_all = self.namespace.once(_join_all, lambda: partial(_join_all, self.session))
            value = self.namespace.call(join, value, python.call(join_all, *map(self.translate, joined)))
        return ast.BoolOp(ast.Or(), [*steps, value]) if steps else value

    def _text_with_pending(self, chain: Chain) -> list[Expression]:
        """The scalars that end a chain by joining a string, if some may be pending."""
        parts: list[Expression] = []
        for link in reversed(chain.links):
            resolution = self.inference.calls[id(link)]
            if link.operator != "+" or isinstance(resolution, PartitaError):
                break
            text, part = resolution.arguments
            if text.flags != STRING or not part.within(PLAIN | PENDING):
                break
            parts.append(link.operand)
        return parts[::-1] if any(self.kind(part).flags & PENDING for part in parts) else []

    def _operator(self, node: Unary | Link | ListLiteral, operands: Sequence[Operand]) -> ast.expr:
        resolution = self.inference.calls[id(node)]
        if isinstance(resolution, PartitaError):
            return self.refuse(resolution, node.position, is_mistake=True)
        return self.namespace.at(node.position, self._apply(resolution, operands))

    def _call(self, call: Call, resolution: Resolution) -> ast.expr:
        match call:
            case Call(function="as.scalar", arguments=[value], names=[None]) if self.inference.is_native(
                call
            ):
                if self.kind(value).within(PLAIN):
                    return self.translate(value)
                if isinstance(value, Index) and is_one_cell(value):
                    return self._cell(value)
        return self._apply(resolution, self._operands(call.arguments))

    def _cell(self, index: Index) -> ast.expr:
        operands = map(self.translate, (index.target, *index.bounds))
        return self.namespace.call(self.session.indexer.read_cell, *operands)

    def _apply(self, resolution: Resolution, operands: Sequence[Operand]) -> ast.expr:
        matches, kinds, _ = resolution
        key = tuple(map(id, matches))
        for match in matches:
            in_order = all(slot.argument == place for place, slot in enumerate(match.slots))
            if isinstance(match.callee, OperationBuiltin) and in_order:
                op, values = match.callee.op, [operand() for operand in operands]
                if op is MATMUL and any(kind.selects for kind in kinds):
                    return self._selecting_product(match, values, kinds)
                general = self.namespace.once(key, partial(self._closure, match.callee, matches))
                return self._inliner.inline(op, values, kinds, general) or python.call(general, *values)
        if len(matches) == 1:
            return self._direct(matches[0], operands, kinds)
        dynamic = self.namespace.once(key, partial(dispatcher, self.session, matches))
        return python.call(dynamic, *(operand() for operand in operands))

    def _selecting_product(self, match: Match, values: list[ast.expr], kinds: Sequence[Kind]) -> ast.expr:
        factors = [
            self.converted(value, kind, slot.parameter.type, match.subject(slot))
            for value, kind, slot in zip(values, kinds, match.slots, strict=True)
        ]
        selects = kinds[0].selects, kinds[1].selects
        return self.namespace.call(partial(selectors.product, self.session.algebra, selects), *factors)

    def _closure(self, callee: OperationBuiltin, matches: list[Match]) -> Callable[..., Value]:
        return self.session.algebra.function(callee.op, otherwise=dispatcher(self.session, matches))

    def _direct(self, match: Match, operands: Sequence[Operand], kinds: Sequence[Kind]) -> ast.expr:
        positional, keywords, named = [], [], []
        for slot in match.slots:
            if slot.argument is None:
                positional.append(self.namespace.value(slot.parameter.default))
                continue
            value, wanted = operands[slot.argument](), slot.parameter.type
            value = self.converted(
                value, kinds[slot.argument], wanted, match.subject(slot), match.callee.is_native
            )
            if slot.keyword is None:
                positional.append(value)
            else:
                keywords.append(slot.keyword)
                named.append(value)
        rest = [ast.keyword(None, ast.Dict([ast.Constant(k) for k in keywords], named))] if named else []
        return ast.Call(self._entry(match.callee), positional, rest)

    def _entry(self, callee: Callee) -> ast.expr:
        if not isinstance(callee, UserFunction):
            return self.namespace.once(callee, partial(self.session.entry, callee))
        # The global is None until the first call. A stub in its place would hold on to the arguments.
        self.called[callee] = None
        name = self.namespace.name(callee, lambda: None)
        load = self.namespace.once((callee, name), lambda: partial(_load, self.session, callee, name))
        return ast.BoolOp(ast.Or(), [python.load(name), python.call(load)])


def _join_all(session: Session, *parts: Value) -> str:
    """In `"sum " + sum(A) + ", max " + max(A)` both come from one pass, and A need not be stored."""
    return "".join(map(scalar_text, session.computed(parts)))


def _itself(value: ast.expr) -> ast.expr:
    return value


def _load(session: Session, function: UserFunction, name: str) -> Callable[..., Value]:
    entry = session.namespace.globals[name] = session.entry(function)
    return entry
