"""Lines of numbers between blanks, cut and parsed a chunk at a time with no loop over the lines."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense
from partita.io.arrow import slices
from partita.io.fields import BadField, parse_numbers
from partita.io.spans import Chunk


def without_comments(data: bytes, mark: bytes) -> bytes:
    """Line ends are kept, so that line numbers hold."""
    return re.sub(re.escape(mark) + rb"[^\r\n]*", b" ", data) if mark in data else data


class Tokens:
    """The numbers in `data`, which is `chunk` after any replacements that keep its lines.

    `counts` has the number of tokens on each line that is not blank, and `firsts` the first one's index.
    """

    def __init__(self, chunk: Chunk, data: bytes, separators: bytes = b"") -> None:
        if not data.isascii():
            chunk.decoded(data)
        self._chunk = chunk
        self._data = b"\n" + data + b"\n"
        self.bytes = np.frombuffer(self._data, np.uint8)
        line_end = (self.bytes == ord("\n")) | (self.bytes == ord("\r"))
        gap = line_end.copy()
        for separator in b" \t" + separators:
            gap |= self.bytes == separator
        self._edges = np.flatnonzero(gap[1:] != gap[:-1]) + 1
        self.starts, self.stops = self._edges[0::2], self._edges[1::2]
        before_line_end = np.searchsorted(self.starts, np.flatnonzero(line_end))
        counts = np.diff(before_line_end)
        self.counts, self.firsts = counts[counts > 0], before_line_end[:-1][counts > 0]

    def numbers(self) -> Dense:
        if not len(self.starts):
            return np.empty(0)
        # The edges cut the text into tokens and gaps by turns. As nulls, the gaps are not parsed.
        is_token = np.zeros(len(self._edges) - 1, dtype=bool)
        is_token[::2] = True
        try:
            return parse_numbers(slices(self._data, self._edges, is_token))[::2]
        except BadField as bad:
            raise self.error(bad.index // 2, bad.problem) from None

    def table(self, names: tuple[str, ...]) -> Dense:
        """The numbers as rows, each line having one for every name."""
        ragged = self.counts != len(names)
        if ragged.any():
            line = int(ragged.argmax())
            raise self.error(
                int(self.firsts[line]) + min(int(self.counts[line]) - 1, len(names)),
                f"expected '{' '.join(names)}' with blanks between, but found {self.counts[line]} field(s)",
            )
        return self.numbers().reshape(-1, len(names))

    def error(self, token: int, problem: str) -> PartitaError:
        line = self._chunk.line_after(self._data[1 : self.starts[token]])
        field = token - self.firsts[np.searchsorted(self.firsts, token, "right") - 1] + 1
        return PartitaError(f"{self._chunk.part.name}, line {line}, field {field}: {problem}")


def outside(indexes: Dense, first: int, last: int) -> NDArray[Any]:
    """Which of the numbers are not whole, or not in the range."""
    return ~((indexes >= first) & (indexes <= last) & (indexes == np.floor(indexes)))
