"""Cutting CSV between records when quoted text may hold line ends.

A span cannot tell whether its first line is inside quotes. So it is scanned both ways, and then the spans
are chained from the start of the file, where the answer is known.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from partita.io.csv.records import QUOTED
from partita.io.parts import TO_THE_END
from partita.io.spans import Span, Spread


class _Scan(NamedTuple):
    first_record: int | None = None  # the offset of the first that starts in the span
    ends_inside: bool = False


def _record(sep: bytes) -> bytes:
    """As `split_records` reads it: a quote opens quoted text only at the start of a field, blanks aside."""
    mark, blanks = re.escape(sep), b" \t".replace(sep, b"")
    rest = b"[^" + mark + rb"\r\n]*+" if len(sep) == 1 else b"(?:(?!" + mark + rb")[^\r\n])*+"
    field = b"[" + blanks + b"]*+(?:" + QUOTED + b'"|(?!"))' + rest
    return field + b"(?:" + mark + field + rb")*+(?:\r\n?|\n|\Z)"


def _scan(sep: str, span: Span) -> dict[bool, _Scan]:
    """For each answer to whether the span starts inside quotes."""
    one = re.compile(_record(sep.encode()))
    many = re.compile(b"(?:(?!\\Z)" + one.pattern + b")*+")
    scans = {inside: _Scan(None, inside) for inside in (False, True)[: 2 - span.is_exact]}
    for chunk in span.chunks():
        data = chunk.read()
        outcomes = {}
        for inside in {scan.ends_inside for scan in scans.values()}:
            if b'"' not in data:
                outcomes[inside] = _Scan(None if inside else chunk.start, inside)
            elif not inside:
                outcomes[inside] = _Scan(chunk.start, not many.fullmatch(data))
            elif unfinished := one.match(b'"' + data):
                start = unfinished.end() - 1
                outcomes[inside] = _Scan(chunk.start + start, not many.fullmatch(data, start))
            else:
                outcomes[inside] = _Scan(None, True)
        for start_inside, (first, inside) in scans.items():
            outcome = outcomes[inside]
            scans[start_inside] = outcome if first is None else outcome._replace(first_record=first)
    return scans


def between_records(spans: list[Span], sep: str, spread: Spread) -> list[Span]:
    """The same text in spans with exact ends."""
    pieces = Counter(span.part for span in spans)
    cut = [span for span in spans if pieces[span.part] > 1]
    scans = dict(zip(cut, spread(partial(_scan, sep), cut), strict=True))
    exact: list[Span] = []
    inside = False
    for span in spans:
        start, inside = scans[span][inside and not span.is_exact] if span in scans else (None, False)
        if span.is_exact:
            exact.append(replace(span, stop=TO_THE_END))
        elif start is not None:
            exact[-1] = replace(exact[-1], stop=start)
            exact.append(Span(span.part, start, weight=span.weight))
    return exact
