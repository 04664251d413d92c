"""What turns a distance or a dot product into a kernel's value."""
from cython cimport floating

from ..common.elementary cimport EXP_VECS, exponentiate, vexp, vtanh
from ..common.simd cimport VECTOR_BYTES, load, splat, store, vec, vmin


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


cdef inline void apply_to_line(
    Curve curve, const floating* x, Py_ssize_t n, floating* out
) noexcept nogil:
    """n must be whole vectors."""
    cdef Py_ssize_t v, at = 0, step = VECTOR_BYTES // sizeof(floating)
    cdef vec[floating] several[EXP_VECS]
    while curve.shape == DECAY and at + EXP_VECS * step <= n:
        for v in range(EXP_VECS):
            several[v] = load(x + at + v * step) * splat(<floating>-curve.gamma)
        exponentiate(&several[0], EXP_VECS)
        for v in range(EXP_VECS):
            store(out + at + v * step, several[v])
        at += EXP_VECS * step
    while at < n:
        store(out + at, apply_curve(&curve, load(x + at)))
        at += step
