"""Principal and independent components."""

from mlcore._redirect import missing_attribute
from mlcore.decomposition._fast_ica import FastICA
from mlcore.decomposition._pca import PCA

__all__ = ["PCA", "FastICA"]
__getattr__ = missing_attribute(__name__)
