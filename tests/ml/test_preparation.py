"""Scalers, imputers and encoders, against scikit-learn's."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.impute
import sklearn.preprocessing
from estimator_checks import Case, common_tests, table

from partita import Dataset, ml


def with_gaps(estimator, rows):
    X, y = table(estimator, rows)
    X[::7, 2] = np.nan
    return X, y


def categorical(estimator, rows):
    X, y = with_gaps(estimator, rows)
    return np.minimum(X // 1, 2), y


CASES = [
    Case(ml.StandardScaler(), with_gaps),
    Case(ml.MinMaxScaler()),
    Case(ml.MaxAbsScaler(), with_gaps),
    Case(ml.RobustScaler(with_centering=False), with_gaps),
    Case(ml.Normalizer(3)),
    Case(ml.Binarizer(threshold=1.5)),
    Case(ml.SimpleImputer(strategy="median"), with_gaps),
    Case(ml.SimpleImputer(strategy="most_frequent", add_indicator=True), categorical),
    Case(ml.OneHotEncoder(), categorical),
    Case(ml.OrdinalEncoder(), categorical),
]
TestCommon = common_tests(CASES)

rng = np.random.default_rng(0)
NUMBERS = np.round(rng.normal(size=(300, 5)) * [1, 50, 1, 0, 1] + [0, 1000, 0, 3, 0], 1)
NUMBERS[:, 4] *= NUMBERS[:, 4] > 0.5
GAPS = np.where(rng.random(NUMBERS.shape) < [0.2, 0.1, 0, 0, 0.1], np.nan, NUMBERS)
PEOPLE = pd.DataFrame(
    {
        "city": rng.choice(["Oslo", "Åre", "Bern", "007", "Rome"], 60, p=[0.5, 0.2, 0.2, 0.05, 0.05]),
        "rooms": rng.integers(1, 5, 60),
        "member": rng.choice(["no", "yes"], 60),
        "floor": rng.choice([0.5, 1, np.nan], 60),
    }
)
PEOPLE.loc[::9, "city"] = np.nan


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def assert_same(actual, expected):
    frames = (pd.DataFrame(dense(own)).infer_objects() for own in (actual, expected))
    pd.testing.assert_frame_equal(*frames, check_dtype=False, rtol=1e-10, atol=1e-10)


def assert_like_scikit_learn(name, params, X, unseen=None):
    home = sklearn.impute if name == "SimpleImputer" else sklearn.preprocessing
    theirs = getattr(home, name)(**params).fit(X)
    unseen = X if unseen is None else unseen
    for given in (X, Dataset.from_arrays(X, partitions=7)):
        ours = getattr(ml, name)(**params).fit(given)
        expected = theirs.transform(unseen)
        assert sp.issparse(ours.transform(unseen)) == sp.issparse(expected)
        assert_same(ours.transform(unseen), expected)
        assert_same(ours.transform(Dataset.from_arrays(unseen, partitions=4)), expected)
        assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())
        for attribute, value in vars(theirs).items():
            if attribute.endswith("_") and attribute != "indicator_":
                pairs = [(getattr(ours, attribute), value)]
                for own, other in zip(*pairs[0], strict=True) if attribute == "categories_" else pairs:
                    assert_same(np.atleast_1d(own), np.atleast_1d(other))
        if hasattr(ours, "inverse_transform") and not (name == "SimpleImputer" and sp.issparse(X)):
            assert_same(ours.inverse_transform(expected), theirs.inverse_transform(expected))


@pytest.mark.parametrize(
    ("name", "params", "X"),
    [
        ("StandardScaler", {}, GAPS),
        ("StandardScaler", {"with_std": False}, NUMBERS),
        ("StandardScaler", {"with_mean": False}, sp.csr_array(GAPS)),
        ("MinMaxScaler", {"feature_range": (-2, 5)}, GAPS),
        ("MaxAbsScaler", {}, sp.csr_matrix(GAPS)),
        ("RobustScaler", {}, GAPS),
        ("RobustScaler", {"quantile_range": (10, 95), "unit_variance": True}, GAPS),
        ("RobustScaler", {"with_centering": False}, sp.csr_array(NUMBERS)),
        ("Normalizer", {}, NUMBERS),
        ("Normalizer", {"norm": "l1"}, sp.csr_array(NUMBERS[:, 4:])),
        ("Normalizer", {"norm": "max"}, NUMBERS),
        ("Binarizer", {"threshold": 0.3}, sp.csr_array(NUMBERS)),
        ("SimpleImputer", {"add_indicator": True}, GAPS),
        ("SimpleImputer", {"strategy": "median", "add_indicator": True}, sp.csr_array(GAPS)),
        ("SimpleImputer", {"strategy": "median", "missing_values": 0}, NUMBERS),
        ("SimpleImputer", {"strategy": "most_frequent"}, sp.csr_array(GAPS)),
        ("SimpleImputer", {"strategy": "most_frequent"}, PEOPLE),
        ("SimpleImputer", {"strategy": "most_frequent", "missing_values": "no"}, PEOPLE[["member"]]),
        ("SimpleImputer", {"strategy": "constant", "fill_value": -1.5}, GAPS),
        ("SimpleImputer", {"strategy": "constant", "add_indicator": False}, PEOPLE[["city"]]),
    ],
)
def test_numbers_and_gaps(name, params, X):
    assert_like_scikit_learn(name, params, X)


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("OneHotEncoder", {"handle_unknown": "ignore"}),
        ("OneHotEncoder", {"handle_unknown": "ignore", "drop": "if_binary", "sparse_output": False}),
        ("OneHotEncoder", {"handle_unknown": "ignore", "drop": ["Bern", 2, "yes", np.nan]}),
        ("OneHotEncoder", {"handle_unknown": "ignore", "min_frequency": 0.15}),
        ("OneHotEncoder", {"handle_unknown": "infrequent_if_exist", "max_categories": 3, "drop": "first"}),
        ("OrdinalEncoder", {"handle_unknown": "use_encoded_value", "unknown_value": -1}),
        (
            "OrdinalEncoder",
            {"handle_unknown": "use_encoded_value", "unknown_value": 9, "encoded_missing_value": -2}
            | {"dtype": np.int16, "categories": [["Rome", "Oslo", np.nan], [1, 3], ["yes"], [1.0, np.nan]]},
        ),
    ],
)
def test_categories(name, params):
    unseen = PEOPLE.copy()
    unseen.loc[1, ["city", "rooms"]] = "Lima", 99
    assert_like_scikit_learn(name, params, PEOPLE, unseen)


def test_an_unseen_category_is_zeros_where_none_was_dropped():
    encoder = ml.OneHotEncoder(drop="if_binary", sparse_output=False)
    encoder.fit({"town": ["Ely", "Rye", "Wye"], "owns": ["no", "yes", "no"]})
    assert encoder.transform({"town": ["Lima"], "owns": ["yes"]}).tolist() == [[0, 0, 0, 1]]


def test_rare_ordinal_categories_share_the_last_code():
    ours, theirs = (home.OrdinalEncoder(max_categories=3) for home in (ml, sklearn.preprocessing))
    assert_same(codes := ours.fit_transform(PEOPLE), theirs.fit_transform(PEOPLE))
    assert ours.infrequent_categories_[0].tolist() == theirs.infrequent_categories_[0].tolist()
    assert pd.isna(ours.inverse_transform(codes)[:, 0]).tolist() == PEOPLE.city.isna().tolist()


@pytest.mark.parametrize("partitions", [1, 2])
def test_known_pitfalls(partitions):
    column = partial(Dataset.from_arrays, partitions=partitions)
    assert ml.SimpleImputer(strategy="median").fit(column([3, 4, np.nan, 10, 30])).statistics_ == [7]
    assert ml.SimpleImputer(strategy="most_frequent").fit(column([9, 9, np.nan, 6, 6, 8])).statistics_ == [6]
    scaler = ml.StandardScaler().fit(constant := column(np.full(700, 0.3)))
    assert scaler.scale_ == [1]
    assert np.abs(scaler.transform(constant).to_numpy()).max() <= 1e-15


@pytest.mark.parametrize("scaler", [ml.StandardScaler, ml.MinMaxScaler, ml.RobustScaler])
def test_large_offsets_and_tiny_scales_are_not_constants(scaler):
    steps = rng.integers(-500, 500, (50_000, 1))
    scaled = scaler().fit_transform(np.hstack([steps, 2.0**30 + steps / 2**16, steps * 1e-30]))
    np.testing.assert_allclose(scaled[:, 1:], scaled[:, [0, 0]], atol=1e-4)


@pytest.mark.parametrize("p", [1, 1.5, 2, 7, np.inf])
def test_any_norm_at_any_scale(p):
    expected = NUMBERS / np.linalg.norm(NUMBERS, p, axis=1, keepdims=True)
    for scale in (1, 1e300, 1e-300):
        np.testing.assert_allclose(ml.Normalizer(p).transform(NUMBERS * scale), expected)


@pytest.mark.parametrize("scaler", [ml.StandardScaler, ml.MinMaxScaler, ml.MaxAbsScaler])
def test_partial_fit_is_exact_also_after_load(scaler, tmp_path):
    X = GAPS.copy()
    X[:100, 0] = np.nan
    ml.save(scaler().partial_fit(X[:100]), tmp_path / "scaler")
    resumed = ml.load(tmp_path / "scaler").partial_fit(Dataset.from_arrays(X[100:], partitions=3))
    whole = scaler().fit(X)
    np.testing.assert_allclose(resumed.transform(X), whole.transform(X), atol=1e-12)
    np.testing.assert_array_equal(resumed.n_samples_seen_, whole.n_samples_seen_)


def test_weights_scale_like_scikit_learns():
    weights = rng.random(300)
    ours, theirs = (home.StandardScaler().fit(GAPS, None, weights) for home in (ml, sklearn.preprocessing))
    np.testing.assert_allclose(ours.transform(GAPS), theirs.transform(GAPS), atol=1e-12)


def test_an_unseen_category_is_zeros_and_its_row_stays():
    encoder = ml.OneHotEncoder().fit(Dataset.from_frame({"c": ["a", "b"]}))
    result = encoder.transform(Dataset.from_frame({"id": [1, 2, 3], "c": ["b", "z", None]}, ids="id"))
    assert result.to_arrow().to_pydict() == {"id": [1, 2, 3], "c_a": [0, 0, 0], "c_b": [1, 0, 0]}


def test_categories_keep_their_types():
    days = pd.to_datetime(["2020-01-02", None, "2019-05-05"])
    X = pd.DataFrame(
        {
            "big": pd.array([2**62 + 1, 2**62, None], "Int64"),
            "day": days,
            "kind": pd.Categorical(["b", "a", "b"], ["z", "b", "a"]),
            "zero": [0.0, -0.0, 1.0],
            "flag": [True, None, False],
            "none": [None] * 3,
        }
    )
    expected = [[1, 1, 1, 0, 1, -1], [0, -1, 0, 0, -1, -1], [-1, 0, 1, 1, 0, -1]]
    for given in (X, Dataset.from_frame(X, partitions=5)):
        assert dense(ml.OrdinalEncoder(encoded_missing_value=-1).fit_transform(given)).tolist() == expected


def test_a_column_of_gaps_is_dropped_with_a_warning_or_kept():
    X = pd.DataFrame({"a": [1, np.nan], "b": [np.nan, np.nan]})
    with pytest.warns(UserWarning, match="no value: b"):
        assert ml.SimpleImputer().fit_transform(X).tolist() == [[1], [1]]
    assert ml.SimpleImputer(keep_empty_features=True).fit_transform(X).tolist() == [[1, 0], [1, 0]]


def test_set_output_gives_frames_but_never_collects_a_dataset():
    frame = pd.DataFrame(NUMBERS[:, :2], columns=["a", "b"], index=np.arange(300) + 7)
    scaler = ml.StandardScaler().set_output(transform="pandas")
    pd.testing.assert_frame_equal(scaler.fit_transform(frame), (frame - frame.mean()) / frame.std(ddof=0))
    assert isinstance(scaler.fit_transform(Dataset.from_frame(frame)), Dataset)


@pytest.mark.parametrize(
    ("estimator", "X", "unseen", "message"),
    [
        (ml.StandardScaler(), sp.csr_array(NUMBERS), None, "with_mean=False"),
        (ml.StandardScaler(), PEOPLE, None, "column 'city' holds text"),
        (ml.RobustScaler(), [[1, 2], [3, np.inf]], None, "infinity in column 'x1'"),
        (ml.MinMaxScaler(), [[1, 2], [3, -np.inf]], None, "infinity in column 'x1'"),
        (ml.SimpleImputer(), PEOPLE, None, "column 'city' holds text"),
        (ml.SimpleImputer(strategy="constant", fill_value=0), PEOPLE, None, "'city' holds .*0 cannot fill"),
        (ml.OrdinalEncoder(), {"c": ["a"]}, {"c": ["a", "b"]}, "category 'b' in column 'c', row 1"),
        (ml.OneHotEncoder(), {"zip": ["007"]}, {"zip": [7]}, "'zip' holds int64, but its categories"),
        (ml.OneHotEncoder(drop=["z"]), {"c": ["a"]}, None, "'z', which is not a category of column 'c'"),
        (ml.OneHotEncoder(drop="first"), {"c": ["a", "b"]}, {"c": ["z"]}, "unknown category 'z'"),
        (ml.OrdinalEncoder(dtype=np.int8), np.arange(200)[:, None], None, "too many categories"),
    ],
)
def test_bad_input_is_named(estimator, X, unseen, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X).transform(unseen)


@pytest.mark.parametrize("partitions", [1, 6])
def test_rows_whose_scale_and_weight_jump_keep_their_variance(partitions):
    x = np.concatenate([np.full(5000, -1e9), 1e9 + rng.normal(size=9000)])
    weights = np.concatenate([np.zeros(5000), rng.random(9000)])
    scaler = ml.StandardScaler().fit(Dataset.from_arrays(x, weights=weights, partitions=partitions))
    np.testing.assert_allclose(scaler.var_, np.cov(x[5000:] - 1e9, aweights=weights[5000:], ddof=0), 1e-7)
