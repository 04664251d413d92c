"""The input gate's passes: look for NaN and infinity, copy, reorder, and check sparse indices."""
from cpython.buffer cimport (
    PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer,
)
from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from .matrix cimport Compressed, Matrix, compressed_of, interleave, matrix_of, row_of
from .parallel cimport Job, ceil_div, threads_worth
from .simd cimport VECTOR_BYTES, load, splat, vec, vsum

import numpy as np

cdef object SINGLE = np.dtype(np.float32), DOUBLE = np.dtype(np.float64)

cdef enum:
    SMALL_BYTES = 1 << 18  # checked before a second thread could start
    TASK_BYTES = 1 << 21   # one huge page, so that two threads never wait on the same fault
    PIECE_BYTES = 1 << 14  # copied, then checked while it is still in the first cache
    BLOCK_ROWS = 128       # transposed at a time


cdef bint is_finite(const floating* x, Py_ssize_t n) noexcept nogil:
    """x - x is 0 for a finite x and NaN otherwise, and NaN survives a sum."""
    cdef Py_ssize_t i = 0, step = VECTOR_BYTES // sizeof(floating)
    cdef vec[floating] even = splat(<floating>0), odd = even
    while i + 2 * step <= n:
        even = even + (load(x + i) - load(x + i))
        odd = odd + (load(x + i + step) - load(x + i + step))
        i += 2 * step
    cdef floating total = vsum(even + odd)
    for i in range(i, n):
        total += x[i] - x[i]
    return total == 0


cdef class FiniteCheck(Job):
    cdef const char* source
    cdef char* copy
    cdef Py_ssize_t n_bytes
    cdef bint single, finite

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t size, at = task * TASK_BYTES, stop = min(self.n_bytes, at + TASK_BYTES)
        while at < stop:
            size = min(<Py_ssize_t>PIECE_BYTES, stop - at)
            if self.copy:
                memcpy(self.copy + at, self.source + at, size)
            if not (is_finite(<const float*>(self.source + at), size // 4) if self.single
                    else is_finite(<const double*>(self.source + at), size // 8)):
                self.finite = False
            at += size
        return 0


def all_finite(values, int n_threads=1, copy_to=None):
    """Say whether a contiguous float32 or float64 array is finite; also fill `copy_to` if given."""
    cdef Matrix source = matrix_of(values)
    cdef FiniteCheck job = FiniteCheck.__new__(FiniteCheck)
    job.source, job.single, job.finite = <const char*>source.data, source.single, True
    job.n_bytes = source.n_rows * source.n_columns * (4 if source.single else 8)
    if copy_to is not None:
        job.copy = <char*>matrix_of(copy_to).data
    job.launch(ceil_div(job.n_bytes, TASK_BYTES), threads_worth(job.n_bytes / 16, n_threads))
    return job.finite


def is_small_and_ready(X, Py_ssize_t width, bint finite):
    """Say whether an array is a few rows of this width that kernels can read in place."""
    cdef Py_buffer view
    dtype = X.dtype
    if dtype is not DOUBLE and dtype is not SINGLE:
        return False
    PyObject_GetBuffer(X, &view, PyBUF_STRIDES)
    cdef bint ready = (
        view.ndim == 2 and view.shape[1] == width and 0 < view.len <= SMALL_BYTES
        and <size_t>view.buf % view.itemsize == 0 and PyBuffer_IsContiguous(&view, b"C"))
    if ready and finite:
        ready = (is_finite(<const float*>view.buf, view.len // 4) if dtype is SINGLE
                 else is_finite(<const double*>view.buf, view.len // 8))
    PyBuffer_Release(&view)
    return ready


cdef class Transposing(Job):
    cdef Matrix columns, rows
    cdef Py_ssize_t task_rows

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t n, at = task * self.task_rows, step = self.rows.n_rows
        cdef Py_ssize_t d = self.rows.n_columns, stop = min(step, at + self.task_rows)
        cdef void* rows
        while at < stop:
            n = min(<Py_ssize_t>BLOCK_ROWS, stop - at)
            rows = row_of(&self.rows, at)
            if self.rows.single:
                interleave(<float*>self.columns.data + at, step, n, d, <float*>rows)
            else:
                interleave(<double*>self.columns.data + at, step, n, d, <double*>rows)
            at += n
        return 0


def transpose_into(columns, rows, int n_threads):
    """Fill `rows` with the transpose of `columns`. Both are C-ordered, of one float dtype."""
    cdef Transposing job = Transposing.__new__(Transposing)
    job.columns, job.rows = matrix_of(columns), matrix_of(rows)
    n_threads = threads_worth(rows.size, n_threads)
    job.task_rows = min(ceil_div(job.rows.n_rows, n_threads),
                        BLOCK_ROWS + TASK_BYTES // (rows.nbytes // len(rows)))
    job.launch(ceil_div(job.rows.n_rows, job.task_rows), n_threads)


def picked_lines(X, const Py_ssize_t[::1] lines):
    """Return the values, indices and starts of some lines of a compressed matrix."""
    cdef Compressed source = compressed_of(X)
    cdef Py_ssize_t i, at, size, n = lines.shape[0]
    cdef Py_ssize_t[::1] ends = np.zeros(n + 1, np.intp)
    for i in range(n):
        ends[i + 1] = ends[i] + source.starts[lines[i] + 1] - source.starts[lines[i]]
    if ends[n] > 0x7FFFFFFF:
        raise ValueError(f"{n:,} rows of this sparse matrix hold too many values. Take fewer.")
    values = np.empty(ends[n], SINGLE if source.values.single else DOUBLE)
    cdef Matrix out = matrix_of(values)
    cdef int32_t[::1] indices = np.empty(ends[n], np.int32)
    with nogil:
        for i in range(n):
            at, size = source.starts[lines[i]], ends[i + 1] - ends[i]
            if size:
                memcpy(&indices[ends[i]], source.indices + at, 4 * size)
                memcpy(row_of(&out, ends[i]), row_of(&source.values, at),
                       (4 if out.single else 8) * size)
    return values, indices.base, ends.base.astype(np.int32)


cdef class OrderCheck(Job):
    cdef const int32_t[::1] indices, starts
    cdef Py_ssize_t task_lines
    cdef int32_t width
    cdef bint canonical, ordered

    cdef int count_falls(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Count where indices fail to rise within a line, or return -1 if any is out of range."""
        cdef const int32_t* indices = &self.indices[0]
        cdef const int32_t* starts = &self.starts[0]
        cdef Py_ssize_t i, at, low = starts[first], high = starts[last]
        cdef int n_falls = 0, wrong = 0
        cdef unsigned width = self.width
        if not 0 <= low <= high <= self.indices.shape[0]:
            return -1
        for i in range(first + 1, last):
            at = starts[i]
            if not starts[i - 1] <= at <= high:
                return -1
            if starts[i - 1] < at < high:
                n_falls -= indices[at] <= indices[at - 1]
        for at in range(low + 1, high):  # across lines, which takes no branch for each
            n_falls += indices[at] <= indices[at - 1]
            wrong |= <unsigned>indices[at] >= width
        return -1 if wrong or (low < high and <unsigned>indices[low] >= width) else n_falls

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t at, first = task * self.task_lines
        cdef Py_ssize_t last = min(self.starts.shape[0] - 1, first + self.task_lines)
        cdef int i, n_falls = self.count_falls(first, last) if first < last else 0
        cdef int wrong = n_falls < 0 or (n_falls and self.ordered)
        cdef const int32_t* indices = &self.indices[0]
        cdef vector[int32_t] last_line
        if n_falls and not wrong:
            last_line.resize(self.width, -1)
            for i in range(first, last):
                for at in range(self.starts[i], self.starts[i + 1]):
                    wrong |= last_line[indices[at]] == i
                    last_line[indices[at]] = i
        if wrong:
            self.canonical = False
        return 0


def is_canonical(indices, starts, int32_t width, bint ordered, int n_threads):
    """Say whether each line has distinct 32-bit indices below `width`, rising if `ordered`."""
    cdef OrderCheck job = OrderCheck.__new__(OrderCheck)
    job.indices, job.starts, job.width, job.canonical = indices, starts, width, True
    job.ordered = ordered or width > 8 * len(indices)  # then marking columns would cost too much
    n_threads = threads_worth(len(indices) / 2, n_threads)
    job.task_lines = ceil_div(len(starts), n_threads)
    job.launch(n_threads, n_threads)
    return job.canonical
