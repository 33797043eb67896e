"""Open one image."""

from typing import Any

from changekit.raster.bands import Choice, parse_bands
from changekit.raster.base import Image
from changekit.raster.sampling import sample_image
from changekit.raster.sources import open_source
from changekit.raster.units import Linear, declared_decibels, find_decibels, parse_units
from changekit.raster.values import parse_nodata

__all__ = ["Image", "open_image"]


def open_image(
    source: Any,
    *,
    bands: Choice | None = None,
    nodata: float | str | None = None,
    units: str | None = None,
) -> Image:
    """Open an image lazily, in linear units with NaN for missing data.

    Args:
        source: A path or URL, a list, comma list or pattern of one file for each band, a
            DataArray, a Dataset or an array.
        bands: Numbers (from 1) or names, as a list or as in ``"red,nir"``.
        nodata: The stored value that marks missing pixels, or ``"none"``.
        units: ``"linear"`` or ``"db"``. By default, what is declared or what the values suggest.
    """
    units = parse_units(units)
    stored = open_source(source, bands=parse_bands(bands), nodata=parse_nodata(nodata))
    image = Linear(stored, declared_decibels(stored, units))
    if units:
        return image
    return Linear(stored, *find_decibels([stored], [sample_image(image, tiles=9)], units))
