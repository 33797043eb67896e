"""Where a pixel is on the Earth."""

from functools import lru_cache

import numpy as np
import pyproj

from changekit.support.grid import Grid, apply_affine
from changekit.support.grid.align import is_located


def degrees(grid: Grid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Latitudes and longitudes in WGS 84, along a new last axis. They are NaN off the Earth."""
    found = np.full((*np.shape(rows), 2), np.nan)
    if transformer := _to_degrees(grid):
        longitudes, latitudes = transformer.transform(*apply_affine(grid.transform, columns, rows))
        places = np.stack([latitudes, longitudes], axis=-1)
        np.copyto(found, places, where=abs(places[..., :1]) <= 90)
    return found


def in_degrees(grid: Grid, row: float, column: float, digits: int = 5) -> str | None:
    """Latitude and longitude as a web map takes them. None if it is not on the Earth."""
    latitude, longitude = degrees(grid, np.array(row), np.array(column)).tolist()
    if np.isnan(latitude):
        return None
    longitude = (longitude + 180) % 360 - 180
    north, east = "S" if latitude < 0 else "N", "W" if longitude < 0 else "E"
    return f"{abs(latitude):.{digits}f}° {north}, {abs(longitude):.{digits}f}° {east}"


@lru_cache(maxsize=4)
def _to_degrees(grid: Grid) -> pyproj.Transformer | None:
    if not (grid.crs and is_located(grid)):
        return None
    try:
        return pyproj.Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:  # a local survey grid, or another planet
        return None
