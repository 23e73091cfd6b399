"""Parsing a Java lambda into a tree of closures. No part of its text ever becomes Python."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn, TypeAlias

from partita.blocks.errors import PartitaError
from partita.tables.columns import quoted
from partita.tables.java.library import FUNCTIONS, METHODS, Forms, call
from partita.tables.java.values import Char, binary, converted, truth, type_name, unary, wrapped

# An expression, as a function of the lambda's arguments.
Code: TypeAlias = Callable[[tuple[Any, ...]], Any]

_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\.?\d[\w.]*+(?:(?<=[eE])[-+]\w+)?|[\w$]+|->|[<>=!]=|&&|\|\||\S""",
    re.DOTALL,
)
_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "+ -", "* / %")
_POWERS = {symbol: power for power, level in enumerate(_LOOSEST_FIRST) for symbol in level.split()}
_CASTS = ("int", "long", "double", "char")
_WORDS = {"true": True, "false": False, "null": None}
_ESCAPES = dict(zip("btnfrs\"'\\", "\b\t\n\f\r \"'\\", strict=True))
_MOST_TOKENS = 2_000
_DEEPEST = 50
_ACCEPTED = "map takes String methods, comparisons and arithmetic"


class Lambda(NamedTuple):
    arity: int
    body: Code

    def __call__(self, *arguments: Any) -> Any:
        return self.body(arguments)


@lru_cache(maxsize=64)
def parse_lambda(source: str) -> Lambda:
    return _Parser(source).whole()


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = _TOKEN.findall(source)[::-1]  # the next one is last
        self._parameters: list[str] = []
        self._depth = 0
        if len(self._tokens) > _MOST_TOKENS:
            raise PartitaError(f"a lambda may have at most {_MOST_TOKENS:,} tokens")
        if "->" not in self._tokens:
            name = quoted(source.partition("(")[0].rpartition(".")[2].strip())
            raise PartitaError(f'{name} is not supported: map takes a lambda such as "x -> x.trim()"')

    def whole(self) -> Lambda:
        self._parameters = self._separated(self._name, ")") if self._take("(") else [self._name()]
        if len(self._parameters) not in (1, 2):
            raise PartitaError(f"a lambda takes one or two values, not {len(self._parameters)}")
        self._expect("->")
        body = self._expression()
        if self._tokens:
            self._fail("its end")
        return Lambda(len(self._parameters), body)

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[-1 - ahead] if ahead < len(self._tokens) else ""

    def _take(self, *tokens: str) -> bool:
        found = all(self._peek(ahead) == token for ahead, token in enumerate(tokens))
        if found:
            del self._tokens[-len(tokens) :]
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            self._fail(f"'{token}'")

    def _fail(self, wanted: str) -> NoReturn:
        found = f"'{self._peek()[:40]}'" if self._tokens else "its end"
        raise PartitaError(f"in the lambda, expected {wanted} but found {found}; {_ACCEPTED}")

    def _name(self) -> str:
        if not self._peek().isidentifier():
            self._fail("a name")
        return self._tokens.pop()

    def _separated(self, item: Callable[[], Any], closer: str) -> list[Any]:
        items: list[Any] = []
        while not self._take(closer):
            if items and not self._take(","):
                self._fail(f"',' or '{closer}'")
            items.append(item())
        return items

    def _nested(self, parse: Callable[[], Code]) -> Code:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise PartitaError(f"a lambda may be nested at most {_DEEPEST} deep")
        code = parse()
        self._depth -= 1
        return code

    def _expression(self) -> Code:
        test = self._nested(lambda: self._binary(0))
        if not self._take("?"):
            return test
        yes = self._expression()
        self._expect(":")
        no = self._expression()
        return lambda given: yes(given) if truth(test(given)) else no(given)

    def _binary(self, least: int) -> Code:
        left = self._unary()
        while _POWERS.get(self._peek(), -1) >= least:
            symbol = self._tokens.pop()
            left = _operation(symbol, left, self._binary(_POWERS[symbol] + 1))
        return left

    def _unary(self) -> Code:
        for symbol in ("!", "-", "+"):
            if self._take(symbol):
                return _applied(unary, _constant(symbol), self._nested(self._unary))
        for kind in _CASTS:
            if self._take("(", kind, ")"):
                return _applied(converted, _constant(kind), self._nested(self._unary))
        return self._suffixed(self._primary())

    def _primary(self) -> Code:
        token = self._peek()
        if self._take("("):
            inner = self._expression()
            self._expect(")")
            return inner
        if self._take("new", "String", "[", "]", "{"):
            return _applied(lambda *items: list(items), *self._separated(self._expression, "}"))
        if token in self._parameters:
            place = self._parameters.index(self._tokens.pop())
            return lambda given: given[place]
        if token in _WORDS or re.match(r"""["'].|\.?\d""", token, re.DOTALL):
            return _constant(_literal(self._tokens.pop()))
        if not token.isidentifier():
            self._fail("a value")
        name = f"new {self._peek(1)}" if token == "new" else self._name()
        while self._take("."):
            name += f".{self._name()}"
        if name not in FUNCTIONS:
            raise PartitaError(f"{name} is not supported in a lambda; {_ACCEPTED}")
        return self._call(name, FUNCTIONS[name])

    def _suffixed(self, code: Code) -> Code:
        while True:
            if self._take("["):
                code = _applied(_item, code, self._expression())
                self._expect("]")
            elif self._peek(2) != "(" and self._take(".", "length"):
                code = _applied(lambda array: call("length", {"a": len}, [array]), code)
            elif self._take("."):
                name = self._name()
                if name not in METHODS:
                    raise PartitaError(f"the method {name} is not supported in a lambda; {_ACCEPTED}")
                code = self._call(name, METHODS[name], code)
            else:
                return code

    def _call(self, name: str, forms: Forms, *receiver: Code) -> Code:
        self._expect("(")
        operands = [*receiver, *self._separated(self._expression, ")")]
        return lambda given: call(name, forms, [operand(given) for operand in operands])


def _constant(value: Any) -> Code:
    return lambda _: value


def _applied(function: Callable[..., Any], *operands: Code) -> Code:
    return lambda given: function(*[operand(given) for operand in operands])


def _operation(symbol: str, left: Code, right: Code) -> Code:
    if symbol == "&&":
        return lambda given: truth(left(given)) and truth(right(given))
    if symbol == "||":
        return lambda given: truth(left(given)) or truth(right(given))
    return lambda given: binary(symbol, left(given), right(given))


def _item(array: Any, place: Any) -> Any:
    if type(array) is not list or type(place) is not int:
        raise PartitaError(f"the lambda cannot index a {type_name(array)} by a {type_name(place)}")
    if not 0 <= place < len(array):
        raise PartitaError(f"the lambda asks for item {place} of an array of {len(array)}")
    return array[place]


def _literal(token: str) -> Any:
    if token in _WORDS:
        return _WORDS[token]
    if token[0] in "\"'":
        text = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, token[1:-1], flags=re.DOTALL)
        if token[0] == '"' or len(text) == 1:
            return text if token[0] == '"' else Char(ord(text))
    elif re.fullmatch(r"(0|[1-9][0-9]{0,18})[lL]?", token):
        whole, bits = int(token.rstrip("lL")), 32 if token.isdigit() else 64
        if whole <= 2 ** (bits - 1):
            return wrapped(whole, bits)
    elif re.fullmatch(r"([0-9]++\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?[dD]?", token) and not token.isdigit():
        return float(token.rstrip("dD"))
    raise PartitaError(f"the literal {token[:40]} is not supported in a lambda")


def _unescaped(escape: re.Match[str]) -> str:
    if len(escape[1]) > 1:
        return chr(int(escape[1][1:], 16))
    if escape[1] not in _ESCAPES:
        raise PartitaError(f"the lambda has the unknown escape {escape[0]}; write \\{escape[0]}")
    return _ESCAPES[escape[1]]
