"""Estimation, from maximum likelihood to a full posterior, and how good an estimate is."""

from mlcore.stats._discrete import Bernoulli, Categorical
from mlcore.stats._distributions import NormalInverseGamma, NormalInverseWishart
from mlcore.stats._gaussian import MultivariateNormal, Normal
from mlcore.stats._information import cross_entropy, entropy, kl_divergence
from mlcore.stats._sampling import standard_error, study_estimator

__all__ = [
    "Bernoulli",
    "Categorical",
    "MultivariateNormal",
    "Normal",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "cross_entropy",
    "entropy",
    "kl_divergence",
    "standard_error",
    "study_estimator",
]
