"""About how many bytes it takes to read an area from an Item, by the Item's own figures."""

import math
from collections.abc import Collection

import numpy as np
import shapely

from changekit.imagery.band_roles import OPTICAL, POLARISATIONS
from changekit.io.stac.api import footprint
from changekit.io.stac.bands import bands_of
from changekit.io.stac.documents import Item
from changekit.io.stac.items import granule_of

_METRES_IN_A_DEGREE = 111_320
#: A file is fetched in whole blocks, which reach past the area by about one on each axis.
_BLOCK = 512
#: For an Item that does not say: Sentinel's pixel size in metres, and the type of its counts.
_USUAL_PIXEL, _USUAL_TYPE = 10, "uint16"


def bytes_to_fetch(item: Item, area: shapely.Geometry, bands: Collection[str] = ()) -> int:
    """Of its mask and these bands, or the usual ones. With no ``file:size``, uncompressed."""
    granule = granule_of(item, "The catalogue")
    wanted = {name.lower() for name in bands or OPTICAL + POLARISATIONS}
    assets = granule.finest.values()
    chosen = [a for a in assets if wanted & {str(n).lower() for n in (a.band.name, *a.aliases)}]
    paths = {asset.path for asset in chosen or assets}
    if granule.mask:
        paths.add(granule.mask.path)
    west, south, east, north = footprint(item, area).bounds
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
