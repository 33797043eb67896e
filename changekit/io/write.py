"""Stream a DataArray into a GeoTIFF that appears whole or not at all."""

from functools import partial

import dask.array as da
import numpy as np
import xarray as xr

from changekit.engine.chunks import default_chunks, fits, whole_tiles, windows_of
from changekit.engine.graph import stream_windows
from changekit.errors import InputError
from changekit.io.array_image import files_of, true_attrs
from changekit.io.coordinates import grid_of, spatial_dims
from changekit.io.geotiff import Header, check_geotiff_name, open_outputs
from changekit.io.tiles import Tiles, compress
from changekit.support.files import PathLike, check_outputs
from changekit.support.grid import Window


def write_raster(array: xr.DataArray, path: PathLike, *, overwrite: bool = False) -> None:
    """Compute a ``(y, x)`` or ``(band, y, x)`` array block by block into a GeoTIFF.

    The file is tiled and compressed, and replaces nothing until it has been read back whole.
    A uint8 ``(y, x)`` array is a class map unless it declares a nodata value other than 255: it
    gets colours, overviews and, in ``PATH.aux.xml``, its class names. Attributes that are text
    become tags.

    Args:
        array: A DataArray, which may be lazy.
        path: The GeoTIFF to write.
        overwrite: Replace the file if it exists.
    """
    given, array = array, _writable(array, path)
    check_outputs([path], overwrite=overwrite, inputs=files_of(given))
    data = _in_blocks(array)
    windows = list(windows_of(whole_tiles(data.chunks[-2:])).values())
    grid, count = grid_of(array), len(array) if array.ndim == 3 else None
    header = Header(
        grid, array.dtype, array.rio.nodata, _band_names(array), true_attrs(array), count
    )
    with open_outputs({path: header}, overwrite=overwrite) as (file,):
        encode = partial(_compressed, array.dtype)
        stream_windows(
            encode, windows, lambda _, tiles: file.write(tiles), "Writing", arrays=[data]
        )


def _compressed(dtype: np.dtype, window: Window, block: np.ndarray) -> Tiles:
    return compress(window, np.asarray(block, dtype))


def _band_names(array: xr.DataArray) -> list[str]:
    if array.ndim == 3 and array.dims[0] in array.coords:
        labels = array[array.dims[0]].to_numpy().tolist()
        if all(isinstance(label, str) for label in labels):
            return labels
    names = array.attrs.get("long_name", array.name if array.ndim == 2 else None) or ()
    names = [names] if isinstance(names, str) else [name or "" for name in names]
    return names if len(names) == (len(array) if array.ndim == 3 else 1) else []


def _writable(array: xr.DataArray, path: PathLike) -> xr.DataArray:
    check_geotiff_name(path)
    is_raster = isinstance(array, xr.DataArray) and array.ndim in (2, 3)
    if not (is_raster and array.size and array.dtype.kind in "buifc"):
        raise InputError("array-not-writable", path, kind=type(array).__name__)
    array = array.transpose(..., *spatial_dims(array))
    if array.shape[:-2] == (1,) and "class_names" in array.attrs:  # a map as rioxarray opens it
        array = array[0]
    return array.astype(np.uint8) if array.dtype == bool else array


def _in_blocks(array: xr.DataArray) -> da.Array:
    """In its own chunks, unless a worker could not hold one."""
    height, width = array.shape[-2:]
    pixel_bytes = array.nbytes // (height * width)
    chunks = (*array.shape[:-2], *default_chunks((height, width), pixel_bytes))
    if not array.chunks:
        return da.from_array(array.data, chunks, name=False)
    workable = fits(array.data.chunksize[-2:], 0, pixel_bytes)
    return array.data if workable else array.data.rechunk(chunks)
