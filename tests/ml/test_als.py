"""ALS against its normal equations, and against planted tastes."""

import numpy as np
import pandas as pd
import pytest
from estimator_checks import Case, common_tests
from scipy.optimize import nnls

from partita import Dataset
from partita.ml import ALS, cross_val_score, load, save


def ratings(_, rows, users=40, items=25):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(users, 2)), rng.normal(size=(items, 2))
    X = np.column_stack([rng.integers(users, size=rows), rng.integers(items, size=rows)])
    return X, 3 + (left[X[:, 0]] * right[X[:, 1]]).sum(axis=1) + 0.1 * rng.normal(size=rows)


CASES = [
    Case(
        ALS(3, max_iter=3, random_state=0),
        ratings,
        exceptions={"check_estimators_nan_inf": "a gap in an ID to predict for is a stranger"},
        grows=True,
    ),
]
TestCommon = common_tests(CASES)


@pytest.mark.parametrize("rank", [3, 10, 27])
@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_each_users_factors_solve_mllibs_problem(rank, implicit, nonnegative):
    X, y = ratings(None, 1500, users=6, items=300)
    y = y - 2
    settings = {"implicit_prefs": implicit, "nonnegative": nonnegative, "alpha": 3, "reg_param": 0.05}
    model = ALS(rank, max_iter=2, random_state=0, **settings).fit(Dataset.from_arrays(X, y, partitions=4))
    items = model.item_factors_
    for user, actual in zip(model.users_, model.user_factors_, strict=True):
        own, r = items[np.searchsorted(model.items_, X[X[:, 0] == user, 1])], y[X[:, 0] == user]
        if implicit:
            A = items.T @ items + own.T * (3 * abs(r)) @ own + 0.05 * (r > 0).sum() * np.eye(rank)
            b = ((1 + 3 * r) * (r > 0)) @ own
        else:
            A, b = own.T @ own + 0.05 * len(r) * np.eye(rank), r @ own
        root = np.linalg.cholesky(A)
        expected = nnls(root.T, np.linalg.solve(root, b))[0] if nonnegative else np.linalg.solve(A, b)
        np.testing.assert_allclose(actual, expected, atol=1e-7)


@pytest.mark.parametrize("penalty", [0, 1e-9])
def test_nonnegative_factors_are_exact_with_no_help_from_the_penalty(penalty):
    X, y = ratings(None, 600, users=50)
    model = ALS(8, max_iter=3, reg_param=penalty, nonnegative=True, random_state=0).fit(X, y)
    for user, actual in zip(model.users_, model.user_factors_, strict=True):
        own, r = model.item_factors_[X[X[:, 0] == user, 1]], y[X[:, 0] == user]
        assert actual.min() >= 0
        assert np.sum((own @ actual - r) ** 2) == pytest.approx(nnls(own, r)[1] ** 2, abs=1e-5)


def test_held_out_error_reaches_the_noise():
    X, y = ratings(None, 20_000, 300, 100)
    model = ALS(3, reg_param=0.002, max_iter=20, random_state=0).fit(X[2000:], y[2000:])
    assert np.std(model.predict(X[:2000]) - y[:2000]) < 0.115
    assert cross_val_score(model, X, y, cv=3).min() > 0.98


def test_implicit_recommendations_stay_in_the_users_group():
    rng = np.random.default_rng(0)
    users = rng.integers(200, size=3000)
    X = np.column_stack([users, users % 4 + 4 * rng.integers(30, size=3000)])
    model = ALS(4, implicit_prefs=True, alpha=5, random_state=0).fit(X, np.ones(3000))
    items, scores = model.recommend(model.users_, 5, exclude=X)
    assert (items % 4 == model.users_[:, None] % 4).all()
    table = model.user_factors_ @ model.item_factors_.T
    table[tuple(X.T)] = -np.inf
    np.testing.assert_array_equal(items, np.argsort(-table, axis=1)[:, :5])
    np.testing.assert_allclose(scores, -np.sort(-table, axis=1)[:, :5])


@pytest.mark.parametrize(
    "named",
    [
        lambda ids: [f"{each:03}" for each in ids],
        lambda ids: ids + 2**62,
        lambda ids: ids / 2,
        lambda ids: pd.Categorical([f"é{each:03}" for each in ids]),
        lambda ids: np.datetime64("2020-01-01", "s") + ids,
    ],
)
def test_ids_of_any_type(named, tmp_path):
    X, y = ratings(None, 400)
    expected = ALS(random_state=0).fit(X, y)
    frame = pd.DataFrame({"film": named(X[:, 1]), "stars": y, "who": named(X[:, 0])})
    data = Dataset.from_frame(frame, "stars", partitions=3)
    save(ALS(user_col="who", item_col="film", random_state=0).fit(data), tmp_path / "model")
    model = load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(data), expected.predict(X))
    best = np.asarray(named(expected.recommend(X[:, 0], 1)[0][:, 0]))
    np.testing.assert_array_equal(model.recommend(frame["who"], 2)[0][:, 0], best)
    table = model.recommend(data, 2).to_pandas()
    assert list(table) == ["user", "item_1", "score_1", "item_2", "score_2", "stars"]
    np.testing.assert_array_equal(table["item_1"], best)


def test_strangers():
    X, y = ratings(None, 400)
    model, new = ALS(random_state=0).fit(X, y), [[99, 3], [3, 99], [3.5, 3], [np.nan, 3], [3.0, 3]]
    table = model.user_factors_ @ model.item_factors_.T
    for_item = table[:, 3].mean()
    np.testing.assert_allclose(
        model.predict(new), [for_item, table[3].mean(), for_item, for_item, table[3, 3]]
    )
    assert np.isnan(model.set_params(cold_start_strategy="nan").predict(new)).tolist() == [True] * 4 + [False]
    np.testing.assert_array_equal(model.recommend([99], 99, exclude=X)[0][0], np.argsort(-table.mean(axis=0)))
    assert model.recommend([], 3)[0].shape == (0, 3)


def test_no_penalty_with_fewer_ratings_than_the_rank():
    X, y = [["a", 1], ["a", 2], ["b", 1]], [1.0, 2, 3]
    np.testing.assert_allclose(ALS(reg_param=0, random_state=0).fit(X, y).predict(X), y)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"gap in column 'x0', row 1"):
        ALS().fit([["a", 1], [None, 2]], [1, 2])
    with pytest.raises(ValueError, match="overflow"):
        ALS().fit([[1, 1], [1, 2]], [1e200, 2])
    with pytest.raises(ValueError, match="user IDs are string, but those of the fit were int64"):
        ALS().fit([[1, 1], [1, 2]], [1, 2]).recommend(["1"])
