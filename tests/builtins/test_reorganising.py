import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array


@pytest.mark.parametrize("rows", [0, 1, 50, 5000])
@pytest.mark.parametrize("decreasing", [False, True])
def test_order_is_stable_with_nan_largest(run, rng, rows, decreasing):
    close = 1 + np.arange(5) * 2.0**-52
    values = [*close, *-close, 0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 3.5, 5e-324]
    X = rng.choice(values, (rows, 2))
    for by, columns in ("2", [1]), ('matrix("2 1", 1, 2)', [1, 0]):
        keys = [[(v != v, v if v == v else 0) for v in row[columns]] for row in X]
        expected = np.array(sorted(range(rows), key=keys.__getitem__, reverse=decreasing), int)
        call = f"order(target=X, by={by}, decreasing=d"
        assert_array_equal(run(call + ", index.return=TRUE)", X=X, d=decreasing).ravel(), expected + 1)
        assert_array_equal(run(call + ")", X=X, d=decreasing), X[expected])
    ordered = run("order(target=x, decreasing=d)", x=X[:, 1], d=decreasing)
    assert_array_equal(ordered.ravel(), X[expected, 1])


def first_seen(rows):
    lists = [list(dict.fromkeys(row.tolist())) for row in rows]
    return np.array([values + [0] * (max(map(len, lists)) - len(values)) for values in lists])


def counts(rows):
    return np.array([[len(set(row.tolist()))] for row in rows])


FORMULAS = {
    "rev(X)": lambda X: X[::-1],
    "roll(X, -607)": lambda X: np.roll(X, -607, 0),
    "diag(X)": lambda X: np.diag(X)[:, None],
    "diag(X[, 2])": lambda X: np.diag(X[:, 1]),
    "order(target=X, by=3)": lambda X: X[X[:, 2].argsort(kind="stable")],
    'removeEmpty(target=X, margin="rows")': lambda X: X[X.any(1)],
    'removeEmpty(target=X, margin="cols")': lambda X: X[:, X.any(0)],
    'removeEmpty(target=X, margin="cols", select=X[, 1] == 0)': lambda X: X[:, X[:, 0] == 0],
    "lower.tri(target=X)": lambda X: np.tril(np.ones(X.shape), -1),
    "lower.tri(target=X, diag=TRUE, values=TRUE)": np.tril,
    "upper.tri(target=X, values=TRUE)": lambda X: np.triu(X, 1),
    "cumsum(X)": lambda X: X.cumsum(0),
    "cumsum(X[, 1:40])": lambda X: X[:, :40].cumsum(0),
    "cumprod(X)": lambda X: X.cumprod(0),
    "cummin(X)": np.minimum.accumulate,
    "cummax(X)": np.maximum.accumulate,
    "rowcumsum(X)": lambda X: X.cumsum(1),
    "unique(X)": lambda X: first_seen([X.ravel()]).T,
    'unique(X, dir="r")': first_seen,
    'unique(X, dir="c")': lambda X: first_seen(X.T).T,
    "countDistinct(X)": lambda X: len(np.unique(X)),
    'countDistinctApprox(X, dir="r")': counts,
    "colCountDistinct(X)": lambda X: counts(X.T).T,
    "contains(target=X, pattern=0)": lambda X: True,
    "contains(target=X, pattern=-2)": lambda X: True,
    "contains(target=X, pattern=NaN)": lambda X: False,
    "contains(target=X, pattern=X[6, ])": lambda X: True,
    "contains(target=X, pattern=X[6, ] * (X[6, ] == 2))": lambda X: False,
}


@pytest.mark.parametrize("storage", [np.asarray, csr_array])
@pytest.mark.parametrize("formula", FORMULAS)
def test_dense_and_sparse_agree_with_numpy(run, mostly_zero, formula, storage):
    assert_array_equal(run(formula, X=storage(mostly_zero)), FORMULAS[formula](mostly_zero))


def test_a_sparse_running_sum_carries_across_bands(run, rng):
    X = (rng.random((3000, 800)) < 1e-4) * 1.0
    assert_array_equal(run("cumsum(X)", X=csr_array(X)), X.cumsum(0))


def test_matrices_too_large_to_be_dense(run):
    script = """
        n = 300000; D = diag(seq(1, n)); P = table(seq(1, n), seq(n, 1))
        a = sum(diag(rev(P) %*% D))
        b = nrow(removeEmpty(target=lower.tri(target=P, values=TRUE), margin="rows"))
        c = countDistinct(order(target=roll(D, 3), by=5))
        d = sum(aggregate(target=D, groups=ceil(seq(1, n) / 2), fn="sum"))
    """
    total = 300000 * 300001 / 2
    assert run.results(script, "abcd") == [total, 150000, 300001, total]


def test_removing_everything(run):
    Z = np.zeros((2, 3))
    assert_array_equal(run('removeEmpty(target=Z, margin="rows")', Z=Z), Z[:1])
    assert run('removeEmpty(target=Z, margin="cols", empty.return=FALSE)', Z=Z).shape == (2, 0)


def test_results_do_not_alias_their_arguments(run):
    script = """
        X = matrix("1 2 3 4", 2, 2); d = diag(X); R = removeEmpty(target=X, margin="rows")
        d[1, 1] = 9; R[2, 2] = 9
    """
    assert_array_equal(run.results(script, "X")[0], [[1, 2], [3, 4]])


def test_nans_are_one_distinct_value(run):
    x = np.array([np.nan, 2, np.nan, 0, -0.0, 2])
    assert_array_equal(run("unique(x)", x=x).ravel(), [np.nan, 2, 0])
    assert run("countDistinct(x)", x=x) == 3
    assert run("contains(target=x, pattern=NaN)", x=x) is True


def test_cumsumprod(run, rng):
    X = rng.normal(size=(200, 2))
    X[0, 1], X[150, 0], X[160, 1] = np.nan, np.inf, 0
    expected = [float(X[0, 0])]
    for value, factor in X[1:].tolist():
        expected.append(value + factor * expected[-1])
    assert_allclose(run("cumsumprod(X)", X=X).ravel(), expected)


def test_sample(run):
    assert sorted(run("sample(50, 50)").ravel()) == list(range(1, 51))
    assert set(run("sample(3, 200, TRUE, 1)").ravel()) == {1, 2, 3}
    assert_array_equal(run("sample(1e12, 5, 4)"), run("sample(1e12, 5, FALSE, 4)"))
    assert not np.array_equal(run("sample(1e12, 5)"), run("sample(1e12, 5)"))
    assert run("sample(0, 0)").shape == (0, 1)


def test_outer_takes_a_row_that_is_already_repeated(run):
    assert_array_equal(run('outer(seq(1, 3), matrix(1, 3, 1) %*% t(seq(1, 4)), "==")'), np.eye(3, 4))
    assert_array_equal(run('outer(seq(1, 3), matrix(1, 3, 1), "==")'), np.eye(3, 1))
