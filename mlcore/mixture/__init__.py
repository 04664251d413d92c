"""Mixtures of Gaussians, as densities and as soft clusters."""

from mlcore._redirect import missing_attribute
from mlcore.mixture._gaussian_mixture import GaussianMixture

__all__ = ["GaussianMixture"]
__getattr__ = missing_attribute(__name__)
