"""The products and STAC Items that a source names, sorted into passes."""

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from changekit.errors import InputError
from changekit.feedback import listed, tell
from changekit.imagery.dates import day_in_name, time_in
from changekit.io.acquisition import Acquisition, into_passes
from changekit.io.products.known import PRODUCTS, REFUSED
from changekit.io.products.listing import files_in, is_archive, on_disk
from changekit.io.products.records import Granule, Mask, Product
from changekit.io.products.snap import read_dim
from changekit.io.readers import RASTER_SUFFIXES
from changekit.io.request import Request
from changekit.io.stac.documents import SUFFIXES, is_document, items_at, items_in
from changekit.io.stac.items import granule_of
from changekit.support.paths import display_name, expand, is_gdal_name, is_pattern

#: In the name of a product: what tells its scene, and its version if the name holds that.
_COPIES = (
    r"^(?P<sensor>S2[A-D])_(?:.*_N(?P<version>\d{4})_|.*?)(?:.*_)??T?(?P<tile>\d\d[A-Z]{3})(?:_|$)",
    r"^(?P<sensor>L[COTEM]0\d_L\d)\w\w_(?P<tile>\d{6})_\d{8}_(?P<version>\d{8})",
    r"^OPERA_L2_RTC-S1_(?P<burst>[\w-]+?)_\d{8}T\d{6}Z_(?P<version>\d{8}T\d{6})",
    r"^(?P<tile>HLS\.[LS]30\.T\w{5}\.\d{7}T\d{6})\.v(?P<version>[\d.]+)",
)

#: The name of a file that stands for its product, with the scene's name if it shares a folder.
METADATA = re.compile(
    r"MTD_(MSIL1C|MSIL2A|TL)\.xml|manifest\.safe"
    r"|(?P<scene>.+?)(_MTL\.(txt|xml|json)|\.(cmr|iso)\.xml|\.README\.md\.txt|(?<=_v\d\.\d)\.h5)",
    re.I,
)


def split_passes(source: Any, request: Request | None = None) -> list[Acquisition]:
    """The passes in a source, in order of date. There are none without a product or an Item."""
    granules = _newest_copies(find_granules(source, request or Request()))
    granules.sort(key=lambda one: (one.day or datetime.date.min, one.name))
    return into_passes(
        Acquisition(one.name, (one,), one.day, one.orbit, one.time or time_in(one.name))
        for one in granules
    )


def _newest_copies(granules: Sequence[Granule]) -> list[Granule]:
    """Of a scene that was processed more than once, only the latest counts.

    Products of one version stay, as a tile of Sentinel-2 may come in two halves.
    """
    copies = [_scene_and_version(granule) for granule in granules]
    newest: dict[tuple, str] = {}
    for scene, version in copies:
        newest[scene] = max(newest.get(scene, ""), version)
    is_old = [version < newest[scene] for scene, version in copies]
    old = [granule.name for granule, dropped in zip(granules, is_old, strict=True) if dropped]
    if old:
        tell("older-copies", listed(old, 1))
    return [granule for granule, dropped in zip(granules, is_old, strict=True) if not dropped]


def _scene_and_version(granule: Granule) -> tuple[tuple, str]:
    """What all copies of a scene share, and what puts them in order. An Item may say that."""
    for pattern in _COPIES:
        found = re.search(pattern, granule.name)
        if found:
            facts = found.groupdict("")
            stated = re.sub(r"\b0+(\d\d)|\.", r"\1", granule.version)
            version = facts.pop("version") or stated
            return (granule.title, granule.day, *facts.values()), version
    return (granule.name, granule.day), ""


def find_granules(source: Any, request: Request) -> list[Granule]:
    if isinstance(source, list | tuple):
        # A list that holds anything else is a stack of bands.
        each = [find_granules(entry, request) for entry in source]
        return _distinct([one for found in each for one in found]) if all(each) else []
    if not isinstance(source, str | os.PathLike):
        return [granule_of(item, request.role) for item in items_in(source, request.role)]
    text = os.fspath(source)
    paths = expand(text)
    if len(paths) == 1:
        return _granules_at(paths[0])
    if not is_pattern(text, paths):
        return find_granules(paths, request)
    return _matched(text, paths, request)


def _granules_at(path: str) -> list[Granule]:
    if is_document(path):
        name, own = display_name(path), () if is_gdal_name(path) else (str(Path(path).absolute()),)
        found = [granule_of(item, name) for item in items_at(path)]
        return _distinct([replace(granule, files=granule.files + own) for granule in found])
    if not os.path.exists(path):  # noqa: PTH110 (no raise)
        return []
    return _products_at(path) or (_items_in_folder(path) if Path(path).is_dir() else [])


def _items_in_folder(folder: str) -> list[Granule]:
    """Items that were downloaded with their assets, here or each in a folder of its own."""
    found = []
    for path in sorted([*Path(folder).glob("*json"), *Path(folder).glob("*/*json")]):
        if path.suffix in SUFFIXES and path.stem not in ("catalog", "collection"):
            found += _granules_at(str(path)) if b'"assets"' in path.read_bytes() else []
    return _distinct(found)


def _matched(pattern: str, paths: list[str], request: Request) -> list[Granule]:
    """The products that a pattern matches. The band files of just one stay mere bands."""
    whole = {path: _granules_at(path) for path in paths}
    others = [path for path, found in whole.items() if not found]
    loose = _products_of(others)
    granules = _distinct([*(one for found in whole.values() for one in found), *loose])
    owned = {file for granule in granules for file in granule.files}
    strangers = [
        path
        for path in others
        if path.lower().endswith(RASTER_SUFFIXES) and Path(path).absolute().as_posix() not in owned
    ]
    if len(others) < len(paths):
        if strangers:
            raise InputError(
                "products-and-images", display_name(pattern), other=display_name(strangers[0])
            )
        return granules
    names = {asset.band.name for granule in loose for asset in granule.assets}
    if strangers or not names.issuperset(request.trained_on):
        return []
    if len(loose) == 1:
        given = {Path(path).absolute().as_posix() for path in paths}
        with_mask = loose[0].mask is not None and loose[0].mask.path in given
        return loose if with_mask and names.issuperset(request.bands or ()) else []
    return loose


def _distinct(granules: Sequence[Granule]) -> list[Granule]:
    """A product counts once, however many of its files name it."""
    found: dict[tuple, Granule] = {}
    for granule in granules:
        found.setdefault((granule.name, granule.day), granule)
    return list(found.values())


def _products_at(path: str) -> list[Granule]:
    """The products in a folder or an archive, or the one that a metadata file describes."""
    place = Path(path)
    if place.suffix.lower() in (".dim", ".data") and place.with_suffix(".dim").is_file():
        dim, data = (place.absolute().with_suffix(suffix) for suffix in (".dim", ".data"))
        granule = read_dim(dim.as_posix(), [file.as_posix() for file in data.glob("*")])
        return [granule] if granule else []
    if any((place / name).exists() for name in (".zgroup", ".zarray", "zarr.json")):
        return []  # a store with a file for every chunk, which GDAL reads
    if place.is_dir() or is_archive(path):
        files = files_in(path)
    elif metadata := METADATA.fullmatch(place.name):
        files = _files_round(path)
        files = [file for file in files if _name(file).startswith(metadata["scene"] or "")]
    else:
        return []
    dims = (read_dim(file, files) for file in files if file.endswith(".dim"))
    if found := _granules(files) or list(filter(None, dims)):
        return found
    for pattern, refusal in REFUSED.items():
        if any(re.fullmatch(pattern, _name(file), re.I) for file in files):
            raise InputError(refusal, path)
    return []


def _products_of(paths: Sequence[str]) -> list[Granule]:
    """The products that these files belong to, each with only the bands that are among them."""
    if not any(_recognised(path) for path in paths):
        return []
    given = {Path(path).absolute().as_posix() for path in paths}
    one_in_each = {_root(path): path for path in sorted(given)}
    found = _granules([file for path in one_in_each.values() for file in _files_round(path)])
    kept = [replace(g, assets=tuple(a for a in g.assets if a.path in given)) for g in found]
    return [granule for granule in kept if granule.assets]


def _granules(files: Sequence[str]) -> list[Granule]:
    by_root, layers = defaultdict(list), defaultdict(list)
    for path in files:
        by_root[_root(path)].append(path)
        if found := _recognised(path):
            product, match = found
            layers[PRODUCTS.index(product), _root(path), match["scene"]].append((path, match))
    granules: dict[str, Granule] = {}
    for (at, root, scene), matches in layers.items():
        granule = _granule(PRODUCTS[at], scene, matches, by_root[root])
        # A product that lies beside the archive that it came in counts once.
        if granule and (granule.name not in granules or not root.startswith("/vsi")):
            granules[granule.name] = granule
    return list(granules.values())


def _granule(
    product: Product, scene: str, matches: list[tuple[str, re.Match]], beside: list[str]
) -> Granule | None:
    layers = {layer.lower(): layer for layer in (*product.bands, *product.masks)}
    assets, mask = [], None
    for path, match in sorted(matches, key=lambda found: -_metres(found[1])):
        layer = layers.get(match["layer"].lower(), "")
        if layer in product.bands:
            assets.append(product.asset(layer, path, _metres(match)))
        elif layer in product.masks:
            mask = Mask(path, product.masks[layer])  # the finest comes last
    if not assets:
        return None
    root = _root(assets[0].path)
    safe = root.upper().endswith(".SAFE")
    own = [path for path in beside if safe or scene in path]
    day = day_in_name(scene) or day_in_name(root.removesuffix("/measurement"))
    files = tuple(dict.fromkeys(map(on_disk, own)))
    name = _name(root) if safe else scene
    granule = Granule(name, product.title, tuple(assets), day, mask, product.cloudy, files=files)
    return product.complete(granule, beside)


def _recognised(path: str) -> tuple[Product, re.Match] | None:
    for product in PRODUCTS:
        if match := re.search(f"(?:{product.file})$", _name(path), re.I):
            return product, match
    return None


def _files_round(path: str) -> list[str]:
    root = _root(Path(path).absolute().as_posix())
    nested = Path(root, "manifest.safe").exists() or Path(root, "GRANULE").is_dir()
    return files_in(root) if nested else files_in(root, depth=0)


def _root(path: str) -> str:
    """The top of the SAFE that a file is in, or else its folder."""
    top, inside, _ = path.rpartition("/GRANULE/")
    return top if inside else path.rpartition("/")[0] or "/"


def _name(path: str) -> str:
    return PurePosixPath(path).name


def _metres(match: re.Match) -> float:
    return float(match.groupdict().get("metres") or 0)
