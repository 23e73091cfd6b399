"""Trees, forests and boosting.

ONNX's tree operator compares doubles, but gives float32 and adds in any order. So it only finds each row's
leaves here, and their values are looked up and added as doubles, in the order of the trees.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from partita import ml
from partita.ml.exporting.features import Features, checked_numbers, columns_of, places_among
from partita.ml.exporting.graph import Graph, Tensor
from partita.ml.exporting.registry import Prediction, best_class, predicted, regression
from partita.ml.inputs import Takes
from partita.ml.trees.losses import GAMMA, LARGEST_EXPONENT, POISSON
from partita.ml.trees.structure import Trees

_MOST_NODES = 2**24  # of a tree; a float32 must hold a node's number
_CODE_SHIFT = 0.5  # whole codes would let onnxruntime rewrite a chain of tests, which it does slowly


@predicted.of(ml.DecisionTreeRegressor, ml.RandomForestRegressor)
def _averaged(graph: Graph, model: Any, features: Features) -> Prediction:
    return regression(graph, _means(graph, model, features), model.n_outputs_, model.n_outputs_ == 1)


@predicted.of(ml.DecisionTreeClassifier, ml.RandomForestClassifier)
def _averaged_classes(graph: Graph, model: Any, features: Features) -> Prediction:
    shares = _means(graph, model, features)
    return best_class(graph, model.classes_, shares, probabilities=shares)


@predicted.of(ml.HistGradientBoostingRegressor)
def _boosted(graph: Graph, model: Any, features: Features) -> Prediction:
    scores = graph.column(_boosted_scores(graph, model, features), 0)
    if model.loss_[0] in (POISSON, GAMMA):
        scores = graph.op("Exp", graph.clipped(scores, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    return Prediction(scores)


@predicted.of(ml.HistGradientBoostingClassifier)
def _boosted_classes(graph: Graph, model: Any, features: Features) -> Prediction:
    scores = _boosted_scores(graph, model, features)
    ranks = graph.product(scores, np.array([[0.0, 1.0]])) if len(model.baseline_) == 1 else scores
    return best_class(graph, model.classes_, ranks, probabilities=graph.op("Softmax", ranks), scores=scores)


def _means(graph: Graph, model: Any, features: Features) -> Tensor:
    count, values = len(model.trees_.roots), model.trees_.value
    return graph.arithmetic("Div", _totals(graph, model, features, values, values.shape[1]), count)


def _boosted_scores(graph: Graph, model: Any, features: Features) -> Tensor:
    trees, width = model.trees_, len(model.baseline_)
    starts = np.pad(model.baseline_, (0, len(trees.roots) - width))  # the first round carries the baseline
    return _totals(graph, model, features, trees.value + starts[_tree_of(trees), None], width)


def _totals(graph: Graph, model: Any, features: Features, values: Any, width: int) -> Tensor:
    """The sum over the rounds, each of whose trees together give `width` values."""
    trees = model.trees_
    if np.diff(trees.roots, append=trees.node_count).max() > _MOST_NODES:
        graph.refuse(f"has a tree of over {_MOST_NODES:,} nodes")
    nodes = _node_attributes(trees, model.categories_)
    found = graph.op("TreeEnsembleRegressor", _coded(graph, model, features), **nodes)
    is_leaf = trees.children_left < 0
    firsts = (is_leaf.cumsum() - is_leaf)[trees.roots]
    leaves = graph.op("Gather", values[is_leaf], graph.op("Add", graph.cast(found, np.int64), firsts))
    by_round = graph.op("Reshape", leaves, [0, len(trees.roots) * values.shape[1] // width, width])
    return graph.column(graph.op("CumSum", by_round, 1), -1)


def _coded(graph: Graph, model: Any, features: Features) -> Tensor:
    """The features with a code for each category, as in `Trees.category_sets`: the first is for gaps."""
    columns = list(features)
    for place, categories in model.categories_.items():
        places = places_among(graph, features[place], categories, -1, -1)
        codes = graph.op("Add", graph.cast(places), 1 + _CODE_SHIFT)
        (columns[place],) = columns_of(graph.upright(codes), [features[place].name])
    return checked_numbers(graph, columns, model, Takes(gaps=True))


def _node_attributes(trees: Trees, categories: dict[int, list[Any]]) -> dict[str, Any]:
    """A split of categories becomes a chain of tests for equality, one for each of its smaller side."""
    is_leaf, tree = trees.children_left < 0, _tree_of(trees)
    is_chain = ~is_leaf & np.isnan(trees.threshold)
    tested, tests_right = _smaller_sides(trees, is_chain, categories)
    lengths = np.ones(trees.node_count, np.int64)
    lengths[is_chain] = tested.sum(axis=1)
    swapped = np.zeros(trees.node_count, bool)
    swapped[is_chain] = tests_right
    starts = lengths.cumsum() - lengths
    numbers = starts - starts[trees.roots][tree]  # within the tree, of each node's first test
    if_true = np.where(is_leaf, 0, numbers[np.where(is_leaf, 0, trees.children_left + swapped)])
    if_false = np.where(is_leaf, 0, numbers[np.where(is_leaf, 0, trees.children_left + ~swapped)])

    node = np.arange(trees.node_count).repeat(lengths)
    link = np.arange(len(node)) - starts[node]
    thresholds = trees.threshold[node]
    thresholds[is_chain[node]] = np.nonzero(tested)[1] + _CODE_SHIFT
    leaf_numbers = is_leaf.cumsum() - is_leaf
    return {
        "n_targets": len(trees.roots),
        "nodes_treeids": tree[node],
        "nodes_nodeids": numbers[node] + link,
        "nodes_featureids": trees.feature.clip(0)[node],
        "nodes_modes": np.array([b"BRANCH_LEQ", b"BRANCH_EQ", b"LEAF"])[(is_chain + 2 * is_leaf)[node]],
        "nodes_values_as_tensor": thresholds,
        "nodes_truenodeids": if_true[node],
        "nodes_falsenodeids": np.where(link + 1 < lengths[node], numbers[node] + link + 1, if_false[node]),
        "nodes_missing_value_tracks_true": (trees.missing_go_to_left & ~is_chain)[node].astype(np.int8),
        "target_treeids": tree[is_leaf],
        "target_nodeids": numbers[is_leaf],
        "target_ids": tree[is_leaf],
        "target_weights_as_tensor": (leaf_numbers - leaf_numbers[trees.roots][tree])[is_leaf] * 1.0,
    }


def _smaller_sides(trees: Trees, is_chain: Any, categories: dict[int, list[Any]]) -> tuple[Any, Any]:
    """For each split of categories, a mask of the codes on one side, and whether that is the right."""
    words = np.ascontiguousarray(trees.category_sets[trees.category_set[is_chain]], "<i8")
    left = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").astype(bool)
    left[:, 0] = trees.missing_go_to_left[is_chain]
    counts = np.array([len(categories[place]) for place in trees.feature[is_chain].tolist()], np.int64)
    exists = np.arange(left.shape[1]) <= counts[:, None]
    left, right = left & exists, ~left & exists
    tests_right = right.any(axis=1) & ((right.sum(axis=1) < left.sum(axis=1)) | ~left.any(axis=1))
    return np.where(tests_right[:, None], right, left), tests_right


def _tree_of(trees: Trees) -> Any:
    """For each node."""
    return np.arange(len(trees.roots)).repeat(np.diff(trees.roots, append=trees.node_count))
