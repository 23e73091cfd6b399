"""Running totals: one pass sums up each partition, and a second starts each from the total above it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.algebra import Algebra, Matrix
from partita.blocks.matrices import Block, Dense, to_dense
from partita.dataset.matrix import PartitionedMatrix, assemble, described
from partita.dataset.orders import Made, Site
from partita.dataset.parts import run_pass
from partita.numerics import cumulative
from partita.partitioned.rows import aligned, reduced


class _Scan(NamedTuple):
    """`above` is the last row of the result so far, or None at the top."""

    run: Callable[[Any, Block], Block]  # (above, block)
    summary: Callable[[int, Block], Any]
    below: Callable[[Any, Any], Dense]  # (above, summary)
    multiplies: bool = False


def accumulate(algebra: Algebra, x: Matrix, ufunc: np.ufunc) -> PartitionedMatrix:
    scan = _Scan(
        partial(_accumulate, ufunc), partial(_total, ufunc), partial(_joined, ufunc), ufunc is np.multiply
    )
    return _scanned(aligned(algebra, x, cells=x.shape[1])[0], scan)


def _accumulate(ufunc: np.ufunc, above: Dense | None, block: Block) -> Block:
    if above is None:
        return cumulative.accumulate(ufunc, block)
    return cumulative.accumulate(ufunc, np.concatenate([above, to_dense(block)]))[1:]


def _total(ufunc: np.ufunc, first: int, block: Block) -> Dense:
    return ufunc.reduce(to_dense(block), 0, keepdims=True)


def _joined(ufunc: np.ufunc, above: Dense | None, total: Dense) -> Dense:
    return total if above is None else ufunc(above, total)


def recurrence(algebra: Algebra, x: Matrix) -> PartitionedMatrix | None:
    if x.shape[1] != 2:
        return None
    return _scanned(aligned(algebra, x, cells=4)[0], _Scan(_recur, _affine_map, _mapped, True), False)


def _recur(above: Dense | None, block: Block) -> Dense:
    cells = to_dense(block) if above is None else np.concatenate([[[above[0, 0], 0]], to_dense(block)])
    return cumulative.recurrence(*cells.T)[-block.shape[0] :, None]


def _affine_map(first: int, block: Block) -> tuple[Dense, float]:
    return _recur(None, block)[-1:].copy(), to_dense(block)[:, 1].prod()


def _mapped(above: Dense | None, affine: tuple[Dense, float]) -> Dense:
    shift, scale = affine
    return shift if above is None else shift + scale * above


@np.errstate(all="ignore")
def _scanned(matrix: PartitionedMatrix, scan: _Scan, keeps_storage: bool = True) -> PartitionedMatrix:
    may_be_sparse = matrix.is_sparse and keeps_storage
    rows: list[Any] = [None]
    for summary in reduced(scan.summary, [matrix]):
        rows.append(rows[-1] if summary is None else scan.below(rows[-1], summary))
    function = partial(_run, scan.run, may_be_sparse)
    (parts,), found = run_pass(function, [matrix.parts], outputs=1, arguments=rows)
    if not all(_agree(last, row, scan.multiplies) for (_, last), row in zip(found, rows[1:], strict=True)):
        # A partition's own total overflowed or vanished where the running one does not: go in turn.
        rows = [None] * len(rows)
        for number in range(matrix.parts.count):
            (rows[number + 1],) = matrix.parts.map(partial(_last, scan.run, rows[number])).fetch([number])
        (parts,), found = run_pass(function, [matrix.parts], outputs=1, arguments=rows)
    return assemble(parts, [description for description, _ in found], may_be_sparse)


def _agree(last: Dense | None, expected: Dense, multiplies: bool) -> bool:
    """Sums may differ by any rounding that cancellation magnifies, but products may not."""
    if last is None:
        return True
    close = np.isclose(last, expected, rtol=1e-9, atol=1e-300, equal_nan=True)
    return bool((close if multiplies else close | (np.isfinite(last) & np.isfinite(expected))).all())


@np.errstate(all="ignore")
def _run(run: Callable[[Any, Block], Block], count_zeros: bool, site: Site, block: Block) -> Made:
    result = run(site.argument, block) if block.shape[0] else np.empty((0, 0))
    values, description = described(result, count_zeros)
    return Made(values, (description, to_dense(result[-1:]).copy() if block.shape[0] else None))


@np.errstate(all="ignore")
def _last(run: Callable[[Any, Block], Block], above: Dense | None, site: Site, block: Block) -> Dense | None:
    return to_dense(run(above, block)[-1:]).copy() if block.shape[0] else above
