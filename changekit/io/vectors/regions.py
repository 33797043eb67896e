"""Polygons on a grid: an area of interest, a mask, or zones."""

import os
from typing import Any

import numpy as np
import shapely

from changekit import feedback
from changekit.errors import InputError
from changekit.imagery.image import Band, Image
from changekit.io.vectors.layers import Layer
from changekit.io.vectors.placing import DEGREES, inside, place, reaching_out
from changekit.io.vectors.scanlines import Scanlines, paint, single_parts
from changekit.io.vectors.vector_input import read_layer
from changekit.support.grid import Grid, Window, align


class Region(Image):
    """The polygons of `read_polygons` on a grid: 1 where a pixel's centre lies in any, else 0."""

    def __init__(self, source: Any, grid: Grid, *, crs: str | None = DEGREES) -> None:
        layer = read_polygons(source, crs=crs)
        self.name, self.grid = layer.name, grid
        self.bands, self.block_shape = (Band(integer=True),), (512, 512)
        self.files = (os.fspath(source),) if isinstance(source, str | os.PathLike) else ()
        placed, _ = place(only_areas(layer.geometries)[0], layer, grid, large=True)
        #: Whether any polygon reaches past the grid.
        self.beyond = bool(reaching_out(placed, grid).any())
        placed, _ = only_areas(placed[inside(placed, grid)])
        self._scanlines = Scanlines(placed, grid.window, np.zeros(len(placed), int))
        #: The smallest window that holds all its pixels. It is empty if the polygons miss the grid.
        self.window = self._scanlines.hull()
        #: The window round the polygons that touch the grid, cut to it.
        self.bounds = align.bounding_window(shapely.get_coordinates(placed).T[::-1]).clip(
            grid.window
        )

    def burn(self, window: Window) -> np.ndarray:
        """Which pixels of a window are in the region. None past the edge of the grid are."""
        rows, starts, stops, _ = self._scanlines.spans(window)
        return paint((rows, starts, stops, np.ones_like(rows)), window, 0).view(bool)

    def _load(self, out: np.ndarray, window: Window) -> None:
        out[0] = self.burn(window)


def read_polygons(source: Any, field: str | None = None, *, crs: str | None = DEGREES) -> Layer:
    """A file or GeoDataFrame that holds polygons, or a shapely geometry in ``crs``.

    Of several layers, the one of polygons is read, or the one that also has ``field``.
    """
    if isinstance(source, shapely.Geometry):
        layer = Layer("The polygon", np.array([source]), crs, {}, np.ones(1, int))
    else:
        layer = read_layer(source, field, polygons=True)
    found = only_areas(layer.geometries)[1]
    if not len(found):
        raise InputError("no-polygons", layer.name)
    others = np.setdiff1d(np.arange(len(layer.geometries)), found)
    if len(others):
        feedback.warn("not-polygons-skipped", layer.name, features=layer.describe(others))
    return layer


def only_areas(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The single polygons in these shapes, and the position of the shape that each is from."""
    parts, owners = single_parts(shapes)
    areas = shapely.get_dimensions(parts) == 2
    return parts[areas], owners[areas]
