"""The passes among the Items of a search, how much of an area each shows, and which suit a map."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, time

import numpy as np
import pyproj
import shapely
from rasterio.io import DatasetReader

from changekit.engine.workers import in_threads
from changekit.errors import InputError
from changekit.io.acquisition import Acquisition, into_passes
from changekit.io.dataset import read_asset
from changekit.io.stac.api import footprint
from changekit.io.stac.documents import Item
from changekit.io.stac.items import cloud_of, day_of, granule_of, orbit_of, time_of
from changekit.support.grid import apply_affine

_POINTS, _MOST_CANDIDATES = 20_000, 1_000_000
#: A mask is read at no more than this size, so that a server sends only an overview.
_MASK_SIDE = 256

#: A pass or an orbit is as good as the best if it shows this share of the area less.
_NEARLY = 0.02
#: An optical pass is not worth fetching for less than this share of the area.
_LEAST_GAIN = 0.002
#: The cloud masks of this many passes are read for each date, the least cloudy scenes first.
_MOST_SURVEYED = 24
#: The median of this many radar passes has little speckle left.
_MOST_RADAR = 6


class Survey:
    """Points spread evenly over an area in degrees. Shares of the area are shares of these."""

    def __init__(self, area: shapely.Geometry) -> None:
        self.area = area
        west, south, east, north = area.bounds
        step = math.sqrt(max(area.area / _POINTS, area.envelope.area / _MOST_CANDIDATES))
        across = np.arange(west + step / 2, east, step)
        down = np.arange(south + step / 2, north, step)
        lattice = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
        # Small polygons that lie far apart may hold no point of the lattice.
        centres = shapely.get_coordinates(shapely.point_on_surface(shapely.get_parts(area)))
        self.points = np.concatenate([lattice[shapely.contains_xy(area, lattice)], centres])

    def covered(self, item: Item) -> np.ndarray:
        """Which points lie in an Item's footprint."""
        return shapely.intersects_xy(footprint(item, self.area), self.points)

    def clear(self, item: Item) -> np.ndarray:
        """1 where an Item shows the ground. With no mask, the chance of it, by its cloud cover."""
        clear = self.covered(item).astype(float)
        mask = granule_of(item, "The catalogue").mask
        if not mask:
            return clear * (1 - (cloud_of(item) or 0) / 100)
        inside = clear > 0
        codes = read_asset(mask.path, lambda file: _values_at(file, self.points[inside]))
        clear[inside] = ~mask.kind.hidden(codes[: mask.kind.bands])[0] & np.isfinite(codes[0])
        return clear


@dataclass(frozen=True, eq=False, kw_only=True)
class Pass(Acquisition):
    """An acquisition whose parts are Items."""

    #: For each point of the survey, 1 if the pass shows it.
    seen: np.ndarray

    @property
    def cloud(self) -> float:
        """The mean cloud cover of its scenes, in percent."""
        return float(np.mean([cloud_of(item) or 0 for item in self.parts]))

    def less_cloud(self, survey: Survey) -> "Pass":
        """The pass, with what its cloud masks hide as not seen. This reads the masks."""
        return replace(self, seen=np.max([survey.clear(item) for item in self.parts], axis=0))


def passes_of(items: list[Item], survey: Survey) -> list[Pass]:
    """In order of time. Each is taken to see all that lies in its footprints."""
    each = [Acquisition(str(i["id"]), (i,), day_of(i), orbit_of(i), time_of(i)) for i in items]
    found = sorted(into_passes(sorted(each, key=_moment)), key=_moment)
    return [
        Pass(**vars(one), seen=np.max([survey.covered(item) for item in one.parts], axis=0))
        for one in found
    ]


def share_seen(passes: list[Pass]) -> float:
    """The share of the area that at least one of these passes shows."""
    return float(np.mean(seen_by_any(passes))) if passes else 0.0


def seen_by_any(passes: list[Pass]) -> np.ndarray:
    return 1 - np.prod([1.0 - one.seen for one in passes], axis=0)


def _moment(one: Acquisition) -> tuple[date, time, str]:
    return one.day or date.min, one.time or time.min, one.name


def _values_at(file: DatasetReader, points: np.ndarray) -> np.ndarray:
    """The (band, point) values of a raster at points in degrees, and NaN beyond its edge."""
    if not file.crs:
        raise InputError("asset-not-located", file.name)
    to_file = pyproj.Transformer.from_crs("EPSG:4326", file.crs, always_xy=True)
    columns, rows = apply_affine(~file.transform, *to_file.transform(*points.T))
    inside = (rows >= 0) & (rows < file.height) & (columns >= 0) & (columns < file.width)
    values = np.full((file.count, len(points)), np.nan)
    if inside.any():
        pixels = np.array([rows[inside], columns[inside]], int)
        start, stop = pixels.min(axis=1), pixels.max(axis=1) + 1
        shape = np.minimum(stop - start, _MASK_SIDE)
        window = (start[0], stop[0]), (start[1], stop[1])
        small = file.read(window=window, out_shape=(file.count, *shape))
        at = (pixels.T - start) * shape // (stop - start)
        values[:, inside] = small[:, at[:, 0], at[:, 1]]
    return values


def on_one_orbit(dates: list[list[Pass]], *, brief: bool) -> list[list[Pass]]:
    """For each date, the radar passes of the orbit that shows the most of the area at all dates.

    Of orbits that are as good, this takes the one with the most passes, or for a ``brief`` event
    the one that comes first at the last date, with one pass for each date. The lists are empty
    if no orbit serves all dates.
    """
    orbits: dict[tuple, list[list[Pass]]] = defaultdict(lambda: [[] for _ in dates])
    for position, passes in enumerate(dates):
        for one in passes:
            polarisations = one.parts[0]["properties"].get("sar:polarizations") or ()
            orbits[one.orbit, *sorted(polarisations)][position].append(one)
    offers = [offer for offer in orbits.values() if all(offer)]
    if not offers:
        return [[] for _ in dates]
    if brief:
        offers = [[*map(_last_whole, offer[:-1]), _first_whole(offer[-1])] for offer in offers]
    shares = [np.prod(list(map(seen_by_any, offer)), axis=0).mean() for offer in offers]
    good = [
        offer for offer, share in zip(offers, shares, strict=True) if share >= max(shares) - _NEARLY
    ]
    if brief:
        return min(good, key=lambda offer: dates[-1].index(offer[-1][0]))
    return max(good, key=lambda offer: min(map(len, offer)))


def nearest_radar(passes: list[Pass], *, latest: bool) -> list[Pass]:
    """A few passes for a composite: those that show the most, and lie nearest the other date."""
    in_turn = passes[::-1] if latest else passes
    chosen = sorted(in_turn, key=lambda one: -round(one.seen.mean() / _NEARLY))[:_MOST_RADAR]
    return [one for one in passes if one in chosen]


def clear_optical(passes: list[Pass], survey: Survey, *, just_one: bool) -> list[Pass]:
    """As few passes as it takes to see the ground, or ``just_one``: the first that is clear."""
    best_first = sorted(passes, key=lambda one: -one.seen.mean() * (100 - one.cloud))
    promising = [one for one in passes if one in best_first[:_MOST_SURVEYED]]
    passes = list(in_threads(lambda one: one.less_cloud(survey), promising))
    if just_one:
        return _first_whole(passes)
    # Of two passes that add as much, the less cloudy scene has less haze that its mask missed.
    left, chosen = sorted(passes, key=lambda one: one.cloud), list[Pass]()
    while left:
        best = max(left, key=lambda one: round(share_seen([*chosen, one]), 3))
        if chosen and share_seen([*chosen, best]) - share_seen(chosen) < _LEAST_GAIN:
            break
        chosen.append(best)
        left.remove(best)
    return [one for one in passes if one in chosen]


def _first_whole(passes: list[Pass]) -> list[Pass]:
    """The first pass that shows nearly as much as any, as a list of one."""
    most = max(one.seen.mean() for one in passes)
    return [next(one for one in passes if one.seen.mean() >= most - _NEARLY)]


def _last_whole(passes: list[Pass]) -> list[Pass]:
    return _first_whole(passes[::-1])
