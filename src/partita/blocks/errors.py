"""The error that users see, and the place in a script that it names."""

import re
from typing import NamedTuple

_SHOWN_WIDTH = 160
# The second group is a secret: a string with a name such as `secret` or `token`, or a URL's user or query.
_SECRETS = (
    r"""(?i)((?:key|secret|token|passw(?:or)?d|credential|connection_string|authorization)\w{0,30}"""
    r"""\s*(?:=|<-)\s*["'])((?:[^"'\\]|\\.)*)""",
    r"""(://)([^/"'\s]*)(?=@)""",
    r"""(://[^?"'\s]{0,2000}\?)([^/"'\s]*=[^"'\s]*)""",
)


class Source:
    """A script's text, under the name that messages give it."""

    __slots__ = ("lines", "name", "text")

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.lines = text.split("\n")


class Position(NamedTuple):
    """A place in a script. Lines and columns count from 1."""

    source: Source
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    @property
    def text(self) -> str:
        """The line as messages and plans show it."""
        line = self.source.lines[self.line - 1].rstrip()
        for pattern in _SECRETS:
            line = re.sub(pattern, lambda found: found[1] + "*" * len(found[2]), line)
        return line

    def excerpt(self) -> str:
        """The line, cut to a readable width, with a caret under the column."""
        start = max(0, self.column - 1 - _SHOWN_WIDTH // 2) if len(self.text) > _SHOWN_WIDTH else 0
        shown = self.text[start : start + _SHOWN_WIDTH].replace("\t", " ")
        return f"    {shown}\n    {' ' * (self.column - 1 - start)}^"


class PartitaError(Exception):
    """A fault in a script or in its data.

    Code below the language raises it with a message alone; the language adds the position, and the
    calls that led there, innermost first.
    """

    def __init__(self, message: str, position: Position | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.position = position
        self.callers: list[Position] = []

    def __str__(self) -> str:
        if self.position is None:
            return self.message
        lines = [f"{self.position}: {self.message}", self.position.excerpt()]
        return "\n".join(lines + [f"  called from {caller}" for caller in self.callers])
