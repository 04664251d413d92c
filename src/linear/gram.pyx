"""The products of a matrix's columns with each other: summing them, and scaling the sums."""
from libc.math cimport sqrt

from ..common.lines cimport SparseRow, add_multiple, sparse_line
from ..common.matrix cimport row_of
from ..common.parallel cimport round_up
from ..common.register_tile cimport STRIP
from ..common.simd cimport DOUBLES, load, splat, store, vec
from .passes cimport Pass
from .rows cimport Rows, doubles_of, pack_row, source_row
from .tiles cimport Product, add_product

import numpy as np

cdef enum:
    GRAM_DEPTH = 96  # rows between updates of a Gram tile; a panel of them fits that cache


cdef class GramPass(Pass):
    cdef const double* weights
    cdef const double* extra
    cdef Py_ssize_t n_sets, n_extra, width

    cdef void add_block(
        self, Py_ssize_t start, Py_ssize_t n, double* scratch, double* sums,
    ) noexcept nogil:
        cdef Py_ssize_t r, k, j, width = self.width, d = self.table.n_columns
        cdef double* weighted = scratch + self.depth * width if self.weights else scratch
        cdef Product product = Product(weighted, scratch, sums, 1, width, n, width, NULL, NULL)
        cdef vec[double] weight
        if self.table.sparse:
            for k in range(self.n_sets):
                for r in range(start, start + n):
                    self.add_sparse_row(r, k, scratch, sums + k * width * width)
            return
        if not self.table.chosen:
            product.ahead = <const char*>row_of(&self.table.dense, start + n)
            product.last = <const char*>row_of(&self.table.dense, start + 2 * n)
        for r in range(n):
            pack_row(&self.table, start + r, scratch + r * width)
            for k in range(self.n_extra):
                scratch[r * width + d + 1 + k] = self.extra[k * self.table.n_rows + start + r]
        for k in range(self.n_sets):
            for r in range(n if self.weights else 0):
                weight = splat(self.weights[k * self.table.n_rows + start + r])
                j = r * width
                while j < (r + 1) * width:
                    store(weighted + j, weight * load(scratch + j))
                    j += DOUBLES
            product.out = sums + k * width * width
            add_product(&product, width, True)

    cdef void add_sparse_row(
        self, Py_ssize_t i, Py_ssize_t k, double* tail, double* sums,
    ) noexcept nogil:
        cdef SparseRow row = sparse_line(&self.table.csr, source_row(&self.table, i))
        cdef Py_ssize_t p, q, d = self.table.n_columns, n_tail = 1 + self.n_extra
        cdef double value, weight = self.weights[k * self.table.n_rows + i] if self.weights else 1
        cdef double* line
        tail[0] = self.table.one
        for p in range(self.n_extra):
            tail[1 + p] = self.extra[p * self.table.n_rows + i]
        for p in range(row.size):
            value, line = weight * row.values[p], sums + row.columns[p] * self.width
            for q in range(p, row.size):
                line[row.columns[q]] += value * row.values[q]
            add_multiple(line + d, value, tail, n_tail)
        for p in range(n_tail):
            add_multiple(sums + (d + p) * self.width + d, weight * tail[p], tail, n_tail)


def gram(Rows rows, weights=None, extra=None):
    """For each row of `weights`, return the weighted sum of v v'; v is z and then `extra`."""
    cdef GramPass job = GramPass.__new__(GramPass)
    job.table, job.depth = rows.table, GRAM_DEPTH
    job.weights, job.n_sets = doubles_of(weights), 1 if weights is None else len(weights)
    job.extra, job.n_extra = doubles_of(extra), 0 if extra is None else len(extra)
    cdef Py_ssize_t k, i, j, size = job.table.n_columns + 1 + job.n_extra
    cdef Py_ssize_t width = round_up(size, STRIP)
    job.width = width = width + 8 * (width % 64 == 0)  # or the rows would share a few cache sets
    cdef double per_row = (
        8 * (2.0 + rows.n_values / job.table.n_rows) ** 2 if job.table.sparse
        else width * (width / 2.0 + 8))
    sums = job.total(rows, job.n_sets * width * width, 2 * GRAM_DEPTH * width,
                     job.n_sets * per_row * job.table.n_rows).reshape(-1, width, width)
    result = np.empty((job.n_sets, size, size))
    cdef double[:, :, ::1] upper = sums, out = result
    for k in range(job.n_sets):
        for i in range(size):
            for j in range(i, size):
                out[k, i, j] = out[k, j, i] = upper[k, i, j]
    return result


def unit_diagonal(const double[:, :] matrix, double ridge):
    """Scale matrix + ridge I to a unit diagonal; return it, the scales and their inverses, or 0."""
    cdef Py_ssize_t i, j, n = matrix.shape[0]
    scaled, scales, inverses = np.empty((n, n)), np.empty(n), np.empty(n)
    cdef double* out = doubles_of(scaled)
    cdef double* scale = doubles_of(scales)
    cdef double* inverse = doubles_of(inverses)
    for i in range(n):
        scale[i] = sqrt(max(matrix[i, i] + ridge, 0.0))
        inverse[i] = 1 / scale[i] if scale[i] > 0 else 0
    for i in range(n):
        for j in range(n):
            out[i * n + j] = matrix[i, j] * inverse[j] * inverse[i]
        out[i * n + i] = 1
    return scaled, scales, inverses
