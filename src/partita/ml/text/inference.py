"""Mean-field inference of each document's topics (Blei, Ng and Jordan, 2003), and the bound that it gives."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

from partita.blocks.matrices import Dense
from partita.dataset.rows import Part
from partita.dataset.rows.columns import read_only
from partita.ml.cells import cells_of
from partita.ml.native import summing_kernel

_WORK_A_CALL = 1 << 22  # words times topics; Ctrl-C is heard only between calls of a loop
_FLOOR = -230.0  # of a logarithm beside the largest, so that no product of two weights underflows


class Inference(NamedTuple):
    """`weights[word, topic] * exp(scales[word])` is exp E[log p(word | topic)]."""

    weights: Dense
    scales: Dense
    prior: float
    tolerance: float
    steps: int

    @classmethod
    def of(cls, topics: Dense, prior: float, tolerance: float, steps: int) -> Inference:
        by_word = np.array(topics.T, np.float64, order="C")
        weights, scales = np.empty_like(by_word), np.empty(len(by_word))
        _scaled_rows(by_word, digamma(topics.sum(axis=1), dtype=np.float64), weights, scales)
        return cls(weights, scales, float(prior), float(tolerance), int(steps))

    def mixtures(self, part: Part) -> Dense:
        """Each document's Dirichlet parameters."""
        return self._run(part.X, False)[0]

    def assignments(self, part: Part, rows: range | None = None) -> Dense | None:
        """How often each word is expected to come from each topic, in these rows of the dataset."""
        X = (
            part.X
            if rows is None
            else part.X[max(0, rows.start - part.start) : max(0, rows.stop - part.start)]
        )
        return self._run(X, True)[1] if X.shape[0] else None

    def bound(self, part: Part) -> Dense:
        """The documents' share of the bound on the log likelihood, their words, and their number."""
        mixtures, _, of_words = self._run(part.X, False)
        totals, words = mixtures.sum(axis=1), np.asarray(part.X.sum(axis=1))
        of_words += (part.X @ self.scales).sum() - words @ digamma(totals)
        return np.array([of_words - divergence(mixtures, self.prior), words.sum(), len(part)])

    def _run(self, X: Any, assigns: bool) -> tuple[Dense, Dense, float]:
        mixtures = np.ones((X.shape[0], self.weights.shape[1]))
        assigned = np.zeros((len(self.weights) * assigns, self.weights.shape[1]))
        cells = cells_of(csr_array(X))
        longest = int(np.diff(cells.starts).max(initial=0))
        settings = self.prior, self.tolerance, self.steps
        starts, words, counts = cells
        weights, bound = read_only(self.weights), 0.0
        height = 1 + _WORK_A_CALL * len(mixtures) // max(1, len(words) * weights.shape[1])
        for first in range(0, len(mixtures), height):
            some, own = starts[first : first + height + 1], mixtures[first : first + height]
            bound += _infer(some, words, counts, weights, *settings, own, assigned, longest)
        return mixtures, assigned, bound


def expected_logs(parameters: Dense) -> Dense:
    """E[log p] under the Dirichlet distribution of each row."""
    return digamma(parameters) - digamma(parameters.sum(axis=1, keepdims=True))


def divergence(parameters: Dense, prior: float) -> float:
    """Kullback and Leibler's, from the symmetric prior, summed over the rows' distributions."""
    cells = (parameters - prior) * expected_logs(parameters) - gammaln(parameters) + gammaln(prior)
    return float(cells.sum() + (gammaln(parameters.sum(axis=1)) - gammaln(prior * parameters.shape[1])).sum())


@summing_kernel
def _exp_digammas(parameters: Dense, offsets: Dense, result: Dense, logs: Dense) -> float:
    """`result * exp(returned)` is exp(digamma(parameters) - offsets), and needs no logarithm.

    Six steps of digamma's recurrence lead to where its exponential is nearly a straight line.
    """
    for k in range(len(result)):
        x = parameters[k]
        ends, z = x * (x + 5), x + 5.5
        logs[k] = -offsets[k] - (2 * x + 5) * (1 / ends + 1 / (ends + 4) + 1 / (ends + 6))
        u = 1 / (z * z)
        result[k] = z * (
            1 + u * (1 / 24 - u * (37 / 5760 - u * (10313 / 2903040 - u * 5509121 / 1393459200)))
        )
    largest = -math.inf
    for k in range(len(result)):
        largest = max(largest, logs[k])
    for k in range(len(result)):
        result[k] *= math.exp(max(logs[k] - largest, _FLOOR))
    return largest


@summing_kernel
def _scaled_rows(parameters: Dense, offsets: Dense, weights: Dense, scales: Dense) -> None:
    logs = np.empty(len(offsets))
    for word in range(len(scales)):
        scales[word] = _exp_digammas(parameters[word], offsets, weights[word], logs)


@summing_kernel
def _infer(
    starts: Any,
    words: Any,
    counts: Dense,
    weights: Dense,
    prior: float,
    tolerance: float,
    steps: int,
    mixtures: Dense,
    assigned: Dense,
    longest: int,
) -> float:
    """Improves `mixtures`, and adds to `assigned` if it has rows; or else gives the words' scaled bound."""
    topics, bound = weights.shape[1], 0.0
    gathered, ratios = np.empty(topics * longest), np.empty(longest)
    shares, logs, zeros = np.empty(topics), np.empty(topics), np.zeros(topics)
    for document in range(len(mixtures)):
        first, stop = starts[document], starts[document + 1]
        size, mixture, own, times = stop - first, mixtures[document], words[first:stop], counts[first:stop]
        block = gathered[: topics * size].reshape(topics, size)  # so that inner loops run along the words
        for i in range(size):
            for k in range(topics):
                block[k, i] = weights[own[i], k]
        step, change = 0, math.inf
        while True:
            scale = _exp_digammas(mixture, zeros, shares, logs)
            for i in range(size):
                ratios[i] = 0.0
            for k in range(topics):
                share = shares[k]
                for i in range(size):
                    ratios[i] += share * block[k, i]
            for i in range(size):
                ratios[i] = times[i] / ratios[i]
            if step == steps or change < tolerance * topics:
                break
            step, change = step + 1, 0.0
            for k in range(topics):
                total = 0.0
                for i in range(size):
                    total += ratios[i] * block[k, i]
                new = prior + shares[k] * total
                change += abs(new - mixture[k])
                mixture[k] = new
        for i in range(size):
            if len(assigned):
                for k in range(topics):
                    assigned[own[i], k] += ratios[i] * shares[k] * block[k, i]
            elif ratios[i] > 0:
                bound += times[i] * (scale + math.log(times[i] / ratios[i]))
    return bound
