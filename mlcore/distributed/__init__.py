"""Fit and predict on Dask arrays and frames that outgrow memory. It needs the extra ``dask``."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError(
        'mlcore.distributed needs Dask. Run `pip install ".[dask]"` in mlcore\'s checkout.'
    ) from error

from mlcore.distributed._apply import kneighbors, predict, predict_proba, transform
from mlcore.distributed._fit import fit

__all__ = ["fit", "kneighbors", "predict", "predict_proba", "transform"]
