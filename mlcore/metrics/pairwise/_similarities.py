"""Kernel matrices. Each has a row for every row of X, and a column for every row of Y (or X)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlcore._core.parameters import (
    BOOLEAN,
    CALLABLE,
    N_JOBS,
    NONE,
    InvalidParameterError,
    number,
    one_of,
)
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore.metrics._matrices import Formula, call_on_pairs, directions, evaluate
from mlcore.metrics.pairwise._inputs import check_items, check_pair, check_precomputed

_DEFAULTS: dict[str, dict[str, Any]] = {
    "linear": {"dense_output": True},
    "cosine": {"dense_output": True},
    "polynomial": {"degree": 3, "gamma": None, "coef0": 1},
    "poly": {"degree": 3, "gamma": None, "coef0": 1},
    "sigmoid": {"gamma": None, "coef0": 1},
    "rbf": {"gamma": None},
    "laplacian": {"gamma": None},
}
RULES = {
    "metric": one_of(*_DEFAULTS, "precomputed") | CALLABLE,
    "filter_params": BOOLEAN,
    "n_jobs": N_JOBS,
    "dense_output": BOOLEAN,
    "degree": number(1, math.inf, "[)"),
    "gamma": NONE | number(0, math.inf, "[)"),
    "coef0": number(),
}
_MAX_WHOLE_DEGREE = 1000


def _check(owner: str, **parameters: Any) -> None:
    for name, value in parameters.items():
        RULES[name].check(owner, name, value)


def _products(A: Matrix, B: Matrix, cosine: bool, dense_output: bool, n_threads: int) -> Matrix:
    if cosine:
        unit = directions(A, n_threads)[0].astype(A.dtype, copy=False)
        A, B = unit, unit if B is A else directions(B, n_threads)[0].astype(A.dtype, copy=False)
    if dense_output or isinstance(A, np.ndarray):
        return evaluate(Formula("product"), A, B, n_threads)
    return A @ B.T


def _curved(
    name: str,
    A: Matrix,
    B: Matrix,
    n_threads: int,
    gamma: float | None,
    coef0: float = 0,
    degree: float = 1,
) -> np.ndarray:
    gamma = 1 / A.shape[1] if gamma is None else gamma
    if name in ("rbf", "laplacian"):
        metric = "sqeuclidean" if name == "rbf" else "manhattan"
        return evaluate(Formula(metric, curve="decay", gamma=gamma), A, B, n_threads)
    line = Formula("product", gamma=gamma, coef0=coef0)
    if name == "sigmoid":
        return evaluate(line._replace(curve="sigmoid"), A, B, n_threads)
    if degree == int(degree) <= _MAX_WHOLE_DEGREE:
        return evaluate(line._replace(curve="polynomial", degree=int(degree)), A, B, n_threads)
    out = evaluate(line, A, B, n_threads)
    return np.power(out, degree, out=out)


def _kernel(name: str, X: MatrixLike, Y: MatrixLike, n_jobs: int | None, **parameters: Any) -> Any:
    _check(f"the {name} kernel", **parameters)
    A, B = check_pair(X, Y)
    if name not in ("linear", "cosine"):
        return _curved(name, A, B, thread_count(n_jobs), **parameters)
    both_sparse = hasattr(X, "tocsr") and (Y is None or hasattr(Y, "tocsr"))
    dense_output = parameters["dense_output"] or not both_sparse
    out = _products(A, B, name == "cosine", dense_output, thread_count(n_jobs))
    return out if dense_output else type(X.tocsr())(out)


def pairwise_kernels(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    metric: str | Callable[..., float] = "linear",
    *,
    filter_params: bool = False,
    n_jobs: int | None = None,
    **kwds: Any,
) -> np.ndarray:
    """Return a kernel's value for every row of X with every row of Y.

    Parameters
    ----------
    X, Y : array-like or sparse matrix
        Rows with the same columns. Y defaults to X.
    metric : str or callable, default="linear"
        "linear", "polynomial" (or "poly"), "rbf", "sigmoid", "laplacian", "cosine",
        "precomputed" (X is returned), or a function of two rows.
    filter_params : bool, default=False
        Drop the ``kwds`` that a named kernel does not take, instead of raising.
    n_jobs : int, default=None
        Threads; None is every usable core.
    **kwds
        The kernel's own parameters. ``gamma=None`` is 1 / columns.

    Examples
    --------
    >>> from mlcore.metrics import pairwise_kernels
    >>> pairwise_kernels([[1, 2]], [[3, 4]], "polynomial", degree=2, gamma=1)
    array([[144.]])
    """
    _check("pairwise_kernels", metric=metric, filter_params=filter_params, n_jobs=n_jobs)
    if metric == "precomputed":
        return check_precomputed(X, Y, distances=False)
    if callable(metric):
        return call_on_pairs(partial(metric, **kwds), *check_items(X, Y))
    defaults = _DEFAULTS[metric]
    if not filter_params and (unknown := sorted(set(kwds) - set(defaults))):
        raise InvalidParameterError(
            f"The {metric} kernel takes no parameter {unknown[0]!r}; it takes {list(defaults)}."
        )
    parameters = {name: kwds.get(name, default) for name, default in defaults.items()}
    return _kernel(metric, X, Y, n_jobs, **parameters)


def linear_kernel(X: MatrixLike, Y: MatrixLike | None = None, dense_output: bool = True) -> Matrix:
    """Return x . y. For two sparse inputs, ``dense_output=False`` keeps the result sparse."""
    return _kernel("linear", X, Y, None, dense_output=dense_output)


def cosine_similarity(
    X: MatrixLike, Y: MatrixLike | None = None, dense_output: bool = True
) -> Matrix:
    """Return x . y / (|x| |y|), or 0 for a zero row; ``dense_output`` as in ``linear_kernel``."""
    return _kernel("cosine", X, Y, None, dense_output=dense_output)


def polynomial_kernel(
    X: MatrixLike,
    Y: MatrixLike | None = None,
    degree: float = 3,
    gamma: float | None = None,
    coef0: float = 1,
) -> np.ndarray:
    """Return (gamma x . y + coef0)^degree; gamma defaults to 1 / columns."""
    return _kernel("polynomial", X, Y, None, degree=degree, gamma=gamma, coef0=coef0)


def sigmoid_kernel(
    X: MatrixLike, Y: MatrixLike | None = None, gamma: float | None = None, coef0: float = 1
) -> np.ndarray:
    """Return tanh(gamma x . y + coef0); gamma defaults to 1 / columns."""
    return _kernel("sigmoid", X, Y, None, gamma=gamma, coef0=coef0)


def rbf_kernel(
    X: MatrixLike, Y: MatrixLike | None = None, gamma: float | None = None
) -> np.ndarray:
    """Return exp(-gamma |x - y|^2); gamma defaults to 1 / columns."""
    return _kernel("rbf", X, Y, None, gamma=gamma)


def laplacian_kernel(
    X: MatrixLike, Y: MatrixLike | None = None, gamma: float | None = None
) -> np.ndarray:
    """Return exp(-gamma |x - y|_1); gamma defaults to 1 / columns."""
    return _kernel("laplacian", X, Y, None, gamma=gamma)
