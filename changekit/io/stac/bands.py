"""What an Item says of an asset's bands or cloud classes, wherever STAC 1.0 or 1.1 allows it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from changekit.imagery.image import Band
from changekit.imagery.mask_kinds import KINDS, MaskKind

_LISTS = "eo:bands", "raster:bands", "bands"
_NAMES = "common_name", "name"
#: The fields that a band takes from its asset, and an asset from its Item's properties.
_OF_ITEM = "raster:scale", "raster:offset", "nodata", "file:nodata", "unit", "data_type"
_OF_ASSET = "eo:common_name", "classification:classes", "classification:bitfields"

_BY_KEY = {"scl": "scl", "qa_pixel": "landsat-c2", "udm2": "udm2", "oa_fmask": "python-fmask"}
_HIDES = re.compile(r"cloud|cirrus|shadow", re.I)
_DENIES = re.compile(r"(?<![a-z])(no|non|not|free|clear|low|cloudless)(?![a-z])", re.I)
#: In a field about cloud, the classes that say that there is some.
_AFFIRMS = re.compile(r"(?<![a-z])(yes|true|mixed|high|present|detected)(?![a-z])", re.I)


def bands_of(
    key: str, asset: Mapping[str, Any], properties: Mapping[str, Any], *, alone: bool
) -> list[dict[str, Any]]:
    """The fields of each band, without their prefixes. The narrowest statement wins.

    A band has an ``index`` if the Item gives its place in the file. Otherwise there is one entry,
    for all the bands. ``alone`` says that the Item has no other image.
    """
    of_item = _listed(properties)
    by_name = {band[name]: band for band in of_item for name in _NAMES if name in band}
    own = _listed(asset) or (of_item if alone and key not in by_name else [])
    item_wide, asset_wide = _fields(properties, _OF_ITEM), _fields(asset, _OF_ITEM + _OF_ASSET)
    polarisations = list(asset.get("sar:polarizations") or [])
    if len(polarisations) == 1:
        asset_wide.setdefault("common_name", polarisations[0].lower())
    if not own:
        return [item_wide | by_name.get(key, {}) | asset_wide]
    return [
        item_wide | by_name.get(band.get("name"), {}) | asset_wide | band | {"index": index}
        for index, band in enumerate(own)
    ]


def overlaid(band: Band, declared: Mapping[str, Any]) -> Band:
    """A band as its product's record has it, corrected by one entry of `bands_of`."""
    if "scale" in declared:
        band = replace(band, scale=float(declared["scale"]))
    elif str(declared.get("data_type")).startswith("float"):  # no longer the mission's counts
        band = replace(band, scale=1.0, offset=0.0)
    if "offset" in declared:
        band = replace(band, offset=float(declared["offset"]))
    fill = declared.get("nodata", [])
    fill = fill if isinstance(fill, list) else [fill]
    band = replace(band, nodata=(*band.nodata, *map(float, fill)))
    return replace(band, unit="dB") if str(declared.get("unit")).lower() == "db" else band


def _listed(place: Mapping[str, Any]) -> list[dict[str, Any]]:
    """STAC 1.0 has a list of the bands for each extension, and 1.1 has one for all."""
    bands: list[dict[str, Any]] = []
    for key in _LISTS:
        for index, entry in enumerate(place.get(key) or ()):
            if index == len(bands):
                bands.append({})
            if isinstance(entry, Mapping):
                bands[index] |= _fields(entry, tuple(entry))
    return bands


def _fields(place: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key.rpartition(":")[2]: place[key] for key in keys if place.get(key) is not None}


def mask_kind(key: str, band: Mapping[str, Any]) -> MaskKind | None:
    """``band`` is what is said of an asset's first band, without the prefixes of extensions."""
    for ending, kind in _BY_KEY.items():
        if re.search(rf"(^|[-_:]){ending}$", key, re.I):
            return KINDS[kind]
    classes = band.get("classes") or ()
    values = [int(entry["value"]) for entry in classes if _says(_HIDES, entry)]
    states = [
        ((2 ** field["length"] - 1) << field["offset"], value << field["offset"])
        for field in band.get("bitfields") or ()
        for value in _hiding_values(field)
    ]
    if not values and not states:
        return None
    values += [int(entry["value"]) for entry in classes if entry.get("nodata")]
    return MaskKind(f"the clouds of {key}", values=tuple(values), states=tuple(states))


def _hiding_values(field: Mapping[str, Any]) -> list[int]:
    """The values of a field of one or more bits that mean cloud or its shadow."""
    classes = field.get("classes") or ()
    values = [
        int(entry["value"])
        for entry in classes
        if _says(_HIDES, entry) or (_says(_HIDES, field) and _says(_AFFIRMS, entry))
    ]
    if values or not _says(_HIDES, field) or "confidence" in _name(field).lower():
        return values
    return list(range(1, 2 ** min(field["length"], 8)))


def _says(words: re.Pattern, entry: Mapping[str, Any]) -> bool:
    return bool(words.search(_name(entry))) and not _DENIES.search(_name(entry))


def _name(entry: Mapping[str, Any]) -> str:
    return str(entry.get("name") or entry.get("description"))
