"""The two lines above the data in which a CSV file keeps the notes of a transform's metadata."""

from __future__ import annotations

from collections.abc import Sequence

from partita.blocks.frames import Note
from partita.io.csv.records import Record

_IMPUTED, _DISTINCT = "#Meta·MV", "#Meta·ND"
_NOTHING = "null"


def note_records(records: list[Record]) -> list[Record]:
    """Both lines, if they stand first or right after a header."""
    marks = _IMPUTED.encode(), _DISTINCT.encode()
    for pair in (records[:2], records[1:3]):
        if len(pair) == 2 and all(r.text.startswith(mark) for r, mark in zip(pair, marks, strict=True)):
            return pair
    return []


def parse_notes(pair: list[Record], sep: str, width: int) -> list[Note] | None:
    """None if the lines are not one note for each column."""
    imputed, distinct = (record.fields(sep)[1:] for record in pair)
    if not len(imputed) == len(distinct) == width:
        return None
    if not all(count.removeprefix("-").isdecimal() and len(count) < 19 for count in distinct):
        return None
    return [
        Note(None if value in ("", _NOTHING) else value, int(count))
        for value, count in zip(imputed, distinct, strict=True)
    ]


def note_fields(notes: Sequence[Note]) -> list[list[str]]:
    return [
        [_IMPUTED, *(note.imputed or _NOTHING for note in notes)],
        [_DISTINCT, *(str(note.distinct) for note in notes)],
    ]
