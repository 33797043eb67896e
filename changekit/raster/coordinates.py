"""The grid of a DataArray, by the conventions of rioxarray, stackstac and odc-stac."""

import json
from collections.abc import Hashable

import numpy as np
import rioxarray  # noqa: F401 (registers .rio)
import xarray as xr
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.rpc import RPC

from changekit.errors import InputError
from changekit.raster.align import TOLERANCE
from changekit.raster.grid import Grid

_AXIS_NAMES = [("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("northing", "easting")]
#: A last axis with no name and at most this length holds bands, as in a photograph.
_MAX_TRAILING_BANDS = 16


def spatial_dims(array: xr.DataArray) -> tuple[Hashable, Hashable]:
    """The names of the row and column dimensions."""
    by_name = {str(dim).lower(): dim for dim in array.dims}
    for y, x in _AXIS_NAMES:
        if y in by_name and x in by_name:
            return by_name[y], by_name[x]
    dims = [dim for name, dim in by_name.items() if name not in ("band", "time")]
    if len(dims) < 2:
        raise InputError(f"An image needs rows and columns, but this has the shape {array.shape}.")
    sizes = [array.sizes[dim] for dim in dims]
    if len(dims) == 3 and sizes[2] <= _MAX_TRAILING_BANDS < sizes[0]:
        return dims[0], dims[1]
    return dims[-2], dims[-1]


def spatial_coords(source: object) -> dict[Hashable, xr.Variable] | None:
    """The row and column coordinates of an xarray object, if it has both."""
    if isinstance(source, xr.Dataset):
        source = max(source.values(), key=lambda variable: variable.size)
    if not isinstance(source, xr.DataArray):
        return None
    dims = spatial_dims(source)
    return {dim: source[dim].variable for dim in dims} if set(dims) <= set(source.coords) else None


def grid_of(array: xr.DataArray) -> Grid:
    """Where a DataArray lies. Coordinates outrank a stored transform, which slicing outdates."""
    y, x = spatial_dims(array)
    points = array.rio.get_gcps()
    crs = _crs(array, geographic=str(y).lower().startswith("lat"))
    shape = array.sizes[y], array.sizes[x]
    if points:
        return Grid(shape, gcps=(points, crs), rpcs=_rpcs(array))
    return Grid(shape, _transform(array, y, x), crs, rpcs=_rpcs(array))


def _crs(array: xr.DataArray, *, geographic: bool) -> CRS | None:
    try:
        if array.rio.crs:
            return array.rio.crs
        for key in ("epsg", "proj:epsg", "proj:code", "spatial_ref"):
            value = array.coords[key].values if key in array.coords else array.attrs.get(key, "")
            if np.size(value) == 1 and (code := np.asarray(value).item()):
                return CRS.from_user_input(code)
    except CRSError as error:
        raise InputError(f"The array's CRS is not valid ({error}). Use .rio.write_crs.") from error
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
    # stackstac labels a pixel by its corner, and gives the transform as an attribute.
    corners = "transform" in array.attrs
    a, c = _axis(array[x], (stored.a, stored.c) if stored else None, corners)
    e, f = _axis(array[y], (stored.e, stored.f) if stored else None, corners)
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


def _axis(
    coordinate: xr.DataArray, stored: tuple[float, float] | None, corners: bool
) -> tuple[float, float]:
    """The pixel size and the first edge along one axis."""
    values = coordinate.values.astype(np.float64)
    places = np.arange(len(values))
    if stored:
        step, edge = stored
        for label in (0.5, 0.0) if corners else (0.5,):
            moves = (values - edge) / step - label - places
            if np.abs(moves - np.round(moves[0])).max() <= TOLERANCE:
                return step, edge + step * round(moves[0])
    step = (values[-1] - values[0]) / places[-1] if len(values) > 1 else stored[0] if stored else 1
    noise = max(TOLERANCE * abs(step), 2 * float(np.spacing(np.abs(coordinate.values).max())))
    if not step or not np.abs(values - values[0] - step * places).max() <= noise:
        raise InputError(
            f"The array's {coordinate.name} coordinates are not evenly spaced. "
            "Interpolate it onto a regular grid first."
        )
    return float(step), float(values[0] - step / 2)
