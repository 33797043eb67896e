"""The minimum mapping unit: patches of change that are smaller become unchanged."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from changekit.engine.chunks import default_chunks, fits, windows_of
from changekit.engine.graph import from_windows, stream_windows
from changekit.errors import InputError
from changekit.labels.layer import open_classes
from changekit.maps.patches import Survey, join, measure, survey
from changekit.support.files import PathLike
from changekit.support.grid import Grid, Window
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, has_areas
from changekit.support.legend import NODATA, is_change_map
from changekit.support.painting import paint
from changekit.support.runs import Runs

if TYPE_CHECKING:
    import dask.array as da
    import xarray as xr

#: A patch of exactly the unit stays, though the areas of its pixels are rounded.
_AREA_TOLERANCE = 1e-6
#: The runs of a speckled block, their links, and its areas.
_PIXEL_BYTES = 32


class Coding:
    """What the (layer, y, x) of a map mean to the sieve and the tally. This is for a class map."""

    #: How many codes there are. In every coding 0 is unchanged, and `NODATA` is not mapped.
    size = 256

    def codes(self, layers: np.ndarray) -> np.ndarray:
        """What each pixel is counted under."""
        return layers[0]

    def classes(self, layers: np.ndarray) -> np.ndarray:
        """The uint8 class map whose patches are sieved."""
        return layers[0]

    def with_classes(self, layers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The layers, once the sieve has left these classes."""
        return classes[None]


def sieve(
    change: "xr.DataArray | PathLike",
    *,
    min_pixels: int | None = None,
    min_area: float | None = None,
) -> "xr.DataArray":
    """Turn patches of fewer than ``min_pixels``, or under ``min_area`` hectares, into unchanged.

    A patch is the pixels of one kind of change that are connected through their sides. The map is
    read once now, to measure the patches that cross blocks, and again when the lazy result is
    computed; so write a map that is costly to compute first, and give its path.

    Args:
        change: The map, as a DataArray or a file.
        min_pixels: The smallest patch to keep, in pixels.
        min_area: The same, in hectares.
    """
    from changekit.io.arrays import as_dataarray  # `detect` sieves its blocks without xarray

    layer = open_classes(change)
    if not is_change_map(layer.names):
        raise InputError("sieve-scene-classes", layer.names[0])
    unit = mapping_unit(layer.grid, min_pixels=min_pixels, min_area=min_area)
    if _needs_no_decoding(change):
        lazy = _in_blocks(change)
    else:
        attrs = layer.tags | ({"class_names": json.dumps(layer.names)} if layer.names else {})
        blocks = from_windows(layer.read, default_chunks(layer.grid.shape, _PIXEL_BYTES), np.uint8)
        lazy = as_dataarray(blocks, layer.grid, nodata=NODATA, attrs=attrs)
    return lazy.copy(data=sieve_lazily(lazy.data[None], unit, Coding())[0])


def sieve_lazily(layers: "da.Array", unit: "Unit", coding: Coding) -> "da.Array":
    """Measure the patches of a (layer, y, x) array now, and drop the small ones when computed."""
    chunks, surveys = layers.chunks[1:], dict[Window, Survey]()

    def keep(window: Window, found: tuple[Survey, Runs]) -> None:
        surveys[window] = found[0]

    windows, title = list(windows_of(chunks).values()), "Measuring patches"
    stream_windows(partial(unit.survey, coding), windows, keep, title, arrays=[layers])
    sieve = Sieve(unit, coding, surveys)
    return from_windows(sieve, chunks, layers.dtype, layers=len(layers), arrays=[layers])


def _needs_no_decoding(change: Any) -> bool:
    if not (hasattr(change, "dims") and change.ndim == 2 and change.dtype == np.uint8):
        return False
    nodata = change.rio.nodata
    return nodata == NODATA or (nodata is None and "class_names" in change.attrs)


def _in_blocks(change: Any) -> "xr.DataArray":
    from changekit.io.coordinates import spatial_dims

    change = change.transpose(*spatial_dims(change))
    if change.chunks and fits(change.data.chunksize, 0, _PIXEL_BYTES):
        return change
    chunks = default_chunks(change.shape, _PIXEL_BYTES)
    return change.chunk(dict(zip(change.dims, chunks, strict=True)))


@dataclass(frozen=True)
class Unit:
    """The least size that stays: in square metres on ``grid``, or with no grid in pixels."""

    least: float
    grid: Grid | None = None

    def survey(self, coding: Coding, window: Window, layers: np.ndarray) -> tuple[Survey, Runs]:
        """Also the runs of the patches that are small within the block, with patches as classes."""
        patches, sizes = measure(self.grid, window, coding.classes(layers))
        runs = patches.runs._replace(classes=patches.of_runs)
        return survey(patches, sizes), runs.take((sizes < self.least)[patches.of_runs])


def mapping_unit(grid: Grid, *, min_pixels: int | None, min_area: float | None) -> Unit:
    """Check a unit against the grid of its map, which need not exist yet."""
    if min_area is None and min_pixels is not None:
        if not 1 <= min_pixels < math.inf:
            raise InputError("min-pixels-range", min_pixels)
        return Unit(min_pixels)
    if min_area is None or min_pixels is not None:
        raise InputError("one-mapping-unit")
    if not 0 < min_area < math.inf:
        raise InputError("min-area-range", min_area)
    if not has_areas(grid):
        raise InputError("min-area-needs-crs")
    return Unit(min_area * SQUARE_METRES_PER_HECTARE * (1 - _AREA_TOLERANCE), grid)


class Sieve:
    """Drops the small patches from each block of a map, given the survey of every block."""

    def __init__(self, unit: Unit, coding: Coding, surveys: Mapping[Window, Survey]) -> None:
        self._unit, self._coding = unit, coding
        wholes, sizes = join(list(surveys.values()))
        #: The patches of each block that are large enough, if only with their parts in others.
        self._large = {
            window: found.border.patches[sizes[whole] >= unit.least]
            for (window, found), whole in zip(surveys.items(), wholes, strict=True)
        }

    def __call__(self, window: Window, layers: np.ndarray, small: Runs | None = None) -> np.ndarray:
        """``small`` are the runs that `Unit.survey` gave, if they were kept."""
        if small is None:
            small = self._unit.survey(self._coding, window, layers)[1]
        classes = self._coding.classes(layers).copy()
        paint(small.take(~np.isin(small.classes, self._large[window])), classes, window, 0)
        return self._coding.with_classes(layers, classes)
