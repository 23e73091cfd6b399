"""Contingency tables and summaries of groups, for labels that live on the engine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from partita.algebra import Algebra, Matrix, is_matrix
from partita.blocks.matrices import Block, Dense, Shape, from_sparse, shape_text, should_be_sparse, to_dense
from partita.blocks.room import check_cells
from partita.blocks.tally import Tally
from partita.dataset.exchange import Source, exchange
from partita.dataset.matrix import Bounds, PartitionedMatrix, assemble, described, even_bounds, stacked
from partita.dataset.orders import Made, Site
from partita.numerics import grouping
from partita.partitioned.rows import aligned, by_partition, reduced


def table(algebra: Algebra, operands: Sequence[Any], rows: int | None, cols: int | None) -> PartitionedMatrix:
    """`operands` are two of labels and the weights: numbers, or matrices of one shape."""
    numbers = [None if is_matrix(operand) else operand for operand in operands]
    inputs = list(filter(is_matrix, operands))
    matrices = aligned(algebra, *inputs, cells=3 * inputs[0].shape[1])
    shape = tuple(reduced(partial(_table_extents, numbers, (rows, cols)), matrices, np.maximum).tolist())
    check_cells(shape)
    cells = inputs[0].shape[0] * inputs[0].shape[1]
    sparse = should_be_sparse(shape, cells)
    size = 12 * cells + 4 * shape[0] if sparse else 8 * shape[0] * shape[1]
    algebra.runtime.check_storable(size, shape[0], f"a {shape_text(shape)} table")
    if shape[0] == inputs[0].shape[0]:  # one-hot rows stay where their labels are
        nodes = list(map(algebra.node, inputs))
        bounds = algebra.planner.placement.bounds_for(nodes, shape[0], size / shape[0])
    else:
        bounds = even_bounds(algebra.runtime, shape[0], size)
    source = Source([matrix.parts for matrix in matrices], partial(_route_counts, numbers, bounds, shape[1]))
    shapes = [(stop - start, shape[1]) for start, stop in pairwise(bounds)]
    return assemble(*exchange([source], len(shapes), partial(_add_up, sparse), shapes), True)


def _cells(numbers: Sequence[float | None], blocks: Sequence[Block]) -> list[Dense]:
    values, count = iter(blocks), blocks[0].shape[0] * blocks[0].shape[1]
    return [to_dense(next(values)).ravel() if x is None else np.broadcast_to(x, count) for x in numbers]


def _table_extents(
    numbers: Sequence[float | None], given: Sequence[int | None], first: int, *blocks: Block
) -> Any:
    sides = zip(_cells(numbers, blocks), given, grouping.TABLE_SUBJECTS, strict=False)
    return np.array([grouping.extent(*side, first * blocks[0].shape[1])[0] for side in sides])


def _route_counts(
    numbers: Sequence[float | None], bounds: Bounds, cols: int, site: Site, *blocks: Block
) -> Iterator[tuple[int, Any]]:
    from scipy.sparse import coo_array

    a, b, weights = _cells(numbers, blocks)
    inside = (a < bounds[-1] + 1) & (b < cols + 1)
    i, j, weights = a[inside].astype(np.int64) - 1, b[inside].astype(np.int64) - 1, weights[inside]
    for target, places in by_partition(i, bounds):
        shape, down = (bounds[target + 1] - bounds[target], cols), i[places] - bounds[target]
        if (cells := shape[0] * cols) <= 3 * len(places):  # counted, they are smaller than listed
            yield target, np.bincount(down * cols + j[places], weights[places], cells).reshape(shape)
        else:
            yield target, coo_array((weights[places], (down, j[places])), shape=shape)


@np.errstate(all="ignore")
def _add_up(sparse: bool, site: Site, pieces: Iterator[Any]) -> Made:
    total = Tally(site.argument, sparse)
    for piece in pieces:
        total.add(piece)
    return described(total.block(), True)


def aggregate(
    algebra: Algebra, name: str, order: int, inputs: Sequence[Matrix], total: int | None
) -> PartitionedMatrix | Block:
    """`inputs` are the target, a column of labels and perhaps one of weights."""
    cols, is_sparse = inputs[0].shape[1], algebra.node(inputs[0]).is_sparse
    matrices = aligned(algebra, *inputs, cells=0 if is_sparse and name in ("sum", "mean") else cols)
    total = reduced(partial(_group_extent, total), matrices[1:2], max)
    check_cells((total, cols))
    if total and not algebra.runtime.has_room(8 * total * cols * 16):
        return _by_shuffling(algebra, grouping.statistic_named(name, order), matrices, total)
    result = _by_merging(name, order, matrices, total)
    return (
        from_sparse(result)
        if is_sparse and should_be_sparse(result.shape, int(np.count_nonzero(result)))
        else result
    )


def _group_extent(given: int | None, first: int, labels: Dense) -> int:
    return grouping.extent(labels.ravel(), given, grouping.GROUPS_SUBJECT, first)[0]


@np.errstate(all="ignore")
def _by_merging(name: str, order: int, matrices: Sequence[PartitionedMatrix], total: int) -> Dense:
    """Partials have a row for each group. Moments take a second pass, around the means."""

    def merged(statistic: grouping.Statistic, merge: np.ufunc, means: Dense | None = None) -> Any:
        function = partial(_group_partial, statistic, merge, means, total)
        return reduced(function, matrices, partial(_merge_groups, merge))

    if name in ("min", "max"):
        members, _, extremes = merged(grouping.STATISTICS[name], np.minimum if name == "min" else np.maximum)
        return np.where(members, extremes, 0.0)
    _, counts, sums = merged(grouping.STATISTICS["sum"], np.add)
    if name in ("sum", "count"):
        return sums if name == "sum" else counts.repeat(sums.shape[1], 1)
    means = np.where(counts > 0, sums / counts, 0.0)
    if name == "mean" or not total:
        return means
    power, fewer = (2, 1) if name == "variance" else (order, 0)
    _, _, sums = merged(partial(_sums_of_powers, power), np.add, means)
    return np.where(counts > fewer, sums / (counts - fewer), 0.0)


def _sums_of_powers(power: int, groups: grouping.Groups, values: Dense) -> Dense:
    return groups.sums(values**power)


def _group_partial(
    statistic: grouping.Statistic,
    merge: np.ufunc,
    means: Dense | None,
    total: int,
    first: int,
    block: Block,
    labels: Dense,
    weights: Dense | None = None,
) -> tuple[Any, Dense, Dense]:
    """Which groups have members here, their weights, and the statistic."""
    labels, weights = labels.ravel(), None if weights is None else weights.ravel()
    if means is not None:
        block = to_dense(block) - means[np.fmin(labels, total).astype(np.intp) - 1]
    ones = np.ones((len(labels), 1))
    members, counts, values = (
        to_dense(grouping.aggregate(function, cells, labels, weights, total))
        for function, cells in (
            (grouping.STATISTICS["max"], ones),
            (grouping.count, ones),
            (statistic, block),
        )
    )
    return members > 0, counts, values


def _merge_groups(merge: np.ufunc, a: Any, b: Any) -> tuple[Any, Dense, Dense]:
    return a[0] | b[0], a[1] + b[1], np.where(a[0] & b[0], merge(a[2], b[2]), np.where(a[0], a[2], b[2]))


def _by_shuffling(
    algebra: Algebra, statistic: grouping.Statistic, matrices: Sequence[PartitionedMatrix], total: int
) -> PartitionedMatrix:
    """With too many groups for the driver, each row goes to the partition of its group."""
    target = matrices[0]
    size = max(target.bytes, 8 * total * target.shape[1] ** (not target.is_sparse))
    algebra.runtime.check_storable(size, total, f"a summary of {total:,} groups")
    bounds = even_bounds(algebra.runtime, total, size)
    source = Source([matrix.parts for matrix in matrices], partial(_route_members, bounds))
    shapes = [(stop - start, target.shape[1]) for start, stop in pairwise(bounds)]
    combine = partial(_of_members, statistic, target.is_sparse)
    return assemble(*exchange([source], len(shapes), combine, shapes), target.is_sparse)


def _route_members(bounds: Bounds, site: Site, block: Block, *columns: Dense) -> Iterator[tuple[int, Any]]:
    (inside,) = (columns[0][:, 0] < bounds[-1] + 1).nonzero()
    for target, places in by_partition(columns[0][inside, 0] - 1, bounds):
        rows = inside[places]
        labels, *weights = (column[rows, 0] for column in columns)
        yield target, (block[rows], labels - bounds[target], *weights)


@np.errstate(all="ignore")
def _of_members(statistic: grouping.Statistic, sparse: bool, site: Site, messages: Iterator[Any]) -> Made:
    shape: Shape = site.argument
    if not (received := list(zip(*messages, strict=True))):
        return described(Tally(shape, sparse).block(), sparse)
    labels, *weights = map(np.concatenate, received[1:])
    block = stacked(iter(received[0]), (len(labels), shape[1]), sparse)
    return described(
        grouping.aggregate(statistic, block, labels, next(iter(weights), None), shape[0]), sparse
    )
