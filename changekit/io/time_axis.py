"""The dates along the time axis of a NetCDF file, a Zarr store or an xarray object."""

import calendar
import datetime
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed
from changekit.imagery.dates import date_of_each, days_in_name
from changekit.io.acquisition import (
    MAX_PARTS_OF_DATES,
    Acquisition,
    acquired_on,
    check_date_count,
    orbit_in,
)
from changekit.support.paths import display_name, is_gdal_name

if TYPE_CHECKING:
    import xarray as xr

_CUBES = ".nc", ".nc4", ".netcdf", ".zarr"
_TIME_NAMES = "time", "t", "date", "datetime", "solar_day", "year"


def is_cube_file(path: str) -> bool:
    return Path(path).suffix.lower() in _CUBES


def open_cube_file(path: str) -> "xr.Dataset":
    import xarray as xr

    if not (is_gdal_name(path) or Path(path).exists()):
        raise InputError("file-missing", display_name(path))
    engine = "zarr" if path.rstrip("/").lower().endswith(".zarr") else None
    options: dict[str, Any] = {"consolidated": False} if engine and not is_gdal_name(path) else {}
    source = path if is_gdal_name(path) else Path(path).absolute()
    try:
        cube = xr.open_dataset(source, engine=engine, decode_coords="all", cache=False, **options)
    except (OSError, ValueError, KeyError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise InputError("cube-unreadable", display_name(path), cause=cause) from error
    time = time_axis_of(cube)
    stored = [variable.encoding.get("preferred_chunks", {}) for variable in cube.values()]
    # Date by date, a chunk that holds many would be decoded for each of them.
    if deep := next((chunks for chunks in stored if chunks.get(time, 1) > 1), None):
        sides = {dim: size * -(-256 // size) for dim, size in deep.items()}
        return cube.chunk(sides | {time: deep[time]})
    return cube


def time_axis_of(array: "xr.DataArray | xr.Dataset") -> Hashable | None:
    """The axis of dates, or else the coordinate that dates another axis or the one image."""
    dated = [key for key, one in array.coords.items() if one.ndim < 2 and one.dtype.kind == "M"]
    named = [key for key in (*array.dims, *dated) if str(key).lower() in _TIME_NAMES]
    spelt = [
        dim
        for dim in array.dims
        if array[dim].dtype.kind in "OU" and all(days_in_name(str(v)) for v in array[dim].values)
    ]
    return next(iter([key for key in dated if key in array.dims] + named + spelt), None)


def along_time(
    array: "xr.DataArray | xr.Dataset", name: str, *, part: bool = False
) -> list[Acquisition]:
    """Only a ``part`` of a stack may be one image with one date."""
    if (time := time_axis_of(array)) is None or not (part or array[time].ndim):
        raise InputError("cube-timeless", name, axes=listed(array.dims))
    if time not in array.dims:
        array = array.swap_dims({array[time].dims[0]: time}) if array[time].ndim else array
        array = array if time in array.dims else array.expand_dims(time)
    check_date_count(array.sizes[time], MAX_PARTS_OF_DATES)
    days = _days(array[time].values, f"{name}'s {time}")
    if hasattr(array, "data_vars"):  # a variable with no dates is no band
        still = [key for key, v in array.items() if v.ndim > 1 and time not in v.dims]
        array = array.drop_vars(still)
        array = array.set_coords([key for key, v in array.items() if v.dims == (time,)])
    elif array.name and "long_name" not in array.attrs and "band" not in {*array.dims} - {time}:
        array = array.assign_attrs(long_name=str(array.name))
    dates = [array.isel({time: at}, drop=time == "band") for at in range(len(days))]
    each = zip(days, dates, array[time].values, strict=True)
    found = [acquired_on(day, orbit_in(one.coords), one, when=str(when)) for day, one, when in each]
    if max(Counter(days).values(), default=0) > 24:
        raise InputError("cube-many-times", name)
    return found


def _days(times: np.ndarray, name: str) -> list[datetime.date]:
    if times.dtype.kind == "M" and not np.isnat(times).any():
        return times.astype("datetime64[D]").tolist()
    if all(hasattr(time, "calendar") for time in times):  # a year of 360 days has a 30 February
        lengths = [calendar.monthrange(time.year, time.month)[1] for time in times]
        both = zip(times, lengths, strict=True)
        return [datetime.date(time.year, time.month, min(time.day, most)) for time, most in both]
    if times.dtype.kind in "OUS":
        return date_of_each([str(time) for time in times])
    whole = times.dtype.kind in "iu"
    if whole and (((times > 1950) & (times < 2100)) | (times // 10**7 == 2)).all():
        return date_of_each([str(time) for time in times])
    raise InputError("cube-bad-times", name, times=listed(times[:3]))
