"""Backpropagation through a stack of layers.

A batch has two phases. Threads first share its rows, forward and back; then they share each
layer's weights, and step on a strip while its gradient is in the cache. No sum spans two threads,
so the thread count changes no bit. Each layer's input ends in a 1, which meets the biases.

Sparse rows and word ids only look rows of the first layer up, and only those rows move.
"""
from cython cimport floating
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from ..common.losses cimport Loss, loss_gradient, loss_named, loss_value, softmax, softmax_gradient
from ..common.matrix cimport Matrix, compressed_of, matrix_of, row_of, value_at
from ..common.parallel cimport ceil_div, round_up, threads_worth
from ..common.random cimport Stream, next_bits, stream_of
from ..common.register_tile cimport HEIGHT
from ..common.simd cimport LANES, load, prefetch, splat, store, vec, where_less
from .activations cimport activated, activation_named, slope_at
from .learner cimport Learner, Weights, weight_of
from .products cimport Factors, add_scaled, multiply

import numpy as np

from .learner import stride_of


cdef enum:
    STRIP = 8 * HEIGHT  # rows of weights whose gradient is made at once


cdef struct Level:
    # Level 0 is the batch's input; level i + 1 is what layer i makes of level i.
    float* values
    float* slopes
    float* deltas      # the gradient in the values before the activation
    float* transposed  # the weights that lead on from here
    Py_ssize_t width, stride
    int activation
    float dropout, sparsity


cdef struct Head:
    Py_ssize_t start, width, target  # its outputs, and its first column of targets
    bint exclusive                   # a softmax, whose one target is a class number
    Loss loss
    float weight


cdef inline void standardise(
    const floating* x, const floating* centre, const floating* factor, float* out, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(n):
        out[c] = (x[c] - centre[c]) * factor[c]


cdef inline float bell(Stream* stream) noexcept nogil:
    """Return the sum of four uniform numbers, scaled to mean 0 and variance 1."""
    cdef uint64_t bits = next_bits(stream)
    cdef int total = (bits & 65535) + (bits >> 16 & 65535) + (bits >> 32 & 65535) + (bits >> 48)
    return (total - 131070) * <float>2.6429e-5


cdef class Stack(Learner):
    """Call `shape`, then `use`. A target of NaN is missing; without targets they are the inputs."""

    cdef Level* levels
    cdef Head* heads
    cdef Py_ssize_t n_heads, n_frozen, n_slots, scratch_size
    cdef bint looks_up, is_sparse
    cdef float noise
    cdef Matrix centre, factor
    cdef object scaling
    cdef const int32_t[:, ::1] ids
    cdef const float[:, ::1] targets
    cdef float* clean
    cdef float* scratch
    cdef float* looked_up_gradient
    cdef uint8_t* seen
    cdef int32_t* touched

    def shape(self, hidden, heads, n_slots, n_frozen, noise):
        """`hidden` has (activation, dropout, L1 penalty) for each layer but the last.

        `heads` has (loss, width, weight). With `n_slots`, the first layer embeds that many ids.
        """
        cdef Py_ssize_t at, width, start = 0, target = 0, widest = 0, cost = 0
        cdef Py_ssize_t height = round_up(self.batch_size, HEIGHT)
        cdef Level* level
        self.n_slots, self.n_frozen, self.noise, self.n_heads = n_slots, n_frozen, noise, len(heads)
        self.levels = <Level*>self.own((self.n_layers + 1) * sizeof(Level), np.uint8)
        for at in range(1, self.n_layers + 1):
            level = &self.levels[at]
            level.width = self.weights[at - 1].width * (n_slots if n_slots and at == 1 else 1)
            level.stride = stride_of(level.width + 1)
            level.values = <float*>self.own((height, level.stride))
            level.slopes = <float*>self.own((height, level.stride))
            level.deltas = <float*>self.own((height, level.stride))
            widest = max(widest, level.stride)
            if at < self.n_layers:
                name, level.dropout, level.sparsity = hidden[at - 1]
                level.activation = activation_named(name)
                level.transposed = <float*>self.own((self.weights[at].width, level.stride))
                cost += level.stride * self.weights[at].width
        self.heads = <Head*>self.own(len(heads) * sizeof(Head), np.uint8)
        for at, (name, width, weight) in enumerate(heads):
            exclusive = name == "softmax"
            loss = loss_named("log_loss" if exclusive else name, 0)
            self.heads[at] = Head(start, width, target, exclusive, loss, weight)
            start, target = start + width, target + (1 if exclusive else width)
        cost += (n_slots or self.weights[0].n_inputs) * self.weights[0].stride
        self.n_threads = threads_worth(cost * height * 1.5, self.n_threads)
        self.scratch_size = STRIP * widest
        self.scratch = <float*>self.own((self.n_threads, self.scratch_size))
        self.losses = np.zeros((ceil_div(self.batch_size, HEIGHT), start + 16))
        self.refresh()

    def scale(self, centre, factor):
        """Have X read as (X - centre) * factor. Both have X's precision; sparse X has no centre."""
        self.scaling = centre, factor
        self.centre, self.factor = matrix_of(centre), matrix_of(factor)

    def refresh(self):
        """Take note of weights that were changed from outside."""
        cdef Py_ssize_t at
        for at in range(1, self.n_layers):
            self.transpose(at, 0, self.weights[at].n_inputs)

    cdef int read(self, X, targets) except -1:
        cdef Weights* first = &self.weights[0]
        cdef Level* level = &self.levels[0]
        self.is_sparse, self.targets = hasattr(X, "indptr"), targets
        self.looks_up = self.is_sparse or self.n_slots
        if self.is_sparse:
            self.sparse = compressed_of(X)
        elif self.n_slots:
            self.ids = X
        else:
            self.dense = matrix_of(X)
        if self.looks_up and not self.seen:
            self.looked_up_gradient = <float*>self.own((first.n_inputs + 1, first.stride))
            self.seen = <uint8_t*>self.own(first.n_inputs + 1, np.uint8)
            self.touched = <int32_t*>self.own((self.n_threads, first.n_inputs + 2), np.int32)
        elif not self.looks_up and not level.values:
            level.width, level.stride = first.n_inputs, stride_of(first.n_inputs + 1)
            level.values = <float*>self.own((self.batch_size + HEIGHT, level.stride))
            self.clean = <float*>self.own((self.batch_size, level.stride))
        return 0

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t at, n_tiles = ceil_div(self.n_rows, HEIGHT)
        cdef Py_ssize_t low = n_tiles * task // self.n_threads * HEIGHT
        cdef Py_ssize_t high = min(self.n_rows, n_tiles * (task + 1) // self.n_threads * HEIGHT)
        if self.updating:
            for at in range(self.n_frozen, self.n_layers):
                if at == 0 and self.looks_up:
                    self.update_looked_up(task)
                else:
                    self.update_strips(at, task)
        elif low < high:
            self.forward(low, high)
            for at in range(low // HEIGHT, ceil_div(high, HEIGHT)):
                self.judge(at, self.scratch + task * self.scratch_size)
            for at in range(self.n_layers - 1 if self.learning else 0, self.n_frozen, -1):
                self.backward(at, low, high)
        return 0

    cdef void gather(self, Py_ssize_t i, Py_ssize_t next_row) noexcept nogil:
        cdef Py_ssize_t c, n = self.levels[0].width
        cdef float* out = self.levels[0].values + i * self.levels[0].stride
        cdef void* x = row_of(&self.dense, self.batch[i])
        cdef Stream stream
        for c in range(ceil_div(n * (4 if self.dense.single else 8), 64) + 1):
            prefetch(<char*>row_of(&self.dense, next_row) + 64 * c)
        if self.dense.single:
            standardise(<float*>x, <float*>self.centre.data, <float*>self.factor.data, out, n)
        else:
            standardise(<double*>x, <double*>self.centre.data, <double*>self.factor.data, out, n)
        out[n] = 1
        if self.targets is None:
            stream = stream_of(self.seed, i)
            for c in range(n):
                self.clean[i * self.levels[0].stride + c] = out[c]
            for c in range(n if self.learning and self.noise else 0):
                out[c] += self.noise * bell(&stream)

    cdef inline Py_ssize_t n_entries(self, Py_ssize_t row) noexcept nogil:
        return self.n_slots or self.sparse.starts[row + 1] - self.sparse.starts[row] + 1

    cdef inline Py_ssize_t entry(
        self, Py_ssize_t row, Py_ssize_t at, float* value, Py_ssize_t* offset,
    ) noexcept nogil:
        """Return the row of weights that an entry adds `value` times to level 1 at `offset`."""
        value[0], offset[0] = 1, 0
        if self.n_slots:
            offset[0] = at * self.weights[0].width
            return self.ids[row, at]
        at += self.sparse.starts[row]
        if at == self.sparse.starts[row + 1]:
            return self.weights[0].n_inputs
        value[0] = value_at(&self.sparse.values, at)
        value[0] *= value_at(&self.factor, self.sparse.indices[at])
        return self.sparse.indices[at]

    cdef void look_up(self, Py_ssize_t i) noexcept nogil:
        cdef Weights* layer = &self.weights[0]
        cdef float* out = self.levels[1].values + i * self.levels[1].stride
        cdef Py_ssize_t at, row, offset
        cdef float value
        memset(out, 0, self.levels[1].stride * sizeof(float))
        for at in range(self.n_entries(self.batch[i])):
            row = self.entry(self.batch[i], at, &value, &offset)
            add_scaled(out + offset, value, layer.values + row * layer.stride, layer.width)

    cdef void forward(self, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        cdef Py_ssize_t at, i
        cdef Level* before
        cdef Level* after
        for i in range(low, high):
            if self.looks_up:
                self.look_up(i)
            else:
                self.gather(i, self.batch[min(i + 3, high - 1)])
        for at in range(self.n_layers):
            before, after = &self.levels[at], &self.levels[at + 1]
            if at or not self.looks_up:
                multiply(Factors(before.values + low * before.stride, before.stride, 1,
                                 before.width + 1, self.weights[at].values,
                                 after.values + low * after.stride, after.width, after.stride,
                                 after.stride), high - low, <float>0)
            for i in range(low, high if at + 1 < self.n_layers else low):
                self.activate(after, i, stream_of(self.seed, (at + 1) * self.batch_size + i))

    cdef inline void activate(self, Level* level, Py_ssize_t i, Stream stream) noexcept nogil:
        cdef float* values = level.values + i * level.stride
        cdef float* slopes = level.slopes + i * level.stride
        cdef float kept, gain = 1 / (1 - level.dropout)
        cdef Py_ssize_t c = 0, width = level.width
        cdef int kind = level.activation, threshold = <int>(level.dropout * 65536)
        cdef uint64_t bits = 0
        cdef vec[float] y
        while c < width:
            y = activated(kind, load(values + c))
            store(values + c, y)
            store(slopes + c, slope_at(kind, y))
            c += LANES
        for c in range(width if self.learning and threshold else 0):
            bits = bits >> 16 if c % 4 else next_bits(&stream)
            kept = gain * (<int>(bits & 65535) >= threshold)
            values[c], slopes[c] = values[c] * kept, slopes[c] * kept
        values[width] = 1

    cdef void judge(self, Py_ssize_t tile, float* scores) noexcept nogil:
        """Add up the losses of a tile of rows, by output, and set the last level's deltas."""
        cdef Py_ssize_t h, i, stop = min(self.n_rows, (tile + 1) * HEIGHT)
        for h in range(self.n_heads):
            i = tile * HEIGHT
            while i < stop:
                self.judge_head(&self.heads[h], i, min(LANES, stop - i), scores,
                                &self.losses[tile, 0])
                i += LANES

    cdef inline void judge_head(
        self, Head* head, Py_ssize_t first, Py_ssize_t n, float* scores, double* totals,
    ) noexcept nogil:
        """Take n rows, each in a lane."""
        cdef Level* last = &self.levels[self.n_layers]
        cdef float[LANES] y, weights, losses, deltas
        cdef vec[float] raw, hessian
        cdef Py_ssize_t i, k, corner = first * last.stride + head.start
        cdef float share = head.weight / self.batch_weight
        memset(scores, 0, head.width * LANES * sizeof(float))
        store(&y[0], splat(<float>0))
        for i in range(n):
            for k in range(head.width):
                scores[k * LANES + i] = last.values[corner + i * last.stride + k]
        for k in range(head.width):
            if k == 0 or not head.exclusive:
                for i in range(n):
                    y[i] = (self.clean[(first + i) * self.levels[0].stride + k]
                            if self.targets is None
                            else self.targets[self.batch[first + i], head.target + k])
                    weights[i] = weight_of(self, self.batch[first + i]) if y[i] == y[i] else 0
                    y[i] = y[i] if y[i] == y[i] else 0
                if head.exclusive:
                    store(&losses[0], softmax(scores, LANES, head.width, load(&y[0])))
                else:
                    store(&losses[0], loss_value(head.loss, load(&y[0]), load(scores + k * LANES)))
                for i in range(n):
                    totals[head.start + k] += weights[i] * losses[i]
            raw = load(scores + k * LANES)
            store(&deltas[0], softmax_gradient(load(&y[0]), k, raw, &hessian) if head.exclusive
                  else loss_gradient(head.loss, load(&y[0]), raw, &hessian))
            for i in range(n):
                last.deltas[corner + i * last.stride + k] = (
                    0 if -1e-20 < deltas[i] < 1e-20 else deltas[i] * weights[i] * share)

    cdef void backward(self, Py_ssize_t at, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        cdef Level* level = &self.levels[at]
        cdef Level* after = &self.levels[at + 1]
        cdef vec[float] y, pull, zero = splat(<float>0)
        cdef Py_ssize_t i, c, end
        cdef float share
        multiply(Factors(after.deltas + low * after.stride, after.stride, 1, after.width,
                         level.transposed, level.deltas + low * level.stride, level.width,
                         level.stride, level.stride), high - low, <float>0)
        for i in range(low, high):
            share = weight_of(self, self.batch[i]) / self.batch_weight
            pull = splat(level.sparsity * share)
            c, end = i * level.stride, i * level.stride + level.width
            while c < end:
                y = load(level.values + c)
                y = load(level.deltas + c) + where_less(y, zero, zero - pull, pull)
                store(level.deltas + c, y * load(level.slopes + c))
                c += LANES
            memset(level.deltas + end, 0, (c - end) * sizeof(float))

    cdef void transpose(self, Py_ssize_t at, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        cdef Weights layer = self.weights[at]
        cdef Level level = self.levels[at]
        cdef Py_ssize_t i, j
        for j in range(layer.width):
            for i in range(low, min(high, layer.n_inputs)):
                level.transposed[j * level.stride + i] = layer.values[i * layer.stride + j]

    cdef void update_strips(self, Py_ssize_t at, Py_ssize_t task) noexcept nogil:
        cdef Weights* layer = &self.weights[at]
        cdef float* gradient = self.scratch + task * self.scratch_size
        cdef Py_ssize_t i, n, n_tiles = ceil_div(layer.n_inputs + 1, HEIGHT)
        cdef Py_ssize_t low = n_tiles * task // self.n_threads * HEIGHT
        cdef Py_ssize_t high = n_tiles * (task + 1) // self.n_threads * HEIGHT
        high = min(high, layer.n_inputs + 1)
        while low < high:
            n = min(STRIP, high - low)
            multiply(Factors(self.levels[at].values + low, 1, self.levels[at].stride, self.n_rows,
                             self.levels[at + 1].deltas, gradient, layer.width, layer.stride,
                             layer.stride), n, <float>0)
            for i in range(n):
                self.update(layer, low + i, gradient + i * layer.stride)
            if at > self.n_frozen:
                self.transpose(at, low, low + n)
            low += n

    cdef void update_looked_up(self, Py_ssize_t task) noexcept nogil:
        cdef Weights* layer = &self.weights[0]
        cdef int32_t* touched = self.touched + task * (layer.n_inputs + 2)
        cdef Py_ssize_t i, at, row, offset, n = 0
        cdef float value
        cdef float* gradient
        for i in range(self.n_rows):
            for at in range(self.n_entries(self.batch[i])):
                row = self.entry(self.batch[i], at, &value, &offset)
                if <int>(row >> 6) % self.n_threads == task:
                    touched[n] = row
                    n, self.seen[row] = n + (not self.seen[row]), True
                    add_scaled(self.looked_up_gradient + row * layer.stride, value,
                               self.levels[1].deltas + i * self.levels[1].stride + offset,
                               layer.width)
        for at in range(n):
            gradient = self.looked_up_gradient + touched[at] * layer.stride
            self.update(layer, touched[at], gradient)
            memset(gradient, 0, layer.width * sizeof(float))
            self.seen[touched[at]] = False
