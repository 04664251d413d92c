"""Repeated fits give their memory back, whether Python or a kernel took it."""

import ctypes
import gc

import numpy as np
import pytest
from estimators import for_each_estimator, make, outputs, table

LIBC = ctypes.CDLL(None)
pytestmark = pytest.mark.skipif(
    not hasattr(LIBC, "mallinfo2") or hasattr(LIBC, "__asan_init"), reason="needs glibc's allocator"
)
N_FITS = 12


class Usage(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def bytes_in_use():
    gc.collect(1)
    LIBC.mallinfo2.restype = Usage
    counts = LIBC.mallinfo2().counts
    return counts[4] + counts[7]  # in mappings of their own, and in the heaps


def growth(work):
    """The bytes that a call keeps. Caches fill once, so the lesser of two rounds counts."""
    marks = []
    for n_calls in (2, N_FITS, N_FITS):
        for _ in range(n_calls):
            work()
        marks.append(bytes_in_use())
    return min(marks[1] - marks[0], marks[2] - marks[1]) / N_FITS


@for_each_estimator()
def test_repeated_fits_keep_nothing(kind):
    X, y = table(kind, n_rows=300)
    assert growth(lambda: outputs(make(kind).fit(X, y), X[:50])) < 1000  # a column is 2,400


def test_the_measure_sees_a_leak():
    kept = []
    assert growth(lambda: kept.append(np.ones(300))) > 1000
