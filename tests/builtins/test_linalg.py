import numpy as np
import pytest
from numpy.testing import assert_allclose


def close(found, expected):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, atol=1e-10)


def test_factors_of_square_matrices(run, rng):
    A = rng.normal(size=(6, 6))
    S = A @ A.T + np.eye(6)
    close(run("inv(A)", A=A) @ A, np.eye(6))
    close(run("det(A)", A=A), np.linalg.eigvals(A).prod().real)
    lower = run("cholesky(S)", S=S)
    close(np.tril(lower) @ lower.T, S)
    P, L, U = run.several(3, "lu(A)", A=A)
    close(np.tril(L) @ np.triu(U), P @ A)
    for square in S, np.triu(S):
        root = run("sqrtMatrixJava(S)", S=square)
        close(root @ root, square)


def test_inverse_of_a_badly_scaled_matrix(run):
    assert_allclose(run("inv(A)", A=np.diag([1e-30, 1e30])), np.diag([1e30, 1e-30]))


@pytest.mark.parametrize("shape", [(6, 3), (4, 4), (3, 5)])
def test_qr_and_svd(run, rng, shape):
    A = rng.normal(size=shape)
    A[:, 0] = 0
    H, R = run.several(2, "qr(A)", A=A)
    Q = np.eye(len(A))
    for h in H.T[: min(shape)]:
        Q -= 2 * np.outer(Q @ h, h) / (h @ h)
    close(Q @ np.triu(R), A)
    U, S, V = run.several(3, "svd(A)", A=A)
    close(U @ S @ V.T, A)
    close(S, np.diag(np.linalg.svdvals(A)))


@pytest.mark.parametrize("symmetric", [True, False])
def test_eigen(run, rng, symmetric):
    basis = rng.normal(size=(4, 4))
    basis = np.linalg.qr(basis).Q if symmetric else basis
    A = basis @ np.diag([3.0, -1, 2, 2]) @ np.linalg.inv(basis)
    values, vectors = run.several(2, "eigen(A)", A=A)
    close(values.ravel(), [-1, 2, 2, 3])
    close(A @ vectors, vectors * values.T)
    close(np.linalg.norm(vectors, axis=0), np.ones(4))


def test_einsum(run, rng):
    A, B = rng.normal(size=(3, 4)), rng.normal(size=(4, 2))
    close(run('einsum("ij,jk->ki", A, B)', A=A, B=B), (A @ B).T)
    close(run('einsum("ij,j->i", A, B[, 1])', A=A, B=B), A @ B[:, :1])
    close(run('einsum("ij,ij->", A, A)', A=A), (A * A).sum())


def test_fourier_transforms(run, rng):
    def basis(n):
        return np.exp(-2j * np.pi * np.outer(range(n), range(n)) / n)

    Z = rng.normal(size=(3, 8)) + 1j * rng.normal(size=(3, 8))
    padded = np.pad(Z.real, ((0, 0), (0, 2)))
    expected = {
        "fft(a, b)": basis(3) @ Z @ basis(8),
        "ifft(a)": (basis(3) @ Z.real @ basis(8)).conj() / 24,
        "fft_linearized(a)": Z.real @ basis(8),
        "ifft_linearized(a, b)": Z @ basis(8).conj() / 8,
        "stft(a, 4, 1)": np.hstack([padded[:, start : start + 4] @ basis(4) for start in (0, 3, 6)]),
    }
    for call, transform in expected.items():
        real, imaginary = run.several(2, call, a=Z.real, b=Z.imag)
        close(real + 1j * imaginary, transform)


@pytest.mark.parametrize(("rows", "groups"), [(6, 3), (500, 1), (100_000, 3), (20_000, 40)])
def test_a_table_sums_groups_without_spreading_nan(run, rng, rows, groups):
    X, labels = rng.normal(size=(rows, 4)), np.arange(rows) % groups
    X[0, 0], X[-1, 1] = np.nan, np.inf
    sums = np.array([X[labels == group].sum(axis=0) for group in range(groups)])
    table, inputs = "table(seq(1, nrow(X)), y)", {"X": X, "y": labels + 1}
    np.testing.assert_allclose(run(f"t({table}) %*% X", **inputs), sums)
    np.testing.assert_allclose(run(f"t(X) %*% {table}", **inputs), sums.T)
    np.testing.assert_allclose(run(f"{table} %*% S", S=sums, **inputs), sums[labels])
    np.testing.assert_allclose(run("X %*% diag(seq(1, 4))", X=X), X * [1, 2, 3, 4])
