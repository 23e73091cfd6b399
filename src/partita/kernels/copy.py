"""Copying a band of columns from one tile to another."""

from __future__ import annotations

from typing import NamedTuple

from partita.kernels.ir import DOUBLE, Function
from partita.kernels.stage import RESULT, Call


class CopyColumns(NamedTuple):
    single: bool

    def write(self, fn: Function) -> None:
        source, result = fn.next_operand(), fn.next_operand()
        cols, source_offset, source_width, result_offset, result_width = (
            fn.next_constant() for _ in range(5)
        )
        whole = cols // fn.lanes * fn.lanes
        tail = fn.first_lanes(cols - whole)
        with fn.loop(0, fn.rows) as row:
            read = source + (row * source_width + source_offset) * DOUBLE
            written = result + (row * result_width + result_offset) * DOUBLE
            if self.single:
                fn.store_first(written, fn.broadcast(read))
            else:
                for start, stop, mask in ((fn.integer(0), whole, None), (whole, cols, tail)):
                    with fn.loop(start, stop, fn.lanes) as col:
                        fn.prefetch_ahead(read + col * DOUBLE)
                        fn.store(written + col * DOUBLE, fn.load(read + col * DOUBLE, mask), mask)


def copy_columns(operand: int, cols: int, source: tuple[int, int], result: tuple[int, int]) -> Call:
    """`source` and `result` each give the band's first column and the width of the whole tile."""
    return Call(CopyColumns(cols == 1), (operand, RESULT), (cols, *source, *result))
