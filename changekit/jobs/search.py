"""Find images in a STAC API by place, dates and cloud cover."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import shapely

from changekit.errors import InputError, OutputError
from changekit.feedback import listed, warn
from changekit.imagery.periods import PeriodLike, read_period
from changekit.io.stac.api import Catalogue, footprint, nothing_found
from changekit.io.stac.documents import Item, write_items
from changekit.io.stac.items import cloud_of, day_of, is_radar, orbit_of
from changekit.io.vectors.regions import outline_in_degrees
from changekit.notices.secrets import secrets_in_environment
from changekit.support.files import PathLike, check_outputs

#: Items that show this share of an area show all of it.
_COVERED = 0.99


def search(
    catalogue: str,
    output: PathLike | None = None,
    *,
    collection: str,
    aoi: Any,
    dates: PeriodLike,
    max_cloud: float | None = None,
    orbit: int | str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Search a STAC API, as ``changekit search`` does.

    Args:
        catalogue: The address of the API, or ``"earth-search"`` or ``"planetary-computer"``.
        output: The JSON file to write, if any.
        collection: The id of the collection, such as ``"sentinel-2-l2a"``.
        aoi: Polygons, or a box of west, south, east and north in degrees.
        dates: The first and last day, as in ``"2024-06-01/2024-06-30"``. A month or a
            year stands for all its days.
        max_cloud: The most cloud in a whole scene, in percent.
        orbit: A relative orbit, or ``"ascending"`` or ``"descending"``.
        overwrite: Replace an output that exists.

    Returns:
        The ItemCollection in order of date, which can be given wherever a date can.
    """
    check_outputs([output], overwrite=overwrite, inputs=[aoi])
    if output is not None and Path(output).suffix.lower() not in (".json", ".geojson"):
        raise OutputError("search-output-suffix", output)
    if max_cloud is not None and not 0 <= max_cloud <= 100:
        raise InputError("search-bad-cloud", max_cloud)
    period, area = read_period(dates, "dates"), outline_in_degrees(aoi)
    items = Catalogue(catalogue).items(collection, area, period)
    if not items:
        raise nothing_found(collection, period, area)
    covered = _coverage(items, area)
    if covered < _COVERED:
        warn("search-covers-part", covered)
    for option, value, keep in ("orbit", orbit, _on_orbit), ("max_cloud", max_cloud, _clear):
        if value is not None:
            items, before = keep(items, value), covered
            covered = _coverage(items, area)
            if covered < _COVERED * before:
                warn("search-filter-uncovers", covered, option=option, before=before)
    radar = {orbit_of(item) for item in items if is_radar(item)}
    if len(radar - {None}) > 1:
        warn("search-several-orbits", listed(sorted(map(str, radar - {None}))))
    items.sort(key=lambda item: (str(day_of(item)), str(item.get("id"))))
    if output is not None:
        write_items(output, items, overwrite=overwrite, keep=partial(_is_not_the_users, catalogue))
    return {"type": "FeatureCollection", "features": items}


def summary(items: Sequence[Item]) -> tuple[list[str], list[list[object]]]:
    """The header and the rows of a table of the passes."""
    passes = defaultdict(list)
    for item in items:
        passes[day_of(item) or "", orbit_of(item) or ""].append(cloud_of(item))
    rows: list[list[object]] = []
    for (day, orbit), covers in passes.items():
        known = [cover for cover in covers if cover is not None]
        rows.append([day, orbit, len(covers), f"{sum(known) / len(known):.0f}%" if known else ""])
    return ["date", "orbit", "items", "cloud"], rows


def _coverage(items: list[Item], area: shapely.Geometry) -> float:
    """The share of an area that lies in the footprint of any of these Items."""
    return shapely.union_all([footprint(item, area) for item in items]).area / area.area


def _is_not_the_users(catalogue: str, href: str) -> bool:
    """A signature that the server made is needed to read the file. The user's key is not."""
    address = urlsplit(catalogue)
    secrets = [value for _, value in parse_qsl(address.query)] + [address.password]
    secrets += secrets_in_environment()
    query = unquote(urlsplit(href).query)
    return "@" not in urlsplit(href).netloc and not any(s and s in query for s in secrets)


def _clear(items: list[Item], most: Any) -> list[Item]:
    """An item that states no cloud cover, such as radar, is kept."""
    if kept := [item for item in items if (cloud_of(item) or 0) <= most]:
        return kept
    least = min(cloud_of(item) or 0 for item in items)
    raise InputError("search-all-cloudy", len(items), least=least)


def _on_orbit(items: list[Item], orbit: Any) -> list[Item]:
    def names(item: Item) -> set[str]:
        stated = orbit_of(item), item["properties"].get("sat:orbit_state")
        return {name.lower().removeprefix("track ") for name in stated if name}

    wanted = str(orbit).lower().removeprefix("track ").lstrip("0")
    if kept := [item for item in items if wanted in names(item)]:
        return kept
    others = listed(sorted({name for item in items for name in names(item)})) or "not stated"
    raise InputError("search-no-such-orbit", str(orbit), orbits=others)
