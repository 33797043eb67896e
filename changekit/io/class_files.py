"""What a raster of classes holds beyond an image: lossy compression, and the dates of a series."""

import datetime
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from changekit.errors import InputError
from changekit.imagery.image import Band, Image, View
from changekit.io.dataset import open_dataset
from changekit.io.opening import check_area
from changekit.io.sources import open_source
from changekit.support.grid import Window
from changekit.support.paths import absolute

_DATE, _CLASS = "date", "class"


def open_class_image(source: Any, role: str) -> tuple[Image, bool]:
    """The stored codes of a file or array, and whether its compression has altered them."""
    if isinstance(source, str | os.PathLike):
        with open_dataset(source) as dataset:
            tags, storage = dataset.tags(), dataset.tags(ns="IMAGE_STRUCTURE")
            is_jpeg = "JPEG" in (dataset.driver, *storage.get("COMPRESSION", "").split())
            lossy = is_jpeg or storage.get("COMPRESSION_REVERSIBILITY") == "LOSSY"
            first_type = dataset.dtypes[0] if dataset.count else None
    else:
        tags, lossy = getattr(source, "attrs", {}), False
        first_type = getattr(source, "dtype", None)
    image = open_source(source, role=role, codes=True)
    check_area(image.name, image.grid.window)
    first, stored = image.band_names[0], str(first_type)
    # The tag outlives arithmetic, so an array such as "dates > 0" is told apart by its type.
    is_tagged = tags.get("CHANGEKIT_KIND") == "series" and not stored.endswith(("bool", "8", "16"))
    if (first == _DATE and stored == "int32") or (is_tagged and first in (_DATE, None)):
        return SeriesMap(source, image, tags), False
    return image, lossy


class SeriesMap(View):
    """A map from `changekit series` as classes: a pixel has changed if it has a date."""

    def __init__(self, source: Any, image: Image, tags: Mapping[str, Any]) -> None:
        names = image.band_names
        super().__init__(image.select([0, names.index(_CLASS)] if _CLASS in names else [0]))
        self.bands = (Band(integer=True, nodata=(-1,)),)
        #: 1 where later images have confirmed the change, if the map still has that band.
        self.confirmed = image.select([names.index("confirmed")]) if "confirmed" in names else None
        self._stored: Any = source
        if isinstance(source, str | os.PathLike):
            self._stored = absolute(os.fspath(source))
        try:
            #: The first and last day that were searched, as far as the map says.
            self.period = [
                datetime.date.fromisoformat(str(tags[key])[:10])
                for key in ("CHANGEKIT_FIRST", "CHANGEKIT_LAST")
                if key in tags
            ]
        except ValueError as error:
            raise InputError("series-map-period", self.name, cause=str(error)) from error

    def _load(self, out: np.ndarray, window: Window) -> None:
        dates, *kinds = self.sources[0].read(window)
        kind = np.fmax(kinds[0], 1) if kinds else 1
        out[0] = np.where(dates >= 0, (dates > 0) * kind, np.nan)

    def read_dates(self, window: Window) -> np.ndarray:
        """YYYYMMDD in a window of the grid. An image's float32 cannot hold these exactly."""
        if isinstance(self._stored, str):
            with open_dataset(self._stored) as dataset:
                dates = dataset.read(1, window=window.ranges)
        else:
            from changekit.io.coordinates import spatial_dims  # slow to import

            array = self._stored[_DATE] if hasattr(self._stored, "data_vars") else self._stored
            part = array.transpose(..., *spatial_dims(array))[..., *window.within(self.grid.window)]
            dates = np.asarray(part[(0,) * (part.ndim - 2)])
        if dates.dtype == np.float32:
            raise InputError("series-map-rounded", self.name)
        return np.nan_to_num(dates).astype(np.int64)
