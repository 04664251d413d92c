"""Check that loaded trees are trees, and that every index in them is in range."""

from typing import Any

import numpy as np

from mlcore._kernels.tree.structure import LINK_FIELDS, NODE
from mlcore.persistence._shapes import Shapes
from mlcore.tree._estimators import DecisionTree
from mlcore.tree._model import MAX_ROWS

_MISSING_LEFT, _CATEGORICAL, _FLAG_BITS = LINK_FIELDS


def _check_nodes(shapes: Shapes, trees: list[Any], width: int, n_pure: int) -> None:
    """Check all the trees at once. A leaf may name one of ``n_pure`` classes in place of a row."""
    for nodes, values, subsets, *_ in trees:
        shapes.require(
            (nodes.dtype, values.dtype, subsets.dtype) == (NODE, np.float64, np.int32)
            and (nodes.ndim, values.shape[1:], subsets.ndim) == (1, (width,), 1)
            and len(nodes),
            "a tree has arrays of the wrong shapes or types",
        )
    n_nodes, n_values, n_codes = np.array([list(map(len, tree[:3])) for tree in trees]).T
    nodes, codes = (np.concatenate([tree[part] for tree in trees]) for part in (0, 2))
    owner, ends = np.repeat(np.arange(len(trees)), n_nodes), n_nodes.cumsum()
    link, threshold = nodes["link"], nodes["threshold"]
    leaf, subset = link == _MISSING_LEFT, link & _CATEGORICAL > 0
    payload = threshold.view(np.int64).astype(np.int32).astype(np.int64)
    shapes.within("a node's feature", nodes["feature"], 0, shapes.sizes["d"])
    shapes.require((np.isnan(threshold) == (leaf | subset)).all(), "a node's threshold is wrong")
    inner = np.flatnonzero(~leaf)
    left = inner + (link[inner] >> _FLAG_BITS)
    shapes.within("a node's child", left, inner + 1, ends[owner[inner]] - 1)
    n_parents = np.bincount(np.concatenate((left, left + 1, ends - n_nodes)), minlength=len(nodes))
    shapes.require((n_parents == 1).all(), "a node has no parent, or several")
    shapes.within("a leaf's value", payload[leaf], -n_pure, n_values[owner[leaf]])
    start, room = payload[subset], n_codes[owner[subset]]
    shapes.within("a split's subset", start, 0, room)
    first = (n_codes.cumsum() - n_codes)[owner[subset]]
    shapes.within("a subset's size", codes[first + start], 1, room - start)
    shapes.within("a category's code", codes, 0, MAX_ROWS)


def _check_columns(shapes: Shapes) -> None:
    shapes.attributes(is_categorical_="None | b1[d]")
    if shapes.model.categories_ is not None:
        shapes.require(len(shapes.model.categories_) == shapes.sizes["d"], "categories_ is short")


def _value_width(shapes: Shapes) -> int:
    model = shapes.model
    _check_columns(shapes)
    shapes.count("n_outputs_", "t")
    shapes.attributes(_class_counts="i8[t]")
    classes = vars(model).get("classes_", [[0]] * model.n_outputs_)
    counts = list(map(len, classes)) if type(classes) is list else [len(classes)]
    shapes.require(counts == model._class_counts.tolist() and min(counts), "classes_ does not fit")
    return model.n_outputs_ * max(counts)


def check_tree(shapes: Shapes) -> None:
    """Check a lone tree, or one of a forest's."""
    width, tree = _value_width(shapes), shapes.model._stored
    _check_nodes(shapes, [tree], width, width)
    shapes.sizes |= {"nodes": len(tree.nodes), "leaves": (len(tree.nodes) + 1) // 2}
    shapes.array("impurity", tree.impurity, "float[nodes]")
    for counts in (tree.leaf_samples, tree.leaf_weights):
        shapes.array("a leaf's count", counts, "real[leaves]")
    if "_sampling" in vars(shapes.model):
        n_rows, n_draws, cumulative = shapes.model._sampling
        shapes.require(0 < n_rows <= MAX_ROWS and 0 <= n_draws < 2**31, "the draws are too many")
        shapes.sizes["n"] = n_rows
        shapes.array("the rows' weights", cumulative, "None | f8[n]")
        shapes.require(cumulative is None or 0 < cumulative[-1] < np.inf, "the rows have no weight")


def check_forest(shapes: Shapes) -> None:
    """Check that a forest's trees, which were each checked, belong together."""
    _value_width(shapes)
    trees = shapes.model.estimators_
    shapes.require(all(isinstance(tree, DecisionTree) for tree in trees), "a tree is no tree")
    shapes.model._cache  # noqa: B018 (it compares their features and classes)


def check_booster(shapes: Shapes) -> None:
    """Check a booster's trees, which take turns over its scores."""
    model = shapes.model
    _check_columns(shapes)
    shapes.count("n_trees_per_iteration_", "k")
    shapes.attributes(_baseline="f8[k]")
    n_classes = len(vars(model).get("classes_", [0]))
    shapes.require(shapes.sizes["k"] == (n_classes if n_classes > 2 else 1), "classes_ is wrong")
    shapes.require(len(model._trees) % shapes.sizes["k"] == 0, "a round lacks a tree")
    _check_nodes(shapes, model._trees, 1, 0)
