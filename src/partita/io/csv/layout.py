"""What the head of a CSV file shows: its separator, header and width, and where the data starts."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Note
from partita.io.csv.notes import note_records, parse_notes
from partita.io.csv.records import COMMON_SEPARATORS, Record, is_number, split_records
from partita.io.fields import MISSING_SPELLINGS
from partita.io.options import Options
from partita.io.parts import Part, count_line_ends, decoded, quoted
from partita.io.resources import on_threads

_HEAD_BYTES = 1 << 16
_SAMPLE_ROWS = 50
_WORD = re.compile(r"[^\W\d]{2}")
_SEPARATOR_LINE = re.compile(rb"sep=([,;\t|])", re.I)  # Excel's way to name the separator


@dataclass(frozen=True)
class Layout:
    sep: str
    width: int
    names: list[str] | None
    starts: list[int]  # for each part, the offset of its data
    ends_in_separator: bool  # whether the sample's last column has neither a name nor a value
    notes: list[Note] | None = None

    def column(self, index: int) -> str:
        name = self.names[index] if self.names and index < len(self.names) else ""
        return f"column {index + 1}" + (f" ({quoted(name)})" if name else "")


@dataclass(frozen=True)
class _Head:
    """The first rows of a part that are not blank."""

    part: Part
    start: int
    records: list[Record]

    def error(self, record: Record, problem: str) -> PartitaError:
        return PartitaError(f"{self.part.name}, row {self.line(record)}: {problem}")

    def line(self, record: Record) -> int:
        return count_line_ends(self.part.read(0, self.start + record.start)) + 1


def find_layout(parts: list[Part], options: Options) -> Layout:
    heads = [_read_head(part, part.text_start(), options, options.skip or 0) for part in parts[:1]]
    heads += on_threads(lambda part: _read_head(part, part.text_start(), options), parts[1:])
    lead = next((index for index, head in enumerate(heads) if head.records), 0)  # Spark writes empty parts
    head, sep = heads[lead], options.sep
    declared = _SEPARATOR_LINE.fullmatch(head.records[0].text) if head.records else None
    if declared and sep in (None, declared[1].decode()):
        sep = declared[1].decode()
        head = heads[lead] = _read_head(head.part, head.start + head.records[0].stop, options)
    noted = note_records(head.records) if options.data_type == "frame" else []
    head = heads[lead] = replace(head, records=[record for record in head.records if record not in noted])
    sep = sep or _find_separator(head, options)
    if sep == options.dec:
        raise PartitaError(f'{options.name}: dec="{sep}" cannot also separate the fields; set sep=')
    if options.header is None and options.finds_header:
        options = replace(options, header=_starts_with_header(head, sep, options))
    _check_title(head, sep, options)

    starts = [each.start for each in heads]
    names, sample = None, [record for each in heads for record in each.records][: _SAMPLE_ROWS + 1]
    if options.header and head.records:
        header = next((record for record in head.records if any(record.fields(sep))), head.records[0])
        names = header.fields(sep)
        starts[lead] += header.stop
        sample = [record for record in head.records if record.start > header.start]
        for index, other in enumerate(heads[lead + 1 :], lead + 1):
            repeats = _repeats_header(other, names, sep, sample)
            starts[index] += other.records[0].stop if repeats else 0
            sample = sample or other.records[repeats:]
    width = sample[0].width(sep) if sample else len(names) if names else options.cols
    if width is None:
        raise PartitaError(f"{options.name} is empty")
    is_spare = bool(sample) and width > 1 and not any(r.text.rsplit(sep.encode())[-1].strip() for r in sample)
    if names is not None:
        width = _width_under_header(names, width, is_spare, options)
        is_spare = is_spare and not any(names[width - 1 :])
    if not noted:
        return Layout(sep, width, names, starts, is_spare)
    starts[lead] = max(starts[lead], head.start + noted[-1].stop)
    if (notes := parse_notes(noted, sep, width)) is None:
        raise head.error(noted[0], f"the two #Meta lines do not describe {width} columns")
    return Layout(sep, width, names, starts, False, notes)


def _read_head(part: Part, start: int, options: Options, skip: int = 0) -> _Head:
    separators = (options.sep,) if options.sep else COMMON_SEPARATORS
    size = _HEAD_BYTES >> 6  # short rows fill the sample sooner, and splitting them is slow
    while True:
        data = part.read(start, size)
        is_whole = len(data) < size
        skipped = sum(map(len, data.splitlines(keepends=True)[:skip])) if skip else 0
        records = split_records(data[skipped:], separators)
        records = [record for record in (records if is_whole else records[:-1]) if not record.is_blank]
        if is_whole or len(records) >= (_SAMPLE_ROWS if size < _HEAD_BYTES else 3):
            break
        size *= 4
    records = records[:_SAMPLE_ROWS]
    if records:
        # The skipped lines are blanked rather than cut, so that a message has the right line.
        decoded(b"\n" * count_line_ends(data[:skipped]) + data[skipped:][: records[-1].stop], part.name)
    return _Head(part, start + skipped, records)


def _find_separator(head: _Head, options: Options) -> str:
    """The comma, unless a semicolon or a tab cuts the rows better."""
    records = head.records

    def merit(sep: str) -> tuple[int, bool]:
        widths = [record.width(sep) for record in records]
        return sum(width > 1 for width in widths), len(set(widths)) == 1

    if all(record.width(",") == options.cols for record in records):
        return ","
    tabs_are_padding = any(b",\t" in record.masked for record in records)
    other = ";" if tabs_are_padding else max((";", "\t"), key=merit)
    if options.data_type == "matrix":  # a number may hold a comma, but neither of the others
        return other if 2 * merit(other)[0] > len(records) and merit(other)[0] >= merit(",")[0] else ","
    if merit(other) == merit(",") == (len(records), True) and options.dec != ",":
        raise PartitaError(f"{options.name}: both ',' and {other!r} could separate the fields; set sep=")
    return other if merit(other)[0] == len(records) and merit(other) >= merit(",") else ","


def _texts(record: Record, sep: str, missing: tuple[str, ...] = ()) -> list[bool | None]:
    """For each field, whether it is text rather than a number; None for a gap."""
    gaps = ("", *MISSING_SPELLINGS, *missing)
    return [None if field in gaps else not is_number(field.replace(",", ".")) for field in record.fields(sep)]


def _starts_with_header(head: _Head, sep: str, options: Options) -> bool:
    """It does, unless the first row has numbers, and text only in columns that hold more of it."""
    first, *below = [_texts(record, sep, options.naStrings) for record in head.records] or [[]]
    if True not in first or False not in first:
        return False not in first and (True in first or not below)
    return any(text and not any(row[j : j + 1] == [True] for row in below) for j, text in enumerate(first))


def _repeats_header(head: _Head, names: list[str], sep: str, sample: list[Record]) -> bool:
    """Apache puts the header in the first part alone, Spark and Dask in every part."""
    if not head.records or (fields := head.records[0].fields(sep)) == names:
        return bool(head.records)
    if sorted(fields) == sorted(names):
        raise head.error(head.records[0], "this part has its columns in another order than the first part")
    shared = {field for field in fields if field and not is_number(field)}.intersection(names)
    has_numbers = all(False in _texts(record, sep) for record in sample[:3] or head.records[:1])
    if 2 * len(shared) >= max(3, len(names)) or (has_numbers and all(_texts(head.records[0], sep))):
        raise head.error(head.records[0], "this part names other columns than the first part")
    return False


def _check_title(head: _Head, sep: str, options: Options) -> None:
    """Refuse a lone cell above full rows: it could pass for a header, or hide the table's width."""
    if options.skip is not None or options.described or len(head.records) < 2:
        return
    title, *beside = first = head.records[0].fields(sep)
    has_words = _WORD.search(title) and not _is_apache_header(first)
    if not has_words or any(beside) or (beside and not options.header):
        return
    width = head.records[-1].width(sep)
    table = next((row for row in head.records if row.width(sep) == width and any(row.fields(sep)[1:])), None)
    if table is not None:
        raise head.error(
            head.records[0],
            f"{quoted(title)} stands alone above {width} columns. If it is a title, set "
            f"skip={head.line(table) - 1} to start at row {head.line(table)}; if not, set skip=0",
        )


def _is_apache_header(names: list[str]) -> bool:
    return all(name in ("", f"C{index + 1}") for index, name in enumerate(names))


def _width_under_header(names: list[str], width: int, is_spare: bool, options: Options) -> int:
    """The data's width where it may differ from the header's. Otherwise the rows must follow the header."""
    one_short = len(names) == width - 1 and (is_spare or _is_apache_header(names))  # as SystemML on Spark
    ends_in_separator = len(names) == width + 1 and not names[-1]
    return width if one_short or ends_in_separator or width == options.cols else len(names)
