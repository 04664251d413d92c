"""Kernels that are a function of a p-norm r: their volumes, and draws from them."""

import math

import numpy as np
from scipy.integrate import quad


def log_volume(shape: str, p: float, d: int) -> float:
    """Return the log of the kernel's integral: the unit ball's volume times that of d r^(d-1) K."""
    ball = d * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + d / p)
    if shape == "cosine":

        def profile(u: float) -> float:
            return math.cos(math.pi / 2 * u ** (1 / d))

        return ball + math.log(quad(profile, 0, 1, epsabs=0, epsrel=1e-11, limit=200)[0])
    radial = {
        "gaussian": d / 2 * math.log(2) + math.lgamma(d / 2 + 1),
        "exponential": math.lgamma(d + 1),
        "tophat": 0,
        "epanechnikov": math.log(2 / (d + 2)),
        "linear": -math.log(d + 1),
    }
    return ball + radial[shape]


def _radii(shape: str, n: int, d: int, generator: np.random.Generator) -> np.ndarray:
    if shape == "gaussian":
        return np.sqrt(generator.chisquare(d, n))
    if shape == "exponential":
        return generator.gamma(d, size=n)
    if shape in ("tophat", "linear"):
        return generator.beta(d, 1 if shape == "tophat" else 2, n)
    radii = np.sqrt(generator.beta(d / 2, 2, n))
    if shape == "cosine":  # it lies a little under Epanechnikov's kernel
        refused = generator.random(n) * (1 - radii**2) > np.cos(np.pi / 2 * radii)
        if refused.any():
            radii[refused] = _radii(shape, int(refused.sum()), d, generator)
    return radii


def draw_offsets(
    shape: str, p: float, n: int, d: int, generator: np.random.Generator
) -> np.ndarray:
    """Return n draws from the kernel at a bandwidth of 1."""
    directions = generator.uniform(-1, 1, (n, d))
    if p < math.inf:  # now with a density proportional to exp(-|x|^p)
        directions *= generator.gamma(1 + 1 / p, size=(n, d)) ** (1 / p)
    scales = _radii(shape, n, d, generator) / np.linalg.norm(directions, p, axis=1)
    return directions * scales[:, None]
