"""The grid of a DataArray, by the conventions of rioxarray, stackstac and odc-stac."""

import json
import re
from collections.abc import Hashable

import numpy as np
import rioxarray  # noqa: F401 (registers .rio)
import xarray as xr
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.rpc import RPC

from changekit.errors import InputError
from changekit.support.grid import Grid
from changekit.support.grid.align import TOLERANCE

_AXIS_NAMES = [("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("northing", "easting")]
#: A last axis with no name and at most this length holds bands, as in a photograph.
_MAX_TRAILING_BANDS = 16
#: In a result's grid mapping: how far its pixels' centres lie from its x and y coordinates.
CENTRE_OFFSETS = "centre_offsets"


def spatial_dims(array: xr.DataArray) -> tuple[Hashable, Hashable]:
    """The names of the row and column dimensions."""
    by_name = {str(dim).lower(): dim for dim in array.dims}
    for y, x in _AXIS_NAMES:
        if y in by_name and x in by_name:
            return by_name[y], by_name[x]
    dims = [dim for name, dim in by_name.items() if name not in ("band", "time")]
    if len(dims) < 2:
        raise InputError("array-not-an-image", shape=array.shape)
    sizes = [array.sizes[dim] for dim in dims]
    if len(dims) == 3 and sizes[2] <= _MAX_TRAILING_BANDS < sizes[0]:
        return dims[0], dims[1]
    return dims[-2], dims[-1]


def spatial_coords(source: object, shape: tuple[int, int]) -> dict[Hashable, xr.Variable] | None:
    """The row and column coordinates of an xarray object, if it has both and is of this shape."""
    if isinstance(source, xr.Dataset):
        source = max(source.values(), key=lambda variable: variable.size)
    if not isinstance(source, xr.DataArray):
        return None
    coords = {dim: source[dim].variable for dim in spatial_dims(source) if dim in source.coords}
    return coords if tuple(map(len, coords.values())) == shape else None


def grid_of(array: xr.DataArray) -> Grid:
    """Where a DataArray lies. Coordinates outrank a stored transform, which slicing outdates."""
    y, x = spatial_dims(array)
    points = array.rio.get_gcps()
    crs = _crs(array, geographic=str(y).lower().startswith("lat"))
    shape = array.sizes[y], array.sizes[x]
    if points:
        return Grid(shape, gcps=(points, crs), rpcs=_rpcs(array))
    if crs and crs.is_projected:
        array = _in_units_of(crs, array, y, x)
    return Grid(shape, _transform(array, y, x), crs, rpcs=_rpcs(array))


def _in_units_of(crs: CRS, array: xr.DataArray, y: Hashable, x: Hashable) -> xr.DataArray:
    """CF lets axes be in kilometres. So is then the false origin, which PROJ takes for metres."""
    mapping, factor = _grid_mapping(array), 1000 / crs.linear_units_factor[1]
    has_wkt = bool(mapping.keys() & {"crs_wkt", "spatial_ref"})
    for dim, origin in (x, "false_easting"), (y, "false_northing"):
        unit = str(array[dim].attrs.get("units")).lower()
        if dim in array.coords and re.fullmatch("km|kilomet(er|re)s?", unit):
            kept = 0.0 if has_wkt else float(mapping.get(origin, 0))
            scaled = (array[dim].values.astype(np.float64) - kept) * factor + kept
            array = array.assign_coords({dim: scaled.astype(np.result_type(array[dim], "f4"))})
    return array


def _crs(array: xr.DataArray, *, geographic: bool) -> CRS | None:
    try:
        if array.rio.crs:
            return array.rio.crs
        for key in ("epsg", "proj:epsg", "proj:code", "spatial_ref"):
            value = array.coords[key].values if key in array.coords else array.attrs.get(key, "")
            if np.size(value) == 1 and (code := np.asarray(value).item()):
                return CRS.from_user_input(code)
    except CRSError as error:
        raise InputError("array-crs", cause=str(error)) from error
    return CRS.from_epsg(4326) if geographic else None


def _rpcs(array: xr.DataArray) -> RPC | None:
    text = _grid_mapping(array).get("rpcs")
    return RPC(**json.loads(text)) if text else None


def _grid_mapping(array: xr.DataArray) -> dict:
    mapping = array.coords.get(array.rio.grid_mapping)
    return {} if mapping is None else mapping.attrs


def _transform(array: xr.DataArray, y: Hashable, x: Hashable) -> Affine:
    stored = _stored_transform(array)
    if stored and (stored.b or stored.d):
        return _rotated(array, stored, y, x)
    if y not in array.coords or x not in array.coords:
        return stored or Affine.identity()
    (a, c), (e, f) = _axis(array[x]), _axis(array[y])
    # stackstac labels pixels by their top left corners, which it snaps to multiples of their size.
    stackstac = "transform" in array.attrs or (not stored and "epsg" in array.coords)
    lattice = stored or (Affine.scale(abs(a or 1), -abs(e or 1)) if stackstac else None)
    if lattice:
        offsets = _grid_mapping(array).get(CENTRE_OFFSETS, (0, 0))
        across, down = (lattice.a / 2, lattice.e / 2) if stackstac else offsets
        a, c = _on_lattice(a, c, array.sizes[x], lattice.a, lattice.c, across)
        e, f = _on_lattice(e, f, array.sizes[y], lattice.e, lattice.f, down)
    else:
        a, e = a or 1, e or 1
        c, f = c - a / 2, f - e / 2
    if (a, c, e, f) == (1, -0.5, 1, -0.5):  # the coordinates only count pixels
        return Affine.identity()
    return Affine(a, 0, c, 0, e, f)


def _stored_transform(array: xr.DataArray) -> Affine | None:
    if text := _grid_mapping(array).get("GeoTransform"):
        return Affine.from_gdal(*map(float, text.split()))
    return Affine(*array.attrs["transform"][:6]) if "transform" in array.attrs else None


def _rotated(array: xr.DataArray, stored: Affine, y: Hashable, x: Hashable) -> Affine:
    """rioxarray gives the centres of a rotated grid as the coordinates ``xc`` and ``yc``."""
    if not {"xc", "yc"} <= set(array.coords) or min(array.sizes[y], array.sizes[x]) < 2:
        return stored
    terms = []
    for name in ("xc", "yc"):
        (first, right), (below, _) = array[name].transpose(y, x)[:2, :2].values
        terms += [right - first, below - first, 2 * first - (right + below) / 2]
    found = Affine(*terms)
    return stored if found.almost_equals(stored, 1e-6 * abs(stored.determinant) ** 0.5) else found


def _axis(coordinate: xr.DataArray) -> tuple[float, float]:
    """The step of a coordinate, which is 0 if it has one value, and its first value."""
    values = coordinate.values.astype(np.float64)
    if len(values) == 1:
        return 0.0, float(values[0])
    places = np.arange(len(values))
    step = (values[-1] - values[0]) / places[-1]
    noise = max(TOLERANCE * abs(step), 2 * float(np.spacing(np.abs(coordinate.values).max())))
    if not step or not np.abs(values - values[0] - step * places).max() <= noise:
        raise InputError("array-uneven", coordinate.name)
    return float(step), float(values[0])


def _on_lattice(
    step: float, first: float, count: int, size: float, origin: float, offset: float
) -> tuple[float, float]:
    """The pixel size and first edge of an axis that may be cut from a grid of this size and origin.

    Its coordinates are centres, unless they fit that grid only once ``offset`` is added.
    """
    step = step or size
    multiple = round(step / size)
    if multiple and abs(step / size - multiple) * (count - 1) <= TOLERANCE:
        for centre in (first, first + offset):
            edge = (centre - origin) / size - multiple / 2
            if abs(edge - round(edge)) <= TOLERANCE:
                return multiple * size, origin + size * round(edge)
    return step, first - step / 2
