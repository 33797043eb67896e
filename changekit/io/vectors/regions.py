"""Polygons on a grid: a mask, zones, or an area of interest, which may also be a box."""

import os
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pyproj
import shapely

from changekit import feedback
from changekit.errors import InputError
from changekit.feedback import tell, warn
from changekit.imagery.area import Area
from changekit.imagery.image import Band, Image
from changekit.io.vectors.layers import Layer
from changekit.io.vectors.placing import (
    DEGREES,
    bounds_in,
    inside,
    place,
    reaching_out,
    reprojected,
)
from changekit.io.vectors.scanlines import Scanlines, single_parts
from changekit.io.vectors.vector_input import read_layer
from changekit.support.grid import Grid, Window, align
from changekit.support.painting import paint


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
        return paint(self._scanlines.spans(window), np.zeros(window.shape, bool), window, True)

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


def open_area(aoi: Any, grid: Grid, owner: str, overlap: Window | None = None) -> Area:
    """The area on the grid of ``owner``, of which the other dates cover ``overlap``."""
    box, crs = _box(aoi), DEGREES if grid.crs else None
    source = box or _geometry(aoi)
    is_shape = isinstance(source, shapely.Geometry)
    if is_shape and crs and not _in_degrees(source.bounds):
        crs = None
        if box:
            tell("aoi-in-image-crs", owner)
    region = Region(source, grid, crs=crs)
    name = "The area of interest" if is_shape else region.name
    if 0 in region.window.shape:
        extent = bounds_in(pyproj.CRS(DEGREES) if grid.crs else None, grid)
        edges = ",".join(f"{edge:.7g}" for edge in extent)
        raise InputError("aoi-outside", name, image=owner, extent=edges)
    if 0 in region.window.clip(overlap or grid.window).shape:
        raise InputError("aoi-on-one-date", name, image=owner)
    if region.beyond:
        warn("aoi-past-edge", name, image=owner)
    return Area(region, grid, region.bounds, region.files)


def outline_in_degrees(aoi: Any) -> shapely.Geometry:
    """The area in longitude and latitude. Across the antimeridian, longitudes run past 180."""
    box = _box(aoi)
    layer = read_polygons(box or _geometry(aoi))
    shapes = only_areas(layer.geometries)[0]
    if layer.crs not in (None, DEGREES):
        shapes = shapely.segmentize(shapes, shapely.length(shapes) / 64 + 1e-9)
        shapes = reprojected(shapes, pyproj.CRS(layer.crs), pyproj.CRS(DEGREES))
    west, _, east, _ = bounds = shapely.total_bounds(shapes)
    if not _in_degrees(bounds):
        raise InputError("aoi-without-crs")
    if west >= 180:
        shapes = shapely.transform(shapes, lambda xy: xy - (360, 0))
    elif not box and west < -150 and east > 150 and east - west < 360 + 1e-9:
        longitudes = shapely.get_coordinates(shapes)[:, 0]
        if np.ptp(longitudes % 360) < 90 and np.ptp(longitudes % 360):
            shapes = shapely.transform(shapes, lambda xy: xy + (xy < 0) * (360, 0))
    return shapely.union_all(shapely.make_valid(shapes))


def _box(aoi: Any) -> shapely.Polygon | None:
    """A box, however its numbers are typed. None for anything else."""
    if isinstance(aoi, str) and not os.path.exists(aoi):  # noqa: PTH110 (no raise)
        text = aoi.replace("−", "-").strip(" ()[]")
        if not re.fullmatch(r"[-+\d.,;eE\s]*", text):
            return None
        words: Any = re.split(r"\s*[,;]\s*|\s+", text)
    elif isinstance(aoi, list | tuple | np.ndarray) and all(isinstance(n, Real) for n in aoi):
        words = aoi
    else:
        return None
    try:
        west, south, east, north = box = [float(word) for word in words]
    except ValueError:
        raise InputError("aoi-not-a-box", aoi) from None
    crosses = _in_degrees(box) and west > 0 > east and west - east > 180
    if not (south < north and (west < east or crosses) and np.isfinite(box).all()):
        raise InputError("aoi-reversed", aoi)
    return shapely.box(west, south, east + 360 * crosses, north)


def _geometry(aoi: Any) -> Any:
    """GeoJSON in memory as one shapely geometry. Files and GeoDataFrames pass as they are."""
    if not isinstance(aoi, Mapping):
        return aoi
    try:
        features = aoi.get("features", [aoi])
        shapes = [shapely.geometry.shape(one.get("geometry", one)) for one in features]
    except (AttributeError, LookupError, TypeError, ValueError, shapely.errors.ShapelyError):
        raise InputError("aoi-not-geojson") from None
    return shapely.GeometryCollection(shapes)


def _in_degrees(bounds: Any) -> bool:
    return bool((np.abs(bounds) <= (360, 90, 360, 90)).all())
