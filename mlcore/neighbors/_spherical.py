"""Kernel densities on the unit sphere, whose points are a latitude and a longitude in radians."""

import math

import numpy as np
from scipy.integrate import cumulative_simpson

from mlcore._core.blas import share
from mlcore._core.threads import thread_count

_BLOCK_PAIRS = 2**15  # which stay in the cache
_GRID_ANGLES = 8193  # enough for an integral to about 10 digits
_REACH = {"gaussian": 9, "exponential": 40}  # in bandwidths, past which no mass is left; else 1


def _log_profile(shape: str, r: np.ndarray) -> np.ndarray:
    """Return the log of the kernel at r bandwidths from its centre."""
    match shape:
        case "gaussian":
            return -0.5 * r * r
        case "exponential":
            return -r
        case "tophat":
            return np.where(r < 1, 0.0, -np.inf)
        case "epanechnikov":
            heights = 1 - r * r
        case "linear":
            heights = 1 - r
        case _:
            heights = np.cos(np.pi / 2 * r)
    return np.log(np.where(r < 1, heights, 0))


def unit_vectors(points: np.ndarray) -> np.ndarray:
    """Return the points' three coordinates in space."""
    if points.shape[1] != 2 or np.abs(points).max(initial=0) > 2 * math.pi + 1e-6:
        raise ValueError(
            f"metric='haversine' takes a latitude and a longitude in radians, and X has "
            f"{points.shape[1]} columns that reach {np.abs(points).max():g}. For degrees, use "
            "np.radians(X)."
        )
    latitudes, longitudes = points.astype(np.float64).T
    rings = np.cos(latitudes)
    return np.c_[rings * np.cos(longitudes), rings * np.sin(longitudes), np.sin(latitudes)]


def _masses(shape: str, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """Return rising angles, and the kernel's integral over the cap within each."""
    widest = min(math.pi, _REACH.get(shape, 1) * bandwidth) * (1 - 1e-14)
    angles = np.linspace(0, widest, _GRID_ANGLES)
    rings = 2 * math.pi * np.sin(angles) * np.exp(_log_profile(shape, angles / bandwidth))
    return angles, cumulative_simpson(rings, dx=angles[1], initial=0)


def log_area(shape: str, bandwidth: float) -> float:
    """Return the log of the kernel's integral over the sphere."""
    return math.log(_masses(shape, bandwidth)[1][-1])


def log_sums(
    queries: np.ndarray, centres: np.ndarray, weights: np.ndarray, shape: str, bandwidth: float
) -> np.ndarray:
    """Return the log of the weighted sum of kernels at each query. Both are `unit_vectors`."""
    out, step = np.empty(len(queries)), max(1, _BLOCK_PAIRS // len(centres))
    axes, log_weights = np.ascontiguousarray(centres.T), np.log(weights)

    @np.errstate(divide="ignore")
    def fill(at: int) -> None:
        # Chords come from differences, since a dot product would lose the small angles.
        x, y, z = ((queries[at : at + step, [j]] - axes[j]) ** 2 for j in range(3))
        angles = 2 * np.arcsin(np.minimum(np.sqrt(x + y + z) / 2, 1))
        logs = _log_profile(shape, angles / bandwidth) + log_weights
        peaks = logs.max(axis=1, keepdims=True, initial=np.finfo(float).min)
        out[at : at + step] = np.log(np.exp(logs - peaks).sum(axis=1)) + peaks[:, 0]

    share(fill, range(0, len(queries), step), thread_count(None))
    return out


def draw_around(
    centres: np.ndarray, shape: str, bandwidth: float, generator: np.random.Generator
) -> np.ndarray:
    """Return a point drawn from the kernel around each of the `unit_vectors`."""
    grid, masses = _masses(shape, bandwidth)
    angles = np.interp(generator.uniform(0, masses[-1], (len(centres), 1)), masses, grid)
    headings = np.cross(centres, generator.normal(size=centres.shape))
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)
    x, y, z = (np.cos(angles) * centres + np.sin(angles) * headings).T
    return np.c_[np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]
