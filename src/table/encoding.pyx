"""Turn a table's cells into rows of a matrix, in two steps.

A cell is first read as one number: itself, a time in seconds, or a category's level; a gap is NaN.
Ordinary cells are read here, and the rest are handed to Python. A list of features then says what
to write for those numbers. One row and a whole frame go through the same features.
"""
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from cython cimport floating
from libc.math cimport M_PI, NAN, cos, floor, isinf, sin
from libc.string cimport memset
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, matrix_of, row_of
from ..common.parallel cimport Job, ceil_div, threads_worth

import numpy as np

cdef object empty = np.empty, HUGE = 10**300

cdef enum:
    BLOCK_BYTES = 1 << 16  # of the result, which stay in the cache while each feature is written
    TASK_BYTES = 1 << 21   # one huge page, so that two threads never wait on the same fault

cdef double DAY = 86400, YEAR = 365.2425 * 86400

cpdef enum Part:
    WHOLE, SEASON, WEEKDAY, HOUR

cpdef enum Form:
    SCALED, IS_MISSING, ONE_HOT, CYCLE


cdef struct Feature:
    Py_ssize_t column, start, width
    int part, form
    double centre, scale, fill  # `fill` is written for a gap, or is the level that a gap sets


cdef inline double part_of(double x, int part) noexcept nogil:
    """A season and an hour are shares of the year and of the day; Monday is weekday 0."""
    if part == WEEKDAY:
        x = floor(x / DAY) + 3
        return x - 7 * floor(x / 7)
    if part != WHOLE:
        x /= YEAR if part == SEASON else DAY
        return x - floor(x)
    return x


cdef inline void write(const Feature* feature, double x, floating* out) noexcept nogil:
    """`out` is the feature's own stretch of a row of zeros."""
    x = part_of(x, feature.part)
    if feature.form == SCALED:
        out[0] = <floating>((x - feature.centre) / feature.scale if x == x else feature.fill)
    elif feature.form == IS_MISSING:
        out[0] = x != x
    elif feature.form == ONE_HOT:
        x = x if x == x else feature.fill
        if 0 <= x < feature.width:
            out[<Py_ssize_t>x] = 1
    elif x == x:
        out[0], out[1] = <floating>sin(2 * M_PI * x), <floating>cos(2 * M_PI * x)


cdef class Encoder:
    """`lookups` has, for each column, None if it holds numbers, or else a dict of known cells.

    `read_slowly(column, cell, news)` reads any other cell, and may note it in the dict `news`.
    """
    cdef vector[Feature] features
    cdef list lookups
    cdef object read_slowly
    cdef readonly Py_ssize_t width

    def __init__(self, features, list lookups, read_slowly):
        cdef Feature feature
        self.lookups, self.read_slowly = lookups, read_slowly
        for given in features:
            feature.column, feature.part, feature.form = given.column, given.part, given.form
            feature.centre, feature.scale, feature.fill = given.centre, given.scale, given.fill
            feature.start, feature.width = self.width, len(given.names)
            if not (0 <= feature.column < len(lookups) and SCALED <= feature.form <= CYCLE
                    and feature.width > (feature.form == CYCLE)):
                raise ValueError(f"{given} is not a feature of this table.")
            self.features.push_back(feature)
            self.width += feature.width

    cdef double read(self, Py_ssize_t column, cell, dict news) except? -1:
        cdef PyObject* found
        cdef double x
        if cell is None:
            return NAN
        lookup = self.lookups[column]
        if lookup is None:
            if isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < HUGE):
                x = cell
                if not isinf(x):
                    return x
        elif isinstance(cell, (str, int)):
            found = PyDict_GetItemWithError(lookup, cell)
            if found:
                return <object>found
        return self.read_slowly(column, cell, news)

    def rows(self, rows, list keys, dict news):
        """Encode rows whose cells are found under `keys`, one for each column."""
        cdef Py_ssize_t i, j, n_columns = len(self.lookups)
        cdef vector[double] numbers = vector[double](n_columns)
        result = empty((len(rows), self.width))
        cdef Matrix matrix = matrix_of(result)
        cdef double* out
        if len(keys) != n_columns:
            raise ValueError(f"There are {len(keys)} keys for {n_columns} columns.")
        for i in range(matrix.n_rows):
            row, out = rows[i], <double*>row_of(&matrix, i)
            for j in range(n_columns):
                numbers[j] = self.read(j, row[keys[j]], news)
            memset(out, 0, 8 * self.width)
            for j in range(<Py_ssize_t>self.features.size()):
                write(&self.features[j], numbers[self.features[j].column],
                      out + self.features[j].start)
        return result

    def columns(self, list numbers, out, int n_threads):
        """Fill `out` from a float64 array of read numbers for each column."""
        cdef Filling job = Filling.__new__(Filling)
        cdef const double[::1] column
        job.encoder, job.out = self, matrix_of(out)
        for column in numbers:
            if column.shape[0] == job.out.n_rows:
                job.columns.push_back(&column[0])
        if <Py_ssize_t>job.columns.size() != len(self.lookups) or out.shape[1] != self.width:
            raise ValueError("The columns do not fit the encoder or the result.")
        job.row_bytes = max(1, self.width * out.itemsize)
        job.task_rows = ceil_div(TASK_BYTES, job.row_bytes)
        job.launch(ceil_div(job.out.n_rows, job.task_rows), threads_worth(out.size, n_threads))


cdef class Filling(Job):
    cdef Encoder encoder
    cdef vector[const double*] columns
    cdef Matrix out
    cdef Py_ssize_t row_bytes, task_rows

    cdef int run(self, Py_ssize_t task, int thread) except -1 nogil:
        cdef Py_ssize_t n, start = task * self.task_rows
        cdef Py_ssize_t stop = min(self.out.n_rows, start + self.task_rows)
        while start < stop:
            n = min(stop - start, ceil_div(BLOCK_BYTES, self.row_bytes))
            if self.out.single:
                fill_block(self, start, n, <float*>row_of(&self.out, start))
            else:
                fill_block(self, start, n, <double*>row_of(&self.out, start))
            start += n
        return 0


cdef void fill_block(Filling job, Py_ssize_t start, Py_ssize_t n, floating* out) noexcept nogil:
    cdef Py_ssize_t i, j, width = job.out.n_columns
    cdef Feature feature
    cdef const double* numbers
    memset(out, 0, n * width * sizeof(floating))
    for j in range(<Py_ssize_t>job.encoder.features.size()):
        feature = job.encoder.features[j]
        numbers = job.columns[feature.column] + start
        for i in range(n):
            write(&feature, numbers[i], out + i * width + feature.start)
