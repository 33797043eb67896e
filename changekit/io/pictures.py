"""Images that are classified whole: photographs, tiles and arrays of either."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import PIL.Image
import xarray as xr
from rasterio.enums import ColorInterp

from changekit import feedback
from changekit.errors import InputError
from changekit.imagery.bands import BandChoice
from changekit.imagery.image import Image
from changekit.imagery.units import Converted
from changekit.io.dataset import open_dataset
from changekit.io.request import Reading, requests_of
from changekit.io.sources import open_source
from changekit.support.paths import is_file

#: Pixels times bands of an image or a tile, which is held in memory at four bytes a value.
MAX_VALUES = 2**28

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
#: What makes each EXIF orientation upright: quarter turns anticlockwise, then a mirror.
_UPRIGHT = {
    "2": (0, True),
    "3": (2, False),
    "4": (2, True),
    "5": (3, True),
    "6": (3, False),
    "7": (1, True),
    "8": (1, False),
}


@dataclass(frozen=True)
class Picture:
    """An image, with what is needed to see it as a viewer would."""

    image: Image
    #: The value of full brightness, where the type settles it: 255 for eight bits.
    white: float | None = None
    orientation: str = "1"
    #: Whether the user picked the bands.
    chosen: bool = False

    @property
    def name(self) -> str:
        return self.image.name

    def read(self) -> np.ndarray:
        """All of it, upright, as float32 (band, y, x) with NaN where data is missing."""
        height, width = self.image.grid.shape
        if height * width * self.image.count > MAX_VALUES:
            raise InputError("picture-too-large", self.name, limit=MAX_VALUES)
        turns, mirrored = _UPRIGHT.get(self.orientation, (0, False))
        values = np.rot90(self.image.read(self.image.grid.window), turns, axes=(1, 2))
        return values[..., ::-1] if mirrored else values


def open_picture(
    source: Any,
    name: str = "the array",
    *,
    bands: BandChoice | None = None,
    nodata: float | str | None = None,
) -> Picture:
    """Open anything that `open_image` takes, or an array of (y, x, band). ``name`` is for arrays.

    No value is taken for decibels or fill: a guess made image by image would differ between them.
    """
    if isinstance(source, Picture):
        return source
    if isinstance(source, PIL.Image.Image):
        plain = source.mode in ("L", "RGB", "I", "I;16", "F")
        source = np.asarray(source if plain else source.convert("RGBA"))
    white: float | None = 255 if getattr(source, "dtype", None) == np.uint8 else None
    orientation, colours = "1", None
    if isinstance(source, np.ndarray):
        source = _bands_first(source, name)
    elif isinstance(source, str | os.PathLike) and is_file(source):
        white, orientation, colours = _header(source)
    with feedback.holding() as held:  # a note would be repeated for each of thousands
        reading = Reading(bands=bands or colours, nodata=nodata, mask_buffer=0)
        request = replace(requests_of(reading)[0], auxiliary=True)
        image = Converted(open_source(source, **vars(request)))
    for doubt in held.warnings:
        feedback.warn(doubt)
    if isinstance(source, xr.DataArray):
        image.name = name
    rescaled = any((band.scale, band.offset) != (1, 0) for band in image.bands)
    return Picture(image, None if rescaled else white, orientation, chosen=bands is not None)


def _header(path: str | os.PathLike) -> tuple[float | None, str, list[int] | None]:
    """The value of white, the EXIF orientation, and the red, green and blue bands if so tagged."""
    with open_dataset(path) as dataset:
        roles, white, colours = dataset.colorinterp, None, None
        if roles == (ColorInterp.palette,):
            white = 255
        elif set(dataset.dtypes) == {"uint8"}:
            white = 2 ** int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8)) - 1
        if sorted(roles) == sorted(_RGB):
            colours = [roles.index(role) + 1 for role in _RGB]
        return white, dataset.tags().get("EXIF_Orientation", "1"), colours


def _bands_first(array: np.ndarray, name: str) -> xr.DataArray:
    """Bands come last, as Pillow gives them, unless the shape says that they come first."""
    if array.ndim not in (2, 3):
        raise InputError("picture-shape", name, shape=array.shape)
    array = np.atleast_3d(array)
    first, middle, last = array.shape
    if last <= 4 or first == middle or (first >= last and middle != last):
        array = np.moveaxis(array, 2, 0)
    if array.dtype == np.uint8 and len(array) in (2, 4) and np.isin(array[-1], (0, 255)).all():
        array, alpha = array[:-1], array[-1]
        array = array if alpha.all() else np.where(alpha, array, np.float32(np.nan))
    return xr.DataArray(array, dims=("band", "y", "x"))
