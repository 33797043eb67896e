"""GeoTIFFs on their way to disk: their layout, their description, and proof that they are whole."""

import itertools
import json
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
from numpy.typing import DTypeLike
from rasterio._err import CPLE_BaseError
from rasterio.drivers import raster_driver_extensions
from rasterio.enums import Resampling
from rasterio.errors import RasterioError

from changekit.engine.chunks import TILE
from changekit.engine.workers import in_threads, worker_count
from changekit.errors import ChangekitError, InputError, OutputError
from changekit.io.dataset import no_georeferencing_warning
from changekit.io.tiles import LAYOUT, Tiles, TileWriter
from changekit.notices.secrets import without_secrets
from changekit.support.files import PathLike, atomic_output
from changekit.support.grid import Grid, Window
from changekit.support.legend import NODATA, Colour, class_colours, parse_class_names

#: To hold while files are written. GDAL's cache would otherwise grow to 5% of the memory.
_GDAL_SETTINGS = {
    "GDAL_CACHEMAX": 32 * 2**20,
    "GDAL_TIFF_OVR_BLOCKSIZE": TILE,
    "ZSTD_LEVEL_OVERVIEW": 1,
}
#: Generous sizes of one overview's header, and of one tile's entry in it.
_HEADER_BYTES, _INDEX_BYTES = 4096, 16
#: Attributes that describe the array to xarray, and that the file states in its own way.
_NOT_TAGS = {"long_name", "grid_mapping", "coordinates", "crs"}
#: The columns of a map's attribute table, each with GDAL's GDALRATFieldType and GDALRATFieldUsage.
_TABLE_COLUMNS = ("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8)
_NOT_RASTERS = "shp", "geojson", "json", "csv", "html", "ckm"


def check_geotiff_name(path: PathLike) -> None:
    """Refuse a name that promises another format."""
    suffix = Path(path).suffix.lower()[1:]
    if suffix not in ("tif", "tiff") and suffix in {*raster_driver_extensions(), *_NOT_RASTERS}:
        raise OutputError("output-not-tif", path)


@dataclass(frozen=True)
class Header:
    """All of a raster but its pixels."""

    grid: Grid
    dtype: DTypeLike
    nodata: float | None
    band_names: Sequence[str]
    #: Those that are text become tags.
    attrs: Mapping[str, Any]
    #: The number of bands, or None for a plain ``(y, x)``.
    count: int | None = None


class GeoTIFF:
    """The draft of ``target``."""

    def __init__(self, draft: Path, target: Path, header: Header) -> None:
        self._draft, self._target, self._header = draft, target, header
        nodata, dtype = header.nodata, np.dtype(header.dtype)
        self._is_map = not header.count and dtype == np.uint8 and nodata in (None, NODATA)
        if self._is_map:
            nodata = NODATA
        elif nodata is None and dtype.kind == "f":
            nodata = np.nan
        self._nodata = nodata

    def __enter__(self) -> "GeoTIFF":
        with self._gdal(), no_georeferencing_warning():
            with rasterio.open(self._draft, "w", **self._profile()) as self._dataset:
                self._describe()
            rasterio.open(self._draft).close()  # GDAL says nothing if closing fails
            self._tiles = TileWriter(self._draft, self._header.count or 1, self._header.grid.shape)
        return self

    def __exit__(self, *failure: object) -> None:
        self._tiles.close()

    def _describe(self) -> None:
        """Write tags, band names and colours."""
        attrs = self._header.attrs
        tags = {k: v for k, v in attrs.items() if isinstance(v, str) and k not in _NOT_TAGS}
        self._dataset.update_tags(**{key: without_secrets(text) for key, text in tags.items()})
        for band, name in enumerate(self._header.band_names, start=1):
            self._dataset.set_band_description(band, name)
        if (packing := (attrs.get("scale_factor", 1), attrs.get("add_offset", 0))) != (1, 0):
            count = self._dataset.count
            self._dataset.scales, self._dataset.offsets = ([part] * count for part in packing)
        if self._is_map:
            self._describe_classes(parse_class_names(attrs.get("class_names"), "The map"))

    def write(self, tiles: Tiles) -> None:
        """Store a block's tiles, from one thread at a time."""
        with self._gdal():
            self._tiles.add(tiles)

    def finish(self) -> None:
        """Close the file and prove that it is whole."""
        viewed = self._is_map or self._header.attrs.get("CHANGEKIT_KIND") == "series"
        factors = _overview_factors(self._header.grid.shape) if viewed else []
        with self._gdal(), no_georeferencing_warning():
            self._tiles.finish()
            _require_every_tile(self._draft)
            if factors:
                _add_overviews(self._draft, factors)
            # Making overviews has decoded the full-size tiles already.
            for options in [{"overview_level": level} for level in range(len(factors))] or [{}]:
                _require_every_tile(self._draft, **options)
                _decode_every_tile(self._draft, **options)

    def _profile(self) -> dict[str, Any]:
        grid = self._header.grid
        profile = {
            **LAYOUT,
            "bigtiff": "if_safer",
            "sparse_ok": True,
            "height": grid.shape[0],
            "width": grid.shape[1],
            "count": self._header.count or 1,
            "dtype": np.dtype(self._header.dtype),
            "nodata": self._nodata,
            "photometric": "palette" if self._is_map else "minisblack",
            "crs": grid.crs,
            "rpcs": grid.rpcs,
        }
        if not grid.transform.is_identity:
            profile["transform"] = grid.transform
        elif grid.gcps and grid.gcps[0]:
            profile["gcps"], profile["crs"] = grid.gcps[0], grid.gcps[1] or rasterio.CRS()
        return profile

    def _describe_classes(self, names: dict[int, str]) -> None:
        # Values that have no name get a colour too, or they would be drawn black.
        colours = class_colours({**dict.fromkeys(range(1, NODATA), ""), 0: "unchanged"} | names)
        self._dataset.write_colormap(1, colours)
        if names:
            self._dataset.update_tags(class_names=json.dumps(names))
            _write_categories(Path(f"{self._draft}.aux.xml"), names, colours)

    @contextmanager
    def _gdal(self) -> Iterator[None]:
        try:
            with rasterio.Env():
                yield
        except (RasterioError, CPLE_BaseError, OSError, struct.error) as error:
            raise OutputError("output-incomplete", self._target) from error


@contextmanager
def open_outputs(
    headers: Mapping[Any, Header], *, overwrite: bool = False
) -> Iterator[list[GeoTIFF]]:
    """Drafts of these files, which take their names only once all are whole."""
    with ExitStack() as stack:
        stack.enter_context(rasterio.Env(**_GDAL_SETTINGS))
        files = []
        for path, header in headers.items():
            draft = stack.enter_context(atomic_output(path, overwrite=overwrite))
            files.append(stack.enter_context(GeoTIFF(draft, Path(path), header)))
        try:
            yield files
        except ChangekitError:
            raise
        except OSError as error:  # from a reader in the user's own graph; not the disk's fault
            name, cause = Path(next(iter(headers))).name, str(error.__cause__ or error)
            raise InputError("input-failed-midway", name, cause=cause) from error
        for file in files:
            file.finish()


def _write_categories(path: Path, names: dict[int, str], colours: dict[int, Colour]) -> None:
    """A GeoTIFF has no place for class names; GDAL, and so QGIS, finds them in this side file."""
    root = ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    categories = ElementTree.SubElement(band, "CategoryNames")
    for value in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(value, "")
    # Without an attribute table, QGIS's legend would list all 256 colours of the palette.
    table = ElementTree.SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, definition in enumerate(_TABLE_COLUMNS):
        column = ElementTree.SubElement(table, "FieldDefn", index=str(index))
        for tag, text in zip(("Name", "Type", "Usage"), definition, strict=True):
            ElementTree.SubElement(column, tag).text = str(text)
    for index, value in enumerate(sorted({0, *names})):
        row = ElementTree.SubElement(table, "Row", index=str(index))
        for cell in value, names.get(value, value), *colours[value]:
            ElementTree.SubElement(row, "F").text = str(cell)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")


def _overview_factors(shape: tuple[int, ...]) -> list[int]:
    """Halvings, down to one that fits in a tile."""
    return [2**level for level in range(1, ((max(shape) - 1) // TILE).bit_length() + 1)]


def _add_overviews(path: Path, factors: list[int]) -> None:
    with rasterio.open(path) as dataset:
        tiles = dataset.width * dataset.height // TILE**2
    # GDAL crashes if the disk has no room for the overviews' headers, so try that room first.
    size = path.stat().st_size
    with path.open("ab") as file:
        file.write(bytes(_HEADER_BYTES * len(factors) + _INDEX_BYTES * tiles))
    os.truncate(path, size)
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews(factors, Resampling.nearest)


def _require_every_tile(path: Path, **options: int) -> None:
    """A tile that was never stored would read as nodata, but asking for its size raises."""
    with rasterio.open(path, **options) as dataset:
        for band in dataset.indexes:
            for (row, column), _ in dataset.block_windows(band):
                dataset.block_size(band, row, column)


def _decode_every_tile(path: Path, **options: int) -> None:
    def decode(share: int) -> None:
        with rasterio.Env(), rasterio.open(path, **options) as dataset:
            windows = Window(0, 0, *dataset.shape).tiles(TILE, 16 * TILE)
            for window in itertools.islice(windows, share, None, threads):
                for band in dataset.indexes:
                    dataset.read(band, window=window.ranges)

    threads = worker_count()
    list(in_threads(decode, range(threads)))
