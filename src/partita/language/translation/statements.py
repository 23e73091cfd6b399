"""Statements as Python statements."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Mapping
from functools import partial

from partita.blocks.errors import Position
from partita.language.conversions import type_named
from partita.language.kinds import BOOLEAN, DOUBLE, INT
from partita.language.sequences import counting, stepping
from partita.language.syntax import (
    Assign,
    Call,
    Chain,
    Evaluate,
    Expression,
    For,
    If,
    IndexAssign,
    Statement,
    While,
    own_expressions,
)
from partita.language.translation import python
from partita.language.translation.dependencies import Order, Sharing, updated_by
from partita.language.translation.expressions import ExpressionTranslator
from partita.language.translation.inference import is_one_cell
from partita.language.translation.liveness import Liveness

JOURNAL = "journal"
_INT = type_named("int")


class StatementTranslator:
    """In the body of one `parfor` iteration, changes to the `journaled` variables go to its journal."""

    def __init__(
        self,
        expressions: ExpressionTranslator,
        liveness: Liveness,
        sharings: Mapping[int, Sharing],
        journaled: Collection[str] = (),
    ) -> None:
        self._sharings = sharings
        self._journaled = journaled
        self._expressions = expressions
        self._liveness = liveness
        self._namespace = expressions.namespace
        self._indexer = expressions.session.indexer
        report = expressions.session.report
        self._tick = report.tick if report and report.statistics else None

    def block(self, block: Iterable[Statement]) -> list[ast.stmt]:
        return [
            self._namespace.at(statement.position, translated)
            for statement in block
            for translated in (*map(ast.Expr, self._ticks(statement.position)), *self._statement(statement))
        ]

    def _ticks(self, position: Position) -> list[ast.expr]:
        return [self._namespace.call(self._tick, self._namespace.value(position))] if self._tick else []

    def _inner_block(self, block: list[Statement]) -> list[ast.stmt]:
        certain, self._expressions.certain = self._expressions.certain, False
        body = python.drop(self._liveness.dead_on_entry[id(block)]) + self.block(block)
        self._expressions.certain = certain
        return body

    def _statement(self, statement: Statement) -> list[ast.stmt]:
        if isinstance(statement, If):
            return [self._if(statement), *python.drop(self._liveness.dead_after[id(statement)])]
        if id(statement) in self._expressions.inference.skipped:
            return []
        dying, dead = self._liveness.dying[id(statement)], self._liveness.dead_after[id(statement)]
        self._expressions.begin(own_expressions(statement), dying)
        match statement:
            case While():
                test = self._condition(statement.condition)
                if ticks := self._ticks(statement.condition.position):
                    test = ast.BoolOp(ast.Or(), [*ticks, test])
                return [
                    ast.While(test, self._inner_block(statement.body) or [ast.Pass()], []),
                    *python.drop(dead),
                ]
            case For():
                return [*self._for(statement), *python.drop(dead)]
            case Assign() | IndexAssign() if (name := updated_by(statement)) and name in self._journaled:
                return [self._journal_entry(statement, name), *self._unmoved([name])]
            case Evaluate():
                return [ast.Expr(self._expressions.results(statement.call, 0)), *self._unmoved(())]
            case IndexAssign():
                return [self._index_assign(statement), *self._unmoved([statement.variable.name])]
            case Assign():
                return [self._assign(statement), *self._unmoved(statement.targets), *python.drop(dead)]

    def _unmoved(self, assigned: Iterable[str]) -> list[ast.stmt]:
        return python.drop(set(self._expressions.unmoved()).difference(assigned))

    def _assign(self, statement: Assign) -> ast.stmt:
        names = [python.local(name) for name in statement.targets]
        if not isinstance(statement.value, Call):
            return python.assign(names, self._expressions.translate(statement.value))
        value = self._expressions.results(statement.value, len(names))
        return python.assign(names, value) if names else ast.Expr(value)

    def _index_assign(self, statement: IndexAssign) -> ast.stmt:
        """The target leaves its variable last, so the box that it goes into can be its only holder."""
        expressions, name = self._expressions, python.local(statement.variable.name)
        value = expressions.translate(statement.value)
        if is_one_cell(statement.place) and not statement.accumulates:
            store = self._namespace.value(self._indexer.write_cell)
            subscripts = list(map(expressions.translate, statement.place.bounds))
        else:
            store = self._namespace.value(self._indexer.add if statement.accumulates else self._indexer.write)
            subscripts = expressions.subscripts(statement.place)
        undefined = id(statement.variable) in expressions.inference.undefined
        target = expressions.translate(statement.variable) if undefined else python.move(name)
        return python.assign([name], python.call(store, value, *subscripts, python.list_of([target])))

    def _condition(self, condition: Expression) -> ast.expr:
        if self._expressions.kind(condition).within(BOOLEAN | INT | DOUBLE):
            return self._expressions.translate(condition)
        return self._expressions.as_type(condition, type_named("bool"), "a condition")

    def _if(self, statement: If) -> ast.stmt:
        certain, branches = self._expressions.certain, []
        for branch in statement.branches:
            self._expressions.begin([branch.condition], self._liveness.dying[id(branch)])
            branches.append((self._condition(branch.condition), self._inner_block(branch.body)))
            self._expressions.certain = False
        self._expressions.certain = certain
        return python.first_true(branches, self._inner_block(statement.otherwise))

    def _for(self, loop: For) -> list[ast.stmt]:
        expressions = self._expressions
        wanted = type_named("float | int" if loop.over_seq else "int")
        bounds = [expressions.as_type(bound, wanted, "a loop's bound", unwraps=True) for bound in loop.bounds]
        counters = self._namespace.call(stepping if loop.over_seq else counting, *bounds)
        sharing = self._sharings.get(id(loop))
        if sharing and sharing.fault:
            return [ast.Expr(expressions.refuse(sharing.fault, loop.position))]
        if sharing and sharing.order is not Order.SEQUENTIAL:
            return self._parfor(loop, sharing, counters)
        return [self._plain_loop(loop, counters)]

    def _plain_loop(self, loop: For, counters: ast.expr) -> ast.stmt:
        body = self._inner_block(loop.body) or [ast.Pass()]
        return ast.For(python.target([python.local(loop.variable)]), counters, body, [])

    def _parfor(self, loop: For, sharing: Sharing, counters: ast.expr) -> list[ast.stmt]:
        from partita.language.parfor.iterations import Loop
        from partita.language.parfor.scheduling import Parfor

        expressions, run, shared = self._expressions, f"parfor{id(loop)}", "shared"
        selectors = expressions.inference.selectors_entering(loop)
        described = Loop(loop, expressions.scope, self._sharings, expressions.inference.skipped, selectors)
        most = ast.Constant(None) if loop.workers is None else expressions.as_type(loop.workers, _INT, "par")
        new = self._namespace.call(partial(Parfor, expressions.session, described), counters, most)

        def if_shared(name: str, value: ast.expr) -> ast.stmt:
            test = ast.Compare(ast.Constant(name), [ast.In()], [python.load(shared)])
            return ast.If(test, [python.assign([python.local(name)], value)], [])

        taken = python.method(run, "take", self._namespace.call(locals), ast.Constant(python.local("")))
        journal = python.load(JOURNAL) if self._journaled else ast.Constant(None)
        rest = [
            python.assign([shared], taken),
            *(if_shared(name, ast.Constant(None)) for name in sorted(sharing.updated)),
            ast.Expr(python.method(run, "finish", python.load(shared), journal)),
            *(
                if_shared(name, python.method(shared, "pop", ast.Constant(name)))
                for name in sorted(sharing.updated | sharing.results)
            ),
        ]
        if sharing.order is Order.ANY:
            proved_heavy = python.attribute(run, "proved_heavy")
            rest = [self._plain_loop(loop, python.method(run, "light")), ast.If(proved_heavy, rest, [])]
        return [python.assign([run], new), *rest]

    def _journal_entry(self, statement: Assign | IndexAssign, name: str) -> ast.stmt:
        expressions = self._expressions
        if isinstance(statement, IndexAssign):
            values = [expressions.translate(statement.value), *expressions.subscripts(statement.place)]
        else:
            assert isinstance(statement.value, Chain)
            values = [expressions.translate(statement.value.links[0].operand)]
        facts = map(self._namespace.value, (statement.position, name, statement.accumulates))
        box = python.list_of([python.move(python.local(name))])
        entry = python.method(JOURNAL, "assign", *facts, python.tuple_of(values), box)
        return python.assign([python.local(name)], entry)
