"""The tiles that fitting sees, and a fixed draw of pixels from them."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from changekit.features.filters import at_pixels, blur, gaussian_taps, reach, smooth
from changekit.imagery.sampling import draw_pixels

PIXELS = 12_000
MOST_BANDS = 6  # that are looked at to learn what kind of scene this is
FINE, WIDE = 1.0, 2.5
PATTERN, PATTERN_WINDOW = 1.5, 2.5  # as Gaussians on pixels of twice the size
Tile = tuple[np.ndarray, np.ndarray]


class Sample:
    """Evaluates any block function at the same seeded draw of valid pixels."""

    def __init__(self, tiles: Sequence[Tile], seed: int) -> None:
        usable = [_informative(*tile) for tile in tiles]
        if not any(mask.any() for mask in usable):
            usable = [~np.isnan(before[0]) for before, _ in tiles]
        self.tiles, self._drawn = tiles, draw_pixels(usable, PIXELS, seed)
        #: Takes a function of two blocks and their halo, and gives its values at the drawn pixels.
        self.evaluate = partial(at_pixels, tiles, self._drawn)
        self.before, self.after = dates = self.evaluate(lambda *dates: np.stack(dates), 0)
        varies = np.ptp(dates, axis=2).all(axis=0)
        bands = np.flatnonzero(varies) if varies.any() else np.zeros(1, int)
        #: A few bands, evenly spread, that are not constant.
        self.bands = bands[:: -(-len(bands) // MOST_BANDS)]
        # A few wild values would swamp every mean and correlation.
        low, high = np.quantile(dates, [0.01, 0.99], axis=2, keepdims=True)
        self._span = np.where(high > low, high - low, np.ptp(dates, axis=2, keepdims=True))
        self._limits = np.array([low - self._span, high + self._span], np.float32)
        #: Both dates without such values, (date, band, pixel).
        self.winsorised = np.clip(dates, *self._limits)

    def blurred(self, sigma: float, bands: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Gaussian means of both dates, (date, band, pixel)."""
        return self.evaluate(
            lambda *dates: blur(self._winsorise(dates, bands), sigma), reach(sigma)
        )

    @cached_property
    def fine(self) -> np.ndarray:
        return self.blurred(FINE, self.bands)

    @cached_property
    def wide(self) -> np.ndarray:
        return self.blurred(WIDE, self.bands)

    @cached_property
    def persistence(self) -> np.ndarray:
        """How far the ground round each pixel kept its pattern: the local correlation, or 0.

        No gain or offset alters it, so it is evidence of which ground is unchanged.
        """
        span = self._span[:, self.bands, 0]
        weights = np.divide(1, span, out=np.zeros(span.shape, np.float32), where=span > 0)
        parts = []
        for tile, (rows, columns) in zip(self.tiles, self._drawn, strict=True):
            grey = np.einsum("db,dbyx->dyx", weights, self._winsorise(tile, self.bands))
            shared, first, second = _pattern_moments(grey)[:, rows // 2, columns // 2]
            with np.errstate(invalid="ignore", divide="ignore"):
                parts.append(shared / np.sqrt(first * second))
        return np.clip(np.nan_to_num(np.concatenate(parts, dtype=np.float64)), 0, 1)

    def _winsorise(self, dates: Sequence[np.ndarray], bands: slice | np.ndarray) -> np.ndarray:
        values = np.stack([date[bands] for date in dates])
        low, high = self._limits[:, :, bands, :, None]
        return np.minimum(np.maximum(values, low, out=values), high, out=values)


def _informative(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Pixels that are zero at both dates may be fill, and say nothing about gain or noise."""
    return ~np.isnan(before[0]) & (before.any(axis=0) | after.any(axis=0))


def _pattern_moments(grey: np.ndarray) -> np.ndarray:
    """Local products of the dates' detail, at half size: speckle and a slight shift count less."""
    grey = np.pad(grey, [(0, 0), *((0, side % 2) for side in grey.shape[1:])], "edge")
    half = grey[:, ::2] + grey[:, 1::2]
    half = half[..., ::2] + half[..., 1::2]
    first, second = np.nan_to_num(half - _blur_to_the_edge(half, PATTERN))
    products = np.stack([first * second, first * first, second * second])
    return _blur_to_the_edge(products, PATTERN_WINDOW)


def _blur_to_the_edge(planes: np.ndarray, sigma: float) -> np.ndarray:
    margins = (0, 0), (reach(sigma),) * 2, (reach(sigma),) * 2
    return smooth(np.pad(planes, margins, "symmetric"), gaussian_taps(sigma))
