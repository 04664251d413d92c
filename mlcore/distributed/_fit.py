"""Choose the distributed fit that suits an estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter, validate_data

from mlcore import ensemble, naive_bayes
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import NONE, integer
from mlcore.cluster import KMeans
from mlcore.decomposition import PCA
from mlcore.distributed._blocks import Blocks, is_frame
from mlcore.distributed._clusters import fit_kmeans, fit_mixture
from mlcore.distributed._forests import fit_forest
from mlcore.distributed._logistic import fit_logistic
from mlcore.distributed._merged import fit_least_squares, fit_naive_bayes, fit_pca
from mlcore.linear_model import LinearRegression, LogisticRegression, Ridge
from mlcore.mixture import GaussianMixture

_FITS: dict[type, Callable[..., None]] = {
    LinearRegression: fit_least_squares,
    Ridge: fit_least_squares,
    PCA: fit_pca,
    **{getattr(naive_bayes, name): fit_naive_bayes for name in naive_bayes.__all__},
    LogisticRegression: fit_logistic,
    KMeans: fit_kmeans,
    GaussianMixture: fit_mixture,
    ensemble.RandomForestClassifier: fit_forest,
    ensemble.RandomForestRegressor: fit_forest,
    ensemble.ExtraTreesClassifier: fit_forest,
    ensemble.ExtraTreesRegressor: fit_forest,
}


@atomic_fit
def _fit(estimator: Any, method: Callable[..., None], blocks: Blocks) -> None:
    if not getattr(estimator, "warm_start", False):
        estimator.__dict__ = estimator.get_params(deep=False) | {
            name: value for name, value in vars(estimator).items() if name.startswith("_sklearn")
        }
    if is_frame(blocks.X):
        validate_data(estimator, blocks.X._meta, skip_check_array=True)
    else:
        estimator.n_features_in_ = blocks.width
        vars(estimator).pop("feature_names_in_", None)
    method(estimator, blocks)


def fit(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    partition_rows: int | None = None,
) -> Any:
    """Fit an estimator on a Dask array or frame, and return it as an ordinary fitted estimator.

    The work runs on the current Dask client, or else on threads. Each pass computes X afresh, so
    ``persist`` data that fits in the cluster's memory.

    Parameters
    ----------
    estimator : one of these, from mlcore
        ``LinearRegression``, ``Ridge``, ``PCA`` and naive Bayes equal the fit in memory.
        ``LogisticRegression`` reaches the same optimum, as do ``KMeans`` and ``GaussianMixture``
        from the same start. A forest is a different estimator from the one in memory: each tree
        sees one random partition of the rows.
    y, sample_weight : Dask array or series, or values in memory
    partition_rows : int, optional
        About how many rows a forest's tree sees. By default, as many as the largest block has, and
        at least 100,000.

    Examples
    --------
    >>> import dask.array as da
    >>> from mlcore import distributed
    >>> from mlcore.linear_model import LinearRegression
    >>> X = da.arange(100.0, chunks=30)[:, None]
    >>> distributed.fit(LinearRegression(), X, 2 * X[:, 0] + 1).coef_.round(6)
    array([2.])
    """
    name = type(estimator).__name__
    if (method := _FITS.get(type(estimator))) is None:
        raise TypeError(
            f"{type(estimator).__module__.partition('.')[0]}'s {name} has no distributed fit. "
            f"These of mlcore's have: {', '.join(kind.__name__ for kind in _FITS)}. Fit another on "
            "a sample; predict and transform take any fitted model."
        )
    (NONE | integer(1)).check("fit", "partition_rows", partition_rows)
    if method is fit_forest:
        method = partial(fit_forest, partition_rows=partition_rows)
    elif partition_rows is not None:
        raise ValueError(f"partition_rows is for forests, and not for {name}.")
    if (supervised := get_tags(estimator).target_tags.required) and y is None:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise TypeError(f"{name} takes no sample_weight.")
    _fit(estimator, method, Blocks(X, y if supervised else None, sample_weight))
    return estimator
