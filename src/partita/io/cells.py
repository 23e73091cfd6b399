"""Lines of `row column value`, which the `text` and Matrix Market formats share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from io import BufferedIOBase

import numpy as np

from partita.blocks.matrices import Block, Shape, shape_text
from partita.io.batches import Band, nonzero_cells, stored_batches
from partita.io.fields import joined, line_bytes, spell
from partita.io.patches import Cells
from partita.io.resources import on_threads
from partita.io.spans import Chunk, Span, chunks_of
from partita.io.tokens import Tokens, outside, without_comments

NO_CELL = b"0 0 0\n"  # Apache's stand-in for a matrix of zeros


def read_cells(spans: Sequence[Span], shape: Shape, with_values: bool = True) -> Iterator[Cells]:
    names = ("row", "column", "value") if with_values else ("row", "column")

    def parse(chunk: Chunk) -> Cells:
        tokens = Tokens(chunk, without_comments(chunk.read(), b"%"))
        table = tokens.table(names)
        wrong = outside(table[:, 0], 1, shape[0]) | outside(table[:, 1], 1, shape[1])
        if wrong.any():
            faults = np.flatnonzero(wrong & table.any(axis=1))
            if len(faults):
                row, col = table[faults[0], :2]
                raise tokens.error(int(tokens.firsts[faults[0]]), no_such_cell(row, col, shape))
            table = table[~wrong]
        values = table[:, 2].copy() if with_values else np.ones(len(table))
        return Cells(table[:, 0].astype(np.int64) - 1, table[:, 1].astype(np.int64) - 1, values)

    return on_threads(parse, chunks_of(spans))


def no_such_cell(row: float, col: float, shape: Shape) -> str:
    return f"there is no row {row:.16g}, column {col:.16g} in a size of {shape_text(shape)}"


def write_cells(band: Band, stream: BufferedIOBase) -> None:
    def lines(batch: tuple[int, Block]) -> bytes:
        top, block = batch
        rows, cols, values = nonzero_cells(block)
        return line_bytes(joined([spell(rows + top + 1), spell(cols + 1), spell(values)], " "))

    stream.writelines(on_threads(lines, band.batches(stored_batches)))
