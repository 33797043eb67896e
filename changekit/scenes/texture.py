"""What each pixel's surroundings look like: edges, their direction, spots and patterns."""

from functools import cached_property

import numpy as np
from scipy import ndimage

#: Gaussian σ in pixels: of the blur before a gradient, and of the window that averages it.
BLURS = (0, 1, 2, 4)
WINDOWS = (1.5, 3, 5)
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
        self._channels, self._pixels = channels, pixels
        self._blurred = [_blur(channels[0], sigma) for sigma in BLURS]
        self._gradients = [_gradient(image) for image in self._blurred]
        self.channels = np.array([self._at_pixels(channel) for channel in channels])

    @property
    def height(self) -> np.ndarray:
        """From 0 at the top of the image to 1 at the bottom."""
        rows, columns = self._channels.shape[1:]
        return (self._pixels // columns + 0.5) / rows

    @cached_property
    def energy(self) -> np.ndarray:
        """The logarithm of the root-mean-square gradient."""
        xx, yy, _ = self._tensor
        return np.log(xx + yy + FLAT) / 2

    @cached_property
    def direction(self) -> np.ndarray:
        """Complex: its angle is twice the gradient's, and its size is the coherence, 0 to 1."""
        xx, yy, xy = self._tensor
        return (xx - yy + 2j * xy) / (xx + yy + FLAT)

    @cached_property
    def colour_energy(self) -> np.ndarray:
        """As `energy`, for the two colour axes at the finest scale."""
        squares = [dx * dx + dy * dy for dx, dy in map(_gradient, self._channels[1:])]
        return np.log(np.array([self._averaged(s, WINDOWS[0]) for s in squares]) + FLAT) / 2

    @cached_property
    def spots(self) -> np.ndarray:
        """Differences of Gaussians over the local contrast: bright spots and ridges are high."""
        blurred = np.array([self._at_pixels(image) for image in self._blurred])
        return -np.diff(blurred, axis=0) / np.exp(self.energy)

    @property
    def gradients(self) -> np.ndarray:
        """dx + i·dy."""
        return np.array([self._at_pixels(x) + 1j * self._at_pixels(y) for x, y in self._gradients])

    @property
    def patterns(self) -> np.ndarray:
        """Rotation-invariant local binary patterns, 0 to 9: four of lightness, two of colour."""
        sharp, soft, softer, _ = self._blurred
        rings = [(sharp, 1), (sharp, 2), (soft, 3), (softer, 5)]
        rings += [(channel, 2) for channel in self._channels[1:]]
        return np.array([_PATTERN[self._at_pixels(_ring_bits(*ring))] for ring in rings])

    @cached_property
    def _tensor(self) -> np.ndarray:
        """The structure tensor's xx, yy and xy, each (scale, pixel)."""
        products = [
            [self._averaged(product, window) for product in (dx * dx, dy * dy, dx * dy)]
            for (dx, dy), window in zip(self._gradients, WINDOWS, strict=False)
        ]
        return np.swapaxes(products, 0, 1)

    def _averaged(self, image: np.ndarray, window: float) -> np.ndarray:
        return self._at_pixels(_blur(image, window))

    def _at_pixels(self, image: np.ndarray) -> np.ndarray:
        return image.take(self._pixels)


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(image, sigma, truncate=3)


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
