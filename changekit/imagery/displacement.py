"""Measure a shift that varies across the scene, from tie points on a lattice, and undo it."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from changekit.compiled.jit import compiled
from changekit.engine.workers import walk
from changekit.imagery.image import Image, View
from changekit.imagery.pair import Pair
from changekit.imagery.registration import Shift, has_data, logarithmic, match
from changekit.support.grid import Window

#: Each pass matches patches of this side in what the last one left, so long shifts come first.
SIDES = 192, 96, 64
MOST_POINTS = 400
LEAST_POINTS = 6
#: Widths of the smoothing to choose from, in spacings of the lattice. The last gives an affine map.
WIDTHS = 0.5, 0.75, 1.0, 1.5, 2.5, 5.0, 1000.0
MOST_NODES = 64
#: In pixels. A pass must predict its points better than no correction does, by this much.
WORTHWHILE = 0.1


@dataclass(frozen=True, eq=False)
class Displacement:
    """Shifts down and to the right, (2, y, x), at nodes spread evenly from corner to corner."""

    nodes: np.ndarray
    area: Window

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The bilinear (2, row, column) shifts. Past the area, those of its edge hold."""
        shifts, area = self.nodes, self.area
        spans = (rows, area.top, area.bottom), (columns, area.left, area.right)
        for axis, (places, start, stop) in enumerate(spans, 1):
            last = self.nodes.shape[axis] - 1
            places = np.clip((places - start) / max(stop - 1 - start, 1), 0, 1) * last
            low = np.minimum(places.astype(int), last - 1)
            share = np.expand_dims(places - low, 1) if axis == 1 else places - low
            first, second = shifts.take(low, axis), shifts.take(low + 1, axis)
            shifts = first + share * (second - first)
        return shifts

    @property
    def longest(self) -> float:
        return float(np.hypot(*self.nodes).max())


class Displaced(View):
    """The source with each pixel taken from where ``displacement`` says it went."""

    def __init__(self, source: Image, displacement: Displacement) -> None:
        super().__init__(source)
        self.displacement = displacement

    def needs(self, window: Window) -> Window:
        return window.grow(math.ceil(self.displacement.longest) + 3)

    def _load(self, out: np.ndarray, window: Window) -> None:
        source = self.needs(window)
        rows, columns = np.arange(window.top, window.bottom), np.arange(window.left, window.right)
        shifts = np.ascontiguousarray(self.displacement.at(rows, columns))
        out[...] = _resample(self.sources[0].read(source), shifts, window.top - source.top)


@compiled
def _resample(values: np.ndarray, shifts: np.ndarray, margin: int) -> np.ndarray:
    """Catmull-Rom, which blurs less than bilinear, kept within the four nearest values."""
    out = np.empty((len(values), *shifts.shape[1:]), np.float32)
    weights, corner = np.empty((2, 4)), np.empty(2, np.int64)
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            for axis in range(2):
                whole = math.floor(shifts[axis, y, x])
                t = shifts[axis, y, x] - whole
                corner[axis] = margin + whole - 1
                weights[axis, 0] = -t * (1 - t) ** 2 / 2
                weights[axis, 1] = 1 + t * t * (3 * t - 5) / 2
                weights[axis, 2] = t * (1 + t * (4 - 3 * t)) / 2
                weights[axis, 3] = -t * t * (1 - t) / 2
            top, left = y + corner[0], x + corner[1]
            for band in range(len(values)):
                total, low, high = 0.0, np.inf, -np.inf
                for down in range(4):
                    for across in range(4):
                        value = values[band, top + down, left + across]
                        total += weights[0, down] * weights[1, across] * value
                        if 0 < down < 3 and 0 < across < 3:
                            low, high = min(low, value), max(high, value)
                out[band, y, x] = low if total < low else high if total > high else total
    return out


def follow_shift(pair: Pair, start: Shift | None) -> Displacement | None:
    """The displacement of AFTER, or None if the tie points add nothing to ``start``."""
    area = pair.studied
    rows = np.linspace(area.top, area.bottom - 1, np.clip(area.shape[0] // 16, 2, MOST_NODES))
    columns = np.linspace(area.left, area.right - 1, np.clip(area.shape[1] // 16, 2, MOST_NODES))
    places = np.array(list(product(rows, columns)))
    nodes = np.zeros((2, len(rows), len(columns))) + np.reshape(
        start[:2] if start else (0, 0), (2, 1, 1)
    )
    found = None
    for side in SIDES:
        if 1.5 * side > min(area.shape):
            continue
        moved = pair.with_images([pair.before, Displaced(pair.after, Displacement(nodes, area))])
        points, shifts, spacing = _tie_points(moved, side)
        if (correction := _smooth(points / spacing, shifts, places / spacing)) is not None:
            nodes = nodes + correction.T.reshape(nodes.shape)
            found = Displacement(nodes, area)
    return found


def _tie_points(pair: Pair, side: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The centres of the patches that match, their shifts, and the spacing of the lattice."""
    area = pair.studied
    spacing = max(side / 2, math.sqrt(math.prod(area.shape) / MOST_POINTS))
    tops, lefts = (
        np.linspace(start, stop - side, round((stop - side - start) / spacing) + 1)
        .astype(int)
        .tolist()
        for start, stop in ((area.top, area.bottom), (area.left, area.right))
    )

    def measure(corner: tuple[int, int]) -> tuple[float, ...] | None:
        top, left = corner
        dates = pair.read(Window(top, left, top + side, left + side))
        shift = has_data(dates[0]) and (match(*dates) or match(*map(logarithmic, dates)))
        return (top + side / 2, left + side / 2, shift.rows, shift.columns) if shift else None

    measured = walk(measure, list(product(tops, lefts)), "Matching tie points")
    found = np.array([point for point in measured if point]).reshape(-1, 4)
    return found[:, :2], found[:, 2:], spacing


def _smooth(points: np.ndarray, shifts: np.ndarray, places: np.ndarray) -> np.ndarray | None:
    """The shifts at ``places``, by the smoothing that best predicts each point from the others."""
    if len(points) < LEAST_POINTS:
        return None
    kept = _like_their_neighbours(points, shifts)
    points, shifts = points[kept], shifts[kept]
    if len(points) < max(LEAST_POINTS, len(kept) / 2):
        return None
    others = 1 - np.eye(len(points))

    def error(width: float) -> float:
        return float(
            np.hypot(*(_local_planes(points, shifts, points, width, others) - shifts).T).mean()
        )

    least, width = min((error(width), width) for width in WIDTHS)
    uncorrected = np.hypot(*shifts.T).mean()
    if least > min(uncorrected - WORTHWHILE, 0.7 * uncorrected):
        return None
    return _local_planes(points, shifts, places, width)


def _like_their_neighbours(points: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The normalised median test: a false match stands out from the points round it."""
    nearest = np.argsort(np.linalg.norm(points[:, None] - points, axis=2), axis=1, kind="stable")
    around = shifts[nearest[:, 1:9]]
    usual = np.median(around, axis=1)
    scatter = np.median(np.linalg.norm(around - usual[:, None], axis=2), axis=1)
    return np.linalg.norm(shifts - usual, axis=1) <= 3 * np.minimum(scatter, 2) + 0.5


def _local_planes(
    points: np.ndarray,
    shifts: np.ndarray,
    places: np.ndarray,
    width: float,
    used: np.ndarray | int = 1,
) -> np.ndarray:
    """At each place, the value of a plane that is fitted to the points near it."""
    offsets = points - places[:, None]
    # The long tail lets far points speak where none is near.
    weights = used * (1 + (offsets**2).sum(axis=2) / (6 * width**2)) ** -4
    weights /= weights.sum(axis=1, keepdims=True)
    design = np.dstack([np.ones(weights.shape), offsets])
    weighted = (design * weights[..., None]).transpose(0, 2, 1)
    normal = weighted @ design + np.diag([0, 0.01, 0.01])  # points in a line fix no slope across it
    return np.linalg.solve(normal, weighted @ shifts)[:, 0]
