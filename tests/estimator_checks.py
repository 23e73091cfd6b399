"""What must hold for every estimator. Each family's tests list their `Case`s and run these on them."""

import os
import pickle
import re
import warnings
from dataclasses import dataclass, field

import numpy as np
import pytest
import scipy.sparse as sp
from mock_cluster import MockCluster
from odd_inputs import misaligned
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import partita.ml
from partita import Dataset


def table(estimator, rows):
    """Three blobs, sorted by class, with a class or a positive number as the target."""
    rng = np.random.default_rng(0)
    classes = np.sort(np.arange(rows) % 3)
    X = np.abs(rng.normal(size=(rows, 4)) + 1.5 * np.eye(4)[classes] + 1)
    if is_classifier(estimator):
        return X, np.array(["a", "b", "c"])[classes]
    return X, np.exp(X @ [0.2, -0.1, 0.1, 0] + 0.1 * rng.normal(size=rows))


@dataclass
class Case:
    estimator: object
    data: object = table  # (estimator, rows) -> X, y
    method: str | None = None  # whose result is compared; by default the most telling one
    atol: float = 1e-7
    exceptions: dict = field(default_factory=dict)  # scikit-learn's check -> why it cannot pass
    local: bool = False  # its model depends on the partitions by design
    grows: bool = False  # its traffic grows with the rows by design
    rows: int = 1500  # traffic is compared with ten times this

    def __repr__(self):
        """Without addresses, which differ between the processes of a parallel run."""
        return re.sub(r"0x[0-9a-f]+", "", " ".join(self.estimator.__repr__(N_CHAR_MAX=10_000).split()))[:100]

    def fitted(self, X, y, **layout):
        return clone(self.estimator).fit(Dataset.from_arrays(X, y, **layout))

    def output(self, model, X):
        methods = (
            [self.method] if self.method else ["predict_proba", "decision_function", "transform", "predict"]
        )
        method = next((name for name in methods if hasattr(model, name)), "labels_")
        result = model.labels_ if method == "labels_" else getattr(model, method)(X)
        return result.toarray() if sp.issparse(result) else np.asarray(result)

    def assert_same(self, actual, expected):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=self.atol, atol=self.atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def passes_scikit_learns_checks(case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(case.estimator, expected_failed_checks=case.exceptions, on_fail=None)
    failed = {row["check_name"]: repr(row["exception"])[:600] for row in results if row["status"] == "failed"}
    assert not failed
    assert {row["check_name"] for row in results if row["status"] == "xfail"} == set(case.exceptions)


def ignores_the_partitions(case):
    for rows, counts in ((240, (1, 7)), (30, (40,))):
        X, y = case.data(case.estimator, rows)
        expected = case.output(clone(case.estimator).fit(X, y), X)
        for count in counts:
            model = case.fitted(X, y, partitions=count)
            actual = case.output(model, Dataset.from_arrays(X, partitions=count))
            if case.local and count > 1:
                assert actual.shape == expected.shape
            else:
                case.assert_same(actual, expected)


def ignores_the_storage(case):
    X, y = case.data(case.estimator, 120)
    if get_tags(case.estimator).input_tags.sparse and not sp.issparse(X) and X.dtype.kind == "f":
        X = X * (X > 0.7)
        sparse, dense = (case.fitted(cells, y, partitions=3) for cells in (sp.csr_array(X), X))
        case.assert_same(case.output(sparse, sp.csr_array(X)), case.output(dense, X))


def has_flat_traffic(case):
    small, large = (
        case.fitted(*case.data(case.estimator, rows), partitions=4).traffic_
        for rows in (case.rows, 10 * case.rows)
    )
    if not case.grows:
        assert large.passes <= 2 * small.passes
        assert large.bytes_moved / large.passes <= 1.3 * small.bytes_moved / small.passes


def is_saved_whole(case, folder):
    X, y = case.data(case.estimator, 90)
    model = clone(case.estimator).fit(X, y)
    partita.ml.save(model, folder / "model.partita")
    for copy in (partita.ml.load(folder / "model.partita"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        np.testing.assert_array_equal(case.output(copy, X), case.output(model, X))


def names_a_late_gap(case):
    X, y = case.data(case.estimator, 60)
    if not get_tags(case.estimator).input_tags.allow_nan and not sp.issparse(X) and X.dtype.kind == "f":
        X[55, 1] = np.nan
        with pytest.raises(ValueError, match=r"NaN.*'x1'"):
            case.fitted(X, y, partitions=3)


def takes_misaligned_arrays(case):
    X, y = case.data(case.estimator, 60)
    if isinstance(X, np.ndarray) and X.dtype.kind == "f":
        plain, odd = (case.output(clone(case.estimator).fit(own, y), own) for own in (X, misaligned(X)))
        case.assert_same(odd, plain)


def runs_on(case, engine):
    X, y = case.data(case.estimator, 120)
    expected = case.output(case.fitted(X, y, partitions=4), X)
    data = Dataset.from_arrays(X, y, partitions=4, engine=engine)
    case.assert_same(case.output(clone(case.estimator).fit(data), data), expected)


def common_tests(cases):
    """A test class for a family: `TestCommon = common_tests([Case(...), ...])`."""

    @pytest.mark.parametrize("case", cases, ids=repr)
    class Common:
        def test_scikit_learns_checks(self, case):
            passes_scikit_learns_checks(case)

        def test_any_partitions_and_storage(self, case):
            ignores_the_partitions(case)
            ignores_the_storage(case)

        def test_flat_traffic(self, case):
            has_flat_traffic(case)

        def test_saved_whole(self, case, tmp_path):
            is_saved_whole(case, tmp_path)

        def test_bad_input(self, case):
            names_a_late_gap(case)
            takes_misaligned_arrays(case)

        def test_on_a_cluster_that_loses_data(self, case):
            runs_on(case, MockCluster(3, loss=0.2))

        def test_on_dask(self, case, dask_client):
            runs_on(case, dask_client)

        def test_on_spark(self, case, request):
            if case is not cases[0] and "PARTITA_ALL_ON_SPARK" not in os.environ:
                pytest.skip("a Spark job is slow, so a family's first case stands for it")
            runs_on(case, request.getfixturevalue("spark"))

    return Common
