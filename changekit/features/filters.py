"""Separable filters whose sums run in a fixed order, so that no result depends on the chunking."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from changekit.compiled.jit import compiled


def gaussian_taps(sigma: float, reach: float = 2.5) -> np.ndarray:
    """A Gaussian cut off at ``reach`` deviations."""
    radius = max(round(reach * sigma), 1)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def trim(planes: np.ndarray, margin: int) -> np.ndarray:
    """A view without ``margin`` pixels on each side."""
    height, width = planes.shape[-2:]
    return planes[..., margin : height - margin, margin : width - margin]


def with_halo(
    dates: tuple[np.ndarray, ...], halo: int, alignment: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Both (band, y, x) dates as a small scene of their own, with nothing beyond its edge."""
    margins = (0, 0), *((halo, halo + -side % alignment) for side in dates[0].shape[1:])
    before, after = (np.pad(date, margins, constant_values=np.nan) for date in dates)
    return before, after


def at_pixels(
    tiles: Sequence[tuple[np.ndarray, ...]],
    pixels: Sequence[tuple[np.ndarray, ...]],
    function: Callable[..., ArrayLike],
    halo: int,
) -> np.ndarray:
    """A function of two blocks that have a halo, as float64 (..., pixel) at some of each tile."""
    parts = [
        np.asarray(function(*(with_halo(tile, halo) if halo else tile)))[..., rows, columns]
        for tile, (rows, columns) in zip(tiles, pixels, strict=True)
    ]
    return np.concatenate(parts, axis=-1, dtype=np.float64)


def convolve(plane: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Filter both axes with symmetric taps. The result loses their radius on each side."""
    out = np.empty([max(side - len(taps) + 1, 0) for side in plane.shape], np.float32)
    if out.size:
        _convolve(np.ascontiguousarray(plane, np.float32), taps, out)
    return out


def smooth(planes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Weighted means of (..., y, x) that leave NaN out. All planes have NaN in the same places.

    The result loses the taps' radius on each side, and is NaN where no pixel of a window is valid.
    """
    stack = planes.reshape(-1, *planes.shape[-2:])
    valid = ~np.isnan(stack[0])
    if valid.all():
        weight = convolve(np.ones((len(taps), len(taps)), np.float32), taps)
    else:
        stack, weight = np.where(valid, stack, np.float32(0)), convolve(valid, taps)
    means = np.stack([convolve(plane, taps) for plane in stack])
    with np.errstate(invalid="ignore"):
        means /= weight
    return means.reshape(*planes.shape[:-2], *means.shape[1:])


def reach(*sigmas: float) -> int:
    """The margin that blurring by each of ``sigmas`` in turn uses up."""
    return sum(len(gaussian_taps(sigma)) // 2 for sigma in sigmas)


def blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian means of (..., y, x) that keep the gaps, without a margin of ``reach(sigma)``."""
    means = smooth(planes, gaussian_taps(sigma))
    np.copyto(means, np.nan, where=np.isnan(trim(planes, reach(sigma))))
    return means


@compiled
def _add_pair(total: np.ndarray, first: np.ndarray, second: np.ndarray, tap: float) -> None:
    for x in range(len(total)):
        total[x] += tap * (first[x] + second[x])


@compiled
def _convolve(plane: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    radius, last = len(taps) // 2, len(taps) - 1
    column_sums = np.empty(plane.shape[1], np.float32)
    for y in range(len(out)):
        middle, row = plane[y + radius], out[y]
        for x in range(len(middle)):
            column_sums[x] = taps[radius] * middle[x]
        for k in range(radius):
            _add_pair(column_sums, plane[y + k], plane[y + last - k], taps[k])
        middle = column_sums[radius:]
        for x in range(len(row)):
            row[x] = taps[radius] * middle[x]
        for k in range(radius):
            _add_pair(row, column_sums[k:], column_sums[last - k :], taps[k])
