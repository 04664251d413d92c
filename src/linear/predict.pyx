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
from ..common.register_tile cimport One, Three, Two
from ..common.simd cimport DOUBLES, load_doubles, splat, vec, vsum
from .tiles cimport Span

import numpy as np

ctypedef fused weight:
    float
    double

cdef enum:
    TASK_WORK = 200_000  # multiply-adds
    BLOCK_ROWS = 64      # scored, or put in row order, at a time
    BLOCK_VALUES = 2048  # of a block's rows, which stay in the first cache for all the outputs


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
        out[k * BLOCK_ROWS] = vsum(even[k] + odd[k])
    for i in range(j, min(d, j + DOUBLES - 1)):
        for k in range(sizeof(Span)):
            out[k * BLOCK_ROWS] += <double>x[i] * w[k * d + i]


cdef class Scoring(Job):
    cdef Matrix X, coef, intercept, out
    cdef Compressed csr
    cdef bint sparse, by_column, finite
    cdef Py_ssize_t span, depth  # the rows of a task, and of a block
    cdef Py_ssize_t* best

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t start = task * self.span, stop = min(self.out.n_rows, start + self.span)
        cdef Py_ssize_t n, d = self.coef.n_columns
        cdef vector[double] block
        cdef void* rows = self.X.data
        block.resize(self.depth * d * self.by_column)
        while start < stop:
            n = min(stop - start, self.depth)
            if self.by_column:
                rows = block.data()
                if self.X.single:
                    interleave(<float*>self.X.data + start, self.out.n_rows, n, d, <float*>rows)
                else:
                    interleave(<double*>self.X.data + start, self.out.n_rows, n, d, <double*>rows)
            elif not self.sparse:
                rows = row_of(&self.X, start)
            if self.X.single and self.coef.single:
                score_rows(self, <float*>rows, <float*>self.coef.data, start, n)
            elif self.X.single:
                score_rows(self, <float*>rows, <double*>self.coef.data, start, n)
            elif self.coef.single:
                score_rows(self, <double*>rows, <float*>self.coef.data, start, n)
            else:
                score_rows(self, <double*>rows, <double*>self.coef.data, start, n)
            start += n
        return 0


cdef inline void sparse_dots(
    Span* span, const floating* x, const int32_t* columns, Py_ssize_t size,
    const weight* w, Py_ssize_t d, double* out,
) noexcept nogil:
    cdef double[3] even = [0, 0, 0], odd = [0, 0, 0]
    cdef Py_ssize_t p = 0
    cdef size_t k
    while p + 2 <= size:
        for k in range(sizeof(Span)):
            even[k] += <double>x[p] * w[k * d + columns[p]]
            odd[k] += <double>x[p + 1] * w[k * d + columns[p + 1]]
        p += 2
    for k in range(sizeof(Span)):
        if size:  # the last value, times 0 unless it is left over: a branch would be mispredicted
            even[k] += <double>x[size - 1] * (size - p) * w[k * d + columns[size - 1]]
        out[k * BLOCK_ROWS] = even[k] + odd[k]


cdef inline void block_dots(
    Span* span, Scoring job, const floating* X, const weight* w, Py_ssize_t start, Py_ssize_t n,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t i, at, d = job.coef.n_columns
    cdef const int32_t* starts = job.csr.starts
    cdef const int32_t* columns = job.csr.indices
    for i in range(n if job.sparse else 0):
        at = starts[start + i]
        sparse_dots(span, X + at, columns + at, starts[start + i + 1] - at, w, d, out + i)
    for i in range(0 if job.sparse else n):
        dense_dots(span, X + i * d, w, d, out + i)


cdef void score_rows(
    Scoring job, const floating* X, const weight* w, Py_ssize_t start, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t k, K = job.out.n_columns, d = job.coef.n_columns
    cdef double[3 * BLOCK_ROWS] dots
    cdef double[BLOCK_ROWS] tops
    for k in range(K):
        if k % 3:
            pass
        elif K - k > 2:
            block_dots(<Three*>NULL, job, X, w + k * d, start, n, dots)
        elif K - k == 2:
            block_dots(<Two*>NULL, job, X, w + k * d, start, n, dots)
        else:
            block_dots(<One*>NULL, job, X, w + k * d, start, n, dots)
        deliver(job, k, start, n, &dots[k % 3 * BLOCK_ROWS], tops)


cdef void deliver(
    Scoring job, Py_ssize_t k, Py_ssize_t start, Py_ssize_t n, double* scores, double* tops,
) noexcept nogil:
    """Add output k's intercept. Write the scores, or keep each row's highest and its class."""
    cdef Py_ssize_t i, K = job.out.n_columns, spoilt = 0
    cdef double intercept = value_at(&job.intercept, k)
    cdef Py_ssize_t* best = job.best
    cdef void* out = job.out.data
    for i in range(n):
        scores[i] += intercept
        spoilt |= scores[i] - scores[i] != 0
    if spoilt:
        job.finite = False
    if best and k == 0:
        for i in range(n):
            tops[i], best[start + i] = scores[i], (K == 1) & (scores[i] > 0)
    elif best:
        for i in range(n):
            best[start + i] += (k - best[start + i]) & -<Py_ssize_t>(scores[i] > tops[i])
            tops[i] = max(tops[i], scores[i])
    elif job.out.single:
        for i in range(n):
            (<float*>out)[(start + i) * K + k] = <float>scores[i]
    else:
        for i in range(n):
            (<double*>out)[(start + i) * K + k] = scores[i]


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
    job.depth = BLOCK_ROWS if job.by_column or K <= 3 else max(1, min(
        <Py_ssize_t>BLOCK_ROWS, BLOCK_VALUES * n // (1 + job.X.n_rows * job.X.n_columns)))
    job.span = ceil_div(n, max(1, n_tasks))
    job.launch(n_tasks, threads_worth(work / 4.0, thread_count(None)) if n_tasks > 1 else 1)
    return out, job.finite
