"""The pixels and ground area of each class of a map, in zones that may overlap."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from changekit.engine.workers import walk
from changekit.errors import InputError, require_choice
from changekit.labels.layer import ClassLayer
from changekit.maps.patches import run_areas
from changekit.support.grid import Window
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, AreaTally, pixel_areas
from changekit.support.runs import find_runs

if TYPE_CHECKING:
    from changekit.io.vectors.scanlines import Scanlines

_BLOCK = 512, 2048
#: What a YYYYMMDD is divided by.
PERIODS = {"day": 1, "month": 100, "year": 10_000, "all": 10**8}
_MOST_PERIODS = 2400


class Key(NamedTuple):
    """What pixels are counted by. Only in a map of dates does change have the last two."""

    code: int
    #: As YYYYMM or YYYY.
    period: int = 0
    confirmed: bool = False

    @classmethod
    def unpack(cls, key: int) -> "Key":
        return cls(key & 255, key >> 9, bool(key & 256))


#: The pixels and the hectares of each zone, as two rows. With no CRS the hectares mean nothing.
Totals = dict[Key, np.ndarray]


def period_of(layer: ClassLayer, by: str | None, known: Sequence[str]) -> str | None:
    """The user's choice of period, by default a month. It is None for a map with no dates."""
    require_choice("period", "month" if by is None else by, known)
    if by and not layer.series:
        raise InputError("period-needs-dates", layer.name)
    return by or ("month" if layer.series else None)


def read_keys(layer: ClassLayer, by: str | None, window: Window) -> np.ndarray:
    """Each pixel's `Key` as one number."""
    codes = layer.read(window)
    if not (by and layer.series):
        return codes
    dates, band = layer.series.read_dates(window).clip(0), layer.series.confirmed
    confirmed = (dates > 0) & (band.read(window)[0] == 1 if band else True)
    return dates // PERIODS[by] << 9 | confirmed << 8 | codes


def period_names(layer: ClassLayer, keys: Iterable[Key], by: str) -> dict[int, str]:
    """Each month or year of a map of dates, in order, with those in which nothing changed."""
    assert layer.series
    found = {key.period for key in keys if key.period}
    searched = {int(f"{day:%Y%m%d}") // PERIODS[by] for day in layer.series.period}
    ends = found | searched or {0}
    between = range(max(min(ends), 1), max(ends) + 1)[: 9 * _MOST_PERIODS]
    if by == "year":
        names = {year: str(year) for year in between}
    else:
        names = {m: f"{m // 100}-{m % 100:02}" for m in between if 1 <= m % 100 <= 12}
    if len(names) > _MOST_PERIODS or not found.issubset(names):
        raise InputError("damaged-dates", layer.name)
    return names


def add_up(
    layer: ClassLayer, by: str | None, zones: "Scanlines | None" = None, count: int = 1
) -> Totals:
    """Read the blocks that any of ``count`` zones touches, once each. With none, the whole map."""
    bands = zones.bands() if zones else [layer.grid.window]
    windows = [window for band in bands for window in band.tiles(*_BLOCK)]
    job = partial(_in_zones, layer, zones, by) if zones else partial(_in_block, layer, by)
    totals: Totals = defaultdict(lambda: np.zeros((2, count)))
    for touched, found in walk(job, windows, "Adding up"):
        for key, sums in found.items():
            totals[key][:, touched] += sums
    return {key: sums / [[1], [SQUARE_METRES_PER_HECTARE]] for key, sums in totals.items()}


def totals_of(tally: AreaTally) -> Totals:
    """What `add_up` would find in the class map of this tally."""
    sums = tally.totals / [[1], [SQUARE_METRES_PER_HECTARE]]
    return {Key(code): sums[:, [code]] for code in tally.pixels}


def _in_block(layer: ClassLayer, by: str | None, window: Window) -> tuple[Any, Totals]:
    runs = find_runs(window, read_keys(layer, by, window), background=-1)
    keys, positions = np.unique(runs.classes, return_inverse=True)
    sizes = runs.stops - runs.starts, run_areas(layer.grid, window, runs)
    sums = np.transpose([np.bincount(positions, size) for size in sizes])
    return 0, dict(zip(map(Key.unpack, keys.tolist()), sums, strict=True))


def _in_zones(
    layer: ClassLayer, zones: "Scanlines", by: str | None, window: Window
) -> tuple[np.ndarray, Totals]:
    """A span's total is the difference of two running sums, so overlaps cost no further reading."""
    rows, starts, stops, owners = spans = zones.spans(window)
    if not len(rows):
        return owners, {}
    window = spans.box()
    keys = read_keys(layer, by, window)
    runs, width = find_runs(window, keys, background=-1), window.shape[1]
    edges = np.append(0, np.cumsum(runs.stops - runs.starts))
    ends = np.array([starts, stops]) + (rows - window.top) * width - window.left
    run = np.searchsorted(edges[:-1], ends, side="right") - 1

    ground = np.zeros(keys.size + 1)
    if (areas := pixel_areas(layer.grid, window)) is not None:
        np.cumsum(areas, out=ground[1:])  # exact, as all sums of these areas are
    # In pixels and in square metres: each whole run, and the part of a run before a span's end.
    measures = (
        (np.diff(edges), ends - edges[run]),
        (np.diff(ground[edges]), ground[ends] - ground[edges[run]]),
    )
    touched, zone = np.unique(owners, return_inverse=True)
    found = {}
    for key in np.unique(runs.classes).tolist():
        own, sums = runs.classes == key, []
        for whole, part in measures:
            first, last = np.append(0, np.cumsum(whole * own))[run] + part * own[run]
            sums.append(np.bincount(zone, last - first))
        found[Key.unpack(key)] = np.array(sums)
    return touched, found
