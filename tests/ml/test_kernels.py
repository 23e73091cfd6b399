"""Landmark machines against LIBSVM, and Nyström features against the kernel itself."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from estimator_checks import Case, common_tests
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from partita import Dataset
from partita.ml import SVC, SVR, Nystroem, load, save
from partita.ml.landmarks import machines, space

REPEATS = {
    f"check_sample_weight_equivalence_on_{storage}_data": "repeated rows change the landmarks"
    for storage in ("dense", "sparse")
}
SCALE = dict.fromkeys(REPEATS, "repeated rows change gamma='scale'")
CASES = [
    Case(SVC(n_components=20, tol=0.05, random_state=0), atol=1e-5, exceptions=REPEATS, rows=500),
    Case(SVR(n_components=20, tol=0.05, random_state=0), atol=1e-5, exceptions=REPEATS, rows=500),
    Case(SVC(tol=1e-9, random_state=0), atol=1e-5, exceptions=SCALE, grows=True),
    Case(SVR(tol=1e-9, random_state=0), atol=1e-5, exceptions=SCALE, grows=True),
    Case(Nystroem(n_components=10, random_state=0)),
]
TestCommon = common_tests(CASES)
KERNELS = [{}, {"kernel": "poly", "coef0": 1, "C": 0.3}, {"kernel": "linear"}, {"gamma": "auto", "C": 20}]


@pytest.fixture(params=["hessians", "gradients", "working sets"])
def solver(request, monkeypatch):
    monkeypatch.setattr(space, "_FEW_LANDMARKS", 0 if request.param == "gradients" else 1000)
    return {"n_components": None if request.param == "working sets" else 200}


@pytest.mark.parametrize("settings", KERNELS, ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_with_room_for_all_rows_svc_is_libsvms(settings, classes, solver):
    X, y = datasets.make_classification(160, 5, n_informative=3, n_classes=classes, random_state=0)
    weights = np.random.default_rng(0).uniform(0.2, 2, 120)
    settings = settings | {"class_weight": "balanced" if classes == 2 else {1: 3}, "tol": 1e-7}
    expected = svm.SVC(**settings).fit(X[:120], y[:120], weights)
    model = SVC(**settings, **solver).fit(Dataset.from_arrays(X[:120], y[:120], weights, partitions=3))
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    np.testing.assert_array_equal(X[model.support_], model.support_vectors_)
    for shape in ("ovr", "ovo"):
        ours, theirs = (
            own.set_params(decision_function_shape=shape).decision_function(X) for own in (model, expected)
        )
        np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("settings", KERNELS, ids=str)
def test_with_room_for_all_rows_svr_is_libsvms(settings, solver):
    X, y = datasets.make_friedman1(160, 5, noise=1, random_state=0)
    weights = np.random.default_rng(0).uniform(0.2, 2, 120)
    ours, theirs = (
        kind(tol=1e-7, **settings).fit(X[:120], y[:120] + 1e4, weights)
        for kind in (partial(SVR, **solver), svm.SVR)
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=5e-3)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize(("kind", "classes"), [("SVC", 2), ("SVC", 3), ("SVR", 3)])
def test_by_default_more_rows_than_a_working_set_give_libsvms_machine(kind, classes, form):
    X, y = datasets.make_classification(2600, 25, n_informative=15, n_classes=classes, random_state=0)
    order = np.argsort(y[:2400], kind="stable")
    weights = np.random.default_rng(0).uniform(0.2, 2, 2400)
    ours = globals()[kind]().fit(Dataset.from_arrays(form(X[order]), y[order], weights, partitions=5))
    theirs = getattr(svm, kind)().fit(X[order], y[order], weights)
    method = "predict" if kind == "SVR" else "decision_function"
    for model in (ours, theirs):
        model.decision_function_shape = "ovo"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=5e-3)
    assert len(np.setxor1d(ours.support_, theirs.support_)) < 20


@pytest.mark.parametrize("limit", ["_MOST_EXACT_ROWS", "_STEPS_A_ROW"])
def test_landmarks_serve_where_the_exact_machine_would_be_slow(limit, monkeypatch):
    X, y = datasets.make_moons(400, noise=0.4, random_state=0)
    monkeypatch.setattr(machines, limit, 0)
    monkeypatch.setattr(SVC, "_usual_landmarks", 40)
    model = SVC(random_state=0).fit(X, y)
    assert len(model.support_) <= 40
    assert model.score(X, y) == pytest.approx(svm.SVC().fit(X, y).score(X, y), abs=0.01)


def test_more_features_than_landmarks_keep_the_exact_machine_longer(monkeypatch):
    X, y = datasets.make_classification(400, 60, n_informative=50, random_state=0)
    monkeypatch.setattr(machines, "_MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(SVC, "_usual_landmarks", 40)
    ours, theirs = (kind().fit(X, y).decision_function(X) for kind in (SVC, svm.SVC))
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_few_landmarks_keep_the_accuracy(kernel):
    X, y = datasets.make_moons(6000, noise=0.25, random_state=0)
    ours, theirs = SVC(kernel=kernel, n_components=60, random_state=0), svm.SVC(kernel=kernel)
    scores = [own.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) for own in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.003)
    assert ours.n_support_.sum() == len(ours.support_) <= 60


@pytest.mark.parametrize("offset", [0, 1e5])
def test_chosen_landmarks_beat_random_ones(offset):
    X, y = datasets.make_friedman1(3000, 8, random_state=0)
    y = y + offset
    chosen = SVR(n_components=30, random_state=0).fit(X, y)
    random = make_pipeline(
        Nystroem(gamma=chosen.similarity_.gamma, n_components=30, random_state=0), LinearRegression()
    )
    assert chosen.score(X, y) > random.fit(X, y).score(X, y) + 0.03


@pytest.mark.parametrize("prepare", [np.array, scale])
@pytest.mark.parametrize("name", ["breast_cancer", "wine", "diabetes"])
def test_small_data_scores_as_with_libsvm(name, prepare):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X, kinds = prepare(X), (SVR, svm.SVR) if name == "diabetes" else (SVC, svm.SVC)
    ours, theirs = (kind().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for kind in kinds)
    assert ours == pytest.approx(theirs, abs=0.01)


def few_matter(rows):
    X = np.random.default_rng(0).normal(size=(rows, 12))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize(("kind", "peer"), [(SVR, svm.SVR), (SVC, svm.SVC)])
def test_clouds_keep_the_accuracy_with_few_landmarks(kind, peer, form, tmp_path):
    X, y = few_matter(3000)
    X, y = X + 10, y > 0.5 if kind is SVC else y
    save(kind(n_components=120, random_state=0).fit(form(X[:2000]), y[:2000]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.projection_ is not None
    expected = peer().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    assert model.score(form(X[2000:]), y[2000:]) > expected - 0.01


def test_clouds_ignore_the_partitions():
    X, y = few_matter(1500)
    one, many = (
        SVR(n_components=40, random_state=0).fit(Dataset.from_arrays(X, y, partitions=k)) for k in (1, 5)
    )
    assert one.projection_ is not None
    np.testing.assert_allclose(one.predict(X), many.predict(X), atol=1e-5)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_a_polynomials_landmarks_move(form):
    X, y = few_matter(3000)
    y = X[:, 0] * X[:, 1] * X[:, 2] + X[:, 3] ** 2
    ours, theirs = SVR(n_components=100, random_state=0), svm.SVR()
    for own, given in ((ours, form), (theirs, np.array)):
        own.set_params(kernel="poly", coef0=1).fit(given(X[:2000]), y[:2000])
    assert ours.score(X[2000:], y[2000:]) > theirs.score(X[2000:], y[2000:]) - 0.05


def test_a_rare_class_is_in_every_sample():
    X, y = few_matter(6000)
    y = (X[:, 0] > 2.4) * 1
    model = SVC(n_components=10, class_weight="balanced", random_state=0).fit(X, y)
    assert model.predict(X)[y == 1].all()


def test_an_offset_does_not_change_a_linear_machine():
    X, y = datasets.make_moons(100, noise=0.3, random_state=0)
    expected = svm.SVC(kernel="linear").fit(X, y).decision_function(X)
    actual = SVC(kernel="linear", tol=1e-7).fit(X + 1e4, y).decision_function(X + 1e4)
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_a_class_without_weight_is_never_predicted():
    X, y = datasets.load_iris(return_X_y=True)
    assert set(SVC().fit(X, y, y != 1).predict(X)) == {0, 2}


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_rows_that_are_all_zero(kernel):
    X = np.zeros((9, 2))
    assert SVC(kernel=kernel).fit(X, np.arange(9) > 2).predict(X).all()
    np.testing.assert_allclose(SVR(kernel=kernel).fit(X, np.full(9, 7.0)).predict(X), 7, atol=0.11)


def test_saved_machines_that_libsvm_solved_still_predict_and_refit():
    """The first release solved small data so. That release wrote the file; never write it again."""
    X, y = datasets.load_iris(return_X_y=True)
    models = load(Path(__file__).parent / "fixtures" / "libsvm-machines.partita")
    models[0].set_params(decision_function_shape="ovo")  # votes would jump where a margin is nearly 0
    peers = svm.SVC(decision_function_shape="ovo"), svm.SVC(kernel="poly"), svm.SVR()
    for model, peer, target in zip(models, peers, (y, y == 1, y * 1.0), strict=True):
        method = "predict" if isinstance(model, SVR) else "decision_function"
        expected = getattr(peer.fit(X[::4], target[::4]), method)(X)
        np.testing.assert_allclose(getattr(model, method)(X), expected, atol=0.02)
        np.testing.assert_allclose(getattr(model.fit(X[::4], target[::4]), method)(X), expected, atol=0.05)


def test_what_it_cannot_do_is_said():
    X, y = datasets.make_moons(50, random_state=0)
    with pytest.warns(ConvergenceWarning):
        SVC(max_iter=1).fit(X, y)
    for name, value in (("kernel", "sigmoid"), ("probability", True), ("coef0", -1)):
        with pytest.raises(ValueError, match=name):
            SVC(**{"kernel": "poly", name: value}).fit(X, y)
    with pytest.raises(ValueError, match="not finite"):
        SVC(kernel="poly", gamma=1e200).fit(X, y)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_features_give_the_kernel_with_the_landmarks(kernel, form):
    X = np.random.default_rng(0).normal(size=(100, 4)).round()
    model = Nystroem(kernel, n_components=30, random_state=0).fit(form(X))
    features, places = model.transform(form(X)), model.component_indices_
    np.testing.assert_allclose(
        features @ features[places].T, pairwise_kernels(X, X[places], kernel), atol=1e-7
    )
