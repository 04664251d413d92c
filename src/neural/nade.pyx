"""The gradient of NADE (Larochelle and Murray), which gives bit d the probability

    sigmoid(V[d] . h + b[d]),  where h = sigmoid(c + the sum of W[j] over the set bits j < d).

Layer 0 holds W and then c. Row d of layer 1 holds V[d] and then b[d], which meets a 1 after h. The
hidden units change only after a set bit, so a row costs one pass over the weights each way.
"""
from libc.string cimport memcpy, memset

from ..common.losses cimport logistic_gradient, logistic_value
from ..common.matrix cimport matrix_of, value_at
from ..common.parallel cimport threads_worth
from ..common.simd cimport LANES, load, splat, store, vec, vsum
from .activations cimport SIGMOID, activated, slope_at
from .learner cimport Learner, Weights, weight_of
from .products cimport add_scaled

import numpy as np


cdef enum:
    PARTS = 4  # of a batch, each with its own gradient, whatever the number of threads


cdef class Nade(Learner):
    """Both layers have the width of h plus one. X holds zeros and ones."""

    cdef float* scratch
    cdef Py_ssize_t size

    cdef int read(self, X, targets) except -1:
        self.dense = matrix_of(X)
        if not self.scratch:
            self.size = (self.weights[0].n_inputs + 2) * self.weights[0].stride
            self.scratch = <float*>self.own((PARTS, 4, self.size))
            self.n_threads = threads_worth(self.size * self.batch_size, min(PARTS, self.n_threads))
            self.losses = np.zeros((PARTS, 16))
        return 0

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t part, i, at, n = self.weights[0].n_inputs + 1
        cdef float* total
        if not self.updating:
            for part in range(PARTS * task // self.n_threads, PARTS * (task + 1) // self.n_threads):
                total = self.scratch + 4 * part * self.size
                memset(total, 0, 2 * self.size * sizeof(float))
                for i in range(self.n_rows * part // PARTS, self.n_rows * (part + 1) // PARTS):
                    self.losses[part, 0] += self.add_row(self.batch[i], total)
            return 0
        for at in range(2):
            for i in range(n * task // self.n_threads, n * (task + 1) // self.n_threads):
                total = self.scratch + at * self.size + i * self.weights[0].stride
                for part in range(1, PARTS):
                    add_scaled(total, 1, total + 4 * part * self.size, self.weights[0].width)
                self.update(&self.weights[at], i, total)
        return 0

    cdef double add_row(self, Py_ssize_t row, float* gradients) noexcept nogil:
        """Add a row's gradient to a part's, and return its weighted loss."""
        cdef Weights* W = &self.weights[0]
        cdef Py_ssize_t d, c, n = W.n_inputs, width = W.width, stride = W.stride
        cdef float* h = gradients + 2 * self.size  # a stack, with a row for each set bit
        cdef float* total = h + (n + 1) * stride
        cdef float* scores = gradients + 3 * self.size
        cdef float* bits = scores + n + LANES
        cdef const float* V = self.weights[1].values
        cdef vec[float] dot, y, hessian, delta
        cdef double loss = 0, weight = weight_of(self, row)
        memcpy(total, W.values + n * stride, stride * sizeof(float))
        for d in range(n):
            bits[d], dot, c = value_at(&self.dense, row * n + d), splat(<float>0), 0
            if d == 0 or bits[d - 1]:
                if d:
                    add_scaled(total, 1, W.values + (d - 1) * stride, width)
                    h += stride
                while c < width:
                    store(h + c, activated(SIGMOID, load(total + c)))
                    c += LANES
                store(h + width - 1, splat(<float>0))
                h[width - 1], c = 1, 0
            while c < width:
                dot = dot + load(h + c) * load(V + d * stride + c)
                c += LANES
            scores[d] = vsum(dot)
        d = 0
        while d < n:
            y = logistic_value(load(bits + d), load(scores + d))
            for c in range(min(LANES, n - d)):
                loss += y[c]
            store(scores + d, logistic_gradient(load(bits + d), load(scores + d), &hessian))
            d += LANES
        memset(total, 0, stride * sizeof(float))
        for d in range(n - 1 if self.learning else -1, -1, -1):
            delta, c = splat(<float>(scores[d] * weight / self.batch_weight)), 0
            while c < width:
                y = load(h + c)
                store(total + c, load(total + c)
                      + delta * load(V + d * stride + c) * slope_at(SIGMOID, y))
                store(gradients + self.size + d * stride + c,
                      load(gradients + self.size + d * stride + c) + delta * y)
                c += LANES
            if d == 0 or bits[d - 1]:
                add_scaled(gradients + (d - 1 if d else n) * stride, 1, total, width)
                h -= stride
        return loss * weight
