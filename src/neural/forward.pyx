"""A few dense rows through trained layers, in float64 and without a call of NumPy for each step."""
from cython cimport floating
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, matrix_of, value_at
from ..common.simd cimport LANES, load, load_doubles, splat, store, vec
from .activations cimport activated, activation_named

import numpy as np


cdef void add_products(
    const double* x, const floating* weights, Py_ssize_t depth, Py_ssize_t width, double* out,
) noexcept nogil:
    """Take four rows of weights at a time, and skip those whose inputs are 0."""
    cdef const floating* rows[4]
    cdef double factors[4]
    cdef vec[double] total
    cdef Py_ssize_t c, j, n, r = 0
    while r < depth:
        n = 0
        while n < 4 and r < depth:
            rows[n], factors[n] = weights + r * width, x[r]
            n, r = n + (x[r] != 0), r + 1
        for j in range(n, 4):
            rows[j], factors[j] = weights, 0
        c = 0
        while c + LANES // 2 <= width:
            total = load(out + c)
            for j in range(4):
                total = total + splat(factors[j]) * load_doubles(rows[j] + c)
            store(out + c, total)
            c += LANES // 2
        for c in range(c, width):
            for j in range(4):
                out[c] += factors[j] * rows[j][c]


def forward(X, list coefs, list intercepts, list activations):
    """Return the last layer's values. The arrays must be C-ordered floats of matching shapes."""
    cdef Matrix rows = matrix_of(X), weights, biases
    cdef vector[double] before, after
    cdef Py_ssize_t i, c, at, width
    cdef int kind
    found = np.empty((rows.n_rows, len(intercepts[len(intercepts) - 1])), X.dtype)
    cdef Matrix out = matrix_of(found)
    for i in range(rows.n_rows):
        width = rows.n_columns
        before.resize(width)
        for c in range(width):
            before[c] = value_at(&rows, i * width + c)
        for at in range(len(coefs)):
            weights, biases = matrix_of(coefs[at]), matrix_of(intercepts[at])
            if weights.n_rows != width or weights.n_columns != biases.n_rows:
                raise ValueError(f"The shapes of layer {at} do not match its input or its biases.")
            width, kind = weights.n_columns, activation_named(activations[at])
            after.assign(width + LANES, 0)
            for c in range(width):
                after[c] = value_at(&biases, c)
            if weights.single:
                add_products(&before[0], <float*>weights.data, weights.n_rows, width, &after[0])
            else:
                add_products(&before[0], <double*>weights.data, weights.n_rows, width, &after[0])
            c = 0
            while c < width:
                store(&after[c], activated(kind, load(&after[c])))
                c += LANES // 2
            before.swap(after)
        for c in range(width):
            if out.single:
                (<float*>out.data)[i * width + c] = before[c]
            else:
                (<double*>out.data)[i * width + c] = before[c]
    return found
