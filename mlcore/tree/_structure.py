"""What a fitted tree stores, and the arrays under scikit-learn's names that derive from it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.inputs import check_matrix
from mlcore._core.typing import MatrixLike, Sparse
from mlcore._kernels.tree.predictor import Output, Predictor
from mlcore._kernels.tree.structure import (
    LINK_FIELDS,
    NODE,
    node_depths,
    paths_to,
    sum_upwards,
    weakest_links,
)

_MISSING_LEFT, _CATEGORICAL, _FLAG_BITS = LINK_FIELDS
_LEAF, _UNDEFINED = -1, -2
_QUIET_NAN = 0x7FF8 << 48


class StoredTree(NamedTuple):
    """A tree in the layout of ``src/tree/nodes.pxd``.

    ``values`` has a row for every node only where a parent's is not the mean of its children's.
    """

    nodes: np.ndarray
    values: np.ndarray
    subsets: np.ndarray
    impurity: np.ndarray
    leaf_samples: np.ndarray
    leaf_weights: np.ndarray


def _frozen(array: np.ndarray) -> np.ndarray:
    """Predictions do not read these arrays, so an edit would otherwise be silently ignored."""
    view = array.view()
    view.flags.writeable = False
    return view


class Tree:
    """Read-only arrays with an entry for each node. A right child directly follows its sibling."""

    def __init__(self, stored: StoredTree, n_features: int, n_classes: np.ndarray) -> None:
        self._stored = stored._replace(nodes=np.asarray(stored.nodes, NODE))
        self.n_features, self.n_classes = n_features, n_classes
        self.n_outputs, self.max_n_classes = len(n_classes), int(n_classes.max())
        self.node_count = self.capacity = len(stored.nodes)
        self.n_leaves = len(stored.leaf_samples)
        self.impurity = _frozen(stored.impurity)
        self._is_leaf = stored.nodes["link"] == _MISSING_LEFT

    @cached_property
    def children_left(self) -> np.ndarray:
        """The left child, or -1 in a leaf."""
        left = np.arange(self.node_count) + (self._stored.nodes["link"] >> _FLAG_BITS)
        return _frozen(np.where(self._is_leaf, _LEAF, left))

    @cached_property
    def children_right(self) -> np.ndarray:
        """The right child, or -1 in a leaf."""
        return _frozen(np.where(self._is_leaf, _LEAF, self.children_left + 1))

    @cached_property
    def feature(self) -> np.ndarray:
        """The column that is tested, or -2 in a leaf."""
        return _frozen(np.where(self._is_leaf, np.intp(_UNDEFINED), self._stored.nodes["feature"]))

    @cached_property
    def threshold(self) -> np.ndarray:
        """The highest value that goes left; NaN in a categorical split, and -2 in a leaf."""
        return _frozen(np.where(self._is_leaf, _UNDEFINED, self._stored.nodes["threshold"]))

    @cached_property
    def missing_go_to_left(self) -> np.ndarray:
        """1 where missing values, and categories that the node did not see, go left."""
        flags = self._stored.nodes["link"] & _MISSING_LEFT
        return _frozen((flags * ~self._is_leaf).astype(np.uint8))

    @cached_property
    def is_categorical(self) -> np.ndarray:
        """Whether the node splits by a subset of categories."""
        return _frozen(self._stored.nodes["link"] & _CATEGORICAL > 0)

    @cached_property
    def n_node_samples(self) -> np.ndarray:
        """The number of distinct training rows."""
        return _frozen(self._summed(self._stored.leaf_samples[:, None])[:, 0].astype(np.intp))

    @cached_property
    def weighted_n_node_samples(self) -> np.ndarray:
        """The total weight of the training rows."""
        return _frozen(self._summed(self._stored.leaf_weights[:, None])[:, 0])

    @cached_property
    def value(self) -> np.ndarray:
        """The prediction or the class shares, of shape (nodes, outputs, classes)."""
        values = self._stored.values
        if len(values) < self.node_count:
            slots = self._payloads[self._is_leaf]
            leaves = np.zeros((self.n_leaves, values.shape[1]))
            leaves[slots >= 0] = values[slots[slots >= 0]]
            leaves[slots < 0, -1 - slots[slots < 0]] = 1
            weights = self.weighted_n_node_samples[:, None]
            values = self._summed(leaves * weights[self._is_leaf]) / weights
            values[self._is_leaf] = leaves
        return _frozen(values.reshape(self.node_count, self.n_outputs, self.max_n_classes))

    @cached_property
    def max_depth(self) -> int:
        """The number of splits on the longest path."""
        return int(self.compute_node_depths().max()) - 1

    @cached_property
    def _payloads(self) -> np.ndarray:
        return self._stored.nodes["threshold"].view(np.int64).astype(np.int32)

    @cached_property
    def _risks(self) -> np.ndarray:
        return self.impurity * (self.weighted_n_node_samples / self.weighted_n_node_samples[0])

    def _summed(self, leaves: np.ndarray) -> np.ndarray:
        amounts = np.empty((self.node_count, leaves.shape[1]))
        amounts[self._is_leaf] = leaves
        sum_upwards(self.children_left, amounts)
        return amounts

    def listed_categories(self, node: int) -> np.ndarray:
        """Return the codes that a categorical split sends against ``missing_go_to_left``."""
        if not self.is_categorical[node]:
            raise ValueError(f"Node {node} is not a categorical split.")
        start = self._payloads[node]
        return _frozen(self._stored.subsets[start + 1 : start + 1 + self._stored.subsets[start]])

    def compute_node_depths(self) -> np.ndarray:
        """Return each node's depth, where the root's is 1."""
        return node_depths(self.children_left)

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Return the decrease of impurity that is due to each feature."""
        inner, risks = np.flatnonzero(~self._is_leaf), self._risks
        left = self.children_left[inner]
        gains = np.maximum(risks[inner] - risks[left] - risks[left + 1], 0)
        totals = np.bincount(self.feature[inner], gains, self.n_features).astype(np.float64)
        return totals / totals.sum() if normalize and totals.any() else totals

    def apply(self, X: MatrixLike) -> np.ndarray:
        """Return each row's leaf. Categorical columns must hold codes."""
        X = check_matrix(X, finite=False)
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features, but the tree has {self.n_features}.")
        return Predictor([self._stored], ()).predict(X, Output.LEAVES)[:, 0]

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the value of each row's leaf."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: MatrixLike) -> Sparse:
        """Return a matrix with a 1 for each node that a row passes."""
        return self.paths_to(self.apply(X))

    def paths_to(self, leaves: np.ndarray) -> Sparse:
        """Return a matrix with a line for each of the leaves, and a 1 for each node on its path."""
        starts = np.append(0, np.cumsum(self.compute_node_depths()[leaves]))
        nodes = paths_to(self.children_left, leaves, starts[-1])
        return sp.csr_matrix((np.ones_like(nodes), nodes, starts), (len(leaves), self.node_count))

    def pruning_path(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each penalty at which a branch collapses, and the leaves' impurity after that."""
        _, alphas, added = weakest_links(self.children_left, self._risks)
        return np.append(0, alphas), np.cumsum(np.append(self._risks[self._is_leaf].sum(), added))

    def pruned(self, alpha: float) -> StoredTree:
        """Return the smallest subtree that minimises impurity + alpha * leaves."""
        links, alphas, _ = weakest_links(self.children_left, self._risks)
        left = self.children_left.copy()
        left[links[alphas <= alpha]] = _LEAF
        kept = node_depths(left) > 0
        places, left, nodes = np.cumsum(kept) - 1, left[kept], self._stored.nodes[kept]
        is_leaf, values = left == _LEAF, self.value.reshape(self.node_count, -1)[kept]
        distances = (places[left] - np.arange(len(left))).astype(np.uint32)
        links = nodes["link"] & (_MISSING_LEFT | _CATEGORICAL) | distances << _FLAG_BITS
        nodes["link"] = np.where(is_leaf, _MISSING_LEFT, links)
        nodes["feature"][is_leaf] = 0
        if len(self._stored.values) < self.node_count:
            values, slots = values[is_leaf], np.arange(is_leaf.sum())
        else:
            slots = np.flatnonzero(is_leaf)
        nodes["threshold"].view(np.int64)[is_leaf] = _QUIET_NAN | slots
        return StoredTree(
            nodes,
            values,
            self._stored.subsets,
            self.impurity[kept],
            self.n_node_samples[kept][is_leaf].astype(np.int32),
            self.weighted_n_node_samples[kept][is_leaf],
        )
