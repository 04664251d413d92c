"""What turns a distance or a dot product into a kernel's value."""
from cython cimport floating

from ..common.elementary cimport vexp, vtanh
from ..common.simd cimport splat, vec, vmin


cdef enum Shape:
    LINE, DECAY, POLYNOMIAL, SIGMOID


cdef struct Curve:
    Shape shape
    double gamma, coef0, ceiling
    int degree


cdef inline Curve curve_of(object formula) except *:
    """Read a `Formula` of mlcore.metrics."""
    cdef Curve curve
    curve.shape = <Shape><int>("line", "decay", "polynomial", "sigmoid").index(formula[2])
    curve.gamma, curve.coef0, curve.degree, curve.ceiling = formula[3:]
    return curve


cdef inline vec[floating] apply_curve(const Curve* curve, vec[floating] x) noexcept nogil:
    if curve.shape == DECAY:
        return vexp(x * splat(<floating>-curve.gamma))
    x = x * splat(<floating>curve.gamma) + splat(<floating>curve.coef0)
    if curve.shape == LINE:
        return vmin(splat(<floating>curve.ceiling), x)
    if curve.shape == SIGMOID:
        return vtanh(x)
    cdef vec[floating] power = x if curve.degree & 1 else splat(<floating>1)
    cdef int bits = curve.degree >> 1
    while bits:
        x = x * x
        if bits & 1:
            power = power * x
        bits >>= 1
    return power
