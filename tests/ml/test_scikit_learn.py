"""Our estimators inside scikit-learn's pipelines and searches, and theirs inside ours."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn import compose, ensemble, impute, linear_model, model_selection, pipeline, preprocessing
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.multioutput import MultiOutputRegressor

from partita import ml

THEIRS = SimpleNamespace(
    **vars(compose)
    | vars(impute)
    | vars(linear_model)
    | vars(model_selection)
    | vars(pipeline)
    | vars(preprocessing)
)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3)) * [1, 10, 100]
Y = X @ [1, 0.2, 0] + RNG.normal(size=120)
WEIGHTS = RNG.uniform(0.1, 3, 120)
TABLE = pd.DataFrame(
    {"a": np.where(X[:, 2] > 100, np.nan, X[:, 0]), "b": X[:, 1], "town": RNG.choice(["Ely", "Rye"], 120)},
    index=np.arange(120)[::-1] * 3,
)
# Whose pipelines and searches, and whose steps.
MIXES = pytest.mark.parametrize(
    ("outer", "inner"),
    [(THEIRS, ml), (ml, THEIRS), (ml, ml)],
    ids=["ours inside", "theirs inside", "all ours"],
)


def table_model(outer, inner, sparse=True):
    numbers = outer.make_pipeline(inner.SimpleImputer(), inner.StandardScaler())
    words = inner.OneHotEncoder(sparse_output=sparse)
    columns = outer.ColumnTransformer([("numbers", numbers, ["a", "b"]), ("words", words, ["town"])])
    return outer.Pipeline([("columns", columns), ("last", inner.Ridge())])


@MIXES
def test_a_table_model_survives_clone_and_pickle(outer, inner):
    model = pickle.loads(pickle.dumps(clone(table_model(outer, inner)).fit(TABLE, Y)))
    truth = table_model(THEIRS, THEIRS).fit(TABLE, Y)
    np.testing.assert_allclose(model.predict(TABLE), truth.predict(TABLE))
    assert model[:-1].get_feature_names_out().tolist() == truth[:-1].get_feature_names_out().tolist()
    assert "OneHotEncoder" in model._repr_html_()


@MIXES
@pytest.mark.parametrize("globally", [False, True])
def test_set_output_gives_frames_with_the_index(outer, inner, globally):
    def framed(model):
        with sklearn.config_context(transform_output="pandas" if globally else "default"):
            model = model if globally else model.set_output(transform="pandas")
            return model.fit(TABLE, Y)[:-1].transform(TABLE), model.predict(TABLE)

    ours, truth = framed(table_model(outer, inner, False)), framed(table_model(THEIRS, THEIRS, False))
    pd.testing.assert_frame_equal(ours[0], truth[0])
    np.testing.assert_allclose(ours[1], truth[1])


@pytest.mark.parametrize("outer", [THEIRS, ml], ids=["their pipeline", "our pipeline"])
def test_their_searches_in_two_processes(outer):
    def results(model, jobs):
        grid = {"last__alpha": [0.1, 50], "columns__numbers__simpleimputer__strategy": ["mean", "constant"]}
        search = THEIRS.GridSearchCV(model, grid, cv=2, n_jobs=jobs, error_score="raise")
        search.fit(TABLE, Y, last__sample_weight=WEIGHTS)
        return [*search.cv_results_["mean_test_score"], *THEIRS.cross_val_score(model, TABLE, Y, n_jobs=jobs)]

    np.testing.assert_allclose(results(table_model(outer, ml), 2), results(table_model(THEIRS, THEIRS), None))


@MIXES
@pytest.mark.parametrize("scaler_wants", [True, False])
def test_metadata_routing_sends_weights_where_they_are_requested(outer, inner, scaler_wants):
    def results(outer, inner):
        scaler = inner.StandardScaler().set_fit_request(sample_weight=scaler_wants)
        plain = inner.StandardScaler().set_fit_request(sample_weight=False)
        last = inner.Ridge(30).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        model = outer.make_pipeline(outer.make_column_transformer((scaler, [0, 1]), (plain, [2])), last)
        scorer = make_scorer(mean_squared_error).set_score_request(sample_weight=True)
        search = THEIRS.GridSearchCV(model, {"ridge__alpha": [9, 30]}, scoring=scorer, cv=2)
        return [
            *clone(model).fit(X, Y, sample_weight=WEIGHTS).predict(X),
            *THEIRS.cross_val_score(model, X, Y, cv=2, params={"sample_weight": WEIGHTS}),
            *search.fit(X, Y, sample_weight=WEIGHTS).cv_results_["mean_test_score"],
        ]

    with sklearn.config_context(enable_metadata_routing=True):
        np.testing.assert_allclose(results(outer, inner), results(THEIRS, THEIRS))


@MIXES
def test_metadata_routing_follows_an_alias(outer, inner):
    def predictions(outer, inner):
        scaler = inner.StandardScaler().set_fit_request(sample_weight="size")
        last = inner.Ridge(30).set_fit_request(sample_weight="trust")
        model = outer.make_pipeline(outer.make_column_transformer((scaler, [0, 1])), last)
        return model.fit(X, Y, trust=WEIGHTS, size=WEIGHTS[::-1]).predict(X)

    with sklearn.config_context(enable_metadata_routing=True):
        np.testing.assert_allclose(predictions(outer, inner), predictions(THEIRS, THEIRS))


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda own: RFE(own.Ridge(), n_features_to_select=2).fit(X, Y).predict(X),
        lambda own: MultiOutputRegressor(own.Ridge()).fit(X, X, WEIGHTS).predict(X),
        lambda own: (
            THEIRS.TransformedTargetRegressor(own.Ridge(), transformer=own.StandardScaler())
            .fit(X, Y)
            .predict(X)
        ),
        lambda own: ensemble.StackingRegressor([("a", own.Ridge())], own.Ridge()).fit(X, Y).predict(X),
        lambda own: THEIRS.make_union(own.StandardScaler(), own.MinMaxScaler()).fit_transform(X),
        lambda own: (
            CalibratedClassifierCV(own.LogisticRegression(tol=1e-9), cv=2).fit(X, Y > 0).predict_proba(X)
        ),
        lambda own: permutation_importance(own.Ridge().fit(X, Y), X, Y, random_state=0).importances,
        lambda own: partial_dependence(own.Ridge().fit(X, Y), X, [0], grid_resolution=3).average,
    ],
    ids=["RFE", "outputs", "target", "stacking", "union", "calibration", "importance", "dependence"],
)
def test_their_other_tools(wrapped):
    np.testing.assert_allclose(wrapped(ml), wrapped(THEIRS), atol=1e-5)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    "columns",
    [
        {"a": [0.5, np.nan, -0.0], "b": [1.0, 2.0, 2.0]},
        {"a": np.float32([0.1, np.nan, 3]), "b": [True, False, True], "c": np.uint8([1, 2, 200])},
        {"a": [2**60, 2**60 + 1, 2**60 + 2], "b": [0.5, 1.5, 2.5]},
        {"a": [0.5, np.nan, 1], "b": ["p", None, "q"], "c": [3, 4, 5], "d": [1.5, 0, 0]},
    ],
    ids=["doubles", "small types", "huge integers", "text"],
)
def test_one_row_of_a_frame_is_read_as_it_is_among_many(library, columns):
    few = library.DataFrame(columns)
    many = library.concat([few] * 100)
    encoder = ml.OneHotEncoder(sparse_output=False, handle_unknown="error").fit(many)
    assert repr(ml.OneHotEncoder().fit(few).categories_) == repr(encoder.categories_)
    alone = [encoder.transform(few[row : row + 1]) for row in range(3)]
    np.testing.assert_array_equal(np.vstack(alone), encoder.transform(many)[:3])
