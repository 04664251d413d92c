"""Minibatch descent: the loop over batches, and the steps of SGD with momentum and of Adam.

A batch's objective is its weighted losses plus decay w^2 / 2 for each weight, over its total
weight. A subclass finds the gradient, and hands it row by row to `update`.
"""
from libc.math cimport pow, sqrt

from ..common.buffers cimport address_of, aligned_zeros
from ..common.parallel cimport round_up
from ..common.simd cimport LANES, load, splat, store, vabs, vec, vsqrt, where_less

import numpy as np


cdef enum:
    SUM, MOMENTUM, NESTEROV, ADAM

cdef float NEGLIGIBLE = 1e-15  # what decays is cut to 0 here, long before subnormals would slow it


def stride_of(Py_ssize_t width):
    """Return a row's padded length: an odd number of cache lines, so a column fills every set."""
    return round_up(width, 16) | 16


cdef inline vec[float] flushed(vec[float] x) noexcept nogil:
    return where_less(vabs(x), splat(NEGLIGIBLE), splat(<float>0), x)


cdef class Learner(Job):
    """Moves `layers`: (values, first, second, decay, width) each, in rows of stride_of(width + 1).

    `rule` is "adam", "momentum", "nesterov", or "sum", which only adds up gradients in `first`.
    """

    def __init__(self, layers, batch_size, n_threads, rule, momentum, beta_2, epsilon):
        cdef float[:, ::1] values, first, second
        cdef const float[::1] decay
        cdef Py_ssize_t at
        self.arrays, self.n_layers = [layers], len(layers)
        self.weights = <Weights*>self.own(len(layers) * sizeof(Weights), np.uint8)
        for at, (values, first, second, decay, width) in enumerate(layers):
            self.weights[at] = Weights(&values[0, 0], &first[0, 0], &second[0, 0], &decay[0],
                                       values.shape[0] - 1, width, values.shape[1])
        self.batch_size, self.n_threads = batch_size, n_threads
        self.rule = ("sum", "momentum", "nesterov", "adam").index(rule)
        self.momentum, self.beta_2, self.epsilon = momentum, beta_2, epsilon

    cdef void* own(self, object shape, object dtype=np.float32) except NULL:
        """Return zeros that start on a cache line and last as long as the learner."""
        self.arrays.append(aligned_zeros(np.prod(shape) + 64, dtype))
        return address_of(self.arrays[len(self.arrays) - 1])

    def use(self, X, targets, row_weights):
        """Set the data, which is read where it lies."""
        self.data = X, targets
        self.row_weights = np.zeros(0) if row_weights is None else row_weights
        self.read(X, targets)

    def run_rows(self, const int32_t[::1] rows, double rate, uint64_t seed):
        """Go through the rows in batches, only measuring if `rate` is 0. Return summed losses."""
        cdef Py_ssize_t i, start = 0
        cdef bint counted
        self.losses[:, :], self.learning = 0, rate > 0
        with nogil:
            while start < rows.shape[0]:
                self.batch, self.n_rows = &rows[start], min(self.batch_size, rows.shape[0] - start)
                self.seed, self.rate, self.batch_weight = seed + start, rate, 0
                for i in range(self.n_rows):
                    self.batch_weight += weight_of(self, self.batch[i])
                counted = self.learning and self.rule != SUM
                self.n_steps += counted
                if self.rule == SUM:
                    self.batch_weight = 1
                elif self.rule == ADAM and counted:
                    self.rate = (rate * sqrt(1 - pow(self.beta_2, <double>self.n_steps))
                                 / (1 - pow(self.momentum, <double>self.n_steps)))
                self.step()
                start += self.batch_size
        return np.sum(self.losses, axis=0)

    cdef int read(self, X, targets) except -1:
        raise NotImplementedError

    cdef void step(self) noexcept nogil:
        """Threads run twice: to find the batch's gradients, then, `updating`, to move weights."""
        self.updating = False
        self.share(self.n_threads)
        if self.learning:
            self.updating = True
            self.share(self.n_threads)

    cdef void update(self, Weights* layer, Py_ssize_t row, const float* gradient) noexcept nogil:
        cdef float* values = layer.values + row * layer.stride
        cdef float* first = layer.first + row * layer.stride
        cdef float* second = layer.second + row * layer.stride
        cdef vec[float] w, g, m, v, one = splat(<float>1), rate = splat(self.rate)
        cdef vec[float] keep = splat(self.momentum), keep_square = splat(self.beta_2)
        cdef vec[float] decay = splat(<float>(layer.decay[row] / self.batch_weight))
        cdef vec[float] epsilon = splat(self.epsilon)
        cdef Py_ssize_t c = 0, width = layer.width
        cdef int rule = self.rule
        while c < width:
            w, g, m = load(values + c), load(gradient + c), load(first + c)
            if rule == SUM:
                m = m + g
            elif rule == ADAM:
                g = flushed(g + decay * w)
                m = flushed(keep * m + (one - keep) * g)
                v = keep_square * load(second + c) + (one - keep_square) * g * g
                store(second + c, v + splat(NEGLIGIBLE * NEGLIGIBLE))
                w = flushed(w - rate * m / (vsqrt(v) + epsilon))
            else:
                g = rate * (g + decay * w)
                m = flushed(keep * m - g)
                w = flushed(w + (keep * m - g if rule == NESTEROV else m))
            store(values + c, w)
            store(first + c, m)
            c += LANES
