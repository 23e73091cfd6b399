"""Splits have exact sizes, ignore the partitions, and without a shuffle are scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.stats import chisquare
from sklearn import linear_model, model_selection

from partita import Dataset, measure_traffic, ml
from partita.ml.shuffling import shuffled

rng = np.random.default_rng(0)
ROWS = np.arange(103)
LABELS = rng.choice(["z", "a", "m"], 103, p=[0.6, 0.3, 0.1])
GROUPS = rng.integers(17, size=103) / 2


def indices(splitter, partitions=None):
    if partitions is None:
        return [[own.tolist() for own in split] for split in splitter.split(ROWS, LABELS, GROUPS)]
    data = Dataset.from_frame({"x": ROWS, "y": LABELS, "g": GROUPS}, "y", ids="g", partitions=partitions)
    return [[np.ravel(own).tolist() for own in split] for split in splitter.split(data, groups="g")]


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize("name", ["KFold", "StratifiedKFold", "GroupKFold"])
@pytest.mark.parametrize("count", [2, 5])
def test_unshuffled_folds_are_scikit_learns(name, count):
    expected = indices(getattr(model_selection, name)(count))
    for partitions in (None, 1, 7):
        assert indices(getattr(ml, name)(count), partitions) == expected


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize("name", ["KFold", "StratifiedKFold", "GroupKFold"])
def test_shuffled_folds(name):
    kind = getattr(ml, name)
    splits = indices(kind(4, shuffle=True, random_state=1))
    assert splits == indices(kind(4, shuffle=True, random_state=1), 6)
    assert splits != indices(kind(4, shuffle=True, random_state=2))
    assert sorted(row for _, test in splits for row in test) == ROWS.tolist()
    for (train, test), (_, plain) in zip(splits, indices(kind(4)), strict=True):
        assert sorted(train + test) == ROWS.tolist()
        if name == "GroupKFold":
            assert not set(GROUPS[train]) & set(GROUPS[test])
        else:
            assert len(test) == len(plain)
            assert name == "KFold" or sorted(LABELS[test]) == sorted(LABELS[plain])


def test_a_shuffle_is_a_permutation_and_favours_no_order():
    for count in (1, 2, 257, 5000):
        assert sorted(shuffled(np.arange(count), count, 3)) == list(range(count))
    orders = [tuple(shuffled(np.arange(4), 4, seed)) for seed in range(1200)]
    assert chisquare([orders.count(own) for own in set(orders)]).pvalue > 1e-3
    assert len(set(orders)) == 24
    tested = shuffled(np.arange(100_000), 100_000, 0) < 50_000
    assert all(abs(np.corrcoef(tested[lag:], tested[:-lag])[0, 1]) < 0.015 for lag in (1, 2, 256, 512))


@pytest.mark.parametrize("partitions", [1, 4])
class TestPitfalls:
    def test_an_unshuffled_split_cuts_the_whole(self, partitions):
        data = Dataset.from_arrays(np.arange(8), partitions=partitions)
        train, test = ml.train_test_split(data, test_size=0.25, shuffle=False)
        assert (np.asarray(train).tolist(), np.asarray(test).tolist()) == ([0, 1, 2, 3, 4, 5], [6, 7])

    def test_an_unseeded_split_is_lazy_and_stable(self, partitions):
        data = Dataset.from_arrays(np.arange(100), 2 * np.arange(100), partitions=partitions)
        with measure_traffic() as cost:
            sides = ml.train_test_split(data)
        train, test = (side.to_pandas() for side in sides)
        assert (cost.passes, len(test)) == (0, 25)
        assert train.equals(sides[0].to_pandas()) and test.equals(sides[1].to_pandas())
        assert sorted(pd.concat([train, test]).to_numpy().tolist()) == [[x, 2 * x] for x in range(100)]

    def test_shuffle_splits_differ_and_repeat(self, partitions):
        data, splitter = (
            Dataset.from_arrays(np.arange(40), partitions=partitions),
            ml.ShuffleSplit(3, test_size=0.25, random_state=0),
        )
        first, again = ([tuple(np.asarray(test)) for _, test in splitter.split(data)] for _ in range(2))
        assert first == again
        assert [len(own) for own in set(first)] == [10, 10, 10]

    def test_each_fold_has_the_rare_class(self, partitions):
        data = Dataset.from_arrays(np.arange(12), [0] * 9 + [1] * 3, partitions=partitions)
        for _, test in ml.StratifiedKFold(3).split(data):
            assert test.to_pandas()["y"].tolist() == [0, 0, 0, 1]


def test_every_kind_of_array_is_split_alike_and_stratified():
    frame, cells = pd.DataFrame({"x": ROWS}), sp.coo_array(ROWS[:, None])
    options = {"train_size": 50, "test_size": 0.2, "random_state": 0}
    a, b, c, d, e, f = ml.train_test_split(ROWS.tolist(), frame, cells, stratify=LABELS, **options)
    assert a == c["x"].tolist() == e.toarray()[:, 0].tolist() != sorted(a)
    assert b == d.index.tolist() == f.toarray()[:, 0].tolist()
    assert (len(a), len(b), len({*a, *b})) == (50, 21, 71)
    assert all(abs((LABELS[a] == own).sum() - 50 * (own == LABELS).mean()) < 1 for own in "zam")
    _, test = ml.train_test_split(Dataset.from_arrays(ROWS, LABELS, partitions=5), stratify=True, **options)
    assert np.asarray(test).tolist() == sorted(b)


def test_groups_that_are_not_kept_apart_warn():
    with pytest.warns(match="ignored by KFold"):
        ml.cross_val_score(ml.Ridge(), ROWS[:, None], ROWS, groups=GROUPS, cv=ml.KFold())


def test_groups_are_kept_apart_unless_a_splitter_is_given():
    X, y = ROWS[:, None], ROWS**2
    expected = model_selection.cross_val_score(
        ml.Ridge(), X, y, groups=GROUPS, cv=model_selection.GroupKFold(3)
    )
    np.testing.assert_allclose(ml.cross_val_score(ml.Ridge(), X, y, groups=GROUPS, cv=3), expected)


def test_scikit_learn_takes_our_splitters():
    X, model = np.c_[ROWS, GROUPS], linear_model.Ridge()
    ours, theirs = (
        model_selection.cross_val_score(model, X, ROWS**2, groups=GROUPS, cv=own.GroupKFold(3))
        for own in (ml, model_selection)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ml.KFold(5).split(ROWS[:3]), "n_samples=3"),
        (lambda: ml.StratifiedKFold().split(ROWS, GROUPS), "continuous"),
        (lambda: ml.StratifiedKFold().split(ROWS), "requires y"),
        (lambda: ml.GroupKFold().split(ROWS), "needs groups"),
        (lambda: ml.GroupKFold().split(ROWS, None, LABELS), "n_groups=3"),
        (lambda: ml.train_test_split(ROWS, ROWS[1:]), "inconsistent"),
        (lambda: ml.train_test_split(ROWS, test_size=1.5), "test_size must be"),
        (lambda: ml.train_test_split(ROWS, test_size=103), "cannot be split"),
        (lambda: ml.train_test_split(ROWS, stratify=ROWS), "only 1 row"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
