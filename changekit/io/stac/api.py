"""Ask a STAC API for the Items of a place and a period."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import pystac
import pystac_client
import shapely
from pystac_client.errors import ClientTypeError
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from pystac_client.warnings import DoesNotConformTo, PystacClientWarning

from changekit.errors import InputError
from changekit.feedback import listed
from changekit.imagery.periods import Period
from changekit.io.credentials import TIMEOUT, authorization, session
from changekit.io.stac.documents import Item, link_of, tidied
from changekit.support.paths import display_name

NAMES = {
    "earth-search": "https://earth-search.aws.element84.com/v1",
    "planetary-computer": "https://planetarycomputer.microsoft.com/api/stac/v1",
}
#: The collections that can be chosen, best first: the usual id of each, and what others look like.
_RADAR = {
    "sentinel-1-rtc": r"(sentinel.?s?1|s1).*rtc",
    "OPERA_L2_RTC-S1_V1_1": r"opera_l2_rtc-s1_v",
}
_OPTICAL = {
    "sentinel-2-l2a": r"(sentinel.?s?2|s2).*l2a",
    "landsat-c2-l2": r"landsat.*(l2$|l2.sr)",
}
MAX_ITEMS = 5000
_PAGE = 100
#: Some servers link every page to a next one, however empty.
_MOST_EMPTY_PAGES = 10
_MOST_COLLECTIONS = 1000
_NOT_STAC = ClientTypeError, DoesNotConformTo, pystac.STACError, pystac.STACTypeError
_MALFORMED = ValueError, LookupError, TypeError, AttributeError


class Catalogue:
    """A connection to a STAC API, by its address or one of `NAMES`."""

    def __init__(self, address: str) -> None:
        address = NAMES.get(re.sub(r"[ _]", "-", address.lower()), address)
        self.name = display_name(address)
        if not address.startswith(("http://", "https://")):
            raise InputError("catalogue-not-an-address", self.name, names=" or ".join(NAMES))
        self._io, self._home = StacApiIO(), self.name.rstrip("/") + "/"
        self._io.session = session()
        with self._asking():
            self._client = pystac_client.Client.open(
                address, stac_io=self._io, request_modifier=_authorise, timeout=TIMEOUT
            )

    def items(self, collection: str, area: shapely.Geometry, period: Period) -> list[Item]:
        """All that touch an area in degrees. East of 180° its longitudes run on."""
        west, south, east, north = area.bounds
        boxes = [[west, south, min(east, 180), north]]
        if east > 180:  # not every server takes one box across the antimeridian
            boxes.append([-180, south, east - 360, north])
        days = f"{period.first}T00:00:00Z/{period.last}T23:59:59Z"
        found: dict[str, Item] = {}
        with self._asking():
            for box in boxes:
                search = self._client.search(
                    collections=[collection], bbox=box, datetime=days, limit=_PAGE
                )
                found |= self._all_pages(search)
            # The server was asked for a box, which holds more than the polygons do.
            inside = [item for item in found.values() if footprint(item, area)]
            items = [tidied(item, link_of(item, "self") or self._home) for item in inside]
        # A search in a collection that does not exist finds nothing, without an error.
        known = None if items else self.collections()
        if known and collection not in known:
            close = listed(get_close_matches(collection, known, 5) or known)
            raise InputError("collection-unknown", self.name, collection=collection, known=close)
        return items

    def collections(self) -> list[str] | None:
        """The ids of its collections. None if it does not list them, or has too many."""
        try:
            with self._asking():
                search = self._client.collection_search(max_collections=_MOST_COLLECTIONS)
                known = [one["id"] for one in search.collections_as_dicts()]
        except InputError:
            return None
        return known if 0 < len(known) < _MOST_COLLECTIONS else None

    def _all_pages(self, search: pystac_client.ItemSearch) -> dict[str, Item]:
        """The Items by id. pystac-client's own loop ends at an empty page, with more to come."""
        asked = search.get_parameters()
        page = self._io.read_json(search.url, method=search.method, parameters=asked)
        matched = page.get("numberMatched") or (page.get("context") or {}).get("matched") or 0
        items: dict[str, Item] = {}
        fruitless = 0
        while True:
            new = {item["id"]: item for item in page["features"] if item["id"] not in items}
            items |= new
            fruitless = 0 if new else fruitless + 1
            if max(len(items), matched) > MAX_ITEMS:
                raise InputError("catalogue-too-many", self.name, most=MAX_ITEMS)
            onward = [link for link in page.get("links") or () if link["rel"] == "next"]
            if not onward or fruitless > _MOST_EMPTY_PAGES:
                break
            page = self._io.read_json(pystac.Link.from_dict(onward[0]), parameters=asked)
        if len(items) < matched:
            raise InputError("catalogue-incomplete", self.name, sent=len(items), matched=matched)
        if onward and page["features"]:
            raise InputError("catalogue-repeats", self.name)
        return items

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", PystacClientWarning)
                yield
        except InputError:
            raise
        except APIError as error:
            raise self._failure(error) from None
        except (*_NOT_STAC, *_MALFORMED):
            raise InputError("catalogue-not-an-api", self.name) from None

    def _failure(self, error: APIError) -> InputError:
        status = getattr(error, "status_code", None)
        if status in (401, 403):
            return InputError("catalogue-refuses", self.name, status=status)
        if status:
            return InputError("catalogue-fails", self.name, status=status, cause=str(error))
        if isinstance(error.__context__, UnicodeError):
            return InputError("catalogue-not-an-api", self.name)
        return InputError("catalogue-silent", self.name, cause=type(error.__context__).__name__)


def likely_collections(known: list[str] | None, *, radar_first: bool, radar: bool) -> list[str]:
    """The ids to try in turn, of those that a catalogue is ``known`` to have."""
    wanted = _RADAR | _OPTICAL if radar_first else _OPTICAL | (_RADAR if radar else {})
    if known is None:
        return list(wanted)
    if len(known) == 1:
        return known
    shortest_first = sorted(known, key=len)
    fitting = [
        name for signs in wanted.values() for name in shortest_first if re.match(signs, name, re.I)
    ]
    return list(dict.fromkeys(fitting))


def footprint(item: Item, area: shapely.Geometry) -> shapely.Geometry:
    """The part of an area that an Item shows: all of it, if the Item does not say."""
    if not item.get("geometry"):
        return area
    outline = shapely.geometry.shape(item["geometry"])
    if area.bounds[2] > 180:
        outline = shapely.transform(outline, lambda xy: xy + (xy < 0) * (360, 0))
    return shapely.make_valid(outline).intersection(area)


def nothing_found(collection: str, period: Period, area: shapely.Geometry) -> InputError:
    box = ",".join(f"{edge:.5g}" for edge in area.bounds)
    return InputError("search-finds-nothing", collection, period=period, box=box)


def _authorise(request: Any) -> None:
    """Asked anew for each request, since a link to the next page may lead to another host."""
    request.headers.update(authorization(request.url))
