"""NumPy's .npy, for arrays of real numbers only: nothing is ever unpickled."""

from __future__ import annotations

import math
import threading
import tokenize
import warnings
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, to_dense
from partita.io.batches import row_batches
from partita.io.options import Options
from partita.io.parts import Part
from partita.io.resources import check_fits

_quiet_header = threading.Lock()  # warning filters belong to the process


def read_matrix(parts: list[Part], options: Options) -> Dense:
    pieces = [_read_part(part) for part in parts]
    first, width = pieces[0], pieces[0].shape[1]
    for part, piece in zip(parts, pieces, strict=True):
        if piece.shape[1] != width:
            raise PartitaError(
                f"{part.name} has {piece.shape[1]:,} columns, but {parts[0].name} has {width:,}"
            )
    shape = (sum(map(len, pieces)), width)
    options.check_shape(shape)
    is_ready = len(pieces) == 1 and first.dtype == np.float64 and first.flags.c_contiguous
    return first if is_ready else np.concatenate(pieces, out=np.empty(shape))


def _read_part(part: Part) -> NDArray[Any]:
    with part.open() as stream:
        try:
            major, _ = npy.read_magic(stream)
            read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            # A header in Python 2's spelling reads well, but NumPy advises on its speed.
            with _quiet_header, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Reading `.npy` or `.npz` file required", UserWarning)
                extents, by_columns, dtype = read_header(stream)
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise PartitaError(f"{part.name} is not a .npy file: {error}") from None
        if dtype.kind not in "biuf":
            raise PartitaError(f"{part.name} holds values of type {dtype}, not real numbers")
        if len(extents) > 2 or not all(0 <= extent < 2**53 for extent in extents):
            raise PartitaError(f"{part.name} holds an array of shape {extents}, which is not a matrix")
        rows, cols = map(int, (*extents, 1, 1)[:2])
        check_fits(part.name, (rows, cols))
        array = np.empty((rows, cols), dtype, order="F" if by_columns else "C")
        expected = math.prod(extents) * dtype.itemsize
        if stream.readinto(array.ravel("K").view(np.uint8).data) != expected or stream.read(1):
            raise PartitaError(
                f"{part.name} does not hold exactly the {rows:,} x {cols:,} cells of its header"
            )
    return array


def write_matrix(block: Block, stream: BufferedIOBase, options: Options) -> dict[str, Any]:
    shape = (int(block.shape[0]), int(block.shape[1]))
    npy.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    for batch in row_batches(shape):
        stream.write(np.ascontiguousarray(to_dense(block[batch]), "<f8").ravel().view(np.uint8).data)
    return {}
