"""Fitted trees as flat arrays, and the loop that sends rows down them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.rows.columns import read_only
from partita.ml.native import kernel
from partita.ml.trees.binning import BINS, dense_tiles
from partita.ml.trees.growing import Grower
from partita.ml.trees.histograms import WORDS

_TILE_ROWS = 256


class Trees(NamedTuple):
    """The nodes of one tree or several, each tree's in a run from its root, level by level.

    A row goes left if its value is at most the threshold. The right child follows the left.
    """

    roots: Any
    children_left: Any  # -1 for a leaf
    feature: Any
    threshold: Dense  # NaN for a split of categories
    missing_go_to_left: Any
    category_set: Any  # for such a split, its row of `category_sets`
    category_sets: Any  # bit c + 1 is set if the category with code c goes left
    value: Dense  # a column for each class or target
    n_node_samples: Any
    weighted_n_node_samples: Dense
    gain: Dense  # the split's decrease in weighted impurity or loss

    @property
    def children_right(self) -> Any:
        return np.where(self.children_left < 0, -1, self.children_left + 1)

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return int((self.children_left < 0).sum())

    @property
    def max_depth(self) -> int:
        level, depth = self.roots, -1
        while len(level):
            lefts = self.children_left[level]
            level, depth = np.concatenate([lefts[lefts >= 0], lefts[lefts >= 0] + 1]), depth + 1
        return depth

    def between(self, start: int, stop: int) -> Trees:
        """Some of the trees."""
        first = int(self.roots[start])
        own = slice(first, self.roots[stop] if stop < len(self.roots) else None)
        cut = Trees._make(cells[own] for cells in self)
        lefts = np.where(cut.children_left < 0, -1, cut.children_left - first)
        return cut._replace(
            roots=self.roots[start:stop] - first, children_left=lefts, category_sets=self.category_sets
        )

    def add_values(self, X: Any, totals: Dense, columns: Any = None, value: Dense | None = None) -> Dense:
        """Add each tree's `value` for each row to `totals`, from that tree's own of the `columns` on."""
        columns = np.zeros(len(self.roots), np.int64) if columns is None else columns
        tables = [read_only(cells) for cells in (*self[:7], self.value if value is None else value)]
        for start, tile in dense_tiles(X):
            _add_values(tile, columns, totals[start:], *tables)
        return totals

    def leaves(self, X: Any) -> Any:
        """For each row and tree, the leaf's number within the tree."""
        count, numbers = len(self.roots), np.arange(float(self.node_count))[:, None]
        found = self.add_values(X, np.zeros((X.shape[0], count)), np.arange(count), numbers)
        return found.astype(np.intp) - self.roots

    def importances(self, width: int, each_tree: bool) -> Dense:
        """Each feature's share of the gains. With `each_tree`, all trees that split count the same."""
        gains, splits = self.gain, self.children_left >= 0
        if each_tree:
            totals = np.add.reduceat(gains, self.roots)
            gains = gains / np.where(totals > 0, totals, 1).repeat(np.diff(self.roots, append=len(gains)))
        sums = np.bincount(self.feature[splits], gains[splits], width)
        return sums / (sums.sum() or 1.0)

    def check(self, width: int, columns: int) -> None:
        """Refuse arrays that would lead `add_values` out of bounds, or round in circles."""
        count = len(self.feature)
        kinds = ["i8", "i4", "i4", "f8", "?", "i4", "i8", "f8", "i8", "f8", "f8"]
        shapes = [(len(self.roots),), *[(count,)] * 5, (len(self.category_sets), WORDS), (count, columns)]
        if not all(
            type(cells) is np.ndarray and cells.dtype == kind and cells.shape == shape
            for cells, kind, shape in zip(self, kinds, [*shapes, *[(count,)] * 3], strict=True)
        ):
            raise ValueError("the trees' arrays have the wrong types or shapes")
        splits = np.flatnonzero(self.children_left >= 0)
        lefts, sets = self.children_left[splits], self.category_set[splits[np.isnan(self.threshold[splits])]]
        ends = np.append(self.roots, count)
        if len(ends) < 2 or ends[0] or (ends[1:] <= ends[:-1]).any():
            raise ValueError("the trees' roots are out of order")
        ranges = (
            (lefts, splits + 1, ends[np.searchsorted(ends, splits, side="right")] - 1),
            (self.feature[splits], 0, width),
            (sets, 0, len(self.category_sets)),
        )
        if any(((own < start) | (own >= stop)).any() for own, start, stop in ranges):
            raise ValueError("the trees name nodes, features or categories that do not exist")
        if (np.diff(np.sort(lefts)) < 2).any():  # or the paths could double at each level
            raise ValueError("a node of the trees has two parents")


def joined_trees(sets: list[Trees]) -> Trees:
    shifted, nodes, category_sets = [], 0, 0
    for own in sets:
        shifted.append(
            own._replace(
                roots=own.roots + nodes,
                children_left=np.where(own.children_left < 0, -1, own.children_left + nodes),
                category_set=own.category_set + category_sets,
            )
        )
        nodes, category_sets = nodes + own.node_count, category_sets + len(own.category_sets)
    return Trees._make(map(np.concatenate, zip(*shifted, strict=True)))


def harvested(
    grower: Grower, roots: Any, value_of: Callable[[Any, Any], Dense], weight_unit: float, gain_unit: float
) -> tuple[Trees, Any]:
    """The chosen nodes below some roots, and their numbers in the grower. `value_of(nodes, sums)`."""
    numbers, lefts, firsts = _in_order(grower.nodes, roots)
    nodes, sums, splits = grower.nodes[numbers], grower.sums[numbers, 0], lefts >= 0
    thresholds = np.where(splits, nodes["threshold"], -2.0)
    by_category = np.isnan(thresholds)
    trees = Trees(
        firsts,
        lefts,
        np.where(splits, nodes["feature"], -2),
        thresholds,
        splits & (nodes["lefts"][:, 0] & 1 == 1),
        by_category.cumsum(dtype=np.int32) - 1,
        nodes["lefts"][by_category],
        value_of(nodes, sums),
        sums[:, 0].copy(),
        sums[:, 1] * weight_unit,
        np.where(splits, nodes["gain"], 0.0) * gain_unit,
    )
    return trees, numbers


@kernel
def prune(nodes: Any, prices: Dense, trees: Any) -> None:
    """Drop each branch whose gain does not pay its tree's price for each leaf that it adds."""
    profits = np.zeros(len(nodes))
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        if node.chosen:
            profit = node.gain - prices[trees[number]] + profits[node.child] + profits[node.child + 1]
            node.chosen, profits[number] = profit > 0, max(profit, 0.0)


@kernel
def _in_order(nodes: Any, roots: Any) -> tuple[Any, Any, Any]:
    numbers, lefts = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int32)
    firsts, count = np.empty(len(roots), np.int64), 0
    for tree in range(len(roots)):
        firsts[tree] = place = count
        numbers[count] = roots[tree]
        count += 1
        while place < count:
            node, lefts[place] = nodes[numbers[place]], -1
            if node.chosen:
                lefts[place], numbers[count], numbers[count + 1] = count, node.child, node.child + 1
                count += 2
            place += 1
    return numbers[:count], lefts[:count], firsts


@kernel
def _add_values(
    X: Dense,
    columns: Any,
    totals: Dense,
    roots: Any,
    lefts: Any,
    features: Any,
    thresholds: Dense,
    gaps_left: Any,
    category_set: Any,
    category_sets: Any,
    values: Dense,
) -> None:
    """A tile's rows descend a level at a time, so that their loads overlap and no branch is mispredicted."""
    at, moving = np.empty(_TILE_ROWS, np.uint32), np.empty(_TILE_ROWS, np.uint32)
    for start in range(0, len(X), _TILE_ROWS):
        tile, sums = X[start : start + _TILE_ROWS], totals[start:]
        for tree in range(len(roots)):
            for i in range(len(tile)):
                at[i], moving[i] = roots[tree], i
            count = len(tile) * (lefts[roots[tree]] >= 0)
            while count:
                still = np.uint64(0)
                for k in range(count):
                    row = moving[k]
                    node = at[row]
                    cell, threshold = tile[row, np.uint32(features[node])], thresholds[node]
                    right = cell > threshold
                    if cell != cell or threshold != threshold:
                        right = not gaps_left[node]
                        if 0 <= cell < BINS - 1:
                            bit = int(cell) + 1
                            right = not category_sets[category_set[node], bit >> 6] >> (bit & 63) & 1
                    child = np.uint32(lefts[node] + right)
                    at[row], moving[still] = child, row
                    still += np.uint64(lefts[child] >= 0)
                count = np.int64(still)
            for c in range(values.shape[1]):
                column = np.uint64(columns[tree] + c)
                for i in range(len(tile)):
                    sums[i, column] += values[at[i], c]
