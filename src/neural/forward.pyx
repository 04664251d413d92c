"""Rows through trained layers, a block at a time, so that no layer's values leave the cache.

Many dense rows meet a padded copy of the weights in register tiles. A few rows, and sparse ones,
add up the rows of the weights where they lie, and skip those whose inputs are 0.
"""
from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from ..common.buffers cimport aligned_zeros
from ..common.matrix cimport Compressed, Matrix, compressed_of, matrix_of, row_of
from ..common.parallel cimport Job, ceil_div, round_up, threads_worth
from ..common.register_tile cimport HEIGHT
from ..common.simd cimport VECTOR_BYTES, aligned, load, splat, store, vec
from .activations cimport activated, activation_named
from .products cimport Factors, multiply

import numpy as np

cdef object empty = np.empty, asarray = np.asarray, ndarray = np.ndarray
cdef object SINGLE = np.dtype(np.float32), DOUBLE = np.dtype(np.float64)

cdef enum:
    FEW_ROWS = 5           # up to this many, padding the weights costs more than tiles save
    BLOCK_ROWS = 8 * HEIGHT
    TASK_WORK = 1 << 22    # multiply-adds


cdef struct Layer:
    const void* weights
    const void* biases
    Py_ssize_t depth, width, stride
    int activation
    bint tiled


cdef inline void add_four(
    const floating** rows, const floating* factors, Py_ssize_t width, floating* out,
) noexcept nogil:
    cdef Py_ssize_t j, c = 0, step = VECTOR_BYTES // sizeof(floating)
    cdef vec[floating] total
    cdef vec[floating] scales[4]
    cdef const floating* lines[4]
    for j in range(4):
        scales[j], lines[j] = splat(<floating>factors[j]), rows[j]
    while c + step <= width:
        total = load(out + c)
        for j in range(4):
            total = total + scales[j] * load(<floating*>lines[j] + c)
        store(out + c, total)
        c += step
    for c in range(c, min(width, c + step - 1)):
        for j in range(4):
            out[c] += factors[j] * lines[j][c]


cdef void add_rows(
    const Layer* layer, const floating* x, const int32_t* columns, Py_ssize_t n, floating* out,
) noexcept nogil:
    """Add x times the weights. Without `columns`, x has a value for each of their rows."""
    cdef const floating* weights = <const floating*>layer.weights
    cdef const floating* rows[4]
    cdef floating factors[4]
    cdef Py_ssize_t j, n_taken, r = 0
    while r < n:
        n_taken = 0
        while n_taken < 4 and r < n:
            rows[n_taken] = weights + (columns[r] if columns else r) * layer.stride
            factors[n_taken] = x[r]
            n_taken, r = n_taken + (x[r] != 0), r + 1
        for j in range(n_taken, 4):
            rows[j], factors[j] = weights, 0
        add_four(rows, factors, layer.width, out)


cdef class Forward(Job):
    cdef vector[Layer] layers
    cdef Matrix X, out
    cdef Compressed csr
    cdef bint sparse
    cdef Py_ssize_t stride, task_rows  # the stride of a block's values, in every layer

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t start = task * self.task_rows
        cdef Py_ssize_t stop = min(self.out.n_rows, start + self.task_rows)
        cdef Py_ssize_t height = min(<Py_ssize_t>BLOCK_ROWS, stop - start)
        cdef Py_ssize_t size = self.stride * (
            round_up(height, HEIGHT) if self.out.n_rows > FEW_ROWS else height)
        cdef vector[char] scratch
        scratch.resize(2 * size * (4 if self.X.single else 8) + VECTOR_BYTES)
        cdef char* room = aligned(scratch.data())
        while start < stop:
            if self.X.single:
                pass_block(self, start, min(height, stop - start), <float*>room, size)
            else:
                pass_block(self, start, min(height, stop - start), <double*>room, size)
            start += height
        return 0


cdef void pass_block(
    Forward job, Py_ssize_t start, Py_ssize_t n, floating* before, Py_ssize_t size,
) noexcept nogil:
    cdef floating* after = before + size
    cdef floating* values
    cdef const int32_t* columns
    cdef Py_ssize_t i, at, first, stride = job.stride
    cdef const Layer* layer = &job.layers[0]
    for i in range(0 if job.sparse else n):
        memcpy(before + i * stride, row_of(&job.X, start + i), layer.depth * sizeof(floating))
    for at in range(<Py_ssize_t>job.layers.size()):
        layer = &job.layers[at]
        if layer.tiled:
            multiply(Factors(before, stride, 1, layer.depth, layer.weights, after, layer.width,
                             layer.stride, stride), n, <floating>0)
        for i in range(0 if layer.tiled else n):
            memset(after + i * stride, 0, layer.width * sizeof(floating))
            if job.sparse and at == 0:
                first = job.csr.starts[start + i]
                values, columns = <floating*>job.X.data + first, job.csr.indices + first
                size = job.csr.starts[start + i + 1] - first
            else:
                values, columns, size = before + i * stride, <int32_t*>NULL, layer.depth
            add_rows(layer, values, columns, size, after + i * stride)
        for i in range(n):
            activate(layer, after + i * stride)
        before, after = after, before
    for i in range(n):
        memcpy(row_of(&job.out, start + i), before + i * stride, layer.width * sizeof(floating))


cdef inline void activate(const Layer* layer, floating* values) noexcept nogil:
    cdef floating* biases = <floating*>layer.biases
    cdef Py_ssize_t j, c = 0, step = VECTOR_BYTES // sizeof(floating), width = layer.width
    cdef int kind = layer.activation
    while c + step <= width:
        store(values + c, activated(kind, load(values + c) + load(biases + c)))
        c += step
    if c < width:
        for j in range(c, c + step):
            values[j] = values[j] + biases[j] if j < width else 0
        if kind:
            store(values + c, activated(kind, load(values + c)))


cdef inline Py_ssize_t padded_width(Py_ssize_t width, Py_ssize_t itemsize) noexcept:
    """An odd number of cache lines, so that a column fills every set of the cache."""
    return round_up(width, 64 // itemsize) | 64 // itemsize


cdef inline object in_precision(values, dtype):
    if type(values) is ndarray and values.dtype is dtype and values.flags.c_contiguous:
        return values
    return asarray(values, dtype, "C")


cdef object padded(weights):
    cdef Py_ssize_t stride = padded_width(weights.shape[1], weights.itemsize)
    copy = aligned_zeros(len(weights) * stride, weights.dtype).reshape(-1, stride)
    copy[:, : weights.shape[1]] = weights
    return copy


def forward(X, coefs, intercepts, activations, thread_count, n_jobs):
    """Return the last layer's values, worked out in the finer precision of X and the weights.

    `thread_count(n_jobs)` is called only if there is work for several threads.
    """
    cdef Forward job = Forward.__new__(Forward)
    cdef Py_ssize_t n = X.shape[0], width = X.shape[1], work = 16, widest = 0
    cdef Matrix weights, biases
    cdef Layer layer
    cdef list kept = []
    given = X.dtype
    dtype = SINGLE if given.itemsize == 4 and asarray(coefs[0]).dtype == SINGLE else DOUBLE
    job.sparse = not isinstance(X, ndarray)
    X = X if given is dtype else X.astype(dtype, copy=False)
    if job.sparse:
        job.csr = compressed_of(X)
    job.X = job.csr.values if job.sparse else matrix_of(X)
    if not len(coefs) == len(intercepts) == len(activations) > 0:
        raise ValueError("Each layer needs weights, biases and an activation.")
    for at in range(len(coefs)):
        coef, intercept = in_precision(coefs[at], dtype), in_precision(intercepts[at], dtype)
        weights, biases = matrix_of(coef), matrix_of(intercept)
        if weights.n_rows != width or not 0 < weights.n_columns == biases.n_rows * biases.n_columns:
            raise ValueError(f"The shapes of layer {at} do not match its input or its biases.")
        looks_up = job.sparse and at == 0
        layer.depth, layer.width, layer.biases = width, weights.n_columns, biases.data
        layer.tiled = n > FEW_ROWS and not looks_up
        layer.activation = activation_named(activations[at])
        if layer.tiled:
            coef = padded(coef.reshape(width, -1))
            weights = matrix_of(coef)
        layer.weights, layer.stride = weights.data, weights.n_columns
        job.layers.push_back(layer)
        kept.append((coef, intercept))
        work += (layer.width + 8) * (4 * X.nnz // n + 1 if looks_up else width)
        widest, width = max(widest, layer.width, 0 if looks_up else width), layer.width
    found = empty((n, width), dtype)
    job.out, job.stride = matrix_of(found), padded_width(widest, 4 if job.X.single else 8)
    cdef int n_threads = 1 if n <= HEIGHT else threads_worth(n * work / 8.0, thread_count(n_jobs))
    job.task_rows = min(round_up(ceil_div(TASK_WORK, work), BLOCK_ROWS), ceil_div(n, n_threads))
    job.launch(ceil_div(n, job.task_rows), n_threads)
    return found if given is dtype else found.astype(given, copy=False)
