"""Split whatever a user calls a stack into the sources of its dates."""

import calendar
import datetime
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, warn
from changekit.imagery.dates import (
    TAGS,
    date_in_tags,
    date_of_each,
    day_in_name,
    days_in_name,
    time_in,
)
from changekit.imagery.image import Image
from changekit.io.acquisition import Acquisition, into_passes
from changekit.io.arrangement import bands_by_name
from changekit.io.dataset import open_dataset
from changekit.io.passes import split_passes
from changekit.io.readers import BAND_IN_FILE_NAME, RASTER_SUFFIXES, band_in_name, read_bands
from changekit.io.request import Request
from changekit.support.bounded_json import load_json
from changekit.support.grid import Window
from changekit.support.lists import as_list
from changekit.support.paths import display_name, is_file, is_gdal_name, paths_in, read_file

if TYPE_CHECKING:
    import dask.array as da
    import xarray as xr

MAX_DATES = 5_000
#: The files or times that may make them up.
MAX_PARTS_OF_DATES = 20 * MAX_DATES
_ORBIT_KEYS = "sat:relative_orbit", "relative_orbit", "sat:orbit_state", "orbit_state", "orbit"
_ORBIT_IN_NAME = re.compile(r"(?<![a-z])(asc|desc?|dsc)(?:ending)?(?![a-z])", re.I)
#: Programs also put the day of processing in these.
_VAGUE_TAGS = "date", "datetime"
_LAYERS_SIDE = 256
_CUBES = ".nc", ".nc4", ".netcdf", ".zarr"
_TIME_NAMES = "time", "t", "date", "datetime", "solar_day", "year"


def split_dates(stack: Any, request: Request, *, whole: bool = True) -> list[Acquisition]:
    """One for each day and orbit, in order of date. A ``whole`` stack cannot be one image."""
    stack = list(stack) if isinstance(stack, Iterator) else stack
    passes = into_passes(_parts_of(stack, request, whole))
    _check_date_count(len(passes))
    return passes


def dates_within(path: str) -> list[Acquisition]:
    """The dates of a file that holds several, and none for any other."""
    if _is_cube_file(path):
        cube = _open_cube_file(path)
        several = cube.sizes.get(_time_axis_of(cube), 0) > 1
        return _along_time(cube, display_name(path)) if several else []
    with open_dataset(path) as dataset:
        return _dated_bands(path, _dated_band_names(path, dataset), Request(codes=True))


def _parts_of(stack: Any, request: Request, whole: bool) -> list[Acquisition]:
    """Every dated image, product or array in the stack."""
    items, xarray = as_list(stack), sys.modules.get("xarray")
    if not items:
        raise InputError("stack-empty")
    if xarray and all(isinstance(item, xarray.DataArray | xarray.Dataset) for item in items):
        return _of_arrays([("The array", item) for item in items], whole)
    paths = paths_in(items)
    if in_cubes := _in_cubes(paths, whole):
        return in_cubes
    if paths:  # one pattern is kept whole, as what it matches may be only part of a product
        stack = paths if len(items) > 1 else items[0]
    if passes := split_passes(stack):
        days = date_of_each([one.name for one in passes], [one.day for one in passes])
        return [replace(one, day=day) for day, one in zip(days, passes, strict=True)]
    if not paths:
        raise InputError("stack-undated", type(stack).__name__)
    files = list(dict.fromkeys(file for path in paths for file in rasters_in(path)))
    in_folders = _in_cubes(files, whole) if files != paths else []
    return in_folders or _dated_files(files, request, whole)


def _in_cubes(paths: Sequence[str], whole: bool) -> list[Acquisition]:
    if paths and all(map(_is_cube_file, paths)):
        cubes = {path: _open_cube_file(path) for path in paths}
        if (whole and len(paths) == 1) or all(_time_axis_of(cube) for cube in cubes.values()):
            return _of_arrays([(display_name(path), cube) for path, cube in cubes.items()], whole)
    return []


def _of_arrays(arrays: Sequence[tuple[str, Any]], whole: bool) -> list[Acquisition]:
    part = len(arrays) > 1 or not whole
    return [one for name, array in arrays for one in _along_time(array, name, part=part)]


def rasters_in(path: str) -> list[str]:
    if is_gdal_name(path) or not Path(path).is_dir():
        return [path]
    found = [
        str(file)
        for file in sorted(Path(path).rglob("*"))
        if file.suffix.lower() in (*RASTER_SUFFIXES, ".png") and not file.name.startswith(".")
    ]
    if not found:
        raise InputError("folder-empty", display_name(path))
    return [file for file in found if not file.lower().endswith(".png")] or found  # no previews


def _dated_files(paths: list[str], request: Request, whole: bool) -> list[Acquisition]:
    _check_date_count(len(paths), MAX_PARTS_OF_DATES)
    tags, found = {}, []
    for path in paths:
        with open_dataset(path) as dataset:
            own, descriptions = dataset.tags(), _dated_band_names(path, dataset)
        if dated := _dated_bands(path, descriptions, request):
            found += dated
        elif "CHANGEKIT_KIND" not in own or len(paths) == 1:  # not an earlier run's map
            tags[path] = own
    if whole and len(tags) == len(paths) == 1 and len(descriptions) > 1:
        raise InputError("stack-one-image", display_name(paths[0]), count=len(descriptions))
    days = dict(zip(tags, _days_of_files(tags), strict=True))
    orbits = {
        path: _orbit_in(own, Path(path).stem) or _orbit_in({}, Path(path).parent.name)
        for path, own in tags.items()
    }
    for files in bands_by_name(days, orbits):
        first = files[0]
        part = files if len(files) > 1 or band_in_name(first) else first
        stated = [value for key, value in tags[first].items() if key.lower() in TAGS]
        when = " ".join([*stated, Path(first).name])
        found.append(_acquired_on(days[first], orbits[first], part, when=when))
    return found


def _days_of_files(tags: dict[str, dict[str, str]]) -> list[datetime.date]:
    names, known = [display_name(path) for path in tags], []
    for name, own in zip(names, tags.values(), strict=True):
        clear = {key: value for key, value in own.items() if key.lower() not in _VAGUE_TAGS}
        known.append(date_in_tags(clear if days_in_name(Path(name).name, coarse=True) else own))
    days = date_of_each(names, known)
    if len(set(days)) == 1 and len(names) > 1 and any(known):
        return date_of_each(names)  # one date in all the tags was copied, or is that of processing
    for name, day in zip(names, days, strict=True):
        if (named := day_in_name(Path(name).name)) and abs((named - day).days) > 1:
            warn("date-by-metadata", name, day=day)
            break
    return days


class _Layers(Image):
    """One date's bands of a file of many. All dates share each read, as they share each tile."""

    def __init__(self, whole: Image, layers: "da.Array", positions: list[int]) -> None:
        self._own, self._layers = whole.select(positions), layers[positions]
        self.name, self.grid, self.files = whole.name, whole.grid, whole.files
        self.bands, self.block_shape = self._own.bands, whole.block_shape

    @property
    def lazy(self) -> "da.Array":
        return self._layers

    def _load(self, out: np.ndarray, window: Window) -> None:
        self._own.read_into(out, window)


def _dated_band_names(path: str, dataset: Any) -> Sequence[str | None]:
    """Each with its date in front, where that is in its tags or in the side file of R's terra."""
    names, side = dataset.descriptions, f"{path}.aux.json"
    if all(days_in_name(name or "", coarse=True) for name in names):
        return names
    times = [dataset.tags(band).get("DATE_TIME") for band in dataset.indexes]
    if is_file(side):
        try:
            times = list(load_json(read_file(side), side).get("time", times))
        except (ValueError, AttributeError, TypeError):
            raise InputError("side-file-unreadable", display_name(side)) from None
    # A month or a year alone may have zeros for the rest.
    days = [
        re.match(r"(\d{4})(?:-0?([1-9]\d?))?(?:-0?([1-9]\d?))?(?!\d)", str(one)) for one in times
    ]
    if len(days) != len(names) or not all(days):
        return names
    dates = ["-".join(day.groups("1")) for day in days if day]
    return [f"{date} {name or ''}" for date, name in zip(dates, names, strict=True)]


def _dated_bands(path: str, names: Sequence[str | None], request: Request) -> list[Acquisition]:
    """The dates of a file whose bands are named after them, as Earth Engine's 20240305_B4."""
    texts = [(name or "").replace("/", "-") for name in names]
    readings = [days_in_name(text, coarse=True) for text in texts]
    if not all(readings) or len(set(readings)) < 2:
        return []
    days, (whole,) = date_of_each(texts), read_bands(path, request)
    scenes = defaultdict[datetime.date, list[dict[str | None, int]]](lambda: [{}])
    for at, (day, band) in enumerate(zip(days, _without_dates(texts, days), strict=True)):
        if band in scenes[day][-1]:  # another tile or slice of that day
            scenes[day].append({})
        scenes[day][-1][band] = at
    layers, found = whole.to_dask(_LAYERS_SIDE), []
    for day, own in scenes.items():
        for bands in own:
            image = _Layers(whole, layers, list(bands.values())).renamed(list(bands))
            image.name = f"{whole.name} on {day}"
            found.append(_acquired_on(day, None, image))
    return found


def _without_dates(names: Sequence[str], days: Sequence[datetime.date]) -> list[str | None]:
    """What is left of the bands' names without the words that tell of the day and the scene."""
    words = [re.findall(r"[^\W_]+", name) for name in names]
    seen = defaultdict[str, set[datetime.date]](set)
    for own, day in zip(words, days, strict=True):
        for word in own:
            seen[word].add(day)
    scene, most = re.compile(r"X?\d+|T\d\d[A-Z]{3}"), len(set(days)) / 2
    kept = {word for word in seen if len(seen[word]) > most and not scene.fullmatch(word)}
    rests = ["_".join(word for word in own if word in kept) for own in words]
    return [[rest, *BAND_IN_FILE_NAME.findall(rest)][-1] or None for rest in rests]


def _is_cube_file(path: str) -> bool:
    return Path(path).suffix.lower() in _CUBES


def _open_cube_file(path: str) -> "xr.Dataset":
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
    time = _time_axis_of(cube)
    stored = [variable.encoding.get("preferred_chunks", {}) for variable in cube.values()]
    # Date by date, a chunk that holds many would be decoded for each of them.
    if deep := next((chunks for chunks in stored if chunks.get(time, 1) > 1), None):
        sides = {dim: size * -(-256 // size) for dim, size in deep.items()}
        return cube.chunk(sides | {time: deep[time]})
    return cube


def _time_axis_of(array: "xr.DataArray | xr.Dataset") -> Hashable | None:
    """The axis of dates, or else the coordinate that dates another axis or the one image."""
    dated = [key for key, one in array.coords.items() if one.ndim < 2 and one.dtype.kind == "M"]
    named = [key for key in (*array.dims, *dated) if str(key).lower() in _TIME_NAMES]
    spelt = [
        dim
        for dim in array.dims
        if array[dim].dtype.kind in "OU" and all(days_in_name(str(v)) for v in array[dim].values)
    ]
    return next(iter([key for key in dated if key in array.dims] + named + spelt), None)


def _along_time(
    array: "xr.DataArray | xr.Dataset", name: str, *, part: bool = False
) -> list[Acquisition]:
    """Only a ``part`` of a stack may be one image with one date."""
    if (time := _time_axis_of(array)) is None or not (part or array[time].ndim):
        raise InputError("cube-timeless", name, axes=listed(array.dims))
    if time not in array.dims:
        array = array.swap_dims({array[time].dims[0]: time}) if array[time].ndim else array
        array = array if time in array.dims else array.expand_dims(time)
    _check_date_count(array.sizes[time], MAX_PARTS_OF_DATES)
    days = _days_of_times(array[time].values, f"{name}'s {time}")
    if hasattr(array, "data_vars"):  # a variable with no dates is no band
        still = [key for key, v in array.items() if v.ndim > 1 and time not in v.dims]
        array = array.drop_vars(still)
        array = array.set_coords([key for key, v in array.items() if v.dims == (time,)])
    elif array.name and "long_name" not in array.attrs and "band" not in {*array.dims} - {time}:
        array = array.assign_attrs(long_name=str(array.name))
    dates = [array.isel({time: at}, drop=time == "band") for at in range(len(days))]
    each = zip(days, dates, array[time].values, strict=True)
    found = [
        _acquired_on(day, _orbit_in(one.coords), one, when=str(when)) for day, one, when in each
    ]
    if max(Counter(days).values(), default=0) > 24:
        raise InputError("cube-many-times", name)
    return found


def _days_of_times(times: np.ndarray, name: str) -> list[datetime.date]:
    if times.dtype.kind == "M" and not np.isnat(times).any():
        return times.astype("datetime64[D]").tolist()
    if all(hasattr(time, "calendar") for time in times):  # a year of 360 days has a 30 February
        lengths = [calendar.monthrange(time.year, time.month)[1] for time in times]
        both = zip(times, lengths, strict=True)
        return [datetime.date(time.year, time.month, min(time.day, most)) for time, most in both]
    is_whole = times.dtype.kind in "iu"
    are_dates = is_whole and (((times > 1950) & (times < 2100)) | (times // 10**7 == 2)).all()
    if are_dates or times.dtype.kind in "OUS":
        return date_of_each([str(time) for time in times])
    raise InputError("cube-bad-times", name, times=listed(times[:3]))


def _acquired_on(day: datetime.date, orbit: str | None, part: Any, when: str = "") -> Acquisition:
    """``when`` is text that may hold the time of day."""
    return Acquisition(f"the image of {day}", (part,), day, orbit, time=time_in(when))


def _check_date_count(count: int, most: int = MAX_DATES) -> None:
    if count > most:
        raise InputError("too-many-dates", count=count, limit=MAX_DATES)


def _orbit_in(facts: Any, name: str = "") -> str | None:
    """What an image's tags or coordinates, or else its name, say of its viewing geometry."""
    known = {str(key).lower(): key for key in facts}
    for key in (*_ORBIT_KEYS, "orbitproperties_pass"):
        if key in known:
            value = facts[known[key]]
            text = str(getattr(value, "values", value)).lower()
            return None if text in ("", "nan", "none") else text
    found = _ORBIT_IN_NAME.search(name)
    return found and ("ascending" if found[1].lower() == "asc" else "descending")
