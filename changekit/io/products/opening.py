"""Open the chosen bands of granules, calibrated and with their clouds hidden."""

import re
from collections.abc import Sequence

from changekit.engine.workers import in_threads
from changekit.errors import InputError
from changekit.feedback import listed, tell, warn
from changekit.imagery.band_roles import OPTICAL, POLARISATIONS
from changekit.imagery.bands import band_list, check_band_count, find_bands
from changekit.imagery.image import Band, Image
from changekit.imagery.mask_kinds import MaskKind
from changekit.imagery.views import Stack
from changekit.io.clouds import hide, own_masks
from changekit.io.dataset import read_asset
from changekit.io.file_image import read_header
from changekit.io.products.listing import openable
from changekit.io.products.records import Asset, Granule, Mask
from changekit.io.products.sentinel2 import cloud_outlines, with_checked_offset
from changekit.io.request import Request
from changekit.io.warp import on_finest_grid
from changekit.support.grid import Grid
from changekit.support.grid.align import is_located
from changekit.support.paths import display_name, is_file


def open_granules(name: str, granules: Sequence[Granule], request: Request) -> list[Image]:
    """An image of each of the granules of one date, with the bands that all of them have."""
    if {"Sentinel-2 L1C", "Sentinel-2 L2A"} <= {granule.title for granule in granules}:
        raise InputError("levels-mixed", name)
    bands, names = _choose_bands(name, granules, request)
    opened = in_threads(lambda granule: _open_granule(granule, bands, request), granules)
    images = [image.renamed(names) if names != bands else image for image in opened]
    if not request.quiet:
        _describe(name, granules, bands, request)
    bare = [granule.name for granule in granules if granule.cloudy and not granule.mask]
    if bare and request.own_masks:
        warn("product-without-mask", listed(bare, 3))
    if len(images) == 1:
        images[0].name = name
    return images


def _choose_bands(name: str, granules: Sequence[Granule], request: Request) -> tuple[list, list]:
    """The bands to open, and what they are then called."""
    offers = [granule.finest for granule in granules]
    shared = {band: one for band, one in offers[0].items() if all(band in of for of in offers)}
    if not shared:
        kinds = dict.fromkeys(f"{g.title} ({listed(g.finest, 3)})" for g in granules)
        raise InputError("products-share-no-band", name, kinds=listed(kinds))
    usual = [band for band in OPTICAL + POLARISATIONS if band in shared]
    usual = usual or [band for band, asset in shared.items() if not asset.band.optional]
    if not request.bands:
        for_model = request.trained_on and all(band in shared for band in request.trained_on)
        bands = list(request.trained_on if for_model else usual or shared)
        return bands, bands
    in_order = list(dict.fromkeys([*usual, *shared]))
    aliases = [shared[band].aliases for band in in_order]
    positions, names = find_bands(name, in_order, request.bands, request.like, aliases)
    return [in_order[at] for at in positions], names


def _open_granule(granule: Granule, bands: Sequence[str], request: Request) -> Image:
    """These bands on the grid of the finest."""
    if request.offset is None:
        granule = with_checked_offset(granule, bands)
    assets = [granule.finest[band] for band in bands]
    files = {path: _open_file(path) for path in dict.fromkeys(asset.path for asset in assets)}
    image = Stack(*(_calibrated(files[asset.path], asset, request) for asset in assets))
    if not is_located(image.grid) and set(bands) & set(POLARISATIONS):
        raise InputError("not-terrain-corrected", granule.name)
    image = on_finest_grid(image, repeat=True, quiet=True)
    image.name, image.files = granule.name, tuple(dict.fromkeys(image.files + granule.files))
    check_band_count(image)
    if not request.own_masks:
        return image
    masks = _open_masks(granule.mask, image.grid, request) if granule.mask else []
    return hide(hide(image, _saturated(granule, assets)), masks, request.mask_buffer)


def _describe(
    name: str, granules: Sequence[Granule], bands: Sequence[str], request: Request
) -> None:
    """Say what the products are, and what was taken from them."""
    titles = list(dict.fromkeys(granule.title for granule in granules))
    aliases = [granules[0].finest[band].aliases for band in bands] if len(titles) == 1 else []
    masks = dict.fromkeys(g.mask.kind.description for g in granules if g.mask and request.own_masks)
    tell(
        "product-masked" if masks else "product-read",
        name,
        kinds=listed(titles),
        days=listed(sorted({str(granule.day or "an unknown day") for granule in granules}), 3),
        bands=band_list(bands, aliases),
        masks=listed(masks),
    )


def _open_file(path: str) -> Image:
    image = read_asset(path, lambda dataset: read_header(openable(path), dataset))
    image.name = display_name(path)
    if is_file(path) and not path.lower().endswith(".jp2"):  # which is slow, and says so itself
        image.read_last_pixel()
    return image


def _calibrated(file: Image, asset: Asset, request: Request) -> Image:
    if asset.index is not None and asset.index >= file.count:
        raise InputError("asset-lacks-bands", file.name)
    image = file if asset.index is None else file.select([asset.index])
    declared, bands = asset.band, []
    for own in image.bands:
        scaled = declared if (declared.scale, declared.offset) != (1, 0) else own
        name = declared.name if image.count == 1 else own.name
        fill, unit = own.nodata + declared.nodata, declared.unit or own.unit
        bands.append(Band(name, fill, scaled.scale, scaled.offset, unit, own.integer))
    return image.declaring(map(request.overrule, bands))


def _open_masks(mask: Mask, grid: Grid, request: Request) -> list[Image]:
    if mask.path.endswith(".gml"):
        outlines = cloud_outlines(mask.path, grid)
        return own_masks(mask.kind, outlines, request) if outlines else []
    codes = _open_codes(mask.path)
    if codes.count < mask.kind.bands:
        raise InputError("product-mask-lacks-bands", codes.name)
    return own_masks(mask.kind, codes, request)


def _saturated(granule: Granule, assets: Sequence[Asset]) -> list[Image]:
    """Landsat has a bit for each band, and leaves a wrong reflectance where one is set."""
    layers = [re.fullmatch(r"SR_B(\d)", asset.aliases[0]) for asset in assets]
    bits = sum(1 << (int(layer[1]) - 1) for layer in layers if layer)
    if not (granule.saturation and bits):
        return []
    kind = MaskKind("saturation", bits=bits, hides_nodata=False, of_clouds=False)
    return [kind.of(_open_codes(granule.saturation))]


def _open_codes(path: str) -> Image:
    codes = _open_file(path)
    return codes.declaring(map(Request(codes=True).overrule, codes.bands))
