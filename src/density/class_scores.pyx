"""Each class's log probability of a row, as a sum over its columns, with a class in each lane.

A table has a line for each column or code, and in it the classes, padded.
"""
from libc.math cimport INFINITY, log
from libcpp.vector cimport vector

from ..common.buffers cimport aligned_zeros
from ..common.elementary cimport vexp
from ..common.lines cimport SparseRow
from ..common.matrix cimport Matrix, matrix_of, value_at
from ..common.parallel cimport Job, ceil_div, threads_worth
from ..common.register_tile cimport One, Three, Two
from ..common.simd cimport (
    DOUBLES, load, lowest_bit, not_above, splat, store, vec, vlargest, vmax, vmin, vsum, where_less,
)
from ..linear.rows cimport Rows, Table, doubles_of, pack_and_fetch, row_ahead, sparse_dots
from ..linear.tiles cimport Span

cdef enum:
    HEIGHT = 4  # rows that share each load of the table
    TASK_WORK = 1 << 19

cpdef enum Terms:
    PRODUCTS        # x * table
    COUNTS          # the same, and a negative x is a fault
    PRESENCES       # (x > threshold) * table
    SQUARES         # -(x - table)^2 * factors
    KNOWN_SQUARES   # the same, but nothing for a NaN
    CODES           # the line of table at starts[column] + x, or nothing if x is past its codes

cpdef enum Answer:
    JOINT, BEST, LOG_SHARES, SHARES

cdef double NEVER = -1e300  # the level of the lanes that pad


cdef class Scorer:
    """`levels` starts every row's sums. `extra` is the terms' factors, threshold or starts."""
    cdef object arrays
    cdef Terms terms
    cdef Py_ssize_t k, stride
    cdef const double* levels
    cdef const double* table
    cdef const double* factors
    cdef const Py_ssize_t[::1] starts
    cdef double threshold

    def __init__(self, Terms terms, levels, table, extra=None):
        self.terms, self.k = terms, len(levels)
        self.stride = self.k if self.k <= DOUBLES else ceil_div(self.k, DOUBLES) * DOUBLES
        self.arrays = []
        self.levels = self.padded(levels[:, None], NEVER)
        self.table = self.padded(table, 0)
        if terms == SQUARES or terms == KNOWN_SQUARES:
            self.factors = self.padded(extra, 0)
        elif terms == CODES:
            self.starts = extra
        elif terms == PRESENCES:
            self.threshold = extra

    cdef double* padded(self, by_class, double filler) except NULL:
        """With few classes a vector runs on into the next line, and the levels rule those out."""
        cdef Py_ssize_t size = by_class.shape[1] * self.stride
        flat = aligned_zeros(size + 8)
        if filler:
            flat[:] = filler
        flat[:size].reshape(-1, self.stride)[:, :self.k] = by_class.T
        self.arrays.append(flat)
        return doubles_of(flat)

    def answer(self, X, Answer answer, out, int n_threads):
        """Fill `out`, and return whether X's values were all allowed."""
        cdef Scoring job = Scoring.__new__(Scoring)
        cdef Rows rows = Rows(X, 0, False, None, n_threads)
        cdef Py_ssize_t n = rows.table.n_rows
        cdef double work = (rows.n_values + 30.0 * n) * (2 + self.stride)
        job.scorer, job.table, job.answer, job.sound = self, rows.table, answer, True
        if answer == BEST:
            job.best = out
        else:
            job.out = matrix_of(out)
        job.task_rows = HEIGHT * ceil_div(n, HEIGHT * (1 + <Py_ssize_t>(work / TASK_WORK)))
        n_threads = threads_worth(work / 4, n_threads)
        job.scratch.resize(n_threads)
        job.launch(ceil_div(n, job.task_rows), n_threads)
        return job.sound


cdef class Scoring(Job):
    cdef Scorer scorer
    cdef Table table
    cdef Answer answer
    cdef Matrix out
    cdef Py_ssize_t[::1] best
    cdef Py_ssize_t task_rows
    cdef bint sound
    cdef vector[vector[double]] scratch

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t r, n, at = task * self.task_rows, line = self.scorer.stride + 8
        cdef Py_ssize_t stop = min(self.table.n_rows, at + self.task_rows)
        self.scratch[thread].resize(HEIGHT * (line + self.table.width * (not self.table.sparse)))
        cdef double* sums = self.scratch[thread].data()
        cdef vector[double] values
        cdef bint sound = True
        while at < stop:
            n = min(<Py_ssize_t>HEIGHT, stop - at)
            for r in range(n if self.table.sparse else 0):
                sound &= score_sparse(self.scorer, &self.table, at + r, &values, sums + r * line)
            if not self.table.sparse:
                sound &= score_dense(
                    self.scorer, &self.table, at, n, sums + HEIGHT * line, sums, line)
            for r in range(n):
                finish(self, at + r, sums + r * line)
            at += n
        if not sound:
            self.sound = False
        return 0


cdef inline void add_tile(
    Span* span, Scorer scorer, bint squares, const double* rows, const Table* table,
    Py_ssize_t first, double* sums, Py_ssize_t line,
) noexcept nogil:
    cdef vec[double] totals[HEIGHT][3]
    cdef vec[double] x, gap, zero = splat(0.0)
    cdef const double* entries = scorer.table + first
    cdef const double* factors = scorer.factors + first
    cdef Py_ssize_t r, j, stride = scorer.stride
    cdef size_t v
    for r in range(HEIGHT):
        for v in range(sizeof(Span)):
            totals[r][v] = zero
    for j in range(table.n_columns):
        for r in range(HEIGHT):
            x = splat(rows[r * table.width + j])
            for v in range(sizeof(Span)):
                if squares:
                    gap = x - load(entries + j * stride + v * DOUBLES)
                    gap = gap * load(factors + j * stride + v * DOUBLES) * gap
                    totals[r][v] = totals[r][v] - vmax(gap, zero)
                else:
                    totals[r][v] = totals[r][v] + x * load(entries + j * stride + v * DOUBLES)
    for r in range(HEIGHT):
        for v in range(sizeof(Span)):
            store(sums + r * line + first + v * DOUBLES, totals[r][v])


cdef inline bint prepare(Scorer scorer, double* values, Py_ssize_t n) noexcept nogil:
    """Turn whole vectors of values into what multiplies the table; say if they are allowed."""
    cdef vec[double] x, zero = splat(0.0), least = zero, spoilt = zero
    cdef bint presences = scorer.terms == PRESENCES
    cdef Py_ssize_t v
    for v in range(n // DOUBLES):
        x = load(values + v * DOUBLES)
        least, spoilt = vmin(x, least), spoilt + (x - x)
        if presences:
            store(values + v * DOUBLES, where_less(splat(scorer.threshold), x, splat(1.0), zero))
    if scorer.terms == KNOWN_SQUARES:
        return True
    return vsum(spoilt) == 0 and (vsum(least) == 0 or scorer.terms not in (COUNTS, CODES))


cdef bint score_dense(
    Scorer scorer, const Table* table, Py_ssize_t top, Py_ssize_t n, double* rows, double* sums,
    Py_ssize_t line,
) noexcept nogil:
    cdef Py_ssize_t r, first = 0
    cdef bint sound, squares = scorer.terms == SQUARES or scorer.terms == KNOWN_SQUARES
    for r in range(n):
        pack_and_fetch(table, top + r, rows + r * table.width, row_ahead(table, top + r))
    sound = prepare(scorer, rows, n * table.width)
    if scorer.terms == CODES:
        for r in range(n):
            sound &= look_up(scorer, rows + r * table.width, table.n_columns, sums + r * line)
        return sound
    while first < scorer.stride:
        if scorer.stride - first <= DOUBLES and squares:
            add_tile(<One*>NULL, scorer, True, rows, table, first, sums, line)
        elif scorer.stride - first <= DOUBLES:
            add_tile(<One*>NULL, scorer, False, rows, table, first, sums, line)
        elif squares:
            add_tile(<Two*>NULL, scorer, True, rows, table, first, sums, line)
        elif scorer.stride - first <= 2 * DOUBLES:
            add_tile(<Two*>NULL, scorer, False, rows, table, first, sums, line)
        else:
            add_tile(<Three*>NULL, scorer, False, rows, table, first, sums, line)
            first += DOUBLES
        first += 2 * DOUBLES
    return sound


cdef inline bint look_up(
    Scorer scorer, const double* row, Py_ssize_t d, double* sums
) noexcept nogil:
    cdef const Py_ssize_t* starts = &scorer.starts[0]
    cdef vec[double] total
    cdef Py_ssize_t v, j
    cdef bint whole = True
    for v in range(ceil_div(scorer.stride, DOUBLES)):
        total = splat(0.0)
        for j in range(d):
            if 0 <= row[j] < starts[j + 1] - starts[j]:
                whole &= <Py_ssize_t>row[j] == row[j]
                total = total + load(
                    scorer.table + (starts[j] + <Py_ssize_t>row[j]) * scorer.stride + v * DOUBLES)
        store(sums + v * DOUBLES, total)
    return whole


cdef int score_sparse(
    Scorer scorer, const Table* table, Py_ssize_t i, vector[double]* values, double* sums
) except -1 nogil:
    cdef Py_ssize_t at, first = 0, start = table.csr.starts[i]
    cdef Py_ssize_t size = table.csr.starts[i + 1] - start
    if <Py_ssize_t>values.size() < size + DOUBLES:
        values.resize(2 * size + DOUBLES)
    cdef double* x = values.data()
    cdef Matrix stored = table.csr.values
    for at in range(size):
        x[at] = value_at(&stored, start + at)
    store(x + size, splat(0.0))
    cdef bint sound = prepare(scorer, x, size + DOUBLES - 1)
    cdef SparseRow row = SparseRow(x, table.csr.indices + start, size)
    while first < scorer.stride:
        if scorer.stride - first > 2 * DOUBLES:
            sparse_dots(<Three*>NULL, row, scorer.table + first, scorer.stride, sums + first)
        elif scorer.stride - first > DOUBLES:
            sparse_dots(<Two*>NULL, row, scorer.table + first, scorer.stride, sums + first)
        else:
            sparse_dots(<One*>NULL, row, scorer.table + first, scorer.stride, sums + first)
        first += 3 * DOUBLES
    return sound


cdef inline void finish(Scoring job, Py_ssize_t i, double* sums) noexcept nogil:
    cdef Py_ssize_t v, c, k = job.scorer.k, n_vectors = ceil_div(k, DOUBLES), best = 0
    cdef vec[double] x, top = splat(<double>-INFINITY), total = splat(0.0)
    cdef unsigned lanes
    cdef double shift = 0, factor = 1
    for v in range(n_vectors):
        x = load(job.scorer.levels + v * DOUBLES)
        x = where_less(splat(-1e299), x, x + load(sums + v * DOUBLES), splat(<double>-INFINITY))
        store(sums + v * DOUBLES, x)
        top = vmax(x, top)
    top = splat(vlargest(top))
    if job.answer == BEST:
        for v in range(n_vectors - 1, -1, -1):
            lanes = not_above(top, load(sums + v * DOUBLES))
            best = v * DOUBLES + lowest_bit(lanes | 1 << DOUBLES) if lanes else best
        job.best[i] = min(best, k - 1)
        return
    for v in range(0 if job.answer == JOINT else n_vectors):
        x = load(sums + v * DOUBLES) - top
        store(sums + v * DOUBLES, x)
        x = where_less(x, splat(-700.0), splat(0.0), vexp(vmax(x, splat(-700.0))))
        total = total + x
        if job.answer == SHARES:
            store(sums + v * DOUBLES, x)
    if job.answer == SHARES:
        factor = 1 / vsum(total)
    elif job.answer == LOG_SHARES:
        shift = log(<float>vsum(total) if job.out.single else vsum(total))  # as the shares round
    for c in range(k):
        if job.out.single:
            (<float*>job.out.data)[i * k + c] = sums[c] * factor - shift
        else:
            (<double*>job.out.data)[i * k + c] = sums[c] * factor - shift
