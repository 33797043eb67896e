"""Two dates of a cube, with one set of gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from changekit.imagery.area import Area, Clipped
from changekit.imagery.bands import Names, match_model
from changekit.imagery.cube import Cube
from changekit.imagery.image import Image
from changekit.imagery.radiometry import Radiometry, find_radiometry
from changekit.imagery.sampling import SIZE, TILES, SceneSample, Tiles, sample_tiles
from changekit.support.grid import Window


@dataclass(frozen=True, eq=False)
class Pair(Cube):
    """BEFORE and AFTER, both on BEFORE's grid. They may come from two sensors."""

    #: The bands that the user picked, who then answers for their order.
    chosen: tuple[str, ...] = ()
    #: With an area of interest: the pair before it was cut, which is studied round the area.
    scene: "Pair | None" = None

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

    def cut(self, area: Area) -> "Pair":
        """The pair on the area's grid, with no data outside it. Fits still see the scene."""
        axes = zip((self.coords or {}).items(), area.window.within(self.grid.window), strict=False)
        coords = {dimension: values[kept] for (dimension, values), kept in axes} or None
        images, whole = tuple(Clipped(image, area) for image in self.images), area.grid.window
        return replace(self, images=images, studied=whole, coords=coords, scene=self, area=area)

    def sample(self, *, seed: int = 0) -> SceneSample:
        """Reads spread over the valid scene, or a small scene whole. They are read once."""
        sample = SceneSample(self.tiles)
        sample.seed, sample.pair, sample.images = seed, self, self.images
        sample.bands = self.before.band_names, self.after.band_names
        return sample

    @cached_property
    def tiles(self) -> Tiles[tuple[np.ndarray, np.ndarray]]:
        if self.scene:
            return self.scene.tiles
        area = self.grid.window if math.prod(self.grid.shape) <= TILES * SIZE**2 else self.studied
        return sample_tiles(self.read, area, max(self.before.count, self.after.count))

    @cached_property
    def radiometry(self) -> tuple[Radiometry, ...]:
        """What the numbers of each date mean."""
        if self.scene:
            return self.scene.radiometry
        return find_radiometry(self.images, list(zip(*self.tiles, strict=True)))

    def forget_sample(self) -> None:
        """Free its memory. It is read again if it is needed."""
        for pair in filter(None, (self, self.scene)):
            vars(pair).pop("tiles", None)

    @property
    def uncut(self) -> "Pair":
        return self.scene or self

    def with_images(self, images: Sequence[Image], **fields: Any) -> "Pair":
        """The pair with other views of the `uncut` dates, or itself if they are the same."""
        if tuple(images) == self.uncut.images:
            return self
        pair = replace(self.uncut, images=tuple(images), **fields)
        return pair.cut(self.area) if self.area else pair

    def with_model_bands(self, *names: Names) -> "Pair":
        """The pair with the bands that a model was trained on at each date, in its order."""
        dates = zip(self.uncut.images, names, strict=True)
        return self.with_images([match_model(*date, chosen=bool(self.chosen)) for date in dates])


def share_gaps(before: np.ndarray, after: np.ndarray) -> None:
    """Put NaN in every band of both dates wherever any band of either has it, in place."""
    # A minimum is NaN if any value is, and is the quickest way to find that none is.
    gappy = [date for date in (before, after) if date.size and np.isnan(date.min())]
    if gappy:
        gaps = np.logical_or.reduce([np.isnan(date).any(axis=0) for date in gappy])
        np.copyto(before, np.nan, where=gaps)
        np.copyto(after, np.nan, where=gaps)
