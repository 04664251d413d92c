"""Contiguous copies of a design's columns, made as working sets ask for them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from mlcore._kernels.linear.rows import SparseColumns
from mlcore.linear_model._design import Design


class ColumnStore:
    """``values`` has a line for each column so far. The column after the last is all ones."""

    values: Any

    def __init__(self, design: Design) -> None:
        self._design, self._size = design, 0
        self._places = np.full(design.n_columns + 1, -1, np.int32)

    def lines_of(self, columns: np.ndarray) -> np.ndarray:
        """Copy the columns that are new, and return the line of each."""
        new = np.unique(columns[self._places[columns] < 0]).astype(np.intp)
        if len(new):
            self._append(new[new < self._design.n_columns], self._size, self._size + len(new))
            self._places[new] = self._size + np.arange(len(new))
            self._size += len(new)
        return self._places[columns]

    def _append(self, columns: np.ndarray, start: int, stop: int) -> None:
        """Fill these lines with the columns, and then with ones."""
        raise NotImplementedError


class DenseStore(ColumnStore):
    """The lines are the rows of an array, and have their ``means`` taken off."""

    def __init__(self, design: Design, means: np.ndarray) -> None:
        super().__init__(design)
        self._means = means
        self.values = self._space = np.empty((0, design.n_rows))

    def _append(self, columns: np.ndarray, start: int, stop: int) -> None:
        design, end = self._design, start + len(columns)
        if stop > len(self._space):
            self._space = np.empty((min(4 * stop, design.n_columns + 1), design.n_rows))
            self._space[:start] = self.values
        if len(columns):
            design.rows.copy_columns(columns, self._means[columns], self._space[start:end])
        self._space[end:stop], self.values = 1, self._space[:stop]


class SparseStore(ColumnStore):
    """The lines are the columns of a CSC matrix. There is room for all; unused pages are free."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        X = design.sparse_rows()
        self._source, room = SparseColumns(X, design.n_threads), X.nnz + design.n_rows
        self._data, self._rows = np.empty(room), np.empty(room, np.int32)
        self._starts = np.zeros(design.n_columns + 2, np.int32)

    def _append(self, columns: np.ndarray, start: int, stop: int) -> None:
        starts, n, end = self._starts, self._design.n_rows, start + len(columns)
        sizes = self._source.counts[:, columns].sum(axis=0)
        starts[start + 1 : end + 1] = starts[start] + sizes.cumsum()
        if len(columns):
            self._source.copy(columns, starts[start:end], self._data, self._rows)
        if stop > end:
            starts[stop] = starts[end] + n
            ones = slice(starts[end], starts[stop])
            self._data[ones], self._rows[ones] = 1, np.arange(n)
        # Set after the constructor, which would copy arrays that are mostly spare room.
        self.values = found = sp.csc_array((n, stop))
        found.data, found.indices = self._data[: starts[stop]], self._rows[: starts[stop]]
        found.indptr = starts[: stop + 1]
