"""NumPy's .npy, for arrays of real numbers only: nothing is ever unpickled."""

from __future__ import annotations

import threading
import tokenize
import warnings
from collections.abc import Sequence
from io import BufferedIOBase, BufferedReader, BytesIO
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.locks import fork_safe
from partita.blocks.matrices import Dense, to_dense
from partita.io.batches import Band, dense_batches
from partita.io.options import Options
from partita.io.parts import Part
from partita.io.reading import RowReader
from partita.io.resources import on_threads
from partita.io.spans import Spread

_LONGEST_HEADER = 1 << 14
_quiet_header = fork_safe(threading.Lock())  # warning filters belong to the process


class _Array(NamedTuple):
    part: Part
    rows: int
    cols: int
    dtype: np.dtype[Any]
    by_columns: bool
    offset: int

    def wrong_length(self) -> PartitaError:
        return PartitaError(
            f"{self.part.name} does not hold exactly the {self.rows:,} x {self.cols:,} cells of its header"
        )


class _Rows(NamedTuple):
    array: _Array
    start: int
    stop: int

    @property
    def part(self) -> Part:
        return self.array.part

    @property
    def weight(self) -> int:
        return self.stop - self.start


class _Reader(RowReader):
    def __init__(self, parts: list[Part], options: Options) -> None:
        super().__init__(parts, options)
        self._arrays = list(on_threads(_read_header, parts))
        width = self._arrays[0].cols
        for array in self._arrays:
            if array.cols != width:
                raise PartitaError(
                    f"{array.part.name} has {array.cols:,} columns, but {parts[0].name} has {width:,}"
                )
        self.shape = sum(array.rows for array in self._arrays), width
        options.check_shape(self.shape)

    def pieces(self, count: int, spread: Spread) -> list[_Rows]:
        pieces = []
        for array in self._arrays:
            number = max(1, round(count * array.rows / max(1, self.shape[0])))
            edges = [array.rows * step // number for step in range(number + 1)]
            pieces += [_Rows(array, start, stop) for start, stop in pairwise(edges)]
        return pieces

    def read(self, pieces: Sequence[_Rows]) -> tuple[Dense, None]:
        matrix, top = np.empty((sum(piece.weight for piece in pieces), self.shape[1])), 0
        for piece in pieces:
            _read_rows(piece, matrix[top : top + piece.weight])
            top += piece.weight
        return matrix, None

    def settle(self, notes: Sequence[None]) -> Sequence[None]:
        return notes


plan_matrix = _Reader


def _read_rows(piece: _Rows, target: Dense) -> None:
    array, start, stop = piece

    def fill(stream: BufferedReader, cells: NDArray[Any], first: int) -> None:
        stream.seek(array.offset + first * array.dtype.itemsize)
        if stream.readinto(cells.ravel("K").view(np.uint8).data) != cells.nbytes:
            raise array.wrong_length()

    is_ready = array.dtype == np.float64 and not array.by_columns
    found = target if is_ready else np.empty(target.shape, array.dtype, "F" if array.by_columns else "C")
    with array.part.open() as stream:
        if array.by_columns and stop - start < array.rows:
            for column in range(array.cols):
                fill(stream, found[:, column], column * array.rows + start)
        else:
            fill(stream, found, start * array.cols)
        if stop == array.rows and stream.read(1):
            raise array.wrong_length()
    if not is_ready:
        target[...] = found


def _read_header(part: Part) -> _Array:
    with part.open() as stream:
        try:
            major, _ = npy.read_magic(stream)
            read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            # A header in Python 2's spelling reads well, but NumPy advises on its speed.
            with _quiet_header, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Reading `.npy` or `.npz` file required", UserWarning)
                # NumPy checks the header's length only after it has read that much.
                head = BytesIO(stream.read(_LONGEST_HEADER))
                extents, by_columns, dtype = read_header(head)
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise PartitaError(f"{part.name} is not a .npy file: {error}") from None
        if dtype.kind not in "biuf":
            raise PartitaError(f"{part.name} holds values of type {dtype}, not real numbers")
        if len(extents) > 2 or not all(0 <= extent < 2**53 for extent in extents):
            raise PartitaError(f"{part.name} holds an array of shape {extents}, which is not a matrix")
        rows, cols = map(int, (*extents, 1, 1)[:2])
        array = _Array(part, rows, cols, dtype, by_columns, npy.MAGIC_LEN + head.tell())
    length = array.offset + rows * cols * dtype.itemsize
    if length > part.greatest_length or (length < part.size and not part.gzipped):
        raise array.wrong_length()
    return array


def write_matrix(band: Band, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    if band.announced is not None:
        shape = (band.announced, options.cols)
        npy.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    for _, batch in band.batches(dense_batches):
        stream.write(np.ascontiguousarray(to_dense(batch), "<f8").ravel().view(np.uint8).data)
    return {}
