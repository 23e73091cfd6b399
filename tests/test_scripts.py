"""The scripts that ship in the package, against scikit-learn."""

from importlib.resources import files

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.metrics import explained_variance_score, r2_score

from partita import MLContext, PartitaError, dmlFromFile, dmlFromResource
from partita.cli import main
from partita.dataset.runtime import Runtime

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 5)) * [1, 2, 30, 0.5, 1] + [0, 1, 5, 0, -2]
Y = X @ RANDOM.normal(size=5) + 3 + RANDOM.normal(size=200)


@pytest.fixture(params=["DS", "CG"])
def script(request):
    """By its place, since an installed SystemML comes first on the script path."""
    return str(files("partita") / f"scripts/algorithms/LinearReg{request.param}.dml")


def fit(script, X, y, lazy_cells=None, **arguments):
    program = dmlFromFile(script).input(X=X, y=y).output("beta_out")
    for name, value in ({"tol": 1e-13} | arguments).items():
        program.input(f"${name}", value)
    return MLContext(runtime=Runtime(lazy_cells=lazy_cells)).execute(program).get("beta_out").toNumPy()


def ridge(X, y, reg, intercept=True):
    model = Ridge(reg, fit_intercept=intercept, solver="svd").fit(X, y)
    return np.append(model.coef_, model.intercept_) if intercept else model.coef_


def statistics(text):
    return {name: float(value) for name, value in (line.split(",") for line in text.splitlines())}


def test_the_notebook_finds_its_bias():
    diabetes = load_diabetes()
    script = dmlFromResource("scripts/algorithms/LinearRegDS.dml")
    script.input(X=diabetes.data[:-20, 2:3], y=diabetes.target[:-20, None]).input("$icpt", 1.0)
    w = MLContext().execute(script.output("beta_out")).get("beta_out").toNumPy()
    assert w[1, 0] == pytest.approx(152.91886229, abs=5e-9)


@pytest.mark.parametrize("lazy_cells", [0, None])
@pytest.mark.parametrize("icpt", [0, 1])
def test_coefficients_and_statistics(script, icpt, lazy_cells, capsys):
    beta = fit(script, X, Y, lazy_cells, icpt=icpt, reg=2.5)
    assert_allclose(beta[:, 0], ridge(X, Y, 2.5, bool(icpt)), rtol=1e-9)
    predicted = X @ beta[:5, 0] + beta[5:].sum()
    error, freedom = Y - predicted, 195 - icpt
    r2, explained = r2_score(Y, predicted), explained_variance_score(Y, predicted)
    expected = {
        "AVG_TOT_Y": Y.mean(),
        "STDEV_TOT_Y": Y.std(ddof=1),
        "AVG_RES_Y": error.mean(),
        "STDEV_RES_Y": error.std(ddof=6),
        "DISPERSION": error @ error / freedom,
        "R2": r2,
        "ADJUSTED_R2": 1 - (1 - r2) * 199 / freedom,
        "R2_NOBIAS": explained,
        "ADJUSTED_R2_NOBIAS": 1 - (1 - explained) * 199 / 194,
    }
    if not icpt:
        unexplained = error @ error / (Y @ Y)
        expected |= {"R2_VS_0": 1 - unexplained, "ADJUSTED_R2_VS_0": 1 - unexplained * 200 / freedom}
    assert statistics(capsys.readouterr().out) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("lazy_cells", [0, None])
def test_standardised_features(script, lazy_cells):
    beta = fit(script, X, Y, lazy_cells, icpt=2, reg=2.5)
    standard = (X - X.mean(0)) / X.std(0, ddof=1)
    assert_allclose(beta[:, 1], ridge(standard, Y, 2.5), rtol=1e-9)
    assert_allclose(X @ beta[:5, 0] + beta[5, 0], standard @ beta[:5, 1] + beta[5, 1])


@pytest.mark.parametrize("icpt", [1, 2])
def test_columns_far_from_zero_and_constant_ones(script, icpt, capsys):
    far = np.column_stack([X + 1e8, np.full(200, 0.1)])
    beta = fit(script, far, Y + 1e9, icpt=icpt, reg=0)
    assert_allclose(beta[:6, 0], [*ridge(X, Y, 0)[:5], 0], rtol=1e-5)
    assert statistics(capsys.readouterr().out)["STDEV_TOT_Y"] == pytest.approx(Y.std(ddof=1))


def test_sparse_features(script):
    stored = sp.random_array((5000, 60), density=0.02, format="csr", random_state=1)
    y = stored @ np.arange(60.0) + np.cos(np.arange(5000)) + 4
    assert_allclose(fit(script, stored, y, icpt=1, reg=1)[:, 0], ridge(stored.toarray(), y, 1), rtol=1e-8)


def test_fewer_rows_than_columns(script, capsys):
    assert_allclose(fit(script, X[:4], Y[:4], icpt=1, reg=0.1)[:, 0], ridge(X[:4], Y[:4], 0.1), rtol=1e-8)
    assert np.isnan(statistics(capsys.readouterr().out)["DISPERSION"])


@pytest.mark.parametrize(
    ("features", "y", "arguments", "words"),
    [
        (X, Y, {"icpt": 3}, "icpt must be"),
        (X, Y, {"reg": -1}, "reg must not"),
        (X, Y[1:], {}, "one column of 200 rows"),
        (np.where(X > 50, np.nan, X), Y, {"icpt": 1}, "NaN"),
        (X, np.where(Y.mean() < Y, np.inf, Y), {}, "infinity"),
    ],
)
def test_refusals(script, features, y, arguments, words):
    with pytest.raises(PartitaError, match=words):
        fit(script, features, y, **arguments)


def test_too_few_steps_are_reported(tmp_path, capsys):
    fit(str(files("partita") / "scripts/algorithms/LinearRegCG.dml"), X, Y, maxi=2, Log=tmp_path / "log")
    assert "Warning: after 2 steps" in capsys.readouterr().out
    names = [line.rsplit(",", 1)[0] for line in (tmp_path / "log").read_text().splitlines()]
    assert names == [f"CG_RESIDUAL_{what},{step}" for step in range(3) for what in ("NORM", "RATIO")]


def test_from_files_to_files(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("X.csv", X, delimiter=",")
    np.savetxt("y.csv", Y)
    assert not main([script, "-nvargs", "X=X.csv", "Y=y.csv", "B=B", "O=O", "icpt=1", "fmt=csv", "tol=1e-12"])
    assert_allclose(np.loadtxt("B"), ridge(X, Y, 1e-6))
    assert statistics((tmp_path / "O").read_text())["AVG_TOT_Y"] == pytest.approx(Y.mean())
