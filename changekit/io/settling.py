"""Settle the fill and the units of opened images, from a sample of them.

The parts of a date must agree before they are joined. Then the two dates of a pair are settled
each for itself, and those of a series all together.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, tell
from changekit.imagery import backscatter, reflectance
from changekit.imagery.band_roles import OPTICAL, POLARISATIONS, band_roles, roles_of
from changekit.imagery.cube import Cube
from changekit.imagery.fill import Fill, find_fill
from changekit.imagery.image import Image
from changekit.imagery.pair import Pair
from changekit.imagery.radiometry import may_have_offset
from changekit.imagery.sampling import image_tiles, pixels_of
from changekit.imagery.units import HUGE, Bands, Converted, check_levels, find_units, in_amplitude
from changekit.io.request import Request

_PIXELS = 20_000
#: Those that are looked at on each date of a series.
_PIXELS_A_DATE = 400


def settled_image(image: Image, request: Request, *, sampled: bool) -> Image:
    """One image without its fill, and with decibels as amplitude. Declared power stays power."""
    tiles = image_tiles(image, tiles=9) if sampled else []
    fill = _fill_of(image, tiles, request)
    (bands,) = find_units([image], [_measured(image, tiles, fill)])
    return in_amplitude(image, bands, fill, ("db", "power") if request.units else ("db",))


def settled_parts(
    parts: list[Image], request: Request, *, one_pass: bool, sampled: bool
) -> list[Image]:
    """The tiles or passes of one date without their fill. Those in other units are refused."""
    _refuse_several({str(part.bands[0].unit).lower(): part for part in parts if part.bands[0].unit})
    if not sampled:
        return parts
    fills: list[Fill] = []
    samples = []
    for part in parts:
        tiles = image_tiles(part, tiles=9, size=64)
        fills.append(_fill_of(part, tiles, request, quiet=any(fill.shown for fill in fills)))
        samples.append(_measured(part, tiles, fills[-1]))
    _require_one_unit(parts, samples)
    shifts = _offsets_among(parts, samples, one_pass=one_pass)
    return [
        Converted(part, _shifted(part.bands, shift), fill)
        for part, shift, fill in zip(parts, shifts, fills, strict=True)
    ]


def settled_pair(
    pair: Pair,
    images: Sequence[Image],
    place: Callable[[Sequence[Image]], tuple[Image, ...]],
    request: Request,
) -> Pair:
    """The pair without fill, and with decibels and power as amplitude.

    Its ``images`` are converted on their own grids, before ``place`` may resample them.
    """
    tiles = list(zip(*pair.tiles, strict=True))
    fills = [_fill_of(*date, request) for date in zip(images, tiles, strict=True)]
    samples = [_measured(*date) for date in zip(images, tiles, fills, strict=True)]
    if request.codes:
        found = [image.bands for image in images]
    else:
        found = find_units(images, samples, for_model=bool(request.trained_on))
    converted = [in_amplitude(*date) for date in zip(images, found, fills, strict=True)]
    floats = [own for image, own in zip(images, tiles, strict=True) if not image.bands[0].integer]
    has_huge = any((np.abs(tile) >= HUGE).any() for own in floats for tile in own)
    changed = has_huge or any(image.changes_values for image in converted)
    return pair.with_images(place(converted), same_values=not changed)


def settled_series(cube: Cube, request: Request) -> Cube:
    """The cube without fill or offsets. Decibels stay decibels, and other units are refused."""
    whole = cube.images[0].declaring(cube.images[0].bands)
    whole.name = cube.name
    # A view on every date would slow down all stacks for what hardly any has.
    fill = replace(_fill_of(whole, cube.tiles, request), foreseen=())
    step = max(round((sum(tile[0, 0].size for tile in cube.tiles) / _PIXELS_A_DATE) ** 0.5), 1)
    thinned = [_without(fill, whole, tile[..., ::step, ::step]) for tile in cube.tiles]
    values = np.concatenate([tile.reshape(*tile.shape[:2], -1) for tile in thinned], axis=2)
    (bands,) = find_units([whole], [np.hstack(list(values))])
    check_levels(cube.images, list(values[:, 0]))
    shifts = _offsets_among(cube.images, list(values), one_pass=False)
    cube = _with_bands(cube, [_shifted(bands, shift) for shift in shifts], fill)
    if not may_have_offset(whole) or set(OPTICAL).isdisjoint(roles_of(whole)):
        return cube
    calibrated = []
    for band, meaning in zip(cube.images[0].bands, cube.radiometry[0].bands, strict=True):
        if meaning.offset:  # which all the dates have, and which would spoil any ratio
            gain = meaning.scale if meaning.scale == reflectance.LANDSAT_SCALE else 1
            offset = gain * (band.offset + meaning.offset / meaning.scale)
            band = replace(band, scale=gain * band.scale, offset=offset)
        calibrated.append(band)
    if tuple(calibrated) == cube.images[0].bands:
        return cube
    return _with_bands(cube, [tuple(calibrated)] * len(cube.images), Fill())


def _with_bands(cube: Cube, dates: Sequence[Bands], fill: Fill) -> Cube:
    """The cube with what is done to the bands of its first date done to these, for each date."""
    images, changed = [], False
    for image, bands in zip(cube.images, dates, strict=True):
        own = []
        for band, first, settled in zip(image.bands, cube.images[0].bands, bands, strict=True):
            gain = settled.scale / first.scale
            offset = settled.offset + gain * (band.offset - first.offset)
            band = replace(band, unit=settled.unit, source=settled.source)
            own.append(replace(band, scale=gain * band.scale, offset=offset))
        converted = Converted(image, own, fill)
        images.append(converted if converted.changes_values else image.declaring(own))
        changed |= converted.changes_values
    return cube.with_images(images, same_values=not changed)


def _fill_of(
    image: Image, tiles: Sequence[np.ndarray], request: Request, *, quiet: bool = False
) -> Fill:
    if request.codes or request.has_no_nodata:
        return Fill()
    fill = find_fill(image.bands, tiles)
    if not quiet:
        for value in fill.shown:
            tell("fill-found", image.name, value=value)
    return fill


def _without(fill: Fill, image: Image, tile: np.ndarray) -> np.ndarray:
    """A copy of a tile with NaN for its fill, and for values that are not finite."""
    values = np.where(np.abs(tile) < HUGE, tile, np.nan)
    fill.hide(values, image.bands)
    return values


def _measured(image: Image, tiles: Sequence[np.ndarray], fill: Fill) -> np.ndarray:
    """Some (band, pixel) values that are measurements."""
    if not tiles:
        return np.empty((image.count, 0), np.float32)
    pixels = _without(fill, image, pixels_of(tiles, most=_PIXELS)[:, None])[:, 0]
    return pixels[:, np.isfinite(pixels).any(axis=0)]


def _require_one_unit(parts: Sequence[Image], samples: Sequence[np.ndarray]) -> None:
    check_levels(parts, [sample[0] for sample in samples])
    in_bytes = [part for part in parts if part.itemsize == 1]
    tops = np.array([np.nanmax(sample, initial=0) for sample in samples])
    if in_bytes and tops.max() > 2 * 255:
        _refuse_several({"8 bits": in_bytes[0], "more bits": parts[int(tops.argmax())]})
    linear: dict[str, Image] = {}
    for part, sample in zip(parts, samples, strict=True):
        roles = band_roles(part.band_names, part.files)
        echoes = {role: sample[roles[role]] for role in POLARISATIONS if role in roles}
        if echoes and sample.size >= 100 and 0 < np.nanquantile(sample, 0.9) < 5:
            linear[part.bands[0].unit or backscatter.by_level([echoes])] = part
    _refuse_several(linear)


def _refuse_several(units: Mapping[str, Image]) -> None:
    if len(units) > 1:
        (unit, one), (its, other) = list(units.items())[:2]
        raise InputError("parts-in-other-units", one.name, unit=unit, other=other.name, its=its)


def _offsets_among(
    images: Sequence[Image], samples: Sequence[np.ndarray], *, one_pass: bool
) -> np.ndarray:
    """What to add to each image, where only some have Sentinel-2's offset."""
    roles = roles_of(images[0])
    # Three or more bands of which none is known count as optical.
    optical = [role in OPTICAL or (len(roles) >= 3 and not any(roles)) for role in roles]
    values = np.hstack([sample[optical].ravel() for sample in samples])
    values = values[np.isfinite(values)]
    if not values.size or not any(map(may_have_offset, images)):
        return np.zeros(len(images))
    count = reflectance.SCALE / reflectance.scale_of(values)
    counts = [sample[optical] / count for sample in samples]
    lifted = reflectance.lifted_among(counts, [image.date for image in images])
    lifted &= list(map(may_have_offset, images))
    names = [image.name for image in compress(images, lifted)]
    if names and one_pass:  # or else the tile is of brighter ground
        raise InputError("part-with-offset", names[0])
    if names:
        tell("offset-on-some", listed(names, 2), count=len(names), total=len(images))
    return -reflectance.SENTINEL2_ZERO * count * lifted


def _shifted(bands: Bands, shift: float) -> Bands:
    """An index among the bands has no offset."""
    moved = [replace(band, offset=band.offset + float(shift)) for band in bands]
    return tuple(old if old.is_index else new for old, new in zip(bands, moved, strict=True))
