"""Images in NumPy, dask and xarray objects."""

import re
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from changekit.errors import InputError
from changekit.imagery.band_roles import is_time_axis
from changekit.imagery.fill import with_colour_nodata
from changekit.imagery.image import Band, Image, Source
from changekit.imagery.units import without_stale_scales
from changekit.imagery.values import decode, missing_values, valid_range_in
from changekit.io.coordinates import grid_of, spatial_dims
from changekit.io.request import Request
from changekit.support.grid import Window
from changekit.support.paths import is_file

#: In the encoding of an array that the user has called linear. Unlike an attribute, that does not
#: outlive arithmetic.
SETTLED = "linear, as given"
_NODATA_KEYS = ("_FillValue", "missing_value", "fill_value", "nodata", "nodatavals")


class ArrayImage(Image):
    """A DataArray, of which only the windows asked for are ever loaded or computed."""

    def __init__(self, array: xr.DataArray, request: Request) -> None:
        self.name = name = request.role
        if array.dtype.kind not in "biufc" or not array.size:
            raise InputError("array-not-pixels", name, type=array.dtype, shape=array.shape)
        self.rows, self.columns = spatial_dims(array)
        array, self.band_dim = _one_date(array, (self.rows, self.columns), name)
        self.grid = grid_of(array)
        self.bands = tuple(map(request.overrule, _declared_bands(array, self.band_dim)))
        times = [c.values for c in array.coords.values() if c.dtype.kind == "M" and not c.ndim]
        if len(times) == 1 and not np.isnat(times[0]):
            self.dates = (times[0].astype("datetime64[D]").item(),)
        self.class_names = array.attrs.get("class_names")
        self.files, self.itemsize = files_of(array), array.dtype.itemsize
        chunks = array.variable.chunksizes
        self.block_shape = (chunks[self.rows][0], chunks[self.columns][0]) if chunks else (256, 256)
        self.variable = array.variable

    @cached_property
    def lazy(self) -> da.Array | None:
        if not isinstance(self.variable.chunks, tuple):
            return None
        stored = self._bands_first(self.variable).rechunk({0: -1})
        meta = np.empty((0, 0, 0), np.float32)
        return stored.map_blocks(partial(_decoded, bands=self.bands), meta=meta)

    def _select(self, indices: list[int]) -> "ArrayImage":
        chosen: Any = self.declaring(self.bands[index] for index in indices)
        chosen.variable = self.variable.isel({self.band_dim: indices})
        return chosen

    def _load(self, out: np.ndarray, window: Window) -> None:
        rows, columns = window.within(self.grid.window)
        part = self.variable.isel({self.rows: rows, self.columns: columns})
        decode(self._bands_first(part.compute()), self.bands, out)

    def _bands_first(self, variable: xr.Variable) -> Any:
        data = variable.transpose(..., self.rows, self.columns).data
        return data if data.ndim == 3 else data[None]


def files_of(array: xr.DataArray) -> tuple[str, ...]:
    """The local files that an array is known to be read from."""
    sources = array.encoding.get("sources", [array.encoding.get("source", "")])
    return tuple(str(source) for source in sources if is_file(source))


def read_array(source: Any, request: Request) -> list[Image]:
    """One image for an array, and one for each variable of a Dataset."""
    if isinstance(source, np.ndarray | da.Array):
        source = xr.DataArray(source).rename(None)
    if request.codes and isinstance(source, xr.DataArray) and source.dtype.kind in "iu":
        source = source.assign_attrs(
            {"_FillValue": source.encoding.get("_FillValue")} | source.attrs
        )
    if isinstance(source, xr.DataArray):
        return [_image(source, request)]
    if not isinstance(source, xr.Dataset):
        raise InputError("image-wrong-type", request.role, type=type(source).__name__)
    # A grid mapping that was read as a variable must travel with the others.
    source = source.set_coords([key for key, item in source.items() if not item.ndim])
    place = {key: source.attrs[key] for key in ("crs", "epsg", "transform") if key in source.attrs}
    images = []
    for key, variable in source.items():
        if variable.ndim >= 2 and not str(key).endswith(("_bnds", "_bounds")):
            # rioxarray's own variable names say less than the long_name that it also gives.
            generic = re.fullmatch(r"band_(data|\d+)", str(key)) or "band" in variable.dims
            named = {} if generic else {"long_name": key}
            images.append(_image(variable.assign_attrs(place | named), request))
    if not images:
        raise InputError("dataset-empty", request.role)
    return images


def _image(array: xr.DataArray, request: Request) -> Image:
    """The array without a scale that was applied already."""
    stored_as_floats = np.dtype(array.encoding.get("dtype", int)).kind == "f"
    image = without_stale_scales(ArrayImage(array, request), 0.011 if stored_as_floats else 1)
    return image if request.codes else with_colour_nodata(image, request.nodata)


def true_attrs(array: xr.DataArray) -> dict:
    """The array's attributes, without a scale and an offset that were applied already."""
    if array.dtype.kind != "f" or array.attrs.get("scale_factor", 1) == 1:
        return array.attrs
    image = _image(array, Request())
    stale = ("scale_factor", "add_offset") if image.bands[0].scale == 1 else ()
    return {key: value for key, value in array.attrs.items() if key not in stale}


def _decoded(stored: np.ndarray, bands: tuple[Band, ...]) -> np.ndarray:
    return decode(stored, bands, np.empty(stored.shape, np.float32))


def _one_date(
    array: xr.DataArray, spatial: tuple[Hashable, Hashable], name: str
) -> tuple[xr.DataArray, Hashable]:
    """Drop the axes of length one, and name the axis that is left for the bands."""
    array = array.squeeze([d for d in array.dims if d not in spatial and array.sizes[d] == 1])
    others = [dim for dim in array.dims if dim not in spatial]
    for dim in others:
        if _holds_times(array[dim]):
            raise InputError("array-has-times", name, count=array.sizes[dim], axis=dim)
    if len(others) > 1:
        raise InputError("array-dimensions", name, axes=array.dims)
    return array, others[0] if others else "band"


def _holds_times(axis: xr.DataArray) -> bool:
    """Dates may be NumPy's, Python's or cftime's, and may stand in a second coordinate."""
    if axis.name == "band":
        return axis.dtype.kind == "M"
    along = [axis, *(coord for coord in axis.coords.values() if coord.ndim)]
    return is_time_axis(axis.name, axis.attrs) or any(
        coord.dtype.kind in "Mm" or hasattr(coord.values[0], "year") for coord in along
    )


def _declared_bands(array: xr.DataArray, dim: Hashable) -> tuple[Band, ...]:
    count = array.sizes.get(dim, 1)
    labels = np.atleast_1d(array[dim].values).tolist() if dim in array.coords else []

    def each(*keys: str, default: Any = None) -> list:
        value = next((array.attrs[key] for key in keys if key in array.attrs), default)
        values = np.atleast_1d(np.asarray(value, object)).tolist()
        if len(values) == 1:
            return values * count
        # Attributes still list all of a file's bands after some were selected by number.
        if labels and all(type(label) is int and 0 < label <= len(values) for label in labels):
            return [values[label - 1] for label in labels]
        return values if len(values) == count else [default] * count

    names = labels if labels and isinstance(labels[0], str) else each("long_name")
    fills = zip(*(each(key) for key in _NODATA_KEYS), strict=True)
    scales = each("scales", "scale_factor", default=1.0)
    offsets = each("offsets", "add_offset", default=0.0)
    integer, units = array.dtype.kind in "iu", each("units")
    source: Source = "metadata"
    if array.encoding.get(SETTLED):
        units, source = ["linear"] * count, "user"
    elif not array.encoding:  # after arithmetic, which no sample would show of a square root
        units = [None if str(unit).lower() in ("power", "intensity") else unit for unit in units]
    bands = []
    for name, fill, unit, scale, offset in zip(names, fills, units, scales, offsets, strict=True):
        name, nodata = str(name) if name else None, missing_values(fill)
        band = Band(name, nodata, float(scale), float(offset), unit, integer, source=source)
        bands.append(replace(band, valid_range=_valid_range(array)))
    return tuple(bands)


def _valid_range(array: xr.DataArray) -> tuple[float, float] | None:
    """CF gives it in stored values, which xarray may have unpacked. Arithmetic outdates it."""
    limits, encoding = valid_range_in(array.attrs), array.encoding
    if not limits or not (array.dtype.kind in "iu" or "dtype" in encoding):
        return None
    given = [
        array.attrs[key] for key in ("valid_range", "valid_min", "valid_max") if key in array.attrs
    ]
    is_packed = np.dtype(encoding.get("dtype", array.dtype)).kind in "iu"
    if array.dtype.kind in "iu" or (is_packed and np.asarray(given[0]).dtype.kind == "f"):
        return limits  # some producers give it unpacked, and then as floats
    scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    slack = 0.5 if is_packed else 0  # for rounding
    low, high = sorted([(limits[0] - slack) * scale + offset, (limits[1] + slack) * scale + offset])
    return low, high
