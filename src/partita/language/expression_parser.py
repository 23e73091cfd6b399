"""A Pratt parser for expressions, and the cursor that the statement parser shares with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn, TypeVar

from partita.blocks.errors import PartitaError, Source
from partita.language.syntax import (
    Call,
    Chain,
    Expression,
    Index,
    Link,
    ListLiteral,
    Literal,
    ScriptArgument,
    Subscript,
    Unary,
    Variable,
)
from partita.language.tokens import Token, number_value, string_value, tokenize

MAX_NESTING = 200

# Loosest first.
_PRECEDENCE = (
    ("left", "| ||"),
    ("left", "& &&"),
    ("prefix", "!"),
    ("left", "< <= > >= == !="),
    ("left", "+ -"),
    ("left", "* /"),
    ("left", "%/% %%"),
    ("left", "%*%"),
    ("prefix", "- +"),
    ("right", "^"),
)
_LEVELS = [
    (operator, level, grouping)
    for level, (grouping, operators) in enumerate(_PRECEDENCE, start=1)
    for operator in operators.split()
]
_PREFIX = {operator: level for operator, level, grouping in _LEVELS if grouping == "prefix"}
_INFIX = {operator: (level, grouping) for operator, level, grouping in _LEVELS if grouping != "prefix"}
KEYWORDS = frozenset({"if", "else", "while", "for", "parfor", "function", "TRUE", "FALSE"})

Item = TypeVar("Item")


def _closing_brackets(tokens: list[Token]) -> dict[int, int]:
    closing, opened = {}, []
    for place, token in enumerate(tokens):
        if token.text == "[":
            opened.append(place)
        elif token.text == "]" and opened:
            closing[opened.pop()] = place
    return closing


class ExpressionParser:
    def __init__(self, source: Source) -> None:
        self.tokens = tokenize(source)
        self.closing = _closing_brackets(self.tokens)
        self.place = 0
        self.token = self.tokens[0]
        self.depth = 0

    def advance(self) -> Token:
        token = self.token
        if token.kind != "end":
            self.place += 1
            self.token = self.tokens[self.place]
        return token

    def peek(self, ahead: int = 1) -> str:
        return self.tokens[min(self.place + ahead, len(self.tokens) - 1)].text

    def accept(self, text: str) -> bool:
        found = self.token.text == text
        if found:
            self.advance()
        return found

    def expect(self, text: str) -> Token:
        return self.advance() if self.token.text == text else self.fail(f"'{text}'")

    def fail(self, wanted: str) -> NoReturn:
        found = "the end of the script" if self.token.kind == "end" else f"'{self.token.text[:40]}'"
        hint = "; ':' belongs only in subscripts and loops, so use seq()" if self.token.text == ":" else ""
        raise PartitaError(f"expected {wanted}, found {found}{hint}", self.token.position)

    def name(self, wanted: str) -> Token:
        if self.token.kind != "name" or self.token.text in KEYWORDS or "::" in self.token.text:
            self.fail(wanted)
        return self.advance()

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise PartitaError(
                f"expressions and blocks may be nested at most {MAX_NESTING} deep", self.token.position
            )

    def separated(self, item: Callable[[], Item], closer: str) -> list[Item]:
        """Items with commas between them, up to and including `closer`."""
        items: list[Item] = []
        while not self.accept(closer):
            if items and not self.accept(","):
                self.fail(f"',' or '{closer}'")
            items.append(item())
        return items

    def expression(self, above: int = 0) -> Expression:
        """The longest expression whose operators all bind tighter than level `above`."""
        outer_depth = self.depth
        self.descend()
        first = self._operand()
        links = []
        while (entry := _INFIX.get(self.token.text)) and entry[0] > above:
            level, grouping = entry
            operator = self.advance()
            operand = self.expression(level - 1 if grouping == "right" else level)
            links.append(Link(operator.position, operator.text, operand))
        self.depth = outer_depth
        return Chain(first.position, first, links) if links else first

    def _operand(self) -> Expression:
        if self.token.text in _PREFIX:
            operator = self.advance()
            operand = self.expression(_PREFIX[operator.text])
            match operator.text, operand:
                case "-", Literal(value=int(number) | float(number)) if not isinstance(number, bool):
                    return Literal(operator.position, -number)
            return Unary(operator.position, operator.text, operand)
        operand = self._atom()
        while self.token.text == "[" and not self._starts_assignment():
            self.descend()
            operand = self.index(operand)
        return operand

    def _starts_assignment(self) -> bool:
        """Newlines mean nothing, so in `x = y [a, b] = f()` only the `=` shows that y is not indexed."""
        closing = self.closing.get(self.place)
        return closing is not None and self.tokens[closing + 1].text in ("=", "<-")

    def _atom(self) -> Expression:
        kind, text, position = self.token
        if kind == "name" and text not in KEYWORDS:
            return self.call() if self.peek() == "(" else Variable(position, self.name("a variable").text)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.accept("["):
            return ListLiteral(position, self.separated(self.expression, "]"))
        if kind not in ("number", "string", "argument") and text not in ("TRUE", "FALSE"):
            self.fail("an expression")
        self.advance()
        if kind == "argument":
            return ScriptArgument(position, text)
        if kind == "name":
            return Literal(position, text == "TRUE")
        return Literal(position, number_value(text) if kind == "number" else string_value(text))

    def call(self) -> Call:
        function = self.advance()
        self.expect("(")
        pairs = self.separated(self.argument, ")")
        return Call(function.position, function.text, [value for _, value in pairs], [n for n, _ in pairs])

    def argument(self) -> tuple[str | None, Expression]:
        name = None
        if self.token.kind == "name" and self.peek() == "=":
            name = self.advance().text
            self.advance()
        value = self.expression()
        self.accept(";")  # Apache's grammar lets a semicolon follow any call
        return name, value

    def index(self, target: Expression) -> Index:
        self.expect("[")
        rows = self._subscript()
        cols = self._subscript() if self.accept(",") else Subscript()
        self.expect("]")
        return Index(target.position, target, rows, cols)

    def _subscript(self) -> Subscript:
        if self.token.text in (",", "]"):
            return Subscript()
        first = self.expression()
        return Subscript(first, self.expression() if self.accept(":") else None)
