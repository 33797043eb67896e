"""SNAP's BEAM-DIMAP: a .dim file that describes the ENVI files in the .data folder beside it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from changekit.errors import InputError
from changekit.imagery.dates import date_in_tags, day_in_name
from changekit.imagery.image import Band
from changekit.io.products.known import track
from changekit.io.products.listing import on_disk, read_xml
from changekit.io.products.records import Asset, Granule
from changekit.io.products.sentinel2 import MSI

_SENTINEL2 = {layer.replace("B0", "B"): name for layer, name in MSI.items()}
_BACKSCATTER = re.compile(
    r"(?P<kind>sigma0|gamma0|beta0|intensity|amplitude)_(\w+_)?(?P<name>[hv]{2})(_\w+)?", re.I
)


def read_dim(path: str, files: Sequence[str]) -> Granule | None:
    """``files`` are those round it. None for the DIMAP of SPOT and Pleiades, which GDAL reads."""
    document = read_xml(path)
    if "BEAM" not in document.findtext(".//METADATA_PROFILE", ""):
        return None
    facts: dict[str | None, str] = {}
    for element in document.iter("MDATTR"):  # the first are those of the product itself
        facts.setdefault(element.get("name"), (element.text or "").strip())
    described = {info.findtext("BAND_INDEX"): info for info in document.iter("Spectral_Band_Info")}
    names = _SENTINEL2 if document.findtext(".//PRODUCT_TYPE", "").startswith("S2_MSI") else {}
    assets = []
    for entry in document.iter("Data_File"):
        if (link := entry.find("DATA_FILE_PATH")) is not None:
            file = _data_file(path, link.get("href", ""), files)
            info = described.get(entry.findtext("BAND_INDEX"), Element("Spectral_Band_Info"))
            assets.append(_asset(file, info, names))
    if not assets:
        raise InputError("snap-virtual", path)
    radar = any(_BACKSCATTER.fullmatch(asset.aliases[0]) for asset in assets)
    if facts.get("is_terrain_corrected") == "0" and (radar or "mds1_tx_rx_polar" in facts):
        raise InputError("not-terrain-corrected", path)
    start = document.findtext(".//PRODUCT_SCENE_RASTER_START_TIME")
    orbit = facts.get("REL_ORBIT", "")
    # Two bands of one polarisation, as in a stack of dates, keep the names that SNAP gave them.
    counts = Counter(asset.band.name for asset in assets)
    return Granule(
        path,
        "SNAP",
        tuple(a.declaring(name=a.aliases[0]) if counts[a.band.name] > 1 else a for a in assets),
        date_in_tags({"date": start}) or day_in_name(path),
        cloudy=bool(names),
        orbit=track(orbit) if radar and orbit.isdecimal() and orbit != "99999" else None,
        files=tuple(map(on_disk, [path, *(asset.path for asset in assets)])),
    )


def _data_file(dim: str, href: str, files: Sequence[str]) -> str:
    """Users rename the .dim and the .data together, which leaves the old name inside."""
    stated = PurePosixPath(href.replace("\\", "/")).with_suffix(".img")
    beside = f"{dim.removesuffix('.dim')}.data/{stated.name}"
    return beside if beside in files else f"{dim.rpartition('/')[0]}/{stated}"


def _asset(file: str, info: Element, names: dict[str, str]) -> Asset:
    own = info.findtext("BAND_NAME") or PurePosixPath(file).stem
    unit = (info.findtext("PHYSICAL_UNIT") or "").lower()
    used = info.findtext("NO_DATA_VALUE_USED") == "true"
    band = Band(
        names.get(own, own),
        (float(info.findtext("NO_DATA_VALUE") or 0),) if used else (),
        float(info.findtext("SCALING_FACTOR") or 1),
        float(info.findtext("SCALING_OFFSET") or 0),
    )
    if found := _BACKSCATTER.fullmatch(own):
        decibels = unit.endswith("db") or own.lower().endswith("_db")
        linear = {"intensity": "power", "amplitude": "amplitude"}.get(unit)
        band = replace(band, name=found["name"].lower(), unit="dB" if decibels else linear)
    return Asset(file, band, (own,))
