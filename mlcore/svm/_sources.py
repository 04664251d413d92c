"""Where the dual solver gets kernel values: packed dense rows, or any function of two row sets."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from sklearn.utils import _safe_indexing

from mlcore._core.inputs import check_matrix
from mlcore._core.typing import Matrix
from mlcore._kernels.distance.panels import Panels
from mlcore.metrics._matrices import Formula, evaluate

#: Takes row numbers, an array of lines, and the line to write for each of those rows.
Fill = Callable[[np.ndarray, np.ndarray, np.ndarray], None]

_PART_VALUES = 2**18  # asked of a function at once
_CENTRE_ROWS = 65


class Source(Protocol):
    """The kernel matrix of the training rows, on demand."""

    dtype: np.dtype
    noise: float  # a bound on the typical rounding error of a value

    def against(self, columns: np.ndarray, n_threads: int) -> tuple[Fill, float]:
        """Return what writes lines with these columns, and the cycles that a value costs."""

    def precise(self) -> Source:
        """Return the same source in float64."""


def centre_of(X: np.ndarray) -> np.ndarray:
    """Return a typical value of each column, which that column holds, so shifts are exact."""
    sample = np.sort(X[:: max(1, len(X) // _CENTRE_ROWS)], axis=0)
    return sample[len(sample) // 2]


class DenseSource:
    """Tiles over X - centre, rounded to ``dtype``."""

    def __init__(self, formula: Formula, X: np.ndarray, centre: np.ndarray, dtype: type) -> None:
        self.formula, self.X, self.centre = formula, X, centre
        self.dtype: np.dtype = np.dtype(dtype)
        with np.errstate(all="ignore"):
            self.rows: np.ndarray = np.empty(X.shape, dtype)
            np.subtract(X, centre, out=self.rows, dtype=np.result_type(X, dtype))
            squares = np.einsum("ij,ij->i", self.rows, self.rows).max().astype(np.float64)
            reach = formula.gamma * squares
            if formula.curve == "decay":  # rounding a row moves it in proportion to its length
                size = 1 + np.sqrt(reach) / 4
            elif formula.curve == "sigmoid":
                size = 1 + reach
            else:
                size = formula.degree * (reach + abs(formula.coef0)) ** formula.degree
            representable = np.finfo(dtype).tiny ** 0.6 < squares < np.finfo(dtype).max / 8
            self.noise = float(np.finfo(dtype).eps * size) if representable else np.inf

    def against(self, columns: np.ndarray, n_threads: int) -> tuple[Fill, float]:
        panels = Panels(self.formula, self.rows, columns, n_threads)

        def fill(rows: np.ndarray, lines: np.ndarray, slots: np.ndarray) -> None:
            panels.fill(self.rows, rows, lines, slots, n_threads)

        return fill, panels.pair_cycles

    @cached_property
    def _precise(self) -> DenseSource:
        return DenseSource(self.formula, self.X, self.centre, np.float64)

    def precise(self) -> DenseSource:
        return self if self.dtype == np.float64 else self._precise


class FunctionSource:
    """Sparse rows, a precomputed matrix or a user's kernel.

    ``bind(columns, n_threads)`` returns a function from row numbers to their values.
    """

    dtype, noise = np.dtype(np.float64), 0.0

    def __init__(
        self, bind: Callable[[np.ndarray, int], Callable[[np.ndarray], np.ndarray]], cycles: float
    ) -> None:
        self.bind, self.cycles = bind, cycles

    def against(self, columns: np.ndarray, n_threads: int) -> tuple[Fill, float]:
        values_of, n = self.bind(columns, n_threads), len(columns)
        step = max(64, _PART_VALUES // n)

        def fill(rows: np.ndarray, lines: np.ndarray, slots: np.ndarray) -> None:
            for at in range(0, len(rows), step):
                lines[slots[at : at + step], :n] = values_of(rows[at : at + step])
            lines[slots, n:] = 0

        return fill, self.cycles

    def precise(self) -> FunctionSource:
        return self


def sparse_source(formula: Formula, X: Matrix) -> FunctionSource:
    """Return the source of a named kernel on float64 CSR rows."""

    def bind(columns: np.ndarray, n_threads: int) -> Callable[[np.ndarray], np.ndarray]:
        others = X[columns]  # the first matrix, since the second is inverted and should be small
        return lambda rows: evaluate(formula, others, X[rows], n_threads).T

    return FunctionSource(bind, 20 + X.size / X.shape[0] / 4)


def callable_source(kernel: Callable[..., Any], items: Any) -> FunctionSource:
    """Return the source of a user's kernel."""

    def bind(columns: np.ndarray, n_threads: int) -> Callable[[np.ndarray], np.ndarray]:
        others = _safe_indexing(items, columns)
        return lambda rows: call_kernel(kernel, _safe_indexing(items, rows), others)

    return FunctionSource(bind, 30)


def call_kernel(kernel: Callable[..., Any], A: Any, B: Any) -> np.ndarray:
    """Return a user's kernel of two sets of items, checked."""
    values = check_matrix(kernel(A, B), "the kernel's result")
    if values.shape != (expected := (length(A), length(B))):
        raise ValueError(
            f"The kernel returned shape {values.shape}; it must return {expected}, a value for "
            "each row of its first argument with each row of its second."
        )
    return values if isinstance(values, np.ndarray) else values.toarray()


def length(items: Any) -> int:
    """Count the rows of a matrix, or the items of a list."""
    return items.shape[0] if hasattr(items, "shape") else len(items)
