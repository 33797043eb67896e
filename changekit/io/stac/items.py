"""A STAC Item as a product. A known product's record fills in what the Item leaves out."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, time
from typing import Any, NamedTuple

import numpy as np

from changekit.errors import InputError
from changekit.imagery.band_roles import OPTICAL, POLARISATIONS, is_auxiliary
from changekit.imagery.dates import date_in_tags, day_in_name, time_in
from changekit.imagery.image import Band
from changekit.imagery.reflectance import SENTINEL2_OFFSET
from changekit.io.credentials import check_endpoint
from changekit.io.products import sentinel2
from changekit.io.products.known import PRODUCTS, track
from changekit.io.products.records import Asset, Granule, Mask, Product
from changekit.io.remote import users_settings
from changekit.io.stac.bands import bands_of, mask_kind, overlaid
from changekit.io.stac.documents import Item
from changekit.support.paths import display_name

_RASTER = re.compile(r"tiff|jp2|jpeg2000|\.(tif|vrt|img)$", re.I)
_NOT_DATA = {"thumbnail", "overview", "metadata", "graphic"}

_METRES_IN_A_DEGREE = 111_320
#: A file is fetched in whole blocks, which reach past the area by about one on each axis.
_BLOCK = 512
#: For an Item that does not say: Sentinel's pixel size in metres, and the type of its counts.
_USUAL_PIXEL, _USUAL_TYPE = 10, "uint16"


class _Raster(NamedTuple):
    """An asset that is an image, with what the Item says of each of its bands."""

    key: str
    asset: Mapping[str, Any]
    bands: list[dict[str, Any]]


def granule_of(item: Item, source: str) -> Granule:
    """``source`` is what the user calls the file that the Item is in."""
    try:
        return _granule(item)
    except InputError:
        raise
    except (AttributeError, TypeError, ValueError, LookupError) as error:
        raise InputError("item-invalid", source, item=item.get("id"), cause=str(error)) from error


def day_of(item: Item) -> date | None:
    return date_in_tags({"datetime": _when(item)}) or day_in_name(str(item.get("id")))


def time_of(item: Item) -> time | None:
    """The time of day, in UTC."""
    return time_in(_when(item)) or time_in(str(item.get("id")))


def orbit_of(item: Item) -> str | None:
    """NASA's catalogue gives the track of an OPERA burst only in its id."""
    facts = item["properties"]
    in_id = re.match(r"OPERA_\w+-S1_T(\d{3})-", str(item.get("id")))
    number = facts.get("sat:relative_orbit") or (in_id and in_id[1])
    return track(number) if number else facts.get("sat:orbit_state")


def cloud_of(item: Item) -> float | None:
    """The cloud in the whole scene, in percent."""
    cover = item["properties"].get("eo:cloud_cover")
    return cover if isinstance(cover, int | float) and cover >= 0 else None


def is_radar(item: Item) -> bool:
    has_fields = any(key.startswith("sar:") for key in item["properties"])
    return has_fields or any(
        key.lower().rpartition("_")[2] in POLARISATIONS for key in item["assets"]
    )


def _when(item: Item) -> str:
    return _first_of(item["properties"], "datetime", "start_datetime")


def _first_of(facts: Mapping[str, Any], *keys: str) -> str:
    return next((str(facts[key]) for key in keys if facts.get(key)), "")


def _granule(item: Item) -> Granule:
    name, facts = str(item.get("id", "An Item")), item["properties"]
    rasters = _rasters(item["assets"], facts)
    hrefs = [raster.asset["href"] for raster in rasters]
    clues = [name, item.get("collection"), facts.get("s2:product_type")]
    identity = " ".join(map(str, [*clues, *map(_file_name, hrefs)]))
    if facts.get("sar:product_type") in ("GRD", "SLC") and "rtc" not in identity.lower():
        raise InputError("not-terrain-corrected", name)
    product = next((one for one in PRODUCTS if re.search(one.item, identity)), None)
    assets, mask = _known(product, rasters) if product else ([], None)
    if not assets:
        product, (assets, mask) = None, _declared(rasters)
    if not assets:
        raise InputError("item-has-no-image", name)
    _check_endpoints(assets, rasters, facts)
    granule = Granule(
        name,
        product.title if product else "STAC",
        tuple(assets),
        day_of(item),
        mask,
        cloudy=any(asset.band.name in OPTICAL for asset in assets) and "eo:cloud_cover" in facts,
        orbit=orbit_of(item) if any(asset.band.name in POLARISATIONS for asset in assets) else None,
        files=tuple(href for href in hrefs if "://" not in href),
        time=time_of(item),
        version=_version(facts),
    )
    if product and product.title.startswith("Sentinel-2"):
        return _with_claimed_offset(granule, facts)
    return product.complete(granule, ()) if product else granule


def _version(facts: Mapping[str, Any]) -> str:
    """The version of the processor, in digits that sort."""
    keys = "s2:processing_baseline", "sentinel:processing_baseline", "processing:version"
    return re.sub(r"\d+", lambda digits: digits[0].zfill(4), _first_of(facts, *keys))


def _rasters(assets: Mapping[str, Any], facts: Mapping[str, Any]) -> list[_Raster]:
    images = {key: asset for key, asset in assets.items() if _is_raster(asset)}
    measured = [
        key
        for key, asset in images.items()
        if not _is_codes(key, asset) and not _is_visual(key, asset)
    ]
    return [
        _Raster(key, asset, bands_of(key, asset, facts, alone=measured == [key]))
        for key, asset in images.items()
    ]


def _known(product: Product, rasters: list[_Raster]) -> tuple[list[Asset], Mask | None]:
    layers = {str(band.name): layer for layer, band in product.bands.items()}
    layers |= {alias: layers[name] for alias, name in product.aliases.items()}
    layers |= {layer.lower(): layer for layer in (*product.bands, *product.masks)}
    assets, masks = [], []
    for key, asset, bands in rasters:
        if len(bands) > 1:
            continue
        in_file = re.search(f"(?:{product.file})$", _file_name(asset["href"]), re.I)
        bare = re.sub(r"_\d0m$|\.tif$|[-_]jp2$", "", key.lower())
        # The mission's own name comes first: two of HLS's bands have the common name nir.
        words = [
            in_file and in_file["layer"],
            bands[0].get("name"),
            bare,
            bands[0].get("common_name"),
        ]
        layer = next((layers[w.lower()] for w in map(str, words) if w.lower() in layers), "")
        metres = _metres(key, asset, bands[0])
        if layer in product.bands:
            found = product.asset(layer, asset["href"], metres)
            band = overlaid(found.band, bands[0])
            assets.append(replace(found, band=band, aliases=(*found.aliases, key)))
        elif layer in product.masks:
            masks.append((metres, Mask(asset["href"], product.masks[layer])))
    return assets, min(masks, key=lambda found: found[0])[1] if masks else None


def _declared(rasters: list[_Raster]) -> tuple[list[Asset], Mask | None]:
    """The bands of a product that has no record, from the Item alone."""
    assets: list[Asset] = []
    mask = None
    # A picture for display serves only where there is nothing else.
    measured = [raster for raster in rasters if not _is_visual(raster.key, raster.asset)]
    has_names = any(band.get("common_name") for raster in measured for band in raster.bands)
    used = measured if has_names else rasters
    for key, asset, bands in used:
        if kind := mask_kind(key, bands[0]):
            mask = mask or Mask(asset["href"], kind)
            continue
        for index, band in enumerate(bands):
            own = key if len(bands) == 1 else band.get("name") or f"{key}_{index + 1}"
            name = band.get("common_name") or (
                own.lower() if own.lower() in OPTICAL + POLARISATIONS else own
            )
            # Bands of one common name, such as three red edges, are not copies of each other.
            if any(one.band.name == name for one in assets):
                name = own
            found = overlaid(Band(name, optional=_is_codes(own, asset)), band)
            aliases = own, str(band.get("name", own))
            assets.append(Asset(asset["href"], found, aliases, band.get("index")))
    # A narrow near infrared is the near infrared of a sensor that has no other.
    if all(asset.band.name != "nir" for asset in assets):
        for at, one in enumerate(assets):
            if one.band.name == "nir08":
                assets[at] = replace(one.declaring(name="nir"), aliases=("nir08",))
    return assets, mask


def _with_claimed_offset(granule: Granule, facts: Mapping[str, Any]) -> Granule:
    """Earth Search declares an offset that it has applied, and Planetary Computer declares none
    where one is due. So the baseline decides, unless the Item says that it is applied."""
    found = re.match(r"\d+", granule.version) or re.search(r"(?<=_N)\d\d(?=\d\d_)", granule.name)
    declared = any(asset.band.offset for asset in granule.assets)
    due = declared or sentinel2.offset_is_due(float(found[0]) if found else None, granule.day)
    applied = any(key.endswith(":boa_offset_applied") and facts[key] is True for key in facts)
    if any(not math.isclose(asset.band.scale, 1e-4) for asset in granule.assets):
        return granule  # not the mission's own numbers
    granule = sentinel2.with_offset(granule, SENTINEL2_OFFSET if due and not applied else 0.0)
    return replace(granule, offset_in_doubt=due or not found)


def _check_endpoints(assets: list[Asset], rasters: list[_Raster], facts: Mapping[str, Any]) -> None:
    """An address with s3:// does not name its server. The storage extension does."""
    used = {one.path for one in assets if one.path.startswith("s3://")}
    for _, asset, _ in rasters:
        for reference in asset.get("storage:refs") or ():
            scheme = facts.get("storage:schemes", {}).get(reference, {})
            if asset["href"] in used and scheme.get("type") == "custom-s3":
                check_endpoint(asset["href"], scheme["platform"], users_settings(asset["href"]))


def _is_raster(asset: Mapping[str, Any]) -> bool:
    kinds = str(asset.get("type")), _file_name(asset["href"])
    roles = set(asset.get("roles") or ["data"])
    return any(map(_RASTER.search, kinds)) and bool(roles - _NOT_DATA)


def _is_codes(name: str, asset: Mapping[str, Any]) -> bool:
    return any(map(is_auxiliary, [name, *(asset.get("roles") or ())]))


def _is_visual(key: str, asset: Mapping[str, Any]) -> bool:
    return "visual" in (key, *(asset.get("roles") or ()))


def _metres(key: str, asset: Mapping[str, Any], band: Mapping[str, Any]) -> float:
    """Of two equal copies, a GeoTIFF over https is the quicker, and often the only free one."""
    in_key = re.search(r"_(\d0)m$", key)
    metres = float(in_key[1] if in_key else band.get("spatial_resolution") or asset.get("gsd") or 0)
    return metres + 1000 * key.endswith("jp2") + 0.001 * asset["href"].startswith("s3://")


def _file_name(href: str) -> str:
    return display_name(href).replace("\\", "/").rpartition("/")[2]


def bytes_to_fetch(item: Item, bounds: Sequence[float], bands: Collection[str] = ()) -> int:
    """About how many bytes it takes to read a box in degrees, by the Item's own figures.

    That is of its mask and these bands, or the usual ones, and with no ``file:size`` uncompressed.
    """
    granule = granule_of(item, "The catalogue")
    wanted = {name.lower() for name in bands or OPTICAL + POLARISATIONS}
    assets = granule.finest.values()
    chosen = [a for a in assets if wanted & {str(n).lower() for n in (a.band.name, *a.aliases)}]
    paths = {asset.path for asset in chosen or assets}
    if granule.mask:
        paths.add(granule.mask.path)
    west, south, east, north = bounds
    degrees = north - south, (east - west) * math.cos(math.radians((south + north) / 2))
    extent = np.multiply(degrees, _METRES_IN_A_DEGREE)
    keys = [key for key, asset in item["assets"].items() if asset["href"] in paths]
    return sum(_bytes_of_asset(item, key, extent) for key in keys)


def _bytes_of_asset(item: Item, key: str, extent: np.ndarray) -> int:
    """``extent`` is the height and the width of the area in metres."""
    facts = item["properties"] | item["assets"][key]
    bands = bands_of(key, item["assets"][key], item["properties"], alone=False)
    pixel = bands[0].get("spatial_resolution") or facts.get("gsd") or _USUAL_PIXEL
    shape = facts.get("proj:shape") or (math.inf, math.inf)
    pixels = np.minimum(extent / pixel + _BLOCK, shape).prod()
    if "file:size" in facts and "proj:shape" in facts:
        return int(facts["file:size"] * pixels / math.prod(shape))
    bits = ("".join(filter(str.isdigit, band.get("data_type", _USUAL_TYPE))) for band in bands)
    uncompressed = pixels * sum(int(count or 16) for count in bits) / 8
    return int(min(uncompressed, facts.get("file:size", math.inf)))
