"""Where a pixel is on the Earth."""

from contextlib import suppress

import numpy as np

from changekit.errors import InputError
from changekit.support.grid import Grid, apply_affine
from changekit.support.grid.align import is_located, transformer


def degrees(grid: Grid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Latitudes and longitudes in WGS 84, along a new last axis. They are NaN off the Earth."""
    found = np.full((*np.shape(rows), 2), np.nan)
    if grid.crs and is_located(grid):
        with suppress(InputError):  # a local survey grid, or another planet
            to_degrees = transformer(grid.crs.to_wkt(), "EPSG:4326").transform
            places = np.stack(to_degrees(*apply_affine(grid.transform, columns, rows))[::-1], -1)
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
