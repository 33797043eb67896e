"""Open a raster with GDAL, and say in one line why that failed."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import rasterio
import rasterio.env
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from changekit.engine.interrupts import interruptible
from changekit.errors import InputError
from changekit.io.credentials import authorization, for_asset, signed
from changekit.io.products.listing import openable
from changekit.io.remote import FORGET, Settings, server_trouble, users_settings, with_defaults
from changekit.notices import Notice, notice
from changekit.support.files import PathLike
from changekit.support.grid import Grid
from changekit.support.paths import (
    display_name,
    gdal_name,
    is_file,
    is_gdal_name,
    is_remote,
    local_part,
)

as_crs = rasterio.CRS.from_user_input

VECTOR_SUFFIXES = ".shp", ".gpkg", ".geojson", ".json", ".kml", ".kmz", ".fgb", ".gml"
#: These formats name other files, on any host.
_REFERRING = "VRT", "GTI", "STACIT", "STACTA", "WMS", "WMTS", "WCS"
_NO_GEOREFERENCING = ("ignore", None, NotGeoreferencedWarning, None, 0)

Result = TypeVar("Result")

_NO_SIDE_FILES = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}


@contextmanager
def open_dataset(
    path: PathLike, settings: Settings | None = None, **open_options: str
) -> Iterator[DatasetReader]:
    """`rasterio.open` for reading. A failure to open or to read becomes an `InputError`."""
    path = os.fspath(path)
    name = signed(gdal_name(path), settings or {})
    with rasterio.Env():
        rasterio.env.setenv(**with_defaults(path, settings or {}))  # Env itself takes no AWS keys
        try:
            with no_georeferencing_warning():
                dataset = rasterio.open(name, **open_options)
        except (RasterioError, ValueError) as error:
            if is_remote(path) and re.search("response code: 4|Access ?Denied", str(error)):
                # Or GDAL would repeat this answer from memory, whatever the user mends.
                with suppress(RasterioError), rasterio.Env(**FORGET), rasterio.open(name):
                    pass
            raise InputError(_cannot_open(path, name, error)) from None  # it quotes the query
        with dataset:
            if dataset.driver in _REFERRING and is_remote(path) and authorization(path):
                raise InputError("token-would-spread", path)
            try:
                yield dataset
            except RasterioError as error:
                raise read_failure(display_name(path), error, remote=is_remote(path)) from None
            except UnicodeDecodeError as error:
                raise InputError("file-not-utf8", display_name(path)) from error


@contextmanager
def no_georeferencing_warning() -> Iterator[None]:
    """Silence rasterio about images with no coordinates, which are welcome here."""
    # With `catch_warnings`, threads would have to take turns, even while one waits on a server.
    filters: Any = warnings.filters
    filters.insert(0, _NO_GEOREFERENCING)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(_NO_GEOREFERENCING)


def grid_of_dataset(dataset: DatasetReader) -> Grid:
    """The grid of an open raster, with its control points or RPCs."""
    gcps = dataset.gcps if dataset.gcps[0] else None
    return Grid(dataset.shape, dataset.transform, dataset.crs or None, gcps, dataset.rpcs)


def local_files(dataset: DatasetReader) -> tuple[str, ...]:
    """The files on disk behind a dataset, through any depth of VRTs."""
    paths = [parts[1] for parts in map(local_part, dataset.files) if parts and is_file(parts[1])]
    found = dict.fromkeys(str(Path(path).resolve()) for path in paths)
    for name in list(found)[1:]:
        if name.lower().endswith(".vrt"):
            with open_dataset(name) as inner:
                found.update(dict.fromkeys(local_files(inner)))
    return tuple(found)


def files_behind(sources: object) -> list[str]:
    """The files that any VRT among these sources reads."""
    if isinstance(sources, list | tuple):
        return [file for source in sources for file in files_behind(source)]
    if isinstance(sources, str | os.PathLike) and str(sources).lower().endswith(".vrt"):
        with open_dataset(sources) as dataset:
            return list(local_files(dataset))
    return []


def read_failure(what: str, error: BaseException, *, remote: bool = False) -> InputError:
    """The error for pixels that cannot be fetched or decoded."""
    cause = _root_cause(error)
    if remote:  # part-way through a file, GDAL keeps the server's answer to itself
        return InputError(server_trouble(what, cause) or "server-stopped", what)
    return InputError("file-damaged", what, cause=cause)


def _cannot_open(path: str, opened: str, error: BaseException) -> Notice:
    name = display_name(path)
    if os.path.isdir(path):  # noqa: PTH112 (no raise)
        return notice("file-is-folder", name)
    if not is_gdal_name(path) and not is_file(path):
        return notice("file-missing", name)
    cause = _root_cause(error).replace(opened, name)
    if is_remote(path) and (trouble := server_trouble(name, cause)):
        return trouble
    if name.lower().endswith(VECTOR_SUFFIXES):
        return notice("file-is-vector", name)
    return notice("file-not-raster", name, cause=cause)


def _root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")


def read_asset(path: str, read: Callable[[DatasetReader], Result]) -> Result:
    """``read`` of the open file. An image made there keeps its credentials."""
    if "://" not in path:
        with open_dataset(openable(path)) as dataset:
            return read(dataset)
    settings = for_asset(path, users_settings(path))

    def fetched() -> Result:
        # Side files cost a request each, so they are sought only for a file that has no CRS.
        with open_dataset(path, _NO_SIDE_FILES | settings) as dataset:
            if dataset.crs:
                return read(dataset)
        with open_dataset(path, settings) as dataset:
            return read(dataset)

    return interruptible(fetched)
