"""Choose the index for a set of rows. All give the same neighbours; they differ in speed alone.

Whether a k-d tree pays depends on how many directions the rows really vary in, which their width
does not tell. So a small tree is tried first, and the full one is kept only if a probe of it counts
fewer cycles than a scan would take.
"""

import math

import numpy as np

from mlcore._core.parameters import one_of
from mlcore._core.typing import Matrix
from mlcore._kernels.distance import screen
from mlcore._kernels.distance.exact import row_lengths
from mlcore._kernels.distance.kd_build import grow
from mlcore._kernels.distance.kd_tree import KDTree
from mlcore._kernels.distance.manhattan_screen import ManhattanScreen
from mlcore._kernels.distance.scan import Tiles
from mlcore._kernels.distance.search import Index
from mlcore._kernels.distance.sparse import SparseIndex
from mlcore.metrics._matrices import MAX_TILE_COLUMNS
from mlcore.metrics._metric import Metric

ALGORITHM = one_of("auto", "brute", "kd_tree", "ball_tree", "screen", "tiles")

Frame = tuple[np.ndarray, float, np.ndarray | None]  # centre, unit, scales: see frame.pxd

_SQUARES = ("euclidean", "sqeuclidean", "cosine")
_SCREENED = (*_SQUARES, "manhattan")
_GRID_ROWS = 256  # sampled to find the range that Manhattan codes cover
_FRAME_ROWS = 32  # sampled to find the rows' centre and spread
_PROBE_QUERIES, _PROBE_K = 16, 6
_TRIAL_ROWS = 2048  # in the small tree
_SCAN_ROWS = 4096  # fewer are scanned sooner than a tree is tried
_SCREEN_COLUMNS = 8  # with fewer, the screen's bounds cost more than its products save
_RECHECK_QUERIES = 256  # from this many, a batch is worth probing the tree with


def spaced(rows: Matrix, count: int) -> Matrix:
    """Return up to ``count`` rows, evenly spread."""
    return rows[np.arange(min(count, rows.shape[0])) * rows.shape[0] // min(count, rows.shape[0])]


@np.errstate(all="ignore")
def _frame_of(rows: np.ndarray, metric: Metric, n_threads: int) -> Frame | None:
    """Return a centre and unit that suit most rows, or None if the rows cannot be placed."""
    sample, scales = spaced(rows, _FRAME_ROWS).astype(np.float64, copy=False), None
    if metric.name == "cosine":
        lengths = row_lengths(rows, n_threads)
        lengths[lengths == 0] = 1
        if not 1e-200 < lengths.min() <= lengths.max() < 1e200:
            return None
        scales = 1 / lengths
        sample *= spaced(scales, _FRAME_ROWS)[:, None]
    sample.sort(axis=0)
    trim = len(sample) // 8
    middle = sample[trim : len(sample) - trim]
    spread = (middle[-1] - middle[0]).max() or (sample[-1] - sample[0]).max()
    limit = 900 if scales is None else 40
    unit = 2.0 ** min(max(-math.frexp(spread)[1], -limit), limit)
    centre = middle.sum(axis=0) * (unit / len(middle))
    if not np.isfinite(centre).all():
        return None
    return centre, unit, None if scales is None else scales * unit


@np.errstate(all="ignore")
def _grid_of(rows: np.ndarray, frame: Frame) -> tuple[Frame, float]:
    """Return a frame about the middle of most values, and the step of 255 levels that span them."""
    sample = np.sort(spaced(rows, _GRID_ROWS), axis=0)
    trim = len(sample) // 128
    low, high = sample[[trim, -1 - trim]].astype(np.float64) * frame[1]
    step = (high - low).max() / 200
    return ((low / 2 + high / 2, *frame[1:]), step) if 1e-15 < step < 1e15 else (frame, 1)


def euclidean_frame(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a centre and a unit for float32 work on the rows."""
    centre, unit, _ = _frame_of(rows, Metric("euclidean"), 1) or (np.zeros(rows.shape[1]), 1.0, 0)
    return (centre / unit).astype(rows.dtype).astype(np.float64) * unit, unit


def neighbourly_order(rows: np.ndarray, n_threads: int) -> np.ndarray:
    """Return an order of the rows in which most runs lie close together."""
    tree = KDTree(rows, "euclidean", 2, (*euclidean_frame(rows), None))
    return grow(tree, n_threads).leaf_order()


def _probe(tree: KDTree, queries: np.ndarray, k: int) -> float:
    """Return the cycles that the tree spends on a typical one of the queries."""
    sample = spaced(queries, _PROBE_QUERIES)
    shape = (len(sample), k)
    return tree.nearest(sample, -1, 1, np.empty(shape), np.empty(shape, np.int64)) / len(sample)


class Indexer:
    """Builds the index of dense or sparse rows, and replaces it for queries that it would fail."""

    def __init__(self, rows: Matrix, metric: Metric, algorithm: str, n_threads: int) -> None:
        self.rows, self.metric, self.algorithm = rows, metric, algorithm
        self.arguments = (rows, metric.name, metric.p)
        dense = isinstance(rows, np.ndarray)
        is_norm = metric.name not in ("hamming", "precomputed") and metric.p >= 1
        framed = dense and is_norm and rows.shape[1] <= MAX_TILE_COLUMNS
        frame = _frame_of(rows, metric, n_threads) if framed else None
        self.index: Index
        if frame is not None:
            self.frame = frame
            self.index = self._tree(n_threads) or self._scan(n_threads)
        elif not dense and metric.name in _SCREENED:
            self.index = SparseIndex(*self.arguments)
        else:
            self.index = Index(*self.arguments)

    def index_for(self, queries: Matrix, k: int, n_threads: int) -> Index:
        """A tree that suits the rows can still fail far-off queries, or a large k."""
        index = self.index
        many = queries.shape[0] >= _RECHECK_QUERIES
        if (
            many
            and self.algorithm == "auto"
            and self.rows.shape[1] > 3
            and isinstance(index, KDTree)
        ):
            scan_cycles = self._scan_cycles() * (1 + 64 / len(queries))  # with building it
            if _probe(index, queries, k) > scan_cycles + 500 * k:
                return self._scan(n_threads)
        return index

    def _screens(self) -> bool:
        least = _SCREEN_COLUMNS * (2 if self.metric.name == "manhattan" else 1)
        pays = screen.is_fast and self.rows.shape[1] >= least and self.algorithm != "tiles"
        return self.metric.name in _SCREENED and (pays or self.algorithm == "screen")

    def _scan(self, n_threads: int) -> Index:
        if not self._screens():
            return Tiles(*self.arguments, self.frame)
        if self.metric.name == "manhattan":
            return ManhattanScreen(self.rows, *_grid_of(self.rows, self.frame), n_threads)
        return screen.Screen(*self.arguments, self.frame, n_threads)

    def _scan_cycles(self) -> float:
        if self._screens():
            return screen.query_cycles(*self.rows.shape)
        return Tiles(*self.arguments, self.frame).query_cycles

    def _tree(self, n_threads: int) -> KDTree | None:
        n_rows, width = self.rows.shape
        forced = self.algorithm in ("kd_tree", "ball_tree") or (
            self.algorithm == "auto" and width <= 3
        )
        if not forced and not (
            self.algorithm == "auto" and n_rows >= _SCAN_ROWS and self._tree_may_pay()
        ):
            return None
        tree = grow(KDTree(*self.arguments, self.frame), n_threads)
        if width > 3 and n_rows >= _PROBE_K:
            tree.query_cycles += _probe(tree, self.rows, _PROBE_K)
        return tree if forced or tree.query_cycles < self._scan_cycles() else None

    def _tree_may_pay(self) -> bool:
        """Extrapolate, hopefully, the share of its leaves that a small tree has to visit."""
        n_rows = len(self.rows)
        size = min(_TRIAL_ROWS, n_rows // 4)
        centre, unit, scales = self.frame
        frame = (centre, unit, None if scales is None else spaced(scales, size))
        trial = grow(KDTree(spaced(self.rows, size), *self.arguments[1:], frame), 1)
        share = min(1, _probe(trial, self.rows[1:], _PROBE_K) / trial.full_cycles())
        cycles = trial.full_cycles() * share * (n_rows / size) ** (1 - math.sqrt(1 - share))
        return cycles < self._scan_cycles()
