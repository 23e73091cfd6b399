"""Distinct values: each partition sends its own to the one that their hash names, where equals meet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from partita.algebra import Algebra, Matrix
from partita.blocks.matrices import Block, Dense
from partita.dataset.exchange import Source, exchange
from partita.dataset.matrix import PartitionedMatrix, assemble, described
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts
from partita.dataset.routing import by_target
from partita.graph.structure import TRANSPOSE
from partita.numerics import distinct
from partita.numerics.sorting import ordered_words, row_order
from partita.partitioned import sorting
from partita.partitioned.rows import aligned, mapped

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def unique(algebra: Algebra, x: Matrix) -> PartitionedMatrix:
    """The column of distinct values, as they first appear."""
    firsts = assemble(*_met(algebra, x, _numbered_values, _first_of_each), False)
    return mapped(_values_alone, [sorting.order(algebra.runtime, firsts, [0], False, False)])


def count(algebra: Algebra, x: Matrix) -> int:
    return sum(rows for rows, *_ in _met(algebra, x, _numbered_values, _first_of_each)[1])


def count_by_column(algebra: Algebra, x: Matrix) -> Dense:
    return np.sum(_met(algebra, x, _values_by_column, partial(_count_each_column, x.shape[1]))[1], 0)


def _met(
    algebra: Algebra, x: Matrix, pairs: Callable[..., Any], combine: Callable[[Dense], Made]
) -> tuple[Parts, list[Any]]:
    """`combine` gets rows of a label and a value, in their first order, and all that share a value."""
    (matrix,) = aligned(algebra, x)
    count = matrix.parts.count
    source = Source([matrix.parts], partial(_route, pairs, count), matrix.bounds)
    return exchange([source], count, partial(_joined, combine))


def _route(pairs: Callable[..., Any], count: int, site: Site, block: Block) -> Iterator[tuple[int, Dense]]:
    if block.shape[0]:
        labels, values, salt = pairs(site.argument, block)
        words = (ordered_words(values) + salt).view(np.uint64)
        hashes = (words ^ words >> np.uint64(32)) * _MIXER >> np.uint64(32)
        for target, places in by_target(hashes.astype(np.int64) % count):
            yield target, np.column_stack([labels[places], values[places]])


def _joined(combine: Callable[[Dense], Made], site: Site, messages: Iterator[Dense]) -> Made:
    return combine(np.concatenate([np.empty((0, 2)), *messages]))


def _numbered_values(first: int, block: Block) -> tuple[Any, Dense, int]:
    values = distinct.unique(block)
    return first * block.shape[1] + np.arange(len(values)), values, 0


def _first_of_each(pairs: Dense) -> Made:
    return described(pairs[np.unique(ordered_words(pairs[:, 1]), return_index=True)[1]], False)


def _values_alone(first: int, pairs: Dense) -> Dense:
    return pairs[:, 1:]


def _values_by_column(first: int, block: Block) -> tuple[Any, Dense, Any]:
    columns, values = distinct.firsts_by_row(TRANSPOSE.evaluate([block]))
    return columns, values, columns


def _count_each_column(cols: int, pairs: Dense) -> Made:
    columns, values = pairs[row_order(list(pairs.T), False)].T
    words, is_new = ordered_words(values), np.ones(len(pairs), bool)
    is_new[1:] = (columns[1:] != columns[:-1]) | (words[1:] != words[:-1])
    return Made(
        (None,), np.bincount(columns[is_new].astype(np.intp), minlength=cols)[None].astype(np.float64)
    )
