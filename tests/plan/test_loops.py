"""Loops of indexed reads, writes and appends give NumPy's values, and do not copy their matrix each step."""

import numpy as np
import pytest
import scipy.sparse

from partita.algebra.loops import Growth
from partita.blocks.edits import SparseEdits
from partita.dataset.runtime import Runtime


@pytest.fixture
def S(random):
    return scipy.sparse.random_array((3000, 400), density=0.01, rng=random, format="csr")


def test_a_sparse_matrix_is_rebuilt_once_for_a_loop_of_writes(run, S, monkeypatch):
    rebuilt, block = [], SparseEdits.block
    monkeypatch.setattr(SparseEdits, "block", lambda edits: rebuilt.append(1) or block(edits))
    text = """
        for (i in 1:200) {
          S[i, 7] = as.scalar(S[i + 1, 7]) + i
          S[i + 1, ] = S[i + 1, ] * 2
          S[i:i + 2, 3:9] = S[2 * i:2 * i + 2, 5:11]
          S[3000, i] = 0
        }
    """
    out, expected = run(text, "S", Runtime(), S=S), S.toarray()
    for i in range(200):
        expected[i, 6] = expected[i + 1, 6] + i + 1
        expected[i + 1] *= 2
        expected[i : i + 3, 2:9] = expected[2 * i + 1 : 2 * i + 4, 4:11].copy()
        expected[-1, i] = 0
    np.testing.assert_array_equal(out["S"], expected)
    assert len(rebuilt) == 1


def test_a_sparse_matrix_is_rebuilt_once_for_a_loop_of_column_writes(run, S, monkeypatch):
    rebuilt, block = [], SparseEdits.block
    monkeypatch.setattr(SparseEdits, "block", lambda edits: rebuilt.append(1) or block(edits))
    text = """
        for (j in 1:100) {
          S[, j] = S[, j + 1] * 2
          S[11:3000, j + 200:j + 201] = S[1:2990, j:j + 1]
          S[j, j] = j
        }
        T = S; S[, 1] = matrix(1, 3000, 1); S[2, ] = S[3, ]
    """
    out, expected = run(text, "S T", Runtime(), S=S), S.toarray()
    for j in range(100):
        expected[:, j] = expected[:, j + 1] * 2
        expected[10:, j + 200 : j + 202] = expected[:2990, j : j + 2]
        expected[j, j] = j + 1
    np.testing.assert_array_equal(out["T"], expected)
    expected[:, 0] = 1
    expected[1] = expected[2]
    np.testing.assert_array_equal(out["S"], expected)
    assert len(rebuilt) == 3


def test_sparse_writes_reach_no_copy_and_no_pending_result(run, S):
    text = """
        S[1, 1] = 5; A = S; S[1, 1] = 6; B = S * 2
        S[1, 1] = 7; L = list(S); S[1, 1] = 8; C = as.matrix(L[1])
    """
    out, expected = run(text, "A B C S", Runtime(), S=S), S.toarray()
    for name, corner, scale in ("A", 5, 1), ("B", 6, 2), ("C", 7, 1), ("S", 8, 1):
        expected[0, 0] = corner
        np.testing.assert_array_equal(out[name], expected * scale)


@pytest.mark.parametrize(("rows", "annihilates"), [(100, True), (400, False)])
def test_a_sparse_matrix_that_fills_up_becomes_dense(run, S, rows, annihilates):
    text = f"for (i in 1:{rows}) S[i, ] = matrix(1, 1, 400); kept = min((S * Inf) >= 0)"
    assert run(text, "kept", Runtime(), S=S)["kept"] == annihilates


def test_a_vast_matrix_of_zeros_is_filled_sparse(run):
    text = "Z = matrix(0, 1e6, 1e6); for (i in 1:50) Z[i, 2 * i] = i; s = sum(Z %*% seq(1, 1e6))"
    assert run(text, "s", Runtime())["s"] == sum(2 * i * i for i in range(51))


def test_columns_of_a_sparse_matrix_one_after_another(run, S):
    text = """
        R = matrix(0, 3000, 40)
        for (j in 1:40) { R[, j] = S[, j]; if (j == 20) S[5, 30] = 9 }
        Wide = S[, 11:300]
    """
    out, expected = run(text, "R Wide", Runtime(), S=S), S.toarray()
    expected[4, 29] = 9
    np.testing.assert_array_equal(out["R"], expected[:, :40])
    np.testing.assert_array_equal(out["Wide"], expected[:, 10:300])


def test_columns_of_a_transpose_need_no_pass(run, random):
    X = random.random((30_000, 10))
    out = run("Y = t(X); for (i in 1:50) Y[, i] = Y[, i + 1] * 2", "Y", Runtime(), X=X)
    np.testing.assert_array_equal(out["Y"], np.vstack([2 * X[1:51], X[50:]]).T)
    assert out.passes == 0


@pytest.mark.parametrize("start", [100, 3000])
def test_matrices_that_grow_from_one_another_stay_apart(run, random, start):
    text = """
        row = matrix(1, 1, 100)
        for (i in 1:300) A = rbind(A, row * i)
        B = rbind(A, row * -1); C = rbind(A, row * -2); D = rbind(B, row * -3)
        B[1, 1] = 7; A[2, 2] = 8
        E = rbind(C, row); E[3, 3] = 9; E = rbind(E, row)
    """
    first = random.random((start, 100))
    out, row = run(text, "A B C D E", Runtime(), A=first), np.ones((1, 100))
    A = np.vstack([first, np.arange(1, 301)[:, None] * row])
    B, C, D = np.vstack([A, -row]), np.vstack([A, -2 * row]), np.vstack([A, -row, -3 * row])
    E = np.vstack([C, row, row])
    B[0, 0], A[1, 1], E[2, 2] = 7, 8, 9
    np.testing.assert_equal(dict(out), {"A": A, "B": B, "C": C, "D": D, "E": E})


@pytest.mark.parametrize("height", [100, 3000])
@pytest.mark.parametrize("use", ["", "s = sum(A %*% t(A[1, ])); if (s < 0) stop()"], ids=["unread", "read"])
def test_matrices_that_widen_from_one_another_stay_apart(run, random, height, use, monkeypatch):
    in_place, appended = [], Growth.appended
    monkeypatch.setattr(Growth, "appended", lambda *given: in_place.append(1) or appended(*given))
    text = f"""
        for (i in 1:100) {{ A = cbind(A, column * i); {use} }}
        B = cbind(A, column * -1); C = cbind(A, column * -2); D = cbind(B, column * -3)
        B[1, 1] = 7; A[2, 2] = 8
        E = rbind(C, C[1, ]); E[3, 3] = 9; E = cbind(E, E[, 1]); F = matrix(D, ncol(D), nrow(D))
    """
    first, column = random.random((height, 100)), random.random((height, 1))
    out = run(text, "A B C D E F", Runtime(), A=first, column=column)
    A = np.hstack([first, np.arange(1, 101) * column])
    B, C, D = np.hstack([A, -column]), np.hstack([A, -2 * column]), np.hstack([A, -column, -3 * column])
    E = np.vstack([C, C[:1]])
    B[0, 0], A[1, 1], E[2, 2] = 7, 8, 9
    expected = {"A": A, "B": B, "C": C, "D": D, "E": np.hstack([E, E[:, :1]]), "F": D.reshape(-1, height)}
    np.testing.assert_equal(dict(out), expected)
    assert len(in_place) < 5 if use and height > 100 else len(in_place) > 30


def test_summaries_of_a_product_that_would_not_fit(run, random):
    X = random.random((400_000, 3))
    text = "tr = trace((2 * X) %*% t(X)); r = rowSums(X %*% t(X)); c = colSums(X %*% t(X))"
    out = run(text, "tr r c", Runtime(), X=X)
    assert out["tr"] == pytest.approx((2 * X * X).sum())
    np.testing.assert_allclose(out["r"].T, [X @ X.sum(0)])
    np.testing.assert_allclose(out["c"], [X @ X.sum(0)])


def test_the_diagonal_of_a_product_in_use_has_its_bits(run, random):
    text = "G = X %*% t(X); d = diag(G); worst = max(abs(diag(d + t(d) - 2 * G)))"
    assert run(text, "worst", Runtime(), X=random.random((900, 30)))["worst"] == 0


def test_fits_that_start_alike_share_their_passes(run, random):
    X, y = random.normal(size=(3000, 6)), random.normal(size=(3000, 1))
    text = """
        W = matrix(0, 6, 3)
        for (fit in 1:3) {
          w = matrix(0, 6, 1)
          for (i in 1:(2 * fit)) w = w - 1e-4 * (t(X) %*% tanh(X %*% w - y))
          W[, fit] = w
        }
    """
    w, steps = np.zeros((6, 1)), []
    for _ in range(6):
        steps.append(w := w - 1e-4 * X.T @ np.tanh(X @ w - y))
    outcome = run(text, "W", X=X, y=y)
    np.testing.assert_allclose(outcome["W"], np.hstack(steps[1::2]))
    assert outcome.passes == 6


def test_a_small_operand_that_is_written_in_place_is_not_taken_for_its_old_self(run, random):
    X = random.normal(size=(3000, 4))
    text = "w = matrix(0, 4, 1); S = w; for (i in 1:4) { w[i, 1] = i; S[i, 1] = max(X %*% w) }"
    expected = (X @ np.triu(np.arange(1.0, 5)[:, None] * np.ones(4))).max(0)
    np.testing.assert_allclose(run(text, "S", X=X)["S"].ravel(), expected)


def test_sparse_matrices_that_grow_from_one_another_stay_apart(run, S, monkeypatch):
    monkeypatch.setattr("partita.blocks.sparse.concatenate", None)
    text = """
        for (i in 1:50) S = rbind(S, S[i, ] * 2)
        B = rbind(S, S[1:3, ], matrix(0, 1, 400)); C = rbind(S, matrix(3, 1, 400)); D = rbind(B, B[7, ])
        B[1, 1] = 7; E = rbind(C, C[9, ]) * 2; r = D %*% seq(1, 400)
    """
    out, A = run(text, "S B C D E r", Runtime(), S=S), S.toarray()
    A = np.vstack([A, 2 * A[:50]])
    B, C = np.vstack([A, A[:3], np.zeros(400)]), np.vstack([A, np.full(400, 3)])
    D, B[0, 0] = np.vstack([B, B[6]]), 7
    expected = {"S": A, "B": B, "C": C, "D": D, "E": 2 * np.vstack([C, C[8]])}
    np.testing.assert_equal({name: out[name] for name in expected}, expected)
    np.testing.assert_allclose(out["r"].ravel(), D @ np.arange(1, 401))


def test_a_long_list_is_joined_without_a_node_for_each_piece(run, monkeypatch):
    monkeypatch.setattr("partita.graph.nodes.Graph.apply", None)
    text = "l = list(); for (i in 1:300) l = append(l, matrix(i, 1000, 1)); X = cbind(l)"
    np.testing.assert_array_equal(run(text, "X", Runtime())["X"], np.tile(np.arange(1, 301), (1000, 1)))
