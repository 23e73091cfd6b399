"""What the head of a CSV file shows: its separator, header and width, and where the data starts."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import dropwhile, islice

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Note
from partita.io.csv.decorated import evident_mark
from partita.io.csv.formulas import unescaped_name
from partita.io.csv.header import (
    SAMPLE_ROWS,
    Head,
    check_lower_header,
    check_no_header,
    check_title,
    has_header,
    is_apache_header,
    repeated_header,
)
from partita.io.csv.lookalikes import is_lookalike, shows_decimal_commas
from partita.io.csv.notes import note_records, parse_notes
from partita.io.csv.records import COMMON_SEPARATORS, Record, split_records
from partita.io.fields import Marks
from partita.io.options import Options
from partita.io.parts import Part, count_line_ends, decoded, quoted
from partita.io.resources import on_threads
from partita.io.spans import LONGEST_LINE

_MOST_COLUMNS = 10_000_000
_HEAD_BYTES = 1 << 16
_SEPARATOR_LINE = re.compile(rb"sep=([,;\t|])", re.I)  # Excel's way to name the separator


@dataclass(frozen=True)
class Layout:
    sep: str
    width: int
    names: list[str] | None
    starts: list[int]  # for each part, the offset of its data
    ends_in_separator: bool  # whether the sample's last column has neither a name nor a value
    marks: Marks
    notes: list[Note] | None = None

    def column(self, index: int) -> str:
        name = self.names[index] if self.names and index < len(self.names) else ""
        return f"column {index + 1}" + (f" ({quoted(name)})" if name else "")


def find_layout(parts: list[Part], options: Options) -> Layout:
    heads = [_read_head(part, part.text_start(), options, options.skip or 0) for part in parts[:1]]
    heads += on_threads(lambda part: _later_head(part, heads[0], options), parts[1:])
    lead = next((index for index, head in enumerate(heads) if head.records), 0)  # Spark writes empty parts
    head, sep = heads[lead], options.sep
    declared = _SEPARATOR_LINE.fullmatch(head.records[0].text) if head.records else None
    if declared and sep in (None, declared[1].decode()):
        sep = declared[1].decode()
        head = heads[lead] = _read_head(head.part, head.start + head.records[0].stop, options)
        for index, other in enumerate(heads[lead + 1 :], lead + 1):
            if other.records and other.records[0].text == declared[0]:
                heads[index] = _read_head(other.part, other.start + other.records[0].stop, options)
    noted = note_records(head.records) if options.data_type == "frame" else []
    head = heads[lead] = replace(head, records=[record for record in head.records if record not in noted])
    sep = sep or _find_separator(head, options)
    is_guessed = options.finds_header and options.header is None
    options = replace(options, header=has_header(head, sep, options))
    check_title(head, sep, options)
    check_lower_header(head, sep, options)
    for other in heads[lead + 1 :] if is_guessed and not options.header else ():
        check_no_header(other, sep, options)

    starts = [each.start for each in heads]
    names, sample = None, list(islice((record for each in heads for record in each.records), SAMPLE_ROWS))
    if options.header and head.records:
        header = next((record for record in head.records if any(record.fields(sep))), head.records[0])
        names = header.fields(sep)
        starts[lead] += header.stop
        sample = [record for record in head.records if record.start > header.start]
        for index, other in enumerate(heads[lead + 1 :], lead + 1):
            header_end = again.stop if (again := repeated_header(other, names, sep, sample)) else 0
            starts[index] += header_end
            sample = sample or [record for record in other.records if record.start >= header_end]
        names = list(map(unescaped_name, names)) if options.escape_formulas else names
    width = sample[0].width(sep) if sample else len(names) if names else options.cols
    if width is None:
        raise PartitaError(f"{options.name} is empty")
    is_spare = bool(sample) and width > 1 and not any(r.text.rsplit(sep.encode())[-1].strip() for r in sample)
    if names is not None:
        width = _width_under_header(names, width, is_spare, options)
        is_spare = is_spare and not any(names[width - 1 :])
    if width > _MOST_COLUMNS:
        raise _too_wide(options.name)
    marks = _find_marks(sample, sep, options)
    if not noted:
        return Layout(sep, width, names, starts, is_spare, marks)
    starts[lead] = max(starts[lead], head.start + noted[-1].stop)
    if (notes := parse_notes(noted, sep, width)) is None:
        raise head.error(noted[0], f"the two #Meta lines do not describe {width} columns")
    return Layout(sep, width, names, starts, False, marks, notes)


def _too_wide(name: str) -> PartitaError:
    return PartitaError(f"{name} has more columns than CSV's limit of {_MOST_COLUMNS:,}; use another format")


def _later_head(part: Part, first: Head, options: Options) -> Head:
    """`skip` is for the first part, and for those that repeat its header as far down."""
    if options.skip and first.records:
        below = _read_head(part, part.text_start(), options, options.skip)
        if below.records and below.records[0].text == first.records[0].text:
            return below
    return _read_head(part, part.text_start(), options)


def _read_head(part: Part, start: int, options: Options, skip: int = 0) -> Head:
    separators = (options.sep,) if options.sep else COMMON_SEPARATORS
    size = _HEAD_BYTES >> 6  # short rows fill the sample sooner, and splitting them is slow
    while True:
        data = part.read(start, size)
        is_whole = len(data) < size
        skipped = sum(map(len, data.splitlines(keepends=True)[:skip])) if skip else 0
        is_last_try = size >= LONGEST_LINE
        has_rows = is_whole or ((b"\n" in data or b"\r" in data) and not data.isspace())
        found = split_records(data[skipped:] if has_rows else b"", separators, with_blank=False)
        records = [row for row in islice(found, SAMPLE_ROWS) if is_whole or skipped + row.stop < len(data)]
        if any(record.masked.count(sep.encode()) > _MOST_COLUMNS for record in records for sep in separators):
            raise _too_wide(part.name)
        if is_whole or len(records) >= (1 if is_last_try else SAMPLE_ROWS if size < _HEAD_BYTES else 3):
            break
        if is_last_try:
            raise PartitaError(f"{part.name}: no row ends within the limit of {LONGEST_LINE >> 20} MB")
        size *= 4
    if records:
        # The skipped lines are blanked rather than cut, so that a message has the right line.
        decoded(b"\n" * count_line_ends(data[:skipped]) + data[skipped:][: records[-1].stop], part.name)
    return Head(part, start + skipped, records)


def _find_separator(head: Head, options: Options) -> str:
    """The comma, unless a semicolon or a tab cuts the rows better."""
    records = _below_title(head.records, options)

    def merit(sep: str) -> tuple[int, bool]:
        widths = [record.width(sep) for record in records]
        return sum(width > 1 for width in widths), len(set(widths)) == 1

    if all(record.width(",") == options.cols for record in records):
        return ","
    if options.dec == "," and _is_one_column(records):
        return ";"
    tabs_are_padding = any(b",\t" in record.masked for record in records)
    other = ";" if tabs_are_padding else max((";", "\t"), key=merit)
    if options.data_type == "matrix":  # a number may hold a comma, but neither of the others
        return other if 2 * merit(other)[0] > len(records) and merit(other)[0] >= merit(",")[0] else ","
    if merit(other) == merit(",") == (len(records), True) and options.dec != ",":
        if all(is_lookalike(field) or not field for record in records for field in record.fields(other)):
            return other
        raise PartitaError(f"{options.name}: both ',' and {other!r} could separate the fields; set sep=")
    return other if merit(other)[0] == len(records) and merit(other) >= merit(",") else ","


def _below_title(records: list[Record], options: Options) -> list[Record]:
    """A title has no say in the separator, or the advice to skip it would count the wrong lines."""
    if options.skip is None and not options.described:
        for sep in ";\t":
            table = list(dropwhile(lambda record: record.width(sep) == 1, records))  # noqa: B023
            above = records[: len(records) - len(table)]
            is_even = len(table) > len(above) and len({record.width(sep) for record in table}) == 1
            has_comma_header = above and 1 < above[-1].width(",") == records[-1].width(",")
            if is_even and not has_comma_header:
                return table
    return records


def _is_one_column(records: list[Record]) -> bool:
    """Whether each line is one number or word, even if it has a comma."""
    return all(
        is_lookalike(record.text.decode().strip()) or max(map(record.width, COMMON_SEPARATORS)) == 1
        for record in records
    )


def _find_marks(sample: list[Record], sep: str, options: Options) -> Marks:
    """Decimal commas are the reason why spreadsheets save with semicolons, so there they need no option."""
    decimal = options.dec or ("," if options.thousands == "." else None)
    if decimal is None and sep == ";" and options.thousands != "," and not options.described:
        fields = [field for record in sample for field in record.fields(sep)]
        decimal = "," if shows_decimal_commas(fields) else None
    if decimal is None and options.decorated:  # commas between the fields, or the digits, speak for a point
        is_point = sep == "," or options.thousands == ","
        decimal = "." if is_point else evident_mark([record.fields(sep) for record in sample])
    marks = Marks(decimal or ".", options.thousands, decimal is not None)
    if marks.decimal == marks.thousands:
        raise PartitaError(f"{options.name}: dec and thousands must differ")
    return marks


def _width_under_header(names: list[str], width: int, is_spare: bool, options: Options) -> int:
    """The data's width where it may differ from the header's. Otherwise the rows must follow the header."""
    one_short = len(names) == width - 1 and (is_spare or is_apache_header(names))  # as SystemML on Spark
    ends_in_separator = len(names) == width + 1 and not names[-1]
    return width if one_short or ends_in_separator or width == options.cols else len(names)
