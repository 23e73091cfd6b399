"""A script's text as tokens."""

import re
from typing import NamedTuple

from partita.blocks.errors import PartitaError, Position, Source

MAX_CHARACTERS = 50_000_000
MAX_TOKENS = 500_000

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_WORD = r"[^\W\d]\w*(?:\.\w+)*"
# Apache's lexer skips a full stop that belongs to no token, and one of its own scripts ends a call with one.
_TOKEN = re.compile(
    rf"""(?:[\s\ufeff]+|\#[^\n]*|/\*.*?\*/|\.(?![\w.]))*+
    (?:(?P<name>{_WORD}(?:::{_WORD})?)
      |(?P<number>{_NUMBER})
      |(?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')
      |(?P<argument>\$\w+)
      |(?P<unclosed>/\*|["'])
      |(?P<symbol>%\*%|%/%|%%|<-|\+=|[<>=!]=|&&|\|\||[-+*/^<>=!&|()\[\]{{}},;:])
      |(?P<end>\Z)
      |(?P<unknown>.))""",
    re.VERBOSE | re.DOTALL,
)
_SIGNED_NUMBER = re.compile(rf"[-+]?{_NUMBER}")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", '"': '"', "'": "'"}


class Token(NamedTuple):
    """`kind` is name, number, string, argument, symbol or end."""

    kind: str
    text: str
    position: Position


def tokenize(source: Source) -> list[Token]:
    text = source.text
    if len(text) > MAX_CHARACTERS:
        raise PartitaError(f"{source.name} is longer than {MAX_CHARACTERS:,} characters")
    tokens: list[Token] = []
    line, line_start, counted = 1, 0, 0
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        # The end is placed just after the last token, which is where something is missing.
        start = match.start() if kind == "end" else match.start(kind)
        if newlines := text.count("\n", counted, start):
            line += newlines
            line_start = text.rindex("\n", counted, start) + 1
        counted = start
        token = Token(kind, match[kind], Position(source, line, start - line_start + 1))
        if kind == "unclosed":
            what = "comment" if token.text == "/*" else "string"
            raise PartitaError(f"this {what} is never closed", token.position)
        if kind == "unknown":
            raise PartitaError(f"unexpected character {token.text!r}", token.position)
        if len(tokens) == MAX_TOKENS:
            raise PartitaError(f"a script may have at most {MAX_TOKENS:,} tokens", token.position)
        tokens.append(token)
        if kind == "end":
            break
    return tokens


def number_value(text: str) -> int | float:
    """An int if the text is a whole number that fits in 64 bits, else a double."""
    digits = text.lstrip("+-")
    if digits.isdigit() and len(digits) < 32 and -(2**63) <= int(text) < 2**63:
        return int(text)
    return float(text)


def string_value(text: str) -> str:
    """The contents of a quoted string. Two backslashes stay two, as in Apache's systems."""
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), text[1:-1])


def typed_by_text(text: str) -> bool | int | float | str:
    """The value of a command-line argument."""
    if text in ("TRUE", "FALSE", "true", "false"):
        return text.upper() == "TRUE"
    return number_value(text) if _SIGNED_NUMBER.fullmatch(text) else text
