"""The shared losses, applied to whole arrays."""
from cython cimport floating

from .losses cimport Loss, loss_gradient, loss_named, loss_value, softmax, softmax_gradient
from .parallel cimport round_up
from .simd cimport LANES, VECTOR_BYTES, load, store, vec

import numpy as np


cdef object padded(values, dtype):
    """Copy, with zeros at the end of each row so that it is a whole number of vectors."""
    n = values.shape[values.ndim - 1]
    copy = np.zeros((*values.shape[:values.ndim - 1], round_up(n + 1, LANES)), dtype)
    copy[..., :n] = values
    return copy


def loss_terms(str name, double parameter, y, const floating[:] raw):
    """Return each row's loss, gradient and Hessian. Class labels are 0 and 1."""
    cdef Loss loss = loss_named(name, parameter)
    given = np.asarray(raw)
    cdef floating[::1] targets = padded(y, given.dtype), scores = padded(given, given.dtype)
    terms = np.empty((3, scores.shape[0]), given.dtype)
    cdef floating[:, ::1] out = terms
    cdef vec[floating] hessian
    cdef Py_ssize_t i = 0
    while i < raw.shape[0]:
        store(&out[0, i], loss_value(loss, load(&targets[i]), load(&scores[i])))
        store(&out[1, i], loss_gradient(loss, load(&targets[i]), load(&scores[i]), &hessian))
        store(&out[2, i], hessian)
        i += VECTOR_BYTES // sizeof(floating)
    return tuple(terms[:, :raw.shape[0]])


def softmax_terms(labels, const floating[:, :] raw):
    """Return each row's cross-entropy, and its gradient and Hessian's diagonal for each class."""
    given = np.asarray(raw)
    cdef floating[::1] y = padded(labels, given.dtype), values = np.empty_like(y)
    cdef floating[:, ::1] scores = padded(given.T, given.dtype), hessians = np.empty_like(scores)
    cdef vec[floating] hessian
    cdef Py_ssize_t k, i = 0, n = raw.shape[0]
    while i < n:
        store(&values[i], softmax(&scores[0, i], y.shape[0], raw.shape[1], load(&y[i])))
        for k in range(raw.shape[1]):
            store(&scores[k, i], softmax_gradient(load(&y[i]), k, load(&scores[k, i]), &hessian))
            store(&hessians[k, i], hessian)
        i += VECTOR_BYTES // sizeof(floating)
    return np.asarray(values)[:n], np.asarray(scores).T[:n], np.asarray(hessians).T[:n]
