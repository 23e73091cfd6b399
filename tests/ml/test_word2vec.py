"""Word2Vec, on corpora in which the words that belong together are planted."""

import numpy as np
import pandas as pd
import pytest
from estimator_checks import Case, common_tests

from partita import Dataset
from partita.ml import LogisticRegression, Word2Vec, make_pipeline
from partita.ml.text import sampling
from partita.ml.text.sampling import alias_table


def sentences(rows, groups=4, words=10):
    """Each draws on one group of words. They are sorted by it, so partitions differ as much as they can."""
    rng, y = np.random.default_rng(0), np.sort(np.arange(rows) % groups)
    return [[f"g{group}_{word}" for word in rng.integers(words, size=8)] for group in y], y


def texts(estimator, rows):
    corpus, y = sentences(rows)
    return np.array(list(map(" ".join, corpus)), dtype=object), y


def purity(model):
    """The share of each word's five nearest that are of its group."""
    return np.mean([a[:2] == b[:2] for a in model.vocabulary_ for b, _ in model.most_similar(a, topn=5)])


def length(model):
    return np.linalg.norm(model.vectors_, axis=1).mean()


CASES = [Case(Word2Vec(8, min_count=1, rounds=3, workers=4, random_state=0), texts, atol=1e-6)]
TestCommon = common_tests(CASES)


@pytest.mark.parametrize("workers", [None, 2, 8, 32])
@pytest.mark.parametrize("settings", [{}, {"sg": 1}, {"cbow_mean": 0, "shrink_windows": False, "sample": 0}])
def test_planted_groups_are_found(settings, workers):
    data = Dataset.from_arrays(texts(None, 2000)[0], partitions=16)
    assert purity(Word2Vec(12, workers=workers, rounds=20, random_state=0, **settings).fit(data)) == 1


def test_pausing_to_hear_an_interrupt_changes_no_bit(monkeypatch):
    model, X = Word2Vec(12, random_state=0), texts(None, 200)[0]
    whole = model.fit(X).vectors_
    monkeypatch.setattr(sampling, "_WORK_A_CALL", 30_000)
    np.testing.assert_array_equal(model.fit(X).vectors_, whole)


@pytest.mark.parametrize("workers", [2, 40])
@pytest.mark.parametrize("sg", [0, 1])
def test_many_small_partitions_give_vectors_of_the_usual_length(sg, workers):
    X, model = texts(None, 200)[0], Word2Vec(16, sg=sg, epochs=30, random_state=0)
    expected = length(model.fit(X))
    model.set_params(workers=workers).fit(Dataset.from_arrays(X, partitions=40))
    assert 0.75 < length(model) / expected < 1.4


@pytest.mark.parametrize(("repeats", "copies"), [(1, 1), (130, 2)])
def test_the_text_alone_sets_the_usual_copies(repeats, copies):
    X = np.tile(texts(None, 200)[0], repeats)
    settings = {"vector_size": 4, "epochs": 1, "rounds": 2, "random_state": 0}
    expected = Word2Vec(workers=copies, **settings).fit(Dataset.from_arrays(X, partitions=copies)).vectors_
    for partitions in (1, 7):
        model = Word2Vec(**settings).fit(Dataset.from_arrays(X, partitions=partitions))
        np.testing.assert_array_equal(model.vectors_, expected)


def test_analogies():
    rng = np.random.default_rng(0)
    cells = rng.integers(4, size=(6000, 4))
    corpus = [[f"row{row}_{a}", f"cell{row}{column}", f"column{column}_{b}"] for row, column, a, b in cells]
    model = Word2Vec(16, sg=1, window=1, sample=0, workers=3, random_state=0).fit(corpus)
    assert model.most_similar(["cell01", "cell20"], "cell00", topn=1)[0][0] == "cell21"


def test_a_long_document_is_learned_to_its_end():
    corpus = [[word for sentence in sentences(2400)[0] for word in sentence]]
    assert purity(Word2Vec(12, sg=1, workers=3, random_state=0).fit(corpus)) == 1


def test_the_vocabulary_and_the_vectors_of_documents():
    corpus = ["The cat, the dog", "the cat", "a bird", ""]
    model = Word2Vec(5, min_count=2, random_state=0).fit(corpus)
    assert (model.vocabulary_, model.counts_.tolist()) == ({"the": 0, "cat": 1}, [3, 2])
    the, cat = model.vectors_
    expected = [(2 * the + cat) / 3, np.zeros(5), cat]
    np.testing.assert_allclose(
        model.transform(["the the cat emu", "emu", ["cat", "The"]]), expected, atol=1e-7
    )
    cosine = the @ cat / np.linalg.norm(the) / np.linalg.norm(cat)
    assert model.most_similar("cat") == [("the", pytest.approx(cosine, abs=1e-6))]
    assert model.similarity("the", "cat") == pytest.approx(cosine, abs=1e-6)
    assert model.most_similar(3 * cat, topn=1) == [("cat", pytest.approx(1))]
    assert list(model.set_params(max_final_vocab=1).fit(corpus).vocabulary_) == ["the"]


def test_text_and_lists_of_words_give_the_same():
    corpus, model = sentences(100)[0], Word2Vec(8, random_state=0)
    expected = model.fit(texts(None, 100)[0]).vectors_
    for X in (corpus, Dataset.from_frame(pd.DataFrame({"words": corpus}))):
        np.testing.assert_array_equal(model.fit(X).vectors_, expected)
    np.testing.assert_array_equal(model.fit_transform(iter(corpus)), model.transform(corpus))


def test_in_a_pipeline():
    data = Dataset.from_arrays(*texts(None, 1500), partitions=4)
    model = make_pipeline(Word2Vec(8, sg=1, random_state=0), LogisticRegression()).fit(data)
    assert model.score(data) == 1


@pytest.mark.parametrize("weights", [[1], [0.1] * 7, [1, 2, 3], [3, 3, 1, 1], 1 / np.arange(1, 500) ** 0.75])
def test_noise_words_have_their_chances(weights):
    weights = np.array(weights, float)
    thresholds, aliases = alias_table(weights).T
    own = thresholds / 2**32
    chances = (own + np.bincount(aliases, 1 - own, len(weights))) / len(weights)
    assert own.min() >= 0
    np.testing.assert_allclose(chances, weights / weights.sum(), rtol=1e-7)


def test_bad_input():
    with pytest.raises(ValueError, match="min_count=5"):
        Word2Vec().fit(["too few words"])
    with pytest.raises(ValueError, match="overflowed"):
        Word2Vec(alpha=1e6, sample=0).fit(sentences(200)[0])
    model = Word2Vec(4).fit(sentences(50)[0])
    with pytest.raises(KeyError, match="'emu' is not in the vocabulary"):
        model.most_similar("emu")
    with pytest.raises(ValueError, match="do not cancel"):
        model.most_similar("g0_0", "g0_0")
