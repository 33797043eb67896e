"""What each pixel's surroundings look like: edges, their direction, spots and patterns."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from changekit.features.filters import convolve, gaussian_taps

#: Gaussian σ in pixels: of the image's three coarser copies, and of the windows that average the
#: gradients of the image and its first two copies.
BLURS = (1, 2, 4)
WINDOWS = (1.5, 3, 5)
#: Of the binary patterns: twice on the image, on two coarser copies, and on each colour axis.
RADII = (1, 2, 3, 5, 2, 2)
#: Squared gradients below this, in a lightness that runs to about 100, count as flat.
FLAT = 0.01

_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_RING_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
#: For each ring of eight bits: the number set if they form one arc, and otherwise 9.
_PATTERN = np.where(
    (np.roll(_RING_BITS, 1, axis=1) != _RING_BITS).sum(axis=1) <= 2, _RING_BITS.sum(axis=1), 9
).astype(np.intp)


class Texture:
    """Measures of an image at some of its pixels, each of shape (scale or channel, pixel).

    ``channels`` are a lightness and two colour axes, with no gaps; ``pixels`` are flat indices.
    """

    def __init__(self, channels: np.ndarray, pixels: np.ndarray) -> None:
        def sampled(images: Iterable[np.ndarray]) -> np.ndarray:
            return np.array([image.take(pixels) for image in images])

        lightness, *colours = channels
        blurred = [lightness, *(_blur(lightness, sigma) for sigma in BLURS)]
        dx, dy = zip(*map(_gradient, blurred), strict=True)
        xx, yy, xy = (  # the structure tensor
            sampled(map(_blur, map(np.multiply, first, second), WINDOWS))
            for first, second in ((dx, dx), (dy, dy), (dx, dy))
        )
        colour_squares = (x * x + y * y for x, y in map(_gradient, colours))
        rings = [lightness, *blurred[:3], *colours]

        self.channels = sampled(channels)
        #: From 0 at the top of the image to 1 at the bottom.
        self.height = (pixels // lightness.shape[1] + 0.5) / len(lightness)
        self.gradients = sampled(dx) + 1j * sampled(dy)
        #: The logarithm of the root-mean-square gradient.
        self.energy = np.log(xx + yy + FLAT) / 2
        self.colour_energy = (
            np.log(sampled(_blur(s, WINDOWS[0]) for s in colour_squares) + FLAT) / 2
        )
        #: Complex: its angle is twice the gradient's, and its size is the coherence, 0 to 1.
        self.direction = (xx - yy + 2j * xy) / (xx + yy + FLAT)
        #: Differences of Gaussians over the local contrast: bright spots and ridges are high.
        self.spots = -np.diff(sampled(blurred), axis=0) / np.exp(self.energy)
        #: Rotation-invariant local binary patterns, 0 to 9: four of lightness, two of colour.
        self.patterns = _PATTERN[sampled(map(_ring_bits, rings, RADII))]

    @property
    def measures(self) -> np.ndarray:
        """Those that stay the same when the image is turned."""
        return np.vstack([self.energy, abs(self.direction), self.colour_energy, self.spots])


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    taps = gaussian_taps(sigma)
    return convolve(np.pad(image, len(taps) // 2, mode="symmetric"), taps)


def _gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    dx, dy = (ndimage.correlate1d(image, [-0.5, 0, 0.5], axis) for axis in (1, 0))
    return dx, dy


def _ring_bits(image: np.ndarray, radius: int) -> np.ndarray:
    """One bit for each of eight neighbours at this distance: whether it is the brighter."""
    padded, bits = np.pad(image, radius, mode="symmetric"), np.zeros(image.shape, np.uint8)
    height, width = image.shape
    for dy, dx in _RING:
        top, left = radius * (1 + dy), radius * (1 + dx)
        bits += bits + (padded[top : top + height, left : left + width] > image)
    return bits
