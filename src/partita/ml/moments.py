"""Weighted means and centred sums, which merge without cancellation."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense, is_sparse, to_dense
from partita.blocks.room import check_dense
from partita.dataset.rows.columns import read_only
from partita.kernels import rowwise
from partita.ml.native import kernel

_TILE_CELLS = 4096  # which stay in the first cache level, in case they are read again
_MOST_READS = 3
_SCATTER_TILE_CELLS = 1 << 16
_SPARSE_SHARE = 0.1  # of the cells; with more, a dense product is quicker


class Moments(NamedTuple):
    """For each column: the weight of its values, their mean, and their squares about it. NaN is a gap."""

    weight: Dense
    mean: Dense
    squares: Dense

    def merge(self, other: Moments) -> Moments:
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        gap = other.mean - self.mean
        return Moments(
            weight, self.mean + gap * share, self.squares + other.squares + gap * gap * self.weight * share
        )

    @property
    def variance(self) -> Dense:
        return self.squares / np.where(self.weight > 0, self.weight, 1)


class Scatter(NamedTuple):
    """The rows' weight, their mean, and the sum of their outer products about it."""

    weight: float
    mean: Dense
    products: Dense

    def merge(self, other: Scatter) -> Scatter:
        weight = self.weight + other.weight
        share, gap = other.weight / (weight or 1), other.mean - self.mean
        between = np.outer(gap, gap * (self.weight * share))
        return Scatter(weight, self.mean + gap * share, self.products + other.products + between)


def merged_spreads(first: Any, second: Any) -> Any:
    """Of a pass that gives `Scatter` for narrow data, and `Moments` for wide."""
    return first.merge(second)


def proves_finite(seen: Scatter | Moments) -> bool:
    """Whether all the cells were finite. `Moments` cannot tell, since they skip NaN."""
    return isinstance(seen, Scatter) and seen.weight > 0 and bool(np.isfinite(seen.mean).all())


def moments_of(X: Any, weights: Dense | None = None) -> Moments:
    """Of a dense or CSR block. Infinity makes a column's mean NaN or infinite."""
    result = np.zeros((3, X.shape[1]))
    weights = np.ones(X.shape[0]) if weights is None else np.array(weights)
    if is_sparse(X):
        _sparse_moments(X.indptr, X.indices, X.data, weights, result)
    else:
        _dense_moments(X, weights, max(16, _TILE_CELLS // max(1, X.shape[1])), result)
    return Moments(*result)


def scatter_of(X: Any, weights: Dense | None = None, extra: Dense | None = None) -> Scatter:
    """Of a dense or CSR block with the 2-D columns `extra` beside it. It takes width² memory."""
    rows, width = X.shape
    check_dense((width, width), "the {} matrix of the columns' products", copies=3)
    extra = np.empty((rows, 0)) if extra is None else extra
    if not (rows if weights is None else weights.any()):
        return Scatter(0.0, np.zeros(width := width + extra.shape[1]), np.zeros((width, width)))
    roots = None if weights is None else np.sqrt(weights)
    shift = _central_values(X, extra, roots)
    if is_sparse(X) and X.nnz < _SPARSE_SHARE * rows * width:
        products = _sparse_products(X, extra, roots, shift)
    elif not is_sparse(X) and X.size >= rowwise.WORTH_COMPILING and len(shift) <= rowwise.WIDEST:
        products = rowwise.shifted_products(X, extra, roots, shift)
    else:
        products = _tiled_products(X, extra, roots, shift)
    weight, sums = float(products[-1, -1]), products[-1, :-1]
    offset = sums / weight
    return Scatter(weight, shift + offset, products[:-1, :-1] - np.outer(offset, sums))


def _central_values(X: Any, extra: Dense, roots: Dense | None) -> Dense:
    """Medians of weighty rows from all over the block. Taken off first, they leave nothing to cancel."""
    step = 1 + X.shape[0] // 32
    sample: Any = slice(None, None, step)
    if roots is not None:
        heaviest = roots.argmax()
        sample = np.flatnonzero(roots[sample] >= roots[heaviest] / 8) * step
        sample = sample if len(sample) else [heaviest]
    cells = np.concatenate([to_dense(X[sample]), extra[sample]], axis=1)
    cells.sort(axis=0)
    return cells[len(cells) // 2]


def _tiled_products(X: Any, extra: Dense, roots: Dense | None, shift: Dense) -> Dense:
    """As `rowwise.shifted_products`."""
    (rows, width), size = X.shape, len(shift) + 1
    height = min(rows, max(_SCATTER_TILE_CELLS // size, min(size, 1024)))
    buffer, products, shift = np.empty((height, size)), np.zeros((size, size)), np.append(shift, 0)
    for start in range(0, rows, height):
        span, tile = slice(start, start + height), buffer[: rows - start]
        tile[:, :width], tile[:, width:-1], tile[:, -1] = to_dense(X[span]), extra[span], 1
        tile -= shift
        if roots is not None:
            tile *= roots[span, None]
        products += tile.T @ tile
    return products


def _sparse_products(X: Any, extra: Dense, roots: Dense | None, shift: Dense) -> Dense:
    """A column that is mostly zeros has no shift, so the time follows the stored values."""
    width, size = X.shape[1], len(shift) + 1
    (full,) = np.nonzero(shift[:width])
    slots = np.full(width, -1)
    slots[full] = np.arange(len(full))
    places = np.concatenate([full, np.arange(width, size), np.zeros(width, np.int64)])
    weights = np.ones(len(extra)) if roots is None else roots * roots
    half, beside = np.zeros((size, size)), np.ascontiguousarray(extra - shift[width:])
    _add_sparse_products(*flat_rows(X), weights, beside, shift[full], slots, places, half)
    return half + half.T


def flat_rows(X: Any) -> tuple[Any, Any, Dense]:
    """CSR's three arrays, in one set of types for the row-by-row kernels. Dense rows need no places."""
    rows, width = X.shape
    starts, places, cells = (
        (X.indptr, X.indices, X.data) if is_sparse(X) else (np.arange(rows + 1) * width, [], X.ravel())
    )
    return read_only(np.asarray(starts, np.int64)), read_only(np.asarray(places, np.int32)), read_only(cells)


def shifted(X: Any, shift: Dense | None) -> Any:
    """X - shift. A sparse block fills in only the columns whose shift is not 0."""
    if shift is None:
        return X
    if not is_sparse(X):
        return X - shift
    from scipy.sparse import csr_array

    (places,), rows = np.nonzero(shift), X.shape[0]
    cells = np.tile(shift[places], rows), np.tile(places, rows), np.arange(rows + 1) * len(places)
    return X - csr_array(cells, shape=X.shape)


@kernel
def _add_sparse_products(
    starts: Any,
    columns: Any,
    values: Dense,
    weights: Dense,
    beside: Dense,
    shifts: Dense,
    slots: Any,
    places: Any,
    half: Dense,
) -> None:
    """Each pair of a row's cells once. They are the shifted columns, those beside, a one, and the others."""
    cells, fixed = np.empty(len(places)), len(shifts) + beside.shape[1] + 1
    for i in range(len(weights)):
        for a in range(len(shifts)):
            cells[a] = -shifts[a]
        for a in range(beside.shape[1]):
            cells[len(shifts) + a] = beside[i, a]
        cells[fixed - 1], count = 1.0, fixed
        for k in range(starts[i], starts[i + 1]):
            if slots[columns[k]] >= 0:
                cells[slots[columns[k]]] += values[k]
            elif count < len(cells):
                cells[count], places[count] = values[k], columns[k]
                count += 1
        for a in range(count):
            row, factor = half[places[a]], weights[i] * cells[a]
            row[np.uint64(places[a])] += factor * cells[a] / 2
            for b in range(a):
                row[np.uint64(places[b])] += factor * cells[b]


@kernel
def _dense_moments(X: Dense, weights: Dense, height: int, result: Dense) -> None:
    """A tile is summed about the mean of the one before, and again if that proves far from its own."""
    rows, width = X.shape
    weight, mean, drift, squares = np.empty(width), np.zeros(width), np.empty(width), np.empty(width)
    for start in range(0, rows, height):
        for _ in range(_MOST_READS):
            for j in range(width):
                weight[j] = drift[j] = squares[j] = 0.0
            for i in range(start, min(rows, start + height)):
                row, w = X[i], weights[i]
                for j in range(width):
                    present = row[j] == row[j]
                    gap = row[j] - mean[j] if present else 0.0
                    weight[j] += w if present else 0.0
                    drift[j] += w * gap
                    squares[j] += w * gap * gap
            cancels = False
            for j in range(width):
                correction = drift[j] / (weight[j] if weight[j] > 0 else 1.0)
                cancels |= correction != 0 and 2 * correction * drift[j] >= squares[j]
                mean[j] += correction
                squares[j] = max(squares[j] - correction * drift[j], 0.0)
            if not cancels:
                break
        for j in range(width):
            total = result[0, j] + weight[j]
            share, gap = weight[j] / (total if total > 0 else 1.0), mean[j] - result[1, j]
            result[2, j] += squares[j] + gap * gap * result[0, j] * share
            result[1, j] += gap * share
            result[0, j] = total


@kernel
def _sparse_moments(starts: Any, places: Any, values: Dense, weights: Dense, result: Dense) -> None:
    weight, mean, squares = result[0], result[1], result[2]
    total, weighed = 0.0, 0
    stored, counts = np.zeros(len(mean)), np.zeros(len(mean), np.int64)
    for i in range(len(weights)):
        total += weights[i]
        weighed += weights[i] > 0
        for k in range(starts[i], starts[i + 1]):
            j = places[k]
            stored[j] += weights[i]
            counts[j] += weights[i] > 0
            if values[k] == values[k]:
                weight[j] += weights[i]
                mean[j] += weights[i] * values[k]
    drift = np.empty(len(mean))
    for j in range(len(mean)):
        zeros = max(total - stored[j], 0.0) if counts[j] < weighed else 0.0
        weight[j] += zeros
        mean[j] /= weight[j] if weight[j] > 0 else 1.0
        drift[j], squares[j] = -zeros * mean[j], zeros * mean[j] * mean[j]
    for i in range(len(weights)):
        for k in range(starts[i], starts[i + 1]):
            if values[k] == values[k]:
                gap = values[k] - mean[places[k]]
                drift[places[k]] += weights[i] * gap
                squares[places[k]] += weights[i] * gap * gap
    for j in range(len(mean)):
        correction = drift[j] / (weight[j] if weight[j] > 0 else 1.0)
        mean[j] += correction
        squares[j] = max(squares[j] - correction * drift[j], 0.0)
