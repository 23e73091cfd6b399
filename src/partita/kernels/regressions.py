"""The normal equations of a small regression whose rows are gathered from a table, as in ALS."""

from __future__ import annotations

from typing import NamedTuple

from partita.kernels.ir import DOUBLE, Function

OVERRUN = 16  # doubles that it may read past the table's end, and write past the rank in both directions
_AHEAD = 16  # ratings


class NormalEquations(NamedTuple):
    """Adds some ratings to the lower triangle of a matrix, and to the right side, in blocks of registers.

    Its frame holds the rank and the doubles in a line of the matrix; then the addresses of the table, of each
    rating's int32 row in it, of the ratings, of the matrix, of the right side and of `alpha`.
    """

    implicit: bool

    def write(self, fn: Function) -> None:
        rank, stride, table, places, ratings, matrix, right, alpha = (fn.next_constant() for _ in range(8))
        height, offsets, last = fn.registers // 3, (0, fn.lanes * DOUBLE), fn.row + fn.rows - 1
        with fn.loop(0, rank, 2 * fn.lanes) as column, fn.loop(column, rank, height) as line:
            # Only the diagonal's block adds to the right side; the others add to a spare line after it.
            side = right + (line - column).min(1) * stride * DOUBLE
            lines = [*(matrix + (line + down) * stride * DOUBLE for down in range(height)), side]
            cells = [start + column * DOUBLE + offset for start in lines for offset in offsets]
            sums = [fn.load(cell) for cell in cells]
            with fn.loop(fn.row, fn.row + fn.rows, carry=sums) as k:
                row, later = (
                    table + fn.load_int(places + own * 4, 4) * rank * DOUBLE
                    for own in (k, (k + _AHEAD).min(last))
                )
                for offset in (0, 64):
                    fn.prefetch_ahead(later + column * DOUBLE, offset)
                plain = weighed = [fn.load(row + column * DOUBLE + offset) for offset in offsets]
                target = fn.broadcast(ratings + k * DOUBLE)
                if self.implicit:
                    confidence = target.intrinsic("fabs") * fn.broadcast(alpha)
                    weighed = [own * confidence for own in plain]
                    target = (target > 0.0).select(confidence + 1.0, 0.0)
                for down in range(height + 1):
                    factor = fn.broadcast(row + (line + down) * DOUBLE) if down < height else target
                    for place, own in enumerate(weighed if down < height else plain, 2 * down):
                        sums[place] = own.times_plus(factor, sums[place])
            for cell, total in zip(cells, sums, strict=True):
                fn.store(cell, total)
