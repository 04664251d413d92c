"""Every loss, with its first two derivatives in the raw prediction, for a vector of rows.

With r = raw - y, and the margin m = raw for y = 1 and -raw for y = 0:

    SQUARED              r^2 / 2                LOGISTIC        log(1 + exp(-m))
    ABSOLUTE             |r|                    HINGE           max(0, p - m); p = 0: perceptron
    QUANTILE             max(-p r, (1 - p) r)   SQUARED_HINGE   max(0, 1 - m)^2
    HUBER                r^2 / 2 up to |r| = p, MODIFIED_HUBER  max(0, 1 - m)^2 down to m = -1,
                         then straight                          then straight
    INSENSITIVE          max(0, |r| - p)        POISSON         exp(raw) - y raw
    SQUARED_INSENSITIVE  max(0, |r| - p)^2      GAMMA           raw + y exp(-raw)

p is the loss's parameter. The Hessian of a straight piece is 0. The branch on the kind is always
predicted, so it may stand inside a hot loop.
"""
from cython cimport floating

from .elementary cimport vexp, vlog
from .simd cimport load, ones_where_unequal, splat, store, vabs, vec, vmax, vmin, where_less


cdef enum LossKind:
    SQUARED, ABSOLUTE, QUANTILE, HUBER, INSENSITIVE, SQUARED_INSENSITIVE, POISSON, GAMMA
    LOGISTIC, HINGE, SQUARED_HINGE, MODIFIED_HUBER


cdef struct Loss:
    LossKind kind
    double parameter


cdef inline Loss loss_named(str name, double parameter) except *:
    """Look a loss up by scikit-learn's name. The hinge and the perceptron set their own margin."""
    cdef Loss loss
    loss.kind = {
        "squared_error": SQUARED, "absolute_error": ABSOLUTE, "quantile": QUANTILE, "huber": HUBER,
        "epsilon_insensitive": INSENSITIVE, "squared_epsilon_insensitive": SQUARED_INSENSITIVE,
        "poisson": POISSON, "gamma": GAMMA, "log_loss": LOGISTIC, "hinge": HINGE,
        "perceptron": HINGE, "squared_hinge": SQUARED_HINGE, "modified_huber": MODIFIED_HUBER,
    }[name]
    loss.parameter = {"hinge": 1.0, "perceptron": 0.0}.get(name, parameter)
    return loss


cdef inline vec[floating] sign_of_label(vec[floating] y) noexcept nogil:
    return y + y - splat(<floating>1)


cdef inline vec[floating] logistic_value(vec[floating] y, vec[floating] raw) noexcept nogil:
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1)
    cdef vec[floating] odds = vexp(zero - vabs(raw)), total = one + odds
    # The second term gives back what 1 + odds rounded away.
    return (vlog(total) + (odds - (total - one)) / total
            + vmax(zero, zero - sign_of_label(y) * raw))


cdef inline vec[floating] logistic_gradient(
    vec[floating] y, vec[floating] raw, vec[floating]* hessian,
) noexcept nogil:
    """Both keep their relative precision far into the tails."""
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), sign = sign_of_label(y)
    cdef vec[floating] odds = vexp(zero - vabs(raw)), likelier = one / (one + odds)
    hessian[0] = odds * likelier * likelier
    return (zero - sign) * where_less(sign * raw, zero, likelier, odds * likelier)


cdef inline vec[floating] loss_value(Loss loss, vec[floating] y, vec[floating] raw) noexcept nogil:
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), part, r = raw - y
    cdef vec[floating] half = splat(<floating>0.5), p = splat(<floating>loss.parameter)
    if loss.kind == SQUARED:
        return half * r * r
    if loss.kind == ABSOLUTE:
        return vabs(r)
    if loss.kind == QUANTILE:
        return vmax(zero - p * r, (one - p) * r)
    if loss.kind == HUBER:
        part = vmin(p, vabs(r))
        return part * (vabs(r) - half * part)
    if loss.kind == INSENSITIVE or loss.kind == SQUARED_INSENSITIVE:
        part = vmax(zero, vabs(r) - p)
        return part if loss.kind == INSENSITIVE else part * part
    if loss.kind == POISSON:
        return vexp(raw) - y * raw
    if loss.kind == GAMMA:
        return raw + y * vexp(zero - raw)
    if loss.kind == LOGISTIC:
        return logistic_value(y, raw)
    if loss.kind == HINGE:
        return vmax(zero, p - sign_of_label(y) * raw)
    r = vmax(zero, one - sign_of_label(y) * raw)
    part = r if loss.kind == SQUARED_HINGE else vmin(one + one, r)
    return part * (r + r - part)


cdef inline vec[floating] loss_gradient(
    Loss loss, vec[floating] y, vec[floating] raw, vec[floating]* hessian,
) noexcept nogil:
    """Return the gradient, and store the Hessian."""
    cdef vec[floating] zero = splat(<floating>0), one = splat(<floating>1), two = one + one
    cdef vec[floating] part, r = raw - y, p = splat(<floating>loss.parameter)
    hessian[0] = zero
    if loss.kind == SQUARED:
        hessian[0] = one
        return r
    if loss.kind == HINGE:
        return where_less(p, sign_of_label(y) * raw, zero, zero - sign_of_label(y))
    if loss.kind == LOGISTIC:
        return logistic_gradient(y, raw, hessian)
    if loss.kind == ABSOLUTE:
        return where_less(zero, r, one, zero - one)
    if loss.kind == QUANTILE:
        return where_less(r, zero, zero - p, one - p)
    if loss.kind == INSENSITIVE:
        return where_less(p, vabs(r), where_less(zero, r, one, zero - one), zero)
    if loss.kind == HUBER or loss.kind == SQUARED_INSENSITIVE:
        part = vmin(p, vmax(zero - p, r))
        if loss.kind == HUBER:
            hessian[0] = where_less(p, vabs(r), zero, one)
            return part
        hessian[0] = where_less(p, vabs(r), two, zero)
        return two * (r - part)
    if loss.kind == POISSON:
        hessian[0] = vexp(raw)
        return hessian[0] - y
    if loss.kind == GAMMA:
        hessian[0] = y * vexp(zero - raw)
        return one - hessian[0]
    r = vmax(zero, one - sign_of_label(y) * raw)
    part = r if loss.kind == SQUARED_HINGE else vmin(two, r)
    hessian[0] = where_less(part, r, zero, where_less(zero, r, two, zero))
    return (zero - two) * sign_of_label(y) * part


cdef inline vec[floating] softmax(
    floating* scores, Py_ssize_t stride, Py_ssize_t n_classes, vec[floating] label,
) noexcept nogil:
    """Turn a vector of rows' scores into probabilities, and return their cross-entropy.

    Class k's scores are at `scores + k * stride`; `label` holds each row's class number.
    """
    cdef Py_ssize_t k
    cdef vec[floating] one = splat(<floating>1), total = splat(<floating>0), own = total
    cdef vec[floating] score, top = load(scores)
    for k in range(1, n_classes):
        top = vmax(top, load(scores + k * stride))
    for k in range(n_classes):
        score = load(scores + k * stride) - top
        own = own + score * (one - ones_where_unequal(label, splat(<floating>k)))
        score = vexp(score)
        store(scores + k * stride, score)
        total = total + score
    score = one / total
    for k in range(n_classes):
        store(scores + k * stride, load(scores + k * stride) * score)
    return vlog(total) - own


cdef inline vec[floating] softmax_gradient(
    vec[floating] label, Py_ssize_t k, vec[floating] probability, vec[floating]* hessian,
) noexcept nogil:
    """Return the gradient in class k's score, and store that entry of the Hessian's diagonal."""
    cdef vec[floating] one = splat(<floating>1)
    hessian[0] = probability * (one - probability)
    return probability - (one - ones_where_unequal(label, splat(<floating>k)))
