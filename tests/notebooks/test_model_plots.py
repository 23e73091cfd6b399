import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

from partita import Dataset, ml
from partita.traffic import TrafficLog

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.poisson(5, size=(200, 4)) * 1.0
Y = X @ [1, -1, 0.5, 0] + RANDOM.normal(size=200)
CLASSES = np.median(Y) < Y


def fitted(model, partitions=2):
    labels = CLASSES if is_classifier(model) else Y
    return clone(model).fit(Dataset.from_arrays(X, labels, partitions=partitions))


def lines(model):
    return [line.get_ydata() for line in model.plot_convergence(Figure().subplots()).lines]


@pytest.mark.parametrize(
    ("model", "curves"),
    [
        (ml.LinearRegression(solver="lsqr"), 1),
        (ml.Ridge(solver="sgd", random_state=0), 1),
        (ml.Lasso(0.1, split="columns"), 1),
        (ml.SGDRegressor(random_state=0), 1),
        (ml.LinearSVC(loss="hinge"), 1),
        (ml.LinearSVC(solver="cocoa", max_iter=20, C=0.01, random_state=0), 1),
        (ml.SVC(n_components=12, random_state=0), 1),
        (ml.KMeans(3, n_init=2, random_state=0), 1),
        (ml.KMeans(3, algorithm="local", init="random", random_state=0), 1),
        (ml.BisectingKMeans(4, random_state=0), 1),
        (ml.GaussianMixture(2, random_state=0), 1),
        (ml.MLPRegressor(hidden_layer_sizes=(3,), max_iter=5, random_state=0), 1),
        (ml.HistGradientBoostingRegressor(max_iter=5), 1),
        (ml.HistGradientBoostingRegressor(max_iter=5, early_stopping=True, random_state=0), 2),
        (ml.ALS(rank=2, max_iter=4, random_state=0), 1),
        (ml.LatentDirichletAllocation(2, max_iter=4, random_state=0), 1),
        (ml.BaggingClassifier(ml.LogisticRegression(), 10, random_state=0), 10),
        (ml.make_column_transformer((ml.KMeans(3, random_state=0), [0, 1]), remainder="passthrough"), 1),
        (ml.GridSearchCV(ml.make_pipeline(ml.StandardScaler(), ml.LogisticRegression()), {}, cv=2), 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_iterative_model_plots_its_progress_and_keeps_it_when_saved(model, curves, tmp_path):
    model = fitted(model)
    ml.save(model, tmp_path / "model.partita")
    drawn = lines(ml.load(tmp_path / "model.partita"))
    assert len(drawn) == curves
    np.testing.assert_equal(drawn, lines(model))
    for values in drawn:
        assert values[-1] > values[0] if isinstance(model, ml.GaussianMixture) else values[-1] < values[0]


def test_a_curve_ends_at_the_objective():
    model = fitted(ml.LogisticRegression())
    objective = log_loss(CLASSES, model.predict_proba(X), normalize=False) + (model.coef_**2).sum() / 2
    assert lines(model)[0][-1] == pytest.approx(objective)


def test_a_worker_that_iterates_alone_gives_the_same_curve():
    alone, shared = (fitted(ml.KMeans(3, init=X[:3]), partitions) for partitions in (1, 3))
    np.testing.assert_allclose(lines(alone), lines(shared))
    assert lines(alone)[0][0] == pytest.approx(((X[:, None] - X[:3]) ** 2).sum(axis=2).min(axis=1).sum())


def test_the_bars_add_up_to_the_traffic():
    model = fitted(ml.LogisticRegression())
    bars = model.plot_traffic(Figure().subplots()).patches
    assert len(bars) == 2 * model.traffic_.passes
    assert sum(bar.get_height() for bar in bars) == model.traffic_.bytes_moved


def test_a_long_history_is_thinned():
    log = TrafficLog()
    for _ in range(10_001):
        log.add(1, 2, 3, 0, 0)
    assert len(log.history()) <= 256
    assert log.history()[-1][0] == 10_001
    assert all(mark[1:3] == (2 * mark[0], 3 * mark[0]) for mark in log.history())


def test_what_cannot_be_plotted_says_why(monkeypatch):
    with pytest.raises(NotFittedError):
        ml.KMeans().plot_convergence()
    model = fitted(ml.LinearRegression())
    with pytest.raises(ValueError, match="no convergence curve: its fit, of 1 pass,"):
        model.plot_convergence()
    for name in [name for name in sys.modules if name.startswith("matplotlib")]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ModuleNotFoundError, match=r"\[plot\]"):
        model.plot_traffic()


def test_a_model_from_before_curves_were_kept():
    model = ml.load(Path(__file__).parents[1] / "ml" / "fixtures" / "format-1.partita")["LogisticRegression"]
    assert model.plot_traffic(Figure().subplots()).patches
    with pytest.raises(ValueError, match="saved without a convergence curve"):
        model.plot_convergence()
