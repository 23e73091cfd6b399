"""A sparse random matrix, made in bands of rows that depend on its shape alone, so on any engine alike."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, vstack

from partita.algebra.core import Algebra
from partita.algebra.generators import Draws
from partita.algebra.values import Matrix, handle
from partita.blocks.matrices import Dense, Shape, Sparse, from_sparse, shape_text
from partita.dataset.runtime import Runtime
from partita.kernels.random import stream_key, uniform

if TYPE_CHECKING:
    from partita.dataset.orders import Made, Site

_BAND_CELLS = 1 << 15
_FIRST_BAND_STREAM = 2


def sparse_random(algebra: Algebra, draws: Draws, shape: Shape, share: float) -> Matrix:
    (rows, cols), runtime = shape, algebra.runtime
    height = math.ceil(_BAND_CELLS / max(cols * share, 1 / 8))
    bands, size = range(-(-rows // height)), int(12 * rows * cols * share) + 4 * rows
    make = partial(_stacked_bands, draws, shape, share, height)
    if runtime.stays_on_driver(size):
        return from_sparse(make(bands))
    from partita.dataset.matrix import assemble, even_bounds
    from partita.dataset.parts import generate, run_pass

    runtime.check_storable(size, len(bands), f"a sparse {shape_text(shape)} matrix")
    bounds = even_bounds(runtime, len(bands), size)
    runs = [bands[bounds[i] : bounds[i + 1]] for i in range(len(bounds) - 1)]
    made = generate(runtime.engine, len(runs), partial(_own_bands, make), arguments=runs)
    (parts,), found = run_pass(_described, [made], outputs=1)
    return handle(assemble(parts, found, may_be_sparse=True))


def _own_bands(make: Any, site: Site) -> Sparse:
    return make(site.argument)


def _described(site: Site, block: Sparse) -> Made:
    from partita.dataset.matrix import described

    return described(block, count_zeros=True)


def _stacked_bands(draws: Draws, shape: Shape, share: float, height: int, bands: range) -> Sparse:
    (rows, cols), blocks = shape, []
    index = np.int32 if cols < 2**31 else np.int64
    with Algebra(Runtime(lazy_cells=1 << 62)) as eager:
        for band in bands:
            own_rows = min(height, rows - band * height)
            kept = _kept_positions(own_rows * cols, share, stream_key(draws.seed, _FIRST_BAND_STREAM + band))
            positions = (kept + band * height * cols)[:, None]
            values = eager.dense(draws.values(eager, positions, draws.uniform(eager, positions))).ravel()
            pointers = np.searchsorted(kept, np.arange(own_rows + 1.0) * cols).astype(index)
            columns = (kept.astype(np.int64) % cols).astype(index)
            blocks.append(csr_array((values, columns, pointers), shape=(own_rows, cols)))
    whole = vstack(blocks, format="csr")
    whole.eliminate_zeros()
    return whole


def _kept_positions(cells: int, share: float, key: float) -> Dense:
    """Ascending positions, found from the gaps between them, so in time for the non-zeros."""
    runs, last, drawn = [np.zeros(0)], -1.0, 0
    while share and last < cells:
        count = min(1 << 16, int(1.02 * (cells - last) * share) + 64)
        u = uniform(np.arange(drawn, drawn + count, dtype=np.float64), key).ravel()
        run = last + np.cumsum(np.floor(np.log1p(-u) / math.log1p(-share)) + 1)
        runs.append(run[run < cells])
        last, drawn = run[-1], drawn + count
    return np.concatenate(runs)
