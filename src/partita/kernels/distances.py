"""Distances from a panel of queries to many rows, register-blocked.

They are made from differences, so offsets cancel exactly, and a pair's result depends on nothing else.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from partita.kernels.ir import DOUBLE, Function, Int, Vector
from partita.kernels.lanes import transposed

PANEL = 32  # queries, one to a lane
WIDEST_VECTOR = 8
_HEIGHTS = 4, 2, 1  # rows at once; a lone row's additions wait for each other


class Distances(NamedTuple):
    """The sum of |difference| ** `power` for a power of 1 or 2; for infinity, the largest |difference|.

    Its frame holds the width, then the addresses of the transposed queries, of the rows, and of the result.
    That has lines of PANEL doubles: the least distances, the first rows that have them, and, if it
    `keeps_all`, the distances to each row.
    """

    power: float
    keeps_all: bool

    def write(self, fn: Function) -> None:
        width, panel, rows, result = (fn.next_constant() for _ in range(4))
        vectors = fn.registers // 8
        ends = [fn.row + fn.rows // height * height for height in _HEIGHTS]
        with fn.loop(0, PANEL * DOUBLE, vectors * fn.lanes * DOUBLE) as band:
            offsets = [band + vector * fn.lanes * DOUBLE for vector in range(vectors)]
            best = [fn.vector(math.inf)] * vectors + [fn.to_vector(fn.row)] * vectors
            for start, end, height in zip([fn.row, *ends], ends, _HEIGHTS, strict=False):
                with fn.loop(start, end, height, best) as first:
                    cells = [rows + (first + i) * width * DOUBLE for i in range(height)]
                    totals = iter(self._totals(fn, width, [panel + offset for offset in offsets], cells))
                    for i in range(height):
                        line = result + (first - fn.row + (i + 2)) * (PANEL * DOUBLE)
                        place = fn.to_vector(first + i)
                        for v, total in zip(range(vectors), totals, strict=False):
                            closer = total < best[v]
                            best[v] = closer.select(total, best[v])
                            best[vectors + v] = closer.select(place, best[vectors + v])
                            if self.keeps_all:
                                fn.store(line + offsets[v], total)
            for v, offset in enumerate(offsets):
                fn.store(result + offset, best[v])
                fn.store(result + offset + PANEL * DOUBLE, best[vectors + v])

    def _totals(self, fn: Function, width: Int, queries: list[Int], rows: list[Int]) -> list[Vector]:
        totals = [fn.vector(0.0)] * (len(rows) * len(queries))
        with fn.loop(0, width * DOUBLE, DOUBLE, totals) as column:
            lines = [fn.load(query + column * PANEL) for query in queries]
            for i, row in enumerate(rows):
                cell = fn.broadcast(row + column)
                for place, line in enumerate(lines, i * len(lines)):
                    totals[place] = self._with_term(totals[place], line - cell)
        return totals

    def _with_term(self, total: Vector, gap: Vector) -> Vector:
        if self.power == 2:
            return gap.times_plus(gap, total)
        size = gap.intrinsic("fabs")
        return total + size if self.power == 1 else (size > total).select(size, total)


class Transposed(NamedTuple):
    """Makes a panel of up to PANEL queries. The last one fills the lanes that are left.

    Its frame holds the width, then the addresses of the queries and of the panel, which has room for a
    multiple of WIDEST_VECTOR lines.
    """

    def write(self, fn: Function) -> None:
        width, queries, panel = (fn.next_constant() for _ in range(3))
        with fn.loop(0, PANEL, fn.lanes) as band:
            rows = [
                queries + (fn.row + (band + i).min(fn.rows - 1)) * width * DOUBLE for i in range(fn.lanes)
            ]
            with fn.loop(0, width, fn.lanes) as column:
                mask = fn.first_lanes(width - column)
                for row in rows:
                    fn.prefetch_ahead(row + column * DOUBLE)
                lines = transposed([fn.load(row + column * DOUBLE, mask) for row in rows])
                for j, line in enumerate(lines):
                    fn.store(panel + ((column + j) * PANEL + band) * DOUBLE, line)
