"""Window means at five scales, each wider one built from the sums of a narrower one.

Planes are float32 (y, x) with a halo, rows padded to whole lanes, and zero at gaps. Sums run in a
fixed order round each pixel, so they do not depend on where a block begins. The work is bound by
memory, so sums are kept only for the few rows that the next scale needs.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from changekit.jit import compiled, inlined
from changekit.simd import WIDTH, aligned, load, multiply_add, sqrt, store, whole_lanes

#: The scales. LOCAL is the window that the user may choose; the others are 1, 3, 15 and 45 pixels.
PIXEL, NEAR, LOCAL, AREA, WIDE = SCALES = range(5)
AREA_SIDE, WIDE_SIDE = 15, 45

# Row y of a ring of sums is kept at y & ring. A whole plane is a ring that never wraps.
_NEAR_RING, _AREA_RING, _PLANE = 15, 31, -1


def sides_of(window: int) -> tuple[int, ...]:
    return 1, 3, window, AREA_SIDE, WIDE_SIDE


def halo_of(window: int) -> int:
    """The widest window, and two pixels more for the gradient of a 3 × 3 mean."""
    return max(window, WIDE_SIDE) // 2 + 2


class Pyramid:
    """Takes means over the valid pixels of one tile. Means are NaN at pixels that are not valid."""

    def __init__(self, valid: np.ndarray, width: int, window: int) -> None:
        self._window, self._halo = window, halo_of(window)
        self._shape = len(valid) - 2 * self._halo, whole_lanes(width - 2 * self._halo)
        # Shares are one over each window's valid pixels. With no gaps one row stands for all.
        ones = np.ones((len(SCALES), 1, self._shape[1]), np.float32)
        if valid[:, :width].min() == 1:
            self._valid = valid[:1]
            self._shares = ones / np.float32(sides_of(window))[:, None, None] ** 2
            self._near_shares = self._valid / np.float32(9)
        else:
            self._valid, counts = valid, self.layers(len(SCALES))
            _take_means(valid, window, self._halo, ones, np.arange(len(SCALES)), counts)
            with np.errstate(all="ignore"):
                self._shares = counts[PIXEL] / (counts[PIXEL] * counts)
            self._near_shares = 1 / np.maximum(_near_mean(valid, np.ones_like(valid[:1])), 1)

    def layers(self, count: int) -> np.ndarray:
        """An empty stack for the results, which have no halo."""
        like = np.empty(0, np.float32)
        return aligned(count, self._shape[0] * self._shape[1], like).reshape(count, *self._shape)

    def means(self, plane: np.ndarray, out: np.ndarray, layers: Mapping[int, int]) -> None:
        """Write the mean at each scale that ``layers`` names into that layer of ``out``."""
        targets = np.array([layers.get(scale, -1) for scale in SCALES])
        _take_means(plane, self._window, self._halo, self._shares, targets, out)

    def near_mean(self, plane: np.ndarray) -> np.ndarray:
        """The 3 × 3 mean as a plane, but for its outermost pixels. It is filled in next to gaps."""
        return _near_mean(plane, self._near_shares)

    def difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        difference = first - second
        return difference if len(self._valid) == 1 else difference * self._valid

    def gradient(self, near_mean: np.ndarray) -> np.ndarray:
        """The length of the central difference, as a plane, but for two outermost pixels."""
        return _gradient(near_mean, self._valid)


@inlined
def _sum_down(
    source: np.ndarray, ring: int, y: int, step: int, taps: int, line: np.ndarray
) -> None:
    """Add up ``taps`` rows round row ``y``, ``step`` apart, into the middle of ``line``."""
    stride, top = source.shape[1], y - step * (taps // 2)
    for x in range(0, stride, WIDTH):
        total = load(source, (top & ring) * stride + x)
        for tap in range(1, taps):
            total = total + load(source, ((top + tap * step) & ring) * stride + x)
        store(line, WIDTH + x, total)


@inlined
def _sum_across(line: np.ndarray, x: int, step: int, taps: int) -> Any:
    left = WIDTH + x - step * (taps // 2)
    total = load(line, left)
    for tap in range(1, taps):
        total = total + load(line, left + tap * step)
    return total


@inlined
def _new_line(like: np.ndarray) -> np.ndarray:
    line = aligned(1, like.shape[1] + 3 * WIDTH, like)
    line[:] = 0
    return line


@compiled
def _take_means(
    plane: np.ndarray,
    window: int,
    halo: int,
    shares: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
) -> None:
    stride, (_, height, width) = plane.shape[1], out.shape
    # The last lanes of a row may reach into the next, so each ring has a spare one.
    near, area = aligned(_NEAR_RING + 2, stride, plane), aligned(_AREA_RING + 2, stride, plane)
    near[:], area[:] = 0, 0
    line, share_rows = _new_line(plane), shares.shape[1]
    # How far each scale runs ahead of the row being written, so that the next has its rows.
    area_lead = AREA_SIDE if targets[WIDE] >= 0 else 0
    broad = targets[AREA] >= 0 or targets[WIDE] >= 0
    near_lead = area_lead + 6 if broad else 0

    def write(scale: int, y: int, source: np.ndarray, start: int, step: int, taps: int) -> None:
        if targets[scale] >= 0 and 0 <= y < height:
            to = (targets[scale] * height + y) * width
            share = (scale * share_rows + min(y, share_rows - 1)) * width
            for x in range(0, width, WIDTH):
                total = _sum_across(source, start + halo + x, step, taps)
                store(out, to + x, total * load(shares, share + x))

    for y in range(-2 * near_lead, height):
        if broad or targets[NEAR] >= 0:
            _sum_down(plane, _PLANE, halo + y + near_lead, 1, 3, line)
            row = ((y + near_lead) & _NEAR_RING) * stride
            for x in range(0, stride, WIDTH):
                store(near, row + x, _sum_across(line, x, 1, 3))
            write(NEAR, y + near_lead, near, row - WIDTH, 0, 1)
        if broad and y >= -2 * area_lead:
            _sum_down(near, _NEAR_RING, y + area_lead, 3, 5, line)
            row = ((y + area_lead) & _AREA_RING) * stride
            for x in range(0, stride, WIDTH):
                store(area, row + x, _sum_across(line, x, 3, 5))
            write(AREA, y + area_lead, area, row - WIDTH, 0, 1)
        if y >= 0:
            write(PIXEL, y, plane, (halo + y) * stride - WIDTH, 0, 1)
        if y >= 0 and targets[LOCAL] >= 0:
            _sum_down(plane, _PLANE, halo + y, 1, window, line)
            write(LOCAL, y, line, 0, 1, window)
        if y >= 0 and targets[WIDE] >= 0:
            _sum_down(area, _AREA_RING, y, AREA_SIDE, 3, line)
            write(WIDE, y, line, 0, AREA_SIDE, 3)


@compiled
def _near_mean(plane: np.ndarray, shares: np.ndarray) -> np.ndarray:
    height, stride = plane.shape
    out, line = aligned(height, stride, plane), _new_line(plane)
    out[0], out[-1] = 0, 0
    for y in range(1, height - 1):
        _sum_down(plane, _PLANE, y, 1, 3, line)
        share = min(y, len(shares) - 1) * stride
        for x in range(0, stride, WIDTH):
            store(out, y * stride + x, _sum_across(line, x, 1, 3) * load(shares, share + x))
    return out


@compiled
def _gradient(plane: np.ndarray, valid: np.ndarray) -> np.ndarray:
    height, stride = plane.shape
    out = aligned(height, stride, plane)
    out[0], out[-1] = 0, 0
    for y in range(1, height - 1):
        for x in range(0, stride, WIDTH):
            at = y * stride + x
            down = load(plane, at + stride) - load(plane, at - stride)
            across = load(plane, at + 1) - load(plane, at - 1)
            length = sqrt(multiply_add(down, down, across * across))
            store(out, at, length * load(valid, min(y, len(valid) - 1) * stride + x))
    return out
