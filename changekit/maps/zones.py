"""Hectares of each class of a map, zone by zone."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from changekit import feedback
from changekit.errors import OutputError
from changekit.io.vectors.vector_output import POLYGON_FILES, unused_name, write_features
from changekit.labels.layer import ClassLayer, open_classes
from changekit.maps.totals import Key, Totals, add_up, period_names, period_of
from changekit.maps.zone_layer import Zones, optional_zones
from changekit.support.files import PathLike, atomic_output, check_outputs
from changekit.support.grid.area import SQUARE_METRES_PER_HECTARE, has_areas
from changekit.support.legend import NODATA, complete_names, severity_ranges
from changekit.support.notebook import Table

NOT_SEEN, OUTSIDE = "not seen", "outside the map"

_TABLES = ".csv", ".json"

#: Each class by name, with four rows over the zones: its pixels and hectares, and those confirmed.
Columns = list[tuple[str, np.ndarray]]


def areas(
    map: Any,
    output: PathLike | None = None,
    *,
    zones: Any = None,
    zone_field: str | None = None,
    by: str | None = None,
    overwrite: bool = False,
) -> Table:
    """Add up a map's pixels and true hectares, as rows of zone, class, pixels and area_ha.

    Each zone has a row for every class, one for nodata ("not seen"), and one for any part of it
    that is "outside the map". With no CRS, ``area_ha`` is None. For a map from `series`, the rows
    also say how much later images have confirmed, as confirmed_pixels and confirmed_ha. The result
    is a list of dicts, which ``pandas.DataFrame`` takes as it is.

    Args:
        map: A raster file, a DataArray or an array.
        output: A ``.csv`` or ``.json`` table, or a copy of the zones with a field for each class:
            ``.gpkg``, ``.geojson``, ``.shp`` or ``.kml``.
        zones: Polygons, which may overlap, as a file or a GeoDataFrame. By default, the whole map.
        zone_field: The field that names the zones. Features of one name are one zone.
        by: For a map from `series`, ``"month"`` (the default) or ``"year"``.
        overwrite: Replace ``output`` if it exists.
    """
    suffix = None if output is None else Path(output).suffix.lower()
    known = _TABLES if zones is None else _TABLES + POLYGON_FILES
    if suffix not in (None, *known):
        raise OutputError("totals-format", output, known=" or ".join(known))
    layer = open_classes(map)
    check_outputs([output], overwrite=overwrite, inputs=[map, layer.files, zones])
    by = period_of(layer, by, ["month", "year"])
    zones = optional_zones(zones, layer.grid, zone_field)
    if zones is None:
        rows = _rows(layer, ["whole map"], _columns(layer, add_up(layer, by), by))
    else:
        columns = _measure(layer, zones, by)
        rows = _rows(layer, zones.names, columns)
        _warn_of_small_zones(zones, columns)
    if ranges := severity_ranges(layer.tags, layer.name):
        rows = Table(row | {"severity": ranges.get(row["class"], "")} for row in rows)
    if output is None:
        return rows
    if suffix in _TABLES:
        _write_table(output, rows, overwrite)
    else:
        if len(zones.names) < len(zones.of_features):
            columns = _measure(layer, zones.one_for_each_feature(), by)
        _write_layer(output, zones, columns, overwrite)
    return rows


def _measure(layer: ClassLayer, zones: Zones, by: str | None) -> Columns:
    count = len(zones.names)
    columns = _columns(layer, add_up(layer, by, zones.scanlines(), count), by, count)
    on_the_map = np.sum([sums[1] for _, sums in columns], axis=0) * SQUARE_METRES_PER_HECTARE
    outside = zones.outside(on_the_map) / SQUARE_METRES_PER_HECTARE
    if outside.any():
        columns.append((OUTSIDE, np.outer([0, 1, 0, 0], outside)))
    return columns


def _columns(layer: ClassLayer, totals: Totals, by: str | None, count: int = 1) -> Columns:
    """Every class that the map could hold, in each of its periods, and then nodata."""
    codes = {key.code for key in totals if key.code != NODATA} | set(layer.names)
    names = complete_names(codes | {0, 1} if codes <= {0, 1} or by else codes, layer.names)
    titles = {Key(code): name for code, name in names.items() if not (by and code)}
    if by:
        kinds = {code: name for code, name in names.items() if code}
        for period, title in period_names(layer, totals, by).items():
            for code, kind in kinds.items():
                titles[Key(code, period)] = f"{title} {kind}" if len(kinds) > 1 else title
    titles[Key(NODATA)] = NOT_SEEN
    nothing, columns = np.zeros((2, count)), []
    for key, title in titles.items():
        confirmed = totals.get(key._replace(confirmed=True), nothing)
        columns.append((title, np.vstack([totals.get(key, nothing) + confirmed, confirmed])))
    return columns


def _rows(layer: ClassLayer, zones: list[str], columns: Columns) -> Table:
    table: list[Any] = [(name, sums.round(6).T.tolist()) for name, sums in columns]
    rows, placed = Table(), has_areas(layer.grid)
    for at, zone in enumerate(zones):
        for name, sums in table:
            pixels, hectares, confirmed_pixels, confirmed_ha = sums[at]
            if name == OUTSIDE and not hectares:
                continue
            row = {"zone": zone, "class": name, "pixels": int(pixels)}
            row["area_ha"] = hectares if placed else None
            if layer.series:
                row["confirmed_pixels"] = int(confirmed_pixels)
                row["confirmed_ha"] = confirmed_ha if placed else None
            rows.append(row)
    return rows


def _warn_of_small_zones(zones: Zones, columns: Columns) -> None:
    has_polygon = np.unique(zones.of_features[zones.features])
    measured = np.sum([sums for _, sums in columns], axis=(0, 1)) > 0
    if empty := [repr(zones.names[zone]) for zone in has_polygon[~measured[has_polygon]]]:
        feedback.warn("zones-without-pixels", zones.layer.name, which=feedback.listed(empty))


def _write_table(path: PathLike, rows: list[dict[str, Any]], overwrite: bool) -> None:
    with atomic_output(path, overwrite=overwrite) as draft:
        if draft.suffix == ".json":
            draft.write_text(json.dumps(rows, indent=2) + "\n", encoding="utf-8")
            return
        # Without the byte-order mark, Excel reads UTF-8 as another encoding.
        with draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            file.write(",".join(rows[0]) + "\r\n")
            for row in rows:
                writer.writerow(as_cell(c) if isinstance(c, str) else c for c in row.values())


def as_cell(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even in quotation marks."""
    return f"'{cell}" if re.match(r"\s*[-=+@＝＋－＠]|[\t\r\n]", cell) else cell


def _write_layer(path: PathLike, zones: Zones, columns: Columns, overwrite: bool) -> None:
    fields = zones.layer.stored_fields()
    for name, (pixels, hectares, *_) in columns:
        title = re.sub(r"\W+", "_", name)
        if not has_areas(zones.grid):
            fields[unused_name(f"px_{title}", fields)] = pixels.astype(np.int64)
        else:
            fields[unused_name(f"ha_{title}", fields)] = hectares.round(6)
    kept, parts = np.unique(zones.features, return_inverse=True)
    batch = (
        shapely.multipolygons(zones.polygons, indices=parts),
        {k: v[kept] for k, v in fields.items()},
    )
    crs = zones.grid.crs and (zones.crs or zones.grid.crs)
    write_features(path, [batch], geometry_type="MultiPolygon", crs=crs, overwrite=overwrite)
