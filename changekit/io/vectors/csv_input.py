"""Read labelled points from a table saved as text, or from a DataFrame."""

import re
import unicodedata
from typing import Any

import numpy as np
import shapely

from changekit.errors import InputError
from changekit.io.vectors.layers import PIXELS, Layer, field_key
from changekit.support.tables import read_table

#: The headings of a column of x and of y, and the CRS that they imply.
_AXES = (
    (("lon", "long", "lng", "longitude"), ("lat", "latitude"), "EPSG:4326"),
    (("x", "xcoord", "pointx", "easting"), ("y", "ycoord", "pointy", "northing"), None),
    (("column", "col"), ("row",), PIXELS),
)


def read_csv(content: bytes, name: str) -> Layer:
    table = read_table(content, name, lambda header: bool(_find_axes(header)))
    if not table:
        raise InputError("table-no-coordinates", name)
    cells = np.array(list(table.rows.values()), object).reshape(-1, len(table.header))
    return _points(name, table.header, cells, np.array(list(table.rows), int), "line")


def read_frame(frame: Any, name: str) -> Layer:
    """A GeoDataFrame, or a DataFrame with the columns of a CSV file."""
    header, numbers = list(map(str, frame.columns)), frame.index.to_numpy()
    cells = frame.to_numpy(object, na_value=None)
    column = getattr(frame, "geometry", None)
    shapes = np.array(column, object)
    if column is None or not shapely.is_valid_input(shapes).all():
        return _points(name, header, np.where(frame.isna(), "", cells.astype(str)), numbers, "row")
    fields = {key: cells[:, at] for at, key in enumerate(header) if key != column.name}
    crs = getattr(column, "crs", None)
    return Layer(name, shapely.force_2d(shapes), crs and crs.to_wkt(), fields, numbers, "row")


def _points(
    path: str, header: list[str], cells: np.ndarray, numbers: np.ndarray, noun: str
) -> Layer:
    if not (found := _find_axes(header)):
        raise InputError("table-no-coordinates", path)
    for name in filter(None, header):
        if header.count(name) > 1:
            raise InputError("table-column-twice", path, column=name)
    (x, y), crs = found
    coordinates = _coordinates(cells[:, [x, y]], numbers, path, noun)
    points = shapely.points(coordinates + (0.5 if crs == PIXELS else 0))
    points[np.isnan(coordinates).any(axis=1)] = None
    places = {key for across, down, _ in _AXES for key in (*across, *down)}
    fields = {
        name: cells[:, position]
        for position, name in enumerate(header)
        if name and _heading(name) not in places
    }
    return Layer(path, points, crs, fields, numbers, noun)


def _heading(name: str) -> str:
    """The key of a heading, less a unit such as "(m)"."""
    return field_key(re.sub(r"[(\[].*", "", name))


def _find_axes(header: list[str]) -> tuple[tuple[int, int], str | None] | None:
    keys = [_heading(name) for name in header]
    for across, down, crs in _AXES:
        x, y = ([i for i, key in enumerate(keys) if key in names] for names in (across, down))
        if x and y:
            return (x[0], y[0]), crs
    return None


def _coordinates(cells: np.ndarray, numbers: np.ndarray, path: str, noun: str) -> np.ndarray:
    """Numbers for the rows that have both cells, and NaN for the others."""
    complete = (cells != "").all(axis=1)
    plain = (unicodedata.normalize("NFKC", cell) for cell in cells[complete].ravel())
    texts = [re.sub(r"[\s'’°]", "", cell).replace("−", "-") for cell in plain]
    # "500,005" alone is a decimal. It is thousands if the file also has "5,000,005" or "1,000.5".
    grouping = [
        mark for mark in ",." if any(re.search(rf"[{mark}]\d{{3}}[.,]\d", text) for text in texts)
    ]
    values = []
    for position, text in enumerate(texts):
        for mark in grouping:
            text = re.sub(rf"[{mark}](?=\d{{3}}(\D|$))", "", text)
        try:
            values.append(float(text.replace(",", ".")))
        except ValueError as error:
            number, cell = numbers[complete][position // 2], cells[complete].flat[position]
            raise InputError(
                "table-bad-coordinate", path, noun=noun, number=number, cell=str(cell)
            ) from error
    coordinates = np.full(cells.shape, np.nan)
    coordinates[complete] = np.reshape(values, (-1, 2))
    return coordinates
