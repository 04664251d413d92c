"""The hidden units' functions, and their slopes in terms of their outputs."""
from cython cimport floating

from ..common.elementary cimport vexp, vtanh
from ..common.simd cimport splat, vec, vmax, where_less


cdef enum Activation:
    IDENTITY, RELU, TANH, SIGMOID


cdef inline int activation_named(str name) except -1:
    return ("identity", "relu", "tanh", "logistic").index(name)


cdef inline vec[floating] activated(int kind, vec[floating] x) noexcept nogil:
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1)
    if kind == RELU:
        return vmax(zero, x)
    if kind == TANH:
        return vtanh(x)
    return one / (one + vexp(zero - x)) if kind == SIGMOID else x


cdef inline vec[float] slope_at(int kind, vec[float] y) noexcept nogil:
    cdef vec[float] zero = splat(<float>0), one = splat(<float>1)
    if kind == RELU:
        return where_less(zero, y, one, zero)
    if kind == TANH:
        return one - y * y
    return y * (one - y) if kind == SIGMOID else one
