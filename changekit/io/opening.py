"""Open an image, a pair or a series: put dates on one grid, mask them, settle their units."""

import math
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar, Unpack

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.bands import BandChoice, Names, band_list
from changekit.imagery.cube import FEWEST_DATES, Cube
from changekit.imagery.dates import day_in_name, is_yearly
from changekit.imagery.image import Image
from changekit.imagery.matching import match_bands
from changekit.imagery.pair import Pair
from changekit.imagery.sampling import evenly, sample_image, sample_tiles
from changekit.imagery.views import Stack
from changekit.io.acquisition import Acquisition
from changekit.io.clouds import hide
from changekit.io.coregistration import registered
from changekit.io.masks import open_masks, split_masks
from changekit.io.request import Reading, Request, requests_of
from changekit.io.settling import settled_image, settled_pair, settled_series
from changekit.io.sources import Date, find_date, grid_round, join, open_parts, open_source
from changekit.io.warp import onto, placement
from changekit.support.grid import Grid, Window
from changekit.support.grid.align import footprint, is_located, outline, same_grid
from changekit.support.lists import as_list
from changekit.support.paths import display_name

Dates = TypeVar("Dates", bound=Cube)
#: Puts any views of a cube's images on its grid, and hides what its masks mark.
Place = Callable[[Sequence[Image]], tuple[Image, ...]]

#: The most pixels of one map: a square of 316,000 a side.
MAX_PIXELS = 10**11
#: An image with less of itself on the commonest grid is another tile, and no copy that has moved.
_INSIDE = 0.9


def open_image(source: Any, **reading: Unpack[Reading]) -> Image:
    """Open one image lazily, in linear units with NaN for missing data.

    Unlike a date of a pair, it keeps its auxiliary bands, and declared power stays power. Its own
    masks are not widened.
    """
    request = replace(requests_of(reading)[0], auxiliary=True, mask_buffer=0)
    image = open_source(source, **vars(request))
    check_area(image.name, image.grid.window)
    # Each tile of a remote product costs a request, and its record knows its units.
    remote = not (image.files or hasattr(source, "dims") or hasattr(source, "dtype"))
    known = remote and all(band.unit for band in image.bands)
    return settled_image(image, request, sampled=not known)


def open_pair(
    before: Any,
    after: Any = None,
    *,
    bands: BandChoice | None = None,
    mask: Any = None,
    mask_buffer: int | None = None,
    nodata: float | str | None = None,
    units: str | None = None,
    scale: float | str | None = None,
    offset: float | str | None = None,
    coregister: bool = False,
    aoi: Any = None,
) -> Pair:
    """Open two dates lazily, and check all that can be seen from a sample of them.

    The other keywords say how to read them, and ``Reading`` describes each.

    Args:
        before: The earlier image, whose grid the pair takes.
        after: The later image.
    """
    return open_dates(**locals())


def open_dates(
    before: Any,
    after: Any = None,
    *,
    trained_on: Sequence[Names] = ((), ()),
    codes: bool = False,
    **reading: Unpack[Reading],
) -> Pair:
    """`open_pair`, perhaps for a model that has the band names ``trained_on`` at each date.

    With ``codes`` the dates are class maps, whose colour tables are not followed.
    """
    requests = [replace(request, codes=codes) for request in requests_of(reading, dates=2)]
    if isinstance(before, Pair):
        return _as_it_is(before, after, reading)
    if after is None:
        raise InputError("no-after")
    dates = [
        find_date(source, replace(request, role=role, trained_on=names))
        for source, request, role, names in zip(
            (before, after), requests, ("BEFORE", "AFTER"), trained_on, strict=True
        )
    ]
    dated, masks = split_masks(dates, of_pair=True)
    joined = [join(*date) for date in zip(dates, open_parts(dates, dated), strict=True)]
    first, second = images = match_bands(joined, alike=False)
    _check_passes(first, second)
    both_located = is_located(first.grid) and is_located(second.grid)
    covered = footprint(second.grid, first.grid) if both_located else None
    name, request = f"{first.name} and {second.name}", dates[0].request
    pair, place = _on_one_grid(Pair, name, images, first, masks, request, before, covered)
    _require_data(pair, images)
    pair = settled_pair(pair, images, place, request)
    _require_data(pair, pair.images)
    pair = registered(pair, correct=reading.get("coregister", False))
    if pair.area and not sample_tiles(pair.clipped.read, pair.area.grid.window, 1, tiles=1):
        raise InputError("area-unseen", pair.name)
    return pair


def open_cube(stack: Any, **reading: Unpack[Reading]) -> Cube:
    """Open the dates lazily, on the commonest of their grids. Decibels stay decibels."""
    from changekit.io.stacks import split_dates  # a pair of plain files starts sooner without

    stack = list(stack) if isinstance(stack, Iterator) else stack
    passes, items = split_dates(stack, *requests_of(reading)), as_list(stack)
    is_named = isinstance(items[0], str | os.PathLike)
    name = listed([display_name(items[0])] * len(items), 1) if is_named else "the stack"
    return cube_of(name, passes, reading)


def cube_of(name: str, passes: list[Acquisition], reading: Reading) -> Cube:
    """`open_cube`, for a stack that has been split into its passes."""
    (request,) = requests_of(reading)
    days = sorted({one.day for one in passes if one.day})
    if len(days) < FEWEST_DATES:
        raise InputError("too-few-dates", name, days=listed(days), least=FEWEST_DATES)
    images, masks = _open_passes(passes, request)
    images = match_bands(images, alike=True)
    owner = _widened(_on_commonest_grid(images, name), images, name)
    cube, _ = _on_one_grid(Cube, name, images, owner, masks, request, passes[0].parts[0])
    _require_data(cube, ())
    named = band_list(images[0].band_names)
    tell("stack-read", name, count=len(days), first=days[0], last=days[-1], bands=named)
    return settled_series(cube, request)


def pass_on(one: Acquisition, reading: Reading, grid: Grid, studied: Window) -> Cube:
    """One more pass of a stack that was put on ``grid``. It need not show anything."""
    (request,) = requests_of(reading)
    (image,), masks = _open_passes([one], request)
    image = onto(image, grid, "the earlier images", quiet=True)
    image = hide(image, open_masks(masks, image), request.mask_buffer)
    cube = Cube((image,), studied, image.name)
    return settled_series(cube, request) if cube.tiles else cube


def _on_one_grid(
    kind: type[Dates],
    name: str,
    images: Sequence[Image],
    owner: Image,
    masks: Sequence[Any],
    request: Request,
    source: Any,
    covered: Window | None = None,
) -> tuple[Dates, Place]:
    """The images on the grid of ``owner``, of which the other dates have ``covered`` a part.

    The ``masks`` hide all dates. If ``source`` is an xarray object, the cube has its coordinates.
    """
    grid, buffer = owner.grid, request.mask_buffer
    placements = [placement(image, grid, owner.name, quiet=len(images) > 2) for image in images]
    studied, area = covered or grid.window, None
    if request.aoi is not None:
        from changekit.io.vectors.regions import open_area  # it brings shapely and pyproj

        area = open_area(request.aoi, grid, owner.name, studied)
        studied = area.surroundings(studied)
    check_area(owner.name, area.window if area else grid.window)
    opened = open_masks(masks, owner, studied if area else grid.window)
    if buffer and not (opened or any(image.masked for image in images)):
        raise InputError("mask-buffer-alone")

    def place(views: Sequence[Image]) -> tuple[Image, ...]:
        each = zip(placements, views, strict=True)
        return tuple(hide(onto_grid(view), opened, buffer) for onto_grid, view in each)

    coords = None
    if "xarray" in sys.modules:
        from changekit.io.coordinates import spatial_coords

        coords = spatial_coords(source, grid.shape)
    return kind(place(images), studied, name, coords, area, tuple(request.bands or ())), place


def _require_data(cube: Cube, images: Sequence[Image]) -> None:
    """Refuse a cube with no valid pixel, naming the one of these ``images`` that is empty."""
    if cube.tiles:
        return
    if math.prod(cube.grid.shape) < 4 * math.prod(cube.studied.shape):
        for image in images:
            if np.isnan(sample_image(image)).any(axis=0).all():
                raise InputError("no-valid-pixels", image.name)
    raise InputError("no-shared-pixels" if images else "no-valid-pixels", cube.name)


def check_area(name: str, area: Window) -> None:
    height, width = area.shape
    if height * width > MAX_PIXELS:
        raise InputError("scene-too-large", name, height=height, width=width, limit=MAX_PIXELS)


def _as_it_is(pair: Pair, after: Any, reading: Reading) -> Pair:
    if after is not None:
        raise InputError("pair-and-after")
    for keyword, value in reading.items():
        if value is not None and value is not False:
            raise InputError("pair-already-open", keyword)
    return pair


def _check_passes(first: Image, second: Image) -> None:
    if first.orbit and second.orbit and first.orbit != second.orbit:
        names = [f"{image.name} ({image.orbit})" for image in (first, second)]
        warn("orbits-differ", names[0], other=names[1])
    both = sorted({*first.dates} & {*second.dates})
    if both and len(first.dates + second.dates) > 2:
        raise InputError("passes-shared", first.name, other=second.name, days=listed(both, 3))


def _open_passes(passes: Sequence[Acquisition], request: Request) -> tuple[list[Image], list[Any]]:
    """Each on its own grid and without its own clouds, and the masks that are for all."""
    dates = [
        Date(one.name, [one], replace(request, role=one.name, quiet=at > 0))
        for at, one in enumerate(passes)
    ]
    dated, masks = split_masks(dates, of_pair=False)
    parts = open_parts(dates, dated)
    if not hasattr(passes[0].parts[0], "dims"):
        _check_shared_days(parts)
    return [join(*date, quiet=True) for date in zip(dates, parts, strict=True)], masks


def _check_shared_days(dates: Sequence[Sequence[Image]]) -> None:
    """Files of one day are joined. Two quantities, or images and their masks, must not be."""
    shared = [parts for parts in dates if len(parts) > 1]
    if not shared:
        return
    one, other = shared[0][0].name, shared[0][1].name
    if len(shared) > len(dates) / 2 or is_yearly(one):
        verdicts = [_disagree(*parts[:2]) for parts in evenly(shared, 5)]
        if verdicts.count(True) > verdicts.count(False):
            raise InputError("parts-disagree", one, other=other)
    tell("dates-in-parts", one, other=other, count=len(shared))


def _disagree(one: Image, other: Image) -> bool | None:
    """Whether two images of one grid show different things, or None if they share little data."""
    # Slices and bursts are numbered, and differ in their speckle where they overlap.
    numbered = re.sub(r"\d", "", one.name) == re.sub(r"\d", "", other.name)
    if (numbered and day_in_name(one.name)) or not same_grid(one.grid, other.grid):
        return False
    first, second = sample_image(Stack(one.select([0]), other.select([0])), tiles=4)
    both = np.isfinite(first + second)
    if both.sum() < max(20, np.isfinite(np.fmax(first, second)).sum() / 2):
        return None
    first, second = first[both], second[both]
    # Two images that are named after one year may be of any two times in it.
    allowed = 0 if is_yearly(one.name) else 0.5 * min(first.std(), second.std())
    return bool(np.median(np.abs(first - second)) > allowed)


def _on_commonest_grid(images: Sequence[Image], name: str) -> Image:
    """An image on the grid that most have, or on the finest of those that are as common."""
    counts = Counter(image.grid for image in images)
    grid, most = counts.most_common(1)[0]
    tied = [other for other in counts if counts[other] == most and other.crs == grid.crs]
    grid = min(tied, key=lambda other: other.pixel_area)
    owner = next(image for image in images if image.grid == grid)
    if others := sum(not same_grid(image.grid, grid) for image in images):
        tell("dates-regridded", name, count=others, owner=owner.name)
    return owner


def _widened(owner: Image, images: Sequence[Image], name: str) -> Image:
    """The image on a grid that also holds the neighbouring tiles, if they have enough dates."""
    grid, beyond = owner.grid, []
    for image in images:
        if image.grid != grid and is_located(image.grid) and is_located(grid):
            window = outline(image.grid, grid)
            if math.prod(window.clip(grid.window).shape) < _INSIDE * math.prod(window.shape):
                beyond.append(window)
    if len(beyond) < FEWEST_DATES:
        if beyond:
            tell("dates-cut", name, count=len(beyond), least=FEWEST_DATES, owner=owner.name)
        return owner
    tell("dates-widened", name, count=len(beyond), owner=owner.name)
    return onto(owner, grid_round(grid, [grid.window, *beyond], name), name, quiet=True)
