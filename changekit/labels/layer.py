"""Maps, references and labels in any form, as one lazy layer of class codes on a grid."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from changekit import feedback
from changekit.engine.cache import uncached
from changekit.engine.workers import walk
from changekit.errors import InputError
from changekit.io.vectors.layers import Layer, field_key, is_vector, no_field, suffix_of
from changekit.labels.from_raster import FileOfCodes, RasterClasses, SeriesMap
from changekit.labels.naming import RawClass, assign_codes
from changekit.support.files import matching_files
from changekit.support.grid import Grid, Window
from changekit.support.legend import NODATA
from changekit.support.paths import display_name
from changekit.support.runs import Read, Runs, find_runs, overlay, strips

if TYPE_CHECKING:
    from changekit.labels.from_vector import VectorClasses

    #: One file or array: first it says what classes it has, then it is told their codes.
    ClassSource = RasterClasses | VectorClasses

Result = TypeVar("Result")

_SPREADSHEETS = {".xlsx", ".xls", ".ods"}
_PIECE_PIXELS = 2**20
_VECTOR_ROWS = 4096  # shapes are walked as runs, never as pixels


@dataclass(frozen=True)
class ClassLayer:
    """Class codes on a grid. ``names`` holds those that the sources name, which may be none."""

    name: str
    grid: Grid
    names: dict[int, str]
    _sources: tuple["ClassSource", ...]
    _recoded: Read | None = None

    @property
    def files(self) -> list[str]:
        """The local files that its rasters are read from."""
        return [file for raster in self._rasters() for file in raster.image.files]

    @property
    def tags(self) -> dict[str, str]:
        """A file's tags, or those attributes of an array that are text."""
        return {k: v for one in self._rasters() for k, v in one.tags.items() if isinstance(v, str)}

    @property
    def series(self) -> SeriesMap | None:
        """The dates of change, if this is a map from `changekit series`."""
        images = [raster.image for raster in self._rasters()]
        return images[0] if len(images) == 1 and isinstance(images[0], SeriesMap) else None

    def recoded(self, read: Read, names: dict[int, str]) -> "ClassLayer":
        """The same sources as other classes."""
        return replace(self, names=names, _recoded=read)

    def read(self, window: Window) -> np.ndarray:
        """uint8 codes, with 255 for nodata, where sources disagree, and past the edge."""
        inside = window.clip(self.grid.window)
        if inside == window and 0 not in window.shape:
            return self._overlay(window)
        block = np.full(window.shape, NODATA, np.uint8)
        if 0 not in inside.shape:
            block[inside.within(window)] = self._overlay(inside)
        return block

    def walk(self, job: Callable[..., Result], title: str, *more: "ClassLayer") -> Iterator[Result]:
        """``job(window, codes, *more_codes)`` for full-width pieces, from top to bottom."""

        def on_strip(strip: Window) -> list[Result]:
            with uncached():  # or these strips, read once, would push out the imagery
                blocks = [layer.read(strip) for layer in (self, *more)]
            pieces = _pieces(strip)
            return [job(piece, *(b[piece.within(strip)] for b in blocks)) for piece in pieces]

        return (result for some in walk(on_strip, self._strips(), title) for result in some)

    def runs(self, title: str) -> Iterator[tuple[Window, Runs]]:
        """The pixels that have a class, from top to bottom. Only rasters are read whole."""
        if self._rasters():
            return self.walk(lambda window, block: (window, find_runs(window, block)), title)
        return walk(lambda strip: (strip, self._overlay_runs(strip)[0]), self._strips(), title)

    def point_values(self, field: str) -> dict[tuple[int, int], object]:
        """The value of a field at the row and column of each labelled point that has it."""
        found = (layer.point_values(field) for layer in self._vectors())
        return {at: value for values in found for at, value in values.items()}

    def dates_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
        """The earliest date that features give these pixels, or None if no layer has dates."""
        dates = [one.dates_at(rows, columns) for one in self._vectors() if one.dates is not None]
        return np.fmin.reduce(dates) if dates else None

    def _rasters(self) -> list[RasterClasses]:
        return [source for source in self._sources if isinstance(source, RasterClasses)]

    def _vectors(self) -> list["VectorClasses"]:
        return [source for source in self._sources if not isinstance(source, RasterClasses)]

    def _strips(self) -> list[Window]:
        if rasters := self._rasters():
            return strips(self.grid, max(raster.image.block_shape[0] for raster in rasters))
        return list(self.grid.window.tiles(_VECTOR_ROWS, self.grid.shape[1]))

    def _overlay(self, window: Window) -> np.ndarray:
        if self._recoded:
            return self._recoded(window)
        block, *others = (source.read(window) for source in self._sources)
        contested = np.zeros((), bool)
        for other in others:
            contested = contested | (block != other) & (np.maximum(block, other) != NODATA)
            block = np.minimum(block, other)
        return np.where(contested, np.uint8(NODATA), block) if others else block

    def _overlay_runs(self, window: Window) -> tuple[Runs, Runs]:
        """The runs on which the sources agree, and those that they contest."""
        return overlay(Runs.joined([source.runs(window) for source in self._sources]))

    def _report_contested(self) -> None:
        def find(window: Window) -> tuple[int, list[str]]:
            rows, starts, stops, _ = self._overlay_runs(window)[1]
            first = zip(rows[:5], starts[:5], strict=True)
            return int((stops - starts).sum()), [f"({row}, {column})" for row, column in first]

        windows = self._strips()
        if self._rasters():
            windows = [piece for strip in windows for piece in _pieces(strip)]
        found = list(walk(find, windows, "Comparing labels"))
        places = [place for _, some in found for place in some][:5]
        if count := sum(count for count, _ in found):
            feedback.warn("labels-contested", self.name, count=count, places=", ".join(places))


def _pieces(strip: Window) -> Iterator[Window]:
    return strip.tiles(max(_PIECE_PIXELS // strip.shape[1], 1), strip.shape[1])


def open_classes(
    source: Any,
    grid: Grid | None = None,
    *,
    field: str | None = None,
    unchanged: str | int | None = None,
    names: Mapping[int, str] | None = None,
    is_map: bool = False,
    date_field: str | None = None,
    may_be_clicks: bool = False,
) -> ClassLayer:
    """Open a raster, array, vector file, CSV file or table, or a list or pattern that adds up.

    With no ``grid``, the source is a map and keeps its own. A class with one of ``names`` gets
    that code.
    """
    sources = _open_all(source, grid, field, date_field, is_map=is_map, clicks=may_be_clicks)
    layer = ClassLayer(" + ".join(one.name for one in sources), sources[0].grid, {}, tuple(sources))
    rasters, tables = layer._rasters(), layer._vectors()
    # Some files may fall back on "class", but a field that none has is a mistake.
    if field and tables and all(field_key(table.field) != field_key(field) for table in tables):
        raise no_field(tables[0].layer, field)
    # A lone raster is not read to learn its values unless they may have to be renumbered.
    scan = len(sources) > 1 or unchanged is not None
    scan |= bool(names) and any(raster.names not in ({}, names) for raster in rasters)
    if rasters and not scan and NODATA not in rasters[0].names:
        codes, found = dict[RawClass, int](), rasters[0].names
    else:
        classes = [source.classes(scan=scan) for source in sources]
        codes, found = assign_codes(classes, layer.name, unchanged=unchanged, known=names)
    for raster in rasters:
        if 0 in raster.nodata and unchanged is None:
            feedback.warn("labels-zero-is-nodata", raster.name)
    for one in sources:
        one.recode(codes)
    if len(sources) > 1:
        layer._report_contested()
    return replace(layer, names=found)


def open_labelled(source: Any, grid: Grid, *, field: str | None = None) -> Read:
    """A reader of which pixels have any class at all, for windows inside the grid."""
    sources = _open_all(source, grid, field, field_is_a_hint=True)
    for one in sources:
        one.recode(dict.fromkeys(one.classes(scan=False), 0))
    return lambda window: np.any([one.read(window) != NODATA for one in sources], axis=0)


def _open_all(
    source: Any,
    grid: Grid | None,
    field: str | None,
    date_field: str | None = None,
    *,
    field_is_a_hint: bool = False,
    is_map: bool = False,
    clicks: bool = False,
) -> list["ClassSource"]:
    items, is_map = source if isinstance(source, list | tuple) else [source], is_map or grid is None
    if not items:
        raise InputError("labels-empty-list")
    if not is_map:
        items = [match for item in items for match in _matches(item)]
    sources: list[ClassSource] = []
    for item in items:
        is_path = isinstance(item, str | os.PathLike)
        if is_path and suffix_of(item) in _SPREADSHEETS:
            raise InputError("labels-spreadsheet", display_name(item))
        if not (isinstance(item, Layer) or is_vector(item)):
            # In a map's values or a further round of clicks, 255 is no class even if the rest is 0.
            may_be_mask = is_path or (len(items) == 1 and not is_map)
            may_be_mask &= not isinstance(source, FileOfCodes)
            sources.append(RasterClasses(item, grid, may_be_mask=may_be_mask, clicks=clicks))
            grid = sources[0].grid
            continue
        if grid is None:
            raise InputError("map-is-vector", display_name(item) if is_path else "The table")
        # Deferred: raster labels need neither shapely nor pyogrio, which are slow to import.
        from changekit.io.vectors.vector_input import read_layer
        from changekit.labels.from_vector import VectorClasses

        layer = item if isinstance(item, Layer) else read_layer(item, field)
        lacks_hint = field and field_is_a_hint and layer.column(field) is None
        sources.append(VectorClasses(layer, grid, None if lacks_hint else field, date_field))
    return sources


def _matches(item: Any) -> list:
    """The files of a pattern, or else the item itself."""
    if not isinstance(item, str | os.PathLike):
        return [item]
    if os.path.isdir(item) and not suffix_of(item):  # noqa: PTH112 (no raise)
        name = display_name(item).rstrip("/")
        raise InputError("labels-folder", name)
    if (found := matching_files(item)) != [os.fspath(item)]:
        feedback.tell(
            "labels-pattern", display_name(item), files=feedback.listed(map(display_name, found))
        )
    return found
