"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each centre is the best of a few rows drawn in proportion to their squared distance from the centres
so far. Judging the draws on all of a large table would cost several rounds of Lloyd, so they are
judged on a pool. The pool is drawn by the same rule, which finds small far-off clusters, is
weighted to stand for the table, and is drawn again whenever most of the inertia is gone.
"""

import math

import numpy as np

from mlcore.cluster._points import Points

_POOL_ROWS, _POOL_ROWS_PER_CENTRE = 2048, 8
_SPENT = 0.2  # the share of its first inertia at which a pool is replaced
_TILE_ROWS = 6  # draws that cost no more than one


def draw(sizes: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """Turn numbers in [0, 1) into rows, each as likely as its size."""
    bounds = sizes.cumsum(dtype=np.float64)
    return bounds.searchsorted(spots * bounds[-1], "right")


def plus_plus(points: Points, k: int, generator: np.random.Generator) -> np.ndarray:
    """Return the numbers of k rows. They repeat only if there are too few distinct ones."""
    weights = points.weighted(np.ones(points.X.shape[0]))
    chosen, n_known = draw(weights, generator.random(1)).tolist(), 0
    size, squares = _POOL_ROWS + _POOL_ROWS_PER_CENTRE * k, np.full(1, np.inf)
    whole = np.count_nonzero(weights) <= 2 * size
    while len(chosen) < k:
        squares = np.minimum(squares, points.nearest(points.rows(chosen[n_known:]))[1])
        if not squares.max() < 1e290:
            raise ValueError("X's values are so large that their squares overflow. Divide them.")
        sizes, n_known = weights * squares, len(chosen)
        if not sizes.any():
            return np.resize(chosen, k)
        if whole:
            rows = np.flatnonzero(sizes)
            shares = weights[rows]
        else:
            spots = (np.arange(size) + generator.random(size)) / size
            rows, counts = np.unique(draw(sizes, spots), return_counts=True)
            shares = counts / squares[rows]
        pool = points.part(rows, shares / shares.max())
        found = _greedy(pool, squares[rows], k, k - len(chosen), 0 if whole else _SPENT, generator)
        chosen += rows[found].tolist()
    return np.array(chosen)


def _greedy(
    pool: Points,
    squares: np.ndarray,
    k: int,
    n_wanted: int,
    spent: float,
    generator: np.random.Generator,
) -> list[int]:
    """Choose rows of the pool until its inertia has fallen to the share ``spent``."""
    n_draws = _TILE_ROWS * math.ceil((2 + int(math.log(k))) / _TILE_ROWS)
    squares_to, sizes = pool.squares_to_own(n_draws), pool.weighted(squares)
    found: list[int] = []
    goal = spent * sizes.sum()
    for spots in generator.random((n_wanted, n_draws)):
        candidates = draw(sizes, spots)
        lines = squares_to(candidates)
        if not found:
            squares, weights = (np.asarray(a, lines.dtype) for a in (squares, pool.weights))
        inertias = np.minimum(lines, squares, out=lines) @ weights
        # In a drawn pool a row stands for many, but as a centre it is only at 0 from itself.
        best = (inertias + sizes[candidates] if spent else inertias).argmin()
        found.append(candidates[best])
        squares = lines[best].copy()
        sizes = squares * weights
        if inertias[best] <= goal:
            break
    return found
