"""Latent Dirichlet allocation, on planted topics and against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from estimator_checks import Case, common_tests
from scipy.special import digamma
from sklearn.exceptions import ConvergenceWarning

from partita import Dataset
from partita.ml import ColumnTransformer, CountVectorizer, LatentDirichletAllocation, make_pipeline
from partita.ml.text.inference import Inference

TOPICS = np.kron(np.eye(3), np.arange(1, 9) / 36)


def planted(estimator, rows):
    """Sorted by the main topic."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([0.2] * 3, rows)
    shares = shares[np.argsort(shares.argmax(axis=1))]
    return rng.multinomial(40, shares @ TOPICS).astype(float), shares


def unlabelled(estimator, rows):
    return planted(estimator, rows)[0], None


CASES = [
    Case(LatentDirichletAllocation(3, max_iter=3, random_state=0), unlabelled, rows=300),
    Case(
        LatentDirichletAllocation(3, learning_method="online", max_iter=2, batch_size=50, random_state=0),
        unlabelled,
        grows=True,
        rows=100,
    ),
]
TestCommon = common_tests(CASES)


@pytest.mark.parametrize("method", ["batch", "online"])
def test_planted_topics_are_recovered(method):
    X, shares = planted(None, 600)
    model = LatentDirichletAllocation(3, learning_method=method, max_iter=30, random_state=0)
    found = np.asarray(model.fit_transform(Dataset.from_arrays(sp.csr_array(X), partitions=5)))
    topics = model.components_ / model.components_.sum(axis=1, keepdims=True)
    order = (TOPICS @ topics.T).argmax(axis=1)
    assert np.abs(topics[order] - TOPICS).sum(axis=1).max() < 0.08
    assert np.abs(found[:, order] - shares).mean() < 0.05


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("fit", {}),
        ("fit", {"learning_method": "online", "max_iter": 3, "batch_size": 40}),
        ("partial_fit", {"total_samples": 500, "doc_topic_prior": 0.5, "topic_word_prior": 0.05}),
    ],
)
def test_scikit_learns_perplexity(method, settings):
    X = planted(None, 150)[0]
    ours, peer = (
        getattr(kind(3, random_state=1, **settings), method)(X)
        for kind in (LatentDirichletAllocation, sklearn.decomposition.LatentDirichletAllocation)
    )
    assert (ours.n_iter_, ours.n_batch_iter_) == (peer.n_iter_, peer.n_batch_iter_)
    assert ours.perplexity(X) == pytest.approx(peer.perplexity(X), rel=0.02)

    ours.components_, X[0] = peer.components_, 0
    np.testing.assert_allclose(ours.exp_dirichlet_component_, peer.exp_dirichlet_component_, rtol=1e-6)
    np.testing.assert_allclose(ours.transform(X), peer.transform(X), atol=1e-6)
    np.testing.assert_allclose(
        ours.transform(X, normalize=False), peer.transform(X, normalize=False), atol=1e-4
    )
    assert ours.score(X) == pytest.approx(peer.score(X), rel=1e-7)
    assert ours.perplexity(X, True) == pytest.approx(peer.perplexity(X, True), rel=1e-7)


def test_weights_of_words_at_every_scale():
    topics = np.geomspace(1e-2, 1e12, 60).reshape(20, 3).T
    inference = Inference.of(topics, 0.1, 0, 1)
    expected = digamma(topics) - digamma(topics.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(np.log(inference.weights.T) + inference.scales, expected, atol=1e-9)


@pytest.mark.parametrize(("prior", "scale"), [(1e-6, 1), (1e-6, 1e-6), (5, 1e9)])
def test_no_word_is_lost_to_underflow(prior, scale):
    X = np.hstack([planted(None, 50)[0], np.eye(50, 3)]) * scale
    model = LatentDirichletAllocation(200, doc_topic_prior=prior, topic_word_prior=prior, max_iter=2)
    np.testing.assert_allclose((model.fit(X).components_ - prior).sum(axis=0), X.sum(axis=0), rtol=1e-6)
    assert np.isfinite(model.score(X))


def test_it_stops_when_settled_or_says_that_it_is_not():
    X = planted(None, 150)[0]
    model = LatentDirichletAllocation(3, evaluate_every=2, max_iter=100, random_state=0).fit(X)
    assert model.n_iter_ < 50
    assert model.bound_ == pytest.approx(model.perplexity(X))
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=2).fit(X)


def test_from_text():
    texts = ["cat dog cat pet", "dog pet dog", "bank loan rate", "rate bank bank"] * 10
    model = make_pipeline(CountVectorizer(), LatentDirichletAllocation(2, random_state=0))
    topics = np.asarray(model.fit_transform(Dataset.from_arrays(texts, partitions=3))).argmax(axis=1)
    assert topics[0] == topics[1] != topics[2] == topics[3]
    columns = ColumnTransformer([("topics", model, "text")]).fit_transform({"text": texts})
    np.testing.assert_array_equal(columns.argmax(axis=1), topics)


def test_bad_counts():
    with pytest.raises(ValueError, match="no words"):
        LatentDirichletAllocation().fit(np.zeros((3, 4)))
    model = LatentDirichletAllocation(2).fit(np.eye(4))
    with pytest.raises(ValueError, match="Negative"):
        model.score(-np.eye(4))
    with pytest.raises(ValueError, match="5 features"):
        model.perplexity(np.eye(5))


def test_long_inference_is_cut_into_calls_that_change_nothing(monkeypatch):
    from partita.ml.text import inference

    counts = np.random.default_rng(0).poisson(0.5, size=(30, 20))
    model = LatentDirichletAllocation(3, max_iter=2, random_state=0)
    topics, score = model.fit(counts).components_, model.score(counts)
    monkeypatch.setattr(inference, "_WORK_A_CALL", 0)
    np.testing.assert_array_equal(model.fit(counts).components_, topics)
    assert model.score(counts) == pytest.approx(score, rel=1e-12)
