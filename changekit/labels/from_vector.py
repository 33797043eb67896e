"""Points and polygons with classes, as runs of pixels on a grid."""

import datetime
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import shapely

from changekit import feedback
from changekit.errors import InputError
from changekit.io.vectors.layers import (
    CLASS_FIELD,
    NAME_FIELD,
    POINT_FIELD,
    Layer,
    choose_field,
    class_fields,
    field_key,
)
from changekit.io.vectors.placing import inside, no_overlap, to_pixels
from changekit.io.vectors.scanlines import Scanlines, single_parts
from changekit.labels.naming import RawClass, parse_class
from changekit.notices import notice
from changekit.support.grid import Grid, Window
from changekit.support.legend import NODATA
from changekit.support.painting import paint
from changekit.support.runs import Runs, overlay

_NO_DATE = {"", "0", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown"}
_TIME = re.compile(r"[t ]\d\d?:\d\d.*|\.0$")
_PLAIN = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d-%b-%y")
_DAY_FIRST, _MONTH_FIRST = "%d-%m-%Y", "%m-%d-%Y"


class VectorClasses:
    """The usable features of a layer. Those left out are reported as they are met."""

    def __init__(
        self, layer: Layer, grid: Grid, field: str | None, date_field: str | None = None
    ) -> None:
        if not len(layer.geometries):
            raise InputError("labels-no-features", layer.name)
        self.dates: np.ndarray | None = None
        if date_field and layer.column(date_field) is not None:
            self.dates = _parse_dates(layer, date_field)
            if not class_fields(layer.fields, field):
                feedback.tell("labels-date-is-change", layer.name)
                changed = (~np.isnat(self.dates)).astype(int)
                layer = replace(layer, fields=layer.fields | {CLASS_FIELD: changed})
        self.name, self.layer, self.grid = layer.name, layer, grid
        self.field = choose_field(layer, field)
        self._raw = _parse_classes(layer, self.field)
        # Multi-part features are split: each shape remembers the feature that owns it.
        self._shapes, self._owners, self._scanlines = _usable_shapes(layer, self._raw, grid)

    def classes(self, *, scan: bool) -> set[RawClass]:
        return {raw for raw in self._raw if raw}

    def recode(self, codes: Mapping[RawClass, int]) -> None:
        """From now on, read with these codes."""
        self._values = np.array([codes[self._raw[owner]] for owner in self._owners], np.uint8)
        contested = [np.empty(0, int)]
        for band in self._scanlines.bands():
            rows, starts, stops, shapes = self._scanlines.spans(band)
            _, clashes = overlay(Runs(rows, starts, stops, self._values[shapes]))
            pitch = band.right + 1
            first = np.searchsorted(clashes.rows * pitch + clashes.stops, rows * pitch + starts + 1)
            last = np.searchsorted(clashes.rows * pitch + clashes.starts, rows * pitch + stops)
            contested.append(self._owners[shapes[last > first]])
        _warn_of(self.layer, np.concatenate(contested), "labels-features-contested")

    def read(self, window: Window) -> np.ndarray:
        runs = self.runs(window)
        return paint(runs, np.full(window.shape, NODATA, np.uint8), window, runs.classes)

    def runs(self, window: Window) -> Runs:
        """A pixel has the class of the shapes that hold it, unless they disagree."""
        rows, starts, stops, shapes = self._scanlines.spans(window)
        return overlay(Runs(rows, starts, stops, self._values[shapes]))[0]

    def point_values(self, field: str) -> dict[tuple[int, int], object]:
        """The value of a field at the row and column of each labelled point."""
        column = self.layer.column(field)
        if column is None:
            return {}
        points = shapely.get_dimensions(self._shapes) == 0
        pixels = shapely.get_coordinates(self._shapes[points]).astype(int).tolist()
        return {(y, x): v for (x, y), v in zip(pixels, column[self._owners[points]], strict=True)}

    def dates_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The earliest date of the features that hold each pixel. The layer has dates."""
        assert self.dates is not None
        dates = np.full(len(rows), "NaT", "datetime64[D]")
        held = self._scanlines.holding(rows, columns, len(self._shapes))
        for date, pixels in zip(self.dates[self._owners], held, strict=False):
            dates[pixels] = np.fmin(dates[pixels], date)
        return dates


def _cells(layer: Layer, field: str) -> list[str]:
    values = np.asarray(layer.column(field)).tolist()
    return ["" if value is None else str(value).strip() for value in values]


def _parse_classes(layer: Layer, field: str) -> list:
    cells = _cells(layer, field)
    parsed = {}
    for cell in dict.fromkeys(cells):
        try:
            parsed[cell] = parse_class(cell)
        except ValueError as error:
            feature = layer.describe(np.array([cells.index(cell)]))
            raise InputError(
                "labels-bad-class", layer.name, feature=feature, field=field, value=cell
            ) from error
    if any(raw is None and "1" in cell for cell, raw in parsed.items()):
        feedback.tell("labels-minus-one", layer.name)
    classes = [parsed[cell] for cell in cells]
    names = layer.column(NAME_FIELD) if field_key(field) == CLASS_FIELD else None
    return classes if names is None else _with_names(classes, names.tolist())


def _with_names(classes: list, names: list) -> list:
    """Name numbered kinds of change, as in a layer from `polygons`, if both fields agree."""
    pairs = {
        (raw.number, name.strip())
        for raw, name in zip(classes, names, strict=True)
        if raw and raw.number and isinstance(name, str) and name.strip()
    }
    by_number = dict(pairs)
    if not len(pairs) == len(by_number) == len(set(by_number.values())):
        return classes
    return [raw and RawClass(raw.number, by_number.get(raw.number, raw.name)) for raw in classes]


def _usable_shapes(
    layer: Layer, classes: list, grid: Grid
) -> tuple[np.ndarray, np.ndarray, Scanlines]:
    """Single points and polygons in pixel coordinates, the feature of each, and their pixels."""
    answered = np.array([raw is not None for raw in classes])
    if layer.column(POINT_FIELD) is None:
        _warn_of(layer, np.flatnonzero(~answered), "labels-skipped", "skipped-no-class")
    elif not answered.all():  # a layer from `suggest` or `sample`, filled in in part
        feedback.tell(
            "labels-points-answered", layer.name, count=answered.sum(), total=len(answered)
        )
    shapes, owners = single_parts(layer.geometries)
    if not len(shapes):
        raise InputError("labels-no-coordinates", layer.name)
    shapeless = np.setdiff1d(np.flatnonzero(answered), owners)
    _warn_of(layer, shapeless, "labels-skipped", "skipped-no-geometry")

    def kept(wanted: np.ndarray, reason: str) -> tuple[np.ndarray, np.ndarray]:
        left, taken = owners[~wanted], owners[wanted]
        _warn_of(layer, np.setdiff1d(left, taken), "labels-skipped", reason)
        _warn_of(layer, np.intersect1d(left, taken), "labels-skipped-in-part", reason)
        return shapes[wanted], taken

    shapes, owners = to_pixels(shapes, layer, grid)[answered[owners]], owners[answered[owners]]
    shapes, owners = kept(shapely.get_dimensions(shapes) != 1, "skipped-line")
    if len(shapes):
        touching = inside(shapes, grid)
        if not touching.any():
            raise no_overlap(layer)
        shapes, owners = kept(touching, "skipped-outside")
    scanlines = Scanlines(shapes, grid.window)
    kept((scanlines.counts() > 0) | (shapely.get_dimensions(shapes) == 0), "skipped-too-small")
    return shapes, owners, scanlines


def _warn_of(layer: Layer, features: np.ndarray, code: str, reason: str | None = None) -> None:
    if len(features):
        why = reason and notice(reason)
        feedback.warn(code, layer.name, features=layer.describe(features), reason=why)


def _parse_dates(layer: Layer, field: str) -> np.ndarray:
    """A datetime64[D] for each feature, NaT where it has none.

    01/02/2024 is read only if another date of the field shows whether the day comes first.
    """
    cells = _cells(layer, field)
    texts = dict.fromkeys(cells)
    readings = [
        {text: _parse_date(text, order) for text in texts} for order in (_DAY_FIRST, _MONTH_FIRST)
    ]
    sound = [reading for reading in readings if None not in reading.values()]
    if sound and sound[0] == sound[-1]:
        return np.array([sound[0][cell] for cell in cells], "datetime64[D]")
    if sound:
        text = next(text for text in texts if sound[0][text] != sound[1][text])
        code = "label-date-ambiguous"
    else:
        best = min(readings, key=lambda reading: list(reading.values()).count(None))
        text = next(text for text in texts if best[text] is None)
        code = "label-date-unreadable"
    feature = layer.describe(np.array([cells.index(text)]))
    raise InputError(code, layer.name, feature=feature, field=field, text=text)


def _parse_date(cell: str, order: str) -> str | None:
    """The date in ISO form, "NaT" for an empty cell, or None for anything else."""
    text = _TIME.sub("", cell.lower())
    if text in _NO_DATE:
        return "NaT"
    if re.fullmatch(r"\d\d?\.\d\d?\.\d{4}", text):  # with dots, the day always comes first
        order = _DAY_FIRST
    if re.fullmatch(r"\d{4}[-/]\d\d", text):  # a month stands for its middle
        text += "-15"
    text = re.sub(r"[\s/.,-]+", "-", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text))
    for form in (*_PLAIN, order):
        with suppress(ValueError):
            return datetime.datetime.strptime(text, form).date().isoformat()
    return None
