"""Matrix Market: a banner, comments, a size line, then cells or columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, Shape, from_cells, shape_text
from partita.io.batches import Band
from partita.io.cells import read_cells, write_cells
from partita.io.options import Options
from partita.io.parts import Part, quoted
from partita.io.patches import CELL_BYTES, Cells, Remark, joined_cells
from partita.io.reading import PatchReader
from partita.io.resources import on_threads
from partita.io.spans import Chunk, Span, Spread, chunks_of, cut_spans
from partita.io.tokens import Tokens, without_comments

_MIRROR_SIGNS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
_BANNER = re.compile(
    r"%%matrixmarket matrix (coordinate|array) (real|double|integer|unsigned-integer|pattern|complex) "
    f"({'|'.join(_MIRROR_SIGNS)})"
)
_SIZE_LINE = re.compile(rb"(?<![^\r\n])[ \t]*+[^%\s][^\r\n]*")


class _Header(NamedTuple):
    listed: int | None  # the number of cells in the coordinate layout; None for an array
    with_values: bool
    mirror_sign: int
    shape: Shape
    end: int


def plan_matrix(parts: list[Part], options: Options) -> PatchReader:
    header = _read_header(parts[0])
    options.check_shape(header.shape)
    return (_Array if header.listed is None else _Coordinates)(parts, options, header)


def _read_header(part: Part) -> _Header:
    def refuse(problem: str) -> PartitaError:
        return PartitaError(f"{part.name}: {problem}")

    first_line = b"".join(part.read(part.text_start(), 1024).splitlines()[:1]).decode(errors="replace")
    banner = _BANNER.fullmatch(" ".join(first_line.lower().split()))
    if not banner:
        raise refuse(
            f"line 1 is {quoted(first_line)}, not like '%%MatrixMarket matrix coordinate real general'"
        )
    layout, field, symmetry = banner.groups()
    if field == "complex" or (layout, field) == ("array", "pattern"):
        raise refuse(f"a matrix of kind '{layout} {field}' cannot be read")
    for chunk in Span(part, part.text_start()).chunks(1 << 16):
        if line := _SIZE_LINE.search(chunk.read()):
            break
    else:
        raise refuse("the size line is missing")
    names = ["rows", "columns", "cells"] if layout == "coordinate" else ["rows", "columns"]
    words = line[0].split()
    if len(words) != len(names) or not all(word.isdigit() and len(word) < 16 for word in words):
        raise refuse(f"the size line is {quoted(line[0].decode(errors='replace'))}, not '{' '.join(names)}'")
    rows, cols, *listed = map(int, words)
    if symmetry != "general" and rows != cols:
        raise refuse(f"a {symmetry} matrix must be square, not {shape_text((rows, cols))}")
    count = listed[0] if listed else None
    return _Header(count, field != "pattern", _MIRROR_SIGNS[symmetry], (rows, cols), chunk.start + line.end())


class _Reader(PatchReader):
    def __init__(self, parts: list[Part], options: Options, header: _Header) -> None:
        super().__init__(parts, options)
        self.header, self.shape, self.listed = header, header.shape, header.listed
        least = header.shape[0] * (header.shape[1] - 1) // 2 if header.listed is None else header.listed
        self.check_could_hold(least, "or more values that its size line announces")

    def _spans(self, count: int, spread: Spread) -> list[Span]:
        starts = [self.header.end, *(part.text_start() for part in self.parts[1:])]
        return cut_spans(self.parts, starts, count, spread)

    def _mirrored(self, cells: Cells) -> Iterator[Cells]:
        if self.header.mirror_sign:
            rows, cols, values = cells.take(cells.rows != cells.cols)
            yield Cells(cols, rows, self.header.mirror_sign * values)

    def _check_count(self, found: int, announced: int | None) -> None:
        if found != announced:
            raise PartitaError(
                f"{self.options.name} has {found:,} values, but its size line announces {announced:,}"
            )


class _Seen(NamedTuple):
    """What some lines of cells show. `suspects` has the first above the diagonal and the first on it."""

    cells: int
    has_lower: bool = False
    suspects: Sequence[tuple[int, int]] = ()


class _Coordinates(_Reader):
    may_be_sparse = True

    def likely_bytes(self) -> float:
        cells = (self.listed or 0) * (2 if self.header.mirror_sign else 1)
        return max(super().likely_bytes(), CELL_BYTES * cells)

    def pieces(self, count: int, spread: Spread) -> list[Span]:
        return self._spans(count, spread)

    def patches(self, pieces: Sequence[Span]) -> Iterator[Cells | Remark]:
        for cells in read_cells(pieces, self.shape, self.header.with_values):
            yield cells
            yield from self._mirrored(cells)
            yield Remark(self._seen(cells))

    def _seen(self, cells: Cells) -> _Seen:
        rows, cols, values = cells
        if not self.header.mirror_sign:
            return _Seen(len(values))
        on_diagonal = (rows == cols) & (values != 0) & (self.header.mirror_sign < 0)
        firsts = sorted(int(found.argmax()) for found in (rows < cols, on_diagonal) if found.any())
        return _Seen(len(values), bool((rows > cols).any()), [(int(rows[i]), int(cols[i])) for i in firsts])

    def band(self, patches: Iterator[Cells], top: int, bottom: int) -> tuple[Block, None]:
        return from_cells((bottom - top, self.shape[1]), *joined_cells(patches, top)), None

    def settle(self, remarks: Sequence[_Seen], notes: Sequence[None]) -> None:
        self._check_count(sum(seen.cells for seen in remarks), self.listed)
        # Some writers list the upper triangle. With both, mirroring could count a cell twice.
        has_lower = any(seen.has_lower for seen in remarks)
        for row, col in (cell for seen in remarks for cell in seen.suspects):
            if has_lower or row == col:
                raise PartitaError(
                    f"{self.options.name} lists row {row + 1}, column {col + 1}, outside the triangle that "
                    "its banner's symmetry allows"
                )


class _Run(NamedTuple):
    span: Span
    before: int | None  # the number of values above it; None where its reader has counted them

    @property
    def part(self) -> Part:
        return self.span.part

    @property
    def weight(self) -> float:
        return self.span.weight


class _Array(_Reader):
    """Values go column by column, so only their number says where a span's belong."""

    def pieces(self, count: int, spread: Spread) -> list[_Run]:
        spans = self._spans(count, spread)
        if count == 1:
            return [_Run(span, None) for span in spans]
        return list(map(_Run, spans, accumulate(spread(_count_values, spans), initial=0)))

    def _column_starts(self, columns: Any) -> Any:
        """How many values come before these columns."""
        rows, sign = self.shape[0], self.header.mirror_sign
        return columns * (rows - (sign < 0)) - abs(sign) * columns * (columns - 1) // 2

    def patches(self, pieces: Sequence[_Run]) -> Iterator[Cells | Remark]:
        first = done = (pieces[0].before or 0) if pieces else 0
        sign, total = self.header.mirror_sign, self._column_starts(self.shape[1])
        starts = self._column_starts(np.arange(self.shape[1] * abs(sign)))
        for values in on_threads(_values, chunks_of(piece.span for piece in pieces)):
            places = np.arange(done, min(done + len(values), total))
            done += len(values)
            if sign:
                cols = np.searchsorted(starts, places, "right") - 1
                rows = places - starts[cols] + cols + (sign < 0)
            else:
                cols, rows = np.divmod(places, max(1, self.shape[0]))
            cells = Cells(rows, cols, values[: len(places)])
            yield from (cells, *self._mirrored(cells))
        yield Remark(done - first)

    def band(self, patches: Iterator[Cells], top: int, bottom: int) -> tuple[Dense, None]:
        matrix = np.zeros((bottom - top, self.shape[1]))
        for rows, cols, values in patches:
            matrix[rows - top, cols] = values
        return matrix, None

    def settle(self, remarks: Sequence[int], notes: Sequence[None]) -> None:
        self._check_count(sum(remarks), self._column_starts(self.shape[1]))


def _tokens(chunk: Chunk) -> Tokens:
    return Tokens(chunk, without_comments(chunk.read(), b"%"))


def _values(chunk: Chunk) -> Dense:
    return _tokens(chunk).numbers()


def _count_values(span: Span) -> int:
    return sum(len(_tokens(chunk).starts) for chunk in span.chunks())


def write_matrix(band: Band, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    if band.announced is not None:
        size = f"{options.rows} {options.cols} {options.nnz}"
        stream.write(f"%%MatrixMarket matrix coordinate real general\n{size}\n".encode())
    write_cells(band, stream)
    return {}
