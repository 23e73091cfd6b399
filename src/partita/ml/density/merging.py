"""DBSCAN's exchanges. Until the last, a component's name is the position of its first core row.

1. Rows go to their region and to the halos that they are in. Each region links its own core rows.
2. A region asks for the names of its halo, and links those rows too. The driver merges the names that met.
3. Each row's name goes back to the row's partition. A border row takes the least name in reach.
4. A name becomes a number at the partition of its row, which tells those that use it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from partita.blocks.matrices import is_sparse
from partita.dataset.exchange import Source, exchange
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts
from partita.dataset.routing import by_target
from partita.dataset.rows import Dataset, Part
from partita.dataset.rows.records import Records
from partita.ml.density.regions import Regions
from partita.ml.density.scan import Scan
from partita.ml.density.tree import NONE, Tree
from partita.ml.neighbors.metric import Metric
from partita.ml.samples import stacked

_WIDEST_TREE = 12

Letters = Iterator[tuple[int, Any]]


class Density(NamedTuple):
    metric: Metric
    limit: float  # the rank of the farthest neighbour
    least: int

    def space(self, X: Any) -> Tree | Scan:
        power = self.metric.power
        is_plain = self.metric.name != "cosine" and not is_sparse(X) and X.shape[1] <= _WIDEST_TREE
        if is_plain and power in (1, 2, math.inf):
            return Tree(X, power, self.limit)
        return Scan(X, self.metric, self.limit)


class _Region(NamedTuple):
    """Its own rows and its halo, by rising position."""

    space: Tree | Scan
    positions: Any
    homes: Any
    core: Any
    roots: Any
    names: Any  # NONE unless the row is known to be core


def clustered(data: Dataset, regions: Regions, density: Density) -> Parts:
    """For each partition, its rows' cluster numbers and whether they are core."""
    bounds, size = np.array(data._starts.bounds), regions.size
    rows = Source([data._parts], partial(_deal, regions, density.metric), data._starts)
    local, _ = exchange([rows], size, partial(_settle, density))
    linked, pairs = local, list[Any]()
    if size > 1:
        asked, _ = exchange([Source([local], _ask_homes)], size, _listed)
        linked, pairs = exchange(
            [Source([local], _stay), Source([local, asked], _tell_names)], size, _link_halo
        )
    renamings = _renamings(pairs) if pairs else [None]
    named, counts = exchange(
        [Source([linked], partial(_return, bounds), renamings)],
        data.partitions,
        _receive,
        bounds[:-1].tolist(),
    )
    firsts = np.cumsum([0, *counts[:-1]]).tolist()
    sources = [Source([named], _stay), Source([named], _tell_numbers, firsts)]
    return exchange(sources, data.partitions, _number)[0]


def _deal(regions: Regions, metric: Metric, site: Site, records: Records) -> Letters:
    part = Part(records, site.number, site.argument)
    if len(part):
        X, weights = part.X, part.weights
        for region, rows, homes in regions.deal(metric.points(X)):
            own = X[rows] if is_sparse(X) else X.take(rows, axis=0)
            yield region, (own, part.start + rows, homes, None if weights is None else weights[rows])


def _settle(density: Density, site: Site, letters: Iterator[Any]) -> Made:
    if not (pieces := list(zip(*letters, strict=True))):
        return Made((None,))
    space, positions, homes = density.space(stacked(list(pieces[0]))), *map(np.concatenate, pieces[1:3])
    weights = np.ones(len(homes)) if pieces[3][0] is None else np.concatenate(pieces[3])
    core = space.crowded(homes == site.number, weights, density.least)
    roots = space.roots(core, core, np.arange(len(core)))
    return Made(
        (_Region(space, positions, homes, core, roots, _spread(np.where(core, positions, NONE), roots)),)
    )


def _spread(names: Any, roots: Any) -> Any:
    """The least name in each row's component."""
    least = np.full(len(names), NONE)
    np.minimum.at(least, roots, names)
    return least[roots]


def _ask_homes(site: Site, region: _Region | None) -> Letters:
    if region:
        halo = np.flatnonzero(region.homes != site.number)
        for home, places in by_target(region.homes[halo]):
            yield home, (site.number, region.positions[halo[places]])


def _listed(site: Site, letters: Iterator[Any]) -> Made:
    return Made((list(letters),))


def _stay(site: Site, value: Any) -> Letters:
    yield site.number, value


def _tell_names(site: Site, region: _Region, questions: list[Any]) -> Letters:
    for asker, positions in questions:
        yield asker, (site.number, region.names[np.searchsorted(region.positions, positions)])


def _link_halo(site: Site, letters: Iterator[Any]) -> Made:
    """The partial pairs each name in a component that reaches the halo with the least such name."""
    if (region := next(letters)) is None:
        return Made((None,), np.empty((2, 0), np.int64))
    names = np.array(region.names)
    for home, told in letters:
        names[region.homes == home] = told
    core = names < NONE
    roots = region.space.roots(core, core & ~region.core, region.roots)
    least = _spread(names, roots)
    marked = (core & ~region.core) | ((names != least) & (names == region.positions))
    pairs = np.unique(np.stack([names[marked], least[marked]]), axis=1)
    return Made((region._replace(core=core, roots=None, names=least),), pairs)


def _renamings(pairs: list[Any]) -> list[Any]:
    """For each region, those of its names that give way to a lesser one, and that one."""
    names, ends = np.unique(np.concatenate(pairs, axis=1), return_inverse=True)
    if not len(names):
        return [None] * len(pairs)
    graph = coo_array((np.ones(ends.size // 2), tuple(ends.reshape(2, -1))), (len(names), len(names)))
    least = _spread(names, connected_components(graph, directed=False)[1])
    used = (np.searchsorted(names, np.unique(own[1])) for own in pairs)
    return [(names[places], least[places]) if len(places) else None for places in used]


def _return(bounds: Any, site: Site, region: _Region | None) -> Letters:
    """To each partition: its rows' names, and which partitions use the names that are its rows."""
    if region is None:
        return
    names, own = region.names, region.homes == site.number
    if site.argument:
        old, new = site.argument
        places = np.searchsorted(old[:-1], names)
        names = np.where(old[places] == names, new[places], names)
    names = region.space.least(own & ~region.core, names)[own]
    positions, core = region.positions[own], region.core[own]
    edges, wanted = np.searchsorted(positions, bounds), []
    spans = [slice(*edges[number : number + 2]) for number in range(len(bounds) - 1)]
    for span in spans:
        distinct = np.unique(names[span])
        wanted.append(distinct[distinct < NONE])
    used, users = np.concatenate(wanted), np.repeat(np.arange(len(spans)), list(map(len, wanted)))
    uses = dict(by_target(np.searchsorted(bounds, used, side="right") - 1))
    for number, span in enumerate(spans):
        if span.start < span.stop or number in uses:
            places = uses.get(number, slice(0))
            yield number, (positions[span], names[span], core[span], used[places], users[places])


def _receive(site: Site, letters: Iterator[Any]) -> Made:
    pieces = list(zip(*letters, strict=True)) or [(np.empty(0, np.int64),)] * 5
    positions, told, marks, used, users = map(np.concatenate, pieces)
    names, core, rows = np.empty_like(told), np.empty(len(told), bool), positions - site.argument
    names[rows], core[rows] = told, marks
    own = np.unique(used)
    return Made(((names, core, own, used, users),), len(own))


def _tell_numbers(site: Site, named: Any) -> Letters:
    _, _, own, used, users = named
    for user, places in by_target(users):
        wanted = np.unique(used[places])
        yield user, (wanted, site.argument + np.searchsorted(own, wanted))


def _number(site: Site, letters: Iterator[Any]) -> Made:
    (names, core, *_), *told = letters
    known, numbers = map(np.concatenate, zip(*told, ([NONE], [-1]), strict=True))
    return Made(((numbers[np.searchsorted(known, names)], core),))
