"""The first pass of an iterative fit: the columns' moments, and a sample to start from."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.inputs import check_matrix
from mlcore._core.rows import take_rows
from mlcore.distributed._blocks import NO_ROWS, Block, Blocks, stacked
from mlcore.distributed._levels import Totals, block_totals, merged_totals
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

    def merged(self, other: Survey) -> Survey:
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


def _survey_labelled(block: Block, n_blocks: int, estimator: Any) -> tuple[Totals, Survey | None]:
    totals = block_totals(block, estimator)
    return totals, _survey_block(block, n_blocks, 1) if totals[1].any() else None


def _merged_labelled(*parts: tuple[Totals, Survey | None]) -> tuple[Totals, Survey | None]:
    totals, (first, second) = zip(*parts, strict=True)
    return merged_totals(*totals), first.merged(second) if first and second else first or second


def survey_with_classes(blocks: Blocks, estimator: Any) -> tuple[Totals, Survey]:
    """Return the classes, with their weights, and the survey, from one pass."""
    totals, found = blocks.reduce(
        _survey_labelled, _merged_labelled, len(blocks.parts), estimator, weightless=True
    )
    if found is None:
        raise ValueError(NO_ROWS)
    return totals, found
