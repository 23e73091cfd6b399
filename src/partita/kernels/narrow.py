"""One loop for work on matrices of a few columns.

A vector holds one column of several rows, so no lane is wasted on a short row. Broadcasting, summaries
of rows, and taking or joining columns are then only a choice of registers.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from partita.kernels.ir import DOUBLE, Function, Int, Vector
from partita.kernels.lanes import transposed

Columns = list[Vector]
Combine = Callable[..., Vector]

_MERGED_UP_TO = 5  # columns; for more, transposing squares takes fewer shuffles


class Source(enum.Enum):
    TILE = enum.auto()
    PARAMETER = enum.auto()  # one row
    POSITIONS = enum.auto()  # no memory: the operand's "address" is the number of the tile's first cell


class Form(NamedTuple):
    """`function(columns of each argument, *settings)`. Values are numbered: the reads, then the forms."""

    function: Callable[..., Columns]
    arguments: tuple[int, ...]
    settings: tuple[Any, ...] = ()


def by_cell(operands: list[Columns], function: Combine, width: int) -> Columns:
    spread = [operand * (width // len(operand)) for operand in operands]
    # Columns that are the same registers, as in a broadcast, are computed once.
    done: dict[tuple[int, ...], Vector] = {}
    for cells in zip(*spread, strict=True):
        if (key := tuple(map(id, cells))) not in done:
            done[key] = function(*cells)
    return [done[tuple(map(id, cells))] for cells in zip(*spread, strict=True)]


def along_rows(operands: list[Columns], combine: Combine, identity: float) -> Columns:
    (columns,) = operands
    columns = [combine(columns[0].function.vector(identity), columns[0]), *columns[1:]]
    while len(columns) > 1:
        columns = [reduce(combine, columns[i : i + 2]) for i in range(0, len(columns), 2)]
    return columns


def joined(operands: list[Columns]) -> Columns:
    return [column for operand in operands for column in operand]


def some_columns(operands: list[Columns], start: int, stop: int) -> Columns:
    return operands[0][start:stop]


class Output(NamedTuple):
    """A value that is stored, or with `combine` folded into an accumulator of one vector a column."""

    value: int
    combine: Combine | None = None


class Narrow(NamedTuple):
    """Its operands are the reads, each with its width, and then the outputs."""

    reads: tuple[tuple[Source, int], ...]
    forms: tuple[Form, ...]
    outputs: tuple[Output, ...]

    def write(self, fn: Function) -> None:
        sources = [fn.next_operand() for _ in self.reads]
        results = [fn.next_operand() for _ in self.outputs]
        whole = fn.rows // fn.lanes * fn.lanes
        with fn.loop(
            0, 2
        ) as last:  # the whole vectors and then the rest share their code, which compiles sooner
            rest = last * (fn.rows - whole)
            rows = _Rows(fn, rest + (fn.integer(1) - last) * fn.lanes)
            with fn.loop(last * whole, whole + rest, fn.lanes) as first:
                pairs = zip(self.reads, sources, strict=True)
                values = [rows.read(source, width, address, first) for (source, width), address in pairs]
                for form in self.forms:
                    values.append(form.function([values[i] for i in form.arguments], *form.settings))
                for (value, combine), result in zip(self.outputs, results, strict=True):
                    if combine is None:
                        rows.store(result + first * (len(values[value]) * DOUBLE), values[value])
                    else:
                        rows.accumulate(result, values[value], combine)


class _Rows:
    """Moves a vector's worth of rows between memory and columns. Only the first `filled` of them exist."""

    def __init__(self, fn: Function, filled: Int) -> None:
        self.fn = fn
        # Written here, before the loop, since nothing would move them out of it.
        self._offsets = [(filled - 1).min(row) * DOUBLE for row in range(fn.lanes)]
        self._masks = {
            (width, vector): fn.first_lanes(filled * width - vector * fn.lanes)
            for width in range(1, _MERGED_UP_TO + 1)
            for vector in range(width)
        }

    def _lines(self, address: Int, width: int) -> list[Int]:
        """Each row's address. The last row stands in for those that are missing."""
        return [address + offset * width for offset in self._offsets]

    def read(self, source: Source, width: int, address: Int, first: Int) -> Columns:
        fn, lanes = self.fn, self.fn.lanes
        if source is Source.PARAMETER:
            return [fn.broadcast(address + col * DOUBLE) for col in range(width)]
        if source is Source.POSITIONS:
            corner = fn.to_vector(address + first * width)
            return [
                corner + fn.vector([float(row * width + col) for row in range(lanes)]) for col in range(width)
            ]
        address += first * (width * DOUBLE)
        for line in range(0, width * lanes * DOUBLE, 64):
            fn.prefetch_ahead(address + line)
        if width <= _MERGED_UP_TO:
            vectors = [fn.load(address + i * lanes * DOUBLE, self._masks[width, i]) for i in range(width)]
            return [_picked(vectors, [row * width + col for row in range(lanes)]) for col in range(width)]
        lines, columns = self._lines(address, width), []
        for left in range(0, width, lanes):
            square = [fn.load(line + left * DOUBLE, fn.first_lanes(width - left)) for line in lines]
            columns += transposed(square)[: width - left]
        return columns

    def store(self, address: Int, columns: Columns) -> None:
        fn, lanes, width = self.fn, self.fn.lanes, len(columns)
        if width <= _MERGED_UP_TO:
            for i in range(width):
                places = [cell % width * lanes + cell // width for cell in range(i * lanes, (i + 1) * lanes)]
                fn.store(address + i * lanes * DOUBLE, _picked(columns, places), self._masks[width, i])
            return
        lines = self._lines(address, width)
        for left in range(0, width, lanes):
            square = transposed((columns[left : left + lanes] + [columns[left]] * lanes)[:lanes])
            for line, cells in reversed(
                list(zip(lines, square, strict=True))
            ):  # a real row overwrites stand-ins
                fn.store(line + left * DOUBLE, cells, fn.first_lanes(width - left))

    def accumulate(self, address: Int, columns: Columns, combine: Combine) -> None:
        present: Any = self._masks[1, 0]
        for col, cells in enumerate(columns):
            total = self.fn.load(place := address + col * self.fn.lanes * DOUBLE)
            self.fn.store(place, present.select(combine(total, cells), total))


def _picked(vectors: list[Vector], places: list[int]) -> Vector:
    """The vector of the given lanes, counted through all of `vectors`."""
    lanes = len(places)
    first, *others = sorted({place // lanes for place in places})
    result, where = vectors[first], [place % lanes for place in places]
    for other in others:
        choice = [
            lanes + place % lanes if place // lanes == other else at
            for place, at in zip(places, where, strict=True)
        ]
        result = result.shuffle(vectors[other], choice)
        where = list(range(lanes))
    return result if where == list(range(lanes)) else result.shuffle(result, where)
