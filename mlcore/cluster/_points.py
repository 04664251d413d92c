"""What k-means asks of its rows, dense or sparse: nearest centres, and the sums of clusters."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from mlcore._core.inputs import picked_rows
from mlcore._core.typing import Matrix, Sparse
from mlcore._kernels.cluster.assignment import GROUP_STEP, MAX_GROUP, Assignment, Centres
from mlcore._kernels.cluster.sparse import sparse_nearest, sparse_sums
from mlcore._kernels.cluster.sums import Sums
from mlcore._kernels.distance.exact import row_lengths
from mlcore._kernels.distance.pairwise import finish
from mlcore._kernels.distance.panels import PADDING, Panels
from mlcore.metrics._index import euclidean_frame
from mlcore.metrics._matrices import Formula, evaluate

Frame = tuple[np.ndarray, float]
SQUARES = Formula("sqeuclidean")

_LEAST_GROUPS = 16  # beyond these, the bounds may take half the bytes of float32 rows
_SINGLE_REACH = 1e4  # in the frame's units; rows farther out need float64 to be told apart
_PART_VALUES = 2**21


def packed(centres: np.ndarray, frame: Frame) -> Centres:
    """Pack float64 centres for a single assignment."""
    return Centres(centres, frame, np.arange(len(centres), dtype=np.int32), MAX_GROUP)


def _grouped(centres: np.ndarray, members: np.ndarray, size: int) -> np.ndarray:
    """Order the members so that each run of ``size`` lies close together, by halving them."""
    if len(members) <= size:
        return members
    points = centres[members] - centres[members].mean(axis=0)
    along = points @ points[np.einsum("ij,ij->i", points, points).argmax()]
    members = members[(points @ (along @ points)).argsort()]
    half = size * -(-len(members) // (2 * size))
    return np.append(
        _grouped(centres, members[:half], size), _grouped(centres, members[half:], size)
    )


class Points:
    """Weighted rows. ``start`` begins a run, whose ``labels`` each ``assign`` brings up to date."""

    labels: np.ndarray
    columns: np.ndarray | slice = slice(None)  # of the caller's matrix, that X has kept

    def __init__(self, X: Matrix, weights: np.ndarray | None, n_threads: int) -> None:
        self.X: Any = X
        self.weights, self.n_threads = weights, n_threads

    def rows(self, numbers: Any) -> np.ndarray:
        """Return some rows as a dense float64 array."""
        rows: Any = picked_rows(self.X, numbers)
        return (rows.toarray() if sp.issparse(rows) else rows).astype(np.float64)

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def part(self, numbers: np.ndarray, weights: np.ndarray | None) -> Points:
        """Return some of the rows, with other weights."""
        raise NotImplementedError

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's nearest centre, and its squared distance."""
        raise NotImplementedError

    def squares_to_own(self, count: int) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from ``count`` rows to rough squared distances, up to one factor."""
        raise NotImplementedError

    def start(self, centres: np.ndarray) -> None:
        """Forget the labels."""
        raise NotImplementedError

    def assign(self, centres: np.ndarray, squares: np.ndarray | None = None) -> int:
        """Return how many labels changed. ``squares`` takes the squared distances."""
        raise NotImplementedError

    def means(self, k: int, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the weight of each cluster, under the run's labels or others."""
        raise NotImplementedError

    def farthest(self, centres: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return up to n rows with weight that fit worst, and their squared distances."""
        squares = self.nearest(centres)[1]
        if self.weights is not None:
            squares[self.weights == 0] = 0
        worst = np.argsort(-squares, kind="stable")[:n]
        return worst[squares[worst] > 0], squares[worst][squares[worst] > 0]

    def means_with(
        self, centres: np.ndarray, rows: np.ndarray, clusters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `means` with each row at its nearest centre, but these rows in these clusters."""
        labels = self.nearest(centres)[0]
        labels[rows] = clusters
        return self.means(len(centres), labels)

    def outcome(self, centres: np.ndarray) -> tuple[float, np.ndarray]:
        """Assign the rows a last time; return the inertia and the labels."""
        squares = np.empty(self.X.shape[0])
        self.assign(centres, squares)
        return float(self.weighted(squares).sum()), self.labels


class DensePoints(Points):
    def __init__(
        self, X: np.ndarray, weights: np.ndarray | None, n_threads: int, frame: Frame | None = None
    ) -> None:
        super().__init__(X, weights, n_threads)
        self.frame = frame or euclidean_frame(X)
        self.origin = self.frame[0] / self.frame[1]

    def part(self, numbers: np.ndarray, weights: np.ndarray | None) -> DensePoints:
        return DensePoints(picked_rows(self.X, numbers), weights, self.n_threads, self.frame)

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assignment, squares = Assignment(self.X, self.n_threads), np.empty(len(self.X))
        assignment.assign(packed(centres, self.frame), squares)
        return assignment.labels, squares

    def squares_to_own(self, count: int) -> Callable[[np.ndarray], np.ndarray]:
        n, unit = len(self.X), self.frame[1]
        rows = self.X - self.origin.astype(self.X.dtype)
        if 1e-12 < unit < 1e12 and max(rows.max(), -rows.min()) * unit < _SINGLE_REACH:
            rows = rows.astype(np.float32, copy=False)
        else:
            rows = rows.astype(np.float64, copy=False)
        panels, slots = Panels(SQUARES, rows, np.arange(n), self.n_threads), np.arange(count)
        lines = np.empty((count, n + -n % PADDING), rows.dtype)

        def squares(numbers: np.ndarray) -> np.ndarray:
            panels.fill(rows, numbers, lines, slots, self.n_threads)
            return lines[:, :n]

        return squares

    def start(self, centres: np.ndarray) -> None:
        k, d = centres.shape
        n_steps = -(-k // (GROUP_STEP * max(_LEAST_GROUPS, d // 2)))
        self._size = min(MAX_GROUP, GROUP_STEP * n_steps)
        with np.errstate(all="ignore"):  # any order is right, if slow
            placed = (centres - self.origin) * self.frame[1]
            self._owners = _grouped(placed, np.arange(k, dtype=np.int32), self._size)
        self._assignment = Assignment(self.X, self.n_threads, lasting=True)
        self._sums = Sums(self.X, self.weights, k, self.n_threads)
        self.labels, self._unsummed = self._assignment.labels, 0

    def assign(self, centres: np.ndarray, squares: np.ndarray | None = None) -> int:
        n_moved = self._assignment.assign(
            Centres(centres, self.frame, self._owners, self._size), squares
        )
        self._unsummed = len(self.X) if self._unsummed else n_moved
        return n_moved

    def means(self, k: int, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        if labels is None:
            sums = self._sums
            sums.follow(self._assignment, self._unsummed)
            self._unsummed = 0
        else:
            sums = Sums(self.X, self.weights, k, self.n_threads)
            sums.rebuild(labels)
        return sums.means()


def sparse_distances(
    formula: Formula, X: Sparse, centres: np.ndarray, n_threads: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs of rows and their distances. Entries that cancel are measured again exactly."""
    used = np.flatnonzero(centres.any(axis=0))
    transposed, kept = np.ascontiguousarray(centres[:, used].T), sp.csr_array(centres)
    own = np.append(row_lengths(centres, n_threads) ** 2, np.ones(8))
    step = max(1, _PART_VALUES // len(centres))
    for at in range(0, X.shape[0], step):
        part = (X if step >= X.shape[0] else X[at : at + step]).astype(np.float64, copy=False)
        out = np.ascontiguousarray(
            (part if len(used) == X.shape[1] else part[:, used]) @ transposed
        )
        finish(formula, part, kept, out, n_threads, row_lengths(part, n_threads) ** 2, own)
        yield slice(at, at + step), out


class SparsePoints(Points):
    def part(self, numbers: np.ndarray, weights: np.ndarray | None) -> SparsePoints:
        return SparsePoints(picked_rows(self.X, numbers), weights, self.n_threads)

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, squares = sparse_nearest(self.X, np.ascontiguousarray(centres), self.n_threads)
        doubtful = np.flatnonzero(squares != squares)
        if 0 < len(doubtful) * centres.size <= _PART_VALUES:
            found = evaluate(SQUARES, self.rows(doubtful), np.ascontiguousarray(centres), 1)
            labels[doubtful], squares[doubtful] = found.argmin(1), found.min(1)
        elif len(doubtful):
            for rows, found in sparse_distances(SQUARES, self.X[doubtful], centres, self.n_threads):
                labels[doubtful[rows]], squares[doubtful[rows]] = found.argmin(1), found.min(1)
        return labels, squares

    def squares_to_own(self, count: int) -> Callable[[np.ndarray], np.ndarray]:
        X = self.X.astype(np.float64, copy=False)
        return lambda numbers: evaluate(SQUARES, X, picked_rows(X, numbers), self.n_threads).T

    def start(self, centres: np.ndarray) -> None:
        self.labels = np.full(self.X.shape[0], -1, np.int32)

    def assign(self, centres: np.ndarray, squares: np.ndarray | None = None) -> int:
        before, (self.labels, found) = self.labels, self.nearest(centres)
        if squares is not None:
            squares[:] = found
        return int(np.count_nonzero(before != self.labels))

    def means(self, k: int, labels: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        labels = self.labels if labels is None else labels
        totals = np.bincount(labels, self.weights, k).astype(float)
        sums = sparse_sums(self.X, labels, self.weights, k)
        return sums / np.where(totals > 0, totals, 1)[:, None], totals


def without_empty_columns(points: Points) -> Points:
    """Hashed features leave most columns empty, and dense centres would pay for them all."""
    X = points.X
    if isinstance(X, np.ndarray):
        return points
    used = np.flatnonzero(np.bincount(X.indices))
    if 0 < 2 * len(used) < X.shape[1]:
        points = SparsePoints(X[:, used], points.weights, points.n_threads)
        points.columns = used
    return points


def points_of(X: Matrix, weights: np.ndarray | None, n_threads: int) -> Points:
    """Wrap a checked matrix."""
    if isinstance(X, np.ndarray):
        return DensePoints(X, weights, n_threads)
    return SparsePoints(X, weights, n_threads)
