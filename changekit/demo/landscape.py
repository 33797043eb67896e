"""The ground of the simulated scene: a river valley with farmland, woods and villages.

Lengths are in pixels of 10 m. The valley grows with the scene; fields and houses do not.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import KDTree

from changekit.errors import InputError

MIN_SIZE, MAX_SIZE = 64, 2048
_FLOODED_SHARE = 0.19
_DISTRICT_SIDE = 125


@dataclass(frozen=True)
class Landscape:
    """``fields`` numbers the parcels and ``height`` is in metres above the flood's surface.

    The rest are masks.
    """

    fields: np.ndarray
    height: np.ndarray
    river: np.ndarray
    flood: np.ndarray
    roads: np.ndarray
    hedges: np.ndarray
    woods: np.ndarray
    village: np.ndarray


def make_landscape(size: int, random: Generator) -> Landscape:
    if not (isinstance(size, Integral) and MIN_SIZE <= size <= MAX_SIZE):
        raise InputError("demo-size", found=size, least=MIN_SIZE, most=MAX_SIZE)
    course = _meander(size, random)
    to_river = _distance_to(course, size)
    river = to_river < (1.5 + size / 200) * (1 + 0.15 * noise(size, 12, random))
    districts, fields = _farmland(size, random)
    roads = _borders(districts)
    height = _terrain(course, to_river, fields, random)
    # Hollows that the river cannot reach stay dry.
    water = ndimage.binary_propagation(river, mask=river | (height < 0))
    village = _village(roads, water, random)
    woods = (_by_field(noise(size, 16, random), fields) + 0.2 * noise(size, 3, random) > 1.2) & (
        height > 0.5
    )
    field_hedges = _borders(fields) & (noise(size, 7, random) > 0.2)
    bank_trees = ndimage.binary_dilation(river, iterations=2) & (noise(size, 4, random) > 0.3)
    return Landscape(
        fields=fields,
        height=height,
        river=river,
        flood=water & ~river,
        roads=roads & ~river,
        hedges=(field_hedges | bank_trees) & ~river & ~roads,
        woods=woods & ~village & ~river,
        village=village,
    )


def noise(size: int, scale: float, random: Generator) -> np.ndarray:
    """Smooth noise of unit variance, with blobs a few times ``scale`` across."""
    spectrum = np.fft.rfft2(random.standard_normal((size, size)))
    spectrum[0, 0] = 0
    field = np.fft.irfft2(ndimage.fourier_gaussian(spectrum, scale, n=size), (size, size))
    return field / field.std()


def _meander(size: int, random: Generator) -> np.ndarray:
    """Points (y, x) along a river whose heading swings as a sine, as real meanders do."""
    steps = 8 * size
    drift = ndimage.gaussian_filter1d(random.standard_normal((3, steps)), size / 5)
    pace, swing, wander = (drift - drift.mean(axis=1, keepdims=True)) / drift.std(axis=1)[:, None]
    phase = np.cumsum(np.exp(0.3 * pace)) * 2 * np.pi / (0.75 * size)
    heading = 0.45 + 0.2 * wander + (1.35 + 0.25 * swing.clip(-2, 1.5)) * np.sin(phase)
    points = 0.5 * np.cumsum([np.sin(heading), np.cos(heading)], axis=1).T
    return points - points[steps // 2] + size / 2


def _distance_to(points: np.ndarray, size: int) -> np.ndarray:
    margin = size // 8  # a bend just outside the scene still shapes the ground inside
    pixels = np.rint(points).astype(int) + margin
    away = np.ones((size + 2 * margin,) * 2, bool)
    away[tuple(pixels[((pixels >= 0) & (pixels < len(away))).all(axis=1)].T)] = False
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(away), 0.7)
    return distance[margin:-margin, margin:-margin]


def _farmland(size: int, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Districts between roads, each cut into strips of fields that run its own way."""
    y, x = np.indices((size, size)) + 3 * np.array([noise(size, 25, random) for _ in "yx"])
    side = size // _DISTRICT_SIDE + 2
    corners = np.indices((side, side)).reshape(2, -1).T - 0.5
    centres = (corners + random.random(corners.shape)) * _DISTRICT_SIDE
    districts = KDTree(centres).query(np.stack([y, x], axis=-1))[1]
    angle = random.uniform(0, np.pi, len(centres))[districts]
    y, x = np.indices((size, size)) - centres.T[:, districts]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    strips = _cut(districts, across, 32, random)
    return districts, _cut(strips, along, 21, random)


def _cut(plots: np.ndarray, position: np.ndarray, width: float, random: Generator) -> np.ndarray:
    """Cut each plot into uneven pieces along ``position``, and number them all."""
    count = plots.max() + 1
    steps = position / (width * random.uniform(0.6, 1.5, count)[plots])
    steps += random.uniform(0, 100, count)[plots]
    pieces = np.floor(steps + 0.35 * np.sin(2.3 * steps)).astype(int)
    return np.unique(pieces * count + plots, return_inverse=True)[1]


def _borders(plots: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter(plots, 2) != ndimage.minimum_filter(plots, 2)


def _by_field(values: np.ndarray, fields: np.ndarray) -> np.ndarray:
    return ndimage.mean(values, fields, np.arange(fields.max() + 1))[fields]


def _terrain(
    course: np.ndarray, to_river: np.ndarray, fields: np.ndarray, random: Generator
) -> np.ndarray:
    """A flood plain that rises into hills. Farming has partly levelled each field."""
    size = len(fields)
    to_axis = _distance_to(ndimage.gaussian_filter1d(course, size / 3, axis=0), size)
    height = 13 * (0.6 * to_axis + 0.4 * to_river) / size
    for share, metres in (1 / 14, 0.25), (1 / 45, 0.33), (1 / 130, 0.12):
        height += metres * noise(size, share * size, random)
    height = 0.55 * height + 0.45 * _by_field(height, fields)
    # Brooks and old channels wind along the zero lines of a noise, and lead water far inland.
    height -= 0.9 * np.exp(-abs(noise(size, size / 18, random)) / 0.22)
    return height - np.quantile(height, _FLOODED_SHARE)


def _village(roads: np.ndarray, water: np.ndarray, random: Generator) -> np.ndarray:
    """Settlements on dry ground that straggle along the roads."""
    size = len(roads)
    y, x = np.indices(roads.shape)
    to_water = ndimage.distance_transform_edt(~water)
    to_road = ndimage.distance_transform_edt(~roads)
    to_edge = np.minimum.reduce([y, x, size - y, size - x])
    # The best sites are crossroads, well inside the scene and not too near the water.
    appeal = ndimage.gaussian_filter(roads * 1.0, 6) * (to_water / 25).clip(0, 1)
    appeal *= (to_edge / 45).clip(0, 1) / (1 + to_water / size)
    reach = np.full(roads.shape, -np.inf)
    for index in range(1 + size // 300):
        site_y, site_x = np.unravel_index(appeal.argmax(), appeal.shape)
        distance = np.hypot(y - site_y, x - site_x)
        reach = np.maximum(reach, min(20 + size / 14, 60) / (1 + 0.6 * index**0.5) - distance)
        appeal[distance < size / 3] = 0
    return (reach - 1.5 * to_road + 4 * noise(size, 3, random) > 0) & (to_water > 2)
