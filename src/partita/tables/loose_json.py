"""JSON as Apache's scripts write it: words need no quotes, and a last comma is allowed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from partita.blocks.errors import PartitaError
from partita.tables.columns import quoted

_TOKEN = re.compile(r"""[{}\[\]:,]|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[^\s{}\[\]:,"']+|\S""", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_WORDS = {"true": True, "false": False, "null": None}
_DEEPEST = 20


def parse_object(text: str) -> dict[str, Any]:
    reader = _Reader(text)
    if reader.token != "{":
        reader.fail("'{'")
    value = reader.value(0)
    if reader.token:
        reader.fail("its end")
    return value


class _Reader:
    def __init__(self, text: str) -> None:
        self._matches = _TOKEN.finditer(text)
        self.token = ""
        self._advance()

    def _advance(self) -> str:
        self._match = next(self._matches, None)
        passed, self.token = self.token, self._match[0] if self._match else ""
        return passed

    def fail(self, wanted: str) -> NoReturn:
        found = f"{quoted(self.token)} at character {self._match.start() + 1}" if self._match else "its end"
        raise PartitaError(f"the spec is not valid JSON: expected {wanted}, but found {found}")

    def value(self, depth: int) -> Any:
        if depth > _DEEPEST:
            raise PartitaError(f"the spec is nested more than {_DEEPEST} deep")
        if self.token == "[":
            return [self.value(depth + 1) for _ in self._items("]")]
        if self.token == "{":
            members: dict[str, Any] = {}
            for _ in self._items("}"):
                key = self._text()
                if key in members:
                    raise PartitaError(f"the spec gives {quoted(key)} twice")
                if self.token != ":":
                    self.fail("':'")
                self._advance()
                members[key] = self.value(depth + 1)
            return members
        if _NUMBER.fullmatch(self.token):
            word = self._advance()
            return int(word) if word.lstrip("+-").isdigit() and len(word) < 20 else float(word)
        return _WORDS[self._advance().lower()] if self.token.lower() in _WORDS else self._text()

    def _items(self, closer: str) -> Iterator[None]:
        self._advance()
        while self.token != closer:
            yield
            if self.token == ",":
                self._advance()
            elif self.token != closer:
                self.fail(f"',' or '{closer}'")
        self._advance()

    def _text(self) -> str:
        if self.token in ("", *"{}[]:,\"'"):
            self.fail("a value")
        if self.token[0] not in "\"'":
            return self._advance()
        return re.sub(r'(?:\\u[0-9a-fA-F]{4})+|\\[\\/"bfnrt]|\\(\')', _unescaped, self._advance()[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    return escape[1] or json.loads(f'"{escape[0]}"')


def check_keys(given: dict[str, Any], known: tuple[str, ...], subject: str) -> None:
    for key in given:
        if key not in known:
            raise PartitaError(f"{subject} has the unknown key {quoted(key)}; it takes {', '.join(known)}")


def whole_number(value: Any, subject: str, most: int) -> int:
    """A spec that a script joined together may spell 3 as 3.0 or "3"."""
    number = float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value
    if type(number) not in (int, float) or not 1 <= number <= most or number != int(number):
        given = "missing" if value is None else quoted(value) if isinstance(value, str) else value
        raise PartitaError(
            f"in the spec, {subject} must be a whole number from 1 to {most:,}, but is {given}"
        )
    return int(number)


def one_of(value: Any, subject: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        given = "missing" if value is None else quoted(value)
        raise PartitaError(f"in the spec, {subject} must be one of {', '.join(choices)}, but is {given}")
    return value.lower()


def flag(value: Any, subject: str) -> bool:
    return value if isinstance(value, bool) else one_of(value, subject, ("true", "false")) == "true"
