"""A map of a large raster, in which each tile is classified as an image of its own."""

import json
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from changekit.errors import InputError
from changekit.feedback import warn
from changekit.imagery.bands import BandChoice
from changekit.imagery.image import Image, map_windows
from changekit.imagery.sampling import image_tiles
from changekit.io.arrays import as_dataarray
from changekit.io.pictures import MAX_VALUES, Picture, open_picture
from changekit.scenes.classifier import EMDClassifier
from changekit.scenes.model import SceneModel
from changekit.support.grid import Window
from changekit.support.legend import NODATA

SMALLEST_TILE = 4
#: A tile with fewer valid pixels than this is left as nodata.
FEWEST_PIXELS = SMALLEST_TILE**2
_BLOCK = 512  # about the side of one task's part of the raster


def classify_tiles(
    classifier: EMDClassifier,
    raster: Any,
    tile: int,
    *,
    bands: BandChoice | None = None,
    nodata: float | str | None = None,
) -> xr.DataArray:
    """A lazy uint8 map on the raster's grid, ready for ``write_raster``.

    A pixel holds the position in ``classifier.classes_`` of its tile's class, or 255 where the
    raster has no data. ``attrs["class_names"]`` names the values.

    Args:
        classifier: A fitted classifier.
        raster: A path, a URL, a list of one file for each band, or an array.
        tile: The side of a tile in pixels. Use that of the training images.
        bands: Numbers (from 1) or names of the bands to use.
        nodata: The stored value that marks missing pixels.
    """
    check_is_fitted(classifier)
    model, space = classifier.model_, classifier.model_.describer.space
    [picture] = space.admit([space.match_bands(open_picture(raster, bands=bands, nodata=nodata))])
    image, largest = picture.image, int((MAX_VALUES / space.bands) ** 0.5)
    if not (isinstance(tile, Integral) and SMALLEST_TILE <= tile <= largest):
        raise InputError("scenes-tile", found=tile, least=SMALLEST_TILE, most=largest)
    _check_units(model, picture)
    chunks = _cuts(image.grid.shape[0], tile), _cuts(image.grid.shape[1], tile)
    classes = map_windows(
        partial(_classify_block, model, picture.white, tile), [image], chunks, np.uint8
    )
    names = {value: str(label) for value, label in enumerate(model.classes)}
    attrs = {"class_names": json.dumps(names), "tile": str(tile)}
    result = as_dataarray(classes, image.grid, name="class", nodata=NODATA, attrs=attrs)
    if image.files:
        result.encoding["source"] = image.files[0]  # so that the map never replaces its input
    return result


def _cuts(size: int, tile: int) -> tuple[int, ...]:
    """Blocks of whole tiles. A last, partial tile stays with its neighbour, which it may need."""
    step = tile * max(_BLOCK // tile, 1)
    whole = max(size - tile, 0) // step
    return (*(step,) * whole, size - whole * step)


def _check_units(model: SceneModel, picture: Picture) -> None:
    tiles = [one for one in image_tiles(picture.image, 9, 64) if np.isfinite(one).all(axis=0).any()]
    rows = [model.describer(values, picture.white) for values in tiles]
    if not rows:
        warn("scenes-empty-map", picture.name)
    elif doubt := model.unit_doubt(picture.name, np.array(rows)):
        warn(doubt)


def _classify_block(
    model: SceneModel, white: float | None, tile: int, block: Window, image: Image
) -> np.ndarray:
    values = image.read(block)
    valid, least = np.isfinite(values).all(axis=0), max(tile // 4, SMALLEST_TILE)
    places, rows = [], []
    for part in block.tiles(tile, tile):
        # A sliver at the raster's edge has no texture of its own, so it looks further in.
        top, left = min(part.top, part.bottom - least), min(part.left, part.right - least)
        seen = part._replace(top=top, left=left).clip(block).within(block)
        if np.count_nonzero(valid[seen]) >= FEWEST_PIXELS:
            places.append(part.within(block))
            rows.append(model.describer(values[:, *seen], white))
    classes = np.full(block.shape, NODATA, np.uint8)
    if rows:
        for place, found in zip(places, model.predict(np.array(rows)), strict=True):
            classes[place] = found
    classes[~valid] = NODATA
    return classes
