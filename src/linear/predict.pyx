"""X w' + b, summed in float64 from the model's own arrays, so that nothing has to be cached.

A row's sums do not depend on the other rows. A value that is not finite spoils its row's scores,
which spares a separate pass to look for one.
"""
from cython cimport floating
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.matrix cimport (
    Compressed, Matrix, compressed_of, interleave, matrix_of, row_of, value_at,
)
from ..common.parallel cimport Job, ceil_div, threads_worth
from ..common.simd cimport load_doubles, splat, vec, vsum
from .tiles cimport DOUBLES, One, Span, Three

import numpy as np

ctypedef fused weight:
    float
    double

cdef enum:
    TASK_WORK = 200_000  # multiply-adds
    BLOCK_ROWS = 64      # of a matrix in Fortran order, put in row order at a time


cdef inline void dense_dots(
    Span* span, const floating* x, const weight* w, Py_ssize_t d, double* out,
) noexcept nogil:
    cdef vec[double] even[3]
    cdef vec[double] odd[3]
    cdef Py_ssize_t i, j = 0
    cdef size_t k
    for k in range(sizeof(Span)):
        even[k] = odd[k] = splat(<double>0)
    while j + 2 * DOUBLES <= d:
        for k in range(sizeof(Span)):
            even[k] = even[k] + load_doubles(x + j) * load_doubles(w + k * d + j)
            odd[k] = odd[k] + load_doubles(x + j + DOUBLES) * load_doubles(w + k * d + j + DOUBLES)
        j += 2 * DOUBLES
    if j + DOUBLES <= d:
        for k in range(sizeof(Span)):
            even[k] = even[k] + load_doubles(x + j) * load_doubles(w + k * d + j)
        j += DOUBLES
    for k in range(sizeof(Span)):
        out[k] = vsum(even[k] + odd[k])
    for i in range(j, min(d, j + DOUBLES - 1)):
        for k in range(sizeof(Span)):
            out[k] += <double>x[i] * w[k * d + i]


cdef class Scoring(Job):
    cdef Matrix X, coef, intercept, out
    cdef Compressed csr
    cdef bint sparse, by_column, finite
    cdef Py_ssize_t span
    cdef Py_ssize_t* best

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t start = task * self.span, stop = min(self.out.n_rows, start + self.span)
        cdef Py_ssize_t n, d = self.coef.n_columns
        cdef vector[double] block
        cdef void* rows = self.X.data
        block.resize(BLOCK_ROWS * d * self.by_column)
        while start < stop:
            n = min(stop - start, <Py_ssize_t>BLOCK_ROWS) if self.by_column else stop - start
            if self.by_column:
                rows = block.data()
                if self.X.single:
                    interleave(<float*>self.X.data + start, self.out.n_rows, n, d, <float*>rows)
                else:
                    interleave(<double*>self.X.data + start, self.out.n_rows, n, d, <double*>rows)
            elif not self.sparse:
                rows = row_of(&self.X, start)
            if self.X.single and self.coef.single:
                score_rows(self, <float*>rows, <float*>self.coef.data, start, start + n)
            elif self.X.single:
                score_rows(self, <float*>rows, <double*>self.coef.data, start, start + n)
            elif self.coef.single:
                score_rows(self, <double*>rows, <float*>self.coef.data, start, start + n)
            else:
                score_rows(self, <double*>rows, <double*>self.coef.data, start, start + n)
            start += n
        return 0


cdef inline void sparse_dots(
    Span* span, const floating* x, const int32_t* columns, Py_ssize_t size,
    const weight* w, Py_ssize_t d, double* out,
) noexcept nogil:
    cdef double[3] sums = [0, 0, 0]
    cdef Py_ssize_t p
    cdef size_t k
    for p in range(size):
        for k in range(sizeof(Span)):
            sums[k] += <double>x[p] * w[k * d + columns[p]]
    for k in range(sizeof(Span)):
        out[k] = sums[k]


cdef void score_rows(
    Scoring job, const floating* X, const weight* w, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    cdef Py_ssize_t i, k, at, size, best, K = job.out.n_columns, d = job.coef.n_columns
    cdef double[3] found
    cdef double score, top, check = 0
    cdef const int32_t* columns
    cdef bint three
    for i in range(start, stop):
        top, best = 0, 0
        for k in range(K):
            three = k < K - K % 3
            if three and k % 3:
                pass
            elif job.sparse:
                at = job.csr.starts[i]
                size, columns = job.csr.starts[i + 1] - at, job.csr.indices + at
                if three:
                    sparse_dots(<Three*>NULL, X + at, columns, size, w + k * d, d, found)
                else:
                    sparse_dots(<One*>NULL, X + at, columns, size, w + k * d, d, found)
            elif three:
                dense_dots(<Three*>NULL, X + (i - start) * d, w + k * d, d, found)
            else:
                dense_dots(<One*>NULL, X + (i - start) * d, w + k * d, d, found)
            score = found[k % 3 if three else 0] + value_at(&job.intercept, k)
            check += score - score
            if job.best:
                best = k if score > top else best
                top = score if score > top or k == 0 else top
            elif job.out.single:
                (<float*>row_of(&job.out, i))[k] = <float>score
            else:
                (<double*>row_of(&job.out, i))[k] = score
        if job.best:
            job.best[i] = top > 0 if K == 1 else best
    if check != 0:
        job.finite = False


cdef object floats(values):
    array = np.asarray(values, order="C")
    return array if array.dtype.char in "fd" and array.dtype.isnative else array.astype(float)


def linear_scores(X, coef, intercept, bint classify, thread_count):
    """Return each row's scores, or the number of its class, and whether all scores were finite.

    `thread_count` is called only if there is work for several threads.
    """
    cdef Scoring job = Scoring.__new__(Scoring)
    cdef Py_ssize_t n = X.shape[0], d = X.shape[1]
    cdef Py_ssize_t[::1] best
    cdef double shared
    coef = floats(coef)
    job.coef, job.sparse, job.finite = matrix_of(coef), not isinstance(X, np.ndarray), True
    if coef.ndim == 1:
        job.coef.n_rows, job.coef.n_columns = 1, job.coef.n_rows
    cdef Py_ssize_t K = job.coef.n_rows
    if K == 1 and isinstance(intercept, float):
        shared = intercept
        job.intercept = Matrix(&shared, 1, 1, False)
    else:
        intercept = floats(intercept)
        intercept = intercept if intercept.ndim == 1 else np.full(K, intercept)
        job.intercept = matrix_of(intercept)
    if job.coef.n_columns != d or job.intercept.n_rows != K:
        raise ValueError(f"coef_ of shape {coef.shape} and intercept_ of shape "
                         f"{np.shape(intercept)} do not fit X, which has {d} features.")
    if job.sparse:
        job.csr = compressed_of(X)
    job.by_column = not job.sparse and n > 1 and not X.flags.c_contiguous
    job.X = job.csr.values if job.sparse else matrix_of(X.T if job.by_column else X)
    if classify:
        best = out = np.empty(n, np.intp)
        job.best = &best[0]
    else:
        out = np.empty([n] if coef.ndim == 1 else [n, K],
                       np.float32 if job.X.single and job.coef.single else np.float64)
        job.out = matrix_of(out)
    job.out.n_rows, job.out.n_columns = n, K
    cdef Py_ssize_t work = K * (job.X.n_rows * job.X.n_columns * (4 if job.sparse else 1) + 16 * n)
    cdef Py_ssize_t n_tasks = min(n, ceil_div(work, TASK_WORK))
    job.span = ceil_div(n, max(1, n_tasks))
    job.launch(n_tasks, threads_worth(work / 4.0, thread_count(None)) if n_tasks > 1 else 1)
    return out, job.finite
