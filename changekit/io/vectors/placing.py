"""From the coordinates of a layer to the columns and rows of a grid."""

from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine

from changekit import feedback
from changekit.errors import InputError
from changekit.io.vectors.layers import PIXELS, POINT_FIELD, Layer
from changekit.support.grid import Grid, apply_affine
from changekit.support.grid.align import transformer

DEGREES = "EPSG:4326"

_NOWHERE = -1e12  # for a coordinate that has no place in the image's CRS
_LONGEST_EDGE_METRES, _LONGEST_EDGE_DEGREES = 5000, 0.05
#: A shape with no corner farther than this from the antimeridian is taken to cross it.
_CROSSING_DEGREES = 30


def to_pixels(shapes: np.ndarray, layer: Layer, grid: Grid) -> np.ndarray:
    """Columns and rows for x and y. Points move to the centre of their pixel."""
    placed, _ = place(shapes, layer, grid)
    points = shapely.get_dimensions(placed) == 0
    placed[points] = shapely.transform(placed[points], lambda xy: np.floor(xy) + 0.5)
    return placed


def place(
    shapes: np.ndarray, layer: Layer, grid: Grid, *, large: bool = False
) -> tuple[np.ndarray, str | None]:
    """The shapes in columns and rows, and the CRS that they were read in: None for the grid's.

    ``large`` polygons are first cut to the grid's surroundings, and their long edges may bend.
    """
    crs = _true_crs(shapes, layer, grid)
    placed = _transformed(shapes, crs, grid, large)
    if crs in (None, PIXELS) and not inside(placed, grid).any():
        if crs is None and grid.crs and _could_be_degrees(shapes):
            feedback.tell("layer-read-as-degrees", layer.name)
            return _transformed(shapes, DEGREES, grid, large), DEGREES
        if not grid.crs and grid.transform.is_identity:
            # QGIS hangs an image with no georeferencing below the x axis.
            placed = shapely.transform(shapes, lambda xy: xy * [1, -1])
    return placed, crs


def inside(placed: np.ndarray, grid: Grid) -> np.ndarray:
    """Which shapes, in columns and rows, touch the grid."""
    somewhere = shapely.bounds(placed).min(axis=1) > _NOWHERE + 1
    return somewhere & shapely.intersects(placed, shapely.box(0, 0, *grid.shape[::-1]))


def reaching_out(placed: np.ndarray, grid: Grid) -> np.ndarray:
    """Which shapes miss the grid, or reach past it by more than half a pixel."""
    bounds = shapely.bounds(placed)
    within = (bounds[:, :2] >= -0.5) & (bounds[:, 2:] <= np.add(grid.shape[::-1], 0.5))
    return ~within.all(axis=1)


def no_overlap(layer: Layer) -> InputError:
    return InputError("layer-outside-image", layer.name, crs=_crs_name(layer))


def ground_areas(polygons: np.ndarray, crs: str | None, grid: Grid) -> np.ndarray:
    """Square metres of whole polygons that `place` read in ``crs``; NaN if that is unknown."""
    own = pyproj.CRS(crs or grid.crs) if grid.crs and crs != PIXELS else None
    if own is None or (geod := own.get_geod()) is None:
        return np.full(len(polygons), np.nan)
    if own.is_geographic:
        polygons = _unfolded(polygons, *bounds_in(own, grid)[::2])
    areas = np.full(len(polygons), np.nan)
    # An outline longer than any country's is a mistake, and could take all memory to divide.
    sound = shapely.length(polygons) < 10**5 * _longest_edge(own)
    divided = shapely.normalize(shapely.segmentize(polygons[sound], _longest_edge(own)))
    angles = reprojected(divided, own, own.geodetic_crs)
    areas[sound] = [abs(geod.geometry_area_perimeter(polygon)[0]) for polygon in angles]
    return areas


def _true_crs(shapes: np.ndarray, layer: Layer, grid: Grid) -> str | None:
    """The CRS to read the coordinates in; None for the grid's own."""
    if layer.crs in (None, PIXELS):
        return layer.crs
    # GeoJSON that declares nothing is reported as WGS 84, whatever its numbers are.
    by_default = layer.noun == "feature" and layer.crs in (DEGREES, "EPSG:4979")
    if by_default and grid.crs and not _could_be_degrees(shapes):
        feedback.tell("layer-not-in-degrees", layer.name)
        return None
    if grid.crs:
        return layer.crs
    if grid.transform.is_identity and not (by_default and layer.name.lower().endswith("json")):
        raise InputError("layer-needs-image-crs", layer.name, crs=_crs_name(layer))
    if layer.column(POINT_FIELD) is None:
        feedback.tell("layer-in-image-coordinates", layer.name)
    return None


def _transformed(shapes: np.ndarray, crs: str | None, grid: Grid, large: bool) -> np.ndarray:
    inverse = Affine.identity() if crs == PIXELS else ~grid.transform
    if grid.crs and crs != PIXELS:
        target = pyproj.CRS(grid.crs)
        if crs is not None and (own := pyproj.CRS(crs)) != target:
            if large:
                shapes = _surroundings(shapes, own, grid)
            shapes = reprojected(shapes, own, target)
        if target.is_geographic:
            shapes = _wrapped(shapes, *bounds_in(None, grid)[::2])

    def to_grid(xy: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            pixels = np.column_stack(apply_affine(inverse, *xy.T))
        # Rounding keeps a point on a pixel's edge in the same pixel in any CRS.
        return np.where(abs(pixels) < -_NOWHERE, pixels, _NOWHERE).round(5)

    return shapely.transform(shapes, to_grid)


def reprojected(shapes: np.ndarray, source: pyproj.CRS, target: Any) -> np.ndarray:
    def move(xy: np.ndarray) -> np.ndarray:
        moved = np.column_stack(transformer(source.to_wkt(), target.to_wkt()).transform(*xy.T))
        return np.where(np.isfinite(moved), moved, np.inf)  # a NaN would leave a ring open

    return shapely.transform(shapes, move)


def _surroundings(shapes: np.ndarray, crs: pyproj.CRS, grid: Grid) -> np.ndarray:
    """The parts near the grid, in short edges: a projection folds or loses what is far away."""
    west, south, east, north = bounds = bounds_in(crs, grid)
    if not np.isfinite(bounds).all():
        return shapes
    shapes = _wrapped(shapes, west, east) if crs.is_geographic else shapes.copy()
    box = bounds + 0.05 * max(east - west, north - south) * np.array([-1, -1, 1, 1])
    extents = shapely.bounds(shapes)
    reaching = (extents[:, :2] < box[:2]).any(axis=1) | (extents[:, 2:] > box[2:]).any(axis=1)
    shapes[reaching] = shapely.clip_by_rect(shapely.make_valid(shapes[reaching]), *box)
    return shapely.segmentize(shapes, _longest_edge(crs))


def _longest_edge(crs: pyproj.CRS) -> float:
    if crs.is_geographic:
        return _LONGEST_EDGE_DEGREES
    return _LONGEST_EDGE_METRES / crs.axis_info[0].unit_conversion_factor


def bounds_in(crs: pyproj.CRS | None, grid: Grid) -> np.ndarray:
    """West, south, east and north of the grid. Across the antimeridian, east is past 180."""
    x, y = apply_affine(grid.transform, *np.meshgrid([0, grid.shape[1]], [0, grid.shape[0]]))
    west, south, east, north = x.min(), y.min(), x.max(), y.max()
    if crs is not None:
        to_crs = transformer(pyproj.CRS(grid.crs).to_wkt(), crs.to_wkt())
        try:
            west, south, east, north = to_crs.transform_bounds(west, south, east, north)
        except pyproj.exceptions.ProjError:
            return np.full(4, np.nan)
    return np.array([west, south, east + 360 * (east < west), north])


def _wrapped(shapes: np.ndarray, west: float, east: float) -> np.ndarray:
    """Move shapes by whole turns of longitude to where they meet this range, if they can."""
    shapes = _unfolded(shapes, west, east)
    left, right = shapely.bounds(shapes)[:, ::2].T
    moved, met = shapes.copy(), (right >= west) & (left <= east)
    for turn in (-360, 360):
        meets = (right + turn > west) & (left + turn < east) & ~(met & (left == right))
        copies = shapely.transform(shapes[meets], lambda xy, turn=turn: xy + np.array([turn, 0]))
        twice = shapely.geometrycollections(np.column_stack([moved[meets], copies]))
        moved[meets] = np.where(met[meets], twice, copies)
        met |= meets
    return moved


def _unfolded(shapes: np.ndarray, west: float, east: float) -> np.ndarray:
    """Near the antimeridian, an edge from 179 to -179 goes the short way: to 181."""
    left, right = shapely.bounds(shapes)[:, ::2].T
    shapes = shapes.copy()
    for at in np.flatnonzero((right > left + 360 - 2 * _CROSSING_DEGREES) & (right < left + 360)):
        corners = shapely.get_coordinates(shapes[at])
        corners[corners[:, 0] < left[at] + 180, 0] += 360
        away = abs(((west + east) / 2 - right[at] + 180) % 360 - 180)
        if max(np.ptp(corners[:, 0]), away, east - west) < 2 * _CROSSING_DEGREES:
            shapes[at] = shapely.set_coordinates(shapes[at], corners)
    return shapes


def _could_be_degrees(shapes: np.ndarray) -> bool:
    """True if most are: one stray feature does not change how the others are read."""
    within = (abs(shapely.get_coordinates(shapes)) <= [360, 90]).all(axis=1)
    return bool(2 * within.sum() >= len(within))


def _crs_name(layer: Layer) -> str:
    if layer.crs in (None, PIXELS):
        return layer.crs or "none declared"
    return pyproj.CRS(layer.crs).name
