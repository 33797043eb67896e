"""Read one layer of points or polygons, from any file or table that holds one."""

import contextlib
import json
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import shapely

from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.io.credentials import download, endpoint_settings
from changekit.io.products.listing import files_in, read_bytes
from changekit.io.remote import PATIENCE, server_trouble, token_header
from changekit.io.vectors.csv_input import read_csv, read_frame
from changekit.io.vectors.kml_input import read_kml, with_class_field
from changekit.io.vectors.layers import (
    ARCHIVES,
    LAYER_FILES,
    TABLES,
    Layer,
    class_fields,
    field_key,
    ogr_path,
    suffix_of,
)
from changekit.io.vectors.ogr import pyogrio
from changekit.support.bounded_json import load_json
from changekit.support.paths import display_name, is_gdal_name, is_remote, plain_path, read_file

#: What to look for in an archive, best first. Beside a layer, a table or JSON is its metadata.
_IN_ARCHIVES = LAYER_FILES - {".json"}, {".json"}, TABLES - {".txt"}
_HTTP = "http://", "https://"


def read_layer(source: Any, field: str | None, *, polygons: bool = False) -> Layer:
    """Of several layers, this reads the one with classes, or else the one with ``polygons``."""
    if hasattr(source, "itertuples"):
        return read_frame(source, "The table")
    if not isinstance(source, str | os.PathLike):
        raise InputError("features-wrong-type", type(source).__name__)
    path, name = os.fspath(source), display_name(source)
    is_text = path.startswith(_HTTP) and suffix_of(path) in (".kml", *TABLES)
    if os.path.exists(path):  # noqa: PTH110 (no raise)
        files = _files_of(path)
    elif is_text:
        files = {"": path}
    elif is_gdal_name(path):
        with _settings_for(path):
            return _read_with_gdal({"": _address(path)}, name, field, polygons)
    else:
        raise InputError("features-missing", name)
    suffixes = set(map(suffix_of, files.values()))
    if suffixes == {".kml"}:
        layer = read_kml([_content(file) for file in files.values()], name)
        return layer if polygons or field else with_class_field(layer)
    if suffixes <= TABLES:
        if len(files) > 1:
            raise InputError("archive-of-tables", name, tables=listed(files))
        return read_csv(_content(*files.values()), name)
    stored = sum(_geojson_entries(file, name) for file in files.values())
    if "" not in files:  # GDAL has its own spelling of names that are not ASCII
        root = next(iter(files.values())).partition("}")[0] + "}"
        files = _layer_files(pyogrio.vsi_listtree(root))
    layer = _read_with_gdal(files, name, field, polygons)
    # GDAL passes in silence over GeoJSON entries whose type is not exactly "Feature".
    if len(files) == 1 and stored > len(layer.numbers):
        warn("geojson-entries-skipped", name, skipped=stored - len(layer.numbers), count=stored)
    return layer


def choose_layer(path: str, field: str | None) -> str:
    """The name of the layer of labels in a file."""
    files = {"": str(ogr_path(path))}
    with _reading(files, display_name(path)):
        return _choose(files, display_name(path), field, polygons=False)[1]


def _files_of(path: str) -> dict[str, str]:
    """The files that may hold the layer, by their names inside an archive, or else by ""."""
    if suffix_of(path) in ARCHIVES:
        members = files_in(str(plain_path(path, avoid="{}")))
        if files := _layer_files(members):
            return files
    return {"": str(ogr_path(path))}  # GDAL may know another format in a zip, such as a geodatabase


def _layer_files(members: list[str]) -> dict[str, str]:
    """The members of an archive that may hold the layer, by their names inside it."""
    # macOS adds a hidden twin of every file.
    members = [member for member in members if not PurePosixPath(member).name.startswith("._")]
    for suffixes in _IN_ARCHIVES:
        if found := [member for member in members if suffix_of(member) in suffixes]:
            return {member.partition("}/")[2]: member for member in found}
    return {}


def _content(file: str) -> bytes:
    if file.startswith(_HTTP):
        return download(file)
    return read_bytes(file) if is_gdal_name(file) else read_file(file)


def _read_with_gdal(
    files: Mapping[str, str], name: str, field: str | None, polygons: bool
) -> Layer:
    with _reading(files, name):
        file, chosen = _choose(files, name, field, polygons)
        # pyogrio stops at the count that a GeoPackage states, unless there is a filter. QGIS leaves
        # that count too low when another program has added features while it was editing.
        every = "1 = 1" if suffix_of(file) == ".gpkg" else None
        meta, ids, shapes, columns = pyogrio.raw.read(
            file,
            layer=chosen,
            where=every,
            return_fids=True,
            force_2d=True,
            datetime_as_string=True,
        )
    for position, subtype in enumerate(meta.get("ogr_subtypes", ())):
        if subtype == "OFSTJSON":  # a GeoJSON field that mixes numbers and text
            columns[position][:] = [_unquoted(value) for value in columns[position]]
    names = meta["fields"].tolist()
    geometries = shapely.from_wkb(shapes, on_invalid="ignore")
    fields = dict(zip(names, columns, strict=True))
    types = dict(zip(names, meta["dtypes"], strict=True))
    return Layer(name, geometries, _declared(meta["crs"]), fields, np.asarray(ids), types=types)


@contextlib.contextmanager
def _reading(files: Mapping[str, str], name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # GDAL's remarks concern features that are reported later, with their numbers.
            warnings.simplefilter("ignore", RuntimeWarning)
            warnings.filterwarnings("ignore", module="pyogrio")
            yield
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeError) as error:
        cause = str(error).split("; It might help")[0].rstrip(". ")
        for inside, file in files.items():
            cause = cause.replace(file, inside or name)
        if any(map(is_remote, files.values())):
            trouble = server_trouble(name, cause) or "server-unreachable"
            raise InputError(trouble, name, cause=cause) from None  # GDAL's error quotes the query
        raise InputError("features-unreadable", name, cause=cause) from error


def _choose(
    files: Mapping[str, str], name: str, field: str | None, polygons: bool
) -> tuple[str, str]:
    """Pass over tables with no geometry, such as QGIS's styles, and layers of another kind."""
    layers = {}
    for inside, file in files.items():
        own = [(layer, kind) for layer, kind in pyogrio.list_layers(file) if kind]
        for layer, kind in own:
            title = inside if inside and len(own) == 1 else f"{inside}/{layer}".lstrip("/")
            layers[title] = file, layer, kind
    if not layers:
        raise InputError("no-layer", name)

    def fits(file: str, layer: str, kind: str) -> bool:
        fields = pyogrio.read_info(file, layer=layer)["fields"]
        if not polygons:
            return bool(class_fields(fields, field))
        has_field = field is None or field_key(field) in map(field_key, fields)
        return has_field and "Point" not in kind and "Line" not in kind

    fit = [title for title, layer in layers.items() if len(layers) == 1 or fits(*layer)]
    if len(fit) != 1:
        raise InputError("several-layers", name, layers=listed(map(repr, layers)))
    if len(layers) > 1:
        tell("only-polygon-layer" if polygons else "only-class-layer", name, layer=fit[0])
    return layers[fit[0]][:2]


@contextlib.contextmanager
def _settings_for(path: str) -> Iterator[None]:
    """pyogrio has a GDAL of its own, apart from rasterio's."""
    unset = {k: v for k, v in PATIENCE.items() if pyogrio.get_gdal_config_option(k) is None}
    ours = unset | endpoint_settings(path, {}) | token_header(path) if is_remote(path) else {}
    before = {key: pyogrio.get_gdal_config_option(key) for key in ours}
    pyogrio.set_gdal_config_options(ours)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(before)


def _address(url: str) -> str:
    """What pyogrio must be given. It would read a "!" in an address as the end of an archive."""
    if "!" not in url or ".zip!" in url or not url.startswith(_HTTP):
        return url
    return f"{'/vsizip/' * url.endswith('.zip')}/vsicurl/{url}"


def _geojson_entries(file: str, name: str) -> int:
    """GDAL also reads some GeoJSON that is not valid JSON, which counts 0 as other formats do."""
    if suffix_of(file) not in (".geojson", ".json"):
        return 0
    try:
        return len(load_json(_content(file), name)["features"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        return 0


def _declared(crs: str | None) -> str | None:
    """A GeoPackage with no CRS stores a stand-in named "Undefined ..."."""
    return None if crs and '["undefined' in crs[:30].lower() else crs


def _unquoted(value: str | None) -> str | None:
    return json.loads(value) if value and value[0] == value[-1] == '"' else value
