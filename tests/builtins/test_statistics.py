import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.sparse import csr_array


def test_table_in_all_forms(run, rng):
    a, b, w = rng.uniform(1, 6, 300), rng.uniform(1, 4, 300), rng.normal(size=300)
    a[3] = b[9] = np.nan
    counts, weights = np.zeros((2, 7, 3))
    for i, j, weight in zip(a, b, w, strict=True):
        if not math.isnan(i + j):
            counts[int(i) - 1, int(j) - 1] += 1
            weights[int(i) - 1, int(j) - 1] += weight
    expected = {
        "table(a, b)": counts[:5],
        "ctable(t(a), b, 2)": 2 * counts[:5],
        "table(a, cbind(b, w), w)": weights[:5],
        "table(a, b, 7, 2)": counts[:, :2],
        "table(a, b, odim2=2, odim1=3)": counts[:3, :2],
        "table(a, b, w, 4, -1, FALSE)": weights[:4],
        "table(matrix(a, 30, 10), matrix(b, 30, 10))": counts[:5],
        "table(a, 1)": np.bincount(a[a == a].astype(int))[1:, None],
    }
    for call, table in expected.items():
        assert_allclose(run(call, a=a, b=b, w=w), table, err_msg=call)
    assert run("table(x, x)", x=np.zeros(0)).shape == (0, 0)


STATISTICS = {
    '"sum"': np.sum,
    '"count"': lambda X, axis: np.full(X.shape[1], len(X)),
    '"mean"': np.mean,
    '"variance"': lambda X, axis: X.var(axis, ddof=1),
    '"min"': np.min,
    '"max"': np.max,
    '"centralmoment", order="3"': lambda X, axis: ((X - X.mean(0)) ** 3).mean(0),
}


@pytest.mark.parametrize("fn", STATISTICS)
@pytest.mark.parametrize(("cols", "storage"), [(1, np.asarray), (3, np.asarray), (1800, csr_array)])
def test_aggregate(run, rng, fn, cols, storage):
    X = rng.normal(size=(600, cols)) * (rng.random((600, cols)) < (0.02 if cols > 3 else 1))
    groups, weights = rng.choice([1, 2, 4, 5], 600), rng.integers(0, 3, 600)
    for argument, repeats in ("", 1), (", weights=w", weights):
        rows, labels = X.repeat(repeats, 0), groups.repeat(repeats)
        expected = np.zeros((4, cols))
        for group in 1, 2, 4:
            expected[group - 1] = STATISTICS[fn](rows[labels == group], axis=0)
        call = f"aggregate(target=X, groups=g, ngroups=4, fn={fn}{argument})"
        assert_allclose(run(call, X=storage(X), g=groups, w=weights), expected, atol=1e-12)


def test_impute_by_mode(run):
    X = np.array([[1, 9, np.nan], [2, 9, 0], [np.nan, np.nan, 0], [0, 3, 0]])
    filled, modes = run.several(2, "imputeByMode(X)", X=X)
    assert_array_equal(modes, [[2, 9, 0]])
    assert_array_equal(filled, [[1, 9, 0], [2, 9, 0], [2, 9, 0], [0, 3, 0]])


def test_moments_keep_their_digits_far_from_zero(run, rng):
    x, y, w = rng.exponential(size=200), rng.normal(size=200), rng.integers(0, 4, 200)
    xs, ys = x.repeat(w), y.repeat(w)
    expected = {
        "mean(x, w)": xs.mean() + 1e8,
        "moment(x, 0)": 1,
        "moment(x, 3)": stats.moment(x, 3),
        "moment(x, w, 4)": stats.moment(xs, 4),
        "cov(x, y)": np.cov(x, y)[0, 1],
        "cov(x, y, w)": np.cov(xs, ys)[0, 1],
        "cov(x[1, ], y[1, ])": 0,
    }
    for call, value in expected.items():
        assert run(call, x=x + 1e8, y=y, w=w) == pytest.approx(value, rel=1e-6), call


@pytest.mark.parametrize("size", [1, 2, 3, 4, 6, 7, 1001])
def test_quantiles_treat_weights_as_repeats(run, rng, size):
    x, w = rng.normal(size=size), rng.integers(0, 4, size)
    w[0] += 1
    p = np.array([0.9, 0, 0.25, 0.5, 0.5, 0.75, 1])
    for data, values in ("x", x), ("x, w", x.repeat(w)):
        expected = np.quantile(values, p, method="inverted_cdf")
        assert_array_equal(run(f"quantile({data}, p)", x=x, w=w, p=p).ravel(), expected)
        assert run(f"quantile({data}, 0.9)", x=x, w=w) == expected[0]
        assert run(f"median({data})", x=x, w=w) == np.median(values)
        middle = np.sort(values.repeat(4))[len(values) : 3 * len(values)]
        assert run(f"interQuartileMean({data})", x=x, w=w) == pytest.approx(middle.mean())


def test_quantiles_of_nan_and_of_nothing(run):
    x = np.array([np.nan, 3, 1, 2, np.nan])
    assert run("median(x)", x=x) == 3
    assert math.isnan(run("quantile(x, 1)", x=x))
    assert math.isnan(run("median(x)", x=np.zeros(0)))


@pytest.mark.parametrize(
    ("name", "short", "parameters", "truth"),
    [
        ("normal", "norm", "mean=1, sd=2", stats.norm(1, 2)),
        ("exp", "exp", "rate=3", stats.expon(scale=1 / 3)),
        ("chisq", "chisq", "df=2.5", stats.chi2(2.5)),
        ("f", "f", "df1=3, df2=8", stats.f(3, 8)),
        ("t", "t", "df=5", stats.t(5)),
    ],
)
def test_distributions(run, name, short, parameters, truth):
    x, p = np.array([-1, 0, 0.7, 40, np.inf, np.nan]), np.array([0, 1e-4, 0.5, 0.9, 1])
    for tail, forward, inverse in ("TRUE", truth.cdf, truth.ppf), ("FALSE", truth.sf, truth.isf):
        rest = f"{parameters}, lower.tail={tail}"
        assert_allclose(run(f'cdf(target=x, dist="{name}", {rest})', x=x).ravel(), forward(x))
        assert_allclose(run(f'icdf(target=p, dist="{name}", {rest})', p=p).ravel(), inverse(p), atol=1e-15)
        assert run(f"p{short}(target=2, {rest})") == pytest.approx(forward(2))
        assert run(f"q{short}(target=0.3, {rest})") == pytest.approx(inverse(0.3))
