"""STAC Items from a file, an address or an object, as plain dictionaries."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from changekit.errors import InputError
from changekit.feedback import warn
from changekit.io.credentials import download
from changekit.io.products.listing import read_bytes
from changekit.notices.secrets import without_secrets
from changekit.support.bounded_json import load_json
from changekit.support.files import PathLike, atomic_output
from changekit.support.paths import display_name, is_gdal_name

SUFFIXES = ".json", ".geojson", ".ndjson", ".jsonl"

Item = dict[str, Any]


def is_document(text: str) -> bool:
    if not text.startswith(("http://", "https://")):
        return text.lower().endswith(SUFFIXES) and os.path.isfile(text)  # noqa: PTH113 (no raise)
    path = urlsplit(text).path
    in_api = re.search(r"/collections/[^/]+/items(/[^/]+)?/?$", path)
    return path.lower().endswith(SUFFIXES) or bool(in_api and not path.lower().endswith(".tif"))


def items_at(path: str) -> list[Item]:
    """The Items of a file or an address, with absolute hrefs. None for other JSON."""
    name, remote = display_name(path), "://" in path
    content = download(path) if remote else read_bytes(path)
    try:
        if name.lower().endswith((".ndjson", ".jsonl")):
            document = [load_json(line, name) for line in content.splitlines() if line.strip()]
        else:
            document = load_json(content, name)
    except InputError:
        raise
    except ValueError as error:
        raise InputError("items-invalid-json", name, cause=str(error)) from error
    return items_in(document, name, path if remote else str(Path(path).absolute()))


def items_in(document: Any, name: str, location: str | None = None) -> list[Item]:
    """The Items of an Item, an ItemCollection or a list, as dictionaries or pystac objects."""
    if type(document).__module__.startswith("pystac"):
        if hasattr(document, "items_as_dicts"):
            document = list(document.items_as_dicts())
        elif hasattr(document, "get_self_href"):
            location, document = document.get_self_href(), document.to_dict(transform_hrefs=False)
        else:
            document = list(document)
    if isinstance(document, list | tuple):
        return [item for entry in document for item in items_in(entry, name, location)]
    if not isinstance(document, Mapping):
        return []
    if document.get("type") in ("Catalog", "Collection") and "stac_version" in document:
        raise InputError("items-whole-catalogue", name)
    if isinstance(document.get("features"), list):
        if not document["features"]:
            raise InputError("items-none", name)
        if link_of(document, "next"):
            warn("items-one-page", name)
        return items_in(document["features"], name, location)
    if "assets" not in document or "asset_templates" in document:  # GDAL reads tiled assets
        return []
    return [tidied(document, location)]


def write_items(
    path: PathLike, items: list[Item], *, overwrite: bool, keep: Callable[[str], bool] | None = None
) -> None:
    """Write them with no password or query in any address, but for the assets to ``keep``."""
    public = json.loads(without_secrets(json.dumps(items, indent=1)))
    for item, copy in zip(items, public, strict=True):
        for key, asset in item["assets"].items():
            if keep and keep(asset["href"]):
                copy["assets"][key]["href"] = asset["href"]
    with atomic_output(path, overwrite=overwrite) as draft:
        text = json.dumps({"type": "FeatureCollection", "features": public})
        draft.write_text(text, encoding="utf-8")


def tidied(item: Mapping, location: str | None) -> Item:
    """The Item with properties, and with those of its assets that have an href, made absolute.

    A relative href starts from where the Item lies, or else from where it says that it lay.
    """
    given = item["assets"] if isinstance(item["assets"], Mapping) else {}
    assets = {
        key: {**asset, "href": _absolute(asset["href"], location, link_of(item, "self"))}
        for key, asset in given.items()
        if isinstance(asset, Mapping) and isinstance(asset.get("href"), str)
    }
    return {**item, "assets": assets, "properties": item.get("properties") or {}}


def _absolute(href: str, location: str | None, home: str | None) -> str:
    if href.startswith("file://"):
        from urllib.request import url2pathname

        return url2pathname(urlsplit(href).path)
    if is_gdal_name(href):
        return href
    if location and "://" in location:
        return _joined(location, href)
    local = os.path.normpath(Path(location or "item").absolute().parent / href)
    if os.path.exists(local) or Path(href).is_absolute() or not home:  # noqa: PTH110 (no raise)
        return local
    if "://" in home and not home.startswith("file://"):
        return _joined(home, href)
    return _absolute(href, _absolute(home, location, None), None)


def _joined(base: str, href: str) -> str:
    """`urljoin` knows no s3://."""
    scheme, _, rest = base.partition("://")
    return scheme + urljoin(f"https://{rest}", href).removeprefix("https")


def link_of(document: Mapping, relation: str) -> str | None:
    links = document.get("links")
    if not isinstance(links, list):
        return None
    for link in links:
        if isinstance(link, Mapping) and link.get("rel") == relation:
            return str(link.get("href"))
    return None
