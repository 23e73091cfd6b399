"""Matrices cut into rectangular tiles: by rows, by columns, or in blocks on a grid of slots.

A layout is an array with the top, left, bottom and right of each partition's tile. A `Stage` is a layout
with what each tile needs of earlier stages, so the same record predicts the traffic and then causes it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from partita.blocks.matrices import is_sparse
from partita.blocks.tally import Tally
from partita.dataset.exchange import Messages, Source, exchange
from partita.dataset.jobs import slots_of
from partita.dataset.matrix import PartitionedMatrix, described
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts

Layout: TypeAlias = "np.ndarray[Any, np.dtype[np.int64]]"
Tile = tuple[int, int, int, int]

TOP, LEFT, BOTTOM, RIGHT = range(4)
_TRANSPOSED = [LEFT, TOP, RIGHT, BOTTOM]


def row_layout(bounds: Sequence[int], cols: int) -> Layout:
    return np.array([(top, 0, bottom, cols) for top, bottom in pairwise(bounds)], np.int64)


def column_layout(bounds: Sequence[int], rows: int) -> Layout:
    return row_layout(bounds, rows)[:, _TRANSPOSED]


def block_layout(blocks: Sequence[Tile], most_cells: float) -> Layout:
    """Each slot's block, cut by rows into tiles of about `most_cells`.

    A partition's number fixes its slot, so empty tiles fill the numbers that are left over.
    """
    wanted = []
    for top, left, bottom, right in blocks:
        count = min(bottom - top, int(-(-(bottom - top) * (right - left) // most_cells)))
        wanted.append([(start, left, stop, right) for start, stop in split(top, bottom, count)])
    count = len(blocks) * max(1, *map(len, wanted))
    while any(np.bincount(homes := slots_of(count, len(blocks))) < list(map(len, wanted))):
        count += 1 + count // 8
    return np.array([wanted[slot].pop(0) if wanted[slot] else (0, 0, 0, 0) for slot in homes], np.int64)


def split(start: int, stop: int, count: int) -> list[tuple[int, int]]:
    return [
        (start + (stop - start) * i // count, start + (stop - start) * (i + 1) // count) for i in range(count)
    ]


def has_cells(tiles: Layout) -> Any:
    return (tiles[..., BOTTOM] > tiles[..., TOP]) & (tiles[..., RIGHT] > tiles[..., LEFT])


def _overlaps(first: Layout, second: Layout) -> Layout:
    corners = np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])
    return np.concatenate(corners, axis=-1)


class Need(NamedTuple):
    """For each tile of a stage, the rectangle of `source` that it reads."""

    source: Stage
    rectangles: Layout


@dataclass(eq=False)
class Stage:
    """Each tile is the product of its two `factors`, if it has them, plus all that it reads of `addend`."""

    tiles: Layout
    density: float | None  # the expected share of non-zeros, or None if the tiles are dense
    factors: tuple[Need, ...] = ()
    addend: Need | None = None
    stored: Parts | None = None
    flipped: bool = False  # the stored blocks are the transposes of the tiles

    @staticmethod
    def of(matrix: PartitionedMatrix, flipped: bool) -> Stage:
        """A matrix as it lies. Its transpose is the same partitions, read as a column layout."""
        rows, cols = matrix.shape
        tiles = (column_layout if flipped else row_layout)(matrix.bounds, cols)
        density = None if matrix.nnz is None else matrix.nnz / (rows * cols)
        return Stage(tiles, density, stored=matrix.parts, flipped=flipped)

    def laid_out(self, tiles: Layout, density: float | None = None) -> Stage:
        return Stage(tiles, density or self.density, addend=Need(self, tiles))

    @property
    def needs(self) -> tuple[Need, ...]:
        return self.factors if self.addend is None else (*self.factors, self.addend)

    def bytes_of(self, pieces: Layout) -> float:
        heights, widths = (pieces[:, 2:] - pieces[:, :2]).T.astype(np.float64)
        if self.density is None:
            return 8 * float(heights @ widths)
        return 12 * self.density * float(heights @ widths) + 4 * (widths if self.flipped else heights).sum()


def predicted_traffic(stages: Sequence[Stage], slots: int) -> int:
    """The bytes that go from slot to slot. A piece goes to a slot once, however many tiles there read it."""
    total = 0.0
    for stage in stages:
        homes = np.array(slots_of(len(stage.tiles), slots))
        for source, rectangles in stage.needs:
            owners = np.array(slots_of(len(source.tiles), slots))
            for slot in range(slots):
                wanted = np.unique(rectangles[homes == slot], axis=0)
                pieces = _overlaps(wanted[:, None], source.tiles[owners != slot])
                total += source.bytes_of(pieces[has_cells(pieces)])
    return int(total)


def run_stages(stages: Sequence[Stage]) -> tuple[Parts, list[Any]]:
    """The last stage's `described` tiles. Each other stage is dropped once all that read it have run."""
    readers = Counter(need.source for stage in stages for need in stage.needs)
    for stage in stages:
        combine = partial(_combine, [need.source.tiles for need in stage.needs], stage.density is not None)
        own = np.stack([stage.tiles, *(need.rectangles for need in stage.needs)], axis=1).tolist()
        result = exchange(list(map(_source, stage.needs)), len(own), combine, own)
        stage.stored = result[0]
        for source, _ in stage.needs:
            readers[source] -= 1
            if not readers[source]:
                source.stored = None
    return result


def _source(need: Need) -> Source:
    source, rectangles = need
    readers: dict[Tile, list[int]] = {}
    for number, rectangle in enumerate(rectangles.tolist()):
        readers.setdefault(tuple(rectangle), []).append(number)
    assert source.stored is not None
    scatter = partial(_scatter, np.array(list(readers)), list(readers.values()), source.flipped)
    return Source([source.stored], scatter, source.tiles.tolist())


def _scatter(
    rectangles: Layout, readers: list[list[int]], flipped: bool, site: Site, block: Any
) -> Iterator[tuple[list[int], Any]]:
    own = np.array(site.argument)
    pieces = _overlaps(rectangles, own) - np.tile(own[:2], 2)
    for index in np.flatnonzero(has_cells(pieces)):
        piece = _cut(block, *pieces[index, _TRANSPOSED if flipped else slice(None)].tolist())
        yield readers[index], piece.T if flipped else piece


def _cut(block: Any, top: int, left: int, bottom: int, right: int) -> Any:
    """Never a view, which would keep its whole block in memory while it waits in an inbox."""
    if block.shape != (bottom - top, right - left):
        block = block[top:bottom, left:right].copy()
    if is_sparse(block) and block.indices.itemsize > 4 and max(block.nnz, *block.shape) < 2**31:
        arrays = block.data, block.indices.astype(np.int32), block.indptr.astype(np.int32)
        return type(block)(arrays, shape=block.shape)
    return block


@np.errstate(all="ignore")
def _combine(layouts: list[Layout], sparse: bool, site: Site, messages: Messages) -> Made:
    """Messages come by source and then by sender, so the layouts say which piece each one is."""
    (top, left, bottom, right), *rectangles = site.argument
    pieces: list[list[tuple[int, list[int]]]] = []
    for layout, rectangle in zip(layouts, rectangles, strict=True):
        found = _overlaps(layout, np.array(rectangle))
        pieces.append(list(enumerate(found[has_cells(found)].tolist(), sum(map(len, pieces)))))
    total = Tally((bottom - top, right - left), sparse)
    for index, piece in pieces.pop() if len(pieces) != 2 else ():
        total.add(messages[index], piece[TOP] - top, piece[LEFT] - left)
    for index, (row, first, _, last) in pieces[0] if pieces else ():
        factor = messages[index]
        for other, (start, col, stop, _) in pieces[1]:
            low, high = max(first, start), min(last, stop)
            if low < high:
                a = factor if high - low == last - first else factor[:, low - first : high - first]
                b = messages[other]
                b = b if high - low == stop - start else b[low - start : high - start]
                total.add(a @ b, row - top, col - left)
    return described(total.block(), sparse)
