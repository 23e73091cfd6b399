"""Records and quotes in CSV bytes. These serve a file's head, untidy files and messages, not the bulk."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

COMMON_SEPARATORS = (",", ";", "\t")
QUOTED = rb'"[^"]*+(?:""[^"]*+)*+'
_ANY_BYTE, _NOT_BLANK, _LINE_END = map(re.compile, (rb"(?s).", rb"\S", rb"\r\n?|\n"))


class Record(NamedTuple):
    """One row. In `masked`, quoted text is overwritten, so that it can be split like any other."""

    start: int
    stop: int  # after its line end
    text: bytes
    masked: bytes

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    def width(self, sep: str) -> int:
        return self.masked.count(sep.encode()) + 1

    def fields(self, sep: str) -> list[str]:
        fields, start, mark = [], 0, sep.encode()
        for masked in self.masked.split(mark):
            field = self.text[start : start + len(masked)].decode().strip()
            is_quoted = len(field) > 1 and field[0] == field[-1] == '"'
            fields.append(field[1:-1].replace('""', '"') if is_quoted else field)
            start += len(masked) + len(mark)
        return fields


def split_records(data: bytes, separators: tuple[str, ...], with_blank: bool = True) -> Iterator[Record]:
    """A quote opens quoted text only at the start of a field, blanks aside."""
    before = re.escape(bytes(sep.encode()[-1] for sep in separators))
    opening = rb"(?<![^" + before + rb"\r\n])( *+)"
    masked = data
    if b'"' in data:
        masked = re.sub(opening + b"(" + QUOTED + b'"?)', lambda m: m[1] + b'"' * len(m[2]), data)
    stop = 0
    while found := (_ANY_BYTE if with_blank else _NOT_BLANK).search(masked, stop):
        start = max(stop, *(masked.rfind(end, stop, found.start()) + 1 for end in b"\r\n"))
        line_end = _LINE_END.search(masked, start)
        end, stop = line_end.span() if line_end else (len(data), len(data))
        yield Record(start, stop, data[start:end], masked[start:end])


def unpadded(data: bytes, sep: bytes) -> bytes:
    """`data` without blanks around its fields; those inside quotes are text. `sep` is one byte."""
    blanks = b" \t".replace(sep, b"")
    pairs = [
        bytes(pair) for b in blanks if b in data for edge in sep + b"\r\n" for pair in ((b, edge), (edge, b))
    ]
    if data.strip(blanks) == data and not any(pair in data for pair in pairs):
        return data
    inside, blank = b"[^" + re.escape(sep) + rb"\r\n]", b"[" + blanks + b"]"
    bare = b"(?>" + QUOTED + b'"|(?!' + blank + b"))" + inside + b"*+(?<!" + blank + b")"
    if re.fullmatch(b"(?s:" + bare + b".)*+" + bare, data):  # much faster than replacing each by itself
        return data
    leading = b"(?<!" + inside + b")(?:" + blank + b"*+(" + QUOTED + b'")|' + blank + b"++)"
    trailing = b"(?<!" + blank + b")" + blank + b"++(?!" + inside + b")"
    return re.sub(leading + b"|" + trailing, (lambda found: found[1] or b"") if b'"' in data else b"", data)


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
