"""Smoothing that leaves nodata out and keeps it nodata."""

import numpy as np

from changekit.features.filters import gaussian_taps, smooth, trim

CONTEXT_SIGMA = 3.5
CONTEXT_SHARE = 0.4


def reach(*sigmas: float) -> int:
    """The margin that blurring by each of ``sigmas`` in turn uses up."""
    return sum(len(gaussian_taps(sigma)) // 2 for sigma in sigmas)


def blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian means of (..., y, x), without a margin of ``reach(sigma)``."""
    means = smooth(planes, gaussian_taps(sigma))
    np.copyto(means, np.nan, where=np.isnan(trim(planes, reach(sigma))))
    return means


def blur_in_context(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Blend a fine blur, which keeps edges in place, with a wide one, which outvotes specks."""
    fine = blur(planes, sigma)
    blend = smooth(fine, gaussian_taps(CONTEXT_SIGMA))
    blend *= np.float32(CONTEXT_SHARE)
    fine *= np.float32(1 - CONTEXT_SHARE)
    blend += trim(fine, reach(CONTEXT_SIGMA))
    return blend
