"""Statements, functions and whole scripts."""

from __future__ import annotations

from partita.blocks.errors import PartitaError, Source
from partita.language.expression_parser import ExpressionParser
from partita.language.syntax import (
    Assign,
    Branch,
    Call,
    Chain,
    Declaration,
    Evaluate,
    Expression,
    For,
    Function,
    If,
    Import,
    Index,
    IndexAssign,
    Link,
    Module,
    Statement,
    Variable,
    While,
)
from partita.language.tokens import string_value

MAX_NESTED_LOOPS = 20  # CPython compiles no more

_SCALAR_TYPES = {
    **dict.fromkeys(["int", "integer", "int32", "int64"], "int"),
    **dict.fromkeys(["double", "fp32", "fp64"], "double"),
    **dict.fromkeys(["boolean", "bool"], "boolean"),
    "string": "string",
    "unknown": "unknown",
}
_CONTAINER_TYPES = ("matrix", "frame", "list")


def parse(source: Source) -> Module:
    return _Parser(source).script()


class _Parser(ExpressionParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.module = Module(source, [], {}, {})
        self.folder = ""
        self.loops = 0

    def script(self) -> Module:
        while self.token.kind != "end":
            if self.peek() in ("=", "<-") and self.peek(2) in ("function", "externalFunction"):
                self._function()
            else:
                self.module.body.extend(self._statement())
        return self.module

    def _statement(self) -> list[Statement]:
        statements = self._bare_statement()
        while self.accept(";"):
            pass
        return statements

    def _bare_statement(self) -> list[Statement]:
        kind, text, position = self.token
        match text:
            case ";":
                return []
            case "if":
                return [self._if()]
            case "while":
                self.advance()
                return [While(position, self._condition(), self._loop_body())]
            case "for" | "parfor":
                return [self._for()]
            case "[":
                return self._multiple_assignment()
            case "source" | "setwd" if self.peek() == "(":
                self._import()
                return []
        if kind == "name" and self.peek() == "(":
            return [Evaluate(position, self.call())]
        return [self._assignment()]

    def _block(self) -> list[Statement]:
        self.descend()
        opening = self.token
        if self.accept("{"):
            body = []
            while not self.accept("}"):
                if self.token.kind == "end":
                    raise PartitaError("this '{' is never closed", opening.position)
                body += self._statement()
        else:
            body = self._statement()
        self.depth -= 1
        return body

    def _loop_body(self) -> list[Statement]:
        self.loops += 1
        if self.loops > MAX_NESTED_LOOPS:
            raise PartitaError(
                f"loops may be nested at most {MAX_NESTED_LOOPS} deep; move the inner ones into a function",
                self.token.position,
            )
        body = self._block()
        self.loops -= 1
        return body

    def _condition(self) -> Expression:
        self.expect("(")
        condition = self.expression()
        self.expect(")")
        return condition

    def _if(self) -> If:
        position = self.token.position
        branches = []
        while self.accept("if"):
            branches.append(Branch(self._condition(), self._block()))
            if not self.accept("else"):
                return If(position, branches, [])
        return If(position, branches, self._block())

    def _for(self) -> For:
        keyword = self.advance()
        self.expect("(")
        variable = self.name("the loop's variable").text
        self.expect("in")
        first = self.expression()
        over_seq = not self.accept(":")
        bounds = _seq_bounds(first) if over_seq else [first, self.expression()]
        options = {}
        while self.accept(","):
            option = self.name("an option such as check=0").text
            self.expect("=")
            options[option] = self.expression()
        self.expect(")")
        parallel = keyword.text == "parfor"
        return For(keyword.position, variable, bounds, over_seq, self._loop_body(), parallel, options)

    def _target(self) -> Variable | Index:
        name = self.name("a statement")
        variable = Variable(name.position, name.text)
        return self.index(variable) if self.token.text == "[" else variable

    def _assignment(self) -> Statement:
        target = self._target()
        operator = self.token
        if operator.text not in ("=", "<-", "+="):
            if isinstance(target, Variable) and target.name in ("break", "continue", "next"):
                raise PartitaError(f"DML has no '{target.name}': use the loop's condition", target.position)
            self.fail("'=' or '('")
        self.advance()
        if self.token.text == "function":
            raise PartitaError("functions are defined at the top level of a script", self.token.position)
        value = self.expression()
        if operator.text == "+=" and isinstance(target, Variable):
            value = Chain(target.position, target, [Link(operator.position, "+", value)])
        return _store(target, value, accumulates=operator.text == "+=")

    def _multiple_assignment(self) -> list[Statement]:
        position = self.advance().position
        targets = self.separated(self._target, "]")
        if not self.accept("<-"):
            self.expect("=")
        value = self.expression()
        if not isinstance(value, Call):
            raise PartitaError("only a function call can be assigned to [...]", value.position)
        # An indexed target takes its result by way of a variable that no script can name.
        names = [t.name if isinstance(t, Variable) else f"#{k}" for k, t in enumerate(targets)]
        stores = [
            _store(target, Variable(target.position, name), accumulates=False)
            for target, name in zip(targets, names, strict=True)
            if isinstance(target, Index)
        ]
        return [Assign(position, names, value), *stores]

    def _import(self) -> None:
        keyword = self.advance()
        self.expect("(")
        path = (
            string_value(self.advance().text) if self.token.kind == "string" else self.fail("a quoted path")
        )
        self.expect(")")
        if keyword.text == "setwd":
            self.folder = path
            return
        self.expect("as")
        namespace = self.name("a namespace")
        new = Import(keyword.position, path, self.folder)
        if self.module.imports.setdefault(namespace.text, new).path != path:
            raise PartitaError(f"the namespace '{namespace.text}' names another file", namespace.position)

    def _function(self) -> None:
        name = self.name("the function's name")
        self.advance()
        external = self.advance().text == "externalFunction"
        parameters = self._declarations()
        results = self._declarations() if self.accept("return") else []
        if external:
            for word in ("implemented", "in", "("):
                self.expect(word)
            self.separated(self.argument, ")")
        elif self.token.text != "{":
            self.fail("'{'" if results else "'return' or '{'")
        body = None if external else self._block()
        if earlier := self.module.functions.get(name.text):
            raise PartitaError(
                f"the function '{name.text}' is already defined on line {earlier.position.line}",
                name.position,
            )
        self.module.functions[name.text] = Function(name.position, name.text, parameters, results, body)

    def _declarations(self) -> list[Declaration]:
        self.expect("(")
        declarations = self.separated(self._declaration, ")")
        seen = set()
        for declaration in declarations:
            if declaration.name in seen:
                raise PartitaError(f"'{declaration.name}' is declared twice", declaration.position)
            seen.add(declaration.name)
        return declarations

    def _declaration(self) -> Declaration:
        declared = self._type()
        name = self.name("a name after the type")
        return Declaration(
            name.position, declared, name.text, self.expression() if self.accept("=") else None
        )

    def _type(self) -> str:
        outer = self.token.text.lower()
        if outer not in _CONTAINER_TYPES and outer != "scalar":
            return self._scalar_type("a type such as matrix[double], double, int, boolean or string")
        self.advance()
        inner = "unknown"
        if self.accept("["):
            inner = self._scalar_type("double, int, boolean, string or unknown")
            self.expect("]")
        return inner if outer == "scalar" else outer

    def _scalar_type(self, wanted: str) -> str:
        if self.token.text.lower() not in _SCALAR_TYPES:
            self.fail(wanted)
        return _SCALAR_TYPES[self.advance().text.lower()]


def _store(target: Variable | Index, value: Expression, accumulates: bool) -> Statement:
    if isinstance(target, Variable):
        return Assign(target.position, [target.name], value, accumulates)
    assert isinstance(target.target, Variable)
    return IndexAssign(target.position, target.target, target, value, accumulates)


def _seq_bounds(values: Expression) -> list[Expression]:
    if isinstance(values, Call) and values.function == "seq" and len(values.arguments) in (2, 3):
        wanted = ("from", "to", "incr")[: len(values.arguments)]
        unnamed = (name for name in wanted if name not in values.names)
        given = {n or next(unnamed): v for n, v in zip(values.names, values.arguments, strict=True)}
        if given.keys() == set(wanted):
            return [given[name] for name in wanted]
    raise PartitaError("a loop runs over first:last or seq(from, to, incr)", values.position)
