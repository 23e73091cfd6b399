"""Vectors for words, trained in rounds of local steps."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils._param_validation import Interval, Options, StrOptions

from partita.blocks.matrices import Dense
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.columns import DataError
from partita.ml.base import Transformer, Unweighted
from partita.ml.constraints import NOT_NEGATIVE, POSITIVE, WHOLE
from partita.ml.draws import seed_of
from partita.ml.facts import Facts, FirstPass
from partita.ml.inputs import Takes, is_partitioned
from partita.ml.text.sampling import Corpus, Method, Moves, train
from partita.ml.text.terms import WORDS, Reader
from partita.ml.text.vocabulary import (
    Lookup,
    TermTally,
    check_numbering,
    in_columns,
    in_order,
    numbered,
    tally_of,
)

_COUNT = Interval(Integral, 1, 2**31, closed="left")
_SWITCH = ["boolean", Options(Integral, {0, 1})]
_LANES = 16  # vectors are padded with zeros to a multiple of this, which spares the loops their remainders
_FEW_WORDS = 50_000  # copies number the root of the text's length over this
_BOOSTED_COPIES = 8  # as many as the usual rate's boost makes up for
_MOST_WORDS = 1 << 26  # for one copy


class Word2Vec(ClassNamePrefixFeaturesOutMixin, Unweighted, Transformer):
    """CBOW or skip-gram with negative sampling, under gensim's parameters. A document is text, or its words.

    One shuffle cuts the rows into `workers` equal shares. A copy trains on each, and they are merged after
    each of `rounds` passes. A partial is 2 x words x `vector_size` floats.
    """

    _takes = Takes(documents=True, weights=False)
    _is_dear = True
    _parameter_constraints: ClassVar = {
        **{name: [_COUNT] for name in ("vector_size", "window", "negative", "epochs", "rounds")},
        **dict.fromkeys(("sg", "cbow_mean", "shrink_windows", "lowercase"), _SWITCH),
        "min_count": WHOLE,
        "max_final_vocab": [_COUNT, None],
        "workers": [_COUNT, None],
        "alpha": POSITIVE,
        "min_alpha": NOT_NEGATIVE,
        "sample": NOT_NEGATIVE,
        "ns_exponent": [Interval(Real, -10, 10, closed="both")],
        "token_pattern": [str],
        "stop_words": [StrOptions({"english"}), list, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        vector_size: int = 100,
        *,
        window: int = 5,
        min_count: int = 5,
        max_final_vocab: int | None = None,
        sg: int = 0,
        cbow_mean: int = 1,
        negative: int = 5,
        ns_exponent: float = 0.75,
        sample: float = 1e-3,
        shrink_windows: bool = True,
        alpha: float = 0.025,
        min_alpha: float = 1e-4,
        epochs: int = 5,
        rounds: int = 40,
        workers: int | None = None,
        lowercase: bool = True,
        token_pattern: str = WORDS,
        stop_words: Any = None,
        random_state: Any = None,
    ) -> None:
        self.vector_size = vector_size
        self.window = window
        self.min_count = min_count
        self.max_final_vocab = max_final_vocab
        self.sg = sg
        self.cbow_mean = cbow_mean
        self.negative = negative
        self.ns_exponent = ns_exponent
        self.sample = sample
        self.shrink_windows = shrink_windows
        self.alpha = alpha
        self.min_alpha = min_alpha
        self.epochs = epochs
        self.rounds = rounds
        self.workers = workers
        self.lowercase = lowercase
        self.token_pattern = token_pattern
        self.stop_words = stop_words
        self.random_state = random_state

    def _reader(self) -> Reader:
        return Reader(self, takes_lists=True)

    def _first_pass(self) -> FirstPass:
        return FirstPass(partial(tally_of, self._reader()), TermTally.merge)

    def _fit(self, data: Dataset, facts: Facts) -> None:
        words, _, self.counts_ = self._commonest(facts.partial)
        self.vocabulary_, seed = numbered(words), seed_of(self.random_state)
        copies = self.workers or _usual_copies(int(self.counts_.sum()))
        if copies != data.partitions or (self.workers is None and copies > 1):
            data = data.repartition(copies)
        tables = self._chances_of_use(), self.counts_ ** float(self.ns_exponent)
        corpus = data.state(partial(Corpus.of, self._reader(), Lookup(words), *tables, seed))

        size = self.vector_size
        vectors = np.zeros((2, len(words), size + -size % _LANES), np.float32)
        vectors[0, :, :size] = np.random.default_rng(seed).uniform(-1 / size, 1 / size, (len(words), size))
        method, copies = self._method(), int(np.count_nonzero(corpus.compute(_passages)))
        rounds = self.rounds if copies > 1 else 1
        for turn in range(rounds):
            boost = method.boost(turn / rounds, copies)
            moves = corpus.compute(
                partial(train, method.boosted(boost), vectors, turn, rounds, seed), Moves.merge
            )
            vectors = vectors if moves is None else moves.applied_to(vectors, boost)
        self.vectors_ = vectors[0, :, :size].copy()

    def _commonest(self, found: TermTally) -> TermTally:
        found = found.take(np.flatnonzero(found.occurrences >= self.min_count)).alphabetical()
        if not len(found.terms):
            raise DataError(f"empty vocabulary: no word occurs min_count={self.min_count} times")
        return found.take(np.argsort(-found.occurrences, kind="stable")[: self.max_final_vocab])

    def _chances_of_use(self) -> Dense:
        """Common words are thinned out. `sample` is a share of all the words, or from 1 a count."""
        if not self.sample:
            return np.ones(len(self.counts_))
        rarity = self.sample * (self.counts_.sum() if self.sample < 1 else (3 + 5**0.5) / 2) / self.counts_
        return np.minimum(1, np.sqrt(rarity) + rarity)

    def _method(self) -> Method:
        return Method(
            *(bool(self.sg), bool(self.cbow_mean), int(self.window), bool(self.shrink_windows)),
            *(int(self.negative), int(self.epochs), float(self.alpha), float(self.min_alpha)),
        )

    @property
    def _n_features_out(self) -> int:
        return self.vectors_.shape[1]

    def transform(self, X: Any) -> Any:
        """The mean of the vectors of each document's known words, or zeros if it has none."""
        self._check_fitted()
        means = partial(_mean_vectors, self._reader(), Lookup(self.vocabulary_), self.vectors_)
        return self._apply(X, means, self.get_feature_names_out() if is_partitioned(X) else None)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """`word2vec0`, `word2vec1`, ..."""
        return super().get_feature_names_out()

    def get_vector(self, word: str, norm: bool = False) -> Any:
        """A copy of the word's vector, of length 1 if `norm`."""
        self._check_fitted()
        if word not in self.vocabulary_:
            raise KeyError(f"{word!r} is not in the vocabulary")
        vector = self.vectors_[self.vocabulary_[word]]
        return vector / np.linalg.norm(vector) if norm else vector.copy()

    def similarity(self, first: str, second: str) -> float:
        """The cosine of two words' vectors."""
        return float(self.get_vector(first, norm=True) @ self.get_vector(second, norm=True))

    def most_similar(self, positive: Any = (), negative: Any = (), topn: int = 10) -> list[tuple[str, float]]:
        """The other words nearest to the sum of `positive` less `negative`, each with its cosine.

        Either may be a word, a vector, or a list of them. A word counts with length 1.
        """
        self._check_fitted()
        signed = [(key, sign) for keys, sign in ((positive, 1), (negative, -1)) for key in _listed(keys)]
        query = sum(
            sign * (self.get_vector(key, True) if isinstance(key, str) else key) for key, sign in signed
        )
        if np.shape(query) != (self._n_features_out,) or not np.linalg.norm(query) > 0 or topn < 0:
            raise ValueError("most_similar needs words or vectors that do not cancel, and a topn from 0")
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors_, self.vectors_))
        cosines = self.vectors_ @ (query / np.linalg.norm(query)).astype(np.float32) / lengths
        words, given = in_order(self.vocabulary_), {key for key, _ in signed if isinstance(key, str)}
        nearest = np.argsort(-cosines)[: topn + len(given)]
        return [(words[place], float(cosines[place])) for place in nearest if words[place] not in given][
            :topn
        ]

    def _check_loaded(self) -> None:
        if self.__sklearn_is_fitted__():
            check_numbering(self.vocabulary_)
            if np.shape(self.vectors_)[:-1] != (len(self.vocabulary_),):
                raise ValueError("vectors_ must have a row for each word")


def _usual_copies(words: int) -> int:
    """The engine and the partitions have no say, so they do not change the vectors."""
    worth_merging = 1 << max(0, math.isqrt(words // _FEW_WORDS).bit_length() - 1)
    return max(min(worth_merging, _BOOSTED_COPIES), -(-words // _MOST_WORDS))


def _passages(part: Part, corpus: Corpus) -> int:
    return len(corpus.passages)


def _listed(keys: Any) -> Iterable[Any]:
    is_one = isinstance(keys, str) or (
        isinstance(keys, np.ndarray) and keys.ndim == 1 and keys.dtype.kind == "f"
    )
    return [keys] if is_one else keys


def _mean_vectors(reader: Reader, lookup: Lookup, vectors: Any, part: Part) -> Dense:
    terms, counts = reader.counted(part)
    counts = in_columns(counts, lookup(terms), len(lookup))
    sums = csr_array(counts, dtype=np.float32) @ vectors
    return sums / np.maximum(1.0, counts.sum(axis=1))[:, None]
