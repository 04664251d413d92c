"""The classes and categories of all the blocks, of which any one block may lack some."""

from copy import copy
from typing import Any

import numpy as np

from mlcore._core.categories import check_mixed_training
from mlcore._core.rows import count_rows, take_rows
from mlcore._core.targets import check_labels, encode_labels
from mlcore.distributed._blocks import Block, Blocks, sizes_of, stacked

Totals = tuple[np.ndarray, np.ndarray]


def block_totals(block: Block, estimator: Any) -> Totals:
    """Return a block's classes and the weight of each."""
    classes, codes = encode_labels(check_labels(estimator, block.y, len(block.y)))
    return classes, np.bincount(codes, block.weights, len(classes)).astype(np.float64)


def merged_totals(*parts: Totals) -> Totals:
    """Return the totals of all the parts."""
    classes, codes = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    return classes, np.bincount(codes, np.concatenate([part[1] for part in parts]))


def class_totals(blocks: Blocks, estimator: Any) -> Totals:
    """Return the classes and the weight of each, from y alone."""
    return blocks.reduce(block_totals, merged_totals, estimator, read=False, weightless=True)


def _block_categories(block: Block, reader: Any) -> tuple[list[int], list[Any]]:
    X = check_mixed_training(reader, block.X, booleans=hasattr(reader, "count_features"))
    return [X.shape[0]], reader.categories_ or [None] * X.shape[1]


def _merged_categories(*parts: tuple[list[int], list[Any]]) -> tuple[list[int], list[Any]]:
    (sizes, first), (more, second) = parts
    return sizes + more, [
        b if a is None else a if b is None else np.union1d(a, b)
        for a, b in zip(first, second, strict=True)
    ]


def sizes_and_categories(blocks: Blocks, estimator: Any) -> tuple[list[int], list[Any]]:
    """Return the sizes of the blocks that have rows, and each column's categories or None."""
    wanted, sizes = estimator.categorical_features, sizes_of(blocks.X)
    # No pass is needed for an array (a frame's sizes are NaN) whose blocks all count.
    if (wanted is None or isinstance(wanted, str)) and not blocks.weighted and sum(sizes) > 0:
        return [int(size) for size in sizes if size], [None] * blocks.width
    return blocks.reduce(_block_categories, _merged_categories, estimator)


def category_reader(estimator: Any, categories: list[Any]) -> tuple[Any, Any]:
    """Return a model that encodes blocks, and an unfitted one that takes what that gives."""
    mask = np.array([known is not None for known in categories])
    reader, inner = copy(estimator), copy(estimator)
    reader.is_categorical_, reader.categories_ = (mask, categories) if mask.any() else (None, None)
    inner.categorical_features = mask if mask.any() else None
    return reader, inner


def with_every_value(block: Block, classes: Any, categories: list[Any]) -> Block:
    """Append weightless rows, so that a fit to encoded rows sees every class and category."""
    X, y, n = block.X, block.y, count_rows(block.X)
    coded = {
        j: len(known) for j, known in enumerate(categories) if known is not None and len(known)
    }
    whole = all(np.isin(np.arange(size), X[:, j]).all() for j, size in coded.items())
    if whole and (classes is None or np.isin(classes, y).all()):
        return block
    n_added = max([0 if classes is None else len(classes), *coded.values()])
    added = take_rows(X, np.zeros(n_added, np.intp))
    for j, size in coded.items():
        added[:, j] = np.arange(n_added) % size
    labels = y[[0] * n_added] if classes is None else np.resize(classes, n_added)
    weights = np.append(np.ones(n) if block.weights is None else block.weights, np.zeros(n_added))
    return Block(block.number, stacked([X, added]), stacked([y, labels]), weights)
