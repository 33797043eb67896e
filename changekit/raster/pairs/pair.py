"""Two dates on one grid, with one set of gaps."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, Unpack

import numpy as np
import xarray as xr

from changekit.errors import InputError
from changekit.feedback import tell, warn
from changekit.parallel import Item, Result, in_threads
from changekit.raster.align import footprint, is_located
from changekit.raster.coordinates import spatial_coords
from changekit.raster.grid import Grid, Window
from changekit.raster.images.bands import Choice, Names, match_dates, match_model, parse_bands
from changekit.raster.images.image import Image
from changekit.raster.images.sampling import SIZE, TILES, pixels_of, sample_image, sample_tiles
from changekit.raster.images.sources import open_source
from changekit.raster.images.units import (
    InLinearUnits,
    check_decibels,
    declared_decibels,
    find_decibels,
    parse_units,
)
from changekit.raster.images.values import parse_nodata
from changekit.raster.images.warp import placement, translated
from changekit.raster.pairs.fill import warn_of_fill
from changekit.raster.pairs.masks import Masked, open_masks
from changekit.raster.pairs.shift import estimate_shift, plainly_aligned, search_shift


class Reading(TypedDict, total=False):
    """How to read a pair. Each key is also an option of the command line."""

    #: Numbers (from 1) or names, as a list or as in ``"red,nir"``.
    bands: Choice | None
    #: One mask or a list. A path may end in its kind, as in ``"clouds.tif:scl"``.
    mask: Any
    #: Also hide all within so many pixels of what the masks hide.
    mask_buffer: int
    #: The stored value that marks missing pixels, or ``"none"``.
    nodata: float | str | None
    #: ``"linear"`` or ``"db"``.
    units: str | None
    #: Measure the shift between the dates, and move AFTER to undo it.
    coregister: bool


@dataclass(frozen=True, eq=False)
class Pair:
    """BEFORE and AFTER, both on BEFORE's grid."""

    before: Image
    after: Image
    #: The part of the grid that AFTER covers.
    overlap: Window
    #: The row and column coordinates of BEFORE, if it was an xarray object.
    coords: dict[Hashable, xr.Variable] | None = None
    #: The bands that the user picked, who then answers for their order.
    chosen: tuple[str, ...] = ()
    #: For each date, whether it was converted from decibels.
    decibels: tuple[bool, bool] = (False, False)
    _samples: dict[tuple[int, int], list] = field(default_factory=dict, init=False, repr=False)

    @property
    def grid(self) -> Grid:
        return self.before.grid

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.before.files + self.after.files))

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Both dates as float32 (band, y, x), NaN in every band wherever any is missing."""
        before, after = self.before.read(window), self.after.read(window)
        share_gaps(before, after)
        return before, after

    def each(self, job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` for jobs that read: in threads, unless dask arrays bring threads of their own."""
        direct = self.before.lazy is None and self.after.lazy is None
        return in_threads(job, items) if direct else map(job, items)

    def sample(self, tiles: int = TILES, size: int = SIZE) -> list[tuple[np.ndarray, np.ndarray]]:
        """Reads spread over the valid scene, or a small scene whole. Do not write to them."""
        if (tiles, size) not in self._samples:
            small = math.prod(self.grid.shape) <= tiles * size**2
            area = self.grid.window if small else self.overlap
            bands = max(self.before.count, self.after.count)
            self._samples[tiles, size] = sample_tiles(
                self.read, area, bands, tiles, size, self.each
            )
        return self._samples[tiles, size]

    def choosing(self, numbers: tuple[str, ...]) -> "Pair":
        """The pair with these bands, numbered from 1, unless the user chose or it has too few."""
        positions = [int(number) - 1 for number in numbers]
        counts = {self.before.count, self.after.count}
        if self.chosen or max(positions) >= min(counts):
            return self
        before, after = self.before.select(positions), self.after.select(positions)
        if before is self.before and after is self.after:
            return self
        # A file with just as many bands may have been put in the model's order already.
        say = warn if len(positions) in counts else tell
        say(f"As in training, the bands {','.join(numbers)} are used. Pass --bands for others.")
        return replace(self, before=before, after=after, chosen=numbers)

    def matching(self, before_names: Names, after_names: Names) -> "Pair":
        """The pair with the bands that a model was trained on, in its order."""
        before = match_model(self.before, before_names, chosen=bool(self.chosen))
        after = match_model(self.after, after_names, chosen=bool(self.chosen))
        if before is self.before and after is self.after:
            return self
        return replace(self, before=before, after=after)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_samples": {}}  # workers have no use for the sample


def share_gaps(before: np.ndarray, after: np.ndarray) -> None:
    """Put NaN in every band of both dates wherever any band of either has it, in place."""
    # A minimum is NaN if any value is, and is the quickest way to find that none is.
    gappy = [date for date in (before, after) if date.size and np.isnan(date.min())]
    if gappy:
        gaps = np.logical_or.reduce([np.isnan(date).any(axis=0) for date in gappy])
        np.copyto(before, np.nan, where=gaps)
        np.copyto(after, np.nan, where=gaps)


def open_pair(before: Any, after: Any = None, **reading: Unpack[Reading]) -> Pair:
    """Open two dates lazily, and check all that can be seen from a sample of them."""
    if unknown := set(reading) - set(Reading.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if isinstance(before, Pair):
        if after is not None:
            raise InputError("A pair stands for both dates. Give what follows by name: labels=...")
        if reading:
            raise InputError(f"The pair is already open. Give {min(reading)}= to open_pair.")
        return before
    if after is None:
        raise InputError("There is no AFTER image. Give two dates.")
    units, nodata = parse_units(reading.get("units")), parse_nodata(reading.get("nodata"))
    bands = parse_bands(reading.get("bands"))
    first = open_source(before, bands=bands, nodata=nodata, role="BEFORE")
    second = open_source(after, bands=bands, nodata=nodata, role="AFTER", like=first.band_names)
    dates = match_dates(first, second)
    place = placement(second, first.grid, first.name)
    masks = open_masks(reading.get("mask"), first, reading.get("mask_buffer", 0))
    both_located = is_located(first.grid) and is_located(second.grid)
    overlap = footprint(second.grid, first.grid) if both_located else first.grid.window

    def assemble(decibels: Sequence[Sequence[bool]]) -> Pair:
        images = [InLinearUnits(dates[0], decibels[0]), place(InLinearUnits(dates[1], decibels[1]))]
        a, b = [Masked(image, masks) for image in images] if masks else images
        converted = any(decibels[0]), any(decibels[1])
        return Pair(a, b, overlap, spatial_coords(before), tuple(bands or ()), converted)

    if units == "db":
        for date in dates:
            check_decibels(date, sample_image(date, tiles=4))
    declared = [declared_decibels(date, units) for date in dates]
    pair = assemble(declared)
    tiles = list(zip(*_require_data(pair, dates), strict=True))
    for date, sampled, converted in zip(dates, tiles, declared, strict=True):
        if nodata is None:
            warn_of_fill(date, sampled, converted)
    decibels = find_decibels(dates, [pixels_of(sampled, most=20_000) for sampled in tiles], units)
    if decibels != declared:
        pair = assemble(decibels)
    return _registered(pair, correct=reading.get("coregister", False))


def _require_data(pair: Pair, dates: Sequence[Image]) -> list[tuple[np.ndarray, np.ndarray]]:
    if sample := pair.sample():
        return sample
    for date in dates:
        if np.isnan(sample_image(date)).any(axis=0).all():
            raise InputError(
                f"{date.name} has no valid pixels: all are nodata. Check the image, and --nodata."
            )
    raise InputError(
        f"The valid pixels of {dates[0].name} and {dates[1].name} do not overlap. "
        "Check their extents, their nodata and any masks."
    )


def _registered(pair: Pair, *, correct: bool) -> Pair:
    if not correct and plainly_aligned(pair.sample()):
        return pair
    shift = (search_shift if correct else estimate_shift)(pair.sample())
    before, after = pair.before.name, pair.after.name
    if not correct:
        if shift and shift.exceeds_a_pixel:
            warn(
                f"{after} is shifted {shift} from {before}, so edges will show as change. "
                "Pass --coregister to correct it."
            )
    elif not shift:
        warn(f"{after} is not coregistered: no one offset from {before} fits the whole scene.")
    elif shift.length < 0.15:  # resampling would blur more than it mends
        tell(f"{after} already lines up with {before}.")
    else:
        tell(f"{after} is shifted {shift} from {before}, and is moved back.")
        return replace(pair, after=translated(pair.after, shift.rows, shift.columns))
    return pair
