"""Edit one layer of a GeoPackage in place, a transaction at a time, and touch nothing else.

A GeoPackage is an SQLite database (OGC 12-128). pyogrio can append to a layer but not change it.
"""

import io
import json
import sqlite3
import struct
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from changekit.errors import InputError, OutputError
from changekit.io.vectors.layers import class_fields, ogr_path
from changekit.io.vectors.ogr import pyogrio
from changekit.io.vectors.vector_input import choose_layer
from changekit.io.vectors.vector_output import write_features

Row = dict[str, Any]

#: GDAL lists no table with this prefix as a layer.
_NOTES = "gpkgext_changekit"
#: Where GDAL keeps the number of each layer's features.
_COUNTS = "gpkg_ogr_contents"
#: The doubles that follow a geometry's header, by the kind of its envelope.
_ENVELOPES = 0, 4, 6, 6, 8
#: A layer that may hold curves takes straight polygons too.
_STRAIGHT_KINDS = {"CURVEPOLYGON": "POLYGON", "MULTISURFACE": "MULTIPOLYGON"}


def layer_for_labels(path: Path, field: str, crs: CRS | None, *, named: bool) -> "FeatureTable":
    """The layer that ``--labels`` reads. If there is none, an empty one of polygons is made.

    ``named`` says that the user chose ``field``, so that a file without it is a slip.
    """
    nothing = np.empty(0, object)
    if not path.exists():
        empty = [(nothing, {field: nothing})]
        write_features(path, empty, geometry_type="Polygon", crs=crs, overwrite=False)
    wanted = field if named else None
    with _connected(path) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
        layers = database.execute("SELECT table_name FROM gpkg_geometry_columns").fetchall()
        fit = any(class_fields(_columns(database, name), wanted) for (name,) in layers)
    if named and layers and not fit:
        raise InputError("package-lacks-field", path, field=field)
    if not fit:
        name = "labels"
        while name in map(str.lower, tables):
            name += "_new"
        place = {"geometry_type": "Polygon", "crs": crs.to_wkt() if crs else None}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(ogr_path(path), nothing, [nothing], [field], layer=name, **place)
    return FeatureTable(path, choose_layer(str(path), wanted))


class FeatureTable:
    """A layer by its name. Each use opens the file anew, so others may edit it in between."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path.absolute()
        with _connected(self.path) as database:
            self.name, self.geometry, kind, self._srs, self._has_z = database.execute(
                "SELECT table_name, column_name, geometry_type_name, srs_id, z == 1 "
                "FROM gpkg_geometry_columns WHERE table_name = coalesce(?, table_name)",
                [name],
            ).fetchone()
            columns = _columns(database, self.name)
        #: The declared type of its geometries, such as "POLYGON".
        self.kind: str = _STRAIGHT_KINDS.get(kind.upper(), kind.upper())
        self.key = next((name for name, column in columns.items() if column["pk"]), "rowid")

    @contextmanager
    def open(self, *, write: bool = False) -> Iterator["Transaction"]:
        """All that is written in the block is on disk when it ends, or none of it."""
        with _connected(self.path) as database:
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Transaction(self, database)
            # QGIS stores a count that leaves out what was added here while it was editing.
            if write and database.total_changes and _columns(database, _COUNTS):
                count = f"SELECT count(*) FROM {_quoted(self.name)}"
                database.execute(
                    f"UPDATE {_COUNTS} SET feature_count = ({count}) WHERE table_name = ?",
                    [self.name],
                )
            database.execute("COMMIT")

    def stamp(self) -> list[tuple[int, int]]:
        """Differs after a write. While QGIS has the file open, it writes to a log beside it."""
        found = (file.stat() for file in (self.path, Path(f"{self.path}-wal")) if file.exists())
        return [(status.st_mtime_ns, status.st_size) for status in found]

    def encode(self, shape: shapely.Geometry) -> bytes:
        """A single point or polygon, as this layer stores it."""
        if self.kind.startswith("MULTI"):
            collect = shapely.multipoints if "POINT" in self.kind else shapely.multipolygons
            shape = collect([shape])
        shape = shapely.force_3d(shape) if self._has_z else shape
        west, south, east, north = shape.bounds
        header = struct.pack("<2sBBi4d", b"GP", 0, 0b11, self._srs, west, east, south, north)
        return header + shapely.to_wkb(shape, flavor="iso")


class Transaction:
    def __init__(self, table: FeatureTable, database: sqlite3.Connection) -> None:
        self._table, self._database = table, database
        self._name, self._key = _quoted(table.name), _quoted(table.key)

    @property
    def fields(self) -> dict[str, str]:
        """The declared type of each field."""
        own, columns = (self._table.key, self._table.geometry), self._columns()
        return {name: columns[name]["type"].upper() for name in columns if name not in own}

    def rows(self) -> dict[int, Row]:
        found = self._database.execute(f"SELECT * FROM {self._name} ORDER BY {self._key}")
        return {row[self._table.key]: dict(row) for row in found}

    def insert(self, row: Row) -> Row:
        """Add a feature, and return it as stored. A required field that it lacks is left blank."""
        blanks = {
            name: "" if column["type"].upper().startswith("TEXT") else 0
            for name, column in self._columns().items()
            if column["notnull"] and column["dflt_value"] is None and not column["pk"]
        }
        row = blanks | row
        self._add_missing(*row)
        names, marks = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
        added = self._change(f"INSERT INTO {self._name} ({names}) VALUES ({marks})", *row.values())
        query = f"SELECT * FROM {self._name} WHERE {self._key} = ?"
        return dict(self._database.execute(query, [added.lastrowid]).fetchone())

    def delete(self, key: int) -> None:
        self._change(f"DELETE FROM {self._name} WHERE {self._key} = ?", key)

    def update(self, key: int, field: str, value: object) -> None:
        self._add_missing(field)
        statement = f"UPDATE {self._name} SET {_quoted(field)} = ? WHERE {self._key} = ?"
        self._change(statement, value, key)

    def notes(self) -> dict[str, Any]:
        """What the labelling page has kept beside the layers."""
        if not _columns(self._database, _NOTES):
            return {}
        kept = self._database.execute(f"SELECT name, value FROM {_NOTES}")
        return {name: json.loads(value) for name, value in kept}

    def note(self, name: str, value: object) -> None:
        run = self._database.execute
        run(f"CREATE TABLE IF NOT EXISTS {_NOTES} (name TEXT PRIMARY KEY, value TEXT)")
        run(f"REPLACE INTO {_NOTES} VALUES (?, ?)", [name, json.dumps(value)])

    def _columns(self) -> dict[str, sqlite3.Row]:
        return _columns(self._database, self._table.name)

    def _add_missing(self, *fields: str) -> None:
        for field in set(fields) - set(self._columns()):
            self._database.execute(f"ALTER TABLE {self._name} ADD COLUMN {_quoted(field)} TEXT")

    def _change(self, statement: str, *values: object) -> sqlite3.Cursor:
        if not self._database.total_changes:  # with no stated extent, readers measure it
            self._database.execute(
                "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL, "
                "last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?",
                [self._table.name],
            )
        return self._database.execute(statement, values)


def decode(blobs: list[bytes | None]) -> np.ndarray:
    """Stored geometries as Shapely's, with None for those that it cannot read."""
    plain = [blob and blob[8 + 8 * _ENVELOPES[blob[3] >> 1 & 7] :] for blob in blobs]
    try:
        shapes = shapely.from_wkb(np.array(plain, object), on_invalid="ignore")
    except NotImplementedError:  # QGIS can draw arcs, which Shapely cannot hold
        shapes = shapely.from_wkb(_without_curves(plain), on_invalid="ignore")
    return shapely.force_2d(shapes)


def _without_curves(shapes: list[bytes | None]) -> np.ndarray:
    """GDAL turns curves into short straight edges as it reads them, just as for ``--labels``."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {"driver": "GPKG", "layer": "curves", "geometry_type": "Unknown"}
        pyogrio.raw.write(file, np.array(shapes, object), [], [], **options)
        return pyogrio.raw.read(file.getvalue())[2]


def sqlite_address(path: Path) -> str:
    """SQLite refuses the host in the address of a Windows share, so it goes into the path."""
    rest = path.absolute().as_uri().removeprefix("file://")
    return f"file://{rest}" if rest.startswith("/") else f"file:////{rest}"


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        address = f"{sqlite_address(path)}?mode=rw"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA synchronous = EXTRA")
            # The triggers that keep the spatial index call these.
            database.create_function("ST_IsEmpty", 1, lambda blob: blob and blob[3] >> 4 & 1)
            for side, name in enumerate(("MinX", "MinY", "MaxX", "MaxY")):
                database.create_function(f"ST_{name}", 1, partial(_bound, side))
            yield database
    except sqlite3.Error as error:
        raise OutputError("package-not-editable", path, cause=str(error)) from error


def _bound(side: int, blob: bytes | None) -> float:
    return float(shapely.bounds(decode([blob]))[0, side])


def _columns(database: sqlite3.Connection, table: str) -> dict[str, sqlite3.Row]:
    found = database.execute("SELECT * FROM pragma_table_info(?)", [table])
    return {column["name"]: column for column in found}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
