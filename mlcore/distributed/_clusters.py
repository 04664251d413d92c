"""k-means and mixtures: the ordinary rounds, each one reduction. Starts come from a sample."""

from functools import partial
from operator import add, attrgetter
from typing import Any

import numpy as np

from mlcore._core.inputs import check_matrix
from mlcore._core.randomness import generator_of
from mlcore._core.threads import thread_count
from mlcore._kernels.linear.rows import Rows
from mlcore.cluster._kmeans import lloyd
from mlcore.cluster._points import Points, points_of
from mlcore.distributed._blocks import Block, Blocks, added
from mlcore.distributed._survey import Survey, survey
from mlcore.linear_model._design import Design
from mlcore.mixture._components import Components, Moments, moments_from, sums_of

_MOST_LABELS = 50_000_000  # rows whose labels the client is sent
_SAMPLE_STARTS = 5  # a poor start crawls for many passes, each dearer than all of these
Means = tuple[np.ndarray, np.ndarray]


def _points(block: Block) -> Points:
    return points_of(check_matrix(block.X, finite=False), block.weights, 1)


def _block_means(block: Block, centres: np.ndarray, moves: dict[int, Any]) -> Means:
    points = _points(block)
    if block.number in moves:
        return points.means_with(centres, *moves[block.number])
    points.start(centres)
    points.assign(centres)
    return points.means(len(centres))


def _merged_means(first: Means, second: Means) -> Means:
    totals = first[1] + second[1]
    shares = (second[1] / np.where(totals > 0, totals, 1))[:, None]
    return np.where(shares == 1, second[0], first[0] + shares * (second[0] - first[0])), totals


def _block_farthest(block: Block, centres: np.ndarray, n: int) -> list[tuple[float, int, int]]:
    rows, squares = _points(block).farthest(centres, n)
    return [(-square, block.number, row) for row, square in zip(rows, squares, strict=True)]


def _block_outcome(block: Block, centres: np.ndarray, labelled: bool) -> tuple[Any, ...]:
    points = _points(block)
    labels, squares = points.nearest(centres)
    return float(points.weighted(squares).sum()), [labels] * labelled


class _RemotePoints(Points):
    """Blocks keep no labels between rounds, so a round's work is all done by ``means``."""

    def __init__(self, blocks: Blocks, sample: Points, labelled: bool) -> None:
        super().__init__(sample.X, None, 1)
        self._blocks, self._labelled = blocks, labelled

    def start(self, centres: np.ndarray) -> None:
        pass

    def assign(self, centres: np.ndarray, squares: np.ndarray | None = None) -> int:
        self._centres = centres
        return 1

    def means(self, k: int, labels: np.ndarray | None = None) -> Means:
        return self._blocks.reduce(_block_means, _merged_means, self._centres, {})

    def farthest(self, centres: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        found = sorted(self._blocks.reduce(_block_farthest, add, centres, n))[:n]
        return np.array([item[1:] for item in found]), -np.array([item[0] for item in found])

    def means_with(self, centres: np.ndarray, rows: np.ndarray, clusters: np.ndarray) -> Means:
        rows = rows.reshape(-1, 2)
        moves = {b: (rows[rows[:, 0] == b, 1], clusters[rows[:, 0] == b]) for b in rows[:, 0]}
        return self._blocks.reduce(_block_means, _merged_means, centres, moves)

    def outcome(self, centres: np.ndarray) -> tuple[float, Any]:
        inertia, labels = self._blocks.reduce(
            _block_outcome, added, centres, self._labelled, weightless=True
        )
        return inertia, np.concatenate(labels) if labels else None


def _checked_survey(blocks: Blocks, least: int, parameter: str) -> Survey:
    found = survey(blocks, least)
    if found.n_rows < least:
        raise ValueError(f"n_samples={found.n_rows} should be >= {parameter}={least}.")
    return found


def fit_kmeans(estimator: Any, blocks: Blocks) -> None:
    """Fit ``KMeans``. A start that is drawn from the sample is first refined on it."""
    found = _checked_survey(blocks, estimator.n_clusters, "n_clusters")
    _, X, _, weights = found.sample()
    sample, generator = (
        points_of(X, weights, thread_count(None)),
        generator_of(estimator.random_state),
    )
    least_shift = estimator.tol * found.moments.scatter.mean() / found.moments.total

    def start() -> np.ndarray:
        draw = partial(estimator._first_centres, sample, generator)
        if not isinstance(estimator.init, str) or X.shape[0] == found.n_rows:
            return draw()
        rounds = range(estimator.max_iter)
        tries = (lloyd(sample, draw(), least_shift, rounds) for _ in range(_SAMPLE_STARTS))
        return min(tries, key=attrgetter("inertia")).centres

    estimator._fit_points(
        _RemotePoints(blocks, sample, found.n_rows <= _MOST_LABELS), start, least_shift
    )


def _block_sums(block: Block, centre: np.ndarray, components: Components) -> tuple[Any, ...]:
    rows = Rows(check_matrix(block.X, sparse=False, finite=False), centre, True, None, 1)
    return sums_of(rows, components.kind, components.means, components)


def fit_mixture(estimator: Any, blocks: Blocks) -> None:
    """Fit ``GaussianMixture``."""
    found = _checked_survey(blocks, max(2, estimator.n_components), "n_components")
    design = Design(check_matrix(found.sample().X, sparse=False), None, True)

    def expect(components: Components) -> Moments:
        sums = blocks.reduce(_block_sums, added, design.centre, components)
        return moments_from(sums, components.kind, components.means)

    estimator._fit_design(design, expect, found.n_rows)
