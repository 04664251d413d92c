"""The elastic net penalty l1 |w| + l2 w^2 / 2, which is the lasso or weight decay at its ends."""
from cython cimport floating
from libc.math cimport fabs

from .simd cimport splat, vec, vmax, vmin, where_less


cdef inline double penalty_value(double w, double l1, double l2) noexcept nogil:
    return l1 * fabs(w) + l2 * w * w / 2


cdef inline double penalised_minimum(
    double pull, double curvature, double l1, double l2,
) noexcept nogil:
    """Return the w that minimises curvature w^2 / 2 - pull w + the penalty; 0 if that is flat."""
    if fabs(pull) <= l1 or not curvature + l2 > 0:
        return 0
    return (pull - l1 if pull > 0 else pull + l1) / (curvature + l2)


cdef inline vec[floating] shrink_by_debt(
    vec[floating] w, vec[floating] due, vec[floating]* paid,
) noexcept nogil:
    """Move w towards zero, and not past it, by the L1 steps that it is `due` and has not had.

    `paid` is the signed sum of these moves so far. Carrying the debt keeps weights at zero under
    noisy gradients (Tsuruoka, Tsujii and Ananiadou's cumulative penalty).
    """
    cdef vec[floating] zero = splat(<floating>0)
    cdef vec[floating] shrunk = where_less(zero, w, vmax(zero, w - vmax(zero, due + paid[0])),
                                           vmin(zero, w + vmax(zero, due - paid[0])))
    paid[0] = paid[0] + (shrunk - w)
    return shrunk
