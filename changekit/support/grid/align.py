"""How two grids relate on the ground."""

from functools import lru_cache
from typing import Any

import numpy as np

from changekit.errors import InputError
from changekit.support.grid import Grid, Window, apply_affine

#: Grids closer than this many pixels differ only by rounding, as of float32 coordinates.
TOLERANCE = 0.05


def is_located(grid: Grid) -> bool:
    """Whether a transform places the grid. Control points and RPCs do not count."""
    return not grid.transform.is_identity


def same_grid(a: Grid, b: Grid) -> bool:
    """Whether the pixels coincide. Where either has no georeferencing, whether the sizes match."""
    if a.shape != b.shape:
        return False
    return not (is_located(a) and is_located(b)) or whole_pixel_offset(a, b) == (0, 0)


def whole_pixel_offset(source: Grid, target: Grid) -> tuple[int, int] | None:
    """The source's row and column of the target's first pixel, if one is a crop of the other."""
    points = lattice(target.window, 3)
    moves = project(points, target, source) - points
    if not np.isfinite(moves).all():
        return None
    offset = np.round(moves[:, :1])
    if np.abs(moves - offset).max() > TOLERANCE:
        return None
    return int(offset[0, 0]), int(offset[1, 0])


def footprint(source: Grid, target: Grid) -> Window:
    """The window of ``target`` that ``source`` covers, which is empty if they do not overlap."""
    if same_grid(source, target):
        return target.window
    # Both ways, since a global grid does not project whole into a local one.
    points = lattice(target.window, 33)
    rows, columns = project(points, target, source)
    covered = (rows > 0) & (rows < source.shape[0]) & (columns > 0) & (columns < source.shape[1])
    around = project(lattice(source.window, 33), source, target)
    return bounding_window(np.hstack([around, points[:, covered]])).clip(target.window)


def outline(source: Grid, target: Grid) -> Window:
    """The window of ``target`` round all of ``source``, which may reach past its edge."""
    return bounding_window(project(lattice(source.window, 9), source, target))


def lattice(window: Window, count: int) -> np.ndarray:
    """``count`` x ``count`` points from corner to corner, as (rows, columns)."""
    rows = np.linspace(window.top, window.bottom, count)
    columns = np.linspace(window.left, window.right, count)
    return np.stack(np.meshgrid(rows, columns, indexing="ij")).reshape(2, -1)


def project(points: np.ndarray, start: Grid, end: Grid) -> np.ndarray:
    """(rows, columns) on one grid as positions on another; NaN where they are off the Earth."""
    x, y = apply_affine(start.transform, points[1], points[0])
    if start.crs and end.crs and start.crs != end.crs:
        x, y = transformer(start.crs.to_wkt(), end.crs.to_wkt()).transform(x, y)
        x, y = np.where(np.isfinite(x) & np.isfinite(y), (x, y), np.nan)
    return np.stack(apply_affine(~end.transform, x, y)[::-1])


def bounding_window(points: np.ndarray) -> Window:
    """The whole pixels around the finite points."""
    points = points[:, np.isfinite(points).all(axis=0)]
    if not points.size:
        return Window(0, 0, 0, 0)
    low, high = np.floor(points.min(axis=1) + TOLERANCE), np.ceil(points.max(axis=1) - TOLERANCE)
    return Window(*map(int, low), *map(int, high))


@lru_cache(maxsize=16)
def transformer(start: str, end: str) -> Any:
    """pyproj's, from x and y in one CRS to those in another. Each is given as WKT."""
    import pyproj  # deferred: most pairs share a CRS

    try:
        return pyproj.Transformer.from_crs(start, end, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        first, second = (pyproj.CRS(crs).name for crs in (start, end))
        raise InputError("no-way-between-crs", first, other=second) from error
