"""Word2Vec's training by negative sampling (Mikolov and others, 2013), on one partition for one round."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows import Part
from partita.dataset.rows.columns import read_only
from partita.ml.native import kernel, summing_kernel
from partita.ml.text.terms import Reader
from partita.ml.text.vocabulary import Lookup

_PASSAGE = 256  # words; longer documents are cut, so that shuffling mixes them
_LINE = 64
_WORK_A_CALL = 1 << 28  # Ctrl-C is heard only between calls of a loop
_WHOLE = 2**32
_SAFE_RATE = 0.2  # no boost goes beyond it; single steps begin to diverge at about twice this
_CURVATURE_SHARE = 0.1  # of the sum over all directions, taken to lie along a move; found by trial


class Corpus(NamedTuple):
    """A partition's known words; where each passage of them starts and stops, in a random order; and tables.

    A word's chance of use is `keeps[word] / 2**32`. `noise` is Walker's table of thresholds and aliases.
    """

    words: Any
    passages: Any
    keeps: Any
    noise: Any

    @classmethod
    def of(cls, reader: Reader, lookup: Lookup, keeps: Dense, noise: Dense, seed: int, part: Part) -> Corpus:
        tokens = reader(part)
        words = lookup(tokens.terms).astype(np.int32)[tokens.codes]
        rows, words = tokens.rows[words >= 0], words[words >= 0]
        firsts = np.searchsorted(rows, np.arange(len(part)))
        starts = np.flatnonzero((np.arange(len(rows)) - firsts[rows]) % _PASSAGE == 0)
        passages = np.column_stack([starts, np.append(starts, len(rows))[1:]])
        order = np.random.default_rng([seed, part.index]).permutation(len(passages))
        return cls(words, passages[order], (keeps * _WHOLE).astype(np.int64), alias_table(noise))


class Method(NamedTuple):
    skip_gram: bool
    mean: bool
    window: int
    shrinks: bool
    negative: int
    epochs: int
    first_rate: float
    last_rate: float

    def boost(self, done: float, copies: int) -> float:
        """How much longer each copy's steps are in the round that starts when this share is done.

        As in CoCoA+, each acts as if the others will move as it does. Then their mean is as far as one copy
        would have come on all their text, and yet does not overshoot.
        """
        rate = max(self.last_rate, self.first_rate + (self.last_rate - self.first_rate) * done)
        return min(copies, max(1.0, _SAFE_RATE / rate))

    def boosted(self, boost: float) -> Method:
        return self._replace(first_rate=self.first_rate * boost, last_rate=self.last_rate * boost)


class Moves(NamedTuple):
    """What some partitions did to each vector in a round, all from the same start.

    Steps whose rates times curvatures add up to c take a vector 1 - exp(-c) of the way to where the text
    pulls it. So where the boost falls short of their number, partitions that each went a small way add up,
    and those that each arrived are averaged.
    """

    moves: Any
    curvature: Any
    progress: Any

    def merge(self, other: Moves) -> Moves:
        return Moves._make(map(np.add, self, other))

    def applied_to(self, vectors: Any, boost: float) -> Any:
        shares = np.full_like(self.progress, 1 / boost)
        np.divide(-np.expm1(-self.curvature / boost), self.progress, out=shares, where=self.progress > 0)
        result = self.moves * shares.astype(np.float32)[..., None]
        result += vectors
        return result


def train(
    method: Method, vectors: Any, turn: int, rounds: int, seed: int, part: Part, corpus: Corpus
) -> Moves | None:
    """One round's share of all the epochs. `vectors` are the words' own, and then those that predict them."""
    visits = method.epochs * len(corpus.passages)
    first, stop = (visits * n // rounds for n in (turn, turn + 1))
    if first == stop:
        return None
    own, curvature = _aligned_copy(vectors), np.zeros(vectors.shape[:2])
    key = np.random.SeedSequence([seed, part.index, turn]).generate_state(1, np.uint64)[0]
    corpus = Corpus._make(map(read_only, corpus))
    work = len(corpus.words) * own.shape[2] * (method.negative + 1) * min(method.window, _PASSAGE)
    stretch = 1 + _WORK_A_CALL * len(corpus.passages) // work
    for start in range(first, stop, stretch):
        key = np.uint64(_descend(corpus, method, start, min(start + stretch, stop), key, own, curvature))
    if not (np.isfinite(curvature).all() and np.isfinite(own).all()):
        raise ValueError("the vectors overflowed; lower alpha")
    own -= vectors
    curvature *= _CURVATURE_SHARE
    return Moves(own, curvature, -np.expm1(-curvature))


def _aligned_copy(vectors: Any) -> Any:
    """One that starts a cache line, and so each of its padded rows does too."""
    room = np.empty(vectors.nbytes + _LINE, np.uint8)
    copy = room[-room.ctypes.data % _LINE :][: vectors.nbytes].view(vectors.dtype).reshape(vectors.shape)
    copy[...] = vectors
    return copy


def alias_table(weights: Dense) -> Any:
    """Each word that is rarer than the mean fills its slot from the commoner word whose surplus is next."""
    shares = weights * (len(weights) / weights.sum())
    is_rich = shares >= min(1, shares.max())
    rich, poor = np.flatnonzero(is_rich), np.flatnonzero(~is_rich)
    surplus, need = np.cumsum(shares[rich] - 1), np.append(0, np.cumsum(1 - shares[poor]))
    aliases = np.empty(len(shares), np.int64)
    aliases[poor] = rich[np.searchsorted(surplus[:-1], need[:-1], side="right")]
    aliases[rich] = np.append(rich[1:], rich[-1])  # one that gave too much is filled from the next
    shares[rich] = 1 - (need[np.searchsorted(need[:-1], surplus)] - surplus)
    return np.column_stack([(shares * _WHOLE).astype(np.int64), aliases])


@kernel
def _draw(state: Any) -> int:
    """32 random bits: the top of a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(32))  # type: ignore[return-value]


@summing_kernel
def _descend(
    corpus: Corpus, method: Method, first: int, stop: int, key: Any, vectors: Any, curvatures: Dense
) -> Any:
    """A step predicts a word from a group of its neighbours: all of them, or in skip-gram each alone.

    Gives the `key` that the next visit's draws start from.
    """
    words, passages, keeps, noise = corpus
    skip_gram, mean, window, shrinks, negative, epochs, first_rate, last_rate = method
    inputs, outputs, input_curvature, output_curvature = vectors[0], vectors[1], curvatures[0], curvatures[1]
    width, zero, one = inputs.shape[1], np.float32(0), np.float32(1)
    # Made here, since NumPy's pool of small arrays would put those of two threads in one cache line.
    state, kept = np.empty(1, np.uint64), np.empty(_PASSAGE, np.int32)
    context, gradient = np.empty(width, np.float32), np.empty(width, np.float32)
    targets, errors = np.empty(negative + 1, np.int32), np.empty(negative + 1, np.float32)
    state[0] = key
    for visit in range(first, stop):
        rate = np.float32(first_rate + (last_rate - first_rate) * visit / (epochs * len(passages)))
        size, passage = 0, visit % len(passages)
        for place in range(passages[passage, 0], passages[passage, 1]):
            kept[size] = words[place]
            size += _draw(state) < keeps[words[place]]
        for centre in range(size):
            reach = 1 + (_draw(state) * window >> 32) if shrinks else window
            left, right = max(0, centre - reach), min(size, centre + reach + 1)
            group = 1 if skip_gram else right - left
            for start in range(left, right, group):
                members = group - (start <= centre < start + group)
                if not members:
                    continue
                targets[0], count = kept[centre], 1
                for _ in range(negative):
                    slot = _draw(state) * len(noise) >> 32
                    alias = noise[slot, 1]
                    targets[count] = slot if _draw(state) < noise[slot, 0] else alias
                    count += targets[count] != targets[0]

                share = one / np.float32(members) if mean else one
                for j in range(width):
                    context[j], gradient[j] = zero, zero
                for place in range(start, start + group):
                    if place != centre:
                        word = kept[place]
                        for j in range(width):
                            context[j] += share * inputs[word, j]
                length, curvature = zero, zero
                for j in range(width):
                    length += context[j] * context[j]

                for t in range(count):
                    word, score, square = targets[t], zero, zero
                    for j in range(width):
                        score += context[j] * outputs[word, j]
                        square += outputs[word, j] * outputs[word, j]
                    chance = one / (one + math.exp(-score))
                    errors[t] = rate * (np.float32(t == 0) - chance)
                    output_curvature[word] += rate * chance * (one - chance) * length
                    curvature += rate * chance * (one - chance) * square
                for t in range(count):
                    word, error = targets[t], errors[t]
                    for j in range(width):
                        old = outputs[word, j]
                        gradient[j] += error * old
                        outputs[word, j] = old + error * context[j]

                share = one if mean else one / np.float32(members)
                for place in range(start, start + group):
                    if place != centre:
                        word = kept[place]
                        input_curvature[word] += curvature
                        for j in range(width):
                            inputs[word, j] += share * gradient[j]
    return state[0]
