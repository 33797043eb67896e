"""Find the acquisitions in whatever a user calls a date, and open dates as images.

Every image that is mapped comes through `open_parts` and `join`, whether it is one of a pair or of
a series.
"""

import datetime
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.area import part_of
from changekit.imagery.band_roles import measured_bands
from changekit.imagery.bands import check_band_count, find_bands
from changekit.imagery.dates import day_in_name
from changekit.imagery.image import Image
from changekit.imagery.matching import match_bands
from changekit.imagery.views import Composite, Mosaic, Stack
from changekit.io.acquisition import Acquisition
from changekit.io.arrangement import arrange
from changekit.io.clouds import cloud_band, cloud_masks, hide
from changekit.io.products.records import Granule
from changekit.io.readers import read_bands
from changekit.io.request import Request
from changekit.io.settling import settled_parts
from changekit.io.warp import on_finest_grid, onto
from changekit.support.grid import Grid, Window, align
from changekit.support.paths import display_name, is_file, is_pattern, paths_in

MAX_PARTS = 1000
#: Images that fill less of the box round them are separate places, not a mosaic.
MIN_COVER = 0.02

#: The user's masks of each day, on any grids.
DatedMasks = Mapping[datetime.date | None, Sequence[Image]]


class Date(NamedTuple):
    """The passes that are read as one image. Several make a composite."""

    name: str
    passes: Sequence[Acquisition]
    request: Request


def open_source(source: Any, **options: Any) -> Image:
    """The declared values of one date. ``options`` are those of `Request`."""
    date = find_date(source, Request(**options))
    return join(date, *open_parts([date], {}))


def find_date(source: Any, request: Request) -> Date:
    """The passes in a source. Only the headers of its files are read."""
    is_text = isinstance(source, str | os.PathLike)
    name = display_name(source) if is_text else request.role
    if passes := _passes_of_products(source, request):
        products = [granule.name for one in passes for granule in one.parts]
        return Date(name if is_text else listed(products, 1), passes, request)
    paths = paths_in(source)
    if len(paths) < 2:
        return Date(name, [Acquisition(name, (source,))], request)
    name = name if is_text else listed(map(display_name, paths), 1)
    _check_part_count(name, len(paths))
    pattern = is_text and is_pattern(os.fspath(source), paths)
    bands = []
    for path in paths:  # a list may hold a product among other bands
        is_product = not pattern and _passes_of_products(path, request)
        bands.append([open_source(path)] if is_product else read_bands(path, request))
    return Date(name, arrange(name, bands, request, pattern=pattern), request)


def open_parts(dates: Sequence[Date], masks: DatedMasks) -> list[list[Image]]:
    """For each date, the parts of all its passes: without their clouds, and fit to be joined."""
    opened = [_open_parts(dates[0], dates[0].request)]
    like = opened[0][0][0].band_names
    opened += [_open_parts(date, replace(date.request, like=like)) for date in dates[1:]]
    bands = [band for parts in opened for _, band in parts]
    clouds = iter(cloud_masks(bands, dates[0].request))
    found = []
    for date, parts in zip(dates, opened, strict=True):
        owners = [one for one in date.passes for _ in one.parts]
        images = []
        for one, (image, _) in zip(owners, parts, strict=True):
            of_day = masks.get(one.day or day_in_name(one.name), ()) if masks else ()
            own = [mask for mask in of_day if len(one.parts) == 1 or _covers(mask, image)]
            image = hide(image, next(clouds) + own, date.request.mask_buffer)
            image.dates = (one.day,) if one.day else image.dates
            image.orbit = one.orbit or image.orbit
            images.append(image)
        found.append(_agreed(date, images))
    return found


def join(date: Date, parts: Sequence[Image], *, quiet: bool = False) -> Image:
    """The composite of a date's passes, each the mosaic of its parts, on a grid that holds all."""
    if len(parts) == 1:
        return parts[0]
    if not quiet:
        _tell_of_joining(date, parts)
    grid, images, mosaics = _grid_of_all(parts, date.name), iter(parts), []
    for one in date.passes:
        own = [next(images) for _ in one.parts]
        codes = date.request.codes
        placed = [onto(part, grid, date.name, categories=codes, quiet=True) for part in own]
        # Resampling reaches a little past the outline that a few projected points give.
        windows = [align.footprint(part.grid, grid).grow(2) for part in own]
        mosaics.append(Mosaic(placed, windows))
    footprints = [_round(mosaic.footprints) for mosaic in mosaics]
    joined = Composite(mosaics, footprints) if len(mosaics) > 1 else mosaics[0]
    joined.name = date.name
    return joined


def grid_round(base: Grid, windows: Sequence[Window], name: str) -> Grid:
    """The pixels of ``base``, over all these windows of it."""
    box = _round(windows)
    if sum(math.prod(window.shape) for window in windows) < MIN_COVER * math.prod(box.shape):
        raise InputError("parts-far-apart", name, count=len(windows))
    return part_of(base, box)


def _covers(mask: Image, image: Image) -> bool:
    """Each tile of a pass may have a mask of its own."""
    located = align.is_located(mask.grid) and align.is_located(image.grid)
    return not located or 0 not in align.footprint(mask.grid, image.grid).shape


def _agreed(date: Date, parts: list[Image]) -> list[Image]:
    """The parts with the same bands and units. Products declare theirs, and arrays share them."""
    if len(parts) == 1:
        return parts
    is_product = isinstance(date.passes[0].parts[0], Granule)
    sampled = not (is_product or date.request.codes or parts[0].lazy is not None)
    parts = match_bands(parts, alike=True)
    return settled_parts(parts, date.request, one_pass=len(date.passes) == 1, sampled=sampled)


def _open_parts(date: Date, request: Request) -> list[tuple[Image, Image | None]]:
    """Each part with the chosen bands, and the band that marks its clouds."""
    sources = [part for one in date.passes for part in one.parts]
    _check_part_count(date.name, len(sources))
    if isinstance(sources[0], Granule):
        from changekit.io.products.opening import open_granules

        return [(image, None) for image in open_granules(date.name, sources, request)]
    keeps_band = request.codes or (request.auxiliary and len(date.passes) == 1)
    parts = []
    for source in sources:
        images = read_bands(source, request)
        codes = cloud_band(images) if request.own_masks and not keeps_band else None
        image = images[0]
        if len(images) > 1:
            image = Stack(*images)
            files = listed([one.name for one in images], 1)
            image.name = date.name if len(sources) == 1 else files
        parts.append((_with_chosen_bands(image, request, quiet=bool(codes)), codes))
        request = replace(request, quiet=True)  # what there is to say of the bands is said once
    return parts


def _with_chosen_bands(image: Image, request: Request, *, quiet: bool) -> Image:
    if request.bands:
        positions, names = find_bands(image.name, image.band_names, request.bands, request.like)
        image = image.select(positions).renamed(names)
    elif image.has_times and not request.codes and image.count != len(request.trained_on):
        raise InputError("bands-are-times", image.name)
    elif request.codes or request.auxiliary:
        image = image.select([at for at, band in enumerate(image.bands) if not band.optional])
    else:
        image = image.select(
            measured_bands(image, request.trained_on, quiet=quiet or request.quiet)
        )
    check_band_count(image)
    for part in image.sources if isinstance(image, Stack) else (image,):
        if part.grid.transform.is_degenerate:
            raise InputError("pixel-size-zero", part.name)
        if part.files and part.lazy is None:
            part.read_last_pixel()
    # Only now, so that files that are not used may lie anywhere.
    return on_finest_grid(image, quiet=request.quiet) if isinstance(image, Stack) else image


def _tell_of_joining(date: Date, parts: Sequence[Image]) -> None:
    if len(date.passes) > 1:
        days = listed(sorted({day for part in parts for day in part.dates}), 6)
        tell("composite-read", date.name, count=len(date.passes), days=days or "undated")
    else:
        tell("mosaic-read", date.name, count=len(parts))
    orbits = {part.orbit for part in parts if part.orbit}
    if len(orbits) > 1:
        warn("orbits-mixed", date.name, orbits=listed(sorted(orbits)))


def _grid_of_all(images: Sequence[Image], name: str) -> Grid:
    """The pixels of the finest image in the commonest CRS, extended over all the others."""
    if unplaced := [image for image in images if not align.is_located(image.grid)]:
        if len({image.grid.shape for image in images}) > 1:
            raise InputError("part-unplaced", unplaced[0].name, mosaic=name)
        return images[0].grid
    crs = Counter(image.grid.crs for image in images).most_common(1)[0][0]
    grids = [image.grid for image in images if image.grid.crs == crs]
    base = min(grids, key=lambda grid: float(f"{grid.pixel_area:.4g}"))
    return grid_round(base, [align.outline(one.grid, base) for one in images], name)


def _round(windows: Sequence[Window]) -> Window:
    edges = np.array(windows)
    return Window(*edges[:, :2].min(axis=0).tolist(), *edges[:, 2:].max(axis=0).tolist())


def _passes_of_products(source: Any, request: Request) -> list[Acquisition]:
    if request.codes or not _may_be_product(source):
        return []
    from changekit.io.passes import split_passes

    return split_passes(source, request)


def _may_be_product(source: Any) -> bool:
    """Plain images and arrays are read without importing any of the machinery."""
    if isinstance(source, list | tuple):
        return all(map(_may_be_product, source))
    if isinstance(source, str | os.PathLike):
        plain = re.search(r"\.(tiff?|jp2|vrt|png|jpe?g|nc|img)$", os.fspath(source), re.I)
        return not (plain and is_file(source))
    return isinstance(source, dict) or type(source).__module__.startswith("pystac")


def _check_part_count(name: str, count: int) -> None:
    if count > MAX_PARTS:
        raise InputError("too-many-parts", name, count=count, limit=MAX_PARTS)
