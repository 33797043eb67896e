"""What is drawn on the page, in columns and rows, and where that lies in a layer of labels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyproj
import shapely

from changekit.errors import InputError
from changekit.io.vectors.layers import Layer
from changekit.io.vectors.placing import to_pixels
from changekit.io.vectors.scanlines import Scanlines, single_parts
from changekit.support.grid import Grid, apply_affine

#: An area that is drawn in a layer of points becomes at most so many.
MOST_POINTS = 200
_MOST_VERTICES, _WIDEST = 20_000, 2_000
#: Shapes keep this far inside the image, or the side that its rows run to would be in doubt.
_INSET = 0.01
_LONGEST_EDGE = 64  # that may be reprojected by its ends alone

Move = Callable[[np.ndarray], np.ndarray]


def drawn(tool: str, path: Any, size: float, grid: Grid) -> shapely.Geometry:
    """The ground under a click of ``size`` pixels a side, a stroke that wide, or a polygon."""
    points = np.array(path, float).reshape(-1, 2)
    least = {"click": 1, "stroke": 1, "polygon": 3}[tool]
    has_corners = least <= len(points) <= _MOST_VERTICES and abs(points).max() < 1e9
    if not (has_corners and 1 <= size <= _WIDEST):
        raise InputError("page-shape", corners=_MOST_VERTICES, width=_WIDEST)
    if tool == "click":
        corner = np.floor(points[0] - (size - 1) / 2)
        shape = shapely.box(*corner, *(corner + size))
    elif tool == "stroke":
        line = shapely.linestrings([*points, points[-1]])
        shape = line.simplify(size / 20).buffer(max(size / 2, 0.71), quad_segs=4)
    else:
        shape = shapely.make_valid(shapely.polygons(points)).buffer(0)
    height, width = grid.shape
    return shape.intersection(shapely.box(_INSET, _INSET, width - _INSET, height - _INSET))


def useful_parts(shape: shapely.Geometry, grid: Grid) -> np.ndarray:
    """The single points and polygons of a shape that label at least one pixel."""
    parts, _ = single_parts(np.array([shape]))
    parts = parts[shapely.get_dimensions(parts) != 1]
    return parts[Scanlines(parts, grid.window).counts() > 0] if len(parts) else parts


def as_points(area: shapely.Geometry) -> np.ndarray:
    """The centres of its pixels, or of some spread evenly over it."""
    left, top, right, bottom = np.floor(area.bounds)
    step = max((right - left) * (bottom - top) / 1e6, 1) ** 0.5 // 1
    x, y = np.meshgrid(np.arange(left, right + 1, step), np.arange(top, bottom + 1, step))
    centres = np.stack([x, y], -1)[shapely.contains_xy(area, x + 0.5, y + 0.5)] + 0.5
    return shapely.points(np.random.default_rng(0).permutation(centres)[:MOST_POINTS])


def way_into(layer: Layer, grid: Grid) -> Callable[[shapely.Geometry], shapely.Geometry]:
    """From pixels to a layer's coordinates: the way that the reader of labels will undo."""
    probe = shapely.points(np.array(grid.shape[::-1]) // 2 + 0.5)
    for move in _ways(layer, grid):
        shapes = np.append(layer.geometries, shapely.transform(probe, move))
        if shapely.equals_exact(to_pixels(shapes, layer, grid)[-1], probe, 0.01):
            return lambda shape: shapely.transform(shapely.segmentize(shape, _LONGEST_EDGE), move)
    raise InputError("page-layer-elsewhere", layer.name)


def _ways(layer: Layer, grid: Grid) -> Iterator[Move]:
    def on_grid(xy: np.ndarray) -> np.ndarray:
        return np.transpose(apply_affine(grid.transform, *xy.T))

    if not grid.crs and grid.transform.is_identity:
        yield lambda xy: xy * [1, -1]  # where QGIS shows such an image
    if not (grid.crs and layer.crs and pyproj.CRS(layer.crs) != pyproj.CRS(grid.crs)):
        yield on_grid
    if grid.crs:
        into = pyproj.Transformer.from_crs(grid.crs, layer.crs or "EPSG:4326", always_xy=True)
        yield lambda xy: np.transpose(into.transform(*on_grid(xy).T))
        yield on_grid
