"""Matrix Market: a banner, comments, a size line, then cells or columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, Shape, from_cells, shape_text
from partita.io.cells import read_cells, write_cells
from partita.io.options import Options
from partita.io.parts import Chunk, Part, quoted
from partita.io.resources import check_fits, on_threads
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


def read_matrix(parts: list[Part], options: Options) -> Block:
    header = _read_header(parts[0])
    options.check_shape(header.shape)
    check_fits(options.name, header.shape, header.listed)
    starts = [header.end, *(part.text_start() for part in parts[1:])]
    chunks = (chunk for part, start in zip(parts, starts, strict=True) for chunk in part.chunks(start))
    read = _read_array if header.listed is None else _read_coordinates
    return read(chunks, header, options.name)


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
    for chunk in part.chunks(part.text_start(), 1 << 16):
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


def _check_count(name: str, found: int, announced: int | None) -> None:
    if found != announced:
        raise PartitaError(f"{name} has {found:,} values, but its size line announces {announced:,}")


def _read_coordinates(chunks: Iterator[Chunk], header: _Header, name: str) -> Block:
    rows, cols, values = read_cells(chunks, header.shape, header.with_values)
    _check_count(name, len(values), header.listed)
    if not header.mirror_sign:
        return from_cells(header.shape, rows, cols, values)
    # Some writers list the upper triangle. With both, mirroring could count a cell twice.
    misplaced = (rows < cols) & (rows > cols).any()
    if header.mirror_sign < 0:
        misplaced |= (rows == cols) & (values != 0)
    if misplaced.any():
        cell = int(misplaced.argmax())
        raise PartitaError(
            f"{name} lists row {rows[cell] + 1}, column {cols[cell] + 1}, outside the triangle that its "
            "banner's symmetry allows"
        )
    off = rows != cols
    mirrored = np.append(values, header.mirror_sign * values[off])
    return from_cells(header.shape, np.append(rows, cols[off]), np.append(cols, rows[off]), mirrored)


def _read_array(chunks: Iterator[Chunk], header: _Header, name: str) -> Dense:
    def parse(chunk: Chunk) -> Dense:
        return Tokens(chunk, without_comments(chunk.read(), b"%")).numbers()

    values = np.concatenate([np.empty(0), *on_threads(parse, chunks)])
    rows, cols = header.shape
    if not header.mirror_sign:
        _check_count(name, len(values), rows * cols)
        return values.reshape(cols, rows).T.copy()
    skew = int(header.mirror_sign < 0)
    _check_count(name, len(values), rows * (rows + 1) // 2 - skew * rows)
    upper = ~np.tri(rows, k=skew - 1, dtype=bool)  # by rows, it is in the order of the lower one by columns
    matrix = np.zeros(header.shape)
    matrix[upper] = header.mirror_sign * values
    matrix.T[upper] = values
    return matrix


def write_matrix(block: Block, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    rows, cols = block.shape
    stream.write(f"%%MatrixMarket matrix coordinate real general\n{rows} {cols} {options.nnz}\n".encode())
    write_cells(block, stream)
    return {}
