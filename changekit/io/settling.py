"""Settle the fill and the units of opened images, from a sample of them.

The parts of a date must agree before they are joined. Then the two dates of a pair are settled
each for itself, and those of a series all together. `imagery.units` judges the values.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from changekit.feedback import tell
from changekit.imagery import reflectance, units
from changekit.imagery.band_roles import OPTICAL, roles_of
from changekit.imagery.cube import Cube
from changekit.imagery.fill import Fill, find_fill
from changekit.imagery.image import Image
from changekit.imagery.pair import Pair
from changekit.imagery.radiometry import may_have_offset
from changekit.imagery.sampling import image_tiles, pixels_of
from changekit.imagery.units import HUGE, Bands, Converted
from changekit.io.request import Request

_PIXELS = 20_000
#: Those that are looked at on each date of a series.
_PIXELS_A_DATE = 400


def settled_image(image: Image, request: Request, *, sampled: bool) -> Image:
    """One image without its fill, and with decibels as amplitude. Declared power stays power."""
    tiles = image_tiles(image, tiles=9) if sampled else []
    fill = _fill_of(image, tiles, request)
    (bands,) = units.find_units([image], [_measured(image, tiles, fill)])
    return units.in_amplitude(image, bands, fill, ("db", "power") if request.units else ("db",))


def settled_parts(
    parts: list[Image], request: Request, *, one_pass: bool, sampled: bool
) -> list[Image]:
    """The tiles or passes of one date without their fill. Those in other units are refused."""
    declared = {str(part.bands[0].unit).lower(): part for part in parts if part.bands[0].unit}
    units.refuse_several(declared)
    if not sampled:
        return parts
    fills: list[Fill] = []
    samples = []
    for part in parts:
        tiles = image_tiles(part, tiles=9, size=64)
        fills.append(_fill_of(part, tiles, request, quiet=any(fill.shown for fill in fills)))
        samples.append(_measured(part, tiles, fills[-1]))
    units.require_one_unit(parts, samples)
    shifts = units.offsets_among(parts, samples, one_pass=one_pass)
    return [
        Converted(part, units.shifted(part.bands, shift), fill)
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
        found = units.find_units(images, samples, for_model=bool(request.trained_on))
    converted = [units.in_amplitude(*date) for date in zip(images, found, fills, strict=True)]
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
    (bands,) = units.find_units([whole], [np.hstack(list(values))])
    units.check_levels(cube.images, list(values[:, 0]))
    shifts = units.offsets_among(cube.images, list(values), one_pass=False)
    cube = _with_bands(cube, [units.shifted(bands, shift) for shift in shifts], fill)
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
