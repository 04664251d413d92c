"""Compute a distance or kernel matrix of checked rows, by the route that suits their shape."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.blas import share
from mlcore._core.memory import empty_result
from mlcore._core.typing import Matrix
from mlcore._kernels.distance.exact import row_lengths
from mlcore._kernels.distance.pairwise import fill_by_tiles, finish
from mlcore._kernels.distance.sparse import fill_sparse
from mlcore.metrics._metric import Metric

# From this width BLAS gains more, by its blocking and by symmetry, than a second pass costs.
_BLAS_COLUMNS = 128
# With fewer rows on one side, centring the other costs more than BLAS saves.
_BLAS_ROWS = 64
# With fewer, measuring pair by pair is quicker than packing panels.
_TILE_ROWS = 3
_BLOCK_VALUES = 2**17
# Beyond, float32 sums lose too many digits, and the 8-bit screen's could overflow.
MAX_TILE_COLUMNS = 60_000


class Formula(NamedTuple):
    """An entry is a curve of x, the metric between two rows; ``metric`` may also be "product".

    "line" is gamma x + coef0, "polynomial" that to the power ``degree``, "sigmoid" its tanh, and
    "decay" is exp(-gamma x).
    """

    metric: str
    p: float = 2
    curve: str = "line"
    gamma: float = 1
    coef0: float = 0
    degree: int = 1
    ceiling: float = np.inf  # of a line, which rounding could pass


def evaluate(formula: Formula, A: Matrix, B: Matrix, n_threads: int) -> np.ndarray:
    """Return the formula for every pair of rows. A and B have one dtype, and one kind."""
    out = empty_result((A.shape[0], B.shape[0]), A.dtype)
    few = min(out.shape) < _TILE_ROWS
    if not isinstance(A, np.ndarray):
        fill_sparse(formula, A, B, out, n_threads)
    elif formula.metric == "product" and (A.shape[1] >= _BLAS_COLUMNS or few):
        np.matmul(A, B.T, out=out)
        if formula != Formula("product"):
            finish(formula, A, B, out, n_threads)
    elif _suits_expansion(formula, A, out):
        _fill_by_expansion(formula, A, B, out, n_threads)
    elif few or A.shape[1] > MAX_TILE_COLUMNS:
        out.fill(np.nan)
        finish(formula, A, B, out, n_threads)
    else:
        fill_by_tiles(formula, A, B, out, n_threads)
    return out


def _suits_expansion(formula: Formula, A: np.ndarray, out: np.ndarray) -> bool:
    """float32 has too few digits to expand |a - b|^2, and its tiles are as fast as float64 BLAS."""
    squares = formula.metric in ("euclidean", "sqeuclidean") and A.dtype == np.float64
    return squares and A.shape[1] >= _BLAS_COLUMNS and min(out.shape) >= _BLAS_ROWS


@np.errstate(all="ignore")  # whatever overflows is recomputed
def _fill_by_expansion(
    formula: Formula, A: np.ndarray, B: np.ndarray, out: np.ndarray, n_threads: int
) -> None:
    centre = B[:: len(B) // _BLAS_ROWS].mean(axis=0)
    centred_A = A - centre
    centred_B = centred_A if B is A else B - centre
    A_squares, B_squares = (np.einsum("ij,ij->i", M, M) for M in (centred_A, centred_B))
    np.matmul(centred_A, centred_B.T, out=out)
    finish(formula, A, B, out, n_threads, A_squares, np.append(B_squares, np.ones(8)))


def directions(rows: Matrix, n_threads: int) -> tuple[Matrix, np.ndarray]:
    """Return the rows scaled to length 1, in float64, and which of them are zero and stay so."""
    lengths = row_lengths(rows, n_threads)
    zero = lengths == 0
    lengths[zero] = 1
    if isinstance(rows, np.ndarray):
        return rows / lengths[:, None], zero
    values = rows.data / np.repeat(lengths, np.diff(rows.indptr))
    return sp.csr_array((values, rows.indices, rows.indptr), rows.shape), zero


def _directions_about(centre: np.ndarray, rows: Any, n_threads: int) -> tuple[Matrix, np.ndarray]:
    """Return `directions` less the centre, in float32. Each block is rounded while it is cached."""
    out, zero = np.empty_like(rows), np.empty(len(rows), bool)
    step = 1 + _BLOCK_VALUES // rows.shape[1]

    def fill(at: int) -> None:
        unit, zero[at : at + step] = directions(rows[at : at + step], 1)
        out[at : at + step] = np.subtract(unit, centre, out=unit)

    share(fill, range(0, len(rows), step), n_threads)
    return out, zero


def _cosine_distances(A: Matrix, B: Matrix, n_threads: int) -> np.ndarray:
    """Half the squared distance between directions: unlike 1 - cos, it is accurate near 0."""
    if isinstance(A, np.ndarray) and A.dtype == np.float32:  # keep the digits in which rows differ
        centre = directions(B[:: 1 + len(B) // _BLAS_ROWS].copy(), 1)[0].mean(axis=0)
        place: Callable[..., tuple[Matrix, np.ndarray]] = partial(_directions_about, centre)
    else:
        place = directions
    unit_A, zero_A = place(A, n_threads)
    unit_B, zero_B = (unit_A, zero_A) if B is A else place(B, n_threads)
    unit_A, unit_B = (unit.astype(A.dtype, copy=False) for unit in (unit_A, unit_B))
    out = evaluate(Formula("sqeuclidean", gamma=0.5, ceiling=2), unit_A, unit_B, n_threads)
    out[zero_A] = ~zero_B
    out[:, zero_B.nonzero()[0]] = ~zero_A[:, None]
    return out


def call_on_pairs(
    function: Callable[[Any, Any], float], A: Matrix, B: Matrix, dtype: Any = None
) -> np.ndarray:
    """Return ``function`` of every pair of rows; of a symmetric matrix, half is computed."""
    out = empty_result((A.shape[0], B.shape[0]), dtype or (A.dtype if A.dtype == "f4" else float))
    rows_A, rows_B = (
        [M[[i]] for i in range(M.shape[0])] if sp.issparse(M) else list(M) for M in (A, B)
    )
    for i, a in enumerate(rows_A):
        first = i if B is A else 0
        for j, b in enumerate(rows_B[first:], first):
            out[i, j] = function(a, b)
        if B is A:
            out[i, :i] = out[:i, i]
    return out


def distance_matrix(metric: Metric, A: Matrix, B: Matrix, n_threads: int) -> np.ndarray:
    """Return the distance of every pair of rows, under a built-in metric."""
    if metric.name == "cosine":
        return _cosine_distances(A, B, n_threads)
    origin = metric.origin_of(A)
    A, B = metric.weigh(A, origin), metric.weigh(B, origin)
    return evaluate(Formula(metric.name, metric.p), A, B, n_threads)
