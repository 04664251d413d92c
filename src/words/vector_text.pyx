"""Reads lines of a word and its numbers.

Up to 15 digits and a power of ten up to 22 are both exact in a double, so one operation rounds
their number rightly (Clinger). Python's `float` reads the rest.
"""
from libc.stdint cimport uint64_t

import numpy as np

cdef double[23] POWERS = [10.0 ** power for power in range(23)]


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c' ' or c == c'\t'


cdef inline const char* digits(const char* p, uint64_t* value) noexcept nogil:
    cdef uint64_t total = value[0]
    while <unsigned char>(p[0] - c'0') < 10:
        total = 10 * total + (p[0] - c'0')
        p += 1
    value[0] = total
    return p


cdef inline const char* plain_number(const char* p, double* number) noexcept nogil:
    """Read a short decimal number that fills a field, and return its end; or return NULL."""
    cdef uint64_t value = 0, exponent = 0
    cdef double sign = 1 - 2 * (p[0] == c'-')
    cdef const char* start = p + (p[0] == c'-')
    p = digits(start, &value)
    cdef Py_ssize_t power = 0, n_digits = p - start
    if p[0] == c'.':
        start = p + 1
        p = digits(start, &value)
        power = start - p
    n_digits -= power
    if (p[0] == c'e' or p[0] == c'E') and (p[1] == c'-' or p[1] == c'+'):
        start = p + 2
        p = digits(start, &exponent)
        if not 0 < p - start < 4:
            return NULL
        power += -<Py_ssize_t>exponent if start[-1] == c'-' else <Py_ssize_t>exponent
    if not (0 < n_digits <= 15 and -22 <= power <= 22 and (is_blank(p[0]) or not p[0])):
        return NULL
    number[0] = sign * (<long long>value / POWERS[-power] if power < 0
                        else <long long>value * POWERS[power])
    return p


cdef Py_ssize_t read_line(bytes line, float* row, Py_ssize_t size, list words) except -1:
    """Return how many numbers end the line, and keep up to `size`. The rest is the word."""
    cdef const char* start = line
    cdef const char* last = start + len(line)
    cdef const char* p = start
    cdef const char* end
    cdef Py_ssize_t n = 0, word_end = 0
    cdef double number
    while p < last:
        end = plain_number(p, &number) if word_end else NULL
        if not end or (end < last and not end[0]):
            end = p
            while end < last and not is_blank(end[0]):
                end += 1
            try:
                number = float(p[:end - p] if word_end else b"")
            except ValueError:
                word_end, n = end - start, -1
        if 0 <= n < size:
            row[n] = number
        n, p = n + 1, end
        while is_blank(p[0]):
            p += 1
    words.append(line[:word_end])
    return n


def read_lines(list lines, Py_ssize_t size):
    """Return the words, vectors and counts of numbers of stripped lines, none of them empty."""
    cdef float[:, ::1] matrix = np.zeros((len(lines), max(size, 1)), np.float32)
    cdef list words = []
    cdef Py_ssize_t at
    counts = [read_line(lines[at], &matrix[at, 0], size, words) for at in range(len(lines))]
    return words, np.asarray(matrix), counts
