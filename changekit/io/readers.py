"""Open one part of an acquisition: a file, an array, or a list that holds its bands."""

import os
import re
from functools import partial
from pathlib import PurePath
from typing import Any

from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from changekit.engine.interrupts import interruptible
from changekit.errors import InputError
from changekit.feedback import listed
from changekit.imagery.band_roles import is_auxiliary, is_time_axis
from changekit.imagery.fill import with_colour_nodata
from changekit.imagery.image import Image
from changekit.imagery.units import without_stale_scales
from changekit.io.dataset import open_dataset
from changekit.io.file_image import interpret_colours, read_header
from changekit.io.remote import Settings, users_settings
from changekit.io.request import Request
from changekit.support.paths import display_name, expand, is_remote

RASTER_SUFFIXES = ".tif", ".tiff", ".jp2", ".img", ".vrt", ".nc"
BAND_IN_FILE_NAME = re.compile(
    r"(?<![a-z\d])(b\d\d?a?|band\d+|blue|green|red|nir\d*|swir\d*|[hv]{2}|ndvi|evi|nbr"
    r"|scl|qa_pixel|pixel_qa|qa_radsat|qa60|fmask)(?![a-z\d])",
    re.I,
)


def read_bands(source: Any, request: Request) -> list[Image]:
    """The images whose bands make up the source. They may be on any grids."""
    if isinstance(source, Image):
        return [source]
    if isinstance(source, str | os.PathLike):
        source = expand(os.fspath(source))
        if len(source) == 1:
            reading = partial(_read_file, source[0], request, users_settings(source[0]))
            return interruptible(reading) if is_remote(source[0]) else reading()
    if not isinstance(source, list | tuple):
        from changekit.io.array_image import read_array  # xarray is slow to import

        return read_array(source, request)
    if not source:
        raise InputError("no-band-files")
    return _named_after_files([image for item in source for image in read_bands(item, request)])


def band_in_name(path: str) -> re.Match | None:
    """The last word of a file's stem that names a band."""
    return [None, *BAND_IN_FILE_NAME.finditer(PurePath(path).stem)][-1]


def own_words(paths: list[str]) -> list[str]:
    """The words in each file's stem that not all have, but for numbers and dates."""
    stems = [re.split(r"[\W_]+", PurePath(path).stem) for path in paths]
    shared = set.intersection(*map(set, stems)) if stems else set()
    return ["_".join(w for w in stem if w not in shared and not w.isdecimal()) for stem in stems]


def _named_after_files(images: list[Image]) -> list[Image]:
    """A file of one band names it, as in x_B4.tif or x_cloud.tif."""
    named = []
    for image, own in zip(images, own_words([image.name for image in images]), strict=True):
        found = band_in_name(image.name)
        if found and image.band_names == (None,):
            image = image.renamed([found[0]])
        elif not found and is_auxiliary(own) and not any(image.band_names):
            numbered = [f"{own}_{at + 1}" for at in range(image.count)]
            image = image.renamed(numbered if image.count > 1 else [own])
        named.append(image)
    return named


def _read_file(path: str, request: Request, settings: Settings) -> list[Image]:
    """One image for a file, and one for each variable of a container such as NetCDF."""
    with open_dataset(path, settings) as dataset:
        if not dataset.count:
            tags = dataset.tags(ns="SUBDATASETS")  # rasterio's own list loses the quotes
            names = [name for key, name in tags.items() if key.endswith("_NAME")]
            names = [name for name in names if not name.endswith(("_bnds", "_bounds"))]
            return _subdatasets(path, names, request)
        image = interpret_colours(_header(path, dataset, request), dataset, codes=request.codes)
        image.has_times = dataset.count > 1 and _has_times(dataset)
        rgb = ColorInterp.red in dataset.colorinterp
        return [image if request.codes else with_colour_nodata(image, request.nodata, rgb=rgb)]


def _header(path: str, dataset: DatasetReader, request: Request) -> Any:
    image = read_header(path, dataset)
    declared = image.declaring(map(request.overrule, image.bands))
    return without_stale_scales(declared, 0.011)  # rioxarray writes the scale that it has applied


def _has_times(dataset: DatasetReader) -> bool:
    """Whether the first and last bands differ along an axis of time, in NetCDF or GRIB."""
    first, last, tags = dataset.tags(1), dataset.tags(dataset.count), dataset.tags()
    for key in (key for key in first if first[key] != last.get(key)):
        axis = key.removeprefix("NETCDF_DIM_")
        attrs = {name: tags.get(f"{axis}#{name}") for name in ("units", "axis", "standard_name")}
        if key == "GRIB_VALID_TIME" or (axis != key and is_time_axis(axis, attrs)):
            return True
    return False


def _subdatasets(path: str, names: list[str], request: Request) -> list[Image]:
    """The variables of a container are the bands of one date if each is one layer of one size."""
    images: list[Image] = []
    for name in names:
        with open_dataset(name) as dataset:
            image = _header(name, dataset, request)
        variable = re.split("[:/]", name)[-1]
        images.append(image.renamed([variable]) if image.band_names == (None,) else image)
    if {image.count for image in images} == {1} and len({i.grid.shape for i in images}) == 1:
        return images
    if not names:
        raise InputError("file-without-bands", display_name(path))
    raise InputError(
        "subdatasets-differ", display_name(path), names=listed(map(display_name, names), 4)
    )
