"""What stands above the data of a CSV file: a title, a header, or a row that could be either."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from partita.blocks.errors import PartitaError
from partita.io.csv.lookalikes import is_lookalike, is_placeholder
from partita.io.csv.records import Record, is_number
from partita.io.fields import MISSING_SPELLINGS
from partita.io.options import Options
from partita.io.parts import Part, count_line_ends, quoted

SAMPLE_ROWS = 50
_WORD = re.compile(r"[^\W\d]{2}")
_DIGIT = re.compile(r"\d")
_YEARS = range(1900, 2100)
_LONGEST_CHANCE_COUNT = 4  # a first row of data may well be 0,1,2,3
_MOST_ROWS_ABOVE = 10
_EITHER = "set header=TRUE if it does, or header=FALSE if it is data"

Texts = list[bool | None]  # for each field, whether it is text rather than a number; None for a gap


@dataclass(frozen=True)
class Head:
    """The first rows of a part that are not blank."""

    part: Part
    start: int
    records: list[Record]

    def error(self, record: Record, problem: str) -> PartitaError:
        return PartitaError(f"{self.part.name}, row {self.line(record)}: {problem}")

    def line(self, record: Record) -> int:
        return count_line_ends(self.part.read(0, self.start + record.start)) + 1

    def filled(self, sep: str) -> list[Record]:
        """Without the rows of empty fields."""
        return [record for record in self.records if record.text.strip(b' \t"' + sep.encode())]


def _is_text(field: str, missing: tuple[str, ...] = ()) -> bool | None:
    if not field or field in MISSING_SPELLINGS or field in missing:
        return None
    if is_number(field):
        return False
    return None if is_placeholder(field) else not is_lookalike(field)


def is_word(field: str) -> bool:
    """Whether it is text and nothing else: not a number, a boolean or a gap, however spelled."""
    field = field.strip()
    return bool(_is_text(field)) and field.lower() not in ("true", "false")


def _texts(record: Record, sep: str, missing: tuple[str, ...] = ()) -> Texts:
    return [_is_text(field, missing) for field in record.fields(sep)]


def _text_above_numbers(row: Texts, below: list[Texts]) -> int:
    """In how many columns."""
    columns = ({other[j] for other in below if j < len(other)} for j, text in enumerate(row) if text)
    return sum(False in column and True not in column for column in columns)


def has_header(head: Head, sep: str, options: Options) -> bool:
    """A table finds its header. DML's `read` takes none unasked, but does not pass one off as data."""
    if options.header is not None or options.described or not (records := head.filled(sep)):
        return bool(options.header)
    if _counts_columns(records, sep):
        raise head.error(records[0], f"these numbers count up, so they may name the columns; {_EITHER}")
    if not options.finds_header and (options.data_type == "matrix" or options.schema):
        return False  # text where a number belongs is an error later
    first, *below = [_texts(record, sep, options.naStrings) for record in records]
    if not options.finds_header:
        if False not in first and len(below) > 1 and _text_above_numbers(first, below):
            raise head.error(records[0], f"this row seems to name the columns; {_EITHER}")
        return False
    if True not in first:
        return False
    if False not in first:
        if not _text_above_numbers(first, below) and _is_like_data(records, sep, first, below):
            raise head.error(records[0], f"this row is like those below, but may name the columns; {_EITHER}")
        return True
    if not any(text and not any(row[j : j + 1] == [True] for row in below) for j, text in enumerate(first)):
        return False
    numbers = [field for field, text in zip(records[0].fields(sep), first, strict=True) if text is False]
    if len(numbers) > first.count(True) and not _rise(numbers):
        raise head.error(records[0], f"this row has numbers, but its text may name the columns; {_EITHER}")
    return True


def _is_like_data(records: list[Record], sep: str, first: Texts, below: list[Texts]) -> bool:
    """Whether a first row of text has a gap above numbers, or fields that recur below, digits aside."""
    names, *rows = [[_DIGIT.sub("0", field) for field in record.fields(sep)] for record in records]
    gaps: Texts = [text is None for text in first]
    gaps[0] = gaps[0] and bool(names[0])  # pandas' index has no name
    recurring = {j for row in rows for j, field in enumerate(row[: len(names)]) if field == names[j]}
    return bool(_text_above_numbers(gaps, below)) or 2 * sum(bool(first[j]) for j in recurring) >= len(names)


def _rise(fields: list[str], most: float = float("inf")) -> bool:
    """Whether they are whole numbers that go up, by steps of at most this."""
    is_whole = all(field.isdecimal() and len(field) < 19 for field in fields)
    return is_whole and all(0 < right - left <= most for left, right in pairwise(map(int, fields)))


def _counts_columns(records: list[Record], sep: str) -> bool:
    """pandas names columns 0, 1, 2, after an index with no name, and people name them by years."""
    first = records[0].fields(sep)
    numbers = list(filter(is_number, first))
    if len(records) < 2 or not numbers or not _rise(numbers, 1):
        return False
    if first == ["", *numbers] and numbers[0] == "0":
        return all(record.fields(sep)[0] for record in records[1:])
    if len(numbers) < 3:
        return False
    below = list(filter(is_lookalike, records[1].fields(sep)))
    if numbers[0] != "0":
        return int(numbers[0]) in _YEARS and not _rise(below, 1)
    fractions = sum(not field.removeprefix("-").isdecimal() for field in below)
    return 2 * fractions > len(numbers) or (len(numbers) > _LONGEST_CHANCE_COUNT and not _rise(below, 1))


def repeated_header(head: Head, names: list[str], sep: str, sample: list[Record]) -> Record | None:
    """Apache puts the header in the first part alone, Spark and Dask in every part."""
    first = next(iter(head.filled(sep) or head.records), None)
    if first is None or (fields := first.fields(sep)) == names:
        return first
    if sorted(fields) == sorted(names):
        raise head.error(first, "this part has its columns in another order than the first part")
    shared = {field for field in fields if field and not is_number(field)}.intersection(names)
    in_place = (name for name, field in zip(names, fields, strict=False) if name.lower() == field.lower())
    has_numbers = all(False in _texts(record, sep) for record in sample[:3] or [first])
    if (
        2 * len(shared) >= max(3, len(names))
        or any(map(_WORD.search, in_place))
        or (has_numbers and all(_texts(first, sep)))
    ):
        raise head.error(first, "this part names other columns than the first part")
    return None


def check_title(head: Head, sep: str, options: Options) -> None:
    """Refuse a lone cell above full rows: it could pass for a header, or hide the table's width."""
    records = head.filled(sep)
    if options.skip is not None or options.described or len(records) < 2:
        return
    title, *beside = first = records[0].fields(sep)
    has_words = _WORD.search(title) and not is_apache_header(first)
    if not has_words or any(beside) or (beside and not options.header):
        return
    width = records[-1].width(sep)
    table = next((row for row in records if row.width(sep) == width and any(row.fields(sep)[1:])), None)
    if table is not None:
        raise head.error(
            records[0],
            f"{quoted(title)} stands alone above {width} columns. If it is a title, set "
            f"skip={head.line(table) - 1} to start at row {head.line(table)}; if not, set skip=0",
        )


def check_lower_header(head: Head, sep: str, options: Options) -> None:
    """Refuse names or units below a table's first row, which would turn its numbers into text."""
    if options.skip is not None or options.schema or not options.finds_header or options.data_type != "frame":
        return
    records = head.filled(sep)[1:]
    for place, record in enumerate(records[:-2][:_MOST_ROWS_ABOVE]):
        if False in (row := _texts(record, sep, options.naStrings)):
            continue
        below = [_texts(other, sep, options.naStrings) for other in records[place + 1 :]]
        # Further down, one such field is more likely a stray word.
        if _text_above_numbers(row, below) > min(place, 1):
            raise head.error(
                record,
                "this row has text where numbers follow. If it holds names or units, remove it, or set "
                f"skip={head.line(record) - 1} to make it the header; if it is data, set skip=0",
            )


def check_no_header(head: Head, sep: str, options: Options) -> None:
    """Refuse a header in a later part of a table whose first part was found to have none."""
    records = head.filled(sep)
    if records and all(first := _texts(records[0], sep, options.naStrings)):
        below = [_texts(record, sep, options.naStrings) for record in records[1:]]
        if _text_above_numbers(first, below):
            problem = "this part seems to name its columns, but the first does not"
            raise head.error(records[0], f"{problem}; remove the row, or set header=FALSE if it is data")


def is_apache_header(names: list[str]) -> bool:
    return all(name in ("", f"C{index + 1}") for index, name in enumerate(names))
