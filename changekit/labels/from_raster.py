"""A raster or an array of classes, read window by window on any grid."""

import datetime
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from changekit import feedback
from changekit.engine.workers import walk
from changekit.errors import InputError
from changekit.imagery.image import Band, Image, Mapped, View
from changekit.io.dataset import open_dataset
from changekit.io.opening import check_area
from changekit.io.sources import open_source
from changekit.io.warp import onto
from changekit.labels.naming import RawClass
from changekit.support.grid import Grid, Window, align
from changekit.support.legend import CHANGED, NODATA, parse_class_names
from changekit.support.paths import absolute
from changekit.support.runs import Runs, find_runs, strips

#: A lossy mask is read only if fewer of its pixels than this are neither dark nor bright.
_MOST_GREY = 0.001
#: With more 255 than this, the zeros of a training raster are corrections, and the rest no label.
_MOST_CHANGE = 0.9

_DATE, _CLASS = "date", "class"


class FileOfCodes(str):
    """The path of a raster in which 255 is no class, even if all its other pixels are 0."""


class RasterClasses:
    """The classes of a raster, which it reads recoded and on a grid once it is told the codes."""

    _table: np.ndarray | None = None
    _placed: Image | None = None

    def __init__(
        self, source: Any, grid: Grid | None, *, may_be_mask: bool = True, clicks: bool = False
    ) -> None:
        title = getattr(source, "name", None) if hasattr(source, "dims") else None
        self.image, self.tags, lossy = _open_class_image(
            source, f"The array {title or 'of classes'}"
        )
        self.name, self.grid = self.image.name, grid or self.image.grid
        self.nodata = self.image.bands[0].nodata
        self.names = parse_class_names(self.image.class_names, self.name)
        if not self.names and getattr(source, "dtype", None) == np.bool_:
            self.names = {1: CHANGED}
        self._strips = strips(self.image.grid, self.image.block_shape[0])
        self._met_minus_one = False
        if lossy:
            self._read_as_black_and_white()
        elif may_be_mask and not (self.names or self.nodata) and (share := self._share_of_255()):
            if clicks and share > _MOST_CHANGE:
                feedback.tell("labels-255-is-no-label", self.name)
            else:
                say = feedback.warn if share > 0.5 else feedback.tell
                say("labels-255-is-change", self.name)
                self.names = {NODATA: CHANGED}

    def classes(self, *, scan: bool) -> set[RawClass]:
        """The declared classes; with ``scan``, also every value that occurs."""
        values = set(self.names)
        if NODATA in values:
            values.add(0)
        elif scan:
            for block in walk(self.read, self._strips, "Finding classes"):
                values.update(np.flatnonzero(np.bincount(block[block != NODATA])).tolist())
        return {RawClass(value, self.names.get(value)) for value in values}

    def recode(self, codes: Mapping[RawClass, int]) -> None:
        """From now on, read with these codes, and on the grid that was asked for."""
        table = [codes.get(RawClass(value, self.names.get(value)), value) for value in range(256)]
        self._table = None if table == [*range(256)] else np.array(table, np.uint8)
        if not align.same_grid(self.image.grid, self.grid):
            self._placed = onto(self.image, self.grid, "the image", categories=True)
            if align.footprint(self.grid, self.image.grid) != self.image.grid.window:
                feedback.warn("labels-outside-image", self.name)

    def runs(self, window: Window) -> Runs:
        return find_runs(window, self.read(window))

    def has_undeclared_255(self) -> bool:
        """Whether some pixel holds 255, though that is not the file's nodata value."""
        blocks = map(self.image.read, self._strips)
        return any((block == NODATA).any() for block in blocks)

    def _share_of_255(self) -> float:
        """The share of pixels that are 255, if all others are 0."""
        total = 0
        for window in self._strips:
            if (block := self.image.read_bytes(window)) is None:
                block = self.image.read(window)[0]
            total += (full := int(np.count_nonzero(block == NODATA)))
            if full != np.count_nonzero(block):
                return 0
        return total / math.prod(self.image.grid.shape)

    def _read_as_black_and_white(self) -> None:
        """Lossy compression blurs codes together, and spares only a mask of 0 and 255."""
        shades = np.zeros(4, np.int64)
        for block in map(self.image.read, self._strips):
            shades += np.histogram(block.mean(axis=0), 4, (0, 256))[0]
        if self.nodata or not shades[3] or shades[1:3].sum() > _MOST_GREY * shades.sum():
            raise InputError("labels-lossy", self.name)
        feedback.warn("labels-lossy-mask", self.name)
        self.image, self.names = Mapped(self.image, _black_or_white, [Band()]), {NODATA: CHANGED}

    def read(self, window: Window) -> np.ndarray:
        """A window as uint8, with 255 wherever there is no class."""
        image, table = self._placed or self.image, self._table
        if set(self.nodata) <= {NODATA} and (stored := image.read_bytes(window)) is not None:
            return stored if table is None else table[stored]
        values, *others = image.read(window)
        if any(not np.array_equal(band, values, equal_nan=True) for band in others):
            raise InputError("labels-bands-differ", self.name, count=image.count)
        missing = np.isnan(values)
        if (minus_one := values == -1).any():
            missing |= minus_one
            if not self._met_minus_one:
                self._met_minus_one = True
                feedback.tell("labels-minus-one", self.name)
        values[missing] = NODATA
        classes = values.clip(0, NODATA).astype(np.uint8)
        if (wrong := classes != values).any():
            raise InputError("labels-raster-value", self.name, value=values[wrong][0])
        return classes if table is None else np.where(missing, classes, table[classes])


def _black_or_white(values: np.ndarray) -> np.ndarray:
    brightness = values.mean(axis=0, keepdims=True)
    return np.where(np.isnan(brightness), np.nan, NODATA * (brightness > 127))


def _open_class_image(source: Any, role: str) -> tuple[Image, dict[str, Any], bool]:
    """The stored codes of a file or array, its tags, and whether compression has altered them."""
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
        return SeriesMap(source, image, tags), tags, False
    return image, tags, lossy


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
