"""Forests whose trees each grow on one random partition of the rows (Breiman's pasting)."""

import pickle
from operator import add
from typing import Any

import dask
import numpy as np
from sklearn.base import is_classifier

from mlcore._core.categories import check_mixed_query
from mlcore._core.randomness import generator_of
from mlcore._core.rows import take_rows
from mlcore._core.workers import one_thread
from mlcore.distributed._blocks import Block, Blocks, reduced, shared, stacked
from mlcore.distributed._levels import (
    category_reader,
    class_totals,
    sizes_and_categories,
    with_every_value,
)
from mlcore.tree._constraints import by_position

_LEAST_ROWS = 100_000  # in a partition, however small the blocks


def _deal(block: Block, reader: Any, n_parts: int, n_used: int, seed: int) -> list[Block]:
    """Deal the rows out at random; every partition gets its share, to within one row."""
    X, generator = check_mixed_query(reader, block.X), np.random.default_rng([seed, block.number])
    order, turn = generator.permutation(X.shape[0]), generator.integers(n_parts)
    hands = (np.sort(order[(at + turn) % n_parts :: n_parts]) for at in range(n_used))
    return [Block(0, *(take_rows(part, rows) for part in (X, *block[2:]))) for rows in hands]


def _hand(hands: list[Block] | None, at: int) -> Block | None:
    return None if hands is None else hands[at]


def _grow(setting: bytes, n_trees: int, seed: int, *hands: Block | None) -> list[Any]:
    forest, classes, categories = pickle.loads(setting)
    parts = list(zip(*(hand for hand in hands if hand is not None), strict=True))
    block = with_every_value(Block(0, *map(stacked, parts[1:])), classes, categories)
    forest = forest.set_params(n_estimators=n_trees, random_state=seed, n_jobs=1, verbose=0)
    with one_thread():
        forest.fit(*block[1:])
    for tree in forest.estimators_:  # its draws were from rows that the user never sees together
        del tree._sampling
    return [forest]


def fit_forest(estimator: Any, blocks: Blocks, partition_rows: int | None) -> None:
    """Fit a random forest or extra trees."""
    if estimator.oob_score or estimator.warm_start:
        raise ValueError("A distributed forest has no oob_score and no warm_start. Set them False.")
    classes = class_totals(blocks, estimator)[0] if is_classifier(estimator) else None
    sizes, categories = sizes_and_categories(blocks, estimator)
    reader, inner = category_reader(estimator, categories)
    names = getattr(estimator, "feature_names_in_", ())
    inner.monotonic_cst = by_position(estimator.monotonic_cst, names)
    n_parts = max(1, round(sum(sizes) / (partition_rows or max(_LEAST_ROWS, *sizes))))
    n_parts = min(n_parts, max(sizes))  # so that the largest block has a row for each
    n_used = min(n_parts, estimator.n_estimators)
    counts = map(len, np.array_split(range(estimator.n_estimators), n_used))
    seed, *seeds = generator_of(estimator.random_state).integers(2**32, size=n_used + 1).tolist()
    dealt = blocks.map(_deal, reader, n_parts, n_used, seed)
    setting = shared((inner, classes, categories))
    grown = [
        dask.delayed(_grow)(setting, count, seeds[at], *(dask.delayed(_hand)(d, at) for d in dealt))
        for at, count in enumerate(counts)
    ]
    forests = reduced(grown, add)
    vars(estimator).update(vars(forests[0]) | vars(reader))
    estimator.estimators_ = [tree for forest in forests for tree in forest.estimators_]
    for tree in estimator.estimators_:
        tree.is_categorical_, tree.categories_ = reader.is_categorical_, reader.categories_
        vars(tree).pop("_predictor", None)
    vars(estimator).pop("_cache", None)
