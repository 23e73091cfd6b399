"""Convolution and pooling on a group of images, with one image in each lane of a vector.

So every lane works whatever the sizes, strides and channels, and no window is ever copied. Geometry comes
as tables of byte offsets, which lets one compiled kernel serve every layer. A table that is padded to whole
blocks is padded with the offset of a spare cell at the end of its buffer.
"""

from __future__ import annotations

from typing import NamedTuple

from partita.kernels.ir import DOUBLE, Function, Int, Vector
from partita.kernels.lanes import transposed

BLOCK_HEIGHT = 4
_TERMS_AT_ONCE = 256  # what a block reads for so many stays in cache for the next block


def block_width(registers: int) -> int:
    """Each column takes a register for each row and one for its operand; the rows' operands share one."""
    return (registers - 1) // (BLOCK_HEIGHT + 1)


def _entry(fn: Function, table: Int, index: Int) -> Int:
    return fn.load_int(table + index * DOUBLE)


def _sum_of_lanes(fn: Function, vector: Vector) -> Vector:
    span = fn.lanes
    while span := span // 2:
        vector += vector.shuffle(vector, [lane ^ span for lane in range(fn.lanes)])
    return vector


class Interleave(NamedTuple):
    """Moves each column of a group's rows to the vector that a table names, or `back`.

    Lanes that have no row get zeros. Moving back leaves zeros, so that the next group can add to them.
    """

    back: bool

    def write(self, fn: Function) -> None:
        matrix, width = fn.next_constant(), fn.next_constant()
        buffer, table = fn.next_constant(), fn.next_constant()
        rows = [matrix + (fn.row + (fn.rows - 1).min(lane)) * width * DOUBLE for lane in range(fn.lanes)]
        whole, present = width // fn.lanes * fn.lanes, fn.first_lanes(fn.rows)
        assert present is not None
        for start, stop, mask in (
            (fn.integer(0), whole, None),
            (whole, width, fn.first_lanes(width - whole)),
        ):
            with fn.loop(start, stop, fn.lanes) as col:
                cells = [row + col * DOUBLE for row in rows]
                places = [buffer + _entry(fn, table, col + lane) for lane in range(fn.lanes)]
                if self.back:
                    values = transposed([fn.load(place) for place in places])
                    for place in places:
                        fn.store(place, fn.vector(0.0))
                    # Lanes with no row are aimed at the last one, whose own lane must come after them.
                    for cell, value in reversed(list(zip(cells, values, strict=True))):
                        fn.store(cell, value, mask)
                else:
                    values = transposed([fn.load(cell, mask) for cell in cells])
                    for place, value in zip(places, values, strict=True):
                        fn.store(place, present.select(value, 0.0))


class WindowProducts(NamedTuple):
    """result[row_targets[i] + column_targets[j]] += sum over t of left[i, t] * right[columns[j] + terms[t]].

    `left` is packed as (block of rows, term, row in block). It holds numbers, and `result` vectors; or if
    `across_images` it holds vectors, and `result` the sums of their lanes.
    """

    across_images: bool

    def write(self, fn: Function) -> None:
        left, right, result, spare = (fn.next_constant() for _ in range(4))
        row_targets, column_targets, columns, terms = (fn.next_constant() for _ in range(4))
        row_count, column_count, term_count = (fn.next_constant() for _ in range(3))
        width = block_width(fn.registers)
        read, size = (fn.load, fn.lanes * DOUBLE) if self.across_images else (fn.broadcast, DOUBLE)
        with (
            fn.loop(0, term_count, _TERMS_AT_ONCE) as first,
            fn.loop(0, column_count, width) as j,
            fn.loop(0, row_count, BLOCK_HEIGHT) as i,
        ):
            corners = [right + _entry(fn, columns, j + column) for column in range(width)]
            panel = left + i * term_count * size
            totals = [fn.vector(0.0)] * (BLOCK_HEIGHT * width)
            with fn.loop(first, (first + _TERMS_AT_ONCE).min(term_count), 1, totals) as t:
                offset, line = _entry(fn, terms, t), panel + t * (BLOCK_HEIGHT * size)
                cells = [fn.load(corner + offset) for corner in corners]
                for row in range(BLOCK_HEIGHT):
                    factor = read(line + row * size)
                    for place, cell in enumerate(cells, row * width):
                        totals[place] = factor.times_plus(cell, totals[place])
            sums, offsets = iter(totals), [_entry(fn, column_targets, j + column) for column in range(width)]
            for row in range(BLOCK_HEIGHT):
                start = _entry(fn, row_targets, i + row)
                for offset in offsets:
                    target = result + (start + offset).min(spare)
                    if self.across_images:
                        fn.store_first(target, fn.broadcast(target) + _sum_of_lanes(fn, next(sums)))
                    else:
                        fn.store(target, fn.load(target) + next(sums))


class Pool(NamedTuple):
    """The largest or the mean of each window. If `back`, adds each window's gradient to its cells' instead.

    The gradient of a maximum goes to the first cell that equals it; that of NaN, to the last cell.
    """

    largest: bool
    back: bool

    def write(self, fn: Function) -> None:
        images, pooled, gradients, corners, offsets, places, size = (fn.next_constant() for _ in range(7))
        with fn.loop(0, places) as place:
            corner, own = _entry(fn, corners, place), pooled + place * (fn.lanes * DOUBLE)
            if self.back:
                self._share_out(fn, fn.load(own), images + corner, gradients + corner, offsets, size)
            else:
                value = self._reduced(fn, images + corner, offsets, size)
                fn.store(own, value if self.largest else value / fn.to_vector(size))

    def _share_out(
        self, fn: Function, gradient: Vector, corner: Int, shares: Int, offsets: Int, size: Int
    ) -> None:
        most = self._reduced(fn, corner, offsets, size) if self.largest else None
        left = [gradient if self.largest else gradient / fn.to_vector(size)]
        with fn.loop(0, size - 1, 1, left) as t:
            offset, share = _entry(fn, offsets, t), left[0]
            if most is not None:
                found = fn.load(corner + offset).equals(most)
                share, left[0] = found.select(share, 0.0), found.select(0.0, share)
            fn.store(shares + offset, fn.load(shares + offset) + share)
        last = shares + _entry(fn, offsets, size - 1)
        fn.store(last, fn.load(last) + left[0])

    def _reduced(self, fn: Function, corner: Int, offsets: Int, size: Int) -> Vector:
        value = [fn.load(corner)]
        with fn.loop(1, size, 1, value) as t:
            cell = fn.load(corner + _entry(fn, offsets, t))
            if self.largest:
                value[0] = ((cell > value[0]) | cell.is_nan()).select(cell, value[0])
            else:
                value[0] += cell
        return value[0]
