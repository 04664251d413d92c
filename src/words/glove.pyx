"""One epoch of GloVe (Pennington, Socher and Manning): minimises, over pairs of words i and j,

    sum of weight(count) (w[i] . c[j] + b[i] + d[j] - log count)^2 / 2.

The steps are AdaGrad's, with one accumulator for a whole vector: that halves the memory that a step
touches, and memory is what bounds it. Threads write without locks.
"""
from libc.math cimport sqrtf
from libc.stdint cimport int32_t

from ..common.parallel cimport Job, ceil_div
from ..common.simd cimport LANES, load, prefetch, splat, store, vec, vsum
from .rows cimport fetch_row

import numpy as np


cdef enum:
    TASK_PAIRS = 16384
    AHEAD = 6  # pairs between asking for a vector and using it
    # What is kept beside each vector: its bias, and the summed squared gradients of both.
    BIAS = 0
    BIAS_SQUARES = 1
    VECTOR_SQUARES = 2


cdef inline float descend(
    float* w, float* c, float* w_state, float* c_state, Py_ssize_t width, float per_size,
    float target, float weight, float rate,
) noexcept nogil:
    """Step on one ordered pair, and return its loss before the step."""
    cdef vec[float] x, y, dot = splat(<float>0), w_norm = dot, c_norm = dot
    cdef Py_ssize_t at = 0
    while at < width:
        x, y = load(w + at), load(c + at)
        dot, w_norm, c_norm = dot + x * y, w_norm + x * x, c_norm + y * y
        at += LANES
    cdef float error = vsum(dot) + w_state[BIAS] + c_state[BIAS] - target
    cdef float slope = weight * error, square = slope * slope, pull = -rate * slope
    w_state[VECTOR_SQUARES] += square * vsum(c_norm) * per_size
    c_state[VECTOR_SQUARES] += square * vsum(w_norm) * per_size
    w_state[BIAS_SQUARES] += square
    c_state[BIAS_SQUARES] += square
    w_state[BIAS] += pull / sqrtf(w_state[BIAS_SQUARES])
    c_state[BIAS] += pull / sqrtf(c_state[BIAS_SQUARES])
    cdef vec[float] w_pull = splat(pull / sqrtf(w_state[VECTOR_SQUARES]))
    cdef vec[float] c_pull = splat(pull / sqrtf(c_state[VECTOR_SQUARES]))
    at = 0
    while at < width:
        x, y = load(w + at), load(c + at)
        store(w + at, x + w_pull * y)
        store(c + at, y + c_pull * x)
        at += LANES
    return slope * error / 2


cdef class Trainer(Job):
    """Moves `vectors`, whose row i is w[i] and then c[i], each padded to whole vectors.

    A pair stands for both of its orders. `state[i]` starts with b[i], and has d[i] at 4.
    """

    cdef float[:, ::1] vectors
    cdef readonly float[:, ::1] state
    cdef const int32_t[:, ::1] pairs
    cdef const float[::1] targets, weights
    cdef float rate, per_size
    cdef double[::1] losses

    def __init__(self, vectors, size, pairs, targets, weights, rate):
        self.vectors, self.per_size, self.rate = vectors, 1 / size, rate
        self.pairs, self.targets, self.weights = pairs, targets, weights
        self.state = np.tile(np.float32([0, 1, 1, 0]), (len(vectors), 2))

    def epoch(self, int n_threads):
        """Go through the pairs in order, and return their summed loss."""
        self.losses = np.zeros(ceil_div(self.pairs.shape[0], TASK_PAIRS))
        self.launch(self.losses.shape[0], n_threads)
        return float(np.sum(self.losses))

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t at, side, i, j, width = self.vectors.shape[1] // 2
        cdef Py_ssize_t stop = min((task + 1) * TASK_PAIRS, self.pairs.shape[0])
        cdef double loss = 0
        for at in range(task * TASK_PAIRS, stop):
            for side in range(2):
                i = self.pairs[min(at + AHEAD, stop - 1), side]
                fetch_row(&self.vectors[i, 0], 2 * width)
                prefetch(&self.state[i, 0])
                i, j = self.pairs[at, side], self.pairs[at, 1 - side]
                if i != j or not side:
                    loss += descend(
                        &self.vectors[i, 0], &self.vectors[j, width], &self.state[i, 0],
                        &self.state[j, 4], width, self.per_size, self.targets[at],
                        self.weights[at], self.rate)
        self.losses[task] = loss
        return 0
