"""One pass of word2vec (Mikolov et al.) over a block of word ids, by stochastic gradient descent.

Each step predicts a centre word from its window: from each word in it (skip-gram) or from their
mean (CBOW). Every input of a step meets the same outputs, which are the centre and its noise words,
the nodes of its Huffman path, or the whole vocabulary. So a step is three small matrix products
(Ji, Satish, Li and Dubey), and has the expected gradient of separate draws of noise.

Threads write to the vectors without locks. A window stops at the ends of a text and of a task.
"""
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..common.losses cimport logistic_gradient, logistic_value, softmax, softmax_gradient
from ..common.parallel cimport Job, ceil_div, round_up
from ..common.random cimport Stream, below, next_bits, stream_of
from ..common.simd cimport LANES, load, splat, store, vec, vsum
from .rows cimport fetch_row

import numpy as np


cdef enum:
    GROUP = 6        # outputs whose vectors and changes fit in the registers together
    MAX_INPUTS = 16  # in a step; more would add up to a step that overshoots
    SHARING = 2      # inputs that meet the same noise; more are faster, and give worse vectors
    TASK_WORDS = 16384

cdef double TASK_PRODUCTS = 2e8  # keeps a task short, whatever a step costs
cdef float CERTAIN = 100  # a margin with no loss and no gradient, for outputs that only pad


cdef struct Step:
    float* inputs[MAX_INPUTS]
    float* sinks[MAX_INPUTS]  # where each input's change is added
    float** outputs           # padded to whole groups
    float* signs              # of each output: 1 if it is right, -1 if wrong, 0 if it only pads
    float* scores             # input i with output j at i * across + j * along; then their changes
    float* factors            # the signs again, laid out as the scores
    Py_ssize_t n_inputs, n_outputs, across, along, width


cdef inline void score_pairs(Step* step) noexcept nogil:
    cdef vec[float] x
    cdef vec[float] sums[GROUP]
    cdef Py_ssize_t i, j, c, at, first = 0
    cdef float sign
    while first < step.n_outputs:
        for i in range(step.n_inputs):
            for j in range(GROUP):
                sums[j] = splat(<float>0)
            c = 0
            while c < step.width:
                x = load(step.inputs[i] + c)
                for j in range(GROUP):
                    sums[j] = sums[j] + x * load(step.outputs[first + j] + c)
                c += LANES
            for j in range(GROUP):
                at, sign = i * step.across + (first + j) * step.along, step.signs[first + j]
                step.scores[at] = vsum(sums[j]) * sign if sign != 0 else CERTAIN
                step.factors[at] = sign
        first += GROUP


cdef inline void move_vectors(Step* step) noexcept nogil:
    cdef vec[float] x, change, weight
    cdef vec[float] before[GROUP]
    cdef vec[float] changes[GROUP]
    cdef Py_ssize_t i, j, c, first = 0
    cdef Py_ssize_t n_inputs = step.n_inputs, across = step.across, along = step.along
    cdef const float* weights
    cdef float* sink
    cdef float* rows[GROUP]
    while first < step.n_outputs:
        for j in range(GROUP):
            rows[j] = step.outputs[first + j]
        c = 0
        while c < step.width:
            for j in range(GROUP):
                before[j], changes[j] = load(rows[j] + c), splat(<float>0)
            weights = step.scores + first * along
            for i in range(n_inputs):
                sink = step.sinks[i] + c
                x, change = load(step.inputs[i] + c), load(sink)
                for j in range(GROUP):
                    weight = splat(weights[j * along])
                    change, changes[j] = change + weight * before[j], changes[j] + weight * x
                store(sink, change)
                weights += across
            for j in range(GROUP):
                store(rows[j] + c, load(rows[j] + c) + changes[j])
            c += LANES
        first += GROUP


cdef inline float logistic_step(Step* step, float rate) noexcept nogil:
    """Descend on the outputs' yes-or-no losses, and return their sum before the step."""
    cdef vec[float] margin, hessian, one = splat(<float>1), total = splat(<float>0)
    cdef Py_ssize_t at = 0, n = step.n_inputs * step.n_outputs
    step.across, step.along = step.n_outputs, 1
    score_pairs(step)
    store(step.scores + n, splat(CERTAIN))
    while at < n:
        margin = load(step.scores + at)
        total = total + logistic_value(one, margin)
        store(step.scores + at,
              logistic_gradient(one, margin, &hessian) * load(step.factors + at) * splat(-rate))
        at += LANES
    move_vectors(step)
    return vsum(total)


cdef float softmax_step(Step* step, Py_ssize_t n_words, int centre, float rate) noexcept nogil:
    """Descend on the cross-entropy over all words, and return it before the step."""
    cdef vec[float] losses, hessian, label = splat(<float>centre)
    cdef Py_ssize_t i = 0, j, stride = round_up(step.n_inputs, LANES)
    cdef float total = 0
    cdef float* scores
    step.across, step.along = 1, stride
    score_pairs(step)
    memset(step.scores + n_words * stride, 0, (step.n_outputs - n_words) * stride * sizeof(float))
    while i < step.n_inputs:
        losses = softmax(step.scores + i, stride, n_words, label)
        for j in range(min(LANES, step.n_inputs - i)):
            total += losses[j]
        for j in range(n_words):
            scores = step.scores + j * stride + i
            store(scores, softmax_gradient(label, j, load(scores), &hessian) * splat(-rate))
        i += LANES
    move_vectors(step)
    return total


cdef class Trainer(Job):
    """Moves `inputs` and `outputs` in place. Their rows are padded to whole vectors with zeros.

    `keep` is each word's chance to survive subsampling. `noise` is an alias table, or `paths` are
    Huffman paths; with neither, the loss is the softmax.
    """

    cdef float[:, ::1] inputs, outputs
    cdef const float[::1] keep
    cdef const uint32_t[:, ::1] noise
    cdef const int32_t[::1] nodes, ids
    cdef const int64_t[::1] path_starts
    cdef Py_ssize_t window, negative, most_inputs, most_outputs, task_words
    cdef bint cbow, sampled, hierarchical
    cdef int n_threads
    cdef uint64_t seed
    cdef double first_rate, rate_per_word
    cdef double[:, ::1] totals
    cdef float[:, ::1] scratch
    cdef size_t[:, ::1] pointers
    cdef int32_t[:, ::1] kept, drawn

    def __init__(self, inputs, outputs, keep, window, cbow, negative, noise, paths, n_threads):
        self.inputs, self.outputs, self.keep = inputs, outputs, keep
        self.window, self.cbow = min(window, 2**31 - 1), cbow
        self.negative, self.n_threads = negative, n_threads
        self.sampled, self.hierarchical = noise is not None, paths is not None
        n_outputs = len(inputs)
        if self.sampled:
            self.noise, n_outputs = noise, 1 + negative
        elif self.hierarchical:
            self.path_starts, self.nodes = paths
            n_outputs = np.diff(paths[0]).max()
        self.most_inputs = SHARING if self.sampled else MAX_INPUTS
        self.most_outputs = round_up(n_outputs, GROUP)
        cost = (self.most_outputs * (1 if cbow else window) + window) * inputs.shape[1]
        self.task_words = max(64, min(TASK_WORDS, int(TASK_PRODUCTS / cost)))
        n_floats = 3 * inputs.shape[1] + (2 * MAX_INPUTS + 1) * (self.most_outputs + LANES)
        self.scratch = np.zeros((n_threads, n_floats + 64), np.float32)
        self.pointers = np.zeros((n_threads, self.most_outputs + 32), np.uintp)
        self.kept = np.empty((n_threads, self.task_words), np.int32)
        self.drawn = np.empty((n_threads, negative + 64), np.int32)

    def train(self, ids, double first_rate, double last_rate, uint64_t seed):
        """Return the summed loss and the number of predictions. An id of -1 ends a text."""
        cdef Py_ssize_t n_tasks = ceil_div(len(ids), self.task_words)
        self.ids, self.seed = ids, seed
        self.first_rate, self.rate_per_word = first_rate, (last_rate - first_rate) / len(ids)
        self.totals = totals = np.zeros((n_tasks, 2))
        self.launch(n_tasks, self.n_threads)
        return totals.sum(axis=0)

    cdef inline float* output(self, Py_ssize_t row) noexcept nogil:
        return &self.outputs[row, 0]

    cdef inline void draw_noise(self, Stream* stream, int32_t* drawn) noexcept nogil:
        """Draw for the next step, so that the vectors arrive during this one."""
        cdef uint64_t bits
        cdef Py_ssize_t j, slot
        for j in range(self.negative):
            bits = next_bits(stream)
            slot = (bits >> 32) * self.noise.shape[0] >> 32
            drawn[j] = slot if <uint32_t>bits < self.noise[slot, 0] else self.noise[slot, 1]
            fetch_row(self.output(drawn[j]), self.outputs.shape[1])

    cdef inline float predict(
        self, Step* step, int centre, float rate, Stream* stream, int thread,
    ) noexcept nogil:
        cdef int32_t* drawn = &self.drawn[thread, 0]
        cdef Py_ssize_t j, n
        cdef int32_t node
        if self.sampled:
            n = 1 + self.negative
            step.outputs[0], step.signs[0] = self.output(centre), 1
            for j in range(1, n):
                step.outputs[j] = self.output(drawn[j - 1])
                step.signs[j] = -1 if drawn[j - 1] != centre else 0
            self.draw_noise(stream, drawn)
        elif self.hierarchical:
            n = self.path_starts[centre + 1] - self.path_starts[centre]
            for j in range(n):
                node = self.nodes[self.path_starts[centre] + j]
                step.outputs[j], step.signs[j] = self.output(node >> 1), 1 - 2 * (node & 1)
        else:
            n = self.outputs.shape[0]
            for j in range(n):
                step.outputs[j], step.signs[j] = self.output(j), 1
        step.n_outputs = round_up(n, GROUP)
        for j in range(n, step.n_outputs):
            step.outputs[j], step.signs[j] = &self.scratch[thread, 2 * step.width], 0
        if self.sampled or self.hierarchical:
            return logistic_step(step, rate)
        return softmax_step(step, n, centre, rate)

    cdef inline float from_mean(
        self, Step* step, const int32_t* words, Py_ssize_t low, Py_ssize_t at, Py_ssize_t high,
        float rate, Stream* stream, int thread,
    ) noexcept nogil:
        """As in the original, each word takes the whole of the mean's change."""
        cdef float* mean = &self.scratch[thread, 0]
        cdef float* change = mean + step.width
        cdef float* inputs = &self.inputs[0, 0]
        cdef float* row
        cdef Py_ssize_t i, c = 0, width = step.width
        cdef vec[float] total, share = splat(<float>1 / (high - low - 1))
        while c < width:
            total = splat(<float>0)
            store(change + c, total)
            for i in range(low, high - 1):
                total = total + load(inputs + words[i + (i >= at)] * width + c)
            store(mean + c, total * share)
            c += LANES
        step.inputs[0], step.sinks[0], step.n_inputs = mean, change, 1
        cdef float loss = self.predict(step, words[at], rate, stream, thread)
        for i in range(low, high - 1):
            row, c = inputs + words[i + (i >= at)] * width, 0
            while c < width:
                store(row + c, load(row + c) + load(change + c))
                c += LANES
        return loss

    cdef inline float from_each(
        self, Step* step, const int32_t* words, Py_ssize_t low, Py_ssize_t at, Py_ssize_t high,
        float rate, Stream* stream, int thread,
    ) noexcept nogil:
        cdef float loss = 0
        while low + (low == at) < high:
            step.n_inputs = 0
            while low < high and step.n_inputs < self.most_inputs:
                step.inputs[step.n_inputs] = &self.inputs[words[low], 0]
                step.sinks[step.n_inputs] = step.inputs[step.n_inputs]
                step.n_inputs += low != at
                low += 1
            loss += self.predict(step, words[at], rate, stream, thread)
        return loss

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Stream stream = stream_of(self.seed, task)
        cdef Py_ssize_t reach, low, high, n, at, position = task * self.task_words
        cdef Py_ssize_t stop = min(position + self.task_words, self.ids.shape[0])
        cdef int32_t* words = &self.kept[thread, 0]
        cdef double loss = 0, n_predictions = 0
        cdef float rate
        cdef Step step
        step.width, step.outputs = self.inputs.shape[1], <float**>&self.pointers[thread, 0]
        step.signs = &self.scratch[thread, 3 * step.width]
        step.scores = step.signs + self.most_outputs
        step.factors = step.scores + MAX_INPUTS * (self.most_outputs + LANES)
        if self.sampled:
            self.draw_noise(&stream, &self.drawn[thread, 0])
        while position < stop:
            rate, n = self.first_rate + self.rate_per_word * position, 0
            while position < stop and self.ids[position] >= 0:
                words[n] = self.ids[position]
                n += <int>(next_bits(&stream) >> 40) < self.keep[words[n]] * 16777216
                position += 1
            position += 1
            for at in range(n if n > 1 else 0):
                if at + self.window + 2 < n:
                    fetch_row(&self.inputs[words[at + self.window + 2], 0], step.width)
                if at + 2 < n:
                    fetch_row(self.output(words[at + 2]), step.width)
                reach = 1 + below(&stream, self.window)
                low, high = max(0, at - reach), min(n, at + reach + 1)
                if self.cbow:
                    loss += self.from_mean(&step, words, low, at, high, rate, &stream, thread)
                else:
                    loss += self.from_each(&step, words, low, at, high, rate, &stream, thread)
                n_predictions += 1 if self.cbow else high - low - 1
        self.totals[task, 0], self.totals[task, 1] = loss, n_predictions
        return 0


def padded_width(Py_ssize_t size):
    """Return the length of a row that holds `size` floats."""
    return round_up(size, LANES)
