"""Which empty rows and columns of a CSV file are data. Only the whole input can tell."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.io.csv.chunks import ChunkParser


class Blanks(NamedTuple):
    """The rows of a partition whose fields are all empty."""

    rows: int
    bits: NDArray[np.uint8] | None = None

    @classmethod
    def of(cls, masks: Sequence[NDArray[np.bool_]]) -> Blanks:
        blank = np.concatenate([np.zeros(0, dtype=bool), *masks])
        return cls(len(blank), np.packbits(blank) if blank.any() else None)

    def mask(self) -> NDArray[np.bool_]:
        if self.bits is None:
            return np.zeros(self.rows, dtype=bool)
        return np.unpackbits(self.bits, count=self.rows).astype(bool)

    def kept(self) -> int:
        return self.rows - (0 if self.bits is None else int(np.bitwise_count(self.bits).sum()))


def may_drop_last_column(parser: ChunkParser) -> bool:
    """A separator at the end of every line makes no column, unless empty fields are known to be data."""
    layout, options = parser.layout, parser.options
    return layout.ends_in_separator and not parser.fills and options.cols != layout.width


def dropped_rows(
    partitions: Sequence[Blanks], parser: ChunkParser, kinds: Sequence[str] = ()
) -> list[Blanks]:
    """The empty rows that are not data: those that spreadsheets leave between rows and at the end.

    A stated size, or `fill`, says otherwise. `kinds` are a frame's column types.
    """
    tops = list(accumulate((blanks.rows for blanks in partitions), initial=0))
    count = _kept_from_top(partitions, tops, parser, kinds)
    return [
        blanks
        if blanks.bits is None
        else Blanks.of([blanks.mask() & (np.arange(blanks.rows) >= count - top)])
        for blanks, top in zip(partitions, tops, strict=False)
    ]


def _kept_from_top(
    partitions: Sequence[Blanks], tops: list[int], parser: ChunkParser, kinds: Sequence[str]
) -> int:
    """The number of rows among which even empty ones are data."""
    options, is_one_column = parser.options, parser.layout.width == 1
    with_values = sum(blanks.kept() for blanks in partitions)
    if with_values in (options.rows, tops[-1]):
        return 0
    placed = list(zip(partitions, tops, strict=False))
    ends = (
        top + blanks.rows - int(blanks.mask()[::-1].argmin()) for blanks, top in placed[::-1] if blanks.kept()
    )
    count = max(options.rows or 0, next(ends, 0))
    is_unsized_table = options.rows is None and not is_one_column
    if is_unsized_table and parser.fills:
        count = tops[-1]
    first = next(top + int(blanks.mask().argmax()) for blanks, top in placed if blanks.bits is not None)
    if first >= count or not math.isnan(parser.empty):
        return count
    place = f"{options.name}: row {first + 1:,} of the data is empty"
    if is_unsized_table and not parser.fills and options.fill is not False:
        # pandas writes a row of missing values just as a spreadsheet writes a row that is only a space.
        keeping = f"set rows={count} to read such rows as missing values, or rows={with_values} to skip them"
        warnings.warn(f"{place}, and is skipped; {keeping}", stacklevel=1)
        return 0
    skipping = f"set rows={with_values} to skip such rows"
    if options.fill is False and "" not in options.naStrings:
        raise PartitaError(f"{place}, and fill=FALSE; {skipping}")
    if unfit := [kind for kind in kinds if not kind.startswith(("FP", "STRING"))]:
        raise PartitaError(f"{place}, and {unfit[0]} has no missing value; set default=, or {skipping}")
    if options.rows is None and not parser.fills and is_one_column:  # a stray line end, or a missing value
        raise PartitaError(f"{place}; {skipping}, or rows={count} to read them as missing values")
    return count
