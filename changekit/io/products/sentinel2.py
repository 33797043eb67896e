"""Sentinel-2's offset, which depends on the processing baseline, and the clouds of Level 1C."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np
from rasterio.io import DatasetReader

from changekit.errors import InputError
from changekit.feedback import warn
from changekit.imagery import reflectance
from changekit.imagery.image import Image
from changekit.imagery.mask_kinds import KINDS, MaskKind
from changekit.imagery.reflectance import SENTINEL2_OFFSET
from changekit.io.dataset import read_asset
from changekit.io.products.listing import read_xml
from changekit.io.products.records import Granule, Mask
from changekit.support.grid import Grid

_FIRST_BASELINE = 4
_SCENE = re.compile(r"T\d\d[A-Z]{3}_\d{8}T\d{6}")
VISIBLE = {"B01": "coastal", "B02": "blue", "B03": "green", "B04": "red"}
#: The name of each layer, in the order of the metadata's ``band_id``.
MSI = VISIBLE | {
    "B05": "rededge1",
    "B06": "rededge2",
    "B07": "rededge3",
    "B08": "nir",
    "B8A": "nir08",
    "B09": "nir09",
    "B10": "cirrus",
    "B11": "swir16",
    "B12": "swir22",
}

#: Bands in which water, shadow or vegetation is dark, best first. The first three are visible.
_DARK = "red", "blue", "green", "swir22", "swir16", "nir"
_TELLING = "green", "red", "nir", "swir22"
#: Without the offset, the darkest vegetation is far below a visible reflectance of 0.1.
_BRIGHT, _VEGETATION = 1000, 4
_ENOUGH = 100
_SIDE = 256

#: The shares of a file's height and width that bound a part of it: top, left, bottom, right.
Part = tuple[float, ...]


def complete(granule: Granule, files: Sequence[str]) -> Granule:
    """Take the scale and each band's offset from the product's metadata."""
    metadata = _metadata_of(granule, files)
    if metadata is None:
        day = f"{granule.day:%Y%m%d}" if granule.day else r"\d{8}"
        baseline = re.search(rf"_{day}T\d{{6}}_N(\d\d)\d\d_", granule.assets[0].path)
        due = offset_is_due(float(baseline[1]) if baseline else None, granule.day)
        granule = replace(granule, offset_in_doubt=True, baseline_unknown=not baseline)
        return with_offset(granule, SENTINEL2_OFFSET * due)
    steps, offsets = 10_000.0, {}
    for element in metadata.iter():
        if element.tag in ("QUANTIFICATION_VALUE", "BOA_QUANTIFICATION_VALUE"):
            steps = float(element.text or steps)
        elif element.tag in ("RADIO_ADD_OFFSET", "BOA_ADD_OFFSET"):
            offsets[list(MSI)[int(element.attrib["band_id"])]] = float(element.text or 0)
    assets = []
    for asset in granule.assets:
        offset = offsets.get(asset.aliases[0], 0) / steps
        assets.append(asset.declaring(scale=1 / steps, offset=offset))
    return replace(granule, assets=tuple(assets))


def complete_with_clouds(granule: Granule, files: Sequence[str]) -> Granule:
    """Level 1C marks opaque cloud and cirrus: as two bands from baseline 04.00, and as polygons
    before it."""
    granule = complete(granule, files)
    found = [p for p in files if re.search(r"MSK_CLASSI_B00\.(jp2|tiff?)$|MSK_CLOUDS_B00\.gml$", p)]
    scenes = {scene[0] for scene in map(_SCENE.search, files) if scene}
    if not found or ("/GRANULE/" not in found[0] and len(scenes) > 1):  # it may be another's
        return granule
    clouds = MaskKind("Sentinel-2 cloud outlines")
    kind = replace(clouds, tight_clouds=clouds) if found[0].endswith(".gml") else KINDS["classi"]
    return replace(granule, mask=Mask(found[0], kind))


def _metadata_of(granule: Granule, files: Sequence[str]) -> Element | None:
    """That of its own SAFE. Among loose bands, only metadata that lists their scene is theirs."""
    path = granule.assets[0].path
    scene = _SCENE.search(path.rpartition("/")[2])
    for file in files:
        if re.search(r"MTD_MSIL(1C|2A)\.xml$", file):
            metadata = read_xml(file)
            listed = " ".join(element.text or "" for element in metadata.iter("IMAGE_FILE"))
            if "/GRANULE/" in path or (scene and scene[0] in listed):
                return metadata
    return None


def offset_is_due(baseline: float | None, day: date | None) -> bool:
    """The day is only a guess, as older passes have been processed again."""
    if baseline is not None:
        return baseline >= _FIRST_BASELINE
    return day is not None and day >= reflectance.FIRST_DAY


def with_offset(granule: Granule, offset: float) -> Granule:
    assets = [
        asset.declaring(offset=offset) if asset.aliases[0] in MSI else asset
        for asset in granule.assets
    ]
    return replace(granule, assets=tuple(assets))


def with_checked_offset(granule: Granule, chosen: Sequence[str]) -> Granule:
    """The granule with the offset that its values show. Where they cannot tell, the claim holds."""
    assets, name = granule.finest, next((name for name in _DARK if name in chosen), None)
    if not granule.offset_in_doubt or name is None:
        return granule
    values, part = read_asset(assets[name].path, _glance)
    valid = values[values > 0]
    if valid.size < _ENOUGH:
        return granule

    def beside(path: str) -> np.ndarray:
        return read_asset(path, partial(_same_part, part, values.shape))

    is_too_dark = np.mean(valid < reflectance.IMPOSSIBLE_COUNT) > reflectance.RARE
    if assets[name].band.offset:
        if is_too_dark:
            warn("offset-removed-already", granule.name, offset=SENTINEL2_OFFSET)
        return with_offset(granule, 0.0) if is_too_dark else granule
    if name in _DARK[:3] and granule.mask and "L2A" in granule.title and not is_too_dark:
        leaves = values[(beside(granule.mask.path) == _VEGETATION) & (values > 0)]
        if leaves.size >= _ENOUGH and np.percentile(leaves, 1) >= _BRIGHT:
            warn("offset-still-due", granule.name)
            return with_offset(granule, SENTINEL2_OFFSET)
    if not granule.baseline_unknown or reflectance.is_dark({name: valid}):
        return granule
    # Where no metadata is left, the values alone must tell.
    counts = {role: beside(assets[role].path).astype(float) for role in _TELLING if role in assets}
    seen = np.all([own > 0 for own in counts.values()], axis=0)
    counts = {role: own[seen] for role, own in counts.items()}
    verdict = reflectance.has_offset(counts) if counts else None
    if verdict is None:
        raise InputError("offset-unknown", granule.name, offset=SENTINEL2_OFFSET)
    if verdict:
        warn("offset-guessed", granule.name)
    return with_offset(granule, SENTINEL2_OFFSET * verdict)


def _glance(dataset: DatasetReader) -> tuple[np.ndarray, Part]:
    """The whole file from its smallest overview, or else the first of a few places with data."""
    height, width = dataset.shape
    step = max(dataset.overviews(1), default=1)
    if max(height, width) <= 4 * _SIDE * step:
        shape = -(-height // step), -(-width // step)
        return dataset.read(1, out_shape=shape), (0, 0, 1, 1)
    for down, across in ((0.5, 0.5), (0.1, 0.1), (0.9, 0.9), (0.1, 0.9), (0.9, 0.1)):
        top, left = int(down * height / _SIDE) * _SIDE, int(across * width / _SIDE) * _SIDE
        bottom, right = min(top + _SIDE, height), min(left + _SIDE, width)
        values = dataset.read(1, window=((top, bottom), (left, right)))
        if values.any():
            break
    return values, (top / height, left / width, bottom / height, right / width)


def _same_part(part: Part, shape: tuple[int, ...], dataset: DatasetReader) -> np.ndarray:
    top, left, bottom, right = np.round(np.multiply(part, dataset.shape * 2)).astype(int)
    window = (top, max(bottom, top + 1)), (left, max(right, left + 1))
    return dataset.read(1, window=window, out_shape=shape)


def cloud_outlines(path: str, grid: Grid) -> Image | None:
    """1 under a cloud, or None for a clear sky. The polygons are in the tile's own CRS."""
    import shapely

    from changekit.io.vectors.regions import Region

    polygons = []
    for polygon in read_xml(path).iterfind(".//{*}Polygon"):
        outer, *holes = map(_ring, polygon.iterfind(".//{*}posList"))
        polygons.append(shapely.Polygon(outer, holes))
    return Region(shapely.GeometryCollection(polygons), grid, crs=grid.crs) if polygons else None


def _ring(positions: Element) -> np.ndarray:
    numbers = np.array((positions.text or "").split(), float)
    return numbers.reshape(-1, int(positions.get("srsDimension", 2)))[:, :2]
