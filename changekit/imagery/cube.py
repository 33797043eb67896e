"""Dated images on one grid."""

import copy
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from changekit.engine.cache import uncached
from changekit.feedback import holding
from changekit.imagery.area import Area, Clipped
from changekit.imagery.bands import Names, match_model
from changekit.imagery.image import Image
from changekit.imagery.radiometry import Radiometry, find_radiometry
from changekit.imagery.sampling import evenly, sample_tiles
from changekit.support.grid import Grid, Window

if TYPE_CHECKING:
    import xarray as xr

#: Three dates show how ground was, and three more that it has stayed changed.
FEWEST_DATES = 6
_TILES, _SIDE = 16, 48
_SAMPLE_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class Cube:
    """Images in order of date, on one grid. In a series, all have the same bands and units."""

    images: tuple[Image, ...]
    #: The part of the grid that the sample comes from. In a pair, AFTER covers all of it.
    studied: Window
    name: str = ""
    #: The row and column coordinates of the source, if it was an xarray object.
    coords: "dict[Hashable, xr.Variable] | None" = None
    #: The part of the scene that is mapped, if not all.
    area: Area | None = field(default=None, repr=False)
    #: The bands that the user picked, who then answers for their order.
    chosen: tuple[str, ...] = ()

    @property
    def grid(self) -> Grid:
        return self.images[0].grid

    @property
    def files(self) -> tuple[str, ...]:
        files = [file for image in self.images for file in image.files]
        return tuple(dict.fromkeys([*files, *(self.area.files if self.area else ())]))

    @property
    def clipped(self) -> Self:
        """What is mapped: on the grid of the area of interest, and with no data outside it."""
        if (area := self.area) is None:
            return self
        axes = zip((self.coords or {}).items(), area.window.within(self.grid.window), strict=False)
        coords = {dimension: values[kept] for (dimension, values), kept in axes} or None
        images = tuple(Clipped(image, area) for image in self.images)
        return replace(self, images=images, studied=area.grid.window, coords=coords, area=None)

    @cached_property
    def days(self) -> np.ndarray:
        """As datetime64[D], and NaT where a day is not known. Two orbits may share a day."""
        return np.array([image.date for image in self.images], "datetime64[D]")

    @property
    def orbits(self) -> tuple[str | None, ...]:
        return tuple(image.orbit for image in self.images)

    def dates(self, window: Window) -> Iterator[np.ndarray]:
        """Each date as float32 (band, y, x), with NaN at gaps and past the edge."""
        inside = window.clip(self.grid.window)
        lazy = [image.lazy for image in self.images]
        if 0 in inside.shape or any(array is None for array in lazy):
            for image in self.images:
                with uncached():
                    block = image.read(window)
                yield block
            return
        import dask

        # In one graph, as a chunk may hold many dates.
        place = (slice(None), *inside.within(self.grid.window))
        for values in dask.compute(*(array[place] for array in lazy if array is not None)):
            block = np.full((len(values), *window.shape), np.nan, np.float32)
            block[:, *inside.within(window)] = values
            yield block

    @cached_property
    def tiles(self) -> list[Any]:
        """(date, band, y, x) tiles spread over the scene, or a small scene whole."""

        def read(window: Window) -> tuple[np.ndarray, np.ndarray]:
            tile = np.stack(list(self.dates(window)))
            return np.fmax.reduce(tile[:, :1]), tile

        values = _TILES * len(self.images) * self.images[0].count
        side = max(min(math.isqrt(_SAMPLE_VALUES // values), _SIDE), 16)
        return [tile for _, tile in sample_tiles(read, self.studied, 1, _TILES, side)]

    @cached_property
    def radiometry(self) -> tuple[Radiometry, ...]:
        """What the numbers of each date mean. In a series that is the same for all."""
        whole = copy.copy(self.images[0])
        whole.name = self.name
        tiles = [date for tile in self.tiles for date in evenly(list(tile), 24)]
        return find_radiometry([whole], [tiles]) * len(self.images)

    def with_images(self, images: Sequence[Image], *, same_values: bool = False) -> Self:
        """With other views of its dates. Those with the ``same_values`` are not sampled again."""
        if tuple(images) == self.images:
            return self
        cube = replace(self, images=tuple(images))
        if same_values:
            vars(cube)["tiles"] = self.tiles
        return cube

    def with_model_bands(self, *names: Names) -> Self:
        """With the bands that a model was trained on, at each date or at all, in its order."""
        match = partial(match_model, chosen=bool(self.chosen))
        images = list(map(match, self.images, names))
        with holding():  # the other dates of a series would only say the same
            images += [match(image, names[0]) for image in self.images[len(names) :]]
        return self.with_images(images)

    def forget_sample(self) -> None:
        """Free its memory. It is read again if it is needed."""
        vars(self).pop("tiles", None)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "tiles"}  # of no use to workers
