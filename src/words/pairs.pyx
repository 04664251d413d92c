"""A hash table from pairs of ids to numbers: co-occurrence counts, and the numbering of n-grams."""
from libc.stdint cimport int32_t, uint64_t

from ..common.random cimport mixed
from ..common.simd cimport prefetch

import numpy as np


cdef enum:
    BATCH = 64  # slots fetched together, so that their cache misses overlap


cdef struct Slot:
    uint64_t key  # 0 if the slot is free
    double value


cdef inline uint64_t key_of(int32_t first, int32_t second) noexcept nogil:
    return <uint64_t>first << 32 | <uint64_t>(second + 1)


cdef class PairTable:
    """Open addressing, at most three quarters full. `allow(n_bytes)` may refuse a larger table."""

    cdef object storage, allow
    cdef Slot* slots
    cdef size_t mask
    cdef readonly Py_ssize_t size

    def __init__(self, allow):
        self.allow = allow
        self.grow(1024)

    cdef int grow(self, size_t n_slots) except -1:
        self.allow(n_slots * sizeof(Slot))
        cdef uint64_t[:, ::1] fresh = np.zeros((n_slots, 2), np.uint64)
        cdef Slot* old = self.slots
        cdef size_t at, n_old = self.mask + 1 if old else 0
        self.slots, self.mask, self.size = <Slot*>&fresh[0, 0], n_slots - 1, 0
        for at in range(n_old):
            if old[at].key:
                self.find(old[at].key).value = old[at].value
        self.storage = fresh
        return 0

    cdef inline int make_room(self) except -1:
        if <size_t>self.size + BATCH > self.mask // 4 * 3:
            self.grow(2 * (self.mask + 1))
        return 0

    cdef inline Slot* find(self, uint64_t key) noexcept nogil:
        cdef size_t at = mixed(key) & self.mask
        while self.slots[at].key != key:
            if not self.slots[at].key:
                self.slots[at].key = key
                self.size += 1
                break
            at = (at + 1) & self.mask
        return &self.slots[at]

    cdef int add_batch(self, const Slot* batch, Py_ssize_t n) except -1:
        cdef Py_ssize_t at
        for at in range(n):
            self.find(batch[at].key).value += batch[at].value
        return self.make_room()

    def add_windows(self, const int32_t[::1] ids, Py_ssize_t start, Py_ssize_t window):
        """Add 1 / distance to the pair, lower id first, of each word from `start` and one before.

        An id of -1 ends a text.
        """
        cdef Slot batch[BATCH]
        cdef Py_ssize_t at, gap, n = 0
        for at in range(start, ids.shape[0]):
            for gap in range(1, min(window, at) + 1):
                if ids[at] < 0 or ids[at - gap] < 0:
                    break
                batch[n].key = key_of(min(ids[at], ids[at - gap]), max(ids[at], ids[at - gap]))
                batch[n].value = 1.0 / gap
                prefetch(&self.slots[mixed(batch[n].key) & self.mask])
                n += 1
                if n == BATCH:
                    self.add_batch(batch, n)
                    n = 0
        self.add_batch(batch, n)

    def number(self, const int32_t[:] first, const int32_t[:] second):
        """Return each pair's number. New pairs are numbered in order of arrival, from 0."""
        cdef int32_t[::1] numbers = np.empty(first.shape[0], np.int32)
        cdef Py_ssize_t at
        cdef Slot* slot
        for at in range(first.shape[0]):
            self.make_room()
            slot = self.find(key_of(first[at], second[at]))
            if not slot.value:
                slot.value = self.size
            numbers[at] = <int32_t>slot.value - 1
        return np.asarray(numbers)

    def entries(self):
        """Return the pairs, as rows of two ids, and their values."""
        cdef int32_t[:, ::1] pairs = np.empty((self.size, 2), np.int32)
        cdef float[::1] values = np.empty(self.size, np.float32)
        cdef size_t at, n = 0
        for at in range(self.mask + 1):
            if self.slots[at].key:
                pairs[n, 0], pairs[n, 1] = self.slots[at].key >> 32, <int32_t>self.slots[at].key - 1
                values[n] = self.slots[at].value
                n += 1
        return np.asarray(pairs), np.asarray(values)
