"""How many points each stratum of a sample gets. Strata are numbered as in `Strata`."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from changekit.maps.assessment.estimates import reach
from changekit.support.runs import allocate

#: The fewest points that a zone is given.
ZONE_POINTS = 30
_ENOUGH_FOR_A_RARE_CLASS = 100
_FEWEST_FOR_A_TARGET = 10
#: A zone counts as having at least this part of the whole map's share of change.
_LEAST_CHANGE = 0.2

Counts = dict[int, int]


def allocate_points(n: int, pixels: Mapping[int, int]) -> Counts:
    """Most points go to the large strata, where the change that the map missed is hiding."""
    least = min(n // (2 * len(pixels)), _ENOUGH_FOR_A_RARE_CLASS)
    return allocate(n, pixels, max(least, 2))


def by_zone(pixels: Mapping[int, int]) -> dict[int, Counts]:
    zones: dict[int, Counts] = defaultdict(dict)
    for stratum, count in pixels.items():
        zones[stratum // 256][stratum] = count
    return zones


def fewest_points(pixels: Mapping[int, int]) -> Counts:
    """For each zone: two for each of its classes, and enough for an interval of its own."""
    return {
        zone: min(max(2 * len(own), ZONE_POINTS if zone else 0), sum(own.values()))
        for zone, own in by_zone(pixels).items()
    }


def share_points(n: int, pixels: Mapping[int, int]) -> Counts:
    """Each zone gets its fewest. Of the rest, half is shared evenly and half by size."""
    zones, points = by_zone(pixels), fewest_points(pixels)
    room = {zone: sum(own.values()) - points[zone] for zone, own in zones.items()}
    rest = n - sum(points.values())
    even = rest // (2 * max(len(zones.keys() - {0}), 1))
    evenly = {zone: min(even, room[zone]) if zone else 0 for zone in zones}
    room = {zone: room[zone] - evenly[zone] for zone in zones}
    by_size = allocate(rest - sum(evenly.values()), room, 0)
    quotas: Counts = {}
    for zone, own in zones.items():
        quotas |= allocate_points(points[zone] + evenly[zone] + by_size[zone], own)
    return quotas


def points_for_error(
    error: float, precision: float, recall: float, pixels: Mapping[int, int]
) -> Counts:
    """Enough for the interval of each zone's area of change to reach ``error`` of it either way.

    The map is taken to have this precision and recall everywhere. Points are shared by Neyman's
    rule, in proportion to a stratum's size times its standard deviation.
    """
    change_share = sum(n for stratum, n in pixels.items() if stratum % 256) / sum(pixels.values())
    zones, quotas = by_zone(pixels), Counts()
    for zone, own in zones.items():
        sizes, changed = np.array(list(own.values())), np.array(list(own)) % 256 > 0
        mapped = max(sizes[changed].sum(), _LEAST_CHANGE * change_share * sizes.sum())
        true = mapped * precision / recall
        missed_share = min(true * (1 - recall) / max(sizes[~changed].sum(), 1), 0.5)
        shares = np.where(changed, precision, missed_share)
        # Ground in no zone needs only enough not to spoil the figure of the whole map.
        whole = change_share * sum(pixels.values()) * precision / recall
        wanted = error * (true if zone or len(zones) == 1 else math.sqrt(true * whole))
        fewest = max(_FEWEST_FOR_A_TARGET, -(-ZONE_POINTS // len(own)))
        quotas |= zip(own, _enough(sizes, shares, wanted, fewest).tolist(), strict=True)
    return quotas


def _enough(sizes: np.ndarray, shares: np.ndarray, wanted: float, fewest: int) -> np.ndarray:
    """The points with which the interval is expected to be twice ``wanted`` wide."""
    spreads = sizes * np.sqrt(np.maximum(shares * (1 - shares), 1e-4))
    total = 1.0
    while True:
        counts = np.minimum(np.maximum(np.ceil(total * spreads / spreads.sum()), fewest), sizes)
        open_sizes = sizes * (counts < sizes)
        width = sum(np.linalg.norm(open_sizes * reach(p, counts)) for p in (shares, 1 - shares))
        if width <= 2 * wanted:
            return counts.astype(int)
        total *= 1.02
