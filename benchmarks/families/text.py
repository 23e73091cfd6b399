"""Vectorizers, topics and word vectors. The English text and the word pairs are those that gensim ships."""

import bz2
import os
import re
from functools import cache

import numpy as np
import scipy.sparse as sp
import sklearn.decomposition
import sklearn.feature_extraction.text as theirs
from comparing import Comparison, Cost, scaled
from scipy.stats import spearmanr

from partita.ml import (
    CountVectorizer,
    HashingVectorizer,
    LatentDirichletAllocation,
    TfidfTransformer,
    TfidfVectorizer,
    Word2Vec,
)

CORES = os.cpu_count()
PARAGRAPHS = scaled(2_500)
DOCUMENTS, REAL_DOCUMENTS = scaled(3_000), scaled(4_000)
SEEDS = 3


def shipped(name):
    from gensim.test.utils import datapath

    return datapath(name)


@cache
def wikipedia():
    """The paragraphs of about a hundred articles."""
    from gensim.corpora.wikicorpus import extract_pages, filter_wiki

    with bz2.open(shipped("enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2")) as dump:
        lines = [line for _, page, _ in extract_pages(dump) for line in filter_wiki(page).splitlines()]
    return [line for line in lines if len(line) > 100]


def vectorizing(kind, **settings):
    peer = getattr(theirs, kind.__name__)
    return Comparison(
        f"{kind(**settings)!r}.fit_transform, {PARAGRAPHS:,} paragraphs",
        lambda: [wikipedia()[row % len(wikipedia())] for row in range(PARAGRAPHS)],
        lambda texts: kind(**settings).fit_transform(texts),
        {"scikit-learn": lambda texts: peer(**settings).fit_transform(texts)},
        lambda texts, result: abs(result - peer(**settings).fit_transform(texts)).max(),
        None,
        tolerance=1e-12,
    )


def planted(rows, words=5000, topics=20, length=150):
    """Counts that follow the model."""
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(words, 0.02), topics)
    sizes = rng.multinomial(length, rng.dirichlet(np.full(topics, 0.1), rows))
    owners = np.concatenate([np.repeat(np.arange(rows), own) for own in sizes.T])
    drawn = np.concatenate(
        [rng.choice(words, own.sum(), p=p) for own, p in zip(sizes.T, chances, strict=True)]
    )
    return sp.csr_array((np.ones(len(drawn)), (owners, drawn)), (rows, words))


def topics(name, prepare):
    """The optima are local, and one seed's perplexity strays by several percent, so several are averaged."""

    def fits(kind, **more):
        return lambda X: [kind(20, random_state=seed, **more).fit(X) for seed in range(SEEDS)]

    def by_peer(jobs):
        return fits(sklearn.decomposition.LatentDirichletAllocation, n_jobs=jobs)

    return Comparison(
        f"LatentDirichletAllocation, 20 topics, {name}, {SEEDS} seeds: perplexity",
        prepare,
        fits(LatentDirichletAllocation),
        {"scikit-learn": by_peer(1), f"scikit-learn, n_jobs={CORES}": by_peer(CORES)},
        lambda X, models: np.mean([model.bound_ for model in models]),
        3,
        tolerance=0.02,
    )


def wikipedia_counts():
    return theirs.CountVectorizer(stop_words="english", min_df=3).fit_transform(wikipedia()[:REAL_DOCUMENTS])


def sentences():
    with open(shipped("lee_background.cor")) as news:
        texts = [*wikipedia(), *news]
    return [re.findall(r"\w\w+", text.lower()) for text in texts[: scaled(len(texts))]]


def agreement(model):
    """Spearman's correlation with the ratings of WordSim-353, over the pairs that the model knows."""
    known, judge = (model.wv.key_to_index, model.wv) if hasattr(model, "wv") else (model.vocabulary_, model)
    with open(shipped("wordsim353.tsv")) as lines:
        pairs = [line.lower().split("\t") for line in lines if not line.startswith("#")]
    scores = [(judge.similarity(a, b), float(rating)) for a, b, rating in pairs if a in known and b in known]
    return spearmanr(scores).statistic


def embedding(name, workers=None, **settings):
    def by_gensim(corpus):
        import gensim.models

        return gensim.models.Word2Vec(corpus, workers=CORES, **settings)

    return Comparison(
        f"Word2Vec, {name}, {settings['epochs']} epochs of Wikipedia and news: WordSim-353",
        sentences,
        lambda corpus: Word2Vec(workers=workers, random_state=0, **settings).fit(corpus),
        {"gensim": by_gensim},
        lambda corpus, model: agreement(model),
        0.5,
        tolerance=0.03,  # gensim's own runs differ as much
        higher_is_better=True,
    )


def made_up(rows):
    """Sentences from 500 words."""
    drawn = np.random.default_rng(0).integers(500, size=(rows, 12))
    return (np.array([" ".join(f"w{n}" for n in row) for row in drawn], dtype=object),)


def few_counts(rows):
    return (planted(rows, words=500, topics=10, length=50),)


COMPARISONS = [
    vectorizing(CountVectorizer),
    vectorizing(HashingVectorizer),
    vectorizing(TfidfVectorizer, ngram_range=(1, 2)),
    topics(f"{DOCUMENTS:,} planted documents", lambda: planted(DOCUMENTS)),
    topics(f"{REAL_DOCUMENTS:,} paragraphs", wikipedia_counts),
    embedding("CBOW", epochs=20),
    embedding("skip-gram on 8 partitions", workers=8, sg=1, epochs=6),
]
COSTS = [
    Cost(
        CountVectorizer(),
        "tokens; moves the vocabulary",
        "tokens",
        made_up,
        small_peer=theirs.CountVectorizer(),
    ),
    Cost(
        TfidfVectorizer(),
        "tokens; moves the vocabulary",
        "tokens",
        made_up,
        small_peer=theirs.TfidfVectorizer(),
    ),
    Cost(HashingVectorizer(), "nothing", "tokens", made_up),
    Cost(TfidfTransformer(), "non-zeros", "non-zeros", few_counts, small_peer=theirs.TfidfTransformer()),
    Cost(
        LatentDirichletAllocation(random_state=0),
        "non-zeros k steps, an iteration",
        "non-zeros k steps",
        few_counts,
        small_peer=sklearn.decomposition.LatentDirichletAllocation(random_state=0),
        rows=2_000,
    ),
    Cost(
        Word2Vec(workers=8, random_state=0),
        "tokens d (window + negative), an epoch; moves the vocabulary",
        "tokens d",
        made_up,
        rows=2_000,
    ),
]
