"""Two dates of a cube, with one set of gaps."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from changekit.imagery.cube import Cube
from changekit.imagery.image import Image
from changekit.imagery.radiometry import Radiometry, find_radiometry
from changekit.imagery.sampling import SIZE, TILES, SceneSample, Tiles, sample_tiles
from changekit.support.grid import Window


@dataclass(frozen=True, eq=False)
class Pair(Cube):
    """BEFORE and AFTER, both on BEFORE's grid. They may come from two sensors."""

    @property
    def before(self) -> Image:
        return self.images[0]

    @property
    def after(self) -> Image:
        return self.images[1]

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Both dates as float32 (band, y, x), NaN in every band wherever any is missing."""
        before, after = self.before.read(window), self.after.read(window)
        share_gaps(before, after)
        return before, after

    def sample(self, *, seed: int = 0) -> SceneSample:
        """Reads spread over the valid scene, or a small scene whole. They are read once."""
        sample = SceneSample(self.tiles)
        sample.seed, sample.pair, sample.images = seed, self, self.images
        sample.bands = self.before.band_names, self.after.band_names
        return sample

    @cached_property
    def tiles(self) -> Tiles[tuple[np.ndarray, np.ndarray]]:
        area = self.grid.window if math.prod(self.grid.shape) <= TILES * SIZE**2 else self.studied
        return sample_tiles(self.read, area, max(self.before.count, self.after.count))

    @cached_property
    def radiometry(self) -> tuple[Radiometry, ...]:
        """What the numbers of each date mean."""
        return find_radiometry(self.images, list(zip(*self.tiles, strict=True)))


def share_gaps(before: np.ndarray, after: np.ndarray) -> None:
    """Put NaN in every band of both dates wherever any band of either has it, in place."""
    # A minimum is NaN if any value is, and is the quickest way to find that none is.
    gappy = [date for date in (before, after) if date.size and np.isnan(date.min())]
    if gappy:
        gaps = np.logical_or.reduce([np.isnan(date).any(axis=0) for date in gappy])
        np.copyto(before, np.nan, where=gaps)
        np.copyto(after, np.nan, where=gaps)
