"""Open what the user gives as --mask: a raster with its band and rule, or polygons."""

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.bands import band_list
from changekit.imagery.cube import FEWEST_DATES
from changekit.imagery.dates import date_of_each, day_in_name, days_in_name
from changekit.imagery.image import Image
from changekit.imagery.mask_kinds import (
    FORMS,
    KINDS,
    MaskKind,
    kind_of_bands,
    kinds_named,
    recognise,
)
from changekit.imagery.sampling import pixels_of, sample_image, sample_tiles
from changekit.io.acquisition import Acquisition
from changekit.io.dataset import open_dataset
from changekit.io.request import Request
from changekit.io.sources import Date, DatedMasks, open_source
from changekit.io.vectors.layers import is_vector
from changekit.io.warp import onto
from changekit.support.grid import Window
from changekit.support.paths import display_name, expand, is_file, local_part

_NUMBERS = r"\d{1,5}(?:-\d{1,5})?(?:,\d{1,5}(?:-\d{1,5})?)*"
_OPTION = re.compile(rf"(.+):(band=[^:]+|{'|'.join(KINDS)}|(?:bits?=)?{_NUMBERS})", re.I | re.S)


def open_masks(sources: Sequence[Any], image: Image, area: Window | None = None) -> list[Image]:
    """The masks on the grid of ``image``. With an ``area``, the user is told how much is hidden."""
    masks = []
    for source in sources:
        if _is_polygons(source):
            masks.append(_polygons(source, image, quiet=not area))
            continue
        codes, kind = _read_codes(source)
        masks.append(onto(kind.of(codes), image.grid, image.name, categories=True, quiet=not area))
        if area:
            _report(masks[-1], kind, area)
    return masks


def split_masks(dates: Sequence[Date], *, of_pair: bool) -> tuple[DatedMasks, list[Any]]:
    """The user's masks of each day, and the sources of the others, which hide all dates.

    In a pair, only a pattern of several days is taken as dated.
    """
    given = dates[0].request.masks
    days = {one.day or day_in_name(one.name) for date in dates for one in date.passes}
    fixed, dated = [], defaultdict[datetime.date | None, list](list)
    for source in given:
        is_text = isinstance(source, str | os.PathLike)
        may_be_dated = not of_pair or (is_text and _is_of_several_days(os.fspath(source)))
        own = _with_days(source, len(given)) if may_be_dated else []
        for one in own:
            dated[one.day] += one.parts
        if not own:
            fixed.append(source)
            if is_text and not of_pair and day_in_name(Path(source).name) in days:
                warn("mask-of-one-date", display_name(source))
    if dated and days.isdisjoint(dated):
        raise InputError("masks-of-other-dates", days=listed(sorted(map(str, dated)), 3))
    if dated and (bare := days - set(dated)):
        warn("dates-without-masks", days=listed(sorted(map(str, bare)), 4))
    codes = {day: map(_read_codes, dated[day]) for day in days & set(dated)}
    return {day: [kind.of(one) for one, kind in own] for day, own in codes.items()}, fixed


def without_kind(text: str) -> str:
    """The pattern of ``*.tif:scl`` or ``*.tif:band=7:2,3``."""
    return re.sub(r"(:[^./\\:]+)+$", "", text)


def _is_of_several_days(text: str) -> bool:
    return len({days_in_name(path) for path in expand(without_kind(text))} - {()}) > 1


def _with_days(source: Any, count: int) -> list[Acquisition]:
    """The dated masks in one of the ``count`` that were given."""
    from changekit.io import stacks  # a pair seldom needs it, and starts sooner without

    if not isinstance(source, str | os.PathLike):
        over_time = getattr(source, "ndim", 0) == 3 and hasattr(source, "dims") and len(source) > 1
        return stacks.split_dates(source, Request(codes=True)) if over_time else []
    text = os.fspath(source)
    pattern = without_kind(text)
    paths, kind = expand(pattern), text[len(pattern) :]
    if len(paths) == 1 and not is_vector(paths[0]):
        if Path(pattern).is_dir() and Path(pattern).suffix.lower() != ".zarr":
            paths = stacks.rasters_in(pattern)
        elif not kind and (within := stacks.dates_within(paths[0])):
            return within
    if len(paths) == 1:  # one alone, as forest_2020-01-01.tif, is for all dates
        day = day_in_name(paths[0]) if count >= FEWEST_DATES else None
        return [Acquisition(text, (paths[0] + kind,), day)] if day else []
    if bare := next((path for path in paths if not days_in_name(path, coarse=True)), None):
        raise InputError("mask-undated", display_name(bare))
    days = date_of_each([display_name(path) for path in paths])
    return [Acquisition(path, (path + kind,), day) for day, path in zip(days, paths, strict=True)]


def _read_codes(source: Any) -> tuple[Image, MaskKind]:
    source, band, kind = _split(source)
    bands = [band] if band else None
    codes = open_source(source, role="the mask", codes=True, bands=bands)
    if codes.count > 1 and not (kind and kind.bands > 1):
        named = [at for at, name in enumerate(codes.band_names) if _is_named(name, kind)]
        if len(named) == 1:
            codes = codes.select(named)
        elif kind is None and kind_of_bands(codes):
            kind = kind_of_bands(codes)
        else:
            names = band_list(codes.band_names)
            raise InputError("mask-has-bands", codes.name, count=codes.count, bands=names)
    kind = kind or recognise(codes, sample_image(codes))
    if codes.count < kind.bands:
        raise InputError("mask-lacks-bands", codes.name, kind=kind.description, forms=FORMS)
    return codes, kind


def _is_polygons(source: Any) -> bool:
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".gpkg"):
        with suppress(InputError), open_dataset(source):  # it may hold a raster instead
            return False
    return is_vector(source)


def _polygons(source: Any, image: Image, *, quiet: bool) -> Image:
    from changekit.io.vectors.regions import Region

    region = Region(source, image.grid)
    if 0 in region.window.shape:
        warn("mask-elsewhere", region.name, image=image.name)
    elif not quiet:
        tell("mask-of-polygons", region.name)
    return region


def _is_named(band: str | None, kind: MaskKind | None) -> bool:
    return any(kind in (None, KINDS[name]) for name in kinds_named(band))


def _report(mask: Image, kind: MaskKind, area: Window) -> None:
    tiles = [tile for (tile,) in sample_tiles(lambda window: (mask.read(window),), area, 1)]
    share = np.nanmean(pixels_of(tiles)) if tiles else 0.0
    if share == 1 and sum(tile.size for tile in tiles) == np.prod(area.shape):
        raise InputError("mask-hides-all", mask.name, kind=kind.description, forms=FORMS)
    may_be_inverted = share > 0.5 and not (kind.values or kind.bits or kind.bands > 1)
    code = "mask-hides-most" if may_be_inverted else "mask-read"
    tell(code, mask.name, kind=kind.description, share=share)


def _split(source: Any) -> tuple[Any, str | None, MaskKind | None]:
    """The source, the band and the kind in ``FILE:band=2:scl`` and the like."""
    band = kind = None
    if not isinstance(source, str | os.PathLike):
        return source, band, kind
    name = os.fspath(source)
    while not is_file(name) and (match := _OPTION.fullmatch(name)):
        parts = local_part(match[1])
        if parts and re.match("netcdf|hdf|zarr", parts[0], re.I) and ":" not in parts[2]:
            break  # the variable of NETCDF:a.nc:SCL
        name, word = match[1], match[2].lower()
        if word.startswith("band="):
            band = match[2].partition("=")[2]
        elif kind:
            raise InputError("mask-two-rules", name)
        else:
            kind = KINDS.get(word) or _stated(word)
    path, _, word = name.rpartition(":")
    if is_file(path) and not is_file(name):
        raise InputError("mask-kind-unknown", path, kind=word, forms=FORMS)
    return name, band, kind


def _stated(word: str) -> MaskKind:
    """Values or bits, as in ``2,4``, ``40-100`` or ``bits=0-3``."""
    bits, _, text = word.rpartition("=")
    spans = [sorted(map(int, span.split("-"))) for span in text.split(",")]
    numbers = sorted({number for span in spans for number in range(span[0], span[-1] + 1)})
    if not bits:
        return MaskKind(f"a mask of the values {text}", values=tuple(numbers), of_clouds=False)
    if numbers[-1] > 23:  # values are read as float32
        raise InputError("mask-bits", text)
    return MaskKind(f"a mask of the bits {text}", bits=sum(1 << number for number in numbers))
