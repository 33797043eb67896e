"""What a kind of product declares, and what is known of one before any pixel is read."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from changekit.imagery.band_roles import OPTICAL
from changekit.imagery.image import Band
from changekit.imagery.mask_kinds import MaskKind


@dataclass(frozen=True)
class Asset:
    """One band of one file. A scale, an offset or a unit in ``band`` replaces the file's own."""

    path: str
    band: Band
    #: Other names for it. The first is the mission's own, such as B04 for red.
    aliases: tuple[str, ...]
    #: Its place in the file, from zero. None stands for as many bands as the file has.
    index: int | None = 0
    #: The size of its pixels, which tells copies of one band apart.
    metres: float = 0

    def declaring(self, **fields: Any) -> "Asset":
        """The asset with these fields of its band replaced."""
        return replace(self, band=replace(self.band, **fields))


@dataclass(frozen=True)
class Mask:
    """A file that marks clouds or radar shadow."""

    path: str
    kind: MaskKind


@dataclass(frozen=True)
class Granule:
    """One product or STAC Item: a tile, scene or burst of one pass."""

    name: str
    #: The kind of product, for messages.
    title: str
    assets: tuple[Asset, ...]
    day: datetime.date | None = None
    mask: Mask | None = None
    #: Whether products of this kind have a mask, so that the lack of one is worth a warning.
    cloudy: bool = False
    #: The file that flags the saturated pixels of each band.
    saturation: str | None = None
    #: Sentinel-2 of which only the day is known, though older passes have been processed again.
    baseline_unknown: bool = False
    #: For radar, the geometry of the view.
    orbit: str | None = None
    #: The local files that belong to it, which no output may replace.
    files: tuple[str, ...] = ()
    #: Sentinel-2 whose offset rests on a catalogue's word, which the values may contradict.
    offset_in_doubt: bool = False
    #: The time of day, in UTC.
    time: datetime.time | None = None
    #: Of two copies of one scene, the one from the later processor sorts last.
    version: str = ""

    @property
    def finest(self) -> dict[str, Asset]:
        """The finest copy of each band, by its name."""
        found: dict[str, Asset] = {}
        for asset in self.assets:
            name = str(asset.band.name)
            if name not in found or asset.metres < found[name].metres:
                found[name] = asset
        return found


@dataclass(frozen=True)
class Product:
    """A kind of product. To add one, add a record to `known.PRODUCTS`."""

    title: str
    #: Matches the end of the name of each band file, with the groups ``scene`` and ``layer``, and
    #: ``metres`` if a band has several copies. The date is read from ``scene``.
    file: str
    #: Found in the id, the collection or a file name of its STAC Items.
    item: str
    #: The bands, by the name of their layer.
    bands: Mapping[str, Band]
    #: The layer that marks what to hide.
    masks: Mapping[str, MaskKind] = field(default_factory=dict)
    #: Other names that its bands go by.
    aliases: Mapping[str, str] = field(default_factory=dict)
    #: Adds what only its metadata says, given the paths of the files round it.
    complete: Callable[[Granule, Sequence[str]], Granule] = lambda granule, files: granule

    def asset(self, layer: str, path: str, metres: float = 0) -> Asset:
        band = self.bands[layer]
        others = [alias for alias, name in self.aliases.items() if name == band.name]
        return Asset(path, band, (layer, layer.split("_")[-1], *others), metres=metres)

    @property
    def cloudy(self) -> bool:
        return any(band.name in OPTICAL for band in self.bands.values())
