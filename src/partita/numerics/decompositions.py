"""Inverses and factors of dense matrices."""

from __future__ import annotations

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense
from partita.blocks.room import check_dense

_EPSILON = float(np.finfo(np.float64).eps)
_ROUNDING = 1e-10  # of the largest cell: what the sums that built a matrix may have left in it


def _check_room(a: Dense, name: str, copies: int) -> None:
    """`copies` counts the matrix, the results, and what LAPACK and NumPy use on the way."""
    check_dense(a.shape, name + " of a {} matrix", copies)


def _scales(a: Dense) -> tuple[Dense, Dense, float]:
    """Divisors that bring the rows and then the columns to one scale, and the norm that results."""
    sizes = np.abs(a)
    row_sizes = sizes.max(axis=1, keepdims=True)
    sizes /= row_sizes
    col_sizes = sizes.max(axis=0)
    return row_sizes, col_sizes, (sizes / col_sizes).sum(axis=1).max()


def solve(a: Dense, b: Dense, name: str = "solve") -> Dense:
    _check_room(a, name, 3 + 4 * b.shape[1] // max(1, len(a)))
    if not a.size or not np.isfinite(a).all():
        return np.full(b.shape, np.nan)
    # Rounding seldom leaves a singular matrix an exact zero pivot, so a second right-hand side of no
    # special direction estimates the condition number, with rows and columns brought to one scale.
    row_sizes, col_sizes, norm = _scales(a)
    probe = np.cos(np.arange(1.0, len(a) + 1) ** 2)[:, None]
    try:
        solution = np.linalg.solve(a, np.concatenate([b, probe * row_sizes], axis=1))
    except np.linalg.LinAlgError:
        raise PartitaError(f"{name}: the matrix is singular") from None
    if not np.abs(solution[:, -1] * col_sizes).max() * norm * _EPSILON < 1:
        raise PartitaError(f"{name}: the matrix is singular to working precision")
    return solution[:, :-1].astype(np.float64)


def is_symmetric(a: Dense) -> bool:
    return bool(np.abs(a - a.T).max(initial=0.0) <= _ROUNDING * np.abs(a).max(initial=0.0))


def cholesky(a: Dense) -> Dense:
    _check_room(a, "cholesky", 3)
    if not is_symmetric(a):
        raise PartitaError("cholesky needs a symmetric matrix")
    try:
        return np.asarray(np.linalg.cholesky(a), np.float64)
    except np.linalg.LinAlgError:
        raise PartitaError("cholesky: the matrix is not positive definite") from None


def householder_qr(a: Dense) -> tuple[Dense, Dense]:
    """The vectors of the reflections that turn `a` into a triangle, and that triangle, both shaped as `a`."""
    _check_room(a, "qr", 5)
    packed, scales = np.linalg.qr(a, mode="raw")
    vectors, triangle = np.tril(packed.T, -1), np.triu(packed.T)
    # LAPACK skips a reflection that it does not need, but scripts divide by each vector's length.
    for skipped in np.flatnonzero(scales == 0):
        scales[skipped] = 2.0
        triangle[skipped] = 0.0 - triangle[skipped]
    np.fill_diagonal(vectors, 1.0)
    vectors[:, : len(scales)] *= scales
    return vectors + 0.0, triangle


def lu(a: Dense) -> tuple[Dense, Dense, Dense]:
    import scipy.linalg

    _check_room(a, "lu", 5)
    permutation, lower, upper = scipy.linalg.lu(a, check_finite=False)
    return permutation.T.copy(), lower, upper


def eigen(a: Dense) -> tuple[Dense, Dense]:
    """Ascending eigenvalues, and unit eigenvectors in columns."""
    _check_room(a, "eigen", 5)
    try:
        if is_symmetric(a):
            return np.linalg.eigh(a)
        values, vectors = np.linalg.eig(a)
    except np.linalg.LinAlgError:
        raise PartitaError("eigen: the iteration did not converge") from None
    if np.abs(values.imag).max() > _ROUNDING * np.abs(a).max():
        raise PartitaError("eigen: the matrix has complex eigenvalues")
    # Rounding may split a repeated value into a conjugate pair, whose vector's two parts span its space.
    vectors = np.where(values.imag < 0, vectors.imag, vectors.real)
    order = values.real.argsort(kind="stable")
    return values.real[order], (vectors / np.linalg.norm(vectors, axis=0)).take(order, 1)


def svd(a: Dense) -> tuple[Dense, Dense, Dense]:
    """The thin form: left vectors, descending values, and right vectors, in columns."""
    _check_room(a, "svd", 4 + 5 * min(a.shape) // max(1, *a.shape))
    try:
        left, values, right = np.linalg.svd(a, full_matrices=False)
    except np.linalg.LinAlgError:
        raise PartitaError("svd: the iteration did not converge") from None
    return left, values, right.T.copy()


def square_root(a: Dense) -> Dense:
    """The principal square root."""
    _check_room(a, "the square root", 6)
    values = np.linalg.eigvalsh(a) if is_symmetric(a) else np.linalg.eigvals(a)
    if ((values.imag == 0) & (values.real < -_ROUNDING * np.abs(values).max(initial=0.0))).any():
        raise PartitaError("a matrix with a negative eigenvalue has no real principal square root")
    if is_symmetric(a):
        values, vectors = np.linalg.eigh(a)
        return (vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T
    from scipy.linalg import sqrtm

    if np.linalg.matrix_rank(a) < len(a):
        raise PartitaError("the square root of a singular matrix is found only if it is symmetric")
    return np.ascontiguousarray(sqrtm(a).real)
