"""Tell new passes from those that a monitor has, and read them as its history was read."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.bands import band_list, positions_by_name
from changekit.imagery.cube import Cube
from changekit.imagery.image import Image, Mapped
from changekit.imagery.radiometry import Meaning, Radiometry
from changekit.imagery.sampling import pixels_of
from changekit.io.acquisition import Acquisition
from changekit.io.opening import pass_on
from changekit.io.request import Reading
from changekit.support.paths import display_name
from changekit.timeseries.monitoring.state import Pass, Source

#: The level of a date is that of its brighter ground, which a flood or a clearing hardly moves.
_LEVEL = 0.9
#: No weather makes backscatter so much stronger, or any values so many times larger or smaller.
_DECIBELS, _FACTOR = 6.0, 40
_DECIBELS_IN_A_DECADE = {"power": 10.0, "amplitude": 20.0}


def unseen(
    offered: Sequence[Acquisition], taken: Sequence[Pass], *, skip_late: bool
) -> list[Acquisition]:
    """The passes that are new, and the new parts of those of the latest day."""
    latest, known = taken[-1].day, {(one.day, one.orbit): one.parts for one in taken}
    days, new, late = {one.day for one in taken}, [], []
    unnamed = {one.day for one in taken if one.orbit is None}
    for one in offered:
        assert one.day
        had = known.get((one.day, one.orbit))
        if had is None and one.day in (unnamed if one.orbit else days):
            continue  # the same pass, whose orbit only one of its copies tells
        parts = tuple(part for part in one.parts if _checksum(part) not in (had or ()))
        if parts and one.day >= latest:
            new.append(replace(one, parts=parts))
        elif had is None and not skip_late:
            late.append(one)
        elif parts:
            warn("monitor-late-part", _name(parts[0]), day=one.day, latest=latest)
    if late:  # all are named, so that one tidying of the folder is enough
        names = listed(_name(part) for one in late for part in one.parts)
        raise InputError("monitor-late-pass", names, day=late[0].day, latest=latest)
    return new


def with_taken(taken: Sequence[Pass], more: Sequence[Acquisition]) -> list[Pass]:
    parts = {(one.day, one.orbit): one.parts for one in taken}
    for one in more:
        assert one.day
        had = parts.get((one.day, one.orbit), ())
        parts[one.day, one.orbit] = tuple(sorted({*had, *map(_checksum, one.parts)}))
    return [Pass(day, orbit, own) for (day, orbit), own in parts.items()]


def source_of(cube: Cube) -> Source:
    """What a state keeps of how its history was read."""
    levels = _levels(cube)
    ranges = zip(
        np.nanmin(levels, axis=0).tolist(), np.nanmax(levels, axis=0).tolist(), strict=True
    )
    window = cube.area.window if cube.area else cube.grid.window
    bands, meanings = cube.images[0].band_names, cube.radiometry[0].bands
    return Source(cube.grid, window, cube.studied, bands, meanings, tuple(ranges))


def open_later(passes: Sequence[Acquisition], source: Source, reading: Reading) -> Cube:
    """Each pass is opened alone, so that it is read alike whichever others come with it."""
    cubes = (pass_on(one, reading, source.grid, source.studied) for one in passes)
    images = [_in_units_of(_with_bands_of(cube, source), source) for cube in cubes]
    return Cube(tuple(images), source.studied)


def _with_bands_of(cube: Cube, source: Source) -> Cube:
    (image,) = cube.images
    positions = positions_by_name(image.band_names, source.bands)
    if positions is None:
        # A lone band is often named after its date or file, but VV is never VH.
        roles = {cube.radiometry[0][0].role, source.meanings[0].role} - {None}
        named = all(image.band_names) and all(source.bands) and (image.count > 1 or len(roles) > 1)
        if named or image.count != len(source.bands):
            found, wanted = band_list(image.band_names), band_list(source.bands)
            raise InputError("monitor-other-bands", image.name, found=found, wanted=wanted)
        return cube
    if positions == list(range(image.count)):
        return cube
    return replace(cube, images=(image.select(positions),))


def _in_units_of(cube: Cube, source: Source) -> Image:
    """One date shows its units less well than many, so of its guesses the best fit is taken."""
    (image,), (levels,) = cube.images, _levels(cube)
    if np.isnan(levels).any():  # it shows too little to tell, or to matter
        return image
    low, high = np.transpose(source.levels)

    def misfit(reading: Radiometry) -> float:
        converted = _converted(reading, source.meanings, levels)
        return float(np.abs(converted - np.clip(converted, low, high)).sum())

    best = min(_readings(cube.radiometry[0], source), key=misfit)
    convert = partial(_converted, best, source.meanings)
    if not np.array_equal(convert(levels), levels):
        tell("monitor-converted", image.name)
        image, levels = Mapped(image, convert, image.bands), convert(levels)
    for level, meaning, (low, high) in zip(levels, source.meanings, source.levels, strict=True):
        if _is_foreign(level, low, high, meaning):
            raise InputError("monitor-other-units", image.name, level=level, low=low, high=high)
    return image


def _readings(own: Radiometry, source: Source) -> list[Radiometry]:
    """What a date's values may mean, with the likeliest first."""
    if own[0].source != "guess":
        return [own]
    readings = [Radiometry(source.meanings), own]
    if own[0].quantity in _DECIBELS_IN_A_DECADE:
        for quantity in ("power", "amplitude"):
            readings.append(Radiometry(tuple(replace(one, quantity=quantity) for one in own.bands)))
    return readings


def _converted(own: Radiometry, wanted: Sequence[Meaning], block: np.ndarray) -> np.ndarray:
    """The (band, ...) values of a date in the units of another, where both hold one quantity."""
    out = block.copy()
    for at, (has, wants) in enumerate(zip(own.bands, wanted, strict=True)):
        if (has.quantity, has.scale, has.offset) == (wants.quantity, wants.scale, wants.offset):
            continue
        if has.quantity == wants.quantity:
            values = own.scaled(block, at)
        elif {has.quantity, wants.quantity} <= {"db", *_DECIBELS_IN_A_DECADE}:
            values = own.decibels(block, at)
            if wants.quantity != "db":
                values = 10 ** (values / _DECIBELS_IN_A_DECADE[wants.quantity])
        else:
            continue
        out[at] = (values - wants.offset) / wants.scale
    return out


def _is_foreign(level: float, low: float, high: float, meaning: Meaning) -> bool:
    """Whether a band's level cannot be in the units of dates whose levels had this range."""
    if meaning.quantity == "db":
        return not _FACTOR * low < level < high + _DECIBELS / meaning.scale
    if meaning.quantity in _DECIBELS_IN_A_DECADE:
        most = high * 10 ** (_DECIBELS / _DECIBELS_IN_A_DECADE[meaning.quantity])
        return not low / _FACTOR**2 < level < most
    largest = max(abs(low), abs(high))
    # An index under cloud is about zero in any units.
    return abs(level) > _FACTOR * largest or (largest > _FACTOR and 0 < abs(level) < 1)


def _levels(cube: Cube) -> np.ndarray:
    """As (date, band), and NaN for a date that the sample hardly sees."""
    levels = np.full((len(cube.images), cube.images[0].count), np.nan)
    for at, tiles in enumerate(zip(*cube.tiles, strict=True)):
        values = pixels_of(tiles)
        values = values[:, np.isfinite(values).all(axis=0)]
        if values.shape[1] >= min(20, np.prod(cube.studied.shape)):
            levels[at] = np.quantile(values, _LEVEL, axis=1)
    return levels


def _name(part: Any) -> str:
    """What tells a part from the others of its pass. An array has no such name."""
    if isinstance(part, list | tuple):
        return _name(part[0])
    if isinstance(part, str | os.PathLike):
        return Path(display_name(part)).name
    return "An image" if hasattr(part, "dims") else str(part.name)


def _checksum(part: Any) -> int:
    return zlib.crc32(_name(part).encode(errors="replace"))
