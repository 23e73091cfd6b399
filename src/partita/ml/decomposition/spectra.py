"""The right singular vectors of a dataset's rows less a mean: all of them, or the leading ones."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from partita.blocks.matrices import Dense, to_dense
from partita.blocks.room import check_dense
from partita.dataset.rows import Dataset, Part
from partita.kernels.blas import one_blas_thread
from partita.ml.coalescing import for_partials
from partita.ml.decomposition.centring import gram_product, projected
from partita.ml.moments import Scatter, scatter_of

_EPSILON = np.finfo(np.float64).eps
RESOLVED = 1e-9  # an eigenvalue that is smaller than this share of the largest has under 7 digits left
_TILE_CELLS = 1 << 16
_THREADED_CELLS = 1 << 22
_LEAST_TOL = 1e-9
_MOST_PASSES = 500
_NOISE = 1e3 * _EPSILON  # of a product, relative to the sizes of its factors
_IN_ONE_RUN = 1e-6  # the least share of the largest eigenvalue that Lanczos finds accurately beside it
_BLOCKS, _KEPT_BLOCKS = 6, 2  # in the Krylov basis before a restart, and after it


class Spectrum(NamedTuple):
    """Squared singular values in falling order, and a line for each one's vector."""

    squares: Dense
    vectors: Dense

    def leading(self, count: int) -> Spectrum:
        """Each vector's largest entry is positive, as in scikit-learn. By column, for sparse products."""
        vectors = self.vectors[:count]
        sizes = np.abs(vectors)
        largest = np.argmax(sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9), axis=1)  # not by rounding
        signs = np.sign(vectors[np.arange(len(vectors)), largest])
        return Spectrum(self.squares[:count].copy(), np.multiply(vectors, signs[:, None], order="F"))

    def resolves(self, count: int) -> bool:
        """Whether so many are accurate although they came from a matrix of products."""
        return bool(not count or self.squares[count - 1] >= RESOLVED * self.squares[0])


def dataset_scatter(data: Dataset) -> Scatter:
    return data.compute(_scatter, Scatter.merge)


def scatter_along(data: Dataset, mean: Dense | None, basis: Dense) -> Scatter:
    return data.compute(partial(_projected_scatter, mean, np.ascontiguousarray(basis)), Scatter.merge)


def of_products(products: Dense) -> Spectrum:
    if not np.isfinite(products).all():
        raise ValueError("the squares of the values of X overflow; scale them down")
    squares, vectors = np.linalg.eigh(products)
    return Spectrum(np.maximum(squares[::-1], 0), vectors.T[::-1])


def of_rows(rows: Dense) -> Spectrum:
    _, values, vectors = np.linalg.svd(rows, full_matrices=False)
    return Spectrum(values * values, vectors)


def by_qr(data: Dataset, mean: Dense | None) -> Spectrum:
    """All of it, in one pass that merges triangular factors. Nothing is squared, so small values are kept."""
    return of_rows(data.compute(partial(_factor, mean), _merged_factors))


def by_powers(data: Dataset, mean: Dense | None, block: int, steps: int, seed: int) -> tuple[Spectrum, Dense]:
    """Subspace iteration from a random block (Halko, Martinsson and Tropp, 2011), in `steps` + 2 passes.

    It also gives the rows' centred squares along each vector.
    """
    data = for_partials(data, data.shape[1] * block)
    basis = _random_block(data, block, seed)
    with _between_passes(basis.size):
        for step in range(steps + 1):
            basis = _orthonormal(data.compute(partial(_product, mean, basis), add), exactly=step == steps)
    spread = scatter_along(data, mean, basis)
    squares, turn = uncentred(spread)
    return Spectrum(squares, turn @ basis.T), squares_along(turn, spread.products)


def by_krylov(data: Dataset, mean: Dense | None, count: int, block: int, tol: float, seed: int) -> Spectrum:
    """Restarted block Lanczos, a pass a block, until each residual is `tol` of its eigenvalue.

    The rounding of a huge eigenvalue, such as that of a column of timestamps, hides the small ones. So it
    is set aside, and they get another run at a right angle to its vector.
    """
    data, start = for_partials(data, data.shape[1] * block), _random_block(data, block, seed)
    known = Spectrum(np.empty(0), np.empty((0, data.shape[1])))

    def product(basis: Dense) -> Dense:
        return _without(known.vectors.T, data.compute(partial(_product, mean, basis), add))

    with _between_passes(start.size):
        while True:
            aside = len(known.squares)
            (squares, vectors), images = _lanczos(product, known, start[:, aside:], count - aside, tol)
            sure = np.count_nonzero(squares >= _IN_ONE_RUN * squares[0])
            if aside + sure >= count:
                return Spectrum(np.append(known.squares, squares), np.vstack([known.vectors, vectors]))
            sharper = np.linalg.qr(np.vstack([known.vectors, images[:sure]]).T)[0].T  # by one more power
            known = Spectrum(np.append(known.squares, squares[:sure]), sharper)


def _lanczos(
    product: Callable[[Dense], Dense], known: Spectrum, new: Dense, count: int, tol: float
) -> tuple[Spectrum, Dense]:
    """The leading part of what is not `known`, from the block `new`; and each vector's product."""
    width, block = new.shape
    free = width - len(known.squares)
    room = min(free, _BLOCKS * block)
    basis, images = np.empty((width, room), order="F"), np.empty((width, room), order="F")
    small, size = np.zeros((room, room)), 0
    for _ in range(_MOST_PASSES):
        for _ in range(2):  # once leaves what rounding put back
            new = _orthonormal(_without(basis[:, :size], _without(known.vectors.T, new)), exactly=False)
        added, size = slice(size, size + new.shape[1]), size + new.shape[1]
        basis[:, added], images[:, added] = new, product(new)
        small[added, :size] = images[:, added].T @ basis[:, :size]  # `eigh` reads the lower triangle
        squares, turn = of_products(small[:size, :size])
        vectors, powered = turn[:block] @ basis[:, :size].T, turn[:block] @ images[:, :size].T
        unit = squares[0] or 1.0  # so that the residuals can be squared at any scale
        residuals = (powered - squares[:block, None] * vectors) / unit
        noise = _NOISE * np.sqrt(known.squares.max(initial=unit)) / np.sqrt(unit)
        unsettled = np.linalg.norm(residuals, axis=1) > max(tol, _LEAST_TOL) * squares[:block] / unit + noise
        if size == free or not unsettled[:count].any():
            break
        if room < min(free, size + unsettled.sum()):
            kept = _KEPT_BLOCKS * block
            basis[:, :kept], images[:, :kept] = (side[:, :size] @ turn[:kept].T for side in (basis, images))
            small[:kept, :kept], size = np.diag(squares[:kept]), kept
        new = residuals[unsettled][: room - size].T
    else:
        message = f"the components have not converged in {_MOST_PASSES} passes; raise tol or n_oversamples"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Spectrum(squares[:block], vectors), powered


def _without(basis: Dense, block: Dense) -> Dense:
    return block - basis @ (basis.T @ block) if basis.size else block


def uncentred(spread: Scatter) -> Spectrum:
    """That of the rows as they are. The mean joins as one more row, since its square would drown the rest."""
    lengths = np.sqrt(np.maximum(np.diag(spread.products), 0))  # or a long column would drown the others
    units = np.where(lengths > 0, lengths, 1)
    squares, vectors = of_products(spread.products / units / units[:, None])
    factor = np.sqrt(squares)[:, None] * vectors * lengths
    return of_rows(np.vstack([np.sqrt(spread.weight) * spread.mean, factor]))


def squares_along(vectors: Dense, products: Dense) -> Dense:
    return np.maximum(np.einsum("ij,ij->i", vectors @ products, vectors), 0)


def _between_passes(cells: int) -> AbstractContextManager[None]:
    """After a small product on the driver, BLAS's idle threads would spin through much of the next pass."""
    return one_blas_thread if cells < _THREADED_CELLS else nullcontext()


def _random_block(data: Dataset, block: int, seed: int) -> Dense:
    check_dense((data.shape[1], block), "a search for {} singular vectors", copies=3)
    return np.random.default_rng(seed).standard_normal((data.shape[1], block))


def _orthonormal(block: Dense, exactly: bool = True) -> Dense:
    """A basis of its columns. Their small matrix of products gives one far sooner than QR, where it can.

    As in QR, each comes from the columns up to it, so that a dominant direction stays in the first alone.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        products = block.T @ block
    lengths = np.sqrt(np.diag(products))
    if np.isfinite(products).all() and lengths.min() > 1e-150:
        cosines = products / np.outer(lengths, lengths)
        squares = np.linalg.eigvalsh(cosines)
        if squares[0] > 1e-10 * squares[-1]:
            basis = block @ np.linalg.inv(np.linalg.cholesky(cosines).T * lengths)
            return _orthonormal(basis, exactly=False) if exactly and squares[0] < 1e-2 else basis
    return np.ascontiguousarray(np.linalg.qr(block)[0])


def _scatter(part: Part) -> Scatter | None:
    return scatter_of(part.X) if len(part) else None


def _product(mean: Dense | None, basis: Dense, part: Part) -> Dense | None:
    return gram_product(part.X, mean, basis) if len(part) else None


def _projected_scatter(mean: Dense | None, basis: Dense, part: Part) -> Scatter | None:
    return scatter_of(projected(part.X, mean, basis)) if len(part) else None


def _factor(mean: Dense | None, part: Part) -> Dense:
    X = part.X
    factor, height = np.empty((0, X.shape[1])), max(4 * X.shape[1], _TILE_CELLS // X.shape[1])
    for start in range(0, len(part), height):
        factor = _merged_factors(factor, to_dense(X[start : start + height]) - (0 if mean is None else mean))
    return factor


def _merged_factors(first: Dense, second: Dense) -> Dense:
    rows = np.concatenate([first, second])
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > rows.shape[1] else rows
