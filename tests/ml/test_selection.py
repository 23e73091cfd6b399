"""Cross-validation and searches against scikit-learn's, and what they cost."""

from operator import add

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sklearn.metrics
from estimator_checks import Case, common_tests
from sklearn import dummy, linear_model, model_selection, naive_bayes, pipeline, preprocessing
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import FitFailedWarning

from partita import Dataset, measure_traffic, ml

CASES = [
    Case(ml.GridSearchCV(ml.Ridge(), {"alpha": [0.1, 100]}, cv=2, error_score="raise")),
    Case(
        ml.RandomizedSearchCV(
            ml.GaussianNB(),
            {"var_smoothing": scipy.stats.loguniform(1e-9, 1)},
            n_iter=2,
            cv=ml.StratifiedKFold(2, shuffle=True, random_state=0),
            random_state=0,
            error_score="raise",
        )
    ),
]
TestCommon = common_tests(CASES)

X, y = load_diabetes(return_X_y=True, scaled=False)
WEIGHTS = np.random.default_rng(0).integers(1, 4, len(y))
WINES, KINDS = load_wine(return_X_y=True)
GRID = {"ridge__alpha": [0.1, 1, 10, 100, 1000]}


def our_ridge():
    return ml.make_pipeline(ml.StandardScaler(), ml.Ridge())


def their_ridge():
    return pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge())


def assert_same_tables(ours, theirs):
    assert set(ours) == set(theirs)
    for name, expected in theirs.items():
        if "test" in name or "train" in name or name.startswith("param_"):
            np.testing.assert_allclose(ours[name], expected, rtol=1e-7, err_msg=name)


@pytest.mark.parametrize("way", ["arrays", "frame", "dataset", "their estimator"])
def test_a_search_has_scikit_learns_results(way):
    options = {"scoring": ["r2", "neg_mean_absolute_error"], "refit": "r2", "return_train_score": True}
    theirs = model_selection.GridSearchCV(their_ridge(), GRID, cv=3, **options).fit(X, y)
    given = {
        "frame": (pd.DataFrame(X).add_prefix("c").assign(target=y), "target"),
        "dataset": (Dataset.from_arrays(X, y, partitions=4),),
    }.get(way, (X, y))
    ours = ml.GridSearchCV(their_ridge() if way == "their estimator" else our_ridge(), GRID, cv=3, **options)
    assert_same_tables(ours.fit(*given).cv_results_, theirs.cv_results_)
    assert (ours.best_params_, ours.n_features_in_) == (theirs.best_params_, 10)
    assert ours.score(*given) == pytest.approx(theirs.score(X, y))


def test_25_fits_take_at_most_three_times_the_passes_of_one():
    data = Dataset.from_arrays(X, y, partitions=4)
    for cv in (5, ml.KFold(5, shuffle=True, random_state=0)):
        search = ml.GridSearchCV(our_ridge(), GRID, cv=cv).fit(data)
        assert search.traffic_.passes <= 3 * our_ridge().fit(data).traffic_.passes


def test_a_common_step_is_fitted_once_a_fold_and_never_on_its_test_rows():
    seen = []

    class Scaler(ml.StandardScaler):
        def _fit(self, data, facts):
            seen.append(sorted(np.asarray(data)[:, 0]))
            super()._fit(data, facts)

    rows = np.arange(30.0)[:, None]
    model = ml.Pipeline([("scaler", Scaler()), ("ridge", ml.Ridge())])
    cv = ml.KFold(3, shuffle=True, random_state=0)
    ml.GridSearchCV(model, GRID, cv=cv, refit=False).fit(Dataset.from_arrays(rows, rows[:, 0], partitions=4))
    assert sorted(seen) == sorted(train.tolist() for train, _ in cv.split(rows))


class Shrunk(RegressorMixin, BaseEstimator):
    """A user's own, which knows of datasets but nothing of sharing."""

    def __init__(self, factor=1):
        self.factor = factor

    def fit(self, data, y=None):
        total, rows = data.compute(lambda part: np.array([part.y.sum(), len(part)]), add)
        self.mean_ = self.factor * total / rows
        return self

    def predict(self, data):
        return data.map(lambda part: np.full(len(part), self.mean_))


def test_a_users_own_estimator_shares_passes():
    search = ml.GridSearchCV(Shrunk(), {"factor": [0.5, 1, 2]}, scoring="neg_root_mean_squared_error")
    search.fit(Dataset.from_arrays(X, y, partitions=3))
    assert (search.best_params_, search.traffic_.passes) == ({"factor": 1}, 3)


@pytest.mark.parametrize("model", [Shrunk(), ml.make_pipeline(Shrunk())])
def test_the_score_of_scikit_learns_mixin_serves_for_a_dataset(model):
    scores = ml.cross_val_score(model, Dataset.from_arrays(X, y, partitions=3))
    np.testing.assert_allclose(scores, model_selection.cross_val_score(dummy.DummyRegressor(), X, y))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
def test_every_scorer_has_scikit_learns_value(classes):
    labels = (KINDS == 1) * 1 if classes == 2 else KINDS
    names = [
        name
        for name in ml.get_scorer_names()
        if "samples" not in name and (classes == 2 or name not in ("f1", "precision", "recall", "roc_auc"))
    ]
    peer, model = (own.GaussianNB(var_smoothing=1e-3) for own in (naive_bayes, ml))
    theirs = model_selection.cross_validate(peer, WINES, labels, cv=2, scoring=names)
    with measure_traffic() as cost:
        data = Dataset.from_arrays(WINES, labels, partitions=3)
        assert_same_tables(ml.cross_validate(model, data, cv=2, scoring=names), theirs)
    assert cost.passes <= 6


def test_weights_reach_fits_and_scores_as_in_scikit_learn():
    ours, theirs = (
        search(model, {"alpha": [1, 100]}, cv=3).fit(X, y, sample_weight=WEIGHTS).cv_results_
        for search, model in (
            (ml.GridSearchCV, ml.Ridge()),
            (model_selection.GridSearchCV, linear_model.Ridge()),
        )
    )
    assert_same_tables(ours, theirs)
    weighted = ml.cross_val_score(ml.Ridge(), Dataset.from_arrays(X, y, WEIGHTS, partitions=3), cv=3)
    assert weighted.mean() == pytest.approx(theirs["mean_test_score"][0])
    for our_model, their_model, name in (
        (ml.Ridge(), linear_model.Ridge(), "sample_weight"),
        (our_ridge(), their_ridge(), "ridge__sample_weight"),
    ):
        expected = model_selection.cross_val_score(their_model, X, y, params={name: WEIGHTS})
        for model in (our_model, their_model):
            np.testing.assert_allclose(ml.cross_val_score(model, X, y, params={name: WEIGHTS}), expected)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.ShuffleSplit(2, random_state=0),
        model_selection.TimeSeriesSplit(2),
        model_selection.LeaveOneGroupOut(),
        model_selection.GroupKFold(3),
        [(np.arange(300), [400, 5, 299])],
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_any_of_scikit_learns_splitters(cv):
    expected = model_selection.cross_val_score(linear_model.Ridge(), X, y, cv=cv, groups=WEIGHTS)
    np.testing.assert_allclose(ml.cross_val_score(ml.Ridge(), X, y, cv=cv, groups=WEIGHTS), expected)
    data = Dataset.from_arrays(X, y, ids=WEIGHTS, partitions=3)
    np.testing.assert_allclose(ml.cross_val_score(ml.Ridge(), data, cv=cv, groups="id"), expected)


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_median_absolute_error",
        sklearn.metrics.make_scorer(sklearn.metrics.max_error),
        lambda model, X, y: np.abs(model.predict(X) - y).max(),
    ],
)
def test_other_scorers_get_arrays_for_arrays(scoring):
    expected = model_selection.cross_val_score(linear_model.Ridge(), X, y, scoring=scoring)
    np.testing.assert_allclose(ml.cross_val_score(ml.Ridge(), X, y, scoring=scoring), expected)


@pytest.mark.filterwarnings("ignore:Number of classes")
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_out_of_fold_predictions_are_in_the_rows_order(method):
    labels = np.array(["a", "bb", "c"])[KINDS]
    for cv in (ml.KFold(3), ml.StratifiedKFold(3, shuffle=True, random_state=0)):  # the first loses a class
        options = {"cv": cv, "method": method}
        expected = model_selection.cross_val_predict(naive_bayes.GaussianNB(), WINES, labels, **options)
        same = np.testing.assert_array_equal if method == "predict" else np.testing.assert_allclose
        same(ml.cross_val_predict(naive_bayes.GaussianNB(), WINES, labels, **options), expected)
        data = Dataset.from_arrays(WINES, labels, partitions=5)
        same(np.asarray(ml.cross_val_predict(ml.GaussianNB(), data, **options)), expected)
    with pytest.raises(ValueError, match="exactly once"):
        ml.cross_val_predict(ml.Ridge(), X, y, cv=ml.ShuffleSplit(2))


@pytest.mark.parametrize("partitions", [1, 4])
def test_a_failed_candidate_warns_and_ranks_last(partitions):
    data = Dataset.from_arrays(np.arange(1, 7)[:, None], np.arange(2, 14, 2), partitions=partitions)
    search = ml.GridSearchCV(ml.Ridge(), {"alpha": [-1, 1]}, cv=2)
    with pytest.warns(FitFailedWarning, match=r"2 fits failed[\s\S]*alpha"), pytest.warns(match="not finite"):
        search.fit(data)
    assert (search.best_params_, search.cv_results_["rank_test_score"].tolist()) == ({"alpha": 1}, [2, 1])
    with pytest.raises(ValueError, match="'alpha' parameter"):
        search.set_params(error_score="raise").fit(data)
    with pytest.raises(ValueError, match="All the 2 fits failed"):
        ml.cross_val_score(ml.Ridge(alpha=-1), data, cv=2)


def test_a_failure_on_the_workers_spares_the_other_candidates():
    gappy = np.where(np.arange(len(X))[:, None] % 50, X, np.nan)
    model = ml.Pipeline([("fill", "passthrough"), ("ridge", ml.Ridge())])
    search = ml.GridSearchCV(model, {"fill": ["passthrough", ml.SimpleImputer()]}, error_score=-9)
    with pytest.warns(FitFailedWarning, match="X contains NaN"):
        scores = search.fit(Dataset.from_arrays(gappy, y, partitions=3)).cv_results_["mean_test_score"]
    assert scores[0] == -9 and scores[1] > 0.4


@pytest.mark.parametrize(
    ("model", "scoring", "message"),
    [
        (linear_model.Ridge(), None, "scikit-learn's Ridge"),
        (ml.make_pipeline(preprocessing.StandardScaler(), ml.Ridge()), None, "scikit-learn's StandardScaler"),
        (ml.Ridge(), sklearn.metrics.get_scorer("r2"), "cannot score a Dataset"),
        (ml.Ridge(), "neg_median_absolute_error", "not among the mergeable"),
        (ml.Ridge(), ml.r2_score, "make_scorer"),
    ],
)
def test_what_would_gather_a_dataset_is_refused(model, scoring, message):
    with pytest.raises(ValueError, match=message):
        ml.cross_val_score(model, Dataset.from_arrays(X, y), scoring=scoring)


def test_a_search_nests_and_needs_no_target():
    nested = (
        own.GridSearchCV(model, GRID, cv=2)
        for own, model in ((ml, our_ridge()), (model_selection, their_ridge()))
    )
    np.testing.assert_allclose(
        ml.cross_val_score(next(nested), Dataset.from_arrays(X, y, partitions=3), cv=2),
        model_selection.cross_val_score(next(nested), X, y, cv=2),
    )
    search = ml.GridSearchCV(ml.KMeans(random_state=0), {"n_clusters": [1, 3]}, cv=2).fit(X)
    assert set(search.best_estimator_.labels_.tolist()) == {0, 1, 2}
