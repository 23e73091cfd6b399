"""Every operator, method and NumPy function, under and over the lazy threshold."""

import copy
import operator
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import partita
from partita import PartitaError, matrix

pytestmark = pytest.mark.usefixtures("either_path")

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 37, 5))
ODD = A.round(1)
ODD[:6, 0] = [np.nan, np.inf, -np.inf, 0.0, 0.5, 1e-20]
ODD[9] = 0
AXES = [None, 0, 1, -1]


def check(found, expected):
    assert isinstance(found, matrix)
    expected = np.array(expected, np.float64, ndmin=2)
    assert found.shape == expected.shape
    assert_allclose(found.toNumPy(), expected, rtol=1e-12, atol=1e-13)


def quietly(function, *arguments, **options):
    with np.errstate(all="ignore"):
        return function(*arguments, **options)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_operators_take_anything_on_either_side(name):
    op = getattr(operator, name)
    others = [2, np.float32(0.5), np.array(-3.0), True, B, B[:1], B[:, :1], B[0], B[0].tolist()]
    for other in others:
        check(op(matrix(ODD), other), quietly(op, ODD, other))
        check(op(other, matrix(ODD)), quietly(op, np.asarray(other), ODD))
    check(op(matrix(ODD), matrix(B)), quietly(op, ODD, B))
    check(op(pd.DataFrame(B), matrix(ODD)), quietly(op, B, ODD))


def test_masks_combine():
    m = matrix(A)
    check((m > 0) & (B > 0), (A > 0) & (B > 0))
    check((B > 0) | ~(m > 0), (B > 0) | ~(A > 0))
    check((m > 0) ^ (m > 1), (A > 0) ^ (A > 1))


def test_a_flat_array_is_a_column_unless_it_meets_several_columns():
    w, y = B[0], B[:, 0]
    check(matrix(A) @ w - y, (A @ w - y)[:, None])
    check(matrix(A).sum() * y, A.sum() * y[:, None])
    check(matrix(A) - A.mean(axis=0), A - A.mean(axis=0))
    check(y @ matrix(A), y @ A)
    with pytest.raises(PartitaError, match="37 x 5 and 1 x 37"):
        matrix(A) + y


def test_products_and_transposes():
    m = matrix(A)
    check(m.T @ m, A.T @ A)
    check(B.T @ m, B.T @ A)
    check(m.transpose().dot(B), A.T @ B)
    check(-m.T + np.log1p(abs(m.T)), -A.T + np.log1p(abs(A.T)))
    check(partita.solve(m.T @ m, m.T @ B), np.linalg.solve(A.T @ A, A.T @ B))
    with pytest.raises(PartitaError, match="singular"):
        partita.solve(partita.full((2, 2), 1), np.ones(2))
    with pytest.raises(PartitaError, match="37 x 5 and 37 x 5"):
        m @ m


CELL_METHODS = """abs sign sqrt square reciprocal floor ceil exp exp2 expm1 log log2 log10 log1p sin cos
    tan sinh cosh tanh asin acos atan arcsin arccos arctan rad2deg deg2rad logical_not negative ones_like
    zeros_like"""


def test_cell_methods_and_their_ufuncs():
    for name in CELL_METHODS.split():
        expected = quietly(getattr(np, name), ODD)
        check(getattr(matrix(ODD), name)(), expected)
        check(getattr(np, name)(matrix(ODD)), expected)
    for name in ("mod", "remainder", "logaddexp", "logaddexp2"):
        check(getattr(matrix(ODD), name)(B), quietly(getattr(np, name), ODD, B))


def test_small_values_keep_their_digits():
    assert float(partita.full((1, 1), 1e-20).log1p()) == float(partita.full((1, 1), 1e-20).expm1()) == 1e-20
    assert float(partita.full((1, 1), 1000).logaddexp(0)) == 1000


def test_other_cell_methods():
    m = matrix(ODD)
    check(m.ceiling(), np.ceil(ODD))
    check(m.log(2), quietly(np.log2, ODD))
    check(m.ldexp(3), ODD * 8)
    check(m.max(0), np.maximum(ODD, 0))
    check(m.min(B), np.minimum(ODD, B))
    check(m.replace(np.nan, 7), np.where(np.isnan(ODD), 7, ODD))
    halves = matrix(np.array([[0.5, 1.5, 2.5, -0.5]]))
    check(halves.round(), [1, 2, 3, 0])
    check(np.round(halves), [0, 2, 2, 0])


@pytest.mark.parametrize("axis", AXES)
@pytest.mark.parametrize("data", [A, ODD], ids=["finite", "odd"])
def test_summaries(axis, data):
    m = matrix(data)
    for name in ["sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "std"]:
        expected = quietly(getattr(np, name), data, axis=axis, keepdims=True)
        check(getattr(m, name)(axis=axis), expected)
        check(getattr(np, name)(m, axis), expected)
    check(m.var(axis), quietly(np.var, data, axis, ddof=1, keepdims=True))
    check(m.sd(axis), quietly(np.std, data, axis, ddof=1, keepdims=True))
    check(np.var(m, axis), quietly(np.var, data, axis, keepdims=True))
    check(np.count_nonzero(m, axis), np.count_nonzero(data, axis, keepdims=True))
    sums = quietly(np.cumsum, data, axis)
    check(m.cumsum(axis), sums[:, None] if axis is None else sums)


@pytest.mark.parametrize("axis", AXES)
def test_moments(axis):
    check(matrix(A).moment(1, axis), A.mean(axis, keepdims=True))
    check(matrix(A).moment(2, axis), A.var(axis, ddof=1, keepdims=True))
    for order in (3, 4):
        check(matrix(A).moment(order, axis), scipy.stats.moment(A, order, axis=axis, keepdims=True))


def test_joining_and_dropping():
    m = matrix(ODD)
    check(m.hstack(B[:, 0]), np.column_stack([ODD, B[:, 0]]))
    check(m.vstack(B[0]).vstack(m), np.vstack([ODD, B[0], ODD]))
    check(m.remove_empty(0), np.delete(ODD, 9, 0))
    check(m.T.remove_empty(axis=1), np.delete(ODD, 9, 0).T)
    check(partita.full((3, 2), 0).remove_empty(0), [[0, 0]])
    check(m.T.reshape(-1, 37 * 5), ODD.T.reshape(1, -1))
    check(m.reshape(-1), ODD.reshape(-1, 1))
    check(matrix(A).trace(), A.trace())


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.where(x > 0, x, B),
        lambda x: np.clip(x, -1, None),
        lambda x: np.dot(x.T, B),
        lambda x: np.dot(2, x),
        lambda x: np.concatenate([B, x], axis=1),
        lambda x: np.vstack((x, B, B[0])),
        lambda x: np.hstack([x, x]),
        lambda x: np.linalg.norm(x),
        lambda x: np.linalg.norm(x, axis=1, keepdims=True),
        lambda x: np.linalg.solve(np.transpose(x) @ x, B[:5]),
        lambda x: np.add.reduce(x),
        lambda x: np.arctan2(B, x),
        lambda x: np.isfinite(x),
        lambda x: scipy.special.expit(x),
        lambda x: scipy.special.log1p(abs(x)) - np.log1p(abs(x)),
    ],
)
def test_numpy_functions_give_matrices(call):
    check(call(matrix(A)), call(A))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.linalg.svd(x, compute_uv=False),
        lambda x: np.median(x, axis=0),
        lambda x: np.linalg.norm(x, 2),
        lambda x: np.sum(x, axis=(0, 1)),
        lambda x: np.sum(x, where=A > 0),
        lambda x: np.stack([x, x]),
        lambda x: np.where(x > 0),
        lambda x: np.modf(x),
        lambda x: np.multiply.outer(x, [1, 2]),
        lambda x: np.add(B, x, out=B.copy()),
        lambda x: x * np.ones((2, 1, 1)).sum() + np.add(np.ones((2, 1, 1)), x)[0],
    ],
)
def test_other_numpy_functions_run_on_arrays(call):
    assert_allclose(call(matrix(A)), call(A))


def test_numpy_cannot_change_a_matrix():
    m = matrix(A)
    for change in (
        lambda: np.fill_diagonal(m, 0),
        lambda: np.copyto(m, B),
        lambda: np.add(m, 1, out=m),
        lambda: np.add.at(m, (0, 0), 1),
    ):
        with pytest.raises((TypeError, ValueError), match=r"read-only|cannot write"):
            change()
    check(m, A)


def test_one_cell_is_a_number():
    total = matrix(np.arange(4.0)).sum()
    assert (float(total), int(total), total.item(), f"{total:.1f}", round(total / 7, 2)) == (
        6,
        6,
        6,
        "6.0",
        0.86,
    )
    assert total > 5 and not total > 6
    with pytest.raises(ValueError, match="any"):
        bool(matrix(A) > 0)
    with pytest.raises(TypeError, match="37 x 5"):
        float(matrix(A))


@pytest.mark.parametrize(
    ("key", "same"),
    [
        (np.s_[1, 2], np.s_[1:2, 2:3]),
        (np.s_[-1, np.int64(-2)], np.s_[-1:, 3:4]),
        (np.s_[0:2,], np.s_[0:2]),
        (np.s_[..., 1:], np.s_[:, 1:]),
        (np.s_[30:99, -3:], np.s_[30:, 2:]),
        (np.s_[5:2, :], np.s_[:0]),
        (np.s_[:, 2:2], np.s_[:, :0]),
        (np.s_[[3, 1, 3], 1:], np.s_[[3, 1, 3], 1:]),
        (np.s_[2:9, A[0] > 0], np.s_[2:9, A[0] > 0]),
    ],
)
def test_subscripts(key, same):
    check(matrix(A)[key], A[same])
    check((matrix(A.T) * 2).T[key], 2 * A[same])


def test_assignment():
    m, expected = matrix(A) + 0, A.copy()
    for key, value in [
        (np.s_[1, 2], 9),
        (np.s_[0:2,], B[:2]),
        (np.s_[:, 0], B[:, 1]),
        (np.s_[3, :], B[0]),
        (np.s_[5:9, :], B[1]),
        (np.s_[9:12, 1:], B[:3, :1]),
        (np.s_[4:4, :], 1.0),
    ]:
        m[key] = expected[key] = value
    m[20:, 1:3] = m.sum()
    expected[20:, 1:3] = expected.sum()
    m[1:, :] = m[:-1, :]
    expected[1:] = expected[:-1]
    check(m, expected)
    with pytest.raises(PartitaError, match="cannot assign a 37 x 5 matrix to a 2 x 5"):
        m[:2, :] = B
    check(m, expected)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: m[0], TypeError, "a row and a column"),
        (lambda m: m[::2, :], ValueError, "step"),
        (lambda m: m[37, 0], IndexError, "no row 37"),
        (lambda m: m[0, 1.5], TypeError, "float"),
        (lambda m: m[[0], [1]], IndexError, "only one"),
        (lambda m: m.sum(axis=2), ValueError, "axis"),
        (lambda m: m.max(1, axis=0), ValueError, "not both"),
        (lambda m: m[:0, :].argmax(), ValueError, "no cell"),
        (lambda m: m + "1", TypeError, "unsupported operand"),
        (lambda m: m[:, :1] @ 2, TypeError, "two matrices"),
        (lambda _: matrix([[1.0]]), TypeError, "not list"),
        (lambda _: matrix(np.ones((2, 2), complex)), TypeError, "real numbers"),
        (lambda _: matrix(pd.DataFrame({"town": ["Rome"]})), TypeError, "town"),
        (lambda _: partita.full(3, 1), TypeError, "two whole numbers"),
        (lambda _: partita.seq(1, 5, -1), ValueError, "away"),
        (lambda _: partita.random.normal(size=(1, 2, 3)), TypeError, "size"),
        (lambda _: partita.random.uniform(sparsity=2), PartitaError, "sparsity"),
        (lambda _: partita.eval([A]), TypeError, "matrices"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call(matrix(A))


def test_sources_and_conversions():
    whole = np.arange(6).reshape(2, 3)
    for source in (whole, np.asfortranarray(whole), pd.DataFrame(whole), sp.coo_matrix(whole), matrix(whole)):
        check(matrix(source), whole)
    check(matrix(pd.Series([1, 2])), [[1], [2]])
    m = matrix(whole) * 1
    assert (m.ndim, m.dtype, len(m), m.size, np.shape(m)) == (2, np.float64, 2, 6, (2, 3))
    assert list(m.toPandas()) == ["C0", "C1", "C2"]
    assert_array_equal(m.toSciPy().toarray(), whole)
    assert_array_equal(np.asarray(m, dtype=int), whole, strict=True)
    assert str(m) == str(whole * 1.0)
    for same in (m.astype(int), copy.deepcopy(m), pickle.loads(pickle.dumps(m)), np.vstack(list(m))):
        check(same, whole)


def test_constants_and_sequences():
    check(partita.full((2, 3e0), 7), np.full((2, 3), 7))
    check(partita.seq(3).T, [0, 1, 2, 3])
    check(partita.seq(stop=1, step=0.5).T, [0, 0.5, 1])
    check(partita.seq(0, 0.3, 0.1).T, [0, 0.1, 0.2, 0.3])
    check(partita.seq(5, 0, -2).T, [5, 3, 1])


def test_random_matrices():
    size, random = (300, 200), partita.random
    for drawn, mean, sd in [
        (random.normal(3, 2, size, 0.5, seed=1), 3, 2),
        (random.uniform(1, 4, size, 0.5, seed=2), 2.5, 0.75**0.5),
        (random.poisson(30, size, 0.5, seed=3), 30, 30**0.5),
    ]:
        cells = drawn.toNumPy()
        kept = cells[cells != 0]
        assert_allclose([kept.size / cells.size, kept.mean(), kept.std()], [0.5, mean, sd], rtol=0.02)
    first, second = random.normal(size=(9, 2)), random.normal(size=(9, 2))
    assert (first != second).all() and (first - first == 0).all()


def test_files(tmp_path):
    for name, options in [("m", {}), ("m.npy", {}), ("b", {"format": "binary"})]:
        (matrix(ODD) * 2).save(tmp_path / name, **options)
        check(partita.load(tmp_path / name), 2 * ODD)
    assert_array_equal(np.loadtxt(tmp_path / "m", delimiter=","), np.load(tmp_path / "m.npy"))
    (tmp_path / "plain").write_text("a,b\n1,2\n")
    check(partita.load(tmp_path / "plain", header=True), [[1, 2]])


def test_sparse_matrices_stay_sparse():
    stored = sp.random_array((1000, 600), density=0.01, format="csr", random_state=1)
    cells, m = stored.toarray(), matrix(stored)
    for formula in (lambda x: np.log1p(x * 2), lambda x: x.T[5:, :], lambda x: x[np.arange(900), :]):
        assert "sparse" in repr(formula(m).eval())
        check(formula(m), formula(cells))
    check(m.T @ (m @ np.ones(600)), cells.T @ cells.sum(1, keepdims=True))
    check((m + 1).var(0), cells.var(0, ddof=1))
    for axis in AXES:
        check(m.argmax(axis), cells.argmax(axis, keepdims=True))
        check(m.argmin(axis), cells.argmin(axis, keepdims=True))
    check(m.remove_empty(0), cells[cells.any(1)])
    check(m.cumsum(0).cumsum(1), cells.cumsum(0).cumsum(1))
    check(m.cumsum(1), cells.cumsum(1))
    m[3, :] = cells[3] = 5
    check(m, cells)
