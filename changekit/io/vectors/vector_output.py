"""Write features to a file, in batches, whole or not at all."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from changekit.errors import OutputError
from changekit.io.vectors.layers import ogr_path
from changekit.io.vectors.ogr import pyogrio
from changekit.support.files import PathLike, atomic_output

#: Geometries, as Shapely's or as WKB, and for each field one value for each of them.
Batch = tuple[np.ndarray, Mapping[str, np.ndarray]]

DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".csv": "CSV",
    ".shp": "ESRI Shapefile",
    ".kml": "KML",
}
POINT_FILES = ".gpkg", ".geojson", ".json", ".csv"
POLYGON_FILES = ".gpkg", ".geojson", ".shp", ".kml"
#: These hold only longitudes and latitudes.
IN_DEGREES = "GeoJSON", "KML"
_LAYER = "features"
_OWN_COLUMNS = {"FID": "fid", "GEOMETRY_NAME": "geom"}


def vector_driver(path: PathLike, suffixes: Collection[str] = POINT_FILES) -> str:
    """The format that a file's name asks for. Call it first, to refuse a bad name early."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise OutputError("layer-format-unknown", path, suffixes=" or ".join(suffixes))
    return DRIVERS[suffix]


def write_features(
    path: PathLike,
    batches: Iterable[Batch],
    *,
    geometry_type: str,
    crs: CRS | str | None,
    overwrite: bool,
) -> None:
    """Write at least one batch, which may be empty, holding one at a time in memory.

    GeoJSON and KML are reprojected to WGS 84, as their standards ask. CSV is for points only.
    """
    driver = vector_driver(path, DRIVERS)
    if driver == "KML" and not crs:
        raise OutputError("kml-needs-crs", path)
    with atomic_output(path, overwrite=overwrite) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        warnings.filterwarnings(
            "ignore", "Normalized/laundered|Layer name|Longitude .* has been mod"
        )
        draft = ogr_path(scratch)
        # Only a GeoPackage can be appended to cheaply, so the other formats are streamed from one.
        package = draft if driver == "GPKG" else draft.with_name("batches.gpkg")
        layer = draft.stem if draft.stem[:1].isalnum() and "gpkg" not in draft.stem else _LAYER
        try:
            written = _write_package(package, layer, batches, geometry_type, crs)
            if driver != "GPKG":
                _convert(package, draft, driver)
                package.unlink()
            _check_complete(draft, written)
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise OSError(str(error).replace(str(draft), str(path))) from error


def as_frame(batch: Batch, crs: CRS | str | None) -> Any:
    """The features as a GeoDataFrame."""
    import geopandas

    geometries, fields = batch
    frame = geopandas.GeoDataFrame(dict(fields), geometry=geometries, crs=crs or None)
    return frame.astype({name: object for name, values in fields.items() if values.dtype == object})


def _write_package(
    path: Path, layer: str, batches: Iterable[Batch], geometry_type: str, crs: CRS | str | None
) -> int:
    written = 0
    for geometries, fields in batches:
        geometries = np.asarray(geometries, object)
        is_wkb = len(geometries) and isinstance(geometries[0], bytes)
        pyogrio.raw.write(
            path,
            geometries if is_wkb else shapely.to_wkb(geometries),
            [_column(values) for values in fields.values()],
            list(fields),
            field_mask=[np.ma.getmask(v) if np.ma.is_masked(v) else None for v in fields.values()],
            layer=layer,
            driver="GPKG",
            geometry_type=geometry_type,
            crs=crs.to_wkt() if isinstance(crs, CRS) and crs else crs or None,
            append=path.exists(),
            dataset_options={"VERSION": "1.2"},  # older QGIS warns about later versions
            layer_options={key: unused_name(name, fields) for key, name in _OWN_COLUMNS.items()},
        )
        written += len(geometries)
    return written


def unused_name(name: str, taken: Iterable[str]) -> str:
    """A name for a new field. Formats ignore the case of letters."""
    taken = {other.lower() for other in taken}
    while name.lower() in taken:
        name += "_"
    return name


def _column(values: np.ndarray) -> np.ndarray:
    """Text as objects: a fixed-width array would limit what can later be typed in the field."""
    values = np.asarray(values)
    return values.astype(object) if values.dtype.kind == "U" else values


def _convert(package: Path, path: Path, driver: str) -> None:
    with pyogrio.raw.open_arrow(package, batch_size=4096) as (meta, stream):
        if driver == "CSV":
            options = {"GEOMETRY": "AS_XY", "STRING_QUOTING": "IF_NEEDED"}
        elif driver == "KML":
            options = {}
        elif driver == "ESRI Shapefile":
            options = {"ENCODING": "UTF-8"}
        else:
            options = {"RFC7946": "YES" if meta["crs"] else "NO", "COORDINATE_PRECISION": "10"}
        pyogrio.raw.write_arrow(
            stream,
            path,
            driver=driver,
            geometry_name=meta["geometry_name"],
            geometry_type=meta["geometry_type"],
            crs=meta["crs"],
            layer_options=options,
        )


def _check_complete(path: Path, written: int) -> None:
    """GDAL's text drivers can meet a full disk in silence."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 16, 0))
        end = file.read()
    if path.suffix == ".kml":  # which GDAL could only count by holding all of it
        is_whole = end.rstrip().endswith(b"</kml>")
    else:
        found = pyogrio.read_info(path, force_feature_count=True)["features"]
        is_whole = found == written and (path.suffix != ".csv" or end.endswith(b"\n"))
    if not is_whole:
        raise OSError("the file was cut short")
