"""Java's regular expressions, run by Python's engine. What the two would read differently is respelled."""

from __future__ import annotations

import re
import sys
import unicodedata
import warnings
from functools import cache, lru_cache
from itertools import groupby

from partita.blocks.errors import PartitaError
from partita.tables.columns import quoted
from partita.tables.java.values import LONGEST_STRING, check_length

_POSIX_CLASSES = {
    "Lower": "[a-z]",
    "Upper": "[A-Z]",
    "Alpha": "[a-zA-Z]",
    "Digit": "[0-9]",
    "Alnum": "[a-zA-Z0-9]",
    "XDigit": "[0-9a-fA-F]",
    "Punct": r"[!-/:-@\[-`{-~]",
    "Graph": "[!-~]",
    "Print": "[ -~]",
    "Blank": r"[ \t]",
    "Space": r"[ \t-\r]",
    "Cntrl": r"[\x00-\x1f\x7f]",
    "ASCII": r"[\x00-\x7f]",
}
_PIECE = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[pP](?:\{\w*\}|\w)|\\k<\w+>|\\.|\(\?<(?=\w)|\[\^?\]?|&&|.", re.DOTALL
)
_RESPELLED = {r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", r"\R": r"(?:\r\n|[\n-\r\x85\u2028\u2029])", "(?<": "(?P<"}


@lru_cache(maxsize=256)
def compiled(pattern: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about what sets may mean in a later Python
            return re.compile("".join(_respelled(pattern)), re.ASCII)
    except (re.error, OverflowError, ValueError) as error:
        reason = getattr(error, "msg", error)
        raise PartitaError(f"the regular expression {quoted(pattern)} is not supported: {reason}") from None


def _respelled(pattern: str) -> list[str]:
    pieces, in_set = [], False
    for piece in _PIECE.findall(pattern):
        if in_set and (piece[0] == "[" or piece == "&&"):
            raise re.error("it has a set inside a set")
        if piece.startswith(r"\Q"):
            pieces.append(re.escape(piece[2:].removesuffix(r"\E")))
        elif piece.startswith((r"\p", r"\P")):
            ranges = _class_ranges(piece[2:].strip("{}"), piece[1] == "p")
            pieces.append(ranges if in_set else f"[{ranges}]")
        elif piece.startswith(r"\k<"):
            pieces.append(f"(?P={piece[3:-1]})")
        else:
            pieces.append(piece if in_set else _RESPELLED.get(piece, piece))
        in_set = piece != "]" if in_set else piece[0] == "["
    return pieces


@cache
def _class_ranges(name: str, wanted: bool) -> str:
    """The characters that are in a named class, or those that are not, as the inside of a set."""
    if name in _POSIX_CLASSES:
        members = [bool(re.match(_POSIX_CLASSES[name], chr(code))) for code in range(128)]
        members += [False] * (sys.maxunicode + 1 - 128)
    else:
        category = name.removeprefix("Is")
        members = [unicodedata.category(chr(c)).startswith(category) for c in range(sys.maxunicode + 1)]
        if not category or not any(members):
            raise re.error(f"the class {name} is unknown")
    ranges, start = [], 0
    for is_member, run in groupby(members):
        stop = start + len(list(run))
        if is_member == wanted:
            ranges.append(f"\\U{start:08x}-\\U{stop - 1:08x}")
        start = stop
    return "".join(ranges)


def substitute(text: str, pattern: str, replacement: str, count: int) -> str:
    """In the replacement, `$1` and `${name}` are groups, and a backslash protects the next character."""
    regex = compiled(pattern)
    if not count and len(text) * len(replacement) > LONGEST_STRING:
        check_length(len(replacement) * sum(1 for _ in regex.finditer(text)))
    try:
        return regex.sub(_template(replacement, regex.groups), text, count)
    except (re.error, IndexError):
        raise PartitaError(f"the replacement {quoted(replacement)} names a group that is missing") from None


@lru_cache(maxsize=256)
def _template(replacement: str, groups: int) -> str:
    def respell(piece: re.Match[str]) -> str:
        protected, name, digits = piece.groups()
        if protected:
            return protected.replace("\\", "\\\\")
        if name:
            return f"\\g<{name}>"
        if not digits:
            raise PartitaError(f"the replacement {quoted(replacement)} has a stray {piece[0]}")
        length = 2 if int(digits) <= groups else 1
        return f"\\g<{digits[:length]}>{digits[length:]}"

    return re.sub(r"\\(.)|\$\{(\w+)\}|\$(\d\d?)|[\\$]", respell, replacement, flags=re.DOTALL)


def split(text: str, pattern: str, limit: int = 0) -> list[str]:
    """With no limit, empty strings at the end are dropped."""
    pieces: list[str] = []
    start = 0
    for found in compiled(pattern).finditer(text):
        if len(pieces) + 1 == limit:
            break
        if found.end():
            pieces.append(text[start : found.start()])
            start = found.end()
    if not pieces:
        return [text]
    pieces.append(text[start:])
    while not limit and pieces and not pieces[-1]:
        pieces.pop()
    return pieces
