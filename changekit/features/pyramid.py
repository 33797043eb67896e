"""Window means at five scales, each wider one built from the sums of a narrower one.

Planes are float32 (y, x) with a halo, rows padded to whole lanes, and zero at gaps. Sums run in a
fixed order round each pixel, so they do not depend on where a block begins.
"""

from collections.abc import Mapping

import numpy as np

from changekit.jit import compiled
from changekit.simd import WIDTH, aligned, at_least, load, multiply_add, sqrt, store, whole_lanes

#: The scales. LOCAL is the window that the user may choose; the others are 1, 3, 15 and 45 pixels.
PIXEL, NEAR, LOCAL, AREA, WIDE = SCALES = range(5)
AREA_SIDE, WIDE_SIDE = 15, 45


def halo_of(window: int) -> int:
    """The widest window, and two pixels more for the gradient of a 3 × 3 mean."""
    return max(window, WIDE_SIDE) // 2 + 2


class Pyramid:
    """Takes means over the valid pixels of one tile. Means are NaN at pixels that are not valid."""

    def __init__(self, valid: np.ndarray, width: int, window: int) -> None:
        self._valid, self._window, self._halo = valid, window, halo_of(window)
        self.shape = len(valid) - 2 * self._halo, whole_lanes(width - 2 * self._halo)
        self._sums = _stack(len(SCALES), valid.shape, valid)
        self._shares = _stack(len(SCALES), self.shape, valid)
        self._near_counts = _stack(1, valid.shape, valid)[0]
        _sum_windows(valid, 1, 3, self._halo, self._halo - 1, self._near_counts)
        _find_shares(valid, window, self._halo, self._sums, self._shares)

    def layers(self, count: int) -> np.ndarray:
        """An empty stack for the results, which have no halo."""
        return _stack(count, self.shape, self._valid)

    def means(self, plane: np.ndarray, out: np.ndarray, layers: Mapping[int, int]) -> None:
        """Write the mean at each scale that ``layers`` names into that layer of ``out``."""
        targets = np.array([layers.get(scale, -1) for scale in SCALES])
        _take_means(plane, self._window, self._halo, self._shares, self._sums, targets, out)

    def near_mean(self, plane: np.ndarray) -> np.ndarray:
        """The 3 × 3 mean as a plane, all but its outermost pixels. It is filled in next to gaps."""
        return _near_mean(plane, self._halo, self._near_counts)

    def masked(self, plane: np.ndarray) -> np.ndarray:
        return plane * self._valid

    def gradient(self, near_mean: np.ndarray) -> np.ndarray:
        """The length of the central difference, as a plane, all but two outermost pixels."""
        return _gradient(near_mean, self._valid)


def _stack(count: int, shape: tuple[int, ...], like: np.ndarray) -> np.ndarray:
    return aligned(count, shape[0] * shape[1], like.ravel()).reshape(count, *shape)


@compiled
def _sum_windows(
    plane: np.ndarray, step: int, taps: int, halo: int, reach: int, out: np.ndarray
) -> None:
    """Add up taps × taps pixels, ``step`` apart, for the rows within ``reach`` of the inside."""
    height, stride = plane.shape
    radius = step * (taps // 2)
    margin = whole_lanes(radius)
    line = aligned(1, stride + 2 * margin, plane)
    line[:] = 0
    for y in range(halo - reach, height - halo + reach):
        for x in range(0, stride, WIDTH):
            at = (y - radius) * stride + x
            total = load(plane, at)
            for tap in range(1, taps):
                total = total + load(plane, at + tap * step * stride)
            store(line, margin + x, total)
        for x in range(0, stride, WIDTH):
            at = margin + x - radius
            total = load(line, at)
            for tap in range(1, taps):
                total = total + load(line, at + tap * step)
            store(out, y * stride + x, total)


@compiled
def _sum_scales(
    plane: np.ndarray, window: int, halo: int, targets: np.ndarray, sums: np.ndarray
) -> None:
    area_reach = AREA_SIDE if targets[WIDE] >= 0 else 0
    broad = targets[AREA] >= 0 or targets[WIDE] >= 0
    _sum_windows(plane, 1, 3, halo, area_reach + 6 if broad else 0, sums[NEAR])
    if targets[LOCAL] >= 0:
        _sum_windows(plane, 1, window, halo, 0, sums[LOCAL])
    if broad:
        _sum_windows(sums[NEAR], 3, 5, halo, area_reach, sums[AREA])
    if targets[WIDE] >= 0:
        _sum_windows(sums[AREA], AREA_SIDE, 3, halo, 0, sums[WIDE])


@compiled
def _find_shares(
    valid: np.ndarray, window: int, halo: int, sums: np.ndarray, shares: np.ndarray
) -> None:
    """One over the valid pixels of each window, and NaN where the centre is not one of them."""
    _sum_scales(valid, window, halo, np.arange(len(shares)), sums)
    _, height, width = shares.shape
    for scale in range(len(shares)):
        counts, out = valid if scale == PIXEL else sums[scale], shares[scale]
        for y in range(height):
            for x in range(0, width, WIDTH):
                at = (y + halo) * valid.shape[1] + halo + x
                here = load(valid, at)
                store(out, y * width + x, here / (here * load(counts, at)))


@compiled
def _take_means(
    plane: np.ndarray,
    window: int,
    halo: int,
    shares: np.ndarray,
    sums: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
) -> None:
    _sum_scales(plane, window, halo, targets, sums)
    _, height, width = shares.shape
    for scale, target in enumerate(targets):
        if target >= 0:
            total, share, layer = (
                plane if scale == PIXEL else sums[scale],
                shares[scale],
                out[target],
            )
            for y in range(height):
                for x in range(0, width, WIDTH):
                    at, to = (y + halo) * plane.shape[1] + halo + x, y * width + x
                    store(layer, to, load(total, at) * load(share, to))


@compiled
def _near_mean(plane: np.ndarray, halo: int, counts: np.ndarray) -> np.ndarray:
    height, stride = plane.shape
    out = aligned(height, stride, plane)
    out[0], out[-1] = 0, 0
    _sum_windows(plane, 1, 3, halo, halo - 1, out)
    for at in range(stride, (height - 1) * stride, WIDTH):
        store(out, at, load(out, at) / at_least(load(counts, at), 1))
    return out


@compiled
def _gradient(plane: np.ndarray, valid: np.ndarray) -> np.ndarray:
    height, stride = plane.shape
    out = aligned(height, stride, plane)
    out[0], out[-1] = 0, 0
    for at in range(stride, (height - 1) * stride, WIDTH):
        down = load(plane, at + stride) - load(plane, at - stride)
        across = load(plane, at + 1) - load(plane, at - 1)
        store(out, at, sqrt(multiply_add(down, down, across * across)) * load(valid, at))
    return out
