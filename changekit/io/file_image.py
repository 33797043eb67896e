"""Images in files: anything GDAL reads, with every way it marks missing data."""

import copy
import math
import time
import uuid
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from changekit.engine.cache import read_cached
from changekit.engine.interrupts import interruptible
from changekit.errors import InputError
from changekit.feedback import tell
from changekit.imagery.dates import date_in_tags
from changekit.imagery.image import Band, Image, Mapped
from changekit.imagery.sampling import sample_image
from changekit.imagery.values import decode, missing_values, valid_range_in
from changekit.io.dataset import grid_of_dataset, local_files, open_dataset, read_failure
from changekit.io.remote import FORGET, STALL, Settings, few_side_files, users_settings
from changekit.support.grid import Window
from changekit.support.paths import absolute, display_name, is_file, is_remote

MAX_SIDE = 5_000_000
MAX_BLOCK = 2**28
#: Stored types whose every value float32 holds, so that they can be decoded in place.
_FIT_FLOAT32 = {"uint8", "int8", "uint16", "int16", "float32"}


class FileImage(Image):
    """Bands of one file. It is opened anew for each read, as handles cannot be shared."""

    def __init__(self, path: str, dataset: DatasetReader) -> None:
        self.path = absolute(path)
        self.remote = any(map(is_remote, [path, *dataset.files]))
        #: The user's settings for GDAL, which go with the image to other threads and machines.
        self.settings = users_settings(path, *dataset.files)
        if dataset.driver == "VRT":
            self.settings = few_side_files(path, *dataset.files) | self.settings
        self.name = display_name(path)
        self.grid = grid_of_dataset(dataset)
        self.files = local_files(dataset)
        self.block_shape = dataset.block_shapes[0]
        self.bands = _declared_bands(dataset)
        self.indexes: tuple[int, ...] = dataset.indexes
        self.types: tuple[str, ...] = dataset.dtypes
        self.itemsize = 4 if "complex_int" in self.types[0] else np.dtype(self.types[0]).itemsize
        tags = dataset.tags()
        self.class_names = tags.get("class_names")
        self.dates = tuple(filter(None, [date_in_tags(tags)]))
        self.mask_flags = dataset.mask_flag_enums
        self.extra_cells = any(not f or MaskFlags.per_dataset in f for f in self.mask_flags)
        #: The band whose zeros mark missing pixels.
        self.alpha: int | None = None
        # Reading the CRS again would be most of the cost of opening a GeoTIFF.
        self._options = {"GEOREF_SOURCES": "NONE"} if dataset.driver == "GTiff" else {}
        self.token = uuid.uuid4().hex  # not the path: the file may be rewritten and reopened

    def _select(self, indices: list[int]) -> "FileImage":
        chosen = copy.copy(self)
        chosen.indexes = tuple(self.indexes[index] for index in indices)
        chosen.bands = tuple(self.bands[index] for index in indices)
        return chosen

    def _load(self, out: np.ndarray, window: Window) -> None:
        indexes = self.indexes if self.alpha is None else (*self.indexes, self.alpha)
        types = {self.types[index - 1] for index in indexes}
        if len(types) == 1:
            in_place = self.alpha is None and types <= _FIT_FLOAT32
            stored = list(self._fetch("read", indexes, window, out if in_place else None))
        else:  # a VRT may mix types, which one read cannot return
            stored = [self._fetch("read", (index,), window)[0] for index in indexes]
        decode(stored[: self.count], self.bands, out)
        if self.alpha is not None:
            np.copyto(out, np.nan, where=stored[-1] == 0)
        if masked := self._bands_with_masks():
            np.copyto(out, np.nan, where=(self._fetch("read_masks", masked, window) == 0).any(0))

    def read_bytes(self, window: Window) -> np.ndarray | None:
        plain = self.alpha is None and not self._bands_with_masks()
        if not plain or [self.types[index - 1] for index in self.indexes] != ["uint8"]:
            return None
        return self._fetch("read", self.indexes, window)[0]

    def _fetch(
        self, method: str, indexes: tuple[int, ...], window: Window, out: np.ndarray | None = None
    ) -> np.ndarray:
        settings = self.settings | users_settings()
        fetch = partial(self._fetch_with, settings, method, indexes, window, out)
        return interruptible(fetch) if self.remote else fetch()

    def _fetch_with(
        self,
        settings: Settings,
        method: str,
        indexes: tuple[int, ...],
        window: Window,
        out: np.ndarray | None,
    ) -> np.ndarray:
        with ExitStack() as stack:
            opening = partial(open_dataset, self.path, settings, **self._options)
            dataset = cache(lambda: stack.enter_context(opening()))

            def from_file(part: Window) -> np.ndarray:
                return getattr(dataset(), method)(indexes, window=part.ranges)

            key, start = (self.token, method, indexes), time.monotonic()
            try:
                return read_cached(key, self.block_shape, self.grid.shape, window, from_file, out)
            except RasterioError as error:
                failure = error
        if self.remote and time.monotonic() - start >= 2 * STALL:
            failure = RasterioError("timed out")
        elif is_remote(self.path):
            # Only on opening does GDAL pass on a refusal, such as that of an expired signature.
            for _ in range(2):  # the first makes GDAL forget the file as it closes
                with open_dataset(self.path, settings | FORGET):
                    pass
        top, left, bottom, right = window
        where = f"{self.name}, rows {top}:{bottom} and columns {left}:{right},"
        raise read_failure(where, failure, remote=self.remote) from None

    def _bands_with_masks(self) -> tuple[int, ...]:
        """The masks that say more than the nodata value and the alpha band do."""
        flags = {index: self.mask_flags[index - 1] for index in self.indexes}
        shared = [
            index
            for index, found in flags.items()
            if MaskFlags.per_dataset in found and MaskFlags.alpha not in found
        ]
        return (*shared[:1], *(index for index, found in flags.items() if not found))


def read_header(path: str, dataset: DatasetReader) -> FileImage:
    """Every band of a dataset, as stored."""
    rows, columns = dataset.block_shapes[0]
    if max(dataset.shape) > MAX_SIDE or (columns < dataset.width and rows * columns > MAX_BLOCK):
        raise InputError(
            "file-too-large",
            display_name(path),
            shape=dataset.shape,
            block=(rows, columns),
            side=MAX_SIDE,
            tile=MAX_BLOCK,
        )
    if dataset.driver == "ENVI" and is_file(path):  # GDAL reads its missing end as zeros
        needed = math.prod(dataset.shape) * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        compressed = dataset.tags(ns="ENVI").get("file_compression") == "1"
        if Path(path).stat().st_size < needed and not compressed:
            raise InputError("file-cut-short", display_name(path))
    return FileImage(path, dataset)


def interpret_colours(image: FileImage, dataset: DatasetReader, *, codes: bool) -> Image:
    """Follow an alpha band, and a colour table unless the values are ``codes``."""
    roles = list(dataset.colorinterp)
    if roles == [ColorInterp.palette] and not (codes or image.class_names):
        tell("colour-table", image.name)
        return _in_colour(image, dataset.colormap(1))
    if ColorInterp.alpha in roles[1:]:
        at = roles.index(ColorInterp.alpha, 1)
        if dataset.driver in ("PNG", "WEBP") or _is_transparency(image.select([at])):
            image.alpha = at + 1
            image.bands = tuple(replace(b, optional=n == at) for n, b in enumerate(image.bands))
        else:
            tell("alpha-is-data", image.name, band=at + 1)
    return image


def _in_colour(image: Image, colours: dict[int, tuple[int, ...]]) -> Image:
    """The colours that a band's values stand for. Two dates seldom share one colour table."""
    table = np.full((3, max(colours) + 2), np.nan, np.float32)  # the last is for missing pixels
    for value, (*colour, opacity) in colours.items():
        table[:, value] = colour if opacity else np.nan
    if not np.nan_to_num(np.ptp(table, axis=0)).any():
        table = table[:1]
    return Mapped(image, partial(_look_up, table), [Band(integer=True)] * len(table))


def _look_up(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    return table[:, np.fmin(values[0], table.shape[1] - 1).astype(np.intp)]


def _is_transparency(band: Image) -> bool:
    """True alpha is mostly opaque or empty. GDAL tags any fourth byte band as alpha."""
    values = sample_image(band, tiles=9)
    visible = values[values > 0]
    return not visible.size or np.mean(visible == visible.max()) > 0.5


def _declared_bands(dataset: DatasetReader) -> tuple[Band, ...]:
    declared = zip(
        dataset.descriptions,
        dataset.nodatavals,
        dataset.scales,
        dataset.offsets,
        dataset.units,
        dataset.dtypes,
        strict=True,
    )
    bands, tags = [], dataset.tags()
    for index, (name, fill, scale, offset, unit, dtype) in enumerate(declared, 1):
        integer, signed = "int" in dtype, "uint" not in dtype
        band = Band(
            name or None, missing_values([fill]), scale, offset, unit, integer, signed=signed
        )
        if band.integer or dataset.driver == "netCDF":  # floats may have been scaled since
            band = replace(band, valid_range=valid_range_in(tags | dataset.tags(index)))
        bands.append(band)
    return tuple(bands)
