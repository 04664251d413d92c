"""A first pass, which learns what all the blocks must agree on."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.categories import check_mixed_training
from mlcore._core.inputs import check_matrix
from mlcore._core.rows import count_rows, take_rows
from mlcore._core.targets import check_labels, encode_labels
from mlcore.distributed._blocks import Block, Blocks, stacked
from mlcore.linear_model._design import Design, spread_sample
from mlcore.stats._sufficient import Moments

# The sample, from which solvers start, is held by the client.
_SAMPLE_ROWS, _SAMPLE_VALUES = 100_000, 2**22


def block_design(block: Block, intercept: bool = True, centre: np.ndarray | None = None) -> Design:
    """Return a block's design, with every column kept."""
    X = check_matrix(block.X, finite=False)
    return Design(X, block.weights, intercept, 1, np.ones(X.shape[1], bool), centre)


class Survey(NamedTuple):
    """The columns' moments, the columns that may be centred, and a weighted sample of the rows."""

    moments: Moments
    full: np.ndarray
    n_rows: int  # that have weight
    n_values: int
    least_weight: float
    samples: list[Block]

    def merged(self, other: "Survey") -> "Survey":
        """Return the survey of both parts."""
        return Survey(
            self.moments.merged(other.moments),
            self.full & other.full,
            self.n_rows + other.n_rows,
            self.n_values + other.n_values,
            min(self.least_weight, other.least_weight),
            self.samples + other.samples,
        )

    def sample(self) -> Block:
        """Return the sample; its weights make it stand for all the rows."""
        X, y, weights = map(stacked, list(zip(*self.samples, strict=True))[1:])
        return Block(0, check_matrix(X), y, None if (weights == 1).all() else weights)


def _survey_block(block: Block, n_blocks: int, least: int) -> Survey:
    X = check_matrix(block.X, finite=False)
    design = block_design(block._replace(X=X))
    means, squares, _ = design.moments()
    n, n_values, weights = design.n_rows, design.rows.n_values, design.weights
    quota = max(least, min(_SAMPLE_ROWS, _SAMPLE_VALUES * n // max(1, n_values)) // n_blocks)
    rows, factors = (np.arange(n), np.ones(n)) if n <= quota else spread_sample(weights, n, quota)
    factors = factors if weights is None else factors * weights[rows]
    rows = np.arange(X.shape[0])[design.live][rows]
    return Survey(
        Moments(design.total, design.centre + means, squares),
        design.full if sp.issparse(X) else np.ones(X.shape[1], bool),
        n,
        n_values,
        1.0 if weights is None else weights.min(),
        [Block(block.number, take_rows(X, rows), take_rows(block.y, rows), factors)],
    )


def survey(blocks: Blocks, least: int = 1) -> Survey:
    """Survey the blocks. Each gives the sample ``least`` rows or more, if it has them."""
    return blocks.reduce(_survey_block, Survey.merged, len(blocks.parts), least)


def _class_totals(block: Block, estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = encode_labels(check_labels(estimator, block.y, len(block.y)))
    return classes, np.bincount(codes, block.weights, len(classes)).astype(np.float64)


def _merged_totals(*parts: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    return classes, np.bincount(codes, np.concatenate([part[1] for part in parts]))


def class_totals(blocks: Blocks, estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes and the weight of each, from y alone."""
    return blocks.reduce(_class_totals, _merged_totals, estimator, read=False, weightless=True)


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
    return blocks.reduce(_block_categories, _merged_categories, estimator)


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
