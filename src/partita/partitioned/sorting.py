"""A stable sample sort. The driver sees a few keys for each partition, and rows move once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Block, Dense, to_dense
from partita.dataset.exchange import Source, exchange
from partita.dataset.matrix import PartitionedMatrix, assemble, described, even_bounds, stacked
from partita.dataset.orders import Made, Site
from partita.dataset.runtime import Runtime
from partita.numerics.sorting import row_order
from partita.partitioned.rows import reduced

_SAMPLES_A_PARTITION = 64


class _Order(NamedTuple):
    columns: list[int]
    decreasing: bool
    numbers: bool

    def keys(self, block: Block) -> Dense:
        return to_dense(block[:, self.columns])

    def places(self, keys: Dense) -> Any:
        return row_order(list(keys.T), self.decreasing)


def order(
    runtime: Runtime, matrix: PartitionedMatrix, columns: Sequence[int], decreasing: bool, numbers: bool
) -> PartitionedMatrix:
    """The rows sorted by some columns, or with `numbers` their old places from 1."""
    how, (rows, cols) = _Order(list(columns), decreasing, numbers), matrix.shape
    count = len(even_bounds(runtime, rows, 8 * rows * (len(columns) + 1) if numbers else matrix.bytes)) - 1
    found = reduced(partial(_sample, how, min(1, _SAMPLES_A_PARTITION * count / rows)), [matrix])
    samples = np.concatenate([sample for sample in found if sample is not None])
    splitters = samples[how.places(samples[:, :-1])[np.arange(1, count) * len(samples) // count]]
    source = Source([matrix.parts], partial(_route, how, splitters), matrix.bounds)
    sparse = matrix.is_sparse and not numbers
    return assemble(*exchange([source], count, partial(_sorted, how, cols, sparse)), sparse)


def _sample(how: _Order, share: float, first: int, block: Block) -> Dense:
    """Random keys, each with its partition's first row, by which a long run of equal keys can be split."""
    rows = block.shape[0]
    keys = how.keys(block[np.random.default_rng(first).integers(0, rows, int(share * rows) + 1)])
    return np.column_stack([keys, np.full(len(keys), first)])


def _route(how: _Order, splitters: Dense, site: Site, block: Block) -> Iterator[tuple[int, Any]]:
    first, keys = site.argument, how.keys(block)
    # Sorted stably with the rows, a splitter from above precedes its equals here, and any other follows them.
    above = splitters[:, -1] < first
    places = how.places(np.concatenate([splitters[above, :-1], keys, splitters[~above, :-1]])) - above.sum()
    is_row = (places >= 0) & (places < len(keys))
    cuts = np.flatnonzero(~is_row) - np.arange(len(splitters))
    places = places[is_row]
    for target, (start, stop) in enumerate(pairwise([0, *cuts, len(keys)])):
        if start < stop:
            run = places[start:stop]
            yield target, np.column_stack([keys[run], run + (first + 1.0)]) if how.numbers else block[run]


def _sorted(how: _Order, cols: int, sparse: bool, site: Site, messages: Iterator[Any]) -> Made:
    runs = list(messages)
    shape = sum(run.shape[0] for run in runs), len(how.columns) + 1 if how.numbers else cols
    block: Any = stacked(iter(runs), shape, sparse)
    if how.numbers:
        return described(block[how.places(block[:, :-1]), -1:], False)
    return described(block[how.places(how.keys(block))], sparse)
